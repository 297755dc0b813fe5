"""A region at one size, as the harness is started on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hwsweep.files import writing_to
from hwsweep.measure.probe import Node
from hwsweep.regions.catalog import Region
from hwsweep.regions.computations import Computation, CpuComputation
from hwsweep.study.hardware import Hardware
from hwsweep.study.sizes import size_bytes
from hwsweep.study.suite import precision_of


@dataclass(frozen=True)
class Instance:
    program: Path
    size_bytes: int
    variables: dict[str, str] = field(default_factory=dict)
    # Of a computation.
    precision: str | None = None


def working_set(region: Region, size: str, hardware: Hardware) -> int:
    if isinstance(region, CpuComputation):
        return region.computation.working_set_bytes(size)
    return size_bytes(size, hardware)


@contextmanager
def instance(node: Node, region: Region, size: str) -> Iterator[Instance]:
    count = working_set(region, size, node.hardware)
    if not isinstance(region, CpuComputation):
        yield Instance(node.builder.harness(region), count)
        return
    precision = str(precision_of(size))
    program = node.builder.harness(replace(region, precision=precision))
    with TemporaryDirectory(prefix="hwsweep-") as folder:
        _write(region.computation, size, Path(folder))
        yield Instance(program, count, {"HWSWEEP_PROBLEM": folder}, precision)


def _write(computation: Computation, size: str, folder: Path) -> None:
    """Its inputs and expected results, as the suite's cpu.h reads them."""
    # Imported late, to keep NumPy's generators out of other regions' jobs.
    from hwsweep.regions.problems import Problem

    problem = Problem(computation, size)
    files = {f"{name}.first": values for name, values in problem.arrays.items()}
    files["N.side"] = np.array([problem.kernel.dimensions(problem.size)["N"]], np.uint64)
    for name, values in problem.expected.items():
        files |= {f"{name}.expected": values, f"{name}.allowed": problem.allowed(name, values)}
    with writing_to(folder):
        for name, values in files.items():
            (folder / name).write_bytes(np.ascontiguousarray(values).data)
