"""The held-out score against the number of counters."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hwsweep.analyses.minimal.result import ChosenSet, FoldScores, MinimalSets
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NO_COUNTERS, available
from hwsweep.study.figures import Choice

_AXES = {"f1": "held-out macro-F1", "regret": "held-out regret (× the best)"}


def for_identification(results: PlatformResults, _: Choice) -> pd.DataFrame:
    found = results.available(MinimalSets, NO_COUNTERS)
    return _curve(found, available(found.strict, NO_COUNTERS), "f1")


def for_tuning(results: PlatformResults, _: Choice) -> pd.DataFrame:
    card, needs = results.of(MinimalSets), "It needs a sweep of OpenMP regions with counters."
    found = available(card.tuning if card else None, needs)
    strict = available(found.strict, needs)
    return _curve(found, strict, "regret", best_fixed=strict.best_fixed)


def _curve(found: ChosenSet, strict: FoldScores, score: str, **baselines: float) -> pd.DataFrame:
    rows = [
        (each.counters, each.score, min(each.by_fold), max(each.by_fold)) for each in strict.curve
    ]
    return pd.DataFrame(rows, columns=["counters", score, "lowest_fold", "highest_fold"]).assign(
        all_counters=strict.all_counters,
        **baselines,
        out_of=found.out_of,
        chosen_size=len(found.counters),
    )


def draw(table: pd.DataFrame, width: float | None, score: str) -> Figure:
    figure, panel = style.one_panel(width, 1.9)
    first, colour = table.iloc[0], style.COLOURS[0]
    sns.lineplot(table, x="counters", y=score, marker="o", color=colour, ax=panel)
    folds = table["lowest_fold"], table["highest_fold"]
    panel.vlines(table["counters"], *folds, color=colour, linewidth=0.8, alpha=0.6)
    keys = [("best sets", style.key(0, line=True))]
    for look, (column, label) in enumerate(
        (
            ("all_counters", f"all {int(first['out_of'])} counters"),
            ("best_fixed", "best fixed setting"),
        ),
        1,
    ):
        if column in table:
            panel.axhline(first[column], color=style.COLOURS[look], linestyle=style.DASHES[look])
            keys.append((label, style.key(look, line=True, marker=False)))
    panel.axvline(first["chosen_size"], color=style.GREY, linestyle=":", linewidth=0.8)
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    if score == "f1":
        panel.set_ylim(min(panel.get_ylim()[0], 0.9), 1.01)
    else:
        panel.set(yscale="log", ylim=(0.98, 1.05 * max(panel.get_ylim()[1], 1.1)))
        style.log_ticks(panel.yaxis)
    panel.set(xlabel="number of counters", ylabel=_AXES[score])
    style.legend(figure, [*keys, ("chosen size", style.rule_key(":"))])
    return figure


def set_table(results: PlatformResults, _: Choice) -> pd.DataFrame:
    card = available(results.of(MinimalSets), NO_COUNTERS)
    uses = {"identification": card.outcome, "tuning": card.tuning}
    sets = {use: each for use, each in uses.items() if isinstance(each, ChosenSet)}
    # Without any, identification says why.
    sets = sets or {"identification": available(card.outcome, NO_COUNTERS)}
    rows = [(use, len(s.counters), s.out_of, ", ".join(s.counters)) for use, s in sets.items()]
    return pd.DataFrame(rows, columns=["For", "Size", "Out of", "Counters"])
