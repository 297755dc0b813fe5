"""How fast each search closes in on the best configuration."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hwsweep.analyses.search.result import RegionSearch, ReplayedSize
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import chosen_rows, longest_regions
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import objective_named

METHODS = {
    "tuner_with_history": "Tuner with history",
    "tuner": "Tuner alone",
    "opentuner": "OpenTuner",
    "random": "random search",
    "sorted_by_history": "sorted by history",
}


class _Replay(NamedTuple):
    region: str
    objective: str
    found: ReplayedSize


def _replays(results: PlatformResults, choice: Choice) -> list[_Replay]:
    """Each region's, from small to large."""
    every = [
        _Replay(search.region, search.done.objective, size)
        for search in results.all_of(RegionSearch)
        if search.done
        for size in search.sizes
    ]
    shards = pd.DataFrame({"region": each.region, "size": each.found.size} for each in every)
    needs = "It needs a whole sweep of a region, with 8 configurations or more at one size."
    return [every[at] for at in chosen_rows(shards, choice, needs).index]


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    replays = _replays(results, choice)
    replays = replays if choice.sizes else list({each.region: each for each in replays}.values())
    curves = [
        pd.DataFrame(
            {"region": region, "size": found.size, "objective": objective, "method": label}
            | dict(found.methods[name].curve)
        )
        for region, objective, found in replays
        for name, label in METHODS.items()
        if name in found.methods
    ]
    table, note = longest_regions(
        pd.concat(curves), results.dataset, choice, limit=40, shown=10, each=["size"]
    )
    quartiles = dict.fromkeys(("median", "lower_quartile", "upper_quartile"), float)
    return table.astype(quartiles).assign(**note)


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    sweeps = list(table.groupby(["region", "size"], sort=False))
    objectives = list(map(objective_named, table["objective"].unique()))
    axis = f"least {' or '.join(each.title for each in objectives)} / best"
    if any(each.is_max for each in objectives):
        axis = "times worse than the best"
    titles = [f"{region} {size}".strip() for (region, size), _ in sweeps]
    figure, panels = style.panel_grid(titles, width, "configurations tried", axis)
    for panel, (_, rows) in zip(panels, sweeps, strict=True):
        _progress(panel, rows)
    keys: list[tuple[str, Any]] = [
        (label, style.key(look, line=True))
        for look, label in enumerate(METHODS.values())
        if label in set(table["method"])
    ]
    style.legend(figure, [*keys, (f"within {NEAR_BEST - 1:.0%}", style.rule_key("-"))])
    return figure


def _progress(panel: Axes, rows: pd.DataFrame) -> None:
    for label, curve in rows.groupby("method", sort=False):
        look = list(METHODS.values()).index(label)
        tries, median, colour = (
            curve["tries"].to_numpy(),
            curve["median"].to_numpy(),
            style.COLOURS[look],
        )
        sns.lineplot(
            x=tries,
            y=median,
            estimator=None,
            drawstyle="steps-post",
            color=colour,
            linestyle=style.DASHES[look],
            ax=panel,
        )
        near = median <= NEAR_BEST
        # The Tuner's lies on top, where two searches end together.
        end = tries[near][:1], median[near][:1]
        panel.plot(*end, style.MARKERS[look], color=colour, zorder=4 + (look == 0))
        band = curve["lower_quartile"], curve["upper_quartile"]
        panel.fill_between(tries, *band, step="post", color=colour, alpha=0.13, linewidth=0)
    panel.axhline(NEAR_BEST, color=style.GREY, linewidth=0.7)
    top = np.fmax(rows["median"].max(), 1.3)
    panel.set(xscale="log", yscale="log", ylim=(top**-0.06, top**1.12))
    panel.set_xlim(0.85, 1.2 * max(rows["tries"].max(), 4))
    style.log_ticks(panel.xaxis)
    style.log_ticks(panel.yaxis)


def tries_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    return pd.DataFrame(
        {"Region": region, "Size": found.size, "Configurations": found.configurations}
        | {
            label: f"{'' if method.reached else '> '}{method.tries}"
            for name, label in METHODS.items()
            if (method := found.methods.get(name))
        }
        for region, _, found in _replays(results, choice)
    )
