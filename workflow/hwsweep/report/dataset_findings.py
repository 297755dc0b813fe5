"""The best settings of regions and kernels and what they gain, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

import pandas as pd

from hwsweep.report.applications import without_applications
from hwsweep.report.findings import (
    ONE_ROUND,
    TIMED_OUT,
    WHAT_GAIN,
    WHICH_SETTINGS,
    Finding,
    holding,
    listed,
    span,
)
from hwsweep.report.label_rivals import UNTUNED
from hwsweep.report.recommendations import (
    DEFAULT,
    IN_THE_TABLE,
    NO_TIES,
    NOT_TESTED,
    Recommendation,
    greatest_gain,
    recommendations,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.study.objectives import PI

# With more sweeps than this, the answer refers to the table.
_MOST_NAMED = 3
_TWO_STEPS = (
    "the advice is a pair that measured better than the label, which the maps, labels.csv and the "
    "models use. A label takes its thread count under the static schedule alone."
)
_BY_PI = (
    "“Best” means the least Pi here, which weighs speed against the cores used. "
    "For speed alone, set objective: time."
)


def best_settings(results: PlatformResults) -> Iterator[Finding]:
    every = recommendations(results)
    for name, labels in without_applications(results.labels, results).groupby("objective"):
        best = [each for each in every if each.kind == "openmp" and each.objective.name == name]
        if _has_several_counts(best, results) or results.dataset.settings > 1:
            yield _openmp_settings(best, labels, results)
            yield from _openmp_gain(best)
        else:
            threads = counted(best[0].threads or 1, "thread")
            regions = listed(list(dict.fromkeys(each.region for each in best)))
            why = f"only one setting has a time, on {threads}"
            yield Finding(WHICH_SETTINGS, f"There is nothing to choose for {regions}: {why}.")
    if best := [each for each in every if each.kind == "kernel"]:
        rows = results.fastest[results.fastest["region"].isin({each.region for each in best})]
        yield _kernel_settings(best, rows)
        yield _kernel_gain(best, rows)


def _has_several_counts(best: Sequence[Recommendation], results: PlatformResults) -> bool:
    """The scaling has only the static schedule's."""
    return results.scaling["threads"].nunique() > 1 or any(each.has_other_counts for each in best)


def _in_lines(lines: list[str], basis: str, doubts: list[str]) -> Finding:
    sentence, rest = ("", lines) if lines[1:] else (lines[0], [])
    return Finding(WHICH_SETTINGS, sentence, basis, doubts, rest)


def _named(best: Sequence[Recommendation]) -> list[str]:
    return [f"For {each.title}, use {each.advice}." for each in best]


def _openmp_settings(
    best: Sequence[Recommendation], labels: pd.DataFrame, results: PlatformResults
) -> Finding:
    several_counts = _has_several_counts(best, results)
    several_settings = results.dataset.settings > 1
    tested = [each for each in best if each.ties != NOT_TESTED]
    tied = sum(each.ties != NO_TIES for each in tested)
    lines, beaten = _named(best), sum(bool(each.beats_label) for each in best)
    if len(best) > _MOST_NAMED:
        advice = holding((several_counts, _threads(best)), (several_settings, _setting(best)))
        lines = [each for each in advice if each] or [IN_THE_TABLE]
    doubts = holding(
        (
            tied > len(best) / 4,
            f"In {tied:,} of {counted(len(best), 'sweep')}, another choice ties with the best.",
        ),
        (beaten, f"In {counted(beaten, 'sweep')}, {_TWO_STEPS}"),
        (len(tested) < len(best), ONE_ROUND),
        (labels["capped"].any(), TIMED_OUT),
    )
    return _in_lines(lines, _BY_PI * (best[0].objective == PI), doubts)


