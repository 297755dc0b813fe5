"""What a tuning found, as it is printed."""

import shlex
from pathlib import Path
from statistics import geometric_mean

from hwsweep.advice.document import Advice, Gain, Trial, Tuning, variables_text
from hwsweep.advice.timing import verdict
from hwsweep.cli.printable import plain
from hwsweep.cli.region_table import region_table
from hwsweep.report.wording import counted, duration
from hwsweep.study.config import QUIET_CPUS

_MOST_NAMED = 3


def _as_fast(gain: Gain) -> str:
    low, high = gain.interval
    return f"{gain.speedup:#.3g}× as fast (95% interval {low:#.3g} to {high:#.3g})"


def _gain_lines(advice: Advice, tuning: Tuning, saved: Path | None, launcher: Path) -> list[str]:
    found, command = advice.verification, shlex.join(advice.command or ())
    gain = tuning.regions_gain if tuning.choice == "regions" else tuning.environment_gain
    assert found and gain
    with_, without = (
        duration(geometric_mean(s)) for s in (found.seconds_with, found.seconds_without)
    )
    script = shlex.quote(str(launcher) if "/" in str(launcher) else f"./{launcher}")
    lines = [f"Tuned, it runs {_as_fast(gain)}: {with_} against {without}.", "To run it so:"]
    if tuning.choice == "environment":
        lines += [f"   {variables_text(advice.environment)} {command}", "or with the launcher:"]
    lines.append(f"   {script} {command}")
    if tuning.choice == "regions":
        count = sum(bool(r.evidence and r.evidence.same_results) for r in advice.regions)
        beside = f", with {variables_text(advice.preload_environment)}" * bool(
            advice.preload_environment
        )
        lines.append(f"That launcher steers {counted(count, 'region')}{beside}.")
        if (alone := tuning.environment_gain) and verdict(alone) == "gain":
            best = variables_text(tuning.best_environment)
            lines.append(f"The best with variables alone was {alone.speedup:#.3g}× as fast: {best}")
        elif alone:
            lines.append("Variables alone gave no clear gain.")
    if saved:
        lines.append(f"The advice is in {saved}, for `hwsweep advise --apply`.")
    return lines


def _no_gain_lines(tuning: Tuning) -> list[str]:
    lines = ["There is no clear gain, so run the program as it is."]
    tries = [(tuning.environment_gain, variables_text(tuning.best_environment))]
    tries.append((tuning.regions_gain, "settings for single regions"))
    if gains := [(gain, what) for gain, what in tries if gain and what]:
        gain, what = max(gains, key=lambda each: each[0].speedup)
        lines.append(f"The best try ran {_as_fast(gain)}: {what}")
        if gain.speedup > 1.02 and verdict(gain) != "gain":
            lines.append(f"More runs may settle that, as with --budget {2 * tuning.runs}.")
    elif tuning.trials:
        lines.append("Every try was clearly slower, or went wrong.")
    else:
        lines.append("With one CPU, there is nothing to try.")
    return lines


def _trial(trial: Trial) -> str:
    regions = counted(trial.regions, "region")
    own = f"{trial.arms} sets of settings for {regions}" if trial.arms > 1 else f"{regions} steered"
    parts = [variables_text(trial.environment), own * bool(trial.regions)]
    return ", ".join(filter(None, parts))


def _rejections(advice: Advice, tuning: Tuning, detail: bool) -> list[str]:
    lines = [
        f"{region.title} is left alone: {reason.replace('them', str(region.clauses), 1)}."
        for region in advice.regions
        if region.evidence and (reason := region.evidence.reason)
    ] * (detail or tuning.choice != "environment")
    faulty = [trial for trial in tuning.trials if trial.fault and not trial.regions]
    lines += [f"Not used: with {_trial(trial)}, {trial.fault}." for trial in faulty]
    if detail or len(lines) <= _MOST_NAMED:
        return lines
    return [*lines[:_MOST_NAMED], f"--detail shows {len(lines) - _MOST_NAMED} more like these."]


def _runs(tuning: Tuning) -> list[str]:
    lines = ["", "The search's runs:"]
    for trial in tuning.trials:
        remark = "; cut short" * trial.cut_short + f"; {trial.fault}" * bool(trial.fault)
        lines.append(f"{duration(trial.seconds):>10}  {_trial(trial)}{remark}")
    lines += ["", "The final runs:"] * bool(tuning.rounds)
    for side in sorted({side for each in tuning.rounds for side in each}):
        times = ", ".join(duration(each[side]) for each in tuning.rounds if side in each)
        lines.append(f"   {side:<12}{times}")
    return lines


def tuning_text(advice: Advice, saved: Path | None, launcher: Path, detail: bool) -> str:
    tuning = advice.tuning
    assert tuning
    if tuning.choice == "as it is":
        lines = _no_gain_lines(tuning)
    else:
        lines = _gain_lines(advice, tuning, saved, launcher)
    if tuning.other_cpus >= QUIET_CPUS:
        busy = f"Other programs kept {tuning.other_cpus:.1f} CPU(s) busy in the final runs"
        lines.insert(1, f"{busy}, so that may not hold on a quiet machine.")
    if table := region_table(advice.regions, "measured"):
        lines += ["", *table]
    cut = sum(trial.cut_short for trial in tuning.trials)
    runs = counted(tuning.runs, "run") + f" ({cut} cut short)" * bool(cut)
    summary = f"That took {runs} and {duration(tuning.seconds)}."
    if advice.verification and advice.verification.same_output and advice.checked:
        same = "pass the check" if advice.checked.check else "are the same as without the settings"
        summary += f" For this command and input, its results {same}."
    lines += ["", summary, *_rejections(advice, tuning, detail), *advice.notes]
    return plain(["", *lines, *(_runs(tuning) if detail else ())])
