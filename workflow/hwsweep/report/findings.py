"""A result in a plain sentence with what speaks against it, and the words that findings share."""

from collections.abc import Collection
from dataclasses import dataclass, field

from hwsweep.dataset.noise import AGREEMENT
from hwsweep.dataset.quality import KEPT
from hwsweep.learn.results import Evaluation
from hwsweep.report.results import PlatformResults

# Of an accuracy's 95% interval.
_WIDE = 0.1


@dataclass(frozen=True)
class Finding:
    sentence: str
    basis: str
    doubts: list[str] = field(default_factory=list)
    # A list that the sentence introduces.
    lines: list[str] = field(default_factory=list)


def holding(*doubts: tuple[object, str]) -> list[str]:
    return [text for holds, text in doubts if holds]


def span(values: Collection[float], pattern: str = "{:.2f}") -> str:
    low, high = (pattern.format(each) for each in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def time_doubts(results: PlatformResults) -> list[str]:
    dataset = results.dataset
    spread = dataset.round_agreement.median if dataset.round_agreement else 1
    return holding(
        (results.is_no_gpu, "The device is not a GPU."),
        (dataset.incomplete, "The sweep is unfinished."),
        (spread > AGREEMENT, f"The times are noisy: rounds typically differ by {spread:.2f}×."),
        (results.labels["disturbed"].any(), "Some shards were disturbed."),
        (dataset.disturbed, "Disturbed shards are left out."),
    )


def counter_doubts(results: PlatformResults) -> list[str]:
    rows = results.dataset.quality.rows
    kept = rows.get(KEPT, 0) / max(sum(rows.values()), 1)
    return holding(
        (results.simulated, "The counters are simulated, and real ones will behave differently."),
        (results.dataset.incomplete, "The sweep is unfinished."),
        (results.dataset.imported and kept < 0.75, f"Only {kept:.0%} of the rows are usable."),
    )


def accuracy_interval(result: Evaluation) -> tuple[str, list[str]]:
    low, high = result.accuracy_interval
    text = f"The 95% interval is {span((low, high), '{:.0%}')}."
    return text, holding((high - low > _WIDE, "That interval is wide."))


def percentage(value: float) -> str:
    """Never 100% for less than all."""
    return f"{value:.0%}" if value < 0.99 or value == 1 else f"{min(value, 0.999):.1%}"
