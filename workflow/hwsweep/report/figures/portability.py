"""How one GPU's best configuration does on the others."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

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
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import at_largest_size, at_most, chosen_rows, longest_regions
from hwsweep.store.schema import PARAM
from hwsweep.study.figures import COLUMN_INCHES, Choice

_NEEDS = "It needs whole sweeps of one kernel at one size on two or more GPUs, or other platforms."
_TIMED, _TARGET = "timed", " (target)"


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
    sweeps = list(table.groupby(SWEEP, sort=False))
    names = _short_names(list(table["tuned_on"].unique()))
    count = max(rows["run_on"].nunique() for _, rows in sweeps)
    margin = style.inches_for(list(names.values()))
    needed = margin + 0.35 + 0.46 * count
    width = style.fitting(width, crowded=needed > COLUMN_INCHES or len(sweeps) > 3)
    columns = max(1, min(len(sweeps), int(width / needed)))
    rows = -(-len(sweeps) // columns)
    figure = style.new_figure(width, rows * (0.26 * count + 0.5 * margin + 0.55))
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for panel in panels[len(sweeps) :]:
        panel.remove()
    for panel, ((region, size), cells) in zip(panels, sweeps, strict=False):
        _matrix(panel, cells, names, LogNorm(1, max(np.nan_to_num(table["ratio"].max()), 2)))
        panel.set_title(f"{style.shortened(f'{region} {size}', 24)}: time / best there")
    return figure


def _short_names(titles: list[str]) -> dict[str, str]:
    bare = [title.removeprefix("NVIDIA ").removeprefix("GeForce ") for title in titles]
    chosen = bare if len(set(bare)) == len(titles) else titles
    return dict(zip(titles, style.distinct(chosen, 18), strict=True))


def _matrix(panel: Axes, cells: pd.DataFrame, names: dict[str, str], shades: LogNorm) -> None:
    labels = [names[title] for title in cells["tuned_on"].unique()]
    ratios = cells["ratio"].to_numpy(float).reshape(len(labels), len(labels))
    look = {"xticklabels": labels, "yticklabels": labels, "linewidths": 0.5, "cbar": False}
    sns.heatmap(ratios, cmap="Oranges", norm=shades, vmin=1, vmax=shades.vmax, ax=panel, **look)
    for number, cell in enumerate(cells.itertuples()):
        y, x = divmod(number, len(labels))
        text = cell.outcome.replace(" ", "\n")
        if cell.outcome == _TIMED:
            ends = [
                f"{value:.1f}" if value < 9.95 else f"{value:.0f}"
                for value in (cell.low, cell.high)
            ]
            text = f"{cell.ratio:.2f}×" if cell.ratio < 10 else f"{cell.ratio:.0f}×"
            text += f"\n{'–'.join(ends)}" * (x != y and ends[0] != ends[1])
        ink = "white" if cell.outcome == _TIMED and shades(cell.ratio) > 0.65 else "black"
        panel.text(x + 0.5, y + 0.53, text, ha="center", va="center", size=style.SMALL, color=ink)
    panel.set_xticklabels(labels, rotation=30, ha="right", rotation_mode="anchor")
    panel.tick_params(axis="y", labelrotation=0)
    panel.set(xlabel="run on", ylabel="tuned on")
    panel.grid(False)
