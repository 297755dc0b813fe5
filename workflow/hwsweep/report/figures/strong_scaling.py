"""An application's speed-up, and its objective, over cores = ranks × threads."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from hwsweep.report.applications import VALUE, Sweep, chosen, readable, with_named_parts
from hwsweep.report.figures import style
from hwsweep.report.figures.sweep_panels import (
    panels_with_notes,
    part_note,
    stacked,
    sweeps_in,
    value_axis,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import axis_title, counted
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import objective_named

_NEEDS = "It needs configurations of an application that differ only in their ranks or threads{}."
_MOST_SWEEPS = 16
SPEEDUP = "speedup"
_RING: Any = {"marker": "o", "color": "black", "mfc": "none", "mew": 0.6, "linestyle": ""}


def numbers(results: PlatformResults, choice: Choice, quantity: str) -> pd.DataFrame:
    needs = _NEEDS.format(", and a metric as its objective" * (quantity == VALUE))
    sweeps = (each for each in with_named_parts(results, choice) if scales(each, quantity))
    found = chosen(sweeps, choice, needs)
    return stacked(readable(found, _MOST_SWEEPS), len(found), curve)


def scales(sweep: Sweep, quantity: str) -> bool:
    is_shown = sweep.objective.metric if quantity == VALUE else not sweep.is_openmp
    return bool(is_shown) and not _comparable(sweep).empty


def _comparable(sweep: Sweep) -> pd.DataFrame:
    """Those that share the best values of the other parameters, with their `cores`.

    Values that a search or a constraint left with under half of the core counts are passed over.
    """
    rows = sweep.worked.dropna(subset="time_s")
    if not set(sweep.core_columns) & set(sweep.varied):
        return rows[:0]
    rows = rows.assign(cores=rows[sweep.core_columns].apply(pd.to_numeric).prod(axis=1))
    others = [name for name in sweep.varied if name not in sweep.core_columns]
    settings = rows.groupby(others, dropna=False).ngroup() if others else rows["cores"] * 0
    counts = rows["cores"].groupby(settings).transform("nunique")
    enough = settings[counts >= max(2, counts.max() / 2)]
    return rows[settings.isin(enough[:1])]


def curve(sweep: Sweep) -> pd.DataFrame:
    """The baseline is the fastest run on the fewest cores."""
    ranking = _comparable(sweep)
    rows = ranking.sort_values(["cores", "time_s"], kind="stable")
    base, rounds = rows.iloc[0], rows["round_times_s"]
    speedup = base["time_s"] / rows["time_s"]
    others = [name for name in sweep.varied if name not in sweep.core_columns]
    # Threads come last, and tell the curves apart only where there are ranks as well.
    has_both = (rows[sweep.core_columns].nunique() > 1).sum() == 2
    table = {
        "cores": rows["cores"].astype(int),
        "configuration": [sweep.name(row, sweep.core_columns) for _, row in rows.iterrows()],
        "threads_per_rank": pd.to_numeric(rows[sweep.core_columns[-1]]) if has_both else np.nan,
        "time_s": rows["time_s"],
        "speedup": speedup,
        "low": np.fmin(min(rounds.iloc[0]) / rounds.map(max), speedup),
        "high": np.fmax(max(rounds.iloc[0]) / rounds.map(min), speedup),
        "ideal": rows["cores"] / base["cores"],
        "baseline_cores": int(base["cores"]),
        "held": sweep.name(base, others),
        "objective": sweep.objective.name,
        VALUE: rows[VALUE],
        "is_best": rows.index == ranking.index[0],
    }
    found = pd.DataFrame(table).reset_index(drop=True)
    found.loc[0, ["low", "high"]] = 1.0
    return found.astype({"ideal": float, "threads_per_rank": float})


def draw(table: pd.DataFrame, width: float | None, quantity: str) -> Figure:
    sweeps = sweeps_in(table)
    notes = [[f"at {held}" for held in rows["held"].unique() if held] for rows in sweeps]
    figure, panels = panels_with_notes(sweeps, notes, width)
    counts = sorted(table["threads_per_rank"].dropna().unique())
    shades = sns.color_palette("viridis", as_cmap=True)(np.linspace(0, 0.8, len(counts)))
    looks = {
        count: {"color": shade, "marker": style.MARKERS[place % len(style.MARKERS)]}
        for place, (count, shade) in enumerate(zip(counts, shades, strict=True))
    }
    for panel, rows in zip(panels, sweeps, strict=True):
        for count, line in rows.groupby("threads_per_rank", dropna=False):
            look = looks.get(count, {"color": style.COLOURS[0], "marker": "o"})
            size = 3.5 if len(rows) < 20 else 1.8
            panel.plot(line["cores"], line[quantity], markersize=size, linewidth=0.9, **look)
            if quantity != VALUE:
                panel.vlines(line["cores"], line["low"], line["high"], look["color"], lw=0.6)
        _core_axis(panel, rows["cores"])
        (_objective_axis if quantity == VALUE else _speedup_axis)(panel, rows)
    # Of many shades, a few are enough to read the rest by.
    keys = [(int(n), Line2D([], [], **looks[n])) for n in counts]
    if keys:
        style.legend(figure, keys[:: -(-len(keys) // 8)], "threads for each rank")
    marks = [("best", Line2D([], [], markersize=5, **_RING))]
    if quantity != VALUE:
        marks = [("ideal speed-up", style.rule_key(":"))]
        has_bars = any(table["low"] < table["high"])
        marks += [("fastest to slowest round", style.upright_bar_key())] * has_bars
    style.explain(figure, marks, [part_note(table)])
    return figure


def _core_axis(panel: Axes, cores: pd.Series) -> None:
    ticks = sorted(cores.unique())
    if len(ticks) > 5:
        powers = 2 ** np.arange(np.ceil(np.log2(ticks[0])), np.log2(ticks[-1]) + 1e-9)
        ticks = [*powers[:: -(-len(powers) // 6)]] if len(powers) > 1 else [ticks[0], ticks[-1]]
    panel.set_xscale("log")
    panel.set_xlabel("cores", size=7)
    panel.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
    panel.xaxis.set_minor_locator(NullLocator())


def _speedup_axis(panel: Axes, rows: pd.DataFrame) -> None:
    panel.plot(rows["cores"], rows["ideal"], color=style.GREY, linestyle=":", linewidth=0.8)
    low, high = rows["speedup"].min(), rows[["speedup", "ideal"]].max(axis=None)
    margin = (high / low) ** 0.08
    panel.set(yscale="log", ylim=(low / margin, high * margin))
    style.log_ticks(panel.yaxis, style.times)
    baseline = counted(rows["baseline_cores"].iloc[0], "core")
    panel.set_ylabel(f"speed-up over {baseline}", size=7 if len(panel.figure.axes) < 7 else 6)


def _objective_axis(panel: Axes, rows: pd.DataFrame) -> None:
    objective = objective_named(rows["objective"].iloc[0])
    best = rows[rows["is_best"]]
    panel.plot(best["cores"], best[VALUE], markersize=7, **_RING)
    value_axis(panel, "y", rows[VALUE])
    panel.set_ylabel(style.wrapped(axis_title(objective), 1.15), size=7)
