"""The configurations of a program that has a space of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hwsweep.errors import HwsweepError
from hwsweep.regions.expressions import evaluate
from hwsweep.study.grid import Values, configuration_type
from hwsweep.study.parameters import Value, as_value, stored_value
from hwsweep.study.placeholders import Given
from hwsweep.study.programs import MAX_COMBINATIONS, Program
from hwsweep.study.ranks import nodes_for

# The affinity of a program whose `env` binds its threads.
OWN_AFFINITY = "own"
Columns = dict[str, NDArray[np.generic]]


@dataclass(frozen=True)
class Room:
    """What the platform offers to a run."""

    threads: tuple[int, ...]
    affinities: tuple[str, ...]
    # Of one node.
    cores: int
    cpus: int
    nodes: int


def named(configuration: Values) -> dict[str, Value]:
    return dict(zip(configuration._fields, configuration, strict=True))  # type: ignore[attr-defined]


def given_values(program: Program, configuration: Values) -> dict[str, Given]:
    """Its declared parameters, as the config writes them."""
    values = named(configuration)
    return {
        name: next(each for each in declared if stored_value(each) == values[name])
        for name, declared in program.parameters.items()
    }


def cores_of(configuration: Values) -> int:
    values = named(configuration)
    return int(values["threads"]) * int(values.get("ranks", 1))


def nodes_of(configuration: Values, cores: int) -> int:
    values = named(configuration)
    if "ranks" not in values:
        return 1
    return int(
        values.get("nodes") or nodes_for(int(values["ranks"]), int(values["threads"]), cores)
    )


@dataclass(frozen=True, eq=False)
class ProgramSpace:
    program: Program
    room: Room

    @cached_property
    def allowed(self) -> list[Values]:
        """By the constraints. The first has each parameter's first value, on the most threads."""
        axes = self._axes()
        if (count := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
            raise HwsweepError(
                f"its parameters and the platform's `threads` and affinities make {count:,} "
                f"combinations; the limit is {MAX_COMBINATIONS:,}."
            )
        places = np.indices([len(each) for each in axes.values()]).reshape(len(axes), -1)
        pairs = zip(axes.items(), places, strict=True)
        columns: Columns = {name: np.array(values, object)[at] for (name, values), at in pairs}
        for name, text in self.program.counts.items():
            columns[name] = self._counted(name, text, columns, count)
        for name in columns.keys() & {"threads", "ranks", *["nodes"] * self.program.has_ranks}:
            if not all(type(each) is int and each > 0 for each in set(columns[name])):
                raise HwsweepError(f"{name} should be whole numbers from 1 on.")
        kept = self._constrained(columns, count)
        make = configuration_type(self.program.columns)
        return list(map(make, zip(*(columns[n][kept] for n in self.program.columns), strict=True)))

    @cached_property
    def configurations(self) -> list[Values]:
        """Those that can have cores of their own."""
        return list(filter(self._fits, self.allowed))

    def _axes(self) -> dict[str, Sequence[Value]]:
        program, room = self.program, self.room
        axes: dict[str, Sequence[Value]] = {
            name: list(map(stored_value, values)) for name, values in program.parameters.items()
        }
        axes.setdefault("affinity", [OWN_AFFINITY] if program.binds_itself else room.affinities)
        if "threads" not in program.counts:
            axes.setdefault("threads", sorted(room.threads, reverse=True))
        return axes

    def _counted(self, name: str, text: str, columns: Columns, count: int) -> NDArray[np.generic]:
        """The threads or ranks that the program's own keys state."""
        if name in self.program.parameters and text != f"{{{name}}}":
            raise HwsweepError(f"it runs on {text} {name}, whatever the parameter `{name}` is.")
        if text.strip("{}") in self.program.parameters:
            return columns[text.strip("{}")]
        if not text.isdecimal():
            raise HwsweepError(
                f"its {name} are given as '{text}'. Give a number, or one of its `parameters`."
            )
        return np.full(count, as_value(text), object)

    def _constrained(self, columns: Columns, count: int) -> NDArray[np.bool_]:
        numbers = {
            name: column.astype(float)
            for name, column in columns.items()
            if str not in set(map(type, column))
        }
        names, kept = {"cores": self.room.cores} | columns | numbers, np.ones(count, bool)
        for constraint in self.program.constraints:
            try:
                holds = np.asarray(evaluate(constraint, names))
                if holds.dtype.kind not in "if":
                    raise ValueError(f"'{constraint}' compares nothing")
            except ValueError as error:
                raise HwsweepError(f"constraints: {str(error).rstrip('.')}.") from None
            kept &= holds.astype(bool)
        return kept

    def _fits(self, configuration: Values) -> bool:
        threads = configuration[-2]
        if not self.program.has_ranks:
            return bool(threads <= self.room.cpus)
        ranks, nodes = configuration[-3], nodes_of(configuration, self.room.cores)
        return bool(
            nodes_for(ranks, threads, self.room.cores) <= nodes <= min(self.room.nodes, ranks)
        )
