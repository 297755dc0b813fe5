"""Time, speed-up and Pi, by working set and by threads."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from hwsweep.dataset.counters import TIME
from hwsweep.dataset.summary import CV
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import (
    NothingToShow,
    at_most,
    chosen_rows,
    longest_regions,
    ranked_sizes,
    with_size_ranks,
)
from hwsweep.report.wording import duration
from hwsweep.study.figures import Choice
from hwsweep.study.hardware import Hardware, format_bytes
from hwsweep.study.objectives import PI
from hwsweep.study.sizes import is_cache_size, size_bytes
from hwsweep.study.suite import SUITE, precision_of

_CACHES = {"L1": "l1", "L2": "l2", "L3": "l3"}
_AXES = {"time_s": "time", "speedup": "speed-up, T(1) / T(X)", "pi": "Pi(X) / Pi(1)"}
_NEEDS = "It needs times of an OpenMP region."


def numbers(results: PlatformResults, choice: Choice, quantity: str, along: str) -> pd.DataFrame:
    curves = results.scaling.reset_index(drop=True)
    if not curves.empty:
        curves = _with_ranges(_with_spreads(with_size_ranks(curves), results), quantity)
    rows = chosen_rows(curves, choice, _NEEDS).dropna(subset=quantity)
    if quantity != "time_s" and not (rows["threads"] > 1).any():
        raise NothingToShow("It needs times on one thread and on at least one other thread count.")
    if rows.groupby(_titles(rows, along))[along].nunique().max() < 2:
        raise NothingToShow(
            f"It needs two or more {'sizes' if along == 'size' else 'thread counts'}."
        )
    rows, note = longest_regions(rows, results.dataset, choice, limit=40, shown=10)
    at_most(40, rows["size"].nunique(), "sizes", "sizes")
    labels = results.labels[["region", "size", "threads", "disturbed"]]
    rows = rows.merge(labels.rename(columns={"threads": "label"}), "left", ["region", "size"])
    rows["is_label"] = rows["threads"] == rows["label"]
    names = [
        "region",
        "size",
        "size_rank",
        "working_set_bytes",
        "threads",
        quantity,
        "low",
        "high",
        "range_of",
    ]
    rows = rows[[*names, "is_label", "disturbed"]]
    if isinstance(cpu := results.dataset.hardware, Hardware):
        # A program's sizes have names of the user's, and no known working set.
        nominal = rows["size"].map(lambda size: size_bytes(size, cpu) if is_cache_size(size) else 0)
        rows = rows.assign(**{f"{name}_bytes": getattr(cpu, name) for name in _CACHES.values()})
        # A region without data, such as Collatz, stands where its size would.
        rows["working_set_bytes"] = rows["working_set_bytes"].replace(0, np.nan).fillna(nominal)
    return rows.astype({"working_set_bytes": "int64"}).assign(**note)


def _with_spreads(curves: pd.DataFrame, results: PlatformResults) -> pd.DataFrame:
    """With one round, as in most imports, a standard deviation each way stands in for them."""
    keys = ["region", "size", "time_s"]
    known = results.configurations("time_s", CV + TIME).drop_duplicates(keys)
    factor = 1 + curves[keys].merge(known, "left", keys)[CV + TIME]
    has_rounds = curves["fastest_round_s"] < curves["slowest_round_s"]
    return curves.assign(
        range_of=np.select(
            [has_rounds, factor.notna()], ["rounds", "repetitions"], "one execution"
        ),
        fastest_round_s=curves["fastest_round_s"].where(
            has_rounds, curves["time_s"] / factor.fillna(1)
        ),
        slowest_round_s=curves["slowest_round_s"].where(
            has_rounds, curves["time_s"] * factor.fillna(1)
        ),
    )


def _with_ranges(curves: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """From the fastest and the slowest round, of T(1) too where the quantity rests on it."""
    times = curves[["time_s", "fastest_round_s", "slowest_round_s"]].set_axis(
        ["value", "low", "high"], axis=1
    )
    if quantity != "time_s":
        is_serial = curves["threads"] == 1
        shards = [curves["region"], curves["size"]]
        serial = times.where(is_serial, axis=0).groupby(shards).transform("min")
        times = times / serial[["value", "high", "low"]].to_numpy()
        times.loc[is_serial] = 1.0
    if quantity == "speedup":
        times = (1 / times).rename(columns={"low": "high", "high": "low"})
    elif quantity == PI.name:
        # Pi has the unit of time. Over Pi(1), every size starts at 1 and they share an axis.
        times = pd.DataFrame({each: PI.cost_at(curves["threads"], times[each]) for each in times})
    return curves.assign(**times.rename(columns={"value": quantity}))


def _titles(table: pd.DataFrame, along: str) -> pd.Series:
    """A panel for each precision: one curve through both would zigzag like a cache effect."""
    if along == "threads":
        return table["region"]
    # With the suite's name too, a title would lose the computation's.
    return table["region"].str.removeprefix(f"{SUITE}/") + table["size"].map(
        lambda size: f", {precision}" if (precision := precision_of(size)) else ""
    )


def draw(table: pd.DataFrame, width: float | None, quantity: str, along: str) -> Figure:
    # A region with no known working set, such as a program's, costs the others nothing.
    measurable = table["working_set_bytes"].gt(0).groupby(table["region"]).transform("all")
    sizes, in_bytes = ranked_sizes(table), bool(measurable.any())
    if along == "threads":
        series, names, xlabel, x = "size", sizes, "threads, X", table["threads"]
    else:
        series, names = "threads", sorted(table["threads"].unique())
        xlabel = "working set" if in_bytes else "size"
        xlabel += " or size" * (in_bytes and not measurable.all())
        sizes = ranked_sizes(table[~measurable])
        places = table["size"].map({size: place for place, size in enumerate(sizes)})
        x = table["working_set_bytes"].where(measurable, places)
    table = table.assign(x=x)
    groups = dict(list(table.groupby(_titles(table, along), sort=False)))
    figure, panels = style.panel_grid(list(groups), width, xlabel, _AXES[quantity])
    colours = dict(zip(names, _shades(len(names)), strict=True))
    markers = dict(zip(names, style.MARKERS, strict=False)) if len(names) <= 8 else {}
    for panel, group in zip(panels, groups.values(), strict=True):
        rows = group.sort_values("x")
        if along == "size" and "l1_bytes" in table and not measurable[rows.index].all():
            # Each program has sizes of its own.
            sizes = ranked_sizes(rows)
            rows = rows.assign(x=rows["size"].map(sizes.index))
        _curves(panel, rows, quantity, series, colours, markers)
        _value_axis(panel, rows, quantity)
        if along == "threads":
            _thread_axis(panel, rows, quantity)
        elif measurable[rows.index].all():
            _byte_axis(panel, table[measurable])
        else:
            labels = style.distinct(sizes, 12)
            room = figure.get_figwidth() / panel.get_gridspec().ncols - 0.5  # type: ignore[union-attr]
            step = int(np.ceil((style.inches_for(labels) + 0.1) * len(sizes) / room))
            panel.set_xticks(range(len(sizes))[::step], labels[::step], size=style.SMALL)
    # Of many shades, a few are enough to read the rest by.
    shown = names if markers else [names[round(n)] for n in np.linspace(0, len(names) - 1, 8)]
    keys = [(n, Line2D([], [], color=colours[n], marker=markers.get(n, ""))) for n in shown]
    style.legend(figure, keys, title=series if markers else f"{series}, {len(names)} in all")
    return figure


def _shades(count: int) -> Any:
    """They also run from dark to light, so that they keep their order in grey."""
    return list(map(tuple, sns.color_palette("viridis", as_cmap=True)(np.linspace(0, 0.8, count))))


def _curves(
    panel: Axes, rows: pd.DataFrame, quantity: str, series: str, colours: Any, markers: Any
) -> None:
    sns.lineplot(
        rows,
        x="x",
        y=quantity,
        hue=series,
        palette=colours,
        style=series if markers else None,
        markers=markers or None,
        dashes=False,
        estimator=None,
        linewidth=1 if markers else 0.6,
        markeredgewidth=0,
        legend=False,
        ax=panel,
    )
    for name, curve in rows.groupby(series):
        band = {"color": colours[name], "alpha": 0.2 if markers else 0.06, "linewidth": 0}
        panel.fill_between(curve["x"], curve["low"], curve["high"], **band)
    best = rows[rows["is_label"]]
    ring: Any = {"color": "black", "markerfacecolor": "none", "markeredgewidth": 0.5}
    panel.plot(best["x"], best[quantity], "o", markersize=6 if markers else 2.5, **ring)
    spoilt = rows[rows["disturbed"].eq(True)]
    panel.plot(spoilt["x"], spoilt[quantity], "x", color=style.COLOURS[1], markersize=5)
    # seaborn labels the axes that have no label yet.
    panel.set_xlabel(panel.get_xlabel() if panel.get_xlabel() != "x" else "")
    panel.set_ylabel(panel.get_ylabel() if panel.get_ylabel() != quantity else "")


def _value_axis(panel: Axes, rows: pd.DataFrame, quantity: str) -> None:
    """One disturbed round may run off the panel, but may not flatten the curves."""
    low = max(rows["low"].min(), rows[quantity].min() / 3)
    high = min(rows["high"].max(), rows[quantity].max() * 3)
    if quantity != "time_s":
        panel.axhline(1, color=style.GREY, linewidth=0.6, zorder=1)
    if quantity == "speedup":
        panel.set_ylim(0, 1.1 * max(high, 1))
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        margin = max(high / low, 2) ** 0.08
        panel.set(yscale="log", ylim=(min(low, rows[quantity].min()) / margin, high * margin))
        style.log_ticks(panel.yaxis, duration if quantity == "time_s" else style.plain, most=4)


def _thread_axis(panel: Axes, rows: pd.DataFrame, quantity: str) -> None:
    threads = sorted(rows["threads"].unique())
    if len(threads) <= 4:
        panel.set_xticks(threads)
    else:
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if quantity == "speedup":
        panel.plot(threads, threads, color=style.GREY, linestyle=":", linewidth=0.8)


def _byte_axis(panel: Axes, table: pd.DataFrame) -> None:
    low, high = table["x"].min(), table["x"].max()
    caches = {
        level: size
        for level, name in _CACHES.items()
        if low / 2.5 <= (size := table.get(f"{name}_bytes", pd.Series([0])).iloc[0]) <= high * 2.5
    }
    low, high = min([low, *caches.values()]), max([high, *caches.values()])
    margin = max(high / low, 2) ** 0.07
    panel.set(xscale="log", xlim=(low / margin, high * margin))
    powers = range(int(np.ceil(np.log2(low / margin))), int(np.log2(high * margin)) + 1)
    ticks = [2**power for power in powers[len(powers) // 6 :: -(-len(powers) // 3)]]
    panel.set_xticks(ticks, [format_bytes(tick) for tick in ticks], size=style.SMALL)
    panel.xaxis.set_minor_locator(NullLocator())
    for level, size in caches.items():
        panel.axvline(size, color=style.GREY, linestyle="--", linewidth=0.6, zorder=1)
        panel.annotate(
            level,
            (size, 1),
            (-1, -1),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="right",
            va="top",
            size=style.SMALL,
            color="0.25",
        )
