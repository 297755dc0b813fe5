"""The baseline ladder: each rung's error, and run time against cycles."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from hwsweep.analyses.ladder.result import Ladder
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import headed
from hwsweep.report.wording import duration
from hwsweep.study.figures import Choice

NEEDS = "It needs cycles and time of two or more regions."
_NAMES = ("median\ntime", "config-\nuration", "cycles\n/ peak", "constant\nη", "η from\ncounters")
_ERROR_TICKS = (1, 1.01, 1.1, 2, *(10**power for power in range(1, 13)))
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
    figure, panel = style.one_panel(width, 2.3)
    table = table.assign(excess=table["error"] - 1)
    each = table[table["statistic"] == "one application"]
    order = each.groupby("rung").cumcount()
    places = each["rung"] - 0.32 + 0.2 * order / max(order.max(), 1)
    sns.scatterplot(x=places, y=each["excess"], s=5, color="0.55", linewidth=0, ax=panel)
    keys = [("one application", Line2D([], [], marker=".", color="0.55", linestyle=""))]
    for look, label in enumerate((_MEDIAN, _P90)):
        rows, key = table[table["statistic"] == label], style.key(look, line=True)
        marks = {"color": key.get_color(), "marker": key.get_marker(), "ls": key.get_linestyle()}
        sns.lineplot(rows, x="rung", y="excess", ax=panel, **marks)
        keys.append((label, key))
    panel.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    top = 2 * table["error"].max()
    ticks = [tick for tick in _ERROR_TICKS if tick <= top]
    panel.set_yticks(np.subtract(ticks, 1), [f"{tick:g}×" for tick in ticks])
    panel.yaxis.set_minor_locator(NullLocator())
    climbed = set(table["rung"])
    names = [f"{n}\n{name if n in climbed else 'left out'}" for n, name in enumerate(_NAMES)]
    panel.set_xticks(range(len(names)), names)
    panel.set(xlim=(-0.5, 4.4), ylim=(-0.001, top), xlabel="rung", ylabel="error (1× is exact)")
    style.legend(figure, keys)
    return figure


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
    count = f"{len(table)}{' random' * int(len(table) < first['out_of'])} configurations"
    keys = [(count, style.key(0))]
    if not np.isnan(ghz := first["peak_ghz"]):
        ends = table["cycles"].agg(["min", "max"])
        panel.plot(ends, ends / (1e9 * ghz), color=style.GREY, linestyle="--", linewidth=0.8)
        keys.append((f"at {ghz:.4g} GHz", style.rule_key()))
    panel.set(
        xscale="log", yscale="log", xlabel=f"cycles of {first['cycles_of']}", ylabel="run time"
    )
    style.log_ticks(panel.xaxis)
    style.log_ticks(panel.yaxis, duration)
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
