"""The access pattern of a kernel that we do not have, from a YAML file of index expressions."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hwsweep.errors import blamed
from hwsweep.files import yaml_files
from hwsweep.placement.accesses import (
    IDLE,
    Accesses,
    Group,
    Ints,
    Pattern,
    Sample,
    in_warps,
    neighbours,
)
from hwsweep.regions.declaration import (
    ELEMENT_BYTES,
    Expressions,
    Extent,
    Identifier,
    require_padding,
)
from hwsweep.regions.expressions import amount, evaluate, extent, on_three_axes
from hwsweep.regions.placements import Footprint, Footprints, Place, as_table
from hwsweep.study.loading import load_section
from hwsweep.study.sections import Section, Whole, Word, as_list

_MOST_ACCESSES = 1 << 23
_ITEM, _GROUP = ("item_x", "item_y", "item_z"), ("group_x", "group_y", "group_z")
Indices = Annotated[Expressions, Field(min_length=1, max_length=2)]


def _as_places(value: Any) -> Any:
    return value if isinstance(value, dict) else {str(place): {} for place in as_list(value)}


def _as_expression(value: Any) -> Any:
    return {"true": "1", "yes": "1", "false": "0", "no": "0"}.get(str(value).lower(), value)


class DeclaredArray(Section):
    shape: Indices
    type: Word[Literal["float", "double", "int"]] = "float"
    # By counter, how far it runs. The last runs fastest.
    loops: dict[Identifier, str] = Field({})
    reads: Indices | None = None
    writes: Indices | None = None
    # By place, the recorded parameters' values that stand for it, if any do.
    placed: Annotated[
        dict[Word[Place], dict[str, str]], BeforeValidator(_as_places), Field(min_length=1)
    ] = Field({place: {} for place in ("global", "readonly", "constant", "shared")})
    padding: str | None = None
    # Whether each read stands under a bounds check, which a read of a copy does not need.
    checked: Annotated[str, BeforeValidator(_as_expression)] = "0"

    @model_validator(mode="before")
    @classmethod
    def _written_stays_global(cls, given: Any) -> Any:
        is_written = isinstance(given, dict) and given.get("writes") is not None
        return {"placed": "global"} | given if is_written else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.reads) == bool(self.writes):
            raise ValueError("give `reads`, or `writes` for an array that is written")
        if len(self.reads or self.writes or ()) != len(self.shape):
            raise ValueError("give one index for each extent of `shape`")
        require_padding(self.placed, self.padding)
        return self


class Declared(Section):
    # With the values that `hwsweep place` takes unless it is told others.
    parameters: dict[Identifier, Annotated[Whole, Field(ge=-(2**31), lt=2**31)]] = Field({})
    groups: Extent
    group_size: Extent
    operations: str = "0"
    local_bytes: str = "0"
    arrays: Annotated[dict[Identifier, DeclaredArray], Field(min_length=1, max_length=64)]

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for array in self.arrays.values():
            names = [*self.parameters, *_ITEM, *_GROUP, *array.loops]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"'{twice[0]}' names two things. Rename one")
        return self


@dataclass(frozen=True)
class PatternFile:
    path: Path

    @cached_property
    def declared(self) -> Declared:
        return load_section(self.path, Declared)

    def pattern(self, parameters: Mapping[str, int], warp: int) -> Pattern:
        """Of the group in the middle. Its tile of an array is the box around what it reads."""
        declared = self.declared
        with blamed(self.path, "groups"):
            grid = on_three_axes(declared.groups, parameters)
        with blamed(self.path, "group_size"):
            size = on_three_axes(declared.group_size, parameters)
        middle = tuple(count // 2 for count in grid)
        before = neighbours(middle, grid)
        groups, arrays = [Group({}, {}, {}) for _ in range(len(before) + 1)], {}
        for name, array in declared.arrays.items():
            with blamed(self.path, f"arrays.{name}"):
                table = as_table(extent(array.shape, parameters))
                for group, at in zip(groups, [middle, *(at for _, at in before)], strict=True):
                    elements, repeats = _distinct(_elements(array, table, parameters, size, at))
                    corner, tile = _box(elements, table[1])
                    group.accesses[name], turns = _accesses(elements, corner, warp)
                    if amount(array.checked, parameters):
                        group.repeats[name] = repeats[turns]
                    group.stagings[name] = [(0, *corner)]
                    if name not in arrays:
                        arrays[name] = _footprint(array, table, tile, parameters)
        with blamed(self.path, "operations"):
            operations = amount(declared.operations, parameters)
        with blamed(self.path, "local_bytes"):
            footprints = Footprints(arrays, amount(declared.local_bytes, parameters))
        sample = Sample(groups[0], [(d, g) for (d, _), g in zip(before, groups[1:], strict=True)])
        return Pattern(footprints, math.prod(grid), math.prod(size), warp, operations, [sample])


def _footprint(
    array: DeclaredArray, table: tuple[int, int], tile: tuple[int, int], names: Mapping[str, int]
) -> Footprint:
    element_bytes, padding = ELEMENT_BYTES[array.type], amount(array.padding or "0", names)
    return Footprint(*table, element_bytes, bool(array.writes), tile, padding, tuple(array.placed))


def _elements(
    array: DeclaredArray,
    table: tuple[int, int],
    parameters: Mapping[str, int],
    size: tuple[int, ...],
    group: tuple[int, ...],
) -> Ints:
    """A row for each turn of the loops, and a column for each item. None goes past the edge."""
    counts = extent(list(array.loops.values()), parameters)
    turns, items = math.prod(counts), math.prod(size)
    if turns * items > _MOST_ACCESSES:
        raise ValueError(
            f"a group makes {turns * items:,} accesses; the limit is {_MOST_ACCESSES:,}"
        )
    counters = np.indices(counts).reshape(len(counts), turns, 1)
    names: dict[str, int | Ints] = dict(parameters)
    names |= zip(array.loops, counters, strict=True)
    names |= zip(_ITEM, np.unravel_index(np.arange(items), size, order="F"), strict=True)
    names |= zip(_GROUP, group, strict=True)
    indices = [np.asarray(evaluate(text, names)) for text in array.reads or array.writes or ()]
    if any(each.dtype.kind != "i" and (each % 1 != 0).any() for each in indices):
        raise ValueError("an index is no whole number. `//` divides and rounds down")
    row, column = (np.zeros((), int), *(each.astype(int, copy=False) for each in indices))[-2:]
    inside = (row >= 0) & (row < table[0]) & (column >= 0) & (column < table[1])
    return np.broadcast_to(np.where(inside, row * table[1] + column, IDLE), (turns, items))


def _distinct(elements: Ints) -> tuple[Ints, Ints]:
    """With how often each turn occurs. What was read before is in a register, unless a bounds
    check keeps the compiler from seeing that."""
    turns = Counter(each.tobytes() for each in elements)
    distinct = np.frombuffer(b"".join(turns), elements.dtype).reshape(len(turns), -1)
    return distinct, np.array(list(turns.values()))


def _box(elements: Ints, columns: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Its corner and its extents."""
    if not len(used := elements[elements != IDLE]):
        raise ValueError("every index of a group in the middle of the grid lies outside `shape`")
    down, across = np.divmod(used, columns)
    top, left = int(down.min()), int(across.min())
    return (top, left), (int(down.max()) - top + 1, int(across.max()) - left + 1)


def _accesses(elements: Ints, corner: tuple[int, int], warp: int) -> tuple[Accesses, Ints]:
    """With each row's turn. The arrays' loops are taken to run side by side, start to end."""
    rows = in_warps(elements, warp)
    turns = np.repeat(np.arange(len(elements)), len(rows) // len(elements))
    made = (rows != IDLE).any(axis=1)
    rows, turns = rows[made], turns[made]
    steps, corners = turns * _MOST_ACCESSES // len(elements), np.tile(corner, (len(rows), 1))
    return Accesses(rows, np.ones(len(rows), int), steps, corners), turns


def pattern_files(folder: Path) -> dict[str, PatternFile]:
    return {name: PatternFile(path) for name, path in yaml_files(folder).items()}
