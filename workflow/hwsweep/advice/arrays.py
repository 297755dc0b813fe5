"""The arrays that a user declares for a program's regions. See docs/reference/offloading.md."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hwsweep.advice.document import Region
from hwsweep.errors import suggestion
from hwsweep.regions.declaration import Expressions
from hwsweep.regions.expressions import evaluate
from hwsweep.study.loading import load_section
from hwsweep.study.sections import Count, Section, Word, matching

Name = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]{0,62}", "Give a name as C spells one")]
_BYTES = {"double": 8, "float": 4, "long": 8, "int": 4, "short": 2, "char": 1}
_OPERAND = r"[( ]*(?:[A-Za-z_]\w*|[1-9][0-9]*|0)[) ]*"
_EXTENT = re.compile(rf"{_OPERAND}(?:[-+*/]{_OPERAND})*", re.ASCII)


class Variable(Section):
    # None for a scalar.
    shape: Annotated[Expressions, Field(min_length=1, max_length=7)] | None = None
    # The default is the one that cannot give a wrong result.
    use: Word[Literal["in", "out", "inout", "scratch"]] = "inout"
    type: Word[Literal["double", "float", "long", "int", "short", "char"]] = "double"


class RegionArrays(Section):
    dimensions: dict[Name, Count] = Field({})
    arrays: Annotated[dict[Name, Variable], Field(min_length=1, max_length=256)]

    def bytes_of(self, variable: Variable) -> int:
        extents = map(self._extent, variable.shape or ())
        return _BYTES[variable.type] * math.prod(extents)

    def _extent(self, text: str) -> int:
        """It is printed into a directive, so it has to mean the same in C."""
        if not _EXTENT.fullmatch(text):
            raise ValueError(
                f"the shape '{text[:60]}' may hold names, numbers in plain digits, + - * / and ( )"
            )
        names = {name: float(value) for name, value in self.dimensions.items()}
        if not 1 <= (extent := evaluate(text.replace("/", "//"), names)) < 2**50:
            raise ValueError(f"the shape '{text}' comes to {extent:g}")
        return int(extent)

    @model_validator(mode="after")
    def _has_extents(self) -> Self:
        for variable in self.arrays.values():
            self.bytes_of(variable)
        return self

    def moved(self, *uses: str) -> int:
        return sum(self.bytes_of(each) for each in self.arrays.values() if each.use in uses)

    @property
    def precision(self) -> str | None:
        """One array of doubles is enough to bring the arithmetic to double."""
        types = {each.type for each in self.arrays.values() if each.shape}
        return next((name for name in ("double", "float") if name in types), None)


class _File(Section):
    regions: Annotated[dict[str, RegionArrays], Field(min_length=1)]


def read_arrays(path: Path | None) -> dict[str, RegionArrays]:
    return load_section(path, _File).regions if path else {}


def by_region(
    declared: dict[str, RegionArrays], regions: list[Region]
) -> tuple[dict[int, RegionArrays], list[str]]:
    """By a region's place in the list; and why any declaration is not used."""
    places = [f"{Path(r.file).name}:{r.line}" if r.file else r.name for r in regions]
    found, notes = {}, []
    for key, arrays in declared.items():
        matches = [at for at, each in enumerate(regions) if key in (each.name, places[at])]
        if len(matches) == 1:
            found[matches[0]] = arrays
        elif matches:
            named = ", ".join(places[at] for at in matches)
            notes.append(f"The arrays of '{key}' are not used. Name one of its regions: {named}.")
        else:
            hint = suggestion(key, [each.name for each in regions])
            notes.append(f"The arrays of '{key}' are not used: no such region ran. {hint}")
    return found, notes
