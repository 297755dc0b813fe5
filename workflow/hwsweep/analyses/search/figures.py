"""How fast each search closes in on the best configuration."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from hwsweep.analyses.search.result import RegionSearch, ReplayedSize
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.figures import off_scale, style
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
_LOOKS = {label: look for look, label in enumerate(METHODS.values())}
_QUARTILES = ("lower_quartile", "median", "upper_quartile")
_NEAR = f"{NEAR_BEST - 1:.0%}"
_ROW_INCHES = 0.07
# What a panel's title and ticks take of its height.
_LABEL_INCHES = 0.35
# With its legend and caption, a taller figure would not fit on a page.
_TALLEST_INCHES = 7.5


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
    return table.astype(dict.fromkeys(_QUARTILES, float)).assign(**note)


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    """Bands of quartiles would hide each other, so each search's spread has a row of its own."""
    sweeps = list(table.groupby(["region", "size"], sort=False))
    titles = [f"{region} {size}".strip() for (region, size), _ in sweeps]
    width = style.fitting(width, crowded=len(sweeps) > 2)
    figure, panels = style.panel_grid(titles, width, "configurations tried", _axis_title(table))
    methods = [label for label in METHODS.values() if label in set(table["method"])]
    grid_rows = len({panel.get_position().y0 for panel in panels})
    strip, height = _ROW_INCHES * (len(methods) + 0.6), figure.get_figheight()
    figure.set_figheight(height := min(height + grid_rows * strip, max(height, _TALLEST_INCHES)))
    share = strip / (height / grid_rows - _LABEL_INCHES)
    unreached = False
    for panel, (_, rows) in zip(panels, sweeps, strict=True):
        _progress(panel, rows, share)
        unreached |= _tries_needed(panel, rows, methods, share)
    keys: list[tuple[str, Any]] = [(m, style.key(_LOOKS[m], line=True)) for m in methods]
    keys += [(f"within {_NEAR} of the best", style.rule_key("-"))]
    if unreached:
        keys += [(f"{_NEAR} not reached", off_scale.key())]
    explanation = f"Lines: medians of the seeds. Grey strips: tries to come within {_NEAR}, as "
    explanation += "median and quartiles."
    style.legend(figure, keys, style.wrapped(explanation, width - 0.2))
    return figure


def _axis_title(table: pd.DataFrame) -> str:
    objectives = list(map(objective_named, table["objective"].unique()))
    if any(each.is_max for each in objectives):
        return "times worse than best"
    return f"least {' or '.join(each.title for each in objectives)} so far / best"


def _progress(panel: Axes, rows: pd.DataFrame, strip_share: float) -> None:
    """The median curves, above an empty strip of that share of the panel's height."""
    medians = rows["median"].dropna()
    far = medians[medians > NEAR_BEST]
    # The first tries are drawn blindly, and can be worse by powers of ten. Every curve's end shows.
    ends = rows.groupby("method")["median"].last()
    top = off_scale.limits((1, 1.2, far.median(), *ends), medians, spare=2).high
    floor, ceiling = top**-0.06, top**1.08
    panel.set(xscale="log", yscale="log", ylim=(floor, ceiling))
    last_try = max(rows["tries"].max(), 5)
    panel.set_xlim(0.85, 1.2 * last_try)
    panel.xaxis.label.set_fontsize(7)
    style.log_ticks(panel.xaxis, most=5 if len(panel.figure.axes) > 1 else 7)
    off_scale.ratio_ticks(panel.yaxis)
    panel.set_yticks([tick for tick in panel.get_yticks() if 1 <= tick <= ceiling])
    panel.set_ylim(floor / (ceiling / floor) ** (strip_share / (1 - strip_share)), ceiling)
    panel.axhline(NEAR_BEST, color=style.GREY, linewidth=0.7)
    for label, curve in rows.groupby("method", sort=False):
        look = style.series_look(_LOOKS[label], marker=False)
        steps = [*curve["tries"], last_try], [*curve["median"], curve["median"].iloc[-1]]
        panel.plot(*steps, drawstyle="steps-post", **look)
    if len(beyond := medians[medians > ceiling]):
        text = f"off scale:\nfrom {off_scale.number(beyond.max())}×"
        corner: Any = {"ha": "right", "va": "top", "transform": panel.transAxes}
        panel.text(0.97, 0.97, text, size=style.SMALL, **corner)


def _tries_needed(panel: Axes, rows: pd.DataFrame, methods: list[str], share: float) -> bool:
    """Fills the strip. Returns whether some quartile did not come near the best.

    Every run's curve only falls, so a quartile's curve comes near at that quartile of the tries."""
    on_strip: Any = {"transform": panel.get_xaxis_transform(), "scalex": False, "scaley": False}
    strip = Rectangle((0, 0), 1, share, transform=panel.transAxes, color="0.94", lw=0, zorder=0.4)
    panel.add_artist(strip)
    edge, unreached = panel.get_xlim()[1], False
    for label, curve in rows.groupby("method", sort=False):
        height = share * (1 - (methods.index(label) + 0.8) / (len(methods) + 0.6))
        first, median, last = (curve["tries"][curve[q] <= NEAR_BEST].min() for q in _QUARTILES)
        look = style.series_look(_LOOKS[label], line=False)
        bar = first, np.fmin(last, edge)
        panel.plot(bar, [height] * 2, color=look["color"], linewidth=0.9, **on_strip)
        panel.plot(median, height, gid=label, markeredgewidth=0.3, **look, **on_strip)
        if np.isnan(last):
            arrow = off_scale.arrow_look(">", look["color"])
            panel.plot(edge, height, **arrow, **on_strip)
            unreached = True
    return unreached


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
