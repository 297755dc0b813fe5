"""What a CPU platform's missing shards cost: those of its programs, and of its other regions."""

from collections.abc import Sequence
from dataclasses import replace

from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState
from hwsweep.study.hardware import Hardware
from hwsweep.sweeps.estimate import Estimate
from hwsweep.sweeps.openmp.costs import Evidence, RegionPilot, estimate_regions, gather_evidence
from hwsweep.sweeps.pilot_record import PilotRecord
from hwsweep.sweeps.programs.costs import estimate_programs


def evidence_of(study: Study, name: str, states: Sequence[RegionState]) -> Evidence:
    pilot = PilotRecord(study, name, RegionPilot).content
    return gather_evidence(pilot, study.platforms[name].built_regions(), states)


def estimate_cpu(
    study: Study,
    name: str,
    states: Sequence[RegionState],
    shards: Sequence[ShardState],
    hardware: Hardware | None = None,
) -> Estimate:
    """On the `hardware` that a plan assumes, or else on that which was probed."""
    hardware = hardware or next(state.pin.identity.cpu for state in states if state.pin)
    programs = estimate_programs(study.programs[name], shards)
    regions = estimate_regions(study.config, hardware, evidence_of(study, name, states), shards)
    disk_bytes = programs.disk_bytes + regions.disk_bytes
    # A job holds all its nodes, however few of them a run takes.
    held = {e: s * study.target(name, e.region).nodes for e, s in programs.seconds.items()}
    return replace(regions, seconds=held | regions.seconds, disk_bytes=disk_bytes)
