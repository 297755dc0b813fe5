"""What a GPU platform's device is, and which counters it can read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu import smi
from hwsweep.measure.gpu.events import REFERENCE, old_events, wanted_events
from hwsweep.measure.gpu.failures import CountersUnavailable, EventsRefused, KernelFailure
from hwsweep.measure.gpu.ncu import Ncu
from hwsweep.measure.gpu.obstacles import BEFORE_VOLTA
from hwsweep.measure.gpu.process import Worker
from hwsweep.measure.gpu.session import Session
from hwsweep.measure.gpu.workers.serving import Description
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.hardware import Device

TRIAL = Kernel("probe/trial", Path(__file__).with_name("trial.yaml"))
_TIMEOUT_S = 60
_RATIOS = (".pct", ".ratio")


@dataclass(frozen=True)
class GpuProbe:
    device: Device
    # What builds the kernels, with its version: part of a measurement's identity.
    compiler: str
    # A sentence: which device was taken, and why.
    choice: str
    facts: dict[str, str]
    peak_ghz: float | None
    versions: dict[str, str]
    # Those asked for that exist here, or all of them if that cannot be found out.
    events: tuple[str, ...]
    # By event, why.
    left_out: dict[str, str] = field(default_factory=dict)
    # Every counter that the device has, if they can be listed.
    available: tuple[str, ...] = ()
    # None if counters can be read now; else the cause and the fix.
    no_counters: str | None = None


def probe_gpu(platform: GpuPlatform, counters: bool = True) -> GpuProbe:
    """`counters=False` skips the profiler, and so takes it that all events can be read."""
    described = _describe(platform)
    facts = described.facts | (smi.facts(described.pci_bus_id) if described.pci_bus_id else {})
    probe = GpuProbe(
        device=Device(
            model=described.model,
            multiprocessors=described.multiprocessors,
            is_gpu=described.is_gpu,
        ),
        compiler=described.compiler,
        choice=described.choice,
        facts=facts,
        # CUDA states the clock that is promised, and a GPU boosts beyond it.
        peak_ghz=smi.peak_ghz(facts) or described.peak_ghz,
        versions=described.versions,
        events=(old_events if described.legacy_counters else wanted_events)(platform),
    )
    if not probe.events:
        unwanted = platform.counters == "none"
        why = "`counters: none` asks for" if unwanted else f"{platform.api_name} gives"
        return replace(probe, no_counters=f"{why} times only.")
    if not counters:
        return probe
    try:
        if platform.backend == "cuda":
            probe = _with_listing(probe, described)
        return _after_trial(probe, platform)
    except CountersUnavailable as error:
        return replace(probe, no_counters=str(error))


def _without(probe: GpuProbe, events: Sequence[str], why: str) -> GpuProbe:
    kept = tuple(event for event in probe.events if event not in events)
    return replace(probe, events=kept, left_out=probe.left_out | dict.fromkeys(events, why))


def _with_listing(probe: GpuProbe, described: Description) -> GpuProbe:
    if described.major_capability < 7:
        raise CountersUnavailable(BEFORE_VOLTA)
    profiler = Ncu.find()
    available = profiler.metrics(described.number)
    versions = probe.versions | {"Nsight Compute": profiler.version}
    # The list leaves out whole families, such as launch__, which only the trial can judge.
    units = tuple({name.partition("__")[0] + "__" for name in available})
    absent = [e for e in probe.events if e.startswith(units) and e.split(".")[0] not in available]
    probe = replace(probe, available=available, versions=versions)
    return _without(probe, absent, "this GPU has no such counter")


def _after_trial(probe: GpuProbe, platform: GpuPlatform) -> GpuProbe:
    (size,) = TRIAL.sizes()
    with Session(platform, Problem(TRIAL, size), _TIMEOUT_S) as session:
        while True:
            try:
                ((_, counts),) = session.count(TRIAL.launch_shapes, probe.events, 1)
                break
            except EventsRefused as error:
                if REFERENCE in error.events:
                    raise
                why = "the profiler refuses it: it is unknown, or MIG shares its unit"
                probe = _without(probe, error.events, why)
    if isinstance(counts, KernelFailure):
        raise CountersUnavailable(f"A trial of the counters failed: {counts}.")
    unread = [
        event
        for event, count in zip(probe.events, counts[0], strict=True)
        # A ratio of what the trial never does has no value, though it exists.
        if math.isnan(count) and not event.endswith(_RATIOS)
    ]
    if all(map(math.isnan, counts[0])):
        raise CountersUnavailable("None of the counters gave a value. Check `events:`.")
    return _without(probe, unread, "it gave no value. Check its name and suffix, such as .sum")


def _describe(platform: GpuPlatform) -> Description:
    with TemporaryDirectory(prefix="hwsweep-") as scratch:
        worker = Worker(platform, Path(scratch), _TIMEOUT_S)
        try:
            worker.ask("open", settings=worker.settings)
            return Description(*worker.ask("describe")["description"])
        except KernelFailure as failure:
            raise HwsweepError(f"The worker could not open the device: {failure}") from None
        finally:
            worker.close()
