"""What `--apply` applies and holds back, and what `--verify` found, as they are printed."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from hwsweep.advice.applying import Decision, Plan
from hwsweep.advice.document import Advice, Region, Verification
from hwsweep.advice.launch import own_rank
from hwsweep.cli.printable import plain

_MOST_NAMED = 4


def _titles(regions: Sequence[Region]) -> str:
    rest = len(regions) - _MOST_NAMED
    return ", ".join(r.title for r in regions[:_MOST_NAMED]) + f" and {rest} more" * (rest > 0)


def _applied(plan: Plan) -> str:
    parts = [f"their own settings for {_titles(plan.regions)}"] * bool(plan.regions)
    if variables := " ".join(f"{name}={value}" for name, value in plan.variables.items()):
        parts.append(f"{variables} for the whole process")
    return "; ".join(parts) or "nothing"


def plan_text(plan: Plan) -> str:
    return plain([f"Applied: {_applied(plan)}."])


def _held_back(decision: Decision) -> list[str]:
    return decision.warnings + [
        f"The settings of {_titles(regions)} are held back: {reason}."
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


def _verdict(found: Verification) -> list[str]:
    from hwsweep.report.wording import counted, duration

    if not (found.speedup and found.interval):
        return [f"No verdict on its speed: {found.reason}."]
    without, with_, launch = map(
        geometric_mean, (found.seconds_without, found.seconds_with, found.launch_seconds)
    )
    alone = with_ - launch
    may_pay = found.verdict != "gain" and alone < without
    retaken = f" {counted(found.disturbed_pairs, 'disturbed pair')} had to be taken again."
    return [
        f"Verified: {found.verdict}. With the advice it runs {found.speedup:#.3g}× as fast (95% "
        f"interval {found.interval[0]:#.3g} to {found.interval[1]:#.3g}): {duration(with_)} "
        f"against {duration(without)}, as geometric means of {len(found.seconds_with)} runs each."
        + retaken
        * bool(found.disturbed_pairs),
        f"That includes {duration(launch)} for each launch with --apply. The program alone takes "
        f"{duration(alone)}{', so longer runs may gain' * may_pay}.",
    ]


def verification_text(advice: Advice, decision: Decision) -> str:
    assert advice.verification and advice.checked
    lines = ["", *_held_back(decision), plan_text(decision.plan)]
    if decision.plan and advice.verification.same_output is not None:
        by = "pass the check" if advice.checked.check else "are the same as without"
        lines.append(f"With that, its results {by}, for this command, input and number of CPUs.")
    lines += _verdict(advice.verification)
    return plain([*lines, *(f"Not applied: {each}." for each in advice.verification.not_applied)])
