"""How well regions are identified on an unseen platform, in plain sentences."""

from collections.abc import Iterator

from hwsweep.report.findings import (
    Finding,
    accuracy_interval,
    counter_doubts,
    percentage,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    if "scores" in (card := results.of("across") or {}):
        accuracy, (basis, doubts) = card["scores"]["ensemble"]["accuracy"], accuracy_interval(card)
        sentence = (
            f"Trained on {counted(len(card['trained_on']), 'other platform')} alone, it is right "
            f"here in {percentage(accuracy)} of cases."
        )
        yield Finding(sentence, basis, doubts + counter_doubts(results))
