"""`hwsweep run --again`: requests to measure shards anew, beside the rows that they have."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase

from hwsweep.errors import HwsweepError, Interrupted, suggestion
from hwsweep.project.measurement_choice import AgainRequest, read_request, write_request
from hwsweep.project.study import Study
from hwsweep.project.survey import ShardState, survey
from hwsweep.study.grid import Shard

log = logging.getLogger(__name__)
DISTURBED = "disturbed"


@contextmanager
def measuring_again(study: Study, patterns: Sequence[str]) -> Iterator[None]:
    """If the run fails before it has measured anything, later runs are not held to the request."""
    made = _request(study, patterns) if patterns else []
    try:
        yield
    except Interrupted:
        raise
    except (HwsweepError, SystemExit):
        if made and not any(each.held.parts for each in _states(study) if each.shard in made):
            for shard in made:
                study.layout.again(shard).unlink(missing_ok=True)
        raise


def _request(study: Study, patterns: Sequence[str]) -> list[Shard]:
    states = _states(study)
    waiting = {
        each.shard: request
        for each in states
        if each.missing and (request := read_request(study.layout, each.shard))
    }
    if any(set(request.patterns) == set(patterns) for request in waiting.values()):
        log.info("Going on with the %d shard(s) that are left to measure again.", len(waiting))
        return []
    chosen = {shard for pattern in patterns for shard in _chosen(study, states, pattern)}
    chosen -= waiting.keys()
    shards = [s.shard for s in states if s.shard in chosen and s.held.parts]
    request = AgainRequest(series=uuid.uuid4().hex, patterns=tuple(patterns))
    for shard in shards:
        write_request(study.layout, shard, request)
    log.info("%d shard(s) are measured again. Their old rows stay in the store.", len(shards))
    return shards


def _states(study: Study) -> list[ShardState]:
    names = (name for name, platform in study.config.platforms.items() if not platform.frozen)
    return [each for name in names for state in survey(study, name) for each in state.shards]


def _chosen(study: Study, states: list[ShardState], pattern: str) -> list[Shard]:
    if pattern == DISTURBED:
        # Imported late: it loads pandas, which most runs of this command do without.
        from hwsweep.project.disturbed import disturbed_shards

        return disturbed_shards(study, states)
    every = [shard for name in study.config.platforms for shard in study.shards(name)]
    found = [
        shard
        for shard in every
        if any(fnmatchcase(name, pattern.rstrip("/")) for name in shard.names)
    ]
    if not found:
        known = sorted({DISTURBED, *(shard.region for shard in every)})
        raise HwsweepError(f"--again {pattern} names no shard. {suggestion(pattern, known)}")
    if all(study.config.platforms[shard.platform].frozen for shard in found):
        raise HwsweepError(f"--again {pattern}: platform {found[0].platform} is frozen.")
    return found
