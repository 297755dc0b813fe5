"""Whether a GPU platform gives right results and believable counts on this node."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.gpu.events import REFERENCE
from hwsweep.measure.gpu.probe import GpuProbe, probe_gpu
from hwsweep.measure.gpu.session import KernelFailure, Session
from hwsweep.measure.modules import modules_loaded
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.regions.sampling import covering_sample
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.grid import Values
from hwsweep.study.suite import precision_of
from hwsweep.sweeps.sweeper import Finding

log = logging.getLogger(__name__)
_TIMEOUT_S = 60
_OPERATIONS = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"


class Comparison(NamedTuple):
    kernel: str
    what: str
    # Its place among the kernel's sizes, from the smallest.
    size_at: int
    # The counted figure is the sum of these events, each times its weight.
    weights: Mapping[str, int]
    expected: Callable[[Kernel, str], float]
    margins: tuple[float, float]
    # Poor configurations rightly move more than the least.
    least_only: bool = False


def _gemm_operations(kernel: Kernel, size: str) -> float:
    return 2 * math.prod(kernel.dimensions(size).values())


# At the middle size no tile overhangs the edge, and so none works for nothing.
COMPARISONS = (
    Comparison(
        "gpu/transpose",
        "bytes loaded and stored",
        1,
        {f"smsp__sass_data_bytes_mem_global_op_{op}.sum": 1 for op in ("ld", "st")},
        Kernel.working_set_bytes,
        (0.98, 1.02),
    ),
    # L2 keeps the last of what was written, and error correction adds traffic.
    Comparison(
        "gpu/transpose",
        "bytes through device memory",
        -1,
        {"dram__bytes.sum": 1},
        Kernel.working_set_bytes,
        (0.7, 1.5),
        least_only=True,
    ),
    Comparison(
        "gpu/gemm",
        "floating-point operations",
        1,
        {_OPERATIONS.format(op): n for op, n in {"ffma": 2, "fadd": 1, "fmul": 1}.items()},
        _gemm_operations,
        (0.98, 1.05),
    ),
)


def describe_gpu(platform: GpuPlatform) -> Iterator[Finding]:
    """The device and its counters only."""
    return check_gpu(platform, ())


def check_gpu(platform: GpuPlatform, kernels: Sequence[Kernel]) -> Iterator[Finding]:
    try:
        with modules_loaded(platform.modules):
            probe = probe_gpu(platform)
            yield from _describe(platform, probe)
            for kernel in kernels:
                yield from _check_kernel(platform, probe, kernel)
    except Interrupted:
        raise
    except HwsweepError as error:
        yield Finding("error", "device", str(error))
        return
    for each in COMPARISONS if kernels and platform.form == "kernel" else ():
        if each.kernel not in [kernel.name for kernel in kernels]:
            yield _not_compared(each, "the kernel is not among those checked")


def _describe(platform: GpuPlatform, probe: GpuProbe) -> Iterator[Finding]:
    facts = "; ".join(f"{name} {text}" for name, text in probe.facts.items())
    yield Finding("ok" if probe.device.is_gpu else "warning", "device", f"{probe.device}; {facts}")
    yield Finding("ok", "device", probe.choice)
    versions = ", ".join(f"{name} {version}" for name, version in probe.versions.items())
    yield Finding("ok", "compiler", f"{probe.compiler}; {versions}")
    if probe.no_counters:
        yield Finding(
            "error" if platform.counters == "cupti" else "no", "counters", probe.no_counters
        )
        return
    yield Finding("ok", "counters", f"{len(probe.events)} can be read.")
    for event, reason in probe.left_out.items():
        yield Finding("no", "counters", f"{event} is left out: {reason}.")


def _by_bytes(kernel: Kernel) -> list[str]:
    return sorted(kernel.sizes(), key=kernel.working_set_bytes)


def _named(kernel: Kernel, configuration: Values) -> str:
    return " ".join(f"{k}={v}" for k, v in zip(kernel.parameters, configuration, strict=True))


def _check_kernel(platform: GpuPlatform, probe: GpuProbe, kernel: Kernel) -> Iterator[Finding]:
    """An error here, such as in a declaration, does not keep the other kernels from their turn."""
    right: list[Values] = []
    try:
        # The smallest, in each precision.
        for size in sorted({precision_of(s): s for s in reversed(_by_bytes(kernel))}.values()):
            right.clear()
            with Session(platform, Problem(kernel, size), _TIMEOUT_S) as session:
                yield from _run_sample(session, kernel, size, right)
                if right and not probe.no_counters:
                    yield _read_counters(session, kernel, right[0], probe.events)
    except Interrupted:
        raise
    except HwsweepError as error:
        yield Finding("error", kernel.name, str(error))
    for each in COMPARISONS:
        if each.kernel == kernel.name:
            yield _compare(platform, probe, kernel, right, each)


def _run_sample(
    session: Session, kernel: Kernel, size: str, right: list[Values]
) -> Iterator[Finding]:
    sample = covering_sample(kernel, size)
    log.info("%s: trying %d configurations", kernel.name, len(sample))
    for configuration in sample:
        try:
            session.time(configuration, 0, 1)
            right.append(configuration)
        except KernelFailure as failure:
            # A sweep expects to meet the limits of a device.
            refused = failure.harmless and failure.status == "run_failed"
            text = f"{_named(kernel, configuration)}: {failure.status}: {failure}"
            yield Finding("warning" if refused else "error", kernel.name, text)
    text = f"{len(right)} of {len(sample)} configurations give the right result at {size}."
    whole = len(right) == len(sample)
    yield Finding("ok" if whole else "warning" if right else "error", kernel.name, text)


def _read_counters(
    session: Session, kernel: Kernel, configuration: Values, events: Sequence[str]
) -> Finding:
    ((_, counts),) = session.count([configuration], events, 1)
    if isinstance(counts, KernelFailure):
        return Finding("error", kernel.name, f"Its counters were not read: {counts}")
    unread = [event for event, count in zip(events, counts[0], strict=True) if np.isnan(count)]
    text = f"{len(events) - len(unread)} of {len(events)} counters were read"
    if unread:
        return Finding("warning", kernel.name, f"{text}, but not {', '.join(unread[:5])}.")
    return Finding("ok", kernel.name, f"{text}.")


def _not_compared(comparison: Comparison, why: str) -> Finding:
    text = f"Its {comparison.what} were not compared with arithmetic: {why.rstrip('.')}."
    return Finding("no", comparison.kernel, text)


def _compare(
    platform: GpuPlatform, probe: GpuProbe, kernel: Kernel, right: list[Values], each: Comparison
) -> Finding:
    if probe.no_counters or not right:
        return _not_compared(each, "there are no counters" if right else "it gave no right result")
    sizes = _by_bytes(kernel)
    size = sizes[min(each.size_at, len(sizes) - 1)]
    try:
        with Session(platform, Problem(kernel, size), _TIMEOUT_S) as session:
            results = dict(session.count(right, [REFERENCE, *each.weights], 1))
    except Interrupted:
        raise
    except HwsweepError as error:
        return _not_compared(each, str(error))
    counted = []
    for configuration, counts in results.items():
        if isinstance(counts, KernelFailure):
            return Finding("error", kernel.name, f"{_named(kernel, configuration)}: {counts}")
        counted.append(counts[0, 1:] @ list(each.weights.values()))
    if np.isnan(counted).any():
        return _not_compared(each, f"this GPU does not give {', '.join(each.weights)}")
    expected, (low, high) = each.expected(kernel, size), each.margins
    least, most = min(counted) / expected, max(counted) / expected
    agrees = low <= least and (least if each.least_only else most) <= high
    found = f"{least:.3f} at the least" if each.least_only else f"{least:.3f} to {most:.3f}"
    return Finding(
        "ok" if agrees else "error",
        kernel.name,
        f"Its {each.what} at {size} should be {expected:,.0f}. Over {len(counted)} configurations "
        f"the counters give {found} of that; the margin is {low:g} to {high:g}.",
    )
