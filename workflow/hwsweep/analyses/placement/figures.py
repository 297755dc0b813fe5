"""The placement model beside what was measured."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hwsweep.analyses.placement.result import Comparison, Placements
from hwsweep.analyses.placement.section import NEEDS
from hwsweep.dataset.records import Record
from hwsweep.placement.scores import METHODS
from hwsweep.report.declarations import Caveats
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import available, chosen_rows, longest_regions
from hwsweep.study.figures import Choice

_NO_CHOICE = "It needs two or more timed placements under one launch shape."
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
    figure, panels = style.panel_grid(list(groups), width, "measured (ms)", "predicted (ms)")
    figure.set_figheight(1.25 * figure.get_figheight())
    keys = {"others": style.key(0), "the model's choice": style.key(1)}
    for panel, rows in zip(panels, groups.values(), strict=True):
        times = rows[["measured_s", "predicted_s"]] * 1e3
        low, high = times.min() / 1.3, times.max() * 1.3
        panel.set(xscale="log", xlim=(low["measured_s"], high["measured_s"]))
        panel.set(yscale="log", ylim=(low["predicted_s"], high["predicted_s"]))
        span = (low.min(), high.max())
        panel.plot(span, span, color=style.GREY, linestyle="--", linewidth=0.7)
        if low.max() < high.min():
            keys["exact"] = style.rule_key()
        for look, some in enumerate((times[~rows["chosen"]], times[rows["chosen"]])):
            marks: Any = {"color": style.COLOURS[look], "marker": style.MARKERS[look]}
            area, alpha = (3, 0.4) if len(rows) > 300 else (10, 0.8)
            across, up = some.to_numpy().T
            panel.scatter(across, up, area, alpha=alpha, linewidth=0, **marks)
        for axis in (panel.xaxis, panel.yaxis):
            style.log_ticks(axis, most=4)
    style.legend(figure, list(keys.items()))
    return figure


def draw_regrets(table: pd.DataFrame, width: float | None) -> Figure:
    groups = dict(list(table.groupby(_titles(table), sort=False)))
    figure, panels = style.panel_grid(list(groups), width, "time over the best", "share of shapes")
    methods = [(look, name) for look, name in enumerate(METHODS) if name in table]
    for panel, rows in zip(panels, groups.values(), strict=True):
        for look, name in methods:
            looks = {"color": style.COLOURS[look], "linestyle": style.DASHES[look]}
            sns.ecdfplot(x=rows[name].to_numpy(float), ax=panel, **looks)
        style.ratio_axis(panel, rows[[name for _, name in methods]].quantile(0.98).max())
        panel.set_ylim(0, 1.02)
        panel.set_ylabel("share of shapes" * (panel is panels[0] and not figure.get_supylabel()))
    style.legend(figure, [(name, style.key(look, True, False)) for look, name in methods])
    return figure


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
