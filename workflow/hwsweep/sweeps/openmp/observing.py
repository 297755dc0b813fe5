"""Seeing what a user's region does with the sweep's settings, and recording that."""

import logging
import time
from pathlib import Path

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.files import digest
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.overrides import Seen, observe
from hwsweep.measure.probe import Node, this_node
from hwsweep.project.overrides import observations
from hwsweep.project.study import Study
from hwsweep.regions.catalog import Region
from hwsweep.store.builds import Observation, write_observations
from hwsweep.store.provenance import Identity
from hwsweep.study.grid import thread_counts
from hwsweep.study.sizes import size_bytes
from hwsweep.sweeps.builds import is_recorded, record_build

log = logging.getLogger(__name__)


# Past either limit, larger sizes are taken to behave as the last one did.
_EXECUTION_S, _OBSERVING_S = 2.0, 30.0
_NOTHING_SEEN = Seen(None, None, None)


def unobserved(study: Study, name: str, region: str, identity: Identity) -> list[tuple[str, int]]:
    """Each size, since a clause may depend on it, on the fewest and on the most threads."""
    counts = thread_counts(study.config.cpu(name), identity.cpu.cores)
    known = {
        (each.size, each.threads)
        for each in observations(study.layout.store, name, region, identity)
    }
    sizes = sorted(study.sizes(name, region), key=lambda size: size_bytes(size, identity.cpu))
    wanted = [(size, count) for count in sorted({min(counts), max(counts)}) for size in sizes]
    return [each for each in wanted if each not in known]


def record_observations(
    study: Study, name: str, node: Node, region: Region, identity: Identity
) -> None:
    if not (wanted := unobserved(study, name, region.name, identity)):
        return
    if not node.builder.may_be_parallel(region):
        seen = dict.fromkeys(wanted, _NOTHING_SEEN)
    else:
        log.info("%s: checking that %s follows the sweep's settings", name, region.name)
        try:
            program = node.builder.observed_harness(region)
        except StorageError:
            raise
        except HwsweepError as error:
            log.warning("%s: %s cannot be checked. %s", name, region.name, error)
            return
        seen = _observe_sizes(program, node, identity, wanted, study.config.timeout_s)
    found = [
        Observation(
            region_source=identity.region_source,
            flags=digest(identity.flags),
            size=size,
            threads=threads,
            takes_schedule=each.takes_schedule,
            refusal=each.refusal,
        )
        for (size, threads), each in seen.items()
        # Another kind of machine may lack the instructions or the memory.
        if each.failure != "run_failed" or node.hardware == identity.hardware
    ]
    write_observations(study.layout.store, name, region.name, found)


def _observe_sizes(
    program: Path, node: Node, identity: Identity, wanted: list[tuple[str, int]], timeout_s: float
) -> dict[tuple[str, int], Seen]:
    found, most = {}, max(threads for _, threads in wanted)
    for threads in dict.fromkeys(threads for _, threads in wanted):
        seen, deadline = _NOTHING_SEEN, time.monotonic() + _OBSERVING_S
        # Only a whole execution shows that no loop takes the schedule, so one may take long.
        cap_s = timeout_s if threads == most else min(timeout_s, _EXECUTION_S)
        for size in (size for size, count in wanted if count == threads):
            if seen.failure != "timeout" and time.monotonic() < deadline:
                before, count = seen, size_bytes(size, identity.cpu)
                seen = observe(program, node.topology, count, threads, cap_s)
                if seen.failure and seen.takes_schedule is None:
                    seen = seen._replace(takes_schedule=before.takes_schedule)
            found[size, threads], cap_s = seen, min(timeout_s, _EXECUTION_S)
    return found


def adopt_region(study: Study, name: str, region: Region, identity: Identity) -> None:
    recorded = is_recorded(study, name, region, identity)
    if recorded and not (region.is_own and unobserved(study, name, region.name, identity)):
        return
    platform = study.config.cpu(name).model_copy(update={"flags": identity.flags})
    with modules_loaded(platform.modules):
        node = this_node(platform, study.layout.work / "build")
        found = node.builder.build(region).dependencies
        if not recorded:
            region = record_build(study, name, region, identity.flags, found)
        if region.is_own and region.source_digest == identity.region_source:
            record_observations(study, name, node, region, identity)
            seen = observations(study.layout.store, name, region.name, identity)
            if refused := next((each for each in seen if each.refusal), None):
                where = f"{name}/{region.name} at size {refused.size}"
                log.warning("%s gets no label: %s.", where, refused.refusal)
