"""What an application's sweep shows, in plain sentences."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.applications import VALUE, Sweep, all_sweeps, applications, same_as
from hwsweep.report.contrasts import ONE_PAIR, PAIRS, REFERENCE
from hwsweep.report.figures.parameters import effects, has_effects
from hwsweep.report.figures.strong_scaling import SPEEDUP, curve, scales
from hwsweep.report.figures.trade_offs import LEAST_ENERGY, has_choice, points
from hwsweep.report.findings import Finding, holding, span, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import amount, counted
from hwsweep.study.objectives import TIME

# Of sweeps in the finding of the best, of sweeps in each other, and of a sweep's parameters.
_MOST_BESTS, _MOST_LISTED, _MOST_NAMED = 24, 12, 4
# With fewer, Welch's test finds only the largest differences.
_ENOUGH_ROUNDS = 3


def findings(results: PlatformResults) -> Iterator[Finding]:
    doubts = time_doubts(results)
    if sweeps := applications(results):
        yield _best(sweeps, doubts)
    if sweeps := [each for each in all_sweeps(results) if has_choice(each, of_energy=True)]:
        basis = "Medians. These differences are not tested for significance."
        yield _listed("The least energy, against the least time", sweeps, _energy, basis, doubts)
    # Of several sizes, the largest says most.
    if largest := {each.region: each for each in applications(results) if has_effects(each)}:
        basis = "From pairs of configurations that differ in one parameter, among the values tried."
        yield _listed("What matters most", [*largest.values()], _effects, basis, doubts)
    largest = {each.region: each for each in applications(results) if scales(each, SPEEDUP)}
    if largest:
        basis = "Efficiency is the speed-up over the ideal, for a problem of constant size."
        grows = holding(
            (
                any(map(_outgrows_its_speed, list(largest.values())[:_MOST_LISTED])),
                "A metric grows far more than the speed, so the problem may grow with the cores.",
            )
        )
        yield _listed("Scaling with cores", [*largest.values()], _scaling, basis, grows + doubts)


def _listed(
    heading: str,
    sweeps: Sequence[Sweep],
    described: Callable[[Sweep], str],
    basis: str,
    doubts: list[str],
    most: int = _MOST_LISTED,
) -> Finding:
    lines = [f"{each.title}: {described(each)}" for each in sweeps[:most]]
    if len(sweeps) == 1:
        return Finding(lines[0], basis, doubts)
    if len(sweeps) > len(lines):
        basis = f"These are the first {len(lines)} of {len(sweeps):,}. {basis}"
    return Finding(f"{heading}:", basis, doubts, lines)


def _best(sweeps: Sequence[Sweep], general: list[str]) -> Finding:
    listed = [each for each in sweeps[:_MOST_BESTS] if len(each.worked)]
    choices = [each for each in listed if len(each.worked) > 1]
    rounds = [each.rounds for each in listed]
    basis = (
        f"Medians of the runs in {span(rounds, '{}')} round{'s' * (max(rounds) > 1)}."
        if rounds
        else ""
    )
    late = (s for s in listed if s.objective != TIME and "timeout" in s.failures)
    doubts = holding(
        (
            any(each.is_partial for each in listed),
            "Only a part of the space was tried, so a better configuration may exist.",
        ),
        (
            any(each.ties is None for each in choices),
            "One round is too few to tell ties, so a small lead may be noise.",
        ),
        (
            any(1 < each.rounds < _ENOUGH_ROUNDS for each in choices),
            "Two rounds show only large differences, so more rounds may break ties.",
        ),
        (any(late), "A configuration that timed out might have won."),
        (any(each.rows["disturbed"].any() for each in listed), "Some shards were disturbed."),
        (len(listed) < len(sweeps[:_MOST_BESTS]), "Quality lists the failures."),
    )
    doubts += [each for each in general if each not in doubts]
    return _listed("The best configurations", sweeps, _winner, basis, doubts, _MOST_BESTS)


def _winner(sweep: Sweep) -> str:
    if sweep.worked.empty:
        return f"no configuration worked, of the {sweep.tried} tried."
    objective, values = sweep.objective, sweep.worked[VALUE]
    value = amount(sweep.best[VALUE], objective.unit)
    if len(sweep.rows) == 1:
        return f"its {objective.title} is {value}, in the only configuration tried."
    is_default = sweep.best.name in sweep.default.index
    name = sweep.name(sweep.best) + " (the default)" * is_default
    if len(values) == 1:
        return f"only {name} worked, of the {sweep.tried} tried. Its {objective.title} is {value}."
    count, _, space = sweep.tried.partition(" of ")
    among = f"the {count} tried{' of ' * bool(space)}{space}" if sweep.is_partial else count
    sentence = f"the best of {among} is {name}, with the {objective.best}, {value}."
    rivals = {"the median": values.median()} if len(values) > 2 else {}
    rivals["the worst"] = values.iloc[-1]
    if len(sweep.default) and not is_default:
        rivals["the default"] = sweep.default[VALUE].iloc[0]
    if sweep.is_positive:
        gains = (f"{_factor(sweep.gain_over(each))} over {who}" for who, each in rivals.items())
        sentence += f" It gains {', '.join(gains)}."
    else:
        others = (f"{who} has {amount(each, objective.unit)}" for who, each in rivals.items())
        sentence += f" By comparison, {', '.join(others)}."
    return sentence + _rivals(sweep)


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
