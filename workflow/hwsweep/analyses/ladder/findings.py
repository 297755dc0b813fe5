"""What each rung buys, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.ladder.result import Ladder
from hwsweep.report.findings import Finding, holding
from hwsweep.report.results import PlatformResults

_QUESTION = "Do counters explain the run time?"
_FEW_APPLICATIONS = 6


def findings(results: PlatformResults) -> Iterator[Finding]:
    if not (ladder := results.done(Ladder)):
        return
    error = [rung.median_error for rung in ladder.rungs]
    count = ladder.families or len(ladder.applications)
    units = f"{count} applications" if count > 1 else "one application's regions"
    sentence = (
        f"From its cycles alone, a run's time is typically misjudged by a factor of "
        f"{error[3]:.3f}. With no measurement, the factor is {error[0]:.3f}."
    )
    if error[3] and error[4]:
        does = "do no better, at" if error[4] >= error[3] else "lower it to"
        sentence += f" All counters together {does} {error[4]:.3f}."
    sentence += f" That is over {ladder.configurations:,} configurations of {units}."
    basis = (
        "Each application is left out of training in turn. Cycles and counters come from a run of "
        "the application itself, so these are not forecasts."
    )
    few = f"With fewer than {_FEW_APPLICATIONS} applications, no gain over them can be significant."
    yield Finding(_QUESTION, sentence, basis, holding((count < _FEW_APPLICATIONS, few)))
