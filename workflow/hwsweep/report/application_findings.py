"""What an application's sweep shows, in plain sentences."""

from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean

import pandas as pd

from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.applications import VALUE, Sweep, all_sweeps, applications, same_as
from hwsweep.report.contrasts import ONE_PAIR, PAIRS, REFERENCE
from hwsweep.report.figures.parameters import effects, has_effects
from hwsweep.report.figures.strong_scaling import SPEEDUP, curve, scales
from hwsweep.report.figures.trade_offs import LEAST_ENERGY, has_choice, points
from hwsweep.report.findings import (
    ONE_ROUND,
    TIMED_OUT,
    WHAT_GAIN,
    WHICH_SETTINGS,
    Finding,
    holding,
    listed,
)
from hwsweep.report.recommendations import (
    DEFAULT,
    IN_THE_TABLE,
    MEDIAN,
    Recommendation,
    greatest_gain,
    recommendations,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import amount, counted
from hwsweep.store.provenance import IGNORES_THREADS
from hwsweep.study.objectives import TIME

# Of sweeps in a main answer, of sweeps in any other finding, and of a sweep's parameters.
_MOST_ANSWERED, _MOST_LISTED, _MOST_NAMED = 6, 12, 4
# With fewer, Welch's test finds only the largest differences.
_ENOUGH_ROUNDS = 3
_ENERGY = "What does saving energy cost in time?"
_EFFECTS = "Which parameters matter most?"
_SCALING = "How well does it scale with cores?"


def findings(results: PlatformResults) -> Iterator[Finding]:
    sweeps = applications(results)
    doubts = _doubts(sweeps)
    doubts += _own_teams(sweeps, results, "the best count and its gain may mean nothing")
    if len(sweeps) > _MOST_ANSWERED:
        yield Finding(WHICH_SETTINGS, IN_THE_TABLE, doubts=doubts)
        yield from _mean_gains(results)
    elif sweeps:
        yield _listed(WHICH_SETTINGS, sweeps, _winner, doubts=doubts)
        if choices := [each for each in sweeps if len(each.worked) > 1]:
            yield _listed(WHAT_GAIN, choices, _gain, doubts=_chance_gains(choices))
    if choices := [each for each in all_sweeps(results) if has_choice(each, of_energy=True)]:
        basis = "These are medians, and their differences are not tested for significance."
        yield _listed(_ENERGY, choices, _energy, basis)
    # Of several sizes, the largest says most.
    if largest := {each.region: each for each in sweeps if has_effects(each)}:
        basis = "This compares pairs of tried configurations that differ in one parameter."
        teams = _own_teams([*largest.values()], results, "the effect of threads may be wrong")
        yield _listed(_EFFECTS, [*largest.values()], _effects, basis, teams)
    if largest := {each.region: each for each in sweeps if scales(each, SPEEDUP)}:
        basis = "Efficiency is the speed-up over the ideal one, for a problem of constant size."
        grows = holding(
            (
                any(map(_outgrows_its_speed, list(largest.values())[:_MOST_LISTED])),
                "A metric grows far more than the speed, so the problem may grow with the cores.",
            )
        )
        teams = _own_teams([*largest.values()], results, "the scaling may be better")
        yield _listed(_SCALING, [*largest.values()], _scaling, basis, grows + teams)


def _listed(
    question: str,
    sweeps: Sequence[Sweep],
    described: Callable[[Sweep], str],
    basis: str = "",
    doubts: Sequence[str] = (),
) -> Finding:
    lines = [f"For {each.title}, {described(each)}" for each in sweeps[:_MOST_LISTED]]
    if len(sweeps) == 1:
        return Finding(question, lines[0], basis, [*doubts])
    some = f"These are the first {len(lines)} of {len(sweeps):,} sweeps:"
    return Finding(question, some * (len(sweeps) > len(lines)), basis, [*doubts], lines)


def _doubts(sweeps: Sequence[Sweep]) -> list[str]:
    choices = [each for each in sweeps if len(each.worked) > 1]
    return holding(
        (any(each.rounds < 2 for each in choices), ONE_ROUND),
        (
            any(1 < each.rounds < _ENOUGH_ROUNDS for each in choices),
            "Two rounds show only large differences, so more rounds may break ties.",
        ),
        (any(s.objective != TIME and "timeout" in s.failures for s in sweeps), TIMED_OUT),
        (any(each.rows["disturbed"].any() for each in sweeps), "Some times were disturbed."),
    )


def _own_teams(sweeps: Sequence[Sweep], results: PlatformResults, consequence: str) -> list[str]:
    programs = dict.fromkeys(each.region.partition("/")[0] for each in sweeps)
    found = [name for name in programs if name + IGNORES_THREADS in results.dataset.warnings]
    return holding((found, f"{listed(found)} may have ignored the thread count, so {consequence}."))


def _winner(sweep: Sweep) -> str:
    if sweep.worked.empty:
        return f"no configuration worked, of the {sweep.tried} tried."
    objective = sweep.objective
    value = amount(sweep.best[VALUE], objective.unit)
    if len(sweep.rows) == 1:
        return f"only one configuration was tried. Its {objective.title} is {value}."
    name = sweep.name(sweep.best) + " (the default)" * (sweep.best.name in sweep.default.index)
    if len(sweep.worked) == 1:
        return f"only {name} worked, of the {sweep.tried} tried. Its {objective.title} is {value}."
    count, _, space = sweep.tried.partition(" of ")
    among = f"the {count} tried{' of ' * bool(space)}{space}" if sweep.is_partial else count
    return f"use {name}. It has the {objective.best} among {among}: {value}.{_rivals(sweep)}"


def _gain(sweep: Sweep) -> str:
    objective, values = sweep.objective, sweep.worked[VALUE]
    rivals = {}
    if len(sweep.default) and sweep.best.name not in sweep.default.index:
        rivals[DEFAULT] = sweep.default[VALUE].iloc[0]
    if len(values) > 2:
        rivals[MEDIAN] = values.median()
    rivals["the worst"] = values.iloc[-1]
    if not sweep.is_positive:
        others = [f"{who} has {amount(each, objective.unit)}" for who, each in rivals.items()]
        best = amount(sweep.best[VALUE], objective.unit)
        return f"the best {objective.title} is {best}, while {listed(others)}."
    gains = [f"{_factor(sweep.gain_over(each))} over {who}" for who, each in rivals.items()]
    return f"the {objective.title} improves {listed(gains)}."


def _chance_gains(sweeps: Sequence[Sweep]) -> list[str]:
    choices = [each for each in sweeps if len(each.worked) > 1]
    tied = [s for s in choices if s.ties is not None and 2 * len(s.ties) >= len(s.worked)]
    # Of two configurations, no median is quoted.
    gain = "the gain" + " over the median" * all(len(each.worked) > 2 for each in tied)
    titles = listed([each.title for each in tied])
    doubt = f"For {titles}, most configurations tie with the best, so {gain} may be noise."
    return holding((tied, doubt))


def _mean_gains(results: PlatformResults) -> Iterator[Finding]:
    alike: dict[tuple[str, str], list[Recommendation]] = {}
    for each in recommendations(results):
        if each.kind == "application" and pd.notna(each.gain):
            alike.setdefault((each.objective.title, each.gain_over), []).append(each)
    sweeps = applications(results)
    if any(len(each.worked) > 1 and not each.is_positive for each in sweeps):
        sentence = "Where the objective reaches 0 or less, a ratio would mean nothing."
        yield Finding(WHAT_GAIN, f"{sentence} Compare the configurations' values instead.")
    doubts = _chance_gains(sweeps)
    for (objective, baseline), best in alike.items():
        mean = _factor(geometric_mean(each.gain for each in best))
        sentence = f"The {objective} improves {mean} over {baseline}"
        sentence += (
            f", on average over {len(best):,} sweeps. {greatest_gain(best)}"
            if best[1:]
            else f", for {best[0].title}."
        )
        yield Finding(WHAT_GAIN, sentence.strip(), doubts=doubts)


def _rivals(sweep: Sweep) -> str:
    def others(count: int, one: str, many: str) -> str:
        who = counted(count, "other") if count else "No other"
        return f" {who} {one if count < 2 else many}"

    if sweep.ties is not None:
        return others(len(sweep.ties), "ties", "tie") + " with it."
    if len(sweep.equals):
        return others(len(sweep.equals), "has", "have") + " the same value."
    if sweep.is_positive:
        return others(sweep.near_best, "is", "are") + f" within {NEAR_BEST - 1:.0%}."
    return ""


def _energy(sweep: Sweep) -> str:
    table = points(sweep, of_energy=True)
    fastest, least = table.iloc[0], table[table["is_best"]].iloc[0]
    energy = amount(least[VALUE], LEAST_ENERGY.unit)
    equals = table[same_as(table[VALUE], least[VALUE])]
    if equals["is_fastest"].any():
        return f"the fastest, {fastest['configuration']}, takes the least energy too, {energy}."
    saved = amount(fastest[VALUE] - least[VALUE], LEAST_ENERGY.unit)
    if least[VALUE] > 0:
        saved = _share(1 - least[VALUE] / fastest[VALUE])
    delays = equals["time_s"] / fastest["time_s"] - 1
    sentence = (
        f"{least['configuration']} takes the least energy, {energy}. That is {saved} less than "
        f"the fastest, {fastest['configuration']}, for {_share(delays[least.name])} more time."
    )
    if not (quickest := equals.iloc[0])["is_best"]:
        sentence += f" {quickest['configuration']} saves as much, for {_share(delays.iloc[0])}."
    return sentence


def _factor(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 100 else f"{amount(ratio, '')}×"


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}"


def _effects(sweep: Sweep) -> str:
    table = effects(sweep)
    paired = table[table["method"].isin([REFERENCE, PAIRS, ONE_PAIR])]
    ends = paired.groupby("parameter", sort=False)["effect"].agg(["min", "max", "size"])
    if (ends := ends[ends["size"] > 1]).empty:
        return "no two configurations differ in one parameter alone."
    extents = ends["max"] / ends["min"] if sweep.is_positive else ends["max"] - ends["min"]
    parts = [
        f"{_factor(extent) if sweep.is_positive else amount(extent, sweep.objective.unit)} "
        f"with {' and '.join(name.split(', '))}"
        for name, extent in extents.nlargest(_MOST_NAMED).items()
    ]
    sentence = f"the {sweep.objective.title} changes by up to {', '.join(parts)}."
    if unpaired := table["parameter"].nunique() - len(ends):
        sentence += f" There is no pair for {counted(unpaired, 'other parameter')}."
    return sentence


def _outgrows_its_speed(sweep: Sweep) -> bool:
    """As a rate does where each rank brings a part of the problem of its own."""
    table = curve(sweep)
    work = table[VALUE] * table["time_s"]
    return sweep.objective.is_max and sweep.is_positive and work.iloc[-1] > 2 * work.iloc[0]


def _scaling(sweep: Sweep) -> str:
    table = curve(sweep)
    most: pd.Series = table[table["cores"] == table["cores"].max()].iloc[0]
    sentence = (
        f"{counted(most['cores'], 'core')} are {most['speedup']:.2f}× as fast as "
        f"{most['baseline_cores']}, an efficiency of {most['speedup'] / most['ideal']:.0%}"
    )
    sentence += f", at {most['held']}." if most["held"] else "."
    peak = table.loc[table["speedup"].idxmax()]
    if peak["cores"] < most["cores"]:
        sentence += f" It is fastest on {counted(peak['cores'], 'core')}."
    return sentence
