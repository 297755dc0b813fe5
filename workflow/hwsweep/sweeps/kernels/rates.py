"""The seconds of each step of a kernel's shard, roughly: from its work, on an assumed device."""

from typing import NamedTuple

import numpy as np

from hwsweep.regions.computations import Computation
from hwsweep.regions.kernels import Kernel
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.hardware import Device


class Steps(NamedTuple):
    """The seconds that each takes, or how many of each there are."""

    # A job's start, its input and the expected result.
    job: float = 0
    # A fresh process with the arrays, as each round has.
    worker: float = 0
    # Without their executions: a configuration's build, check and transfers; and a later round's.
    first_visit: float = 0
    later_visit: float = 0
    execution: float = 0
    # What a job's counter pass takes once, and what one counted execution takes.
    profiler: float = 0
    counting: float = 0

    def total(self, seconds: "Steps", only: tuple[str, ...] | None = None) -> float:
        return float(sum(getattr(self, n) * getattr(seconds, n) for n in only or self._fields))


OVERHEADS = ("job", "worker", "first_visit", "later_visit")
COUNTING = ("profiler", "counting")


class Speeds(NamedTuple):
    """What the average configuration of a space reaches, which is far below the peak."""

    instructions_per_s: float
    bytes_per_s: float
    launch_s: float
    build_s: float


# Recorded spaces on GPUs from 2018 to 2021 reach 1 to 3.5 T arithmetic instructions a second.
GPU = Speeds(2e12, 4e11, 1e-5, 0.25)
# As PoCL uses one.
_CORE = Speeds(1.5e9, 2e9, 5e-5, 1.0)
# Of the host: making the input and NumPy's result; and moving, writing or comparing arrays.
_PREPARED_BYTES_PER_S, _HANDLED_BYTES_PER_S = 5e7, 1e9
_JOB_S, _WORKER_S, _PROFILER_S = 2.0, 1.0, 5.0
# Loading a build that CuPy or an OpenCL driver has kept.
_CACHED_BUILD_S = 0.03
# By the number of counters: what CUPTI 13.0 needs on an H100 for `short` and `broad`.
_PASSES = {1: 1, 16: 3, 167: 21}
# A pass's own time; and how much longer a launch takes in one, since some are instrumented.
_PASS_S, _PROFILED_SLOWDOWN = 0.04, 3
# KTT makes up to so many launches in each pass.
_KTT_REPLAYS = 3


def speeds_of(device: Device | None) -> Speeds:
    """A device that has not been probed is taken for a GPU."""
    if not device or device.is_gpu:
        return GPU
    cores = max(1, device.multiprocessors)
    return _CORE._replace(
        instructions_per_s=cores * _CORE.instructions_per_s, bytes_per_s=cores * _CORE.bytes_per_s
    )


def execution_seconds(kernel: Kernel, size: str, speeds: Speeds) -> float:
    launches = kernel.launches(size)
    moved = kernel.working_set_bytes(size) * launches / len(kernel.declaration.launch)
    busy_s = max(moved / speeds.bytes_per_s, kernel.instructions(size) / speeds.instructions_per_s)
    return busy_s + launches * speeds.launch_s


def rough_seconds(
    platform: GpuPlatform, kernel: Kernel, size: str, speeds: Speeds, events: int, execution: float
) -> Steps:
    """`execution` is its seconds, which may be measured ones."""
    working_set, launches = kernel.working_set_bytes(size), kernel.launches(size)
    handling = working_set / _HANDLED_BYTES_PER_S
    transfers = handling * isinstance(kernel, Computation)
    build, replays = speeds.build_s, 1
    if platform.backend == "ktt":
        build *= len({launch.function for launch in kernel.declaration.launch})
        replays = launches if kernel.has_own_state else min(launches, _KTT_REPLAYS)
    rebuild = build if platform.backend in ("ktt", "openmp") else _CACHED_BUILD_S
    passes = float(np.interp(events, list(_PASSES), list(_PASSES.values())))
    each_pass = launches * _PASS_S + execution * (_PROFILED_SLOWDOWN + replays - 1)
    return Steps(
        job=_JOB_S + working_set / _PREPARED_BYTES_PER_S,
        worker=_WORKER_S + handling,
        first_visit=build + handling + transfers,
        later_visit=rebuild + transfers,
        execution=execution,
        profiler=_PROFILER_S + handling,
        counting=rebuild + handling + passes * each_pass,
    )
