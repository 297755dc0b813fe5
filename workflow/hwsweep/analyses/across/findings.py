"""How well regions are identified on an unseen platform, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.across.result import HeldOutPlatform
from hwsweep.learn.voting import ENSEMBLE
from hwsweep.report.findings import Finding, accuracy_interval, percentage
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted

_QUESTION = "Are regions recognised on a new platform too?"


def findings(results: PlatformResults) -> Iterator[Finding]:
    if (transfer := results.done(HeldOutPlatform)) and (found := transfer.done):
        accuracy = percentage(found.scores[ENSEMBLE].accuracy)
        sentence = (
            f"Trained only on {counted(len(transfer.trained_on), 'other platform')}, the ensemble "
            f"names the right region here in {accuracy} of cases."
        )
        yield Finding(_QUESTION, f"{sentence} {accuracy_interval(found)}")
