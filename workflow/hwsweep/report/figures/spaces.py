"""A kernel's tuning space on one GPU: the spread of its times, and each parameter's effect."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hwsweep.dataset.imported import CONFIGURATION, PARTIAL
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.report.applications import by_time_alone
from hwsweep.report.figures import style
from hwsweep.report.figures.sweep_panels import headings, part_note, sweeps_in
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import at_largest_size, chosen_rows, longest_regions
from hwsweep.store.schema import PARAM
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import TIME

SWEEP = ["region", "size"]
_NEEDS = "It needs times of two or more configurations of a GPU kernel, or of a region like one."
_AXIS = "time relative to the fastest"


def swept(results: PlatformResults) -> pd.DataFrame:
    """The configurations of the regions that have parameters of their own, and a choice of them."""
    if results.fastest.empty:
        return pd.DataFrame()
    rows = results.configurations(PARAM, "status", "time_s", "working_set", CONFIGURATION, PARTIAL)
    fastest = results.fastest[results.fastest["objective"] == TIME.name]
    rows = rows.merge(fastest[[*SWEEP, "time_s"]], on=SWEEP, suffixes=("", "_least"))
    return rows.assign(ratio=(rows["time_s"] / rows["time_s_least"]).where(rows["status"] == "ok"))


def spreads(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows, tables = chosen_rows(by_time_alone(swept(results), results), choice, _NEEDS), []
    rows, note = longest_regions(rows, results.dataset, choice, limit=100, shown=40, each=["size"])
    for region, of_region in rows.groupby("region", sort=False):
        for size in sizes_in_order(of_region):
            sweep, shares = of_region[of_region["size"] == size], np.arange(101)
            # Each is a time that was measured, however few there are.
            ratios = np.percentile(sweep["ratio"].dropna(), shares, method="nearest")
            columns = {"region": region, "size": size, "percentile": shares, "ratio": ratios}
            columns |= {"time_s": ratios * sweep["time_s_least"].iloc[0]}
            columns |= {"timed": sweep["ratio"].count(), PARTIAL: sweep[PARTIAL].any()}
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True).assign(**note)


def draw_spreads(table: pd.DataFrame, width: float | None) -> Figure:
    table = table.assign(place=table.groupby(SWEEP, sort=False).ngroup())
    wide = table.pivot(index="place", columns="percentile", values="ratio")
    names = headings(sweeps_in(table), 36)
    figure, panels = style.listing(names, width, _AXIS, 0.2 if len(names) < 15 else 0.13)
    for panel, span in panels:
        some = wide[span]
        ticks = table[table["place"].isin(some.index)]
        look = {"marker": "|", "s": 25, "linewidth": 0.4, "color": "0.6"}
        sns.scatterplot(x=ticks["ratio"].to_numpy(), y=ticks["place"].to_numpy(), ax=panel, **look)
        panel.hlines(some.index, some[25], some[75], color=style.COLOURS[0], linewidth=2)
        panel.plot(some[50], some.index, "o", color=style.COLOURS[0], markerfacecolor="white")
        style.ratio_axis(panel, table["ratio"].max())
    keys = [
        ("each percentile", Line2D([], [], marker="|", color="0.6", linestyle="", markersize=5)),
        (
            "median and quartiles",
            Line2D([], [], marker="o", color=style.COLOURS[0], mfc="white", lw=2),
        ),
    ]
    style.legend(figure, keys)
    style.explain(figure, notes=[part_note(table)])
    return figure


def parameter_effects(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = chosen_rows(by_time_alone(swept(results), results), choice, _NEEDS)
    rows = at_largest_size(rows, choice)
    found = []
    for (region, size), sweep in rows.dropna(subset="ratio").groupby(SWEEP, sort=False):
        for name in (each for each in sweep if each.startswith(PARAM)):
            groups = sweep["ratio"].groupby(sweep[name].convert_dtypes())
            for value, ratios in groups if groups.ngroups > 1 else ():
                low, median, high = ratios.quantile([0.25, 0.5, 0.75])
                found.append(
                    {"region": region, "size": size, "parameter": name.removeprefix(PARAM)}
                    | {"value": str(value), "median_ratio": median, "lower_quartile": low}
                    | {"upper_quartile": high, "timed": len(ratios), PARTIAL: sweep[PARTIAL].any()}
                )
    table = chosen_rows(pd.DataFrame(found), choice, _NEEDS)
    table, note = longest_regions(
        table, results.dataset, choice, limit=120, shown=40, each=["size", "parameter"]
    )
    return table.assign(**note)


def draw_effects(table: pd.DataFrame, width: float | None) -> Figure:
    names: list[str] = []
    sweeps, parameters = sweeps_in(table), {}
    for title, sweep in zip(headings(sweeps, 32), sweeps, strict=True):
        names.append(title)
        ranked = [v.sort_values("median_ratio") for _, v in sweep.groupby("parameter", sort=False)]
        ranked.sort(key=lambda each: each["median_ratio"].min() / each["median_ratio"].max())
        for values in ranked:
            best, worst = (style.shortened(values["value"].iloc[end], 10) for end in (0, -1))
            parameters[len(names)] = values
            names.append(f"{style.shortened(values['parameter'].iloc[0], 22)}: {best} / {worst}")
    figure, panels = style.listing(
        names, width, _AXIS, 0.135 if len(names) < 45 else style.ROW_INCHES
    )
    for panel, span in panels:
        shown = {n: parameters[n] for n in range(len(names))[span] if n in parameters}
        for place, values in shown.items():
            between = values["median_ratio"][1:-1]
            panel.plot(between, [place] * len(between), "|", color=style.GREY, mew=0.6)
        for look, end in enumerate((0, -1) if shown else ()):
            rows = pd.DataFrame(values.iloc[end] for values in shown.values())
            bars = rows["lower_quartile"], rows["upper_quartile"]
            style.dots(
                panel, np.add(list(shown), 0.36 * look - 0.18), rows["median_ratio"], bars, look
            )
        style.ratio_axis(panel, table["upper_quartile"].max())
        for place, label in zip(range(len(names))[span], panel.get_yticklabels(), strict=True):
            label.set_fontweight("normal" if place in parameters else "bold")
    keys = [("best value", style.key(0)), ("worst value", style.key(1))]
    if any(len(values) > 2 for values in parameters.values()):
        keys.append(("other values", style.upright_bar_key()))
    style.legend(figure, keys)
    reading = "Labels read “parameter: best value / worst value”."
    if any(table["timed"] > 1):
        reading += " Marks and bars: median and quartiles of the configurations with that value."
    style.explain(figure, notes=[reading, part_note(table)])
    return figure
