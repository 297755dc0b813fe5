"""How well regions are identified on an unseen platform, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.across.result import HeldOutPlatform
from hwsweep.learn.voting import ENSEMBLE
from hwsweep.report.findings import RECOGNITION, Finding, accuracy_interval, percentage
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    if (transfer := results.done(HeldOutPlatform)) and (found := transfer.done):
        accuracy = percentage(found.scores[ENSEMBLE].accuracy)
        sentence = (
            f"Trained only on {counted(len(transfer.trained_on), 'other platform')}, the ensemble "
            f"names the right region here in {accuracy} of cases."
        )
        yield Finding(RECOGNITION, f"{sentence} {accuracy_interval(found)}")
