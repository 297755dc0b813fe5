"""The held-out score against the number of counters."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hwsweep.analyses.minimal.outcome import Outcome, identifying_outcome, tuning_outcome
from hwsweep.analyses.minimal.result import STAND_IN, ChosenSet, FoldScores, MinimalSets
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NO_COUNTERS, available
from hwsweep.study.figures import Choice

_AXES = {"f1": "held-out macro-F1", "regret": "held-out regret"}


def for_identification(results: PlatformResults, _: Choice) -> pd.DataFrame:
    found = results.available(MinimalSets, NO_COUNTERS)
    strict = available(found.strict, NO_COUNTERS)
    return _curve(found, strict, identifying_outcome(results, strict), "f1")


def for_tuning(results: PlatformResults, _: Choice) -> pd.DataFrame:
    card, needs = results.of(MinimalSets), "It needs a sweep of OpenMP regions with counters."
    found = available(card.tuning if card else None, needs)
    strict = available(found.strict, needs)
    return _curve(found, strict, tuning_outcome(strict), "regret", best_fixed=strict.best_fixed)


def _curve(
    found: ChosenSet, strict: FoldScores, outcome: Outcome, score: str, **baselines: float
) -> pd.DataFrame:
    rows = [
        (each.counters, each.score, min(each.by_fold), max(each.by_fold)) for each in strict.curve
    ]
    table = pd.DataFrame(rows, columns=["counters", score, "lowest_fold", "highest_fold"]).assign(
        all_counters=strict.all_counters,
        **baselines,
        out_of=found.out_of,
        chosen_size=len(found.counters),
    )
    if not strict.curve_model:
        return table
    return table.assign(
        curve_model=strict.curve_model,
        **outcome._asdict(),
        smallest_fold_set=min(strict.set_sizes),
        largest_fold_set=max(strict.set_sizes),
    )


def draw(table: pd.DataFrame, width: float | None, score: str) -> Figure:
    figure, panel = style.one_panel(width, 1.9)
    first, blue = table.iloc[0], style.COLOURS[0]
    model, everything = first.get("curve_model", STAND_IN), f"all {int(first['out_of'])}"
    curve, whole = f"{model}, best set", f"{model}, {everything}"
    if first.get("model") == model:
        curve, whole = "best set of each size", f"{everything} counters"
    folds = table["lowest_fold"], table["highest_fold"]
    keys: list[tuple[str, Artist]] = [
        (curve, panel.plot(table["counters"], table[score], "o-", color=blue)[0]),
        ("range of the folds", Line2D([], [], color=blue, alpha=0.5, marker="|", ms=7, ls="")),
        (whole, panel.axhline(first["all_counters"], color=blue, ls="--")),
    ]
    panel.vlines(table["counters"], *folds, color=blue, linewidth=0.8, alpha=0.5)
    if "model" in table:
        keys += _draw_outcome(panel, first, everything)
    if "best_fixed" in table:
        fixed = panel.axhline(first["best_fixed"], color=style.COLOURS[2], linestyle="-.")
        keys.append(("one fixed setting", fixed))
    size = panel.axvline(first["chosen_size"], color=style.GREY, linestyle=":", linewidth=0.8)
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    if score == "f1":
        panel.set_ylim(min(panel.get_ylim()[0], 0.9), 1.01)
    else:
        panel.set(yscale="log", ylim=(0.98, 1.05 * max(panel.get_ylim()[1], 1.1)))
        style.log_ticks(panel.yaxis, style.times)
    panel.set(xlabel="number of counters", ylabel=_AXES[score])
    style.legend(figure, [*keys, ("size of the final set", size)])
    return figure


def _draw_outcome(panel: Axes, row: pd.Series, everything: str) -> list[tuple[str, Artist]]:
    """The two scores that the report quotes. The mark spans the sizes of the folds' sets."""
    orange, sizes = style.COLOURS[1], [row["smallest_fold_set"], row["largest_fold_set"]]
    (mark,) = panel.plot(sizes, [row["on_chosen_sets"]] * 2, "D-", color=orange, zorder=4)
    if row["model"] == row["curve_model"]:
        return [("chosen sets", mark)]
    line = panel.axhline(row["on_all_counters"], color=orange, linestyle=style.DASHES[4])
    return [(f"{row['model']}, chosen sets", mark), (f"{row['model']}, {everything}", line)]


def set_table(results: PlatformResults, _: Choice) -> pd.DataFrame:
    card = available(results.of(MinimalSets), NO_COUNTERS)
    uses = {"identification": card.outcome, "tuning": card.tuning}
    sets = {use: each for use, each in uses.items() if isinstance(each, ChosenSet)}
    # Without any, identification says why.
    sets = sets or {"identification": available(card.outcome, NO_COUNTERS)}
    rows = [(use, len(s.counters), s.out_of, ", ".join(s.counters)) for use, s in sets.items()]
    return pd.DataFrame(rows, columns=["For", "Size", "Out of", "Counters"])
