"""A specification's latencies, measured on a device by following rings of several sizes."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu.session import KernelFailure, Session
from hwsweep.placement.specification import Specification
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.placements import MEMORIES, PORTABLE
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform

log = logging.getLogger(__name__)

CHASE = Kernel("placement/chase", Path(__file__).with_name("chase.yaml"))
CALIBRATED = "calibrated"
_LEAST_LOADS, _REPETITIONS, _TIMEOUT_S = 200_000, 3, 120
_SMALL_RING, _LARGEST_RING = 4096, 512 << 20


class Ring(NamedTuple):
    # Whose latency it measures: `caches` or `memories`, and a name.
    section: str
    name: str
    memory: str
    size_bytes: int
    stride_bytes: int


def rings(gpu: Specification) -> Iterator[Ring]:
    """Each overflows the caches before its level, and stays well within that level."""
    seen = set()
    for name in (each for each in MEMORIES if each in gpu.limits):
        memory = gpu.memories[name]
        room = min(memory.capacity, PORTABLE[name].capacity, _LARGEST_RING)
        passed, stride = 0, max(memory.pass_bytes, 4)
        for cache in [*memory.caches, None]:
            level = gpu.caches[cache] if cache else None
            stride = max(stride, level.line if level else 0)
            most = min(room, level.capacity // 2 if level else room)
            size = int(min(4 * passed or _SMALL_RING, most))
            if cache not in seen and size >= 2 * max(passed, stride):
                yield Ring("caches" if cache else "memories", cache or name, name, size, stride)
                seen |= {cache} - {None}
            passed = max(passed, level.capacity if level else 0)


def load_seconds(platform: GpuPlatform, ring: Ring) -> float:
    """From two lengths of run, so that the launch and the first, cold lap cancel."""
    stops = ring.size_bytes // ring.stride_bytes
    more = -(-_LEAST_LOADS // stops) * stops
    problem = Problem(CHASE, f"{stops}x{ring.stride_bytes // 4}x{more}")
    try:
        with Session(platform, problem, _TIMEOUT_S) as session:
            short, long = (session.time((n, ring.memory), 0, _REPETITIONS) for n in (0, 1))
    except KernelFailure as failure:
        raise HwsweepError(f"The ring for {ring.name} did not run: {failure}") from None
    if (seconds := float(np.min(long) - np.min(short)) / more) <= 0:
        raise HwsweepError(f"The times for {ring.name} are too noisy. Is the device in use?")
    return seconds


def calibrated(gpu: Specification, platform: GpuPlatform, device: str) -> dict[str, Any]:
    """As its file would hold it. Latencies are in cycles of the specification's own clock."""
    content: dict[str, Any] = gpu.cited() | {"model": device}
    content["sources"][CALIBRATED] = f"hwsweep place --calibrate, on {device}"
    for ring in rings(gpu):
        cycles = float(f"{load_seconds(platform, ring) * gpu.clock_mhz * 1e6:.4g}")
        figure = content[ring.section][ring.name]
        log.info("%s.%s.latency: %g cycles", ring.section, ring.name, cycles)
        figure["latency"] = {"value": cycles, "source": CALIBRATED}
    return content
