"""What stands above and below a figure's panels: its legend, its key to marks, and its notes.

The figure grows to hold each of them.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import Affine2D, Transform, offset_copy

from hwsweep.report.figures.labels import SMALL, distinct, text_inches, wrapped

# A label and its handle.
Entry = tuple[Any, Any]
# In multiples of the type's size.
_HANDLE, _AFTER_HANDLE, _BETWEEN_COLUMNS, _BETWEEN_ROWS, _LINE = 1.9, 0.4, 0.9, 0.3, 1.2
_EDGE_INCHES = 0.04


def _arranged(entries: Sequence[Entry], width: float, size: float) -> tuple[dict[str, Any], float]:
    """Keywords for a legend in as few rows as fit, and its height in inches."""
    em = size / 72
    room, beside = width - 2 * _EDGE_INCHES, (_HANDLE + _AFTER_HANDLE + _BETWEEN_COLUMNS) * em
    names = distinct((label for label, _ in entries), 120)
    labels = [
        n if text_inches(n, size) < room - beside else wrapped(n, room - beside, size)
        for n in names
    ]
    widths = np.array([text_inches(label, size) + beside for label in labels])
    for rows in range(1, len(labels) + 1):
        columns = np.array_split(np.arange(len(labels)), -(-len(labels) // rows))
        if sum(widths[each].max() for each in columns) <= room:
            break
    lines = max(sum(labels[n].count("\n") + 1 for n in each) for each in columns)
    keywords = {
        "handles": [handle for _, handle in entries],
        "labels": labels,
        "ncols": len(columns),
        "fontsize": size,
        "frameon": False,
        "columnspacing": _BETWEEN_COLUMNS,
        "handlelength": _HANDLE,
        "handletextpad": _AFTER_HANDLE,
        "labelspacing": _BETWEEN_ROWS,
        "borderpad": 0,
    }
    return keywords, em * (lines + _BETWEEN_ROWS * rows + (_LINE - 1) * (lines - rows))


def legend(figure: Figure, entries: Sequence[Entry], title: str | None = None) -> None:
    """Of the series, above the panels."""
    width, height = figure.get_size_inches()
    keywords, inches = _arranged(entries, width, 7)
    figure.set_size_inches(width, height + 0.1 + inches + 0.13 * bool(title))
    figure.legend(title=title, loc="outside upper center", **keywords)


def _strip_below(figure: Figure, inches: float) -> Transform:
    """Returns a transform whose origin is the new strip's upper left corner.

    It counts from the figure's top, so further strips do not move it. Any other growth would.
    """
    width, height = figure.get_size_inches()
    engine = figure.get_layout_engine()
    assert isinstance(engine, ConstrainedLayoutEngine)
    share = (engine.get()["rect"][1] * height + inches) / (height + inches)
    figure.set_size_inches(width, height + inches)
    engine.set(rect=(0, share, 1, 1 - share))
    corner = Affine2D().translate(0, 1) + figure.transFigure
    return offset_copy(corner, figure, _EDGE_INCHES, -height)


def explain(figure: Figure, marks: Sequence[Entry] = (), notes: Iterable[str] = ()) -> None:
    """What the marks mean, and then the notes, below the panels. Call it last."""
    width = figure.get_figwidth()
    if marks:
        keywords, inches = _arranged(marks, width, SMALL)
        corner = _strip_below(figure, inches + 0.03)
        place = {"bbox_to_anchor": (0, 0), "bbox_transform": corner, "borderaxespad": 0}
        figure.legend(loc="upper left", **place, **keywords).set_in_layout(False)
    if text := "\n".join(wrapped(each, width - 3 * _EDGE_INCHES, SMALL) for each in notes if each):
        corner = _strip_below(figure, 0.03 + _LINE * SMALL / 72 * len(text.splitlines()))
        figure.text(0, 0, text, transform=corner, va="top", size=SMALL, color="0.15")
