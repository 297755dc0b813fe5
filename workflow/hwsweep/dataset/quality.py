"""The account of every row and counter value: kept, or set aside for exactly one reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from hwsweep.dataset.description import QualityTotals

KEPT = "kept"


@dataclass
class Quality:
    rows: Counter[str] = field(default_factory=Counter)
    # Per counter, the values in the rows that were kept.
    values: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Gaps in signatures that their configuration's median fills.
    filled: int = 0
    # Each counter's negative values, also in rows that were set aside for another reason.
    negative: Counter[str] = field(default_factory=Counter)
    # Of one region: the sizes that are kept out whole. It is not summed over regions.
    disturbed_sizes: set[str] = field(default_factory=set)

    def update(self, other: "Quality | QualityTotals") -> None:
        self.rows.update(other.rows)
        for counter, reasons in other.values.items():
            self.values[counter].update(reasons)
        self.filled += other.filled
        self.negative.update(other.negative)
        if isinstance(other, Quality):
            self.disturbed_sizes |= other.disturbed_sizes

    def totals(self) -> QualityTotals:
        values = {counter: +reasons for counter, reasons in sorted(self.values.items())}
        return QualityTotals(
            rows=+self.rows, values=values, filled=self.filled, negative=+self.negative
        )
