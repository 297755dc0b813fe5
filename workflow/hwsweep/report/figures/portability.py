"""How one GPU's best configuration does on the others."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from hwsweep.dataset.imported import PARTIAL
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.figures import style
from hwsweep.report.figures.spaces import SWEEP, swept
from hwsweep.report.figures.sweep_panels import sweep_name, sweeps_in
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import at_largest_size, at_most, chosen_rows, longest_regions
from hwsweep.store.schema import PARAM
from hwsweep.study.figures import COLUMN_INCHES, Choice

_NEEDS = "It needs whole sweeps of one kernel at one size on two or more GPUs, or other platforms."
_TIMED, _TARGET = "timed", " (target)"
_OUTCOMES = {
    "failed": "that configuration did not work there",
    "not run": "that configuration was not timed there",
    "other source": "the two platforms ran different source code",
}
# A platform's name beside a matrix wraps at this width.
_LABEL_INCHES = 0.8


def numbers(platforms: Sequence[PlatformResults], choice: Choice) -> pd.DataFrame:
    sweeps = [(each, rows) for each in platforms if len(rows := swept(each))]
    whole = [
        rows.assign(
            platform=each.title,
            # Its parameters are not those of the kernel of the same name.
            region=rows["region"] + _TARGET * (each.dataset.form == "target"),
        )[~rows[PARTIAL].astype(bool)]
        for each, rows in sweeps
    ]
    rows = (
        pd.concat(whole, ignore_index=True) if whole else pd.DataFrame(columns=[*SWEEP, "platform"])
    )
    shared = rows[rows.groupby(SWEEP)["platform"].transform("nunique") > 1]
    rows = at_largest_size(chosen_rows(shared, choice, _NEEDS), choice)
    # By their times on the first platform that has any of them.
    first = next(each.dataset for each in platforms if each.title == rows["platform"].iloc[0])
    rows, note = longest_regions(rows, first, choice, limit=12, shown=12, each=["size"])
    at_most(16, rows["platform"].nunique(), "platforms", "platforms")
    by_title, found = {each.title: each for each in platforms}, []
    for (region, size), sweep in rows.groupby(SWEEP, sort=False):
        on = dict(list(_by_configuration(sweep).groupby("platform", sort=False)))
        for source, target in product(on, repeat=2):
            result = _Carried("other source")
            unlike = by_title[source].dataset.regions_unlike(by_title[target].dataset)
            if region.removesuffix(_TARGET) not in unlike:
                result = _carried(on[source], on[target])
            found.append((region, size, source, target, *result))
    table = pd.DataFrame(found, columns=[*SWEEP, "tuned_on", "run_on", *_Carried._fields])
    return table.assign(**note)


def _by_configuration(sweep: pd.DataFrame) -> pd.DataFrame:
    """Tools list parameters in any order, as numbers or as text, and some leave constants out."""
    given = sweep[[name for name in sweep if name.startswith(PARAM)]].dropna(axis=1, how="all")
    texts = {}
    for name in sorted(given):
        numbers = pd.to_numeric(given[name], errors="coerce")
        values = (
            numbers if numbers.count() == given[name].count() else given[name]
        ).convert_dtypes()
        if values.nunique() > 1:
            texts[name.removeprefix(PARAM)] = values.astype(str).fillna("none")
    pairs = [name + "=" + values for name, values in texts.items()]
    return sweep.set_axis([", ".join(row) for row in zip(*pairs, strict=True)])


class _Carried(NamedTuple):
    outcome: str
    ratio: float = np.nan
    low: float = np.nan
    high: float = np.nan
    configuration: str | None = None


def _carried(source: pd.DataFrame, target: pd.DataFrame) -> _Carried:
    best, there = source["ratio"].idxmin(), target["ratio"].groupby(level=0).min()
    if best not in there.index or np.isnan(there[best]):
        failed = (target["status"][target.index == best] != "ok").any()
        return _Carried("failed" if failed else "not run", configuration=best)
    rivals = there.reindex(source.index[source["ratio"] <= NEAR_BEST])
    return _Carried(_TIMED, there[best], rivals.min(), rivals.max(), best)


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    sweeps = sweeps_in(table)
    names = _short_names(list(table["tuned_on"].unique()))
    labels = [[names[title] for title in each["tuned_on"].unique()] for each in sweeps]
    count, longest = max(map(len, labels)), max(map(style.text_inches, names.values()))
    needed = min(longest, _LABEL_INCHES) + 0.15 + 0.38 * count
    width = style.fitting(width, crowded=needed + 0.2 > COLUMN_INCHES or len(sweeps) > 3)
    columns = max(1, min(len(sweeps), int((width - 0.2) / needed)))
    titles = style.wrapped_titles(
        (sweep_name(*each[SWEEP].iloc[0]) for each in sweeps), width / columns - 0.9
    )
    # A panel goes without the labels that its neighbour below has.
    names_columns = [
        labels[n + columns : n + columns + 1] != [each] for n, each in enumerate(labels)
    ]
    grid = [slice(start, start + columns) for start in range(0, len(sweeps), columns)]
    heights = [0.25 * max(map(len, labels[row])) for row in grid]
    above = sum(
        0.1 + style.LINE_INCHES * max(t.count("\n") + 1 for t in titles[row]) for row in grid
    )
    is_slanted = longest > (width / columns - min(longest, _LABEL_INCHES) - 0.4) / count - 0.05
    below = sum((0.5 * longest * is_slanted + 0.12) * any(names_columns[row]) for row in grid)
    figure = style.new_figure(width, sum(heights) + above + below + 0.15)
    panels = style.add_panels(figure, len(sweeps), columns, heights)
    shades = LogNorm(1, max(np.nan_to_num(table["ratio"].max()), 2))
    for n, (panel, cells) in enumerate(zip(panels, sweeps, strict=True)):
        _matrix(panel, cells, labels[n], shades)
        if is_slanted:
            panel.set_xticklabels(labels[n], rotation=30, ha="right", rotation_mode="anchor")
        panel.set_title(titles[n])
        panel.set(
            ylabel="tuned on" * (n % columns == 0), xlabel="run on" * (n + columns >= len(sweeps))
        )
        names_rows = n % columns == 0 or labels[n - 1] != labels[n]
        panel.tick_params(labelleft=names_rows, labelbottom=names_columns[n])
    style.explain(figure, notes=_notes(table))
    return figure


def _notes(table: pd.DataFrame) -> list[str]:
    notes = [
        "Cell: the time of the row's best configuration on the column's platform, relative to the "
        "best there. Darker is slower."
    ]
    if any(map(_range, table.itertuples())):
        notes.append(
            f"Second line: the range for all configurations within {NEAR_BEST - 1:.0%} of the "
            "row's best."
        )
    if any(region.endswith(_TARGET) for region in table["region"]):
        notes.append(f"{_TARGET.strip()}: the kernel's form for OpenMP offloading.")
    occurring = set(table["outcome"])
    return notes + [f"“{name}”: {text}." for name, text in _OUTCOMES.items() if name in occurring]


def _range(cell: Any) -> str:
    if cell.outcome != _TIMED or cell.tuned_on == cell.run_on:
        return ""
    low, high = _outwards(cell.low, math.floor), _outwards(cell.high, math.ceil)
    return f"\n{low}–{high}" * (low != high)


def _short_names(titles: list[str]) -> dict[str, str]:
    bare = [title.removeprefix("NVIDIA ").removeprefix("GeForce ") for title in titles]
    chosen = bare if len(set(bare)) == len(titles) else titles
    return dict(zip(titles, style.distinct(chosen, 22), strict=True))


def _matrix(panel: Axes, cells: pd.DataFrame, labels: list[str], shades: LogNorm) -> None:
    ratios = cells["ratio"].to_numpy(float).reshape(len(labels), len(labels))
    look = {"xticklabels": labels, "yticklabels": labels, "linewidths": 0.5, "cbar": False}
    sns.heatmap(ratios, cmap="Oranges", norm=shades, vmin=1, vmax=shades.vmax, ax=panel, **look)
    for number, cell in enumerate(cells.itertuples()):
        y, x = divmod(number, len(labels))
        text = cell.outcome.replace(" ", "\n")
        if cell.outcome == _TIMED:
            text = f"{cell.ratio:.2f}×" if cell.ratio < 10 else f"{cell.ratio:.0f}×"
            text += _range(cell)
        ink = "white" if cell.outcome == _TIMED and shades(cell.ratio) > 0.65 else "black"
        panel.text(x + 0.5, y + 0.53, text, ha="center", va="center", size=style.SMALL, color=ink)
    panel.set_xticklabels(labels, rotation=0)
    panel.set_yticklabels([style.wrapped(each, _LABEL_INCHES) for each in labels], rotation=0)
    panel.grid(False)


def _outwards(end: float, rounded: Callable[[float], int]) -> str:
    """So that a range holds the ratio above it, which has a digit more."""
    digits = int(end < 9.9)
    return f"{rounded(round(end, 2) * 10**digits) / 10**digits:.{digits}f}"
