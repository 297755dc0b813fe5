"""Applications' sweeps, ranked by their objective: programs' whole runs, or imports like them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from hwsweep.dataset.calls import ROUND_TOTALS, in_all_calls
from hwsweep.dataset.costs import (
    ROUNDING,
    ROUNDS,
    best_of,
    count_near_best,
    round_values,
    ties_of,
    with_value,
)
from hwsweep.dataset.fastest import RANKS, openmp_name
from hwsweep.dataset.imported import PARTIAL, SPACE
from hwsweep.dataset.labels import AFFINITY, THREADS
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.regions.programs import RUN_SUFFIX
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow
from hwsweep.store.schema import CALLS, METRIC, PARAM, WORK
from hwsweep.study.figures import Choice
from hwsweep.study.grid import UNBOUND
from hwsweep.study.objectives import PI, TIME, Objective, metrics_in

VALUE = "value"
# Of an import without sizes, and of a program without them.
NO_SIZE = ("", "default")
_RANKS = re.compile(r"param\.((mpi)?_?(n|num)?_?(ranks|procs|processes|tasks)|np)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Sweep:
    """One region at one size."""

    region: str
    size: str
    objective: Objective
    # Every configuration that was tried.
    rows: pd.DataFrame
    significance: float
    # Whether the dataset labels it as an OpenMP region, which has figures of its own.
    is_openmp: bool = False

    @property
    def title(self) -> str:
        return sweep_title(self.region, self.size)

    @cached_property
    def varied(self) -> list[str]:
        """The columns of the parameters that are not constant."""
        parameters = (name for name in self.rows if name.startswith(PARAM))
        return [name for name in parameters if self.rows[name].nunique(dropna=False) > 1]

    @cached_property
    def worked(self) -> pd.DataFrame:
        """The best first. The objective's value is in the column VALUE."""
        rows = with_value(self.objective, self.rows)
        # Beside another region's nulls, whole numbers have become floats.
        rows = rows.assign(**rows[self.varied].convert_dtypes(), value=self.objective.value(rows))
        # An OpenMP region's label knows the thread count, whatever an import calls it.
        ours = {n: THREADS for n in self.core_columns if self.is_openmp and openmp_name(n)}
        return rows.loc[ranked(rows.rename(columns=ours), self.objective).index]

    @property
    def best(self) -> pd.Series:
        return self.worked.iloc[0]

    @property
    def rounds(self) -> int:
        """Of the best."""
        return len(round_values(self.objective, self.worked[:1])[0])

    @cached_property
    def ties(self) -> pd.DataFrame | None:
        """The others that are not significantly worse. None without the rounds to test that."""
        if self.rounds < 2:
            return None
        return self.worked[ties_of(self.objective, self.worked, 0, self.significance)].iloc[1:]

    @property
    def equals(self) -> pd.DataFrame:
        """The others with the best's very value, as a coarse meter or a count gives."""
        return self.worked[same_as(self.worked[VALUE], self.best[VALUE])].iloc[1:]

    @property
    def near_best(self) -> int:
        return count_near_best(self.objective, self.worked[VALUE].to_numpy(float), 0)

    @property
    def default(self) -> pd.DataFrame:
        """The run with OpenMP's defaults, if there was one beside bound ones."""
        unbound = self.worked[self.worked.reindex(columns=[AFFINITY])[AFFINITY].isin([UNBOUND])]
        return unbound if len(unbound) == 1 and len(self.worked) > 1 else unbound[:0]

    @property
    def metrics(self) -> list[str]:
        return metrics_in(self.worked.dropna(axis=1, how="all"))

    @property
    def failures(self) -> dict[str, int]:
        """How many configurations have each status but ok."""
        counts = Counter(self.rows["status"])
        counts[f"ok but no {self.objective.title}"] = counts.pop("ok", 0) - len(self.worked)
        return {status: count for status, count in counts.most_common() if count}

    @property
    def total_s(self) -> float:
        """Of all its calls, in the fastest configuration."""
        calls = self.rows[CALLS].fillna(1) if CALLS in self.rows else 1
        return float(min((self.rows["time_s"] * calls).dropna(), default=0))

    @property
    def is_partial(self) -> bool:
        return PARTIAL in self.rows and bool(self.rows[PARTIAL].eq(True).any())

    @property
    def tried(self) -> str:
        """As in "12 of 96". An imported file does not say how large its space is."""
        space = self.rows[SPACE].max() if SPACE in self.rows else 0
        return f"{len(self.rows):,}" + (f" of {space:,.0f}" if space > len(self.rows) else "")

    @property
    def is_positive(self) -> bool:
        """Only then do ratios of the objective mean anything."""
        return bool((self.worked[VALUE] > 0).all())

    def gain_over(self, value: float) -> float:
        """How many times better than that the best is, or NaN if a ratio would mean nothing."""
        if not self.is_positive:
            return float("nan")
        return float((value / self.best[VALUE]) ** (-1 if self.objective.is_max else 1))

    @property
    def core_columns(self) -> list[str]:
        """Of its ranks and its threads, where it has them. Their product is the cores in use."""
        names = [name for name in self.rows if name.startswith(PARAM)]
        ranks = [name for name in names if _RANKS.fullmatch(name)]
        threads = [name for name in names if openmp_name(name) == THREADS]
        # A program's own parameter may have a name like ours.
        found = [
            ours if ours in like else like[0]
            for ours, like in ((RANKS, ranks), (THREADS, threads))
            if like
        ]
        return [n for n in found if (pd.to_numeric(self.rows[n], errors="coerce") >= 1).all()]

    def name(self, row: pd.Series, columns: Iterable[str] | None = None) -> str:
        """A configuration by its parameters, without those that are constant."""
        columns = self.varied if columns is None else columns
        return ", ".join(f"{name.removeprefix(PARAM)}={shown(row[name])}" for name in columns)


