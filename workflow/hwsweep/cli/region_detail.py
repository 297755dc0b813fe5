"""A block of lines for each region, as `advise --detail` and `advise --offload` print them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from hwsweep.advice.document import Region
from hwsweep.report.wording import counted

_MOST_REGIONS = 30
_LIKENESS = {"close": "closely", "loose": "loosely"}
# A label and its text.
Rows = list[tuple[str, str]]
AnyRegion = TypeVar("AnyRegion", bound=Region)


def region_blocks(regions: Sequence[AnyRegion], rows: Callable[[AnyRegion], Rows]) -> list[str]:
    lines = []
    for number, region in enumerate(regions[:_MOST_REGIONS], 1):
        lines += _block(number, region, rows(region))
    if rest := len(regions[_MOST_REGIONS:]):
        lines += ["", f"{rest:,} more regions are left out here. --json FILE has them all."]
    return lines


def _block(number: int, region: Region, rows: Rows) -> list[str]:
    facts = [counted(region.calls, "call")] * bool(region.calls)
    facts += [counted(region.nested_calls, "nested call")] * bool(region.nested_calls)
    if region.share is not None:
        facts.append(f"{region.share:.1%} of the time")
    if region.threads:
        facts.append(f"on {counted(region.threads, 'thread')}")
    return [
        "",
        f"{number}. {region.title}: {', '.join(facts)}",
        *(f"   {k:<11}{v}" for k, v in (*rows, *(("note", each) for each in region.notes))),
    ]


def advice_rows(region: Region) -> Rows:
    rows = []
    if best := region.advice:
        like = f"{region.resembles}, {_LIKENESS.get(str(region.likeness))}"
        if not region.resembles:
            unlike = region.likeness == "unlike"
            like = (
                "nothing: it is unlike anything in training"
                if unlike
                else "too few counters to tell"
            )
        schedule = f"schedule {best.schedule}, chunk {best.chunk or 'default'}"
        parts = [counted(best.threads, "thread"), f"affinity {best.affinity or 'as it is'}"]
        parts.append(schedule if best.schedule else "schedule as it is")
        odds = f"within 10% of the best in {region.chance_near_best:.0%} of like sweeps"
        rows = [("resembles", like), ("advice", ", ".join(parts))]
        rows += [("confidence", f"{region.confidence}; {odds}"), ("clauses", str(region.clauses))]
    return rows + [("needs edit", each) for each in region.needs_edit]
