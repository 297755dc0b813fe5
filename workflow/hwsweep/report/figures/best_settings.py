"""The best thread count, affinity and schedule of each region and size, with their ties."""

import pandas as pd

from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.labels import AFFINITY, SCHEDULE, setting_name
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import (
    NothingToShow,
    at_most,
    chosen_rows,
    longest_regions,
    with_size_ranks,
)
from hwsweep.store.schema import PARAM
from hwsweep.study.figures import Choice
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import PI, objective_named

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


def objectives(results: PlatformResults, table: pd.DataFrame) -> str:
    """What the best thread counts of a figure's regions are best at."""
    names = results.labels["objective"][results.labels["region"].isin(table["region"])].unique()
    found = [objective_named(name) for name in sorted(names)]
    bests = " or ".join(each.best for each in found) + ", by region" * (len(found) > 1)
    formula = " Pi is proportional to threads × time²." * (PI in found)
    return f"Best thread count: {bests}.{formula}" if found else ""


def label_rule(results: PlatformResults, table: pd.DataFrame) -> str:
    """For where no caption says under which setting the thread counts are compared."""
    rule = objectives(results, table.rename(columns={"Region": "region"}))
    by_time = any(not objective_named(name).metric for name in results.labels["objective"].unique())
    if by_time and results.dataset.settings > 1:
        rule += " Counts are compared with close affinity and the static schedule, if timed."
        rule += " Another schedule may favour another count."
    return rule
