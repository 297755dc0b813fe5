"""Time over threads × size, a panel for each region.

Sizes differ in time by orders of magnitude, and thread counts by far less. So a colour is a time
over the fastest of its size, and that fastest time stands beside the row.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.labels import THREADS
from hwsweep.report.figures import style
from hwsweep.report.figures.scaling import panel_titles
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import at_most, chosen_rows, longest_regions, with_size_ranks
from hwsweep.report.wording import duration
from hwsweep.store.schema import CALLS, PARAM
from hwsweep.study.figures import Choice
from hwsweep.study.hardware import Hardware

_NEEDS = "It needs times of a region at two or more thread counts and two or more sizes."
_COLUMNS = ["region", "size", "working_set_bytes", "threads", "time_s", "disturbed"]
_STEPS = (1, 1.05, 1.2, 1.5, 2, 3, 5, 10, 20)
_COLOURS = colormaps["viridis_r"]
_NORM = BoundaryNorm(_STEPS, _COLOURS.N, extend="max")
_CACHES: dict[str, tuple[str, Any]] = {
    "l1": ("one core's L1", ":"),
    "l2": ("one core's L2", "--"),
    "l3": ("one L3", "-"),
}
# A region's dimensions are whole numbers, so L1x1 may come out a little larger than L1.
_ROUNDING = 1.1
_MISSING = "0.85"
_TICKS: dict[str, Any] = {"length": 1.5, "width": 0.4, "pad": 1}
_LABEL_INCHES, _TIME_INCHES, _TEXT_INCHES = 0.105, 0.42, 0.48
_FASTEST: dict[str, Any] = {"marker": "o", "color": "black", "linestyle": "", "markeredgewidth": 0}
_DISTURBED = _FASTEST | {"marker": "x", "markeredgewidth": 0.7}


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = chosen_rows(_times(results), choice, _NEEDS)
    by_panel = rows.groupby(panel_titles(rows, "size"))
    varied = by_panel[["threads", "size"]].transform("nunique").min(axis=1)
    rows = chosen_rows(rows[varied > 1], choice, _NEEDS)
    rows, note = longest_regions(rows, results.dataset, choice, limit=40, shown=10)
    at_most(40, rows.groupby(panel_titles(rows, "size"))["size"].nunique().max(), "sizes", "sizes")
    rows = pd.concat(
        with_size_ranks(own).sort_values(["size_rank", "threads"])
        for _, own in rows.groupby(panel_titles(rows, "size"), sort=False)
    )
    fastest = rows.groupby(["region", "size"])["time_s"].transform("min")
    rows = rows.assign(over_fastest=rows["time_s"] / fastest)
    if isinstance(cpu := results.dataset.hardware, Hardware):
        rows = rows.assign(**{f"{name}_bytes": getattr(cpu, name) for name in _CACHES})
    return rows.assign(**note)


def _times(results: PlatformResults) -> pd.DataFrame:
    """T(X) of the OpenMP regions, and the fastest time on X threads of any other that has them."""
    disturbed = results.labels[["region", "size", "disturbed"]]
    found = [results.scaling.merge(disturbed, "left", ["region", "size"])[_COLUMNS]]
    rows = results.configurations(PARAM, CALLS, "status", "time_s", "working_set", "disturbed")
    rows = rows[~rows["region"].isin(results.dataset.openmp_regions)]
    names = [name for name in rows if name.startswith(PARAM) and openmp_name(name) == THREADS]
    if names and len(rows):
        # A program's own parameter may have a name like ours.
        given = rows[sorted(names, key=lambda name: name != THREADS)]
        threads = given.apply(pd.to_numeric, errors="coerce").astype(float).bfill(axis=1).iloc[:, 0]
        rows = in_all_calls(rows).assign(threads=threads)
        rows["disturbed"] = rows.groupby(["region", "size"])["disturbed"].transform("any")
        rows = rows[(rows["status"] == "ok") & (threads >= 1) & (threads % 1 == 0)]
        cells = rows.dropna(subset="time_s").groupby(["region", "size", "threads"], sort=False)
        found.append(rows.loc[cells["time_s"].idxmin(), _COLUMNS])
    table = pd.concat([each for each in found if len(each)] or found, ignore_index=True)
    types = {"threads": "int64", "working_set_bytes": "int64", "disturbed": bool}
    return table[table["time_s"] > 0].astype(types)


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    groups = dict(list(table.groupby(panel_titles(table, "size"), sort=False)))
    sizes = [tuple(rows["size"].unique()) for rows in groups.values()]
    are_alike, tallest = len(set(sizes)) == 1, max(map(len, sizes))
    most_threads = max(rows["threads"].nunique() for rows in groups.values())
    size_inches = style.inches_for(style.distinct(table["size"].unique(), 14))
    width = style.fitting(width, crowded=len(groups) > (2 if tallest > 8 else 10))
    # Few cells have room for their times, and then need none beside them.
    has_text = most_threads <= 4 and tallest <= 8
    margin = _TIME_INCHES * (not has_text) + size_inches * (not are_alike)
    least = margin + (0.1 + _TEXT_INCHES * most_threads if has_text else 0.78)
    columns = max(1, min(len(groups), int((width - 0.2 - size_inches * are_alike) / least)))
    rows = -(-len(groups) // columns)
    columns = -(-len(groups) // rows)
    each = (width - 0.2 - size_inches * are_alike) / columns
    across = each - margin - 0.1
    down = min(0.15 * tallest, max(1.0, 3.2 / rows))
    titles = style.wrapped_titles(groups, each - 0.05)
    lines = max(title.count("\n") for title in titles)
    figure = style.new_figure(width, 0.6 + rows * (down + 0.33 + lines * style.LINE_INCHES))
    panels = style.add_panels(figure, len(groups), columns)
    keys: dict[str, Any] = {}
    for place, (panel, title, own) in enumerate(zip(panels, titles, groups.values(), strict=True)):
        panel.set_title(title, loc="left")
        keys |= _cells(panel, own, across / most_threads, down / tallest, has_text)
        keys |= _cache_lines(panel, own)
        _label_threads(panel, sorted(own["threads"].unique()), across)
        _label_sizes(panel, own, down, not are_alike or place % columns == 0, not has_text)
    for panel in panels[-columns:]:
        panel.set_xlabel("threads")
    if rows > 1:
        figure.supylabel("size")
    else:
        panels[0].set_ylabel("size")
    _colour_bar(figure, panels, "" if has_text else ",\nwhich stands to the right of each panel")
    style.explain(figure, list(keys.items()))
    return figure


def _cells(
    panel: Axes, rows: pd.DataFrame, across: float, down: float, has_text: bool
) -> dict[str, Any]:
    """A cell is so many inches across and down. Returns what the legend has to explain."""
    ratios = rows.pivot(index="size_rank", columns="threads", values="over_fastest")
    panel.set_facecolor(_MISSING)
    panel.grid(False)
    edges = [np.arange(count + 1) - 0.5 for count in ratios.shape[::-1]]
    panel.pcolormesh(*edges, ratios.to_numpy(), cmap=_COLOURS, norm=_NORM, rasterized=True)
    x, y = rows["threads"].map(ratios.columns.get_loc), rows["size_rank"]
    if has_text:
        for column, row, seconds, ratio in zip(
            x, y, rows["time_s"], rows["over_fastest"], strict=True
        ):
            ink = "black" if ratio < 2 else "white"
            place: dict[str, Any] = {"ha": "center", "va": "center_baseline"}
            panel.text(column + 0.07, row, duration(seconds), color=ink, size=style.SMALL, **place)
    keys: dict[str, Any] = {}
    is_fastest, size = rows["over_fastest"] == 1, float(np.clip(60 * min(across, down), 1.7, 3))
    for label, marked, look in (
        ("fastest", is_fastest & ~rows["disturbed"], _FASTEST),
        ("fastest, but disturbed", is_fastest & rows["disturbed"], _DISTURBED),
    ):
        if marked.any():
            panel.plot(x[marked] - 0.4 * has_text, y[marked], markersize=size, **look)
            keys[label] = Line2D([], [], markersize=3, **look)
    return keys | ({"no time": Patch(color=_MISSING)} if ratios.isna().any(axis=None) else {})


def _cache_lines(panel: Axes, rows: pd.DataFrame) -> dict[str, Any]:
    """Above the last size that fits."""
    held, keys = rows.groupby("size_rank")["working_set_bytes"].max(), {}
    for name, (label, dashes) in _CACHES.items():
        capacity = _ROUNDING * rows.get(f"{name}_bytes", pd.Series([0])).iloc[0]
        for place, (below, above) in enumerate(pairwise(held)):
            if 0 < below <= capacity < above:
                panel.axhline(place + 0.5, color="white", linewidth=1.3)
                panel.axhline(place + 0.5, color="black", linewidth=0.7, linestyle=dashes)
                keys[f"end of {label}"] = Line2D([], [], color="black", lw=0.7, linestyle=dashes)
                break
    return keys


def _label_threads(panel: Axes, threads: list[int], inches: float) -> None:
    """Counted down from the most, which are often a round number; and the fewest if they fit."""
    room = max(2, int(inches / (0.06 + 0.055 * len(str(threads[-1])))))
    step = 2 ** int(np.ceil(np.log2(max(len(threads) / room, 1))))
    places = [*range(len(threads))[::-step]]
    places += [0] * (places[-1] >= 0.75 * step)
    panel.set_xticks(places, [str(threads[each]) for each in places], size=style.SMALL)
    panel.tick_params(bottom=True, left=True, **_TICKS)


def _label_sizes(
    panel: Axes, rows: pd.DataFrame, inches: float, with_names: bool, with_times: bool
) -> None:
    fastest = rows.loc[rows.groupby("size_rank")["time_s"].idxmin()]
    shown = slice(None, None, -int(np.ceil(_LABEL_INCHES * len(fastest) / inches)))
    places = range(len(fastest))[shown]
    names = style.distinct(fastest["size"], 14)[shown] if with_names else [""] * len(places)
    panel.set_yticks(places, names, size=style.SMALL)
    if with_times:
        times = panel.secondary_yaxis("right")
        times.set_yticks(places, list(map(duration, fastest["time_s"]))[shown], size=style.SMALL)
        times.tick_params(**_TICKS)


def _colour_bar(figure: Figure, panels: list[Axes], remark: str) -> None:
    width = figure.get_figwidth()
    length = min(0.9 * width, 3.6)
    bar = figure.colorbar(
        ScalarMappable(_NORM, _COLOURS),
        ax=panels,
        location="bottom",
        shrink=length / width,
        aspect=length / 0.08,
        pad=0.04 / figure.get_figheight(),
    )
    bar.set_ticks(list(_STEPS), labels=[f"{step:g}×" for step in _STEPS], size=style.SMALL)
    bar.set_label(f"time over the fastest time at that size{remark}", size=7)
