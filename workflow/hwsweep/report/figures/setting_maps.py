"""Maps of the best settings by region and size. Only a clear winner fills its cell."""

import re
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hwsweep.report.applications import NO_SIZE
from hwsweep.report.figures import style
from hwsweep.report.selection import ranked_sizes
from hwsweep.study.figures import COLUMN_INCHES

_UNDECIDED = "0.94"
_ONE_ROUND = "one round"
_DOUBTS = {
    "disturbed": "the measurement was disturbed",
    "capped": "a setting that hit the time limit might have won",
    "partial": "the sweep is unfinished",
    _ONE_ROUND: "one round cannot test for ties",
}
_WIDEST_CELL_INCHES, _STRIP_INCHES, _GAP_INCHES = 0.9, 0.04, 0.008


class _Cell(NamedTuple):
    x: int
    y: int
    # The best and those that tie with it, in the legend's order.
    values: list[str]
    doubts: list[str]

    @property
    def is_clear(self) -> bool:
        return len(self.values) == 1 and _ONE_ROUND not in self.doubts


def _in_order(values: set[str]) -> list[str]:
    """With 4 before 16, as a thread count or as a chunk."""
    return sorted(values, key=lambda value: re.sub(r"\d+", lambda n: n[0].zfill(12), value))


def _cells(
    table: pd.DataFrame, parameter: str, regions: list[str], sizes: list[str]
) -> list[_Cell]:
    cells = []
    for row in table.to_dict("records"):
        doubts = list(filter(None, row["doubts"].split("; ")))
        # One round rules nothing out, so the best that was measured says more than its ties.
        tied = [] if _ONE_ROUND in doubts else filter(None, row["tied_with"].split("; "))
        values = _in_order({str(row[parameter]), *tied})
        cells.append(_Cell(sizes.index(row["size"]), regions.index(row["region"]), values, doubts))
    return cells


def _colours(values: list[str], bests: pd.Series, is_ordered: bool) -> dict[str, Any]:
    """Without an order, the most frequent winners get the most distinct colours."""
    if is_ordered:
        shades = sns.color_palette("cividis", as_cmap=True)(np.linspace(0.1, 0.95, len(values)))
        return dict(zip(values, shades, strict=True))
    few = len(values) <= len(style.COLOURS)
    palette = style.COLOURS if few else sns.color_palette("husl", len(values))
    wins = bests.value_counts()
    ranked = sorted(values, key=lambda value: -wins.get(value, 0))
    return {value: palette[ranked.index(value)] for value in values}


def _text(cell: _Cell, marks: dict[str, str], inches: float, is_ordered: bool) -> str:
    """The fullest form that fits the cell."""
    names, doubt = [marks[value] for value in cell.values], "?" * bool(cell.doubts)
    forms = [" ".join(names), str(len(names))]
    if is_ordered:
        ends = list(dict.fromkeys((names[0], names[-1])))
        forms = ["–".join(ends), "–\n".join(ends)]
    fitting = (each for each in forms if style.text_inches(each + doubt, style.SMALL) < inches)
    return next(fitting, forms[-1] if len(names) > 1 else names[0]) + doubt


