"""The held-out score against the number of counters."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NO_COUNTERS, NothingToShow, available
from hwsweep.study.figures import Choice

_AXES = {"f1": "held-out macro-F1", "regret": "held-out regret (× the best)"}


def numbers(results: PlatformResults, _: Choice, score: str) -> pd.DataFrame:
    if score == "f1":
        found = available(results.of("minimal"), NO_COUNTERS)
    else:
        needs = "It needs a sweep of OpenMP regions with counters."
        found = available((results.of("minimal") or {}).get("tuning"), needs)
    strict = available(found["strict"], NO_COUNTERS)
    table = pd.DataFrame(
        {
            "counters": point["counters"],
            score: point["score"],
            "lowest_fold": min(point["by_fold"]),
            "highest_fold": max(point["by_fold"]),
        }
        for point in strict["curve"]
    )
    baselines = {key: strict[key] for key in ("all_counters", "best_fixed") if key in strict}
    return table.assign(**baselines, out_of=found["out_of"], chosen_size=len(found["counters"]))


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
    card = results.of("minimal") or {}
    uses = {"identification": card, "tuning": card.get("tuning") or {}}
    rows = [
        {"For": use, "Size": len(each["counters"]), "Out of": each["out_of"]}
        | {"Counters": ", ".join(each["counters"])}
        for use, each in uses.items()
        if "out_of" in each
    ]
    if not rows:
        raise NothingToShow(card.get("unavailable", NO_COUNTERS))
    return pd.DataFrame(rows)
