"""A region at one size, as the harness is started on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.files import writing_to
from hwsweep.measure.probe import Node
from hwsweep.regions.builds import Dependencies
from hwsweep.regions.catalog import Region
from hwsweep.regions.computations import Computation, CpuComputation
from hwsweep.regions.dependencies import require_same_files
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
    # Raises if a library of the user's, which each process loads anew, has changed.
    require_unedited: Callable[[], None] = lambda: None


def working_set(region: Region, size: str, hardware: Hardware) -> int:
    if isinstance(region, CpuComputation):
        return region.computation.working_set_bytes(size)
    return size_bytes(size, hardware)


@contextmanager
def instance(node: Node, region: Region, size: str) -> Iterator[Instance]:
    count = working_set(region, size, node.hardware)
    if not isinstance(region, CpuComputation):
        program, read = node.builder.build(region)
        _require_as_probed(region, read)
        shared = {name: found for name, found in read.linked.items() if ".so" in Path(name).name}
        check = partial(require_same_files, region, Dependencies(linked=shared))
        yield Instance(program, count, require_unedited=check)
        return
    precision = str(precision_of(size))
    program, read = node.builder.build(replace(region, precision=precision))
    _require_as_probed(region, read)
    with TemporaryDirectory(prefix="hwsweep-") as folder:
        _write(region.computation, size, Path(folder))
        yield Instance(program, count, {"HWSWEEP_PROBLEM": folder}, precision)


def _require_as_probed(region: Region, read: Dependencies) -> None:
    if not region.build or region.build.dependencies.digest == read.digest:
        return
    probed = region.build.dependencies
    require_same_files(region, probed)
    if others := sorted(probed.hashes.keys() ^ read.hashes.keys()):
        raise HwsweepError(
            f"{region.name} is built from other files here than in the probe, such as {others[0]}. "
            "Give the jobs the same CPATH and LIBRARY_PATH, then run again."
        )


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
