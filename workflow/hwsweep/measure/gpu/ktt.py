"""What the probe and a session must know of KTT. workers/ktt.py is the back end itself."""

from pathlib import Path

import yaml

from hwsweep.measure.gpu.failures import CountersUnavailable, KernelFailure
from hwsweep.measure.gpu.workers.ktt_causes import why_no_counters
from hwsweep.study.gpu import GpuPlatform


def old_events(platform: GpuPlatform) -> tuple[str, ...]:
    """The events wanted of the legacy CUPTI. KTT reads only its metrics, and cycles are none."""
    if not platform.has_counters:
        return ()
    lists = yaml.safe_load(Path(__file__).with_name("old_events.yaml").read_text())
    further = [event for topic in lists["broad"].values() for event in topic]
    named = {"short": lists["short"], "broad": lists["short"] + further}
    events = [event for name in platform.events for event in named.get(name, [name])]
    # Counts are normalised by it instead.
    return tuple(dict.fromkeys(["inst_executed", *events]))


def blame_profiler(failure: KernelFailure) -> None:
    """KTT throws CUPTI's errors from destructors and callbacks too, which aborts the worker."""
    if cause := why_no_counters(str(failure)):
        raise CountersUnavailable(cause) from None
