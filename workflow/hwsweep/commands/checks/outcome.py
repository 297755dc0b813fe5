"""What a part's sweep has left in the store, as findings."""

from collections.abc import Iterator

from hwsweep.measure.gpu.failures import REFUSED
from hwsweep.project.study import Study
from hwsweep.project.survey import survey
from hwsweep.sweeps.sweeper import Finding

_MOST_NAMED = 6


def has_rows(study: Study, platform: str) -> bool:
    return any(state.has_rows for state in survey(study, platform))


def sweep_findings(study: Study, platform: str, was_cut: bool) -> Iterator[Finding]:
    states = [each for region in survey(study, platform) for each in region.shards]
    for state in states:
        for configuration, failure in state.failures:
            # A sweep expects to meet the limits of a device.
            refused = failure.error.startswith(REFUSED)
            where = f"{state.shard.region} at {state.shard.size}, {configuration}"
            text = f"{where}: {failure.status}: {failure.error}"
            yield Finding("warning" if refused else "error", platform, text)
    whole = {state.shard for state in states if not state.missing}
    lacking = [f"{s.region} at {s.size}" for s in study.shards(platform) if s not in whole]
    stored = sum(state.stored for state in states)
    text = f"{stored:,} executions are stored, and {len(whole)} shard(s) are whole."
    if lacking:
        more = len(lacking) - _MOST_NAMED
        named = ", ".join(lacking[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
        text += f" {'Cut for lack of time' if was_cut else 'Not finished'}: {named}."
    yield Finding("error" if not stored else "warning" if lacking else "ok", platform, text)
