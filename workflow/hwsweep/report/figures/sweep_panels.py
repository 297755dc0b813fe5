"""What the figures of applications share: a panel for each region and size."""

from collections.abc import Callable, Sequence
from textwrap import wrap
from typing import Literal

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from hwsweep.dataset.imported import PARTIAL
from hwsweep.report.applications import NO_SIZE, Sweep
from hwsweep.report.figures import style
from hwsweep.report.selection import SHOWN

_LINE_INCHES = 0.107


def stacked(
    sweeps: Sequence[Sweep], out_of: int, numbers: Callable[[Sweep], pd.DataFrame]
) -> pd.DataFrame:
    """Each one's numbers, after its region and size."""
    tables = {
        (each.region, each.size): numbers(each).assign(
            **{PARTIAL: each.is_partial}, disturbed=each.rows["disturbed"].any()
        )
        for each in sweeps
    }
    table = pd.concat(tables, names=["region", "size"]).reset_index(["region", "size"])
    if len(sweeps) < out_of:
        table[SHOWN] = (
            f"{len(sweeps)} of {out_of:,} sweeps: the largest size of the longest regions"
        )
    return table


def sweeps_in(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in table.groupby(["region", "size"], sort=False)]


def sweep_name(region: str, size: str) -> str:
    return region + f", {size}" * (size not in NO_SIZE)


def headings(sweeps: Sequence[pd.DataFrame], longest: int = 90) -> list[str]:
    names = (sweep_name(*rows[["region", "size"]].iloc[0]) for rows in sweeps)
    return [
        name + " (part)" * bool(rows[PARTIAL].any())
        for name, rows in zip(style.distinct(names, longest), sweeps, strict=True)
    ]


def part_note(table: pd.DataFrame) -> str:
    return "(part): only some of the configurations were timed." * bool(table[PARTIAL].any())


def panels_with_notes(
    sweeps: Sequence[pd.DataFrame], notes: Sequence[Sequence[str]], width: float | None
) -> tuple[Figure, list[Axes]]:
    """Each sweep's notes stand between its heading and its panel, on up to two lines each."""
    width = style.fitting(width, crowded=len(sweeps) > 2)
    columns = max(1, min(len(sweeps), int(width / (1.7 if len(sweeps) > 6 else 2.2))))
    rows = -(-len(sweeps) // columns)
    columns = -(-len(sweeps) // rows)
    longest = int((width / columns - 0.5) / 0.052)
    texts = [
        [line for note in each for line in wrap(note, longest, max_lines=2, placeholder="…")]
        for each in notes
    ]
    lines = max(map(len, texts))
    titles = [style.wrapped(each, width / columns - 0.55) for each in headings(sweeps)]
    height = min(2.1 if rows == 1 else 1.7, 0.85 * width / columns) + _LINE_INCHES * lines
    height += style.LINE_INCHES * max(title.count("\n") for title in titles)
    figure = style.new_figure(width, rows * height)
    panels = style.add_panels(figure, len(sweeps), columns)
    for panel, title, text in zip(panels, titles, texts, strict=True):
        panel.set_title(title, loc="left", pad=3 + 72 * _LINE_INCHES * lines)
        note = panel.annotate(
            "\n".join(text),
            (0, 1),
            (0, 2),
            xycoords="axes fraction",
            textcoords="offset points",
            va="bottom",
            size=style.SMALL,
            color="0.25",
        )
        note.set_in_layout(False)
    return figure, panels


def value_axis(panel: Axes, which: Literal["x", "y"], values: pd.Series) -> None:
    """Logarithmic where the values span much, so that those near the best stay apart."""
    axis, low, high = getattr(panel, f"{which}axis"), values.min(), values.max()
    text = _with_prefix if max(abs(low), abs(high)) >= 1e4 else "{:.6g}".format
    if low > 0 and high > 4 * low:
        margin = (high / low) ** 0.11
        panel.set(**{f"{which}scale": "log", f"{which}lim": (low / margin, high * margin)})
        style.log_ticks(axis, text, most=5)
    else:
        panel.locator_params(which, nbins=4)
        panel.set(**{f"{which}margin": 0.1})
        axis.set_major_formatter(lambda value, _: text(value))


def _with_prefix(value: float) -> str:
    """Such as 37.5k, since a small panel has no room for a power of ten."""
    return EngFormatter(sep="")(float(f"{value:.6g}")) if abs(value) >= 1e3 else f"{value:.6g}"
