"""Advice as it is printed."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from hwsweep.advice.document import Advice, Region
from hwsweep.cli.printable import plain
from hwsweep.report.wording import counted
from hwsweep.study.objectives import OBJECTIVES

MOST_REGIONS = 30
_LIKENESS = {"close": "closely", "loose": "loosely"}


def region_lines(number: int, region: Region, rows: list[tuple[str, str]]) -> list[str]:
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


def left_out(regions: Sequence[Region]) -> list[str]:
    rest = len(regions[MOST_REGIONS:])
    return ["", f"{rest:,} more regions are left out here. --json FILE has them all."] * bool(rest)


def _settings(region: Region) -> list[tuple[str, str]]:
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


def advice_text(advice: Advice, saved: Path | None, will_verify: bool = False) -> str:
    if not advice.regions:
        return plain([f"hwsweep: {note}" for note in advice.notes])
    source = "SIMULATED" if advice.counter_source == "simulated" else advice.counter_source
    objective = OBJECTIVES[advice.objective].title
    lines = [
        "",
        f"Advice for the least {objective}, from platform {advice.platform}'s model of the "
        f"{source} counters {', '.join(advice.counters)}.",
    ]
    if strict := advice.strict_regret:
        lines.append(
            f"On regions that it never saw, its advice cost {strict['advice']:.2f}× the best, and "
            f"one fixed setting {strict['fixed']:.2f}×."
        )
    else:
        lines.append("It was never tested on unseen regions, which needs two families of them.")
    for number, region in enumerate(advice.regions[:MOST_REGIONS], 1):
        lines += region_lines(number, region, _settings(region))
    lines += left_out(advice.regions)
    if advice.environment:
        variables = " ".join(f"{name}={value}" for name, value in advice.environment.items())
        lines += ["", "With no edit, the best for all regions at once is:", f"   {variables}"]
        if not any("runtime" in (region.has or ()) for region in advice.regions):
            lines.append("OMP_SCHEDULE reaches only schedule(runtime) loops, and none was seen.")
    if advice.command and any(region.applied for region in advice.regions):
        again = ["hwsweep", "advise", "--apply", str(saved or "FILE")]
        lines.append(
            "A region that rests on its team or schedule computes wrongly with other clauses, so "
            "it gets its own settings only once its results have been checked."
        )
        lines += ["Save the advice with --json FILE."] * (not saved)
        if not will_verify:
            lines += [
                "To check them:",
                f"   {shlex.join([*again, '--verify', '--', *advice.command])}",
            ]
        lines += ["To run with the advice:", f"   {shlex.join([*again, '--', *advice.command])}"]
    return plain([*lines, *(f"Note: {note}" for note in advice.notes)])
