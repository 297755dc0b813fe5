"""A kernel's access pattern, from running a few of its groups on the host, on the real input."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.files import writing_to
from hwsweep.measure.gpu.workers.serving import first_errors
from hwsweep.placement.accesses import (
    IDLE,
    Accesses,
    Group,
    Ints,
    Pattern,
    Sample,
    from_corners,
    neighbours,
)
from hwsweep.regions.declaration import ARRAY
from hwsweep.regions.expressions import amount
from hwsweep.regions.kernels import Call
from hwsweep.regions.placements import Footprint
from hwsweep.regions.problems import Arrays, Problem
from hwsweep.study.grid import Values

_C = Path(__file__).parent / "c"
SAMPLED_GROUPS = 4
_MOST_ITEMS = 4096
_TIMEOUT_S = 60
_FLAGS = (
    *("-O0", "-fsanitize-coverage=trace-pc", "-include", _C / "tracing.h"),
    *("-Wno-attributes", "-Werror=implicit-function-declaration"),
)
# tracer.c's `struct row`, and the kind of row that marks a STAGE.
_GROUP, _WARP, _STEP, _KIND, _ARRAY, _WIDTH, _TOP, _LEFT, _LANES = range(9)
_STAGES = 2


class Tracer:
    def __init__(self, problem: Problem, warp: int, scratch: Path) -> None:
        self._problem, self._warp, self._scratch = problem, warp, scratch
        if not shutil.which("gcc"):
            raise HwsweepError("Tracing a kernel needs gcc. Install it, or load its module.")
        self._written: Arrays = {}
        self._run("gcc", "-O2", "-c", _C / "tracer.c", "-o", "tracer.o")

    def pattern(self, shape: Values) -> Pattern:
        kernel, size = self._problem.kernel, self._problem.size
        call, footprints = kernel.calls(size, shape)[0], kernel.footprints(size, shape)
        groups, items = math.prod(call.groups), math.prod(call.group_size)
        if items > _MOST_ITEMS:
            raise self._failure(f"a group has {items:,} items, and the limit is {_MOST_ITEMS:,}")
        drawn = np.random.default_rng(0).choice(groups, min(groups, SAMPLED_GROUPS), replace=False)
        chosen = [tuple(map(int, np.unravel_index(at, call.groups, order="F"))) for at in drawn]
        earlier = {group: neighbours(group, call.groups) for group in chosen}
        wanted = list(dict.fromkeys([*chosen, *(g for some in earlier.values() for _, g in some)]))
        self._build(shape, call)
        words = (self._warp, *call.group_size, *self._write_arrays(shape), *np.ravel(wanted))
        output = self._run(self._scratch / "tracer", *words)
        rows = np.frombuffer(output, np.int32).reshape(-1, _LANES + self._warp).astype(np.int64)
        traced = {
            group: self._group(rows[rows[:, _GROUP] == at], footprints.arrays)
            for at, group in enumerate(wanted)
        }
        if not any(traced[group].accesses for group in chosen):
            raise self._failure(f"none of its {len(chosen)} sampled groups touches an array")
        with kernel.blamed("operations"):
            operations = amount(kernel.declaration.operations, kernel.macros(size, shape))
        samples = [Sample(traced[g], [(d, traced[e]) for d, e in earlier[g]]) for g in chosen]
        return Pattern(footprints, groups, items, self._warp, operations, samples)

    def _write_arrays(self, shape: Values) -> list[object]:
        """Returns the tracer's arguments for them."""
        arrays, declared = self._problem.at(shape).arrays, self._problem.kernel.declaration.arrays
        words: list[object] = [len(arrays)]
        for at, (name, values) in enumerate(arrays.items()):
            words += [f"array{at}", values.size]
            if self._written.get(name) is not values:
                with writing_to(self._scratch), (self._scratch / f"array{at}").open("wb") as file:
                    if declared[name].use in ("in", "inout"):
                        file.write(values.data)
                    file.truncate(values.nbytes)
        self._written = arrays
        return words

    def _build(self, shape: Values, call: Call) -> None:
        # The arrays come first, and in their order.
        arguments = ", ".join(
            f"hw_arrays[{at}]" if kind == ARRAY else str(value)
            for at, (kind, value) in enumerate(call.arguments)
        )
        entry = f"void hw_kernel(void **hw_arrays) {{ {call.function}({arguments}); }}\n"
        with writing_to(self._scratch):
            (self._scratch / "kernel.c").write_text(self._problem.source(shape) + entry, "utf-8")
        self._run("gcc", *_FLAGS, "kernel.c", "tracer.o", "-lm", "-o", "tracer")

    def _group(self, rows: Ints, arrays: dict[str, Footprint]) -> Group:
        group = Group({}, {}, {})
        for number, (name, array) in enumerate(arrays.items()):
            own = rows[rows[:, _ARRAY] == number]
            made, staged = own[own[:, _KIND] != _STAGES], own[own[:, _KIND] == _STAGES]
            if len(made):
                accesses = made[:, _LANES:], made[:, _WIDTH], made[:, _STEP], made[:, _TOP:_LANES]
                group.accesses[name] = Accesses(*accesses)
                if not _within_tile(array, group.accesses[name]):
                    raise self._failure(f"it reads {name} outside the tile that STAGE copies")
            copies = staged[staged[:, _WARP] == 0][:, [_STEP, _TOP, _LEFT]].tolist()
            group.stagings[name] = [(step, top, left) for step, top, left in copies] or [(0, 0, 0)]
        return group

    def _run(self, *command: object) -> bytes:
        words, variables = list(map(str, command)), os.environ | {"LC_ALL": "C"}
        try:
            done = subprocess.run(
                words, cwd=self._scratch, env=variables, capture_output=True, timeout=_TIMEOUT_S
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"a few of its groups took over {_TIMEOUT_S} s") from None
        except OSError as error:
            raise self._failure(f"{error}. TMPDIR must allow running programs") from None
        if done.returncode:
            said = first_errors(done.stderr.decode(errors="replace"))
            raise self._failure(said or f"it was ended by signal {-done.returncode}")
        return done.stdout

    def _failure(self, cause: str) -> HwsweepError:
        return HwsweepError(f"{self._problem.kernel.source_path} cannot be traced: {cause}.")


def _within_tile(array: Footprint, accesses: Accesses) -> bool:
    (rows, columns), (height, width) = from_corners(array, accesses), array.tile
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return bool((inside | (accesses.elements == IDLE)).all())


@contextmanager
def tracer(problem: Problem, warp: int) -> Iterator[Tracer]:
    with TemporaryDirectory(prefix="hwsweep-") as scratch:
        yield Tracer(problem, warp, Path(scratch))