def _threads(best: Sequence[Recommendation]) -> str:
    counts = Counter(each.threads or 0 for each in best)
    ((commonest, times),) = counts.most_common(1)
    if len(counts) == 1:
        return f"Use {counted(commonest, 'thread')}, the best count in all {len(best):,} sweeps."
    varies = "region and size" if len({each.region for each in best}) < len(best) else "region"
    return (
        f"The best thread count depends on the {varies}, so take it from the table below. It runs "
        f"from {span(counts, '{}')}, and is {commonest} in {times:,} of {len(best):,} sweeps."
    )


def _setting(best: Sequence[Recommendation]) -> str:
    """The affinity and schedule that serve most often. With one thread, any will do."""
    if not (teams := [each for each in best if each.setting and each.threads != 1]):
        return ""
    ((setting, times),) = Counter(s for each in teams for s in each.good_settings).most_common(1)
    sentence = (
        f"For affinity and schedule, start with {setting}. It is the best or ties with the best in "
        f"{times:,} of the {counted(len(teams), 'sweep')} where several threads are best."
    )
    if losing := Counter(each.region for each in teams if setting not in each.good_settings):
        sentence += f" It loses at least once in {listed([r for r, _ in losing.most_common()], 3)}."
    return sentence


def _openmp_gain(best: Sequence[Recommendation]) -> Iterator[Finding]:
    timed = [each for each in best if pd.notna(each.gain)]
    if not (quiet := [each for each in timed if "disturbed" not in each.tags]):
        return
    # One mean has one kind of baseline, or a poor stand-in for a failed run would inflate it.
    sound = (
        [each for each in quiet if each.gain_over == DEFAULT]
        or [each for each in quiet if each.gain_over.startswith(UNTUNED)]
        or quiet
    )
    baselines, gains = {each.gain_over for each in sound}, [each.gain for each in sound]
    baseline = sound[0].gain_over if len(baselines) == 1 else "runs on the most threads"
    basis = "No run is marked as the default, so the most threads stand in for it."
    if baselines == {DEFAULT}:
        baseline, basis = "a run with OpenMP's default settings", ""
    sentence = f"The best settings run {geometric_mean(gains):.2f}× as fast as {baseline}"
    if len(sound) == 1:
        sentence += f", for {sound[0].title}." if best[1:] else "."
    else:
        sentence += f", on average over {len(sound):,} sweeps. {greatest_gain(sound)}"
    if slower := [each for each in gains if round(each, 2) < 1]:
        why = "That is noise, or else no swept setting is as good as that run's."
        if best[0].objective == PI:
            why = "That is noise, or else Pi gives up some speed to save cores."
        where = f"In {counted(len(slower), 'sweep')} they" if len(sound) > 1 else "They"
        sentence += f" {where} are slower, down to {min(slower):.2f}×. {why}"
    others = len(quiet) - len(sound)
    doubts = holding(
        (len(quiet) < len(timed), "The average leaves out disturbed sweeps."),
        (others, f"This leaves out {counted(others, 'sweep')} with no time for that baseline."),
    )
    yield Finding(WHAT_GAIN, sentence, basis, doubts)


def _kernel_settings(best: Sequence[Recommendation], rows: pd.DataFrame) -> Finding:
    lines = _named(best)
    if len(best) > _MOST_NAMED:
        lines = [IN_THE_TABLE]
    return _in_lines(lines, "", holding((rows["tied"].isna().any(), ONE_ROUND)))


def _kernel_gain(best: Sequence[Recommendation], rows: pd.DataFrame) -> Finding:
    gains, tried = [each.gain for each in best], span(rows["configurations"], "{:,}")
    sentence = (
        f"The fastest of {tried} configurations is {geometric_mean(gains):.2f}× as fast as the "
        "median one"
    )
    sentence += (
        f", on average over {len(best):,} sweeps. {greatest_gain(best)}" if best[1:] else "."
    )
    doubts = holding((max(gains) > 100, "A gain above 100× suggests faulty times."))
    return Finding(WHAT_GAIN, sentence.strip(), doubts=doubts)
