"""Rough times from the work that a CPU region does, for when nothing has been timed yet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hwsweep.regions.catalog import Region
from hwsweep.regions.computations import CpuComputation
from hwsweep.study.grid import Grid
from hwsweep.study.hardware import Hardware

# An assumed server core on scalar code, as -O2 gives. Real ones are within a few times of this.
_OPERATION_S = 0.5e-9
_CACHE_BYTES_PER_S = 20e9
_MEMORY_BYTES_PER_S = 8e9
_SOCKET_BYTES_PER_S = 40e9
_LOOP_S, _LOOP_S_PER_THREAD = 1e-6, 0.2e-6
# To hand out a chunk. Threads take dynamic ones in turn, from one cache line.
_CHUNK_S, _CONTENDED_CHUNK_S = 4e-9, 40e-9


@dataclass(frozen=True)
class Work:
    """Data of side n hold `cell_bytes` × n^`rank` bytes, and take `operations` × n^`order`."""

    cell_bytes: float
    rank: int
    operations: float
    order: int
    # Parallel loops in one execution, each of n iterations.
    loops: int = 1

    @property
    def growth(self) -> float:
        """The power of the working set with which the time grows."""
        return self.order / self.rank


# As docs/reference/regions.md defines them.
_WORK = {
    "stream/copy": Work(16, 1, 1, 1),
    "stream/scale": Work(16, 1, 1, 1),
    "stream/sum": Work(24, 1, 1, 1),
    "stream/triad": Work(24, 1, 2, 1),
    "polybench/2mm": Work(40, 2, 4, 3, loops=2),
    "polybench/3mm": Work(56, 2, 6, 3, loops=3),
    "polybench/atax": Work(8, 2, 4, 2),
    "polybench/doitgen": Work(8, 3, 2, 4),
    "polybench/fdtd-2d": Work(24, 2, 11, 2, loops=4),
    "polybench/gemm": Work(24, 2, 2, 3),
    "polybench/gesummv": Work(16, 2, 4, 2),
    "polybench/heat-3d": Work(16, 3, 16, 3, loops=2),
    "polybench/jacobi-2d": Work(16, 2, 10, 2, loops=2),
    "polybench/mvt": Work(8, 2, 4, 2, loops=2),
    "polybench/syr2k": Work(24, 2, 2, 3),
    "polybench/syrk": Work(16, 2, 1, 3),
    # About a hundred steps from each start value.
    "custom/collatz": Work(64, 1, 400, 1),
    "custom/friendly": Work(0.25, 2, 0.5, 2, loops=2),
    "nas/bt-add": Work(80, 3, 5, 3),
    "nas/bt-rhs": Work(160, 3, 120, 3, loops=2),
    "nas/bt-solve": Work(120, 3, 800, 3),
    "nas/cg-dot": Work(32, 1, 8, 1, loops=2),
    "nas/cg-spmv": Work(216, 1, 32, 1),
    "nas/lu-norm": Work(40, 3, 10, 3),
    "nas/lu-ssor": Work(160, 3, 1200, 3, loops=2),
}
# Nothing is known of a user's region, so it is taken for a few operations on each number.
_ONE_PASS = Work(8, 1, 4, 1)


def work_of(region: Region, size: str) -> Work:
    if not isinstance(region, CpuComputation):
        return _ONE_PASS if region.is_own else _WORK[region.name]
    computation = region.computation
    side = computation.dimensions(size)["N"]
    cell_bytes = computation.working_set_bytes(size) / side
    return Work(cell_bytes, 1, computation.operations(size) / side, 1, computation.steps)


class RoughTimes:
    """Of a grid's configurations, and last its default."""

    def __init__(self, grid: Grid, hardware: Hardware) -> None:
        threads, _, schedules, chunks = zip(*grid.with_default, strict=True)
        self._hardware, self._threads = hardware, np.array(threads)
        self._chunks = np.maximum(chunks, 1)
        kinds = np.array(schedules)
        dynamic = np.where(self._threads > 1, _CONTENDED_CHUNK_S, _CHUNK_S)
        chunked = (kinds == "static") & (np.array(chunks) > 0)
        self._chunk_s = np.where(kinds == "dynamic", dynamic, chunked * _CHUNK_S)

    def at(self, work: Work, size_bytes: int) -> NDArray[np.float64]:
        hardware, side = self._hardware, (size_bytes / work.cell_bytes) ** (1 / work.rank)
        chunks = np.ceil(side / self._chunks)
        busy = np.minimum(np.minimum(self._threads, chunks), hardware.cores)
        rate = busy * _CACHE_BYTES_PER_S
        if size_bytes > max(hardware.l3_total, hardware.cores * hardware.l2):
            rate = np.minimum(busy * _MEMORY_BYTES_PER_S, hardware.sockets * _SOCKET_BYTES_PER_S)
        computing = work.operations * side**work.order * _OPERATION_S / busy
        loop = _LOOP_S + self._threads * _LOOP_S_PER_THREAD + chunks * self._chunk_s
        return np.asarray(np.maximum(computing, size_bytes / rate) + work.loops * loop)
