"""Advice as it is printed: the result and what to type, a table, and the notes that matter."""

import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from hwsweep.advice.choosing import beat_fixed_setting, program_speedup
from hwsweep.advice.document import Advice, variables_text
from hwsweep.advice.launch import own_rank
from hwsweep.cli.printable import plain
from hwsweep.cli.region_detail import advice_rows, region_blocks
from hwsweep.cli.region_table import WIDTH, region_table, regions_that_matter
from hwsweep.study.objectives import OBJECTIVES

# A smaller change of the whole program's time is not worth stating as one.
_LEAST_CHANGE = 0.02
# What Python takes to start a program with --apply.
_LAUNCH_S = 0.3


def advice_text(
    advice: Advice,
    saved: Path | None,
    will_verify: bool = False,
    detail: bool = False,
    options: Sequence[str] = (),
) -> str:
    """`options` are those that chose the model, for the command that advises again."""
    if not advice.regions:
        return plain([f"hwsweep: {note}" for note in advice.notes])
    lines = [""] * bool(advice.command)
    if any(region.advice for region in advice.regions):
        lines += _warning(advice) + _wrapped(_result(advice))
        lines += _commands(advice, saved, will_verify, options)
    else:
        lines.append("No region could be given advice. The notes below say why.")
    lines += ["", *region_table(advice.regions, "predicted"), ""]
    for note in (*_region_notes(advice), *advice.notes, *_about_model(advice, detail)):
        lines += _wrapped(note, indent="   ")
    if detail:
        lines += region_blocks(advice.regions, advice_rows)
    return plain(lines)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _typed(advice: Advice, *words: str) -> str:
    # A rank cannot start twice, so hwsweep goes before its launcher.
    program = [*["mpirun", "..."] * bool(own_rank()), *(advice.command or ["./program"])]
    return f"   {shlex.join(['hwsweep', *words, '--', *program])}"


def _warning(advice: Advice) -> list[str]:
    if beat_fixed_setting(advice):
        return []
    if advice.strict_regret:
        doubt = "did not clearly beat one fixed setting on code that it had not seen"
    else:
        doubt = "was never tested on code that it had not seen"
    return [f"This model {doubt}, so measure instead:", _typed(advice, "tune")]


def _result(advice: Advice) -> str:
    if not advice.command:
        return "Write the advised settings as clauses on each region's directive."
    if (speedup := program_speedup(advice)) is None:
        return "The model cannot predict the gain for the whole program."
    if abs(speedup - 1) < _LEAST_CHANGE:
        return "The model predicts no gain worth having."
    edits = " and its edits" if any(region.needs_edit for region in advice.regions) else ""
    result = f"With the advice{edits}, the program is predicted to run {speedup:.2f}× as fast."
    run_s = max((each.seconds or 0) / (each.share or 1) for each in advice.regions)
    if speedup > 1 and run_s * (1 - 1 / speedup) < _LAUNCH_S:
        result += " On so short a run, --apply takes longer to start than that saves."
    return result


def _commands(
    advice: Advice, saved: Path | None, will_verify: bool, options: Sequence[str]
) -> list[str]:
    lines = []
    if advice.command and any(region.applied for region in advice.regions):
        apply = "advise", "--apply", str(saved or "advice.json"), *{"--any-cpu"} & set(options)
        check = apply if saved else ("advise", *options, "--json", "advice.json")
        if saved and will_verify:
            lines = ["To run with the advice, once the check below has passed:"]
        else:
            first = "check" if saved else "save the advice, check"
            lines = [
                f"To {first} the results and the gain, and then run with the advice:",
                _typed(advice, *check, "--verify"),
            ]
        lines.append(_typed(advice, *apply))
    if advice.environment:
        variables = variables_text(advice.environment)
        lines += _wrapped(f"The best single setting for all regions: {variables}", indent="   ")
    return lines


def _region_notes(advice: Advice) -> list[str]:
    """For the table's regions. Those with the same note share a line."""
    notes: dict[tuple[str, str], list[int]] = {}
    shown = regions_that_matter(advice.regions)
    for number, region in shown.items():
        for edit in region.needs_edit:
            notes.setdefault(("Needs an edit in", f": {edit}."), []).append(number)
        for note in [] if region.advice else region.notes:
            notes.setdefault(("No advice for", f". {note}"), []).append(number)
    if unsure := [number for number, region in shown.items() if region.confidence == "low"]:
        notes["Confidence is low for", "."] = unsure
    return [
        f"{start} region{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}{end}"
        for (start, end), numbers in notes.items()
    ]


def _about_model(advice: Advice, detail: bool) -> list[str]:
    source = "SIMULATED" if advice.counter_source == "simulated" else advice.counter_source
    model = (
        f"Advice for the {OBJECTIVES[advice.objective].best}, from platform {advice.platform}'s "
        f"model of {source} counters"
    )
    if not detail:
        return [f"{model}. --detail says more."]
    lines = [f"{model}: {', '.join(advice.counters)}."]
    if strict := advice.strict_regret:
        lines.append(
            f"On regions that it never saw, its advice cost {strict['advice']:.2f}× the best, and "
            f"one fixed setting {strict['fixed']:.2f}×."
        )
    else:
        lines.append("Testing it on unseen regions needs a study with two families of them.")
    if advice.environment and not any("runtime" in (r.has or ()) for r in advice.regions):
        lines.append("OMP_SCHEDULE reaches only schedule(runtime) loops, and none was seen.")
    if any(region.applied for region in advice.regions):
        lines.append(
            "A region that rests on its team or schedule computes wrongly with other clauses, so "
            "it gets its own settings only once its results have been checked."
        )
    return lines
