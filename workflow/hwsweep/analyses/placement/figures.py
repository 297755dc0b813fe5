"""The placement model beside what was measured."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hwsweep.analyses.placement.result import Comparison, Placements
from hwsweep.analyses.placement.section import NEEDS
from hwsweep.dataset.records import Record
from hwsweep.placement.scores import ALL_GLOBAL, FIXED, METHODS, MODEL, RANDOM
from hwsweep.report.declarations import Caveats
from hwsweep.report.figures import off_scale, style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import available, chosen_rows, longest_regions
from hwsweep.study.figures import Choice

_NO_CHOICE = "It needs two or more timed placements under one launch shape."
_METHOD_LABELS = {
    MODEL: "cost model",
    FIXED: "best fixed placement",
    RANDOM: "random placement",
    ALL_GLOBAL: "all in global memory",
}
_Part = Callable[[Comparison], Sequence[Record]]


def _rows(results: PlatformResults, part: _Part, choice: Choice, needs: str) -> pd.DataFrame:
    spaces = results.available(Placements, NEEDS).spaces
    if spaces and not any(each.done for each in spaces):
        available(spaces[0].outcome, needs)
    rows = [
        {"region": each.region, "size": each.size, "partial": each.partial} | row.as_json()
        for each in spaces
        if each.done
        for row in part(each.done)
    ]
    return chosen_rows(pd.DataFrame(rows), choice, needs)


def _titles(table: pd.DataFrame) -> pd.Series:
    has_sizes = table.groupby("region")["size"].transform("nunique") > 1
    return table["region"].where(~has_sizes, table["region"] + " " + table["size"])


def _panelled(results: PlatformResults, part: _Part, choice: Choice, needs: str) -> pd.DataFrame:
    rows = _rows(results, part, choice, needs)
    rows, note = longest_regions(rows, results.dataset, choice, limit=30, shown=10, each=["size"])
    return rows.assign(**note)


def draw_times(table: pd.DataFrame, width: float | None) -> Figure:
    groups = dict(list(table.groupby(_titles(table), sort=False)))
    axes = "measured time (ms)", "predicted time (ms)"
    figure, panels = style.panel_grid(list(groups), width, *axes)
    figure.set_figheight(1.25 * figure.get_figheight())
    keys = {"the model's choice": style.key(1), "other placements": style.key(0)}
    for panel, rows in zip(panels, groups.values(), strict=True):
        times = rows[["measured_s", "predicted_s"]] * 1e3
        across, up = (off_scale.bulk(times[name]).widened(1.3) for name in times)
        panel.set(xscale="log", xlim=across, yscale="log", ylim=up)
        span = min(*across, *up), max(*across, *up)
        panel.plot(span, span, color=style.GREY, linestyle="--", linewidth=0.7)
        if max(across.low, up.low) < min(across.high, up.high):
            keys["predicted = measured"] = style.rule_key()
        area, alpha = (3, 0.4) if len(rows) > 300 else (10, 0.8)
        for look, some in enumerate((times[~rows["chosen"]], times[rows["chosen"]])):
            off_scale.points(panel, some["measured_s"], some["predicted_s"], look, area, alpha)
        if off_scale.note_extremes(panel, times["measured_s"], times["predicted_s"], " ms"):
            keys["off scale"] = off_scale.key()
        for axis in (panel.xaxis, panel.yaxis):
            style.log_ticks(axis, most=4 if len(panels) > 1 else 6)
    style.legend(figure, list(keys.items()))
    return figure


def draw_regrets(table: pd.DataFrame, width: float | None) -> Figure:
    groups = dict(list(table.groupby(_titles(table), sort=False)))
    axes = "time / best time", "share of launch shapes"
    figure, panels = style.panel_grid(list(groups), width, *axes)
    figure.set_figheight(1.15 * figure.get_figheight())
    looks = {name: look for look, name in enumerate(METHODS) if name in table}
    for panel, rows in zip(panels, groups.values(), strict=True):
        # A kernel may lack a method that another has.
        ratios = rows[list(looks)].dropna(axis=1)
        for name in ratios:
            panel.ecdf(ratios[name], **style.series_look(looks[name], marker=False))
        style.ratio_axis(panel, ratios.quantile(0.95, interpolation="lower").max() ** 1.2)
        off_scale.ratio_ticks(panel.xaxis)
        panel.set_ylim(0, 1.02)
        worst = ratios.max()
        _list_worst(panel, worst[worst > panel.get_xlim()[1]], looks)
    keys = [(_METHOD_LABELS[name], style.key(look, True, False)) for name, look in looks.items()]
    style.legend(figure, keys)
    return figure


def _list_worst(panel: Axes, worst: pd.Series, looks: dict[str, int]) -> None:
    """Where the curves end that leave the panel. Below them there is room."""
    lines = [("worst, off scale:", "0.15")] * bool(len(worst))
    lines += [(f"{m} {off_scale.number(x)}×", style.COLOURS[looks[m]]) for m, x in worst.items()]
    for number, (text, colour) in enumerate(reversed(lines)):
        place: Any = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "right"}
        panel.annotate(text, (1, 0), (-3, 3 + 7 * number), size=style.SMALL, color=colour, **place)


def score_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    headings = {name: name.capitalize() for name in ("region", "size", "method", "mean", "median")}
    headings |= {"p90": "90th percentile", "worst": "Worst"}
    rows = _rows(results, lambda each: each.scores, choice, _NO_CHOICE)
    return rows[list(headings)].rename(columns=headings)


def times_by_placement(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    return _panelled(results, lambda each: each.points, choice, NEEDS)


def regrets(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    return _panelled(results, lambda each: each.regrets, choice, _NO_CHOICE)


def caveats(results: PlatformResults, choice: Choice) -> Caveats:
    return Caveats(
        partial=bool(_rows(results, lambda each: each.points, choice, NEEDS)["partial"].any())
    )
