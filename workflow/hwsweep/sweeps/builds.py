"""Recording what regions are built from, and what the user's do with the sweep's settings."""

import logging
import time
from pathlib import Path

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.files import digest
from hwsweep.measure.overrides import Seen, observe
from hwsweep.measure.probe import Node
from hwsweep.project.overrides import observations
from hwsweep.project.study import Study
from hwsweep.regions.builds import Build, Dependencies, region_source
from hwsweep.regions.catalog import Region
from hwsweep.regions.kernel_headers import kernel_headers
from hwsweep.regions.kernels import Kernel
from hwsweep.store.builds import Observation, read_builds, write_build, write_observations
from hwsweep.store.provenance import Identity
from hwsweep.store.shard import holdings, shard_folders
from hwsweep.study.grid import thread_counts
from hwsweep.study.sizes import size_bytes

log = logging.getLogger(__name__)
# Past either limit, larger sizes are taken to behave as the last one did.
_EXECUTION_S, _OBSERVING_S = 2.0, 30.0
_NOTHING_SEEN = Seen(None, None, None)


def record_build(
    study: Study, name: str, region: Region, flags: tuple[str, ...], found: Dependencies
) -> Region:
    """The region, as it is with these dependencies."""
    code, store = region.code_digest, study.layout.store
    known = [
        each
        for each in read_builds(store, name, region.name)
        if (each.code_digest, each.flags) == (code, flags)
    ]
    sources = [each.region_source for each in known if each.dependencies.digest == found.digest]
    if region.source_digest in sources:
        source = region.source_digest
    elif sources:
        source = min(sources)
    elif all(each.region_source != code for each in known) and _has_rows(
        study, name, region, flags
    ):
        # Nothing says what those rows were built from, so they adopt the files as they are now.
        source = code
    else:
        source = region_source(code, found)
    build = Build(code_digest=code, flags=flags, dependencies=found, region_source=source)
    write_build(store, name, region.name, build)
    return region.with_build(build)


def record_kernel(study: Study, name: str, kernel: Kernel, flags: tuple[str, ...]) -> Region:
    """Finding no header is not recorded, since it may mean that this machine lacks them."""
    found = kernel_headers(kernel, flags)
    return record_build(study, name, kernel, flags, found) if found.hashes else kernel


def _has_rows(study: Study, name: str, region: Region, flags: tuple[str, ...]) -> bool:
    """Under an identity that covers no dependencies."""
    identities = (
        part.footer.pin.identity
        for _, folder in shard_folders(study.layout.store, name, region.name)
        for part in holdings(folder).all_parts[:1]
    )
    return any(
        (each.region_source, each.flags) == (region.code_digest, flags) for each in identities
    )


def unobserved(study: Study, name: str, region: str, identity: Identity) -> list[tuple[str, int]]:
    """Each size, since a clause may depend on it, on the fewest and on the most threads."""
    counts = thread_counts(study.config.cpu(name), identity.cpu.cores)
    known = {(each.size, each.threads) for each in observations(study, name, region, identity)}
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