def draw(table: pd.DataFrame, width: float | None, parameter: str) -> Figure:
    regions, sizes = list(table["region"].unique()), ranked_sizes(table)
    names, columns = style.distinct(regions, 30), style.distinct(sizes, 18)
    cells, is_ordered = _cells(table, parameter, regions, sizes), parameter == "threads"
    values = _in_order({value for cell in cells for value in cell.values})
    colours = _colours(values, table[parameter], is_ordered)
    letters = (ascii_uppercase[n % 26] + "'" * (n // 26) for n in range(len(values)))
    marks = dict(zip(values, values if is_ordered else letters, strict=True))
    margin = max(map(style.text_inches, names)) + 0.12
    width = style.fitting(width, crowded=0.17 * len(sizes) > COLUMN_INCHES - margin)
    across = min(max(width - margin, 0.5) / len(sizes), _WIDEST_CELL_INCHES)
    texts = [_text(cell, marks, across - 0.02, is_ordered) for cell in cells]
    down = 0.25 if any("\n" in text for text in texts) else 0.175
    upright = max(map(style.text_inches, columns)) > across - 0.04
    below = 0.15 + (max(map(style.text_inches, columns)) if upright else 0.12)
    has_sizes = len(sizes) > 1 or sizes[0] not in NO_SIZE
    figure = style.new_figure(
        width, 0.1 + 0.15 * is_ordered + below * has_sizes + down * len(regions)
    )
    panel = figure.subplots()
    _paint(panel, cells, texts, colours, (across, down), is_ordered)
    panel.set(xlim=(0, len(sizes)), ylim=(len(regions), 0), frame_on=False)
    panel.set_yticks(np.arange(len(regions)) + 0.5, names)
    panel.set_xticks([])
    panel.grid(False)
    if has_sizes:
        panel.set_xticks(np.arange(len(sizes)) + 0.5, columns, rotation=90 * upright)
        panel.set_xlabel("size")
    if across == _WIDEST_CELL_INCHES:
        panel.set_aspect(down / across)
    if is_ordered:
        panel.set_title("best thread count")
    else:
        keys = [(f"{marks[value]}: {value}", Patch(color=colours[value])) for value in values]
        style.legend(figure, keys, f"best {parameter}")
    style.explain(figure, notes=_notes(cells, texts, is_ordered))
    return figure


def _paint(
    panel: Axes,
    cells: list[_Cell],
    texts: list[str],
    colours: dict[str, Any],
    inches: tuple[float, float],
    is_ordered: bool,
) -> None:
    gap_x, gap_y = (_GAP_INCHES / each for each in inches)
    boxes = []
    for cell, text in zip(cells, texts, strict=True):
        left, top, bottom = cell.x + gap_x, cell.y + gap_y, cell.y + 1 - gap_y
        fill = colours[cell.values[0]] if cell.is_clear else _UNDECIDED
        boxes.append((left, cell.x + 1 - gap_x, top, bottom, fill))
        strip = _STRIP_INCHES / inches[1] * (len(cell.values) > 1)
        # Colours without an order each have a place of their own, which tells them apart in grey.
        slots = cell.values if is_ordered else list(colours)
        slot = (1 - 2 * gap_x) / len(slots)
        for value in cell.values if strip else ():
            start = left + slot * slots.index(value)
            boxes.append((start, start + slot, bottom - strip, bottom, colours[value]))
        ink = "black" if np.dot(to_rgb(fill), (0.3, 0.6, 0.1)) > 0.5 else "white"
        middle = cell.y + 0.55 - strip / 2
        look: Any = {"ha": "center", "va": "center", "size": style.SMALL, "linespacing": 1}
        panel.text(cell.x + 0.5, middle, text, color=ink, **look).set_in_layout(False)
    corners = [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, x1, y0, y1, _ in boxes]
    fills = [box[-1] for box in boxes]
    panel.add_collection(PolyCollection(corners, facecolors=fills, linewidths=0))


def _notes(cells: list[_Cell], texts: list[str], is_ordered: bool) -> list[str]:
    notes = ["Coloured cell: significantly better than all others."] * any(
        cell.is_clear for cell in cells
    )
    if any(len(cell.values) > 1 for cell in cells):
        tie = "Pale cell: a tie. Its strip has the colours of the tied values"
        if is_ordered:
            tie += ", and its text the least and the greatest"
        elif any(text[0].isdigit() for text in texts):
            tie += ", and a number counts them"
        notes.append(f"{tie}.")
    doubts = {doubt for cell in cells for doubt in cell.doubts}
    if reasons := [text for name, text in _DOUBTS.items() if name in doubts]:
        notes.append(f"?: uncertain, because {', or '.join(reasons)}.")
    if len(cells) < len({cell.x for cell in cells}) * len({cell.y for cell in cells}):
        notes.append("Blank: no result.")
    return notes
