"""What `--apply` applies and holds back, and what `--verify` found, as they are printed."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from hwsweep.advice.applying import Decision, Plan
from hwsweep.advice.document import Advice, Region, Verification, variables_text
from hwsweep.advice.launch import own_rank
from hwsweep.cli.printable import plain


def _titles(regions: Sequence[Region], detail: bool = False) -> str:
    if detail or len(regions) <= 2:
        return ", ".join(region.title for region in regions)
    return f"{regions[0].title} and {len(regions) - 1} more regions"


def _applied(plan: Plan, detail: bool) -> str:
    parts = [f"the settings of {_titles(plan.regions, detail)}"] if plan.regions else []
    if variables := variables_text(plan.variables):
        parts.append(f"{variables} for the whole process")
    return "; ".join(parts) or "nothing"


def plan_text(plan: Plan, detail: bool = False) -> str:
    return plain([f"Applied: {_applied(plan, detail)}."])


def _held_back(decision: Decision, detail: bool = False) -> list[str]:
    return decision.warnings + [
        f"The settings of {_titles(regions, detail)} are held back: {reason}."
        for reason, regions in decision.held_back.items()
    ]


def held_back_text(
    decision: Decision, advice: Advice, saved: Path, command: Sequence[str], any_cpu: bool
) -> str:
    """Empty if all of the advice is applied."""
    lines = _held_back(decision)
    lines += [plan_text(decision.plan)] * bool(decision.held_back)
    if decision.needs_check:
        words = ["hwsweep", "advise", "--apply", str(saved), "--verify", *["--any-cpu"] * any_cpu]
        if advice.checked and advice.checked.check:
            words += ["--check", advice.checked.check]
        words += ["--", *["mpirun", "..."] * bool(own_rank()), *command]
        lines.append(f"To check them: {shlex.join(words)}")
    return plain([f"hwsweep: {line}" for line in lines])


def _verdict(found: Verification, detail: bool) -> list[str]:
    from hwsweep.report.wording import counted, duration

    if not (found.speedup and found.interval):
        return [f"No verdict on its speed: {found.reason}."]
    without, with_ = map(geometric_mean, (found.seconds_without, found.seconds_with))
    start = ""
    if any(found.launch_seconds):
        launch = geometric_mean(found.launch_seconds)
        may_pay = found.verdict != "gain" and with_ - launch < without
        start = f", with {duration(launch)} to start --apply{', so longer runs may gain' * may_pay}"
    lines = [
        f"Verified: {found.verdict}. With the advice it runs {found.speedup:#.3g}× as fast (95% "
        f"interval {found.interval[0]:#.3g} to {found.interval[1]:#.3g}).",
        f"It takes {duration(with_)} against {duration(without)}{start}.",
    ]
    if detail:
        lines.append(f"These are geometric means of {len(found.seconds_with)} runs each.")
        if found.disturbed_pairs:
            lines.append(f"{counted(found.disturbed_pairs, 'disturbed pair')} had to be retaken.")
    return lines


def _needed_edits(regions: Sequence[Region]) -> list[str]:
    from hwsweep.cli.region_table import regions_that_matter

    edits: dict[str, list[Region]] = {}
    for region in regions_that_matter(regions).values():
        for edit in region.needs_edit:
            edits.setdefault(edit, []).append(region)
    return [f"Not applied, since it needs an edit in {_titles(r)}: {e}." for e, r in edits.items()]


def verification_text(advice: Advice, decision: Decision, detail: bool = False) -> str:
    assert advice.verification and advice.checked
    lines = ["", *_verdict(advice.verification, detail), plan_text(decision.plan, detail)]
    if decision.plan and advice.verification.same_output is not None:
        by = "pass the check" if advice.checked.check else "are the same as without"
        lines.append(f"With that, its results {by}, for this command, input and number of CPUs.")
    lines += _held_back(decision, detail)
    if detail:
        lines += [f"Not applied: {each}." for each in advice.verification.not_applied]
    else:
        lines += _needed_edits(advice.regions)
    return plain(lines)
