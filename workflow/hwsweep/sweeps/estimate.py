"""An estimate of what is missing on one platform, and how it is put in words."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from hwsweep.study.grid import Shard

FOOTER_BYTES = 8000
_DEAREST = 5


@dataclass(frozen=True)
class Estimate:
    # Of each shard that lacks rows.
    seconds: dict[Shard, float]
    disk_bytes: int
    # Their seconds are rough: from the work that they do, on an assumed machine.
    regions_without_times: list[str]
    # The share of a shard's configurations that would pass the timeout, where any would.
    too_slow: dict[Shard, float] = field(default_factory=dict)

    @property
    def node_hours(self) -> float:
        return sum(self.seconds.values()) / 3600

    def dearest(self, key: Callable[[Shard], str]) -> dict[str, float]:
        """The node-hours of the few regions or sizes that cost most."""
        totals: defaultdict[str, float] = defaultdict(float)
        for shard, seconds in self.seconds.items():
            totals[key(shard)] += seconds / 3600
        return dict(sorted(totals.items(), key=lambda each: -each[1])[:_DEAREST])

    def timeouts(self) -> str | None:
        if not self.too_slow:
            return None
        worst, share = max(self.too_slow.items(), key=lambda each: each[1])
        return (
            f"In {len(self.too_slow)} shard(s), expect the slowest configurations to pass "
            f"`timeout_s` and get no times: at worst {share:.0%} of {worst.region} at {worst.size}."
        )


def hours_text(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}"


def span_text(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.0f} min" if hours >= 1 / 60 else f"{hours * 3600:.0f} s"


def node_hours_text(hours: float) -> str:
    return f"about {hours_text(hours)} node-hours" + f", {span_text(hours)}" * (hours < 1)
