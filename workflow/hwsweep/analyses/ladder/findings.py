"""What each rung buys, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.ladder.result import Ladder
from hwsweep.report.findings import Finding, counter_doubts, holding
from hwsweep.report.results import PlatformResults

_FEW_APPLICATIONS = 6


def findings(results: PlatformResults) -> Iterator[Finding]:
    if not (ladder := results.done(Ladder)):
        return
    error = [rung.median_error for rung in ladder.rungs]
    sentence = (
        f"Run time is typically misjudged by {error[0]:.2f}× with nothing to go on, and by "
        f"{error[3]:.2f}× from cycles alone."
    )
    if error[3] and error[4]:
        sentence += f" All counters give {error[4]:.2f}×{', so no gain' * (error[4] >= error[3])}."
    count = ladder.families or len(ladder.applications)
    units = f"{count} applications" if count > 1 else "one application's regions"
    basis = (
        f"{ladder.configurations:,} configurations of {units}, each left out in "
        "turn. Cycles and counters come from a run of the target itself."
    )
    doubts = holding((count < _FEW_APPLICATIONS, "That is too few applications for a test."))
    yield Finding(sentence, basis, doubts + counter_doubts(results))
