"""A GPU kernel: its source, its tuning space, its sizes and how it is launched."""

import itertools
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwsweep.errors import HwsweepError, blamed, suggestion
from hwsweep.files import digest, read_user_text, yaml_files
from hwsweep.regions.accessors import bindings
from hwsweep.regions.arguments import Argument, arguments_of, template_of
from hwsweep.regions.catalog import KERNELS, OWN_SUITE, Region, bare_code
from hwsweep.regions.declaration import Declaration
from hwsweep.regions.expressions import amount, evaluate, extent, names_in, on_three_axes, positive
from hwsweep.regions.kernel_scripts import Script
from hwsweep.regions.kernel_sources import check_names, has_own_state, prelude_for
from hwsweep.regions.placements import PLACE, PORTABLE, Footprint, Footprints, Placement, as_table
from hwsweep.study.grid import Values, configuration_type
from hwsweep.study.loading import load_section

_MOST_COMBINATIONS = 5_000_000
_MOST_CONFIGURATIONS = 200_000
_MOST_CALLS = 100_000


class Call(NamedTuple):
    function: str
    # Both have three dimensions.
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    arguments: tuple[Argument, ...]
    template: tuple[str, ...]


@dataclass(frozen=True)
class Kernel(Region):
    """`path` is its declaration. A size is named by its dimensions, such as 4096x4096."""

    def blamed(self, key: str) -> AbstractContextManager[None]:
        return blamed(self.path, key)

    @cached_property
    def declaration(self) -> Declaration:
        return load_section(self.path, Declaration)

    @property
    def parameters(self) -> tuple[str, ...]:
        """Those of the launch shape, and then one for each placed array."""
        return (*self.declaration.parameters, *(PLACE + name for name in self.declaration.placed))

    @property
    def steps(self) -> int:
        """How often `expected` applies, each time to the result of the last."""
        return 1

    def at(self, size: str) -> "Kernel":
        """With the arrays' types that it has at this size."""
        return self

    @cached_property
    def source_path(self) -> Path:
        found = [path for end in (".cu", ".cl") if (path := self.path.with_suffix(end)).is_file()]
        if len(found) != 1:
            stem = self.path.stem
            raise HwsweepError(f"{self.path} needs one source beside it: {stem}.cu or {stem}.cl.")
        return found[0]

    @cached_property
    def script(self) -> Script:
        return Script(self.path.with_suffix(".py"))

    @property
    def script_path(self) -> Path:
        if not self.script.path.is_file():
            raise HwsweepError(
                f"{self.path}: give the right result under `expected`, or in "
                f"{self.script.path.name}, or give a `check`."
            )
        return self.script.path

    @cached_property
    def input_code(self) -> list[str]:
        """All of its script but `expected`, if that defines `inputs`."""
        return self.script.code(without="expected") if self.script.defines("inputs") else []

    @property
    def is_expected_by_script(self) -> bool:
        declared = self.declaration
        return not declared.expected and (not declared.check or self.script.defines("expected"))

    @cached_property
    def shaped_by(self) -> dict[str, set[str]]:
        """For each array whose shape depends on parameters, those."""
        declared = self.declaration
        named = {name: names_in(*array.shape) for name, array in declared.arrays.items()}
        return {
            name: used for name, words in named.items() if (used := words & {*declared.parameters})
        }

    @cached_property
    def _text(self) -> str:
        return read_user_text(self.source_path)

    @cached_property
    def _prelude(self) -> str:
        return prelude_for(self.declaration, self._text)

    @cached_property
    def code_digest(self) -> str:
        """Not of the values, constraints or sizes: more of those measures only what is new."""
        shape = self.declaration.identifying("arrays", "launch", "repeat", "check")
        code = [bare_code(self._prelude), bare_code(self._text), *self.input_code]
        if self.declaration.check and self.declaration.check.function:
            code += self.script.code()
        order = [self.parameters, self.declaration.dimensions, list(self.declaration.arrays)]
        return digest([code, shape, order])

    @cached_property
    def launch_shapes(self) -> tuple[Values, ...]:
        """The declared parameters' values that meet the constraints, for all sizes alike."""
        names = tuple(self.declaration.parameters)
        values = [parameter.values for parameter in self.declaration.parameters.values()]
        placements = math.prod(map(len, self.declaration.placed.values()))
        if (count := math.prod(map(len, values))) > _MOST_COMBINATIONS:
            raise HwsweepError(
                f"{self.path}: its parameters have {count:,} combinations; the limit is "
                f"{_MOST_COMBINATIONS:,}."
            )
        axes = np.meshgrid(*values, indexing="ij", sparse=True)
        allowed = np.ones([len(each) for each in values], bool)
        with self.blamed("constraints"):
            for constraint in self.declaration.constraints:
                allowed &= evaluate(constraint, dict(zip(names, axes, strict=True))) != 0
            if not 0 < (count := int(allowed.sum()) * placements) <= _MOST_CONFIGURATIONS:
                raise ValueError(
                    f"they leave {count:,} configurations, and a space has from 1 to "
                    f"{_MOST_CONFIGURATIONS:,}"
                )
        columns = [
            np.array(v)[at].tolist() for v, at in zip(values, allowed.nonzero(), strict=True)
        ]
        return tuple(map(configuration_type(names), zip(*columns, strict=True)))

    @cached_property
    def _by_size(self) -> dict[str, dict[Values, list[Values]]]:
        return {}

    def by_shape(self, size: str) -> dict[Values, list[Values]]:
        """Each launch shape's configurations: one for each placement that is legal at this size."""
        if not self.declaration.placed:
            return {shape: [shape] for shape in self.launch_shapes}
        if size not in self._by_size:
            self._by_size[size] = {s: list(self._legal(size, s)) for s in self.launch_shapes}
        return self._by_size[size]

    def space(self, size: str) -> tuple[Values, ...]:
        if not self.declaration.placed:
            return self.launch_shapes
        return tuple(itertools.chain.from_iterable(self.by_shape(size).values()))

    def _legal(self, size: str, shape: Values) -> Iterator[Values]:
        footprints, placed = self.footprints(size, shape), self.declaration.placed
        make = configuration_type(self.parameters)
        for places in itertools.product(*placed.values()):
            if not footprints.why_illegal(dict(zip(placed, places, strict=True)), PORTABLE):
                yield make((*shape, *places))

    def split(self, configuration: Values) -> tuple[Values, Placement]:
        """Into its launch shape and its placement."""
        count = len(self.declaration.parameters)
        placement = dict(zip(self.declaration.placed, configuration[count:], strict=False))
        return configuration[:count], placement

    def footprints(self, size: str, shape: Values) -> Footprints:
        names, arrays = self.macros(size, shape), {}
        for name, array in self.declaration.arrays.items():
            with self.blamed(f"arrays.{name}"):
                table = as_table(extent(array.shape, names))
                arrays[name] = Footprint(
                    *table,
                    element_bytes=array.element_bytes,
                    written=array.use != "in",
                    tile=as_table(extent(array.tile, names)) if array.tile else table,
                    padding=amount(array.padding or "0", names),
                    places=array.placed or ("global",),
                )
        with self.blamed("local_bytes"):
            return Footprints(arrays, amount(self.declaration.local_bytes, names))

    def sizes(self, wanted: Sequence[str] | None = None) -> list[str]:
        """The names in the store of the sizes that the declaration calls `wanted`, or of all."""
        declared = self.declaration.sizes
        for name in wanted or ():
            if name not in declared:
                raise HwsweepError(
                    f"{self.name} has no size '{name}'. {suggestion(name, declared)}"
                )
        names = [
            "x".join(str(declared[name][each]) for each in self.declaration.dimensions)
            for name in wanted or declared
        ]
        return list(dict.fromkeys(names))

    def dimensions(self, size: str) -> dict[str, int]:
        return dict(zip(self.declaration.dimensions, map(int, size.split("x")), strict=True))

    def shapes(self, size: str, configuration: Values | None = None) -> dict[str, tuple[int, ...]]:
        """By default in the first configuration."""
        names = self.dimensions(size)
        if self.shaped_by:
            names = self.macros(size, configuration or self.launch_shapes[0])
        with self.blamed("arrays"):
            return {
                name: extent(each.shape, names) for name, each in self.declaration.arrays.items()
            }

    def working_set_bytes(
        self, size: str, uses: Container[str] | None = None, configuration: Values | None = None
    ) -> int:
        arrays = self.at(size).declaration.arrays
        return sum(
            math.prod(shape) * arrays[name].element_bytes
            for name, shape in self.shapes(size, configuration).items()
            if uses is None or arrays[name].use in uses
        )

    def macros(self, size: str, configuration: Values) -> dict[str, int]:
        shape, _ = self.split(configuration)
        return self.dimensions(size) | dict(zip(self.declaration.parameters, shape, strict=True))

    def source(
        self, size: str, configuration: Values, arrays: Mapping[str, NDArray[Any]] | None = None
    ) -> str:
        """Whole, with the dimensions and parameters as macros. It needs no compiler option.

        `arrays` has the values of those in constant memory. A bare launch shape is all global."""
        macros = "".join(f"#define {k} {v}\n" for k, v in self.macros(size, configuration).items())
        if self.declaration.placed:
            shape, placement = self.split(configuration)
            footprints, items = self.footprints(size, shape), self.calls(size, shape)[0].group_size
            macros += bindings(self.declaration, footprints, placement, items, arrays or {})
        return f"{self.at(size)._prelude}\n{macros}#line 1\n{self._text}\n"

    def calls(self, size: str, configuration: Values) -> list[Call]:
        """One execution makes them all, in order."""
        return self.repeats(size) * self.step(size, configuration)

    def step(self, size: str, configuration: Values) -> list[Call]:
        """One for each of `launch`."""
        names = self.macros(size, configuration)
        with self.blamed("launch"):
            return [
                Call(
                    each.function,
                    on_three_axes(each.groups, names),
                    on_three_axes(each.group_size, names),
                    arguments_of(each, self.declaration, names),
                    template_of(each, names),
                )
                for each in self.declaration.launch
            ]

    def launches(self, size: str) -> int:
        """Of one execution."""
        return self.repeats(size) * len(self.declaration.launch)

    def instructions(self, size: str) -> float:
        """The arithmetic ones of an execution, as far as `operations` declares them."""
        shape = self.launch_shapes[0]
        one_step = self.step(size, shape)
        items = sum(math.prod(call.groups) * math.prod(call.group_size) for call in one_step)
        with self.blamed("operations"):
            each = amount(self.declaration.operations, self.macros(size, shape))
        return float(each * items * self.repeats(size))

    @cached_property
    def has_own_state(self) -> bool:
        """Whether a launch may leave something to the next other than in the arrays."""
        return has_own_state(self._text)

    def repeats(self, size: str) -> int:
        with self.blamed("repeat"):
            (count,) = extent([self.declaration.repeat], self.dimensions(size))
            if count * len(self.declaration.launch) > _MOST_CALLS:
                raise ValueError(f"an execution has at most {_MOST_CALLS:,} launches")
        return count

    def check(self) -> None:
        """Raises HwsweepError for any fault that shows with no device and no arrays."""
        columns = tuple(np.array(self.launch_shapes).T)
        for size in self.sizes():
            names = self.macros(size, columns)
            with self.blamed("arrays"):
                for array in self.declaration.arrays.values():
                    for expression in array.shape:
                        positive(expression, names)
            self.repeats(size)
            with self.blamed("launch"):
                for launch in self.declaration.launch:
                    for expression in (*launch.groups, *launch.group_size):
                        positive(expression, names)
                    arguments_of(launch, self.declaration, names)
                    template_of(launch, names)
            with self.blamed("operations"):
                amount(self.declaration.operations, self.macros(size, self.launch_shapes[0]))
            if not self.space(size):
                raise HwsweepError(
                    f"{self.path}: no placement is legal at size {size}. Add `global` to `placed`."
                )
        with self.blamed(self.source_path.name):
            check_names(self.declaration, self._text)
        self._check_expected()

    def _check_expected(self) -> None:
        declared, check = self.declaration, self.declaration.check
        # Arrays of one element show wrong names and syntax.
        names: dict[str, Any] = self.macros(self.sizes()[0], self.launch_shapes[0])
        for name, array in declared.arrays.items():
            if array.use != "scratch" or name not in self.shaped_by:
                names[name] = np.ones([1] * len(array.shape))
        with self.blamed("expected"):
            for text in declared.expected.values():
                evaluate(text, names)
        # Reading these shows a script that is missing or is no Python.
        _ = self.is_expected_by_script and self.script_path, self.input_code
        names |= {before: names[name] for before, name in declared.before.items()}
        with self.blamed("check"):
            if check and check.function and not self.script.defines(check.function):
                raise ValueError(f"{self.script.path.name} defines no function {check.function}")
            for text in check.conditions if check else ():
                for name in sorted(names_in(text).intersection(declared.used_as("scratch"))):
                    raise ValueError(f"give {name} `use: out`, so that it is read back")
                evaluate(text, names)


def all_kernels(own_folder: Path) -> dict[str, Kernel]:
    return _built_in() | _kernels_in(own_folder, OWN_SUITE)


@cache
def _built_in() -> dict[str, Kernel]:
    """The platforms share them, so that each one's space is worked out once."""
    return _kernels_in(KERNELS, KERNELS.name)


def _kernels_in(folder: Path, suite: str) -> dict[str, Kernel]:
    paths = {f"{suite}/{name}": path for name, path in yaml_files(folder).items()}
    return {name: Kernel(name, path) for name, path in paths.items()}
