"""The look that all figures share: type for print, and colours that never stand alone."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from hwsweep.report.figures.labels import FONT
from hwsweep.report.figures.labels import SMALL as SMALL
from hwsweep.report.figures.labels import distinct as distinct
from hwsweep.report.figures.labels import shortened as shortened
from hwsweep.report.figures.labels import text_inches as text_inches
from hwsweep.report.figures.labels import wrapped as wrapped
from hwsweep.report.figures.labels import wrapped_titles as wrapped_titles
from hwsweep.report.figures.margins import explain as explain
from hwsweep.report.figures.margins import legend as legend
from hwsweep.study.figures import COLUMN_INCHES, PAGE_INCHES

log = logging.getLogger(__name__)

PNG_DPI = 300
GREY = "0.4"
COLOURS = (
    # Okabe and Ito's, without the yellow that vanishes on white.
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    # Wine, olive and indigo from Paul Tol's muted scheme, then a brown and a grey.
    *("#882255", "#999933", "#332288", "#8C510A", "#999999"),
)
# Their counts share no factor, so a colour comes round again with another marker and dash.
MARKERS = "os^DvPX<>*p"
DASHES: Any = (
    *("-", "--", "-.", ":"),
    *((0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 2))),
)
LINE_INCHES = 0.115
ROW_INCHES = 0.115
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CHARACTER_INCHES = 0.058
_MOST_ROWS_IN_A_COLUMN = 56
_PANELS_INCHES = 6.2
_RC = {
    **dict.fromkeys(("font.size", "axes.titlesize", "legend.fontsize"), 7),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 7),
    **dict.fromkeys(("axes.labelsize", "figure.labelsize"), 8),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad", "axes.titlepad", "axes.labelpad"), 2),
    **dict.fromkeys(("axes.linewidth", "grid.linewidth", "hatch.linewidth"), 0.5),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "grid.color": "0.9",
    "font.family": FONT,
    # Names from users' files may hold dollar signs.
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


@contextmanager
def paper_style(name: str) -> Iterator[None]:
    """Whatever the user's matplotlibrc says."""
    defaults = {key: value for key, value in dict.items(rcParamsDefault) if key != "backend"}
    settings: Any = defaults | sns.axes_style("whitegrid") | _RC
    with rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", message="constrained_layout not applied|Glyph")
        yield
    messages = " ".join(str(each.message) for each in caught)
    if "constrained_layout" in messages:
        log.warning("Figure %s is too narrow for its labels. Give it a greater `width`.", name)
    if "Glyph" in messages:
        log.warning("Figure %s has characters that its font lacks. Its CSV file has them.", name)


def rendered(figure: Figure, footer: Sequence[str]) -> dict[str, bytes]:
    """By suffix. The footer's lines stand in the figure, so that they travel with it."""
    explain(figure, notes=footer)
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=PNG_DPI)
    # Laying out again would take as long as drawing.
    figure.set_layout_engine("none")
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {".png": png.getvalue(), ".pdf": pdf.getvalue()}


def inches_for(labels: Sequence[str]) -> float:
    return _CHARACTER_INCHES * max(map(len, labels), default=0)


def fitting(width: float | None, crowded: bool = False) -> float:
    return width or (PAGE_INCHES if crowded else COLUMN_INCHES)


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def one_panel(width: float | None, height: float = 2.1) -> tuple[Figure, Axes]:
    width = fitting(width)
    figure = new_figure(width, height * (width / COLUMN_INCHES) ** 0.5)
    return figure, figure.subplots()


