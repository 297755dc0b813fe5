"""The baseline ladder: each rung's error, and run time against cycles."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from hwsweep.analyses.ladder.result import Ladder
from hwsweep.report.figures import off_scale, style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import headed
from hwsweep.study.figures import Choice

NEEDS = "It needs cycles and time of two or more regions."
_NAMES = (
    "0: median\ntraining time",
    "1: forest on the\nconfiguration",
    "2: cycles / peak\nfrequency",
    "3: cycles and\none constant",
    "4: cycles and\nall counters",
)
_ERROR_TICKS = (1, 1.01, 1.1, 2, *(10**power for power in range(1, 13)))
_MOST_TICKS = 7
_MEDIAN, _P90 = "median", "90th percentile"


def error_numbers(results: PlatformResults, _: Choice) -> pd.DataFrame:
    ladder, rows = results.available(Ladder, NEEDS), []
    for rung in (each for each in ladder.rungs if each.median_error is not None):
        number = rung.rung
        rows += [(number, _MEDIAN, "", rung.median_error), (number, _P90, "", rung.p90_error)]
        rows += [
            (number, "one application", a.application, a.errors[number])
            for a in ladder.applications
        ]
    return pd.DataFrame(rows, columns=["rung", "statistic", "application", "error"])


def draw_errors(table: pd.DataFrame, width: float | None) -> Figure:
    """Drawn as the excess over 1, so that 1.02 and 1.06 stay apart beside 300."""
    figure, ((panel, _),) = style.listing(_NAMES, width, "error factor (1 is exact)", 0.32)
    each = table[table["statistic"] == "one application"]
    overall = table.drop(each.index)
    _error_axis(panel, off_scale.limits((1, overall["error"].max()), each["error"]).high)
    order = each.groupby("rung").cumcount()
    places = each["rung"] + 0.17 + 0.18 * order / max(order.max(), 1)
    panel.scatter(each["error"] - 1, places, 4, "0.55", linewidth=0)
    keys = [("an application's median", Line2D([], [], marker=".", color="0.55", linestyle=""))]
    for look, label in enumerate((_MEDIAN, _P90)):
        rows = overall[overall["statistic"] == label]
        places = rows["rung"] - 0.3 + 0.27 * look
        panel.plot(rows["error"] - 1, places, **style.series_look(look, line=False))
        for place, error in zip(places, rows["error"], strict=True):
            text = f"{error:.3f}" if error < 100 else style.plain(error)
            off_scale.in_margin(panel, place, text, style.COLOURS[look])
        keys.insert(look, (f"{label} of all", style.key(look)))
    worst = each.groupby("rung")["error"].max()
    if off_scale.arrows(panel, "x", worst - 1, worst.index + 0.26, style.GREY):
        for rung, error in worst[worst - 1 > panel.get_xlim()[1]].items():
            off_scale.in_margin(panel, rung + 0.26, off_scale.number(error), style.GREY)
        keys.append(("worst one, off scale", off_scale.key()))
    for rung in range(len(_NAMES)):
        panel.axhline(rung - 0.5, color="0.85", linewidth=0.5)
        if rung not in set(table["rung"]):
            panel.text(0.002, rung, "not available", va="center", color=style.GREY, style="italic")
    style.legend(figure, keys)
    return figure


def _error_axis(panel: Axes, greatest: float) -> None:
    panel.set_xscale("symlog", linthresh=0.01, linscale=0.8)
    ticks = [tick for tick in _ERROR_TICKS if tick <= 2 * greatest]
    if len(ticks) > _MOST_TICKS:
        ticks = ticks[:: -(-len(ticks) // _MOST_TICKS)]
    panel.set_xticks(np.subtract(ticks, 1), list(map(style.plain, ticks)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlim(-0.001, 2 * greatest)
    panel.grid(False, axis="y")
    panel.axvline(0, color=style.GREY, linewidth=0.7)


def cycle_numbers(results: PlatformResults, _: Choice) -> pd.DataFrame:
    ladder = results.available(Ladder, NEEDS)
    return pd.DataFrame(dict(ladder.points)).assign(
        cycles_of="all multiprocessors" if ladder.cycles_summed else "one thread or multiprocessor",
        peak_ghz=np.nan if ladder.cycles.eta_median is None else ladder.peak_ghz,
        out_of=ladder.configurations,
    )


def draw_cycles(table: pd.DataFrame, width: float | None) -> Figure:
    figure, panel = style.one_panel(width)
    first, look = table.iloc[0], {"s": 7, "alpha": 0.5, "linewidth": 0, "color": style.COLOURS[0]}
    sns.scatterplot(table, x="cycles", y="time_s", ax=panel, **look)
    count = f"{len(table):,} configurations"
    if len(table) < first["out_of"]:
        count = f"{len(table):,} of {first['out_of']:,} configurations"
    keys = [(count, style.key(0))]
    if not np.isnan(ghz := first["peak_ghz"]):
        ends = table["cycles"].agg(["min", "max"])
        panel.plot(ends, ends / (1e9 * ghz), color=style.GREY, linestyle="--", linewidth=0.8)
        keys.append((f"cycles / {ghz:.4g} GHz", style.rule_key()))
    panel.set(xscale="log", xlabel=f"cycles of {first['cycles_of']}")
    panel.set(yscale="log", ylabel="run time (s)")
    style.log_ticks(panel.xaxis)
    style.log_ticks(panel.yaxis)
    style.legend(figure, keys)
    return figure


def rung_table(results: PlatformResults, _: Choice) -> pd.DataFrame:
    rows = pd.DataFrame(map(dict, results.available(Ladder, NEEDS).rungs))
    return headed(
        rows,
        rung="Rung",
        prediction="Prediction",
        median_error="Median error",
        p90_error="90th percentile",
    )
