"""The best configurations of applications, for the page and for a paper."""

from typing import NamedTuple

import pandas as pd

from hwsweep.report.applications import VALUE, Sweep, applications, chosen
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import amount
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import Objective, objective_named

_NEEDS = "It needs a program's whole run, or imported rows with ranks or a metric."
_NEEDS_ROUNDS = "It needs two or more configurations of an application, in two rounds or more."
_MOST_SWEEPS, _MOST_TIES = 200, 12
# Where there are many sweeps, each names fewer of its ties.
_TIES_IN_ALL, _FEWEST_TIES = 40, 3


class Entry(NamedTuple):
    sweep: Sweep
    # The rows below the best, each with the reason why it is there.
    rivals: list[tuple[str, pd.Series]]
    more_ties: int


class BestTable(NamedTuple):
    objective: Objective
    # Those that are not the objective.
    metrics: list[Objective]
    entries: list[Entry]


def best_tables(results: PlatformResults) -> tuple[list[BestTable], int]:
    """Regions with the same columns share a table. The number is of the sweeps left out."""
    sweeps, metrics = applications(results), dict[str, dict[str, None]]()
    for sweep in sweeps[:_MOST_SWEEPS]:
        others = (name for name in sweep.metrics if name != sweep.objective.metric)
        metrics.setdefault(sweep.region, {}).update(dict.fromkeys(others))
    tables: dict[tuple[str, ...], BestTable] = {}
    for sweep in sweeps[:_MOST_SWEEPS]:
        names = metrics[sweep.region]
        empty = BestTable(sweep.objective, [objective_named(f"min:{n}") for n in names], [])
        most = min(_MOST_TIES, max(_TIES_IN_ALL // len(sweeps), _FEWEST_TIES))
        tables.setdefault((sweep.objective.name, *names), empty).entries.append(_entry(sweep, most))
    return list(tables.values()), len(sweeps[_MOST_SWEEPS:])


def _entry(sweep: Sweep, most: int) -> Entry:
    if len(sweep.worked) < 2:
        return Entry(sweep, [], 0)
    word, alike = ("equal", sweep.equals) if sweep.ties is None else ("tied", sweep.ties)
    tied = list(alike.index)
    tags = {label: [word] for label in tied[:most]}
    tags = tags or {label: ["next best"] for label in sweep.worked.index[1:2]}
    for label in sweep.default.index.difference(sweep.worked.index[:1]):
        tags.setdefault(label, [word] * (label in tied)).append("the default")
    rivals = [(", ".join(words), sweep.worked.loc[label]) for label, words in tags.items()]
    return Entry(sweep, rivals, len(set(tied) - set(tags)))


def ties(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    """Each best configuration and all that tie with it, however many they are."""
    tested = (s for s in applications(results) if len(s.worked) > 1 and s.ties is not None)
    rows = (
        {
            "Region": sweep.region,
            "Size": sweep.size,
            "Configuration": sweep.name(row),
            "By": sweep.objective.best,
            "Value": amount(row[VALUE], sweep.objective.unit),
            "Time (s)": row["time_s"],
        }
        for sweep in chosen(tested, choice, _NEEDS_ROUNDS)
        for _, row in pd.concat([sweep.worked[:1], sweep.ties]).iterrows()
    )
    return pd.DataFrame(rows)


def best(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    sweeps = chosen((each for each in applications(results) if len(each.worked)), choice, _NEEDS)
    rows = (
        {
            "Region": sweep.region,
            "Size": sweep.size,
            "Best": sweep.name(sweep.best) + " (partial sweep)" * sweep.is_partial,
            "By": sweep.objective.best,
            "Value": amount(sweep.best[VALUE], sweep.objective.unit),
            "Time (s)": sweep.best["time_s"],
            "Gain": sweep.gain_over(sweep.worked[VALUE].median()),
            "Tied": None if sweep.ties is None else len(sweep.ties),
            "Tried": sweep.tried,
        }
        for sweep in sweeps
    )
    return pd.DataFrame(rows).astype({"Tied": "Int64", "Time (s)": float})
