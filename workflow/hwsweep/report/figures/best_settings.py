"""Maps of the best thread count, affinity and schedule, by region and size."""

from string import ascii_uppercase

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon

from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.labels import AFFINITY, SCHEDULE, setting_name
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
from hwsweep.store.schema import PARAM
from hwsweep.study.figures import COLUMN_INCHES, Choice
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND

_PLURALS = {"threads": "thread counts", "affinity": "affinities", "schedule": "schedules"}


def _was_varied(results: PlatformResults, parameter: str) -> bool:
    rows = results.configurations(PARAM)
    rows = rows[rows["region"].isin(results.dataset.openmp_regions)]
    rows = rows[rows[AFFINITY] != UNBOUND] if AFFINITY in rows else rows
    if parameter == "schedule" and SCHEDULE in rows:
        rows = rows[rows[SCHEDULE] != OWN_SCHEDULE]
    ours = {PARAM + parameter, *[PARAM + "chunk"] * (parameter == "schedule")}
    given = [name for name in rows if name.startswith(PARAM) and openmp_name(name) in ours]
    return any(rows[name].nunique() > 1 for name in given)


def numbers(results: PlatformResults, choice: Choice, parameter: str) -> pd.DataFrame:
    needs = f"It needs a sweep of an OpenMP region over two or more {_PLURALS[parameter]}."
    labels = results.labels
    if parameter == "schedule" and not labels.empty:
        # A program keeps its own, so none was found best.
        labels = labels[labels["schedule"] != OWN_SCHEDULE]
    labels = chosen_rows(labels, choice, needs)
    if not _was_varied(results, parameter):
        raise NothingToShow(needs)
    labels, note = longest_regions(labels, results.dataset, choice, limit=60, shown=30)
    at_most(40, labels["size"].nunique(), "sizes", "sizes")
    rows = []
    for label in labels.itertuples():
        if parameter == "threads":
            best, tied = label.threads, set(label.tied_threads.split()) - {str(label.threads)}
        else:
            # A setting's name is its affinity and its schedule, or the one that is recorded.
            part = 0 if parameter == "affinity" else -1
            best = setting_name(label.affinity, label.schedule, label.chunk).split()[part]
            tied = {name.split()[part] for name in label.tied_settings.split("; ")} - {best}
        doubts = [name for name in ("capped", "partial", "disturbed") if getattr(label, name)]
        doubts += ["one round"] * (label.rounds < 2)
        rows.append((best, "; ".join(sorted(tied)), "; ".join(doubts)))
    found = pd.DataFrame(rows, labels.index, [parameter, "tied_with", "doubts"])
    return with_size_ranks(labels)[["region", "size", "size_rank"]].join(found).assign(**note)


def draw(table: pd.DataFrame, width: float | None, parameter: str) -> Figure:
    regions, sizes = list(table["region"].unique()), ranked_sizes(table)
    names, columns = style.distinct(regions, 24), style.distinct(sizes, 14)
    values = sorted(table[parameter].unique())
    if parameter == "threads":
        colours = list(
            sns.color_palette("cividis", as_cmap=True)(np.linspace(0.1, 0.95, len(values)))
        )
        marks = list(map(str, values))
    else:
        colours = [style.COLOURS[n % (len(style.COLOURS) - 1)] for n in range(len(values))]
        marks = [ascii_uppercase[n % 26] + "'" * (n // 26) for n in range(len(values))]
    room = COLUMN_INCHES - style.inches_for(names) - 0.15
    width = style.fitting(width, crowded=0.17 * len(sizes) > room)
    upright = style.inches_for(columns) > (width - style.inches_for(names) - 0.2) / len(sizes)
    below = style.inches_for(columns) if upright else 0.12
    figure = style.new_figure(width, 0.3 + below + 0.16 * len(regions))
    panel, cells = figure.subplots(), np.full((len(regions), len(sizes)), np.nan)
    down, across = table["region"].map(regions.index), table["size"].map(sizes.index)
    cells[down, across] = table[parameter].map(values.index)
    sns.heatmap(
        cells,
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(values) - 0.5,
        cbar=False,
        linewidths=0.5,
        xticklabels=columns,
        yticklabels=names,
        ax=panel,
    )
    for x, y, row in zip(across, down, table.itertuples(), strict=True):
        value = int(cells[y, x])
        ink = "black" if np.dot(to_rgb(colours[value]), (0.3, 0.6, 0.1)) > 0.5 else "white"
        text = marks[value] + "?" * bool(row.doubts)
        panel.text(x + 0.5, y + 0.55, text, ha="center", va="center", color=ink, size=style.SMALL)
        if row.tied_with:
            corner = [(x + 0.68, y), (x + 1, y), (x + 1, y + 0.5)]
            panel.add_artist(Polygon(corner, color="white", linewidth=0))
    panel.grid(False)
    panel.tick_params(axis="x", labelrotation=90 * upright)
    panel.tick_params(axis="y", labelrotation=0)
    panel.set_xlabel("size")
    keys: list[tuple[str, object]] = [
        (f"{mark}: {value}", Patch(color=colour))
        for mark, value, colour in zip(marks, values, colours, strict=True)
        if parameter != "threads"
    ]
    notes = ["cut corner: another is tied"] + ["?: in doubt"] * any(table["doubts"])
    title = f"best {parameter} ({'; '.join(notes)})"
    if keys:
        style.legend(figure, keys, title)
    else:
        panel.figure.suptitle(title, size=7)
        figure.set_figheight(figure.get_figheight() + 0.15)
    return figure
