"""Each parameter's effect on an application's objective, with the others held fixed."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hwsweep.report.applications import VALUE, Sweep, chosen, readable, with_named_parts
from hwsweep.report.contrasts import CONFOUNDED, MODEL, ONE_PAIR, PAIRS, REFERENCE, contrasts
from hwsweep.report.figures import style
from hwsweep.report.figures.sweep_panels import headings, part_note, stacked, sweeps_in
from hwsweep.report.results import PlatformResults
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import PI, objective_named

_NEEDS = "It needs configurations of an application that differ in more than their cores."
_MOST_SWEEPS, _MOST_PARAMETERS, _MOST_VALUES = 12, 12, 7
_LOOKS = {REFERENCE: 6, PAIRS: 0, ONE_PAIR: 2, MODEL: 1}
_KEYS = {REFERENCE: "reference", PAIRS: "median of pairs", ONE_PAIR: "one pair", MODEL: "fitted"}
_BARS = {PAIRS: "range of the pairs that differ only in this value", MODEL: "95% interval"}
_CONFOUNDED = "“not separable”: the runs cannot separate this value's effect from another's."


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    sweeps = chosen(filter(has_effects, with_named_parts(results, choice)), choice, _NEEDS)
    return stacked(readable(sweeps, _MOST_SWEEPS), len(sweeps), effects)


def has_effects(sweep: Sweep) -> bool:
    """Where only the cores vary, the figures by cores say the same of time or a metric."""
    is_curve = len(sweep.varied) == 1 and sweep.varied[0] in sweep.core_columns
    is_drawn = is_curve and sweep.objective != PI and sweep.worked["time_s"].notna().all()
    return len(sweep.worked) > 1 and not is_drawn


def effects(sweep: Sweep) -> pd.DataFrame:
    """The parameter that matters most comes first, and its values are in their own order."""
    rows, values = sweep.worked, sweep.worked[VALUE].to_numpy(float)
    outcomes = np.log(values) if sweep.is_positive else values
    found = pd.DataFrame(contrasts(rows[sweep.varied], outcomes))
    # A fitted effect counts only as far as its interval is sure of.
    sure = found["effect"].mask(found["method"] == MODEL, np.clip(0, found["low"], found["high"]))
    extents = sure.groupby(found["parameters"], sort=False).agg(lambda s: s.max() - s.min())
    tables = []
    for names in extents.sort_values(ascending=False, kind="stable").index:
        some = found[found["parameters"] == names]
        given = rows.iloc[some["row"]][list(names)].set_axis(some.index)
        given = given.sort_values(list(names), key=_as_numbers)
        settings = [sweep.name(row, names) for _, row in given.astype(object).iterrows()]
        parameter = ", ".join(name.partition(".")[2] for name in names)
        tables.append(some.loc[given.index].assign(parameter=parameter, setting=settings))
    table = pd.concat(tables)
    if sweep.is_positive:
        table[["effect", "low", "high"]] = np.exp(table[["effect", "low", "high"]].astype(float))
    return table[["parameter", "setting", "effect", "low", "high", "method", "pairs"]].assign(
        objective=sweep.objective.name, scale="ratio" if sweep.is_positive else "difference"
    )


def has_pairs(table: pd.DataFrame) -> bool:
    return any(table["method"] == PAIRS)


def has_fits(table: pd.DataFrame) -> bool:
    return any(table["method"] == MODEL)


def _as_numbers(values: pd.Series) -> pd.Series:
    """Numbers are text where another region's parameter of that name is."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.notna().all() else values


def _few(values: pd.DataFrame) -> pd.DataFrame:
    """Of many values: the reference, the extremes, and others at even steps."""
    if len(values) <= _MOST_VALUES:
        return values
    marked = [*values.index[values["method"] == REFERENCE]]
    marked += [values["effect"].idxmin(), values["effect"].idxmax()]
    steps = np.linspace(0, len(values) - 1, _MOST_VALUES - len(set(marked))).round().astype(int)
    return values[values.index.isin([*marked, *values.index[steps]])]


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    sweeps = []
    for rows in sweeps_in(table):
        parameters = [_few(values) for _, values in rows.groupby("parameter", sort=False)]
        sweeps.append(pd.concat(parameters[:_MOST_PARAMETERS]))
    width = style.fitting(width, crowded=len(sweeps) > 2)
    needed = 1.4 + min(style.inches_for(list(table["setting"])), 1.8)
    columns = max(1, min(len(sweeps), int(width / needed)))
    lines = [max(map(len, sweeps[n : n + columns])) for n in range(0, len(sweeps), columns)]
    room = width / columns - needed + 1.3
    titles = [style.wrapped(each, max(room, 1.3)) for each in headings(sweeps)]
    around = 0.67 + style.LINE_INCHES * max(title.count("\n") for title in titles)
    figure = style.new_figure(width, around * len(lines) + style.ROW_INCHES * sum(lines))
    panels = style.add_panels(figure, len(sweeps), columns, lines)
    for place, (panel, rows) in enumerate(zip(panels, sweeps, strict=True)):
        _panel(panel, rows, lines[place // columns])
        panel.set_title(titles[place], loc="right")
    methods = [name for name in _KEYS if name in set(table["method"])]
    style.legend(figure, [(_KEYS[name], style.key(_LOOKS[name])) for name in methods])
    bars = [
        (text, style.bar_key(style.COLOURS[_LOOKS[n]])) for n, text in _BARS.items() if n in methods
    ]
    drawn = sum(map(len, sweeps))
    notes = [_CONFOUNDED * any(table["method"] == CONFOUNDED), part_note(table)]
    notes += [f"{drawn:,} of {len(table):,} values are drawn."] * (drawn < len(table))
    style.explain(figure, bars, notes)
    return figure


def _panel(panel: Axes, rows: pd.DataFrame, lines: int) -> None:
    rows, objective = rows.reset_index(drop=True), objective_named(rows["objective"].iloc[0])
    for method, some in rows[rows["method"] != CONFOUNDED].groupby("method"):
        style.dots(panel, some.index, some["effect"], (some["low"], some["high"]), _LOOKS[method])
    for place in rows.index[rows["method"] == CONFOUNDED]:
        where: Any = {"transform": panel.get_yaxis_transform(), "ha": "center", "va": "center"}
        box = {"color": "white", "linewidth": 0, "pad": 0}
        panel.text(0.5, place, "not separable", size=style.SMALL, color="0.3", bbox=box, **where)
    for place in rows.index[rows["parameter"] != rows["parameter"].shift()][1:]:
        panel.axhline(place - 0.5, color="0.6", linewidth=0.5)
    if is_ratio := rows["scale"].iloc[0] == "ratio":
        # A wide interval may run off the panel, but may not squeeze the effects together.
        least = max(rows["low"].min(), rows["effect"].min() / 3)
        style.ratio_axis(panel, min(rows["high"].max(), rows["effect"].max() * 3), least)
        style.log_ticks(panel.xaxis, style.times, most=4)
    else:
        panel.axvline(0, color=style.GREY, linewidth=0.7)
        panel.xaxis.set_major_locator(MaxNLocator(4))
    relation = "relative to the reference" if is_ratio else "minus the reference's"
    better = "higher" if objective.is_max else "lower"
    panel.set_xlabel(
        f"{style.shortened(objective.title, 24)} ({better} is better),\n{relation}", size=7
    )
    panel.set_yticks(rows.index, style.distinct(rows["setting"], 30), size=style.SMALL)
    panel.set(ylim=(lines - 0.5, -0.5), ylabel="")
    panel.grid(False, axis="y")
