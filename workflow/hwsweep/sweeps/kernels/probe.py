"""Probe a GPU platform's device, and pin the identity under which each kernel is measured."""

import logging
import re
from dataclasses import asdict, replace

from hwsweep.errors import HwsweepError
from hwsweep.files import read_user_text, write_json
from hwsweep.measure.gpu.probe import GpuProbe, probe_gpu
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState
from hwsweep.project.targets import Target
from hwsweep.regions.catalog import Region, bare_code
from hwsweep.regions.dependencies import is_watched
from hwsweep.regions.kernel_headers import include_folders, kernel_headers
from hwsweep.regions.kernel_sources import prelude_for
from hwsweep.regions.kernels import Kernel
from hwsweep.store.provenance import ActiveIdentity, Identity, ProbeSettings
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.grid import TIME_ONLY
from hwsweep.sweeps.adoption import adopt_each
from hwsweep.sweeps.builds import is_recorded, record_build
from hwsweep.sweeps.pinning import changes, require_consent, write_pins
from hwsweep.sweeps.sweeper import ProbeOptions

log = logging.getLogger(__name__)

# Raise it when a change to the workers could change a measurement.
LAUNCH_PROTOCOL = 1


def identity_on(probe: GpuProbe, platform: GpuPlatform, kernel: Region) -> Identity:
    through = f"ktt {platform.api}" if platform.backend == "ktt" else platform.backend
    return Identity(
        hardware=probe.device,
        region_source=kernel.source_digest,
        harness_protocol=LAUNCH_PROTOCOL,
        compiler=f"{through}: {probe.compiler}",
        flags=platform.flags,
        counter_source="none",
    )


def probed(study: Study, name: str, counters: bool) -> GpuProbe:
    try:
        return probe_gpu(study.config.gpu(name), counters)
    except HwsweepError as error:
        others = len(study.config.platforms) > 1
        skip = " To go on without it, give it `frozen: true` or remove it." * others
        raise HwsweepError(f"Platform {name}: {error}{skip}") from None


def counter_plan(
    probe: GpuProbe, platform: GpuPlatform, states: list[RegionState]
) -> tuple[tuple[tuple[str, ...], ...], str]:
    """The group to count, if any, and why. A platform keeps to what its config first gave it,
    since kernels with other counters could not share a model."""
    asked = probe.device, platform.counters, platform.events
    for state in states:
        pin = state.pin
        same = pin and (pin.identity.hardware, pin.request.counters, pin.request.events) == asked
        if pin and same and _has_kept_to_its_pin(state):
            return pin.event_groups, pin.source_reason
    if platform.counters == "none":
        return (), "The config asks for times alone."
    # A profiler that is busy today must not take counters that are stored out of the dataset.
    counted = any(s.pin and s.pin.event_groups and _has_kept_to_its_pin(s) for s in states)
    if probe.no_counters and platform.counters == "auto" and not counted:
        later = " `counters: auto` does not try again: once that is mended, set `counters: cupti`."
        return (), probe.no_counters + later * bool(probe.events)
    return ((probe.events,), "") if probe.events else ((), probe.no_counters or "")


def _has_kept_to_its_pin(state: RegionState) -> bool:
    """A list that was pinned while the profiler refused may name counters that the device lacks."""
    assert state.pin
    wanted = (state.pin.groups or [TIME_ONLY])[0].name
    return any(wanted in held for s in state.shards for held in s.held.coverage.measured.values())


def _require_buildable(kernel: Kernel, platform: GpuPlatform) -> None:
    """In the wrong language, every configuration would be stored as a failure."""
    kernel.check()
    source = read_user_text(kernel.source_path)
    words = set(re.findall(r"\w+", bare_code(source)))
    languages = {"cuda": {"__global__"}, "opencl": {"__kernel", "kernel"}}
    spoken = [api for api, marks in languages.items() if marks & words]
    if spoken and platform.api not in spoken and not prelude_for(kernel.declaration, source):
        raise HwsweepError(
            f"{kernel.source_path} is written for {spoken[0]}, and this platform builds for "
            f"{platform.api}. Change the back end, or write it with the prelude's names."
        )
    if platform.api != "cuda" and any(launch.template for launch in kernel.declaration.launch):
        raise HwsweepError(f"{kernel.path}: `template` is for CUDA, and this platform is not.")


def pin_device(study: Study, name: str, states: list[RegionState], options: ProbeOptions) -> None:
    platform = study.config.gpu(name)
    for state in states:
        _require_buildable(study.kernel(name, state.region.name), platform)
    probe = probed(study, name, platform.counters != "none")
    groups, reason = counter_plan(probe, platform, states)

    def pin_for(target: Target) -> ActiveIdentity:
        return ActiveIdentity(
            identity=identity_on(probe, platform, target.region),
            request=ProbeSettings.of(platform),
            event_groups=groups,
            source_reason=reason,
            versions=probe.versions,
        )

    for state in states:
        if state.needs_node and is_watched(state.region, platform.flags):
            kernel = study.kernel(name, state.region.name)
            study.regions[name][kernel.name] = _record_kernel(study, name, kernel, platform.flags)
    states = [replace(each, region=study.regions[name][each.region.name]) for each in states]
    proposed = changes(study, name, states, pin_for)
    require_consent(study, name, proposed, options.remeasure)
    write_pins(study, name, proposed)
    write_json(study.layout.probe(name), asdict(probe) | {"device": probe.device.model_dump()})
    log.info("%s: %s. %s", name, probe.device, probe.choice)
    if not groups:
        log.info("%s: no counters. %s", name, reason)
    elif probe.no_counters:
        log.warning("%s: %s The times are measured all the same.", name, probe.no_counters)
    else:
        left_out = f"; the device lacks {len(probe.left_out)} more" if probe.left_out else ""
        log.info("%s: %d counters%s", name, len(groups[0]), left_out)


def _record_kernel(study: Study, name: str, kernel: Kernel, flags: tuple[str, ...]) -> Region:
    """Finding no header is not recorded, since it may mean that this machine lacks them."""
    found = kernel_headers(kernel, flags)
    return record_build(study, name, kernel, flags, found) if found.hashes else kernel


def adopt(study: Study, name: str) -> None:
    adopt_each(study, name, _adopt_kernel)


def _adopt_kernel(study: Study, name: str, region: Region, identity: Identity) -> None:
    has_folders = all((region.root / each).is_dir() for each in include_folders(identity.flags))
    if has_folders and not is_recorded(study, name, region, identity):
        _record_kernel(study, name, study.kernel(name, region.name), identity.flags)
