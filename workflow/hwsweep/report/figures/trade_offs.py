"""Time against energy, or against the metric that is an application's objective."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hwsweep.dataset.costs import best_of
from hwsweep.report.applications import VALUE, Sweep, all_sweeps, chosen, readable, same_as
from hwsweep.report.figures import style
from hwsweep.report.figures.sweep_panels import (
    panels_with_notes,
    part_note,
    stacked,
    sweeps_in,
    value_axis,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import axis_title
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import ENERGY, Objective, objective_named

_NEEDS = "It needs the time and {} of two or more configurations of a region."
_MOST_SWEEPS = 16
LEAST_ENERGY = objective_named(f"min:{ENERGY}")


def numbers(results: PlatformResults, choice: Choice, of_energy: bool) -> pd.DataFrame:
    sweeps = (each for each in all_sweeps(results) if has_choice(each, of_energy))
    needs = _NEEDS.format("the energy" if of_energy else "a metric that is the objective")
    found = chosen(sweeps, choice, needs)
    return stacked(readable(found, _MOST_SWEEPS), len(found), partial(points, of_energy=of_energy))


def _against(sweep: Sweep, of_energy: bool) -> Objective:
    return LEAST_ENERGY if of_energy else sweep.objective


def _measured(sweep: Sweep, of_energy: bool) -> pd.DataFrame:
    rows = sweep.worked.assign(**{VALUE: _against(sweep, of_energy).value(sweep.worked)})
    return rows.dropna(subset=["time_s", VALUE])


def has_choice(sweep: Sweep, of_energy: bool) -> bool:
    # Energy has a figure of its own.
    if not of_energy and (not sweep.objective.metric or sweep.objective.name == LEAST_ENERGY.name):
        return False
    return len(_measured(sweep, of_energy)) > 1


def points(sweep: Sweep, of_energy: bool) -> pd.DataFrame:
    """The fastest first. One is on the front if every faster one is worse in the metric."""
    objective, rows = _against(sweep, of_energy), _measured(sweep, of_energy)
    best = rows.index[best_of(objective, rows)]
    rows = rows.assign(cost=objective.cost(rows)).sort_values(["time_s", "cost"], kind="stable")
    before = rows["cost"].cummin().shift(fill_value=np.inf)
    return pd.DataFrame(
        {
            "configuration": [sweep.name(row) for _, row in rows.iterrows()],
            "time_s": rows["time_s"],
            "objective": objective.name,
            VALUE: rows[VALUE],
            "is_fastest": rows.index == rows.index[0],
            "is_best": rows.index == best,
            "on_front": (rows["cost"] < before) & ~same_as(rows["cost"], before),
        }
    )


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    sweeps = sweeps_in(table)
    marks = {"is_fastest": ("△", "^", style.COLOURS[1]), "is_best": ("○", "o", "black")}
    notes = [
        [f"{sign} {rows['configuration'][rows[n]].iloc[0]}" for n, (sign, _, _) in marks.items()]
        for rows in sweeps
    ]
    figure, panels = panels_with_notes(sweeps, notes, width)
    looks: dict[str, Any] = {
        "others": {"marker": ".", "color": "0.6", "linestyle": "", "markersize": 3},
        "Pareto front": {"marker": "s", "color": style.COLOURS[0], "lw": 0.8, "markersize": 2.2},
    }
    rings: dict[str, Any] = {
        name: {"marker": marker, "color": colour, "mfc": "none", "ms": 7, "mew": 0.8, "ls": ""}
        for name, (_, marker, colour) in marks.items()
    }
    for panel, rows in zip(panels, sweeps, strict=True):
        for look, is_on_front in zip(looks.values(), (False, True), strict=True):
            some = rows[rows["on_front"] == is_on_front]
            panel.plot(some["time_s"], some[VALUE], drawstyle="steps-post", **look)
        for name, look in rings.items():
            panel.plot(rows["time_s"][rows[name]], rows[VALUE][rows[name]], **look)
        value_axis(panel, "x", rows["time_s"])
        value_axis(panel, "y", rows[VALUE])
        title = axis_title(objective_named(rows["objective"].iloc[0]))
        panel.set_xlabel("time (s)", size=7)
        panel.set_ylabel(style.wrapped(title, 1.15), size=7)
    bests = {objective_named(name).best for name in table["objective"]}
    best = bests.pop() if len(bests) == 1 else "best by its metric"
    keys = {"fastest": rings["is_fastest"], best: rings["is_best"]} | dict(reversed(looks.items()))
    if table["on_front"].all():
        del keys["others"]
    style.legend(figure, [(label, Line2D([], [], **look)) for label, look in keys.items()])
    style.explain(figure, notes=[part_note(table)])
    return figure
