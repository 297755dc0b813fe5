"""The suite polybench-gpu: one description of each computation, and its three forms."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.files import digest
from hwsweep.regions.catalog import BUILT_IN, Region, bare_code
from hwsweep.regions.declaration import Array, Declaration, Expressions, Parameter
from hwsweep.regions.expressions import evaluate
from hwsweep.regions.kernel_sources import PRELUDE
from hwsweep.regions.kernels import Kernel
from hwsweep.study.loading import load_section
from hwsweep.study.sections import Count, Section
from hwsweep.study.suite import SUITE, Thresholds, precision_of, size_name, without_precision

FOLDER = Path(__file__).parent / SUITE
SIZES = ("mini", "small", "medium", "large")
# Each is far above its precision's rounding, and far below one lost term.
THRESHOLDS_PERCENT = {"float": 0.05, "double": 1e-8}
_LEAST_SIDE = 4
# The kernels index with int.
_MOST_ELEMENTS = 2**31 - 1


class Description(Section):
    # N at each of SIZES.
    sides: tuple[Count, Count, Count, Count]
    arrays: dict[str, Array]
    # These two are of one step. Without `expected`, NAME.py gives it.
    expected: dict[str, str] | None = None
    operations: str
    steps: Count = 1
    space: str
    # The kernel form's functions with their work-groups, and how often a step runs through them.
    launch: dict[str, Expressions]
    repeat: str = "1"


class _Space(Section):
    parameters: dict[str, Parameter]
    constraints: Expressions = ()


class _Spaces(Section):
    kernel: dict[str, _Space]
    target: dict[str, _Space]


@cache
def _description(path: Path) -> Description:
    return load_section(path, Description)


@cache
def _spaces() -> _Spaces:
    return load_section(FOLDER / "_spaces.yaml", _Spaces)


@dataclass(frozen=True)
class Computation(Kernel):
    """Its `kernel` or `target` form. A size is a side and a precision, such as 400-float."""

    form: str = "kernel"
    wanted_sizes: Sequence[str] = SIZES
    precisions: Sequence[str] = ("float", "double")
    threshold_percent: Thresholds | float | None = None
    # That of the declaration. `at` gives the computation in a size's own.
    precision: str = "double"

    @property
    def description(self) -> Description:
        return _description(self.path)

    @property
    def steps(self) -> int:
        return self.description.steps

    @cached_property
    def declaration(self) -> Declaration:
        described, is_kernel = self.description, self.form == "kernel"
        shared = {"type": self.precision, "fill": (-1, 1)}
        launch = [
            {"function": name, "groups": groups, "group_size": ["GROUP_X", "GROUP_Y"]}
            for name, groups in described.launch.items()
        ]
        threshold = self.threshold_percent
        if isinstance(threshold, Thresholds):
            threshold = getattr(threshold, self.precision)
        return Declaration.model_validate(
            getattr(_spaces(), self.form)[described.space].model_dump(exclude_unset=True)
            | {
                "sizes": {name: {"N": n} for name, n in zip(SIZES, described.sides, strict=True)},
                "arrays": {
                    name: shared | array.model_dump(exclude_unset=True)
                    for name, array in described.arrays.items()
                },
                "launch": launch
                if is_kernel
                else {"function": "run", "groups": 1, "group_size": 1},
                "repeat": f"{described.steps} * {described.repeat if is_kernel else 1}",
                "expected": described.expected,
                "tolerance": (threshold or THRESHOLDS_PERCENT[self.precision]) / 100,
            }
        )

    def at(self, size: str) -> "Computation":
        precision = str(precision_of(size))
        return self if precision == self.precision else replace(self, precision=precision)

    def sizes(self, wanted: Sequence[str] | None = None) -> list[str]:
        sides = dict.fromkeys(map(self._side, wanted or self.wanted_sizes))
        return [size_name(side, precision) for side in sides for precision in self.precisions]

    def _side(self, name: str) -> int:
        if name in SIZES:
            return self.description.sides[SIZES.index(name)]
        if not re.fullmatch(r"[0-9]{1,9}", name) or int(name) < _LEAST_SIDE:
            raise HwsweepError(
                f"{self.name} has no size '{name}'. Give {', '.join(SIZES)}, or a side of "
                f"{_LEAST_SIDE} or more."
            )
        if max(map(math.prod, self.shapes(name).values())) > _MOST_ELEMENTS:
            raise HwsweepError(
                f"at a side of {name}, an array of {self.name} has over {_MOST_ELEMENTS:,} "
                f"elements. Give it a smaller one, as in `sizes: {{{self.path.stem}: [large]}}`."
            )
        return int(name)

    def dimensions(self, size: str) -> dict[str, int]:
        return {"N": int(without_precision(size))}

    def operations(self, size: str) -> float:
        """Floating-point ones, to the leading order."""
        side = {name: float(value) for name, value in self.dimensions(size).items()}
        return self.steps * float(evaluate(self.description.operations, side))

    def instructions(self, size: str) -> float:
        """Most operations are fused in pairs."""
        return self.operations(size) / 2

    @cached_property
    def source_path(self) -> Path:
        return self.path.with_suffix(".cu" if self.form == "kernel" else ".target.c")

    @cached_property
    def _prelude(self) -> str:
        pointer = "GLOBAL {} *RESTRICT {}" if self.form == "kernel" else "{} *restrict {}"
        arrays = self.declaration.arrays
        arguments = (
            pointer.format("const " * (array.use == "in") + array.type, name)
            for name, array in arrays.items()
        )
        return (
            PRELUDE.read_text() * (self.form == "kernel")
            + f"typedef {self.precision} real;\n#define ARRAYS {', '.join(arguments)}\n"
            + f"#define NAMES {', '.join(arrays)}\n"
        )

    @cached_property
    def _text(self) -> str:
        return f"{(FOLDER / f'{self.form}.h').read_text()}#line 1\n{self.source_path.read_text()}"


@dataclass(frozen=True)
class CpuComputation(Region):
    """`path` has its loops, as `region_run`. Whatever else that file defines goes unused."""

    computation: Computation = field(kw_only=True)
    precision: str = "double"

    @cached_property
    def text(self) -> str:
        declared = self.computation.declaration
        arrays = {name: array for name, array in declared.arrays.items() if array.type != "int"}
        bound = (
            f'{{"{name}", &{name}, {array.use != "in":d}, {name in declared.outputs:d}}}'
            for name, array in arrays.items()
        )
        # The loops are written in double, and polybench/* have a set-up and a check of their own.
        renamed = {f"region_{each}": f"own_{each}" for each in ("setup", "reset", "run", "check")}
        renamed["double"] = self.precision
        return "\n".join(
            [
                "#define _POSIX_C_SOURCE 200809L",
                *(f"#include <{name}.h>" for name in ("math", "stdbool", "stddef", "stdint")),
                *(f"#define {name} {other}" for name, other in renamed.items()),
                '#include "hwsweep.h"',
                f"static size_t n; static double {', '.join(f'*{name}' for name in arrays)};",
                super().text,
                *(f"#undef {name}" for name in renamed),
                f"typedef {self.precision} real;",
                f"#define ARRAYS {', '.join(bound)}\n#define STEPS {self.computation.steps}",
                '#line 1 "cpu.h"',
                (FOLDER / "cpu.h").read_text(),
            ]
        )

    @cached_property
    def code_digest(self) -> str:
        shared = self.computation.declaration.identifying("arrays")
        loops, frame = Region(self.name, self.path), bare_code((FOLDER / "cpu.h").read_text())
        return digest([loops.code_digest, frame, shared, self.computation.steps, self.precision])


def computation_paths() -> dict[str, Path]:
    return {f"{SUITE}/{path.stem}": path for path in sorted(FOLDER.glob("[!_]*.yaml"))}


def on_cpu(computation: Computation) -> CpuComputation:
    own = computation.path.with_suffix(".c")
    loops = own if own.exists() else BUILT_IN / "polybench" / own.name
    return CpuComputation(computation.name, loops, computation=computation)