def sweep_title(region: str, size: str) -> str:
    return region if size in NO_SIZE else f"{region} at size {size}"


def same_as(values: pd.Series, other: float | pd.Series) -> pd.Series:
    return pd.Series(np.isclose(values, other, rtol=ROUNDING, atol=0), values.index)


def ranked(rows: pd.DataFrame, objective: Objective) -> pd.DataFrame:
    """The best first. Of those that differ only by rounding, that is the one the dataset takes."""
    order = objective.cost(rows).rank(method="first")
    if len(rows):
        order.iloc[best_of(objective, rows)] = 0
    return rows.loc[order.sort_values().index]


def shown(value: object) -> str:
    """A parameter's value. Quotes show where a list of flags ends, or that it is empty."""
    if pd.isna(value):
        return "none"
    return str(value) if re.fullmatch(r"[^\s,]+", str(value)) else f'"{value}"'


def _with_own_measures(results: PlatformResults) -> set[str]:
    """The regions that have an objective of their own, or metrics that could be one."""
    rows = results.configurations(METRIC)
    rows = rows.drop(columns=[METRIC + name for name in WORK], errors="ignore")
    measured = rows.filter(regex=f"^{METRIC}").notna().any(axis=1)
    return {*rows["region"][measured], *results.dataset.objectives}


@lru_cache(maxsize=1)
def all_sweeps(results: PlatformResults) -> list[Sweep]:
    """Those of `applications`, and those with metrics that are labelled as OpenMP regions are."""
    runs = {
        name for name in results.configurations()["region"].unique() if name.endswith(RUN_SUFFIX)
    }
    ranks = results.fastest.filter(regex=_RANKS).notna().any(axis=1)
    # The regions within a program have its ranks too.
    with_ranks = set(results.fastest["region"][ranks]) - set(results.dataset.application_regions)
    return _sweeps_of(results, runs | with_ranks | _with_own_measures(results))


def applications(results: PlatformResults) -> list[Sweep]:
    """By time or Pi, an OpenMP region's label is chosen in two steps, and not by one ranking."""
    return [each for each in all_sweeps(results) if not each.is_openmp or each.objective.metric]


def without_applications(table: pd.DataFrame, results: PlatformResults) -> pd.DataFrame:
    return table[~table["region"].isin({each.region for each in applications(results)})]


def by_time_alone(table: pd.DataFrame, results: PlatformResults) -> pd.DataFrame:
    """For the figures and tables of kernels, which know only time. They keep imports of nothing
    but times, so that exports of 0.1.0 are reproduced."""
    others = {*_with_own_measures(results), *results.dataset.application_regions}
    return table[~table["region"].isin(others)] if others and len(table) else table


def with_named_parts(results: PlatformResults, choice: Choice) -> list[Sweep]:
    """`applications`, and the regions within them if the figure selects regions."""
    sweeps = applications(results)
    parts = set(results.dataset.application_regions) - {each.region for each in sweeps}
    return sweeps + _sweeps_of(results, parts if choice.regions else set())


def _sweeps_of(results: PlatformResults, regions: set[str]) -> list[Sweep]:
    """Each region's sizes are in their order."""
    if not regions:
        return []
    columns = (
        PARAM,
        METRIC,
        ROUNDS,
        "round_times_s",
        ROUND_TOTALS,
        "status",
        "time_s",
        "working_set",
        CALLS,
        PARTIAL,
        SPACE,
    )
    table, found = results.configurations(*columns, "disturbed"), []
    for region, given in table[table["region"].isin(regions)].groupby("region", sort=False):
        objective = results.dataset.objective_of(region, TIME.name)
        # Other regions' parameters and metrics are null here.
        absent = [n for n in given if n.startswith((PARAM, METRIC)) and given[n].isna().all()]
        rows = in_all_calls(given.drop(columns=absent))
        if objective == PI:
            # Another region's parameter may have made text of these.
            rows = rows.assign(**rows.filter([THREADS, RANKS]).apply(pd.to_numeric))
        sizes = dict(list(rows.groupby("size")))
        is_openmp = region in results.dataset.openmp_regions
        found += [
            Sweep(region, size, objective, sizes[size], results.significance, is_openmp)
            for size in sizes_in_order(rows)
        ]
    return found


def chosen(sweeps: Iterable[Sweep], choice: Choice, needs: str) -> list[Sweep]:
    if not (sweeps := list(sweeps)):
        raise NothingToShow(needs)
    for selector, field in (("regions", "region"), ("sizes", "size")):
        sweeps = [each for each in sweeps if choice.admits(selector, getattr(each, field))]
        if not sweeps:
            raise NothingToShow(f"It needs data for the {selector} that `figures:` selects.")
    return sweeps


def readable(sweeps: Sequence[Sweep], most: int) -> list[Sweep]:
    """Of too many, each region's largest size; and of too many of those, the longest-running."""
    if len(sweeps) <= most:
        return list(sweeps)
    largest = list({each.region: each for each in sweeps}.values())
    longest = sorted(largest, key=lambda each: -each.total_s)[:most]
    return [each for each in largest if each in longest]
