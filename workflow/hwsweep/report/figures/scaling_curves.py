"""Time, speed-up and Pi as curves, with a panel for each region."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from hwsweep.report.applications import NO_SIZE
from hwsweep.report.figures import style
from hwsweep.report.figures.scaling import CACHES, panel_titles
from hwsweep.report.selection import ranked_sizes
from hwsweep.report.wording import duration
from hwsweep.study.hardware import format_bytes

_AXES = {"time_s": "time", "speedup": "speed-up, T(1) / T(X)", "pi": "Pi(X) / Pi(1)"}
_BANDS = {"rounds": "fastest to slowest round", "repetitions": "one standard deviation"}
# More curves than this are told apart by their shades alone.
_MOST_MARKED = 8
_RING: Any = {"marker": "o", "color": "black", "mfc": "none", "mew": 0.5, "linestyle": ""}
_CROSS: Any = {"marker": "x", "color": style.COLOURS[1], "mew": 0.7, "linestyle": ""}
_CACHE_LABEL_POINTS = 7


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
    groups = dict(list(table.groupby(panel_titles(table, along), sort=False)))
    figure, panels = style.panel_grid(list(groups), width, xlabel, _AXES[quantity])
    grid_rows, columns = panels[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    room, looks = (figure.get_figwidth() - 0.2) / columns - 0.45, _looks(names)
    caches = _caches_near(table[measurable]) if along == "size" and in_bytes else {}
    for panel, group in zip(panels, groups.values(), strict=True):
        rows = group.sort_values("x")
        if along == "size" and "l1_bytes" in table and not measurable[rows.index].all():
            # Each program has sizes of its own.
            sizes = ranked_sizes(rows)
            rows = rows.assign(x=rows["size"].map(sizes.index))
        _curves(panel, rows, quantity, series, looks)
        _value_axis(panel, rows, quantity)
        if along == "threads":
            _thread_axis(panel, rows, quantity)
        elif measurable[rows.index].all():
            _byte_axis(panel, [*table["x"][measurable].agg(["min", "max"]), *caches.values()], room)
            _cache_lines(panel, caches)
        else:
            labels = style.distinct(sizes, 12)
            step = int(np.ceil((style.inches_for(labels) + 0.1) * len(sizes) / room))
            panel.set_xticks(range(len(sizes))[::step], labels[::step], size=style.SMALL)
    if caches:
        figure.set_figheight(figure.get_figheight() + grid_rows * _CACHE_LABEL_POINTS / 72)
    _legend(figure, looks, "threads, X" if series == "threads" else "size")
    style.explain(figure, _marks(table, caches, (quantity, along) == ("speedup", "threads")))
    return figure


def _looks(names: list[Any]) -> dict[Any, dict[str, Any]]:
    """The shades run from dark to light, so that they keep their order in grey."""
    shades = sns.color_palette("viridis", as_cmap=True)(np.linspace(0, 0.8, len(names)))
    markers = style.MARKERS if len(names) <= _MOST_MARKED else [""] * len(names)
    return {
        name: {"color": tuple(shade) if len(names) > 1 else style.COLOURS[0], "marker": marker}
        for name, shade, marker in zip(names, shades, markers, strict=False)
    }


def _legend(figure: Figure, looks: dict[Any, dict[str, Any]], title: str) -> None:
    names = list(looks)
    if len(names) == 1 and names[0] in NO_SIZE:
        return
    if len(names) > _MOST_MARKED:
        title += f" ({_MOST_MARKED} of the {len(names)} shades)"
        names = [names[round(n)] for n in np.linspace(0, len(names) - 1, _MOST_MARKED)]
    keys = [(name or "not given", Line2D([], [], **looks[name])) for name in names]
    style.legend(figure, keys, title)


def _marks(table: pd.DataFrame, caches: dict[str, int], has_ideal: bool) -> list[tuple[str, Any]]:
    ranges = set(table["range_of"][table["low"] < table["high"]])
    band = ", or ".join(text for name, text in _BANDS.items() if name in ranges)
    marks = (
        ("best thread count", Line2D([], [], ms=5, **_RING), table["is_label"].any()),
        (band, style.band_key(), band),
        ("ideal speed-up", style.rule_key(":"), has_ideal),
        ("capacity of a cache", style.rule_key(), caches),
        ("disturbed measurement", Line2D([], [], **_CROSS), table["disturbed"].eq(True).any()),
    )
    return [(label, handle) for label, handle, occurs in marks if occurs]


def _curves(panel: Axes, rows: pd.DataFrame, quantity: str, series: str, looks: Any) -> None:
    is_crowded = len(looks) > _MOST_MARKED
    for name, curve in rows.groupby(series):
        weight: Any = {
            "linewidth": 0.6 if is_crowded else 1,
            "ms": 3.5 if len(curve) <= 12 else 1.8,
        }
        x, low, high, value = curve[["x", "low", "high", quantity]].to_numpy(float).T
        panel.plot(x, value, markeredgewidth=0, **weight, **looks[name])
        band = {"color": looks[name]["color"], "alpha": 0.06 if is_crowded else 0.16}
        panel.fill_between(x, low, high, linewidth=0, **band)
    best, spoilt = rows[rows["is_label"]], rows[rows["disturbed"].eq(True)]
    panel.plot(best["x"], best[quantity], markersize=2.5 if is_crowded else 6, **_RING)
    panel.plot(spoilt["x"], spoilt[quantity], markersize=2 if is_crowded else 5, **_CROSS)


def _seconds(value: float) -> str:
    """Round numbers of seconds are no round numbers of minutes."""
    return duration(value) if value < 1 else f"{style.plain(value)} s"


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
        style.log_ticks(panel.yaxis, _seconds if quantity == "time_s" else style.plain, most=4)


def _thread_axis(panel: Axes, rows: pd.DataFrame, quantity: str) -> None:
    ticks = threads = sorted(rows["threads"].unique())
    if len(threads) > 4:
        step = 2 ** int(np.ceil(np.log2(threads[-1] / 4)))
        # The first count has a tick too, and needs room for its label.
        later = range(step, threads[-1] + 1, step)
        ticks = [threads[0], *(each for each in later if each >= threads[0] + step / 2)]
    panel.set_xticks(ticks)
    if quantity == "speedup":
        panel.plot(threads, threads, color=style.GREY, linestyle=":", linewidth=0.8)


def _caches_near(table: pd.DataFrame) -> dict[str, int]:
    low, high = table["x"].min() / 2.5, table["x"].max() * 2.5
    known = {level: table.iloc[0].get(f"{name}_bytes", 0) for level, name in CACHES.items()}
    return {level: size for level, size in known.items() if low <= size <= high}


def _byte_axis(panel: Axes, sizes: list[int], inches: float) -> None:
    margin = max(max(sizes) / min(sizes), 2) ** 0.07
    low, high = min(sizes) / margin, max(sizes) * margin
    panel.set(xscale="log", xlim=(low, high))
    powers = range(int(np.ceil(np.log2(low))), int(np.log2(high)) + 1)
    least_step = int(np.ceil(0.38 * np.log2(high / low) / inches))
    # Steps that divide 10 land on 1 KiB, 1 MiB and 1 GiB.
    step = next((each for each in (1, 2, 5, 10) if each >= least_step), 20)
    chosen = [power for power in powers if power % step == 0]
    ticks = [2**power for power in (chosen if len(chosen) > 1 else powers[::least_step])]
    ticks = ticks or [min(sizes), max(sizes)]
    panel.set_xticks(ticks, [format_bytes(tick) for tick in ticks], size=style.SMALL)
    panel.xaxis.set_minor_locator(NullLocator())


def _cache_lines(panel: Axes, caches: dict[str, int]) -> None:
    """Their labels stand above the frame, where no point can be."""
    for level, size in caches.items():
        panel.axvline(size, color=style.GREY, linestyle="--", linewidth=0.6, zorder=1)
        label = panel.annotate(
            level,
            (size, 1),
            (0, 0.5),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="center",
            va="bottom",
            size=style.SMALL,
            color="0.25",
        )
        label.set_in_layout(False)
    if caches:
        panel.set_title(panel.get_title(), pad=2 + _CACHE_LABEL_POINTS)
