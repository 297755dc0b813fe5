"""How well regions are identified on an unseen platform, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.across.result import HeldOutPlatform
from hwsweep.learn.voting import ENSEMBLE
from hwsweep.report.findings import Finding, accuracy_interval, counter_doubts, percentage
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    if (transfer := results.done(HeldOutPlatform)) and (found := transfer.done):
        accuracy, (basis, doubts) = found.scores[ENSEMBLE].accuracy, accuracy_interval(found)
        sentence = (
            f"Trained on {counted(len(transfer.trained_on), 'other platform')} alone, it is right "
            f"here in {percentage(accuracy)} of cases."
        )
        yield Finding(sentence, basis, doubts + counter_doubts(results))