def add_panels(
    figure: Figure, count: int, columns: int, heights: Sequence[float] | None = None
) -> list[Axes]:
    """Row by row, and the last may be short. `heights` are the rows' ratios."""
    rows = -(-count // columns)
    panels = list(figure.subplots(rows, columns, squeeze=False, height_ratios=heights).ravel())
    for panel in panels[count:]:
        panel.remove()
    return panels[:count]


def panel_grid(
    titles: Sequence[str], width: float | None, xlabel: str, ylabel: str
) -> tuple[Figure, list[Axes]]:
    width = fitting(width, crowded=len(titles) > 8)
    columns = max(1, min(len(titles), int(width / 1.35)))
    rows = -(-len(titles) // columns)
    # A title is centred on its panel, which the ticks' labels push to the right.
    titles = wrapped_titles(titles, (width - 0.2) / columns - 0.3)
    height = min(1.9, 0.72 * width / columns + 0.1 * (columns > 3))
    # So that many rows still leave room for a caption on the page.
    height = min(height, max(_PANELS_INCHES / rows, 0.85))
    starts = range(0, len(titles), columns)
    more_lines = sum(max(each.count("\n") for each in titles[n : n + columns]) for n in starts)
    figure = new_figure(width, 0.2 + rows * height + more_lines * LINE_INCHES)
    panels = add_panels(figure, len(titles), columns)
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
    for panel in panels[-columns:]:
        panel.set_xlabel(xlabel)
    if rows > 1:
        figure.supylabel(ylabel)
    else:
        panels[0].set_ylabel(ylabel)
    return figure, panels


def listing(
    labels: Sequence[str], width: float | None, xlabel: str, row_inches: float = ROW_INCHES
) -> tuple[Figure, list[tuple[Axes, slice]]]:
    """A row for each label, at the height of its number. Long lists run on in a second panel."""
    long = len(labels) * row_inches > _MOST_ROWS_IN_A_COLUMN * ROW_INCHES
    width = fitting(width, crowded=long)
    count = 2 if long and width > 5 else 1
    each = -(-len(labels) // count)
    figure = new_figure(width, 0.55 + max(each, 3) * row_inches)
    panels = []
    for number, panel in enumerate(figure.subplots(1, count, sharex=True, squeeze=False)[0]):
        span = slice(number * each, (number + 1) * each)
        panel.set_yticks(range(len(labels))[span], labels[span], size=SMALL + (each < 25))
        panel.set(ylim=(span.stop - 0.4, span.start - 0.6), xlabel=xlabel, ylabel=" ")
        panel.yaxis.label.set_visible(False)
        panels.append((panel, span))
    return figure, panels


def dots(panel: Axes, places: Any, values: pd.Series, bars: Sequence[Any], look: int) -> None:
    """Across a listing's panel, each with a bar from `bars[0]` to `bars[1]`."""
    colour = COLOURS[look % len(COLOURS)]
    panel.hlines(places, *bars, color=colour, linewidth=0.9)
    sns.scatterplot(
        x=values.to_numpy(float),
        y=np.asarray(places),
        color=colour,
        marker=MARKERS[look % len(MARKERS)],
        s=12,
        linewidth=0,
        zorder=3,
        ax=panel,
    )


def series_look(look: int, line: bool = True, marker: bool = True) -> dict[str, Any]:
    """Keywords for `plot`. Twelve series differ in colour, and 132 in colour or marker."""
    return {
        "color": COLOURS[look % len(COLOURS)],
        "marker": MARKERS[look % len(MARKERS)] if marker else "",
        "linestyle": DASHES[look % len(DASHES)] if line else "",
    }


def key(look: int, line: bool = False, marker: bool = True) -> Line2D:
    return Line2D([], [], **series_look(look, line, marker))


def band_key(colour: Any = GREY, alpha: float = 0.25) -> Patch:
    return Patch(color=colour, alpha=alpha, linewidth=0)


def rule_key(dashes: Any = "--") -> Line2D:
    return Line2D([], [], color=GREY, linestyle=dashes, linewidth=0.8)


def bar_key(colour: Any = GREY) -> Line2D:
    return Line2D([], [], color=colour, linewidth=0.9)


def upright_bar_key(colour: Any = GREY) -> Line2D:
    return Line2D([], [], color=colour, marker="|", markersize=6, linestyle="")


def plain(value: float) -> str:
    if value <= 0 or 1e-3 <= value < 1e4:
        return f"{value:.4g}"
    digits, power = f"{value:.2e}".split("e")
    factor = f"{float(digits):g}×" * (float(digits) != 1)
    return f"{factor}10{str(int(power)).translate(_SUPERSCRIPT)}"


def times(value: float) -> str:
    return f"{plain(value)}×"


def log_ticks(axis: Axis, text: Any = plain, most: int = 5) -> None:
    """For an axis whose limits are set. The usual labels are written as mathematics."""
    low, high = sorted(axis.get_view_interval())
    if high < 3.5 * low:
        axis.set_major_locator(MaxNLocator(most - 1, steps=[1, 2, 5, 10]))
    else:
        decades = np.log10(high / low)
        steps = (1, 2, 5) if 3 * decades < most else (1, 3) if 2 * decades < most else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=most + 1 if steps == (1,) else 99))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: text(value)))


def ratio_axis(panel: Axes, greatest: float, least: float = 1) -> None:
    """Across, for times over the best, with a line at 1."""
    low, high = min(least, 1), max(greatest, 1.2)
    margin = (high / low) ** 0.04
    panel.set(xscale="log", xlim=(low / margin, high * margin))
    log_ticks(panel.xaxis, times)
    panel.axvline(1, color=GREY, linewidth=0.7)
