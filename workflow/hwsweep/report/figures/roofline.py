"""Operations a second against operations a byte, under the best rates that were reached."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from hwsweep.report.figures import off_scale, style
from hwsweep.report.roofline import (
    BANDWIDTH,
    BANDWIDTH_CEILING,
    COMPUTE_CEILING,
    INTENSITY,
    LARGEST,
    MEMORY,
    POINT,
    RATE,
    SMALLER,
)
from hwsweep.report.work_counts import FLOP, MEASURED_TRAFFIC, PRECISION

_GIGA = 1e9
_FILLED = (MEMORY, LARGEST)
_FAINT = 0.55
_PAST_THE_RIDGE = 500
_DASHES = {MEMORY: "-", LARGEST: "-", SMALLER: "--", "L3": "--", "L2": "-.", "L1": ":"}


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    points, first = table[table["role"] == POINT], table.iloc[0]
    regions, precisions = sorted(points["region"].unique()), sorted(points[PRECISION].unique())
    width = style.fitting(width, crowded=len(regions) > 10 or len(precisions) > 1)
    figure = style.new_figure(width, min(3.6, 0.75 * width / len(precisions) + 0.2))
    # A point must not be read against the other precision's ceiling.
    panels = figure.subplots(1, len(precisions), sharex=True, sharey=True, squeeze=False)[0]
    edge = _edge(table)
    _set_axes(panels[0], table)
    unit = first["unit"] if first["unit"] == FLOP else f"{first['unit']}s"
    panels[0].set_ylabel("GFLOP/s" if unit == FLOP else f"10⁹ {unit} per second")
    for panel, precision in zip(panels, precisions, strict=True):
        own = table[(table[PRECISION] == precision) | (table["role"] == BANDWIDTH_CEILING)]
        if _has_ceilings(table):
            _ceilings(panel, own, unit)
        for region, rows in own[own["role"] == POINT].groupby("region", sort=False):
            _sizes(panel, rows, regions.index(region), edge)
        if points[INTENSITY].max() > edge:
            peak = own[RATE][own["role"] == COMPUTE_CEILING].iloc[0] / _GIGA
            panel.plot([edge] * 2, [panel.get_ylim()[0], peak], c=style.GREY, lw=0.5, zorder=1.5)
        panel.set_xlabel(f"{unit} per byte")
        panel.set_title(precision if len(precisions) > 1 else "")
    names = style.distinct(regions, 32)
    style.legend(figure, [(name, style.key(look)) for look, name in enumerate(names)])
    style.explain(figure, notes=[_explanation(table)])
    return figure


def _has_ceilings(table: pd.DataFrame) -> bool:
    return bool((table["role"] != POINT).any())


def _edge(table: pd.DataFrame) -> float:
    """The greatest intensity that is drawn where it lies, so that none squeezes the others."""
    if not _has_ceilings(table):
        return np.inf
    peaks = table[RATE][table["role"] == COMPUTE_CEILING]
    slopes = table[BANDWIDTH][table["role"] == BANDWIDTH_CEILING]
    return float(10 ** np.ceil(np.log10(_PAST_THE_RIDGE * peaks.max() / slopes.min())))


def _set_axes(panel: Axes, table: pd.DataFrame) -> None:
    """With room for the ridges, for the slopes' labels and for the highest ceiling's."""
    points = table[table["role"] == POINT]
    peaks = table[RATE][table["role"] == COMPUTE_CEILING]
    slopes = table[BANDWIDTH][table["role"] == BANDWIDTH_CEILING]
    if not _has_ceilings(table):
        peaks, slopes = points[RATE], points[BANDWIDTH]
    left = min(points[INTENSITY].min() / 2, peaks.min() / slopes.max() / 12)
    right = max(min(points[INTENSITY].max(), _edge(table)) * 1.6, peaks.max() / slopes.min() * 6)
    low = min(points[RATE].min() / 1.6, peaks.min() / 15) / _GIGA
    high = peaks.max() / _GIGA
    panel.set(xscale="log", yscale="log", xlim=(left, right))
    panel.set_ylim(low, high * (high / low) ** 0.1)
    style.log_ticks(panel.xaxis, most=7)
    style.log_ticks(panel.yaxis, most=7)


def _ceilings(panel: Axes, table: pd.DataFrame, unit: str) -> None:
    slopes = table[table["role"] == BANDWIDTH_CEILING]
    peak = table[RATE][table["role"] == COMPUTE_CEILING].iloc[0]
    left, right = panel.get_xlim()
    keys: list[tuple[Line2D, str]] = []
    line: dict[str, Any] = {"color": "0.15", "linewidth": 0.8, "zorder": 1.8}
    for level, rate in zip(slopes["level"][::-1], slopes[BANDWIDTH][::-1], strict=True):
        across = np.array([left, peak / rate])
        (drawn,) = panel.plot(across, across * rate / _GIGA, linestyle=_DASHES[level], **line)
        name = f"{level}: " if level != LARGEST or SMALLER in set(table["level"]) else ""
        keys.append((drawn, name + _rate(rate, "B")))
    panel.plot([peak / slopes[BANDWIDTH].max(), right], [peak / _GIGA] * 2, **line)
    panel.annotate(
        f"best reached: {_rate(peak, unit)}",
        (right, peak / _GIGA),
        (-2, 2),
        textcoords="offset points",
        ha="right",
        va="bottom",
        size=style.SMALL,
    )
    panel.legend(
        *zip(*keys, strict=True),
        title="best bandwidth reached",
        loc="best",
        alignment="left",
        fontsize=style.SMALL,
        title_fontsize=style.SMALL,
        labelspacing=0.25,
        frameon=False,
    )


def _rate(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    if unit in ("B", FLOP):
        return f"{EngFormatter()(rounded)}{unit}/s"
    return f"{rounded / _GIGA:g}×10⁹/s"


def _sizes(panel: Axes, rows: pd.DataFrame, look: int, edge: float) -> None:
    marks = style.series_look(look, line=False)
    x, y = rows[INTENSITY].clip(upper=edge), rows[RATE] / _GIGA
    panel.plot(x, y, color=marks["color"], linewidth=0.4, alpha=_FAINT)
    # Many sizes would hide the other regions.
    small = {"markersize": 3} if len(rows) < 8 else {"markersize": 2, "alpha": _FAINT}
    is_largest, is_filled = rows.index == rows.index[-1], rows["level"].isin(_FILLED)
    for some, size in ((~is_largest, small), (is_largest, {"markersize": 4.8, "zorder": 3})):
        for kind, face in ((is_filled, marks["color"]), (~is_filled, "none")):
            look_of_mark: dict[str, Any] = marks | size | {"mfc": face, "mew": 0.6}
            panel.plot(x[some & kind], y[some & kind], **look_of_mark)


def _explanation(table: pd.DataFrame) -> str:
    first, points = table.iloc[0], table[table["role"] == POINT]
    levels, greatest = set(points["level"]), points[INTENSITY].max()
    sentences = ["A mark is a region at its fastest configuration."]
    if points.duplicated(["region", PRECISION]).any():
        sentences.append("A line joins its sizes, and the large mark is the largest.")
    if greatest > _edge(table):
        furthest = off_scale.number(greatest)
        sentences.append(f"Marks on the grey line lie further right, up to {furthest}.")
    if MEMORY in levels:
        sentences.append("Filled: data in main memory. Hollow: in cache, at least partly.")
    elif not levels <= {LARGEST, SMALLER}:
        sentences.append("All these data fit in cache, at least partly.")
    elif SMALLER in levels:
        sentences.append("Smaller sizes are hollow.")
    sentences.append(f"Operations: {first['operations_are']}. Bytes: {first['bytes_are']}.")
    if not _has_ceilings(table):
        return " ".join([*sentences, "There are no ceilings, since one region would set them all."])
    if levels <= {LARGEST, SMALLER} and first["bytes_are"] != MEASURED_TRAFFIC:
        sentences.append("Cache sizes are unknown, so a slope may be a cache's.")
    return " ".join([*sentences, "The ceilings are not hardware peaks."])
