"""The best configuration of every region and size, for the page's table and its first answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import pandas as pd

from hwsweep.dataset.columns import Columns
from hwsweep.dataset.labels import THREADS, UNKNOWN, setting_name
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.report.applications import (
    VALUE,
    Sweep,
    applications,
    sweep_title,
    without_applications,
)
from hwsweep.report.findings import holding, listed
from hwsweep.report.label_rivals import better_than, openmp_grids, timed, untuned
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted, duration
from hwsweep.study.objectives import TIME, Objective, objective_named

DEFAULT, MEDIAN = "the default", "the median configuration"
IN_THE_TABLE = "Take the best configuration of each region and size from the table below."
_NO_SETTING = setting_name(UNKNOWN, UNKNOWN, 0)
NOT_TESTED, NO_TIES = "not tested", "none"
# Of one platform. A browser sorts so many at once.
_MOST_ON_PAGE = 2000
_MOST_TIES_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    kind: Literal["openmp", "kernel", "application", "part of a program"]
    region: str
    size: str
    # 0 if it is not known.
    working_set_bytes: int = 0
    # Only OpenMP's settings have the thread count apart from the rest.
    threads: int | None = None
    setting: str
    objective: Objective
    value: float
    time_s: float
    # In speed, or for an application in its objective. NaN if there is nothing to compare with.
    gain: float
    gain_over: str
    # In words: what is not significantly worse.
    ties: str
    tags: Sequence[str]
    # The affinities and schedules that are best or tied with the best.
    good_settings: Sequence[str] = ()
    has_other_counts: bool = False
    # The sweep's label in words, if this is another pair that beats it.
    beats_label: str = ""

    @property
    def title(self) -> str:
        return sweep_title(self.region, self.size)

    @property
    def advice(self) -> str:
        team = counted(self.threads, "thread") if self.threads else ""
        return f"{' with '.join(filter(None, (team, self.setting)))} ({duration(self.time_s)})"


@lru_cache(maxsize=1)
def recommendations(results: PlatformResults) -> list[Recommendation]:
    """Each region's sizes are in their order."""
    whole = [_of_application(each) for each in applications(results) if len(each.worked)]
    labels = without_applications(results.labels, results)
    grids = dict(openmp_grids(results)) if len(labels) else {}
    return [
        *whole,
        *(_of_sweep(row, grids.get((row.region, row.size)), results) for row in _in_order(labels)),
        *(
            _of_fastest(row, results)
            for row in _in_order(without_applications(results.fastest, results))
        ),
    ]


def on_page(results: PlatformResults) -> tuple[list[Recommendation], int]:
    """Of too many, those of the regions that take the most time; and how many are left out."""
    every = recommendations(results)
    if len(every) <= _MOST_ON_PAGE:
        return every, 0
    longest = results.dataset.longest_first(dict.fromkeys(each.region for each in every))
    places = {region: place for place, region in enumerate(longest)}
    ranked = sorted(every, key=lambda each: places[each.region])
    return ranked[:_MOST_ON_PAGE], len(every) - _MOST_ON_PAGE


def greatest_gain(best: Sequence[Recommendation]) -> str:
    most = max(best, key=lambda each: each.gain)
    return f"The greatest gain is {most.gain:.2f}×, for {most.title}." if most.gain > 1.005 else ""


def _in_order(table: pd.DataFrame) -> Iterator[Any]:
    for _, rows in table.groupby("region", sort=False):
        by_size = {row.size: row for row in rows.itertuples()}
        yield from map(by_size.get, sizes_in_order(rows) if len(rows) > 1 else by_size)


def _of_sweep(row: Any, grid: Columns | None, results: PlatformResults) -> Recommendation:
    """Its label, or the pair that beats it."""
    label = _of_label(row, grid, results.dataset.settings)
    if not grid or label.objective.metric:
        return label
    if not (better := better_than(row, grid, label.objective, results.significance)):
        return label
    gain = row.gain_over_default * row.time_s / better.time_s
    pair = row._replace(**better._asdict(), gain_over_default=gain)
    return replace(_of_label(pair, grid, results.dataset.settings), beats_label=label.advice)


def _of_label(row: Any, grid: Columns | None, settings: int) -> Recommendation:
    setting = setting_name(row.affinity, row.schedule, row.chunk)
    gain, over, objective = row.gain_over_default, DEFAULT, objective_named(row.objective)
    if pd.isna(gain) and grid:
        # Imported files seldom have a run with the defaults.
        over, time_s = untuned(grid)
        gain = time_s / row.time_s
    return Recommendation(
        kind="openmp",
        region=row.region,
        size=row.size,
        working_set_bytes=0 if pd.isna(row.working_set_bytes) else row.working_set_bytes,
        threads=row.threads,
        setting="" if setting == _NO_SETTING else setting,
        objective=objective,
        value=row.objective_value,
        time_s=row.time_s,
        gain=gain,
        gain_over=over,
        ties=_tied_with(row, setting, settings) if row.rounds > 1 else NOT_TESTED,
        tags=holding(
            (row.capped, "time cap"),
            (row.failed_configurations, f"{row.failed_configurations:,} failed"),
            (row.disturbed, "disturbed"),
            (row.partial, "partial sweep"),
        ),
        has_other_counts=bool(grid and len(set(timed(grid)[THREADS])) > 1),
        # With one round no setting is known to be worse, which is no reason to recommend it.
        good_settings=row.tied_settings.split("; ") if row.rounds > 1 else [setting],
    )


def _tied_with(row: Any, setting: str, settings: int) -> str:
    counts = [each for each in row.tied_threads.split() if each != str(row.threads)]
    others = [each for each in row.tied_settings.split("; ") if each != setting]
    threads = f"{listed(counts)} thread{'s' * (counts != ['1'])}"
    if len(counts) > _MOST_TIES_NAMED:
        threads = f"{len(counts)} other counts, from {counts[0]} to {counts[-1]} threads"
    named = "; ".join(others)
    if len(others) > _MOST_TIES_NAMED:
        named = f"{len(others)} other settings"
    if len(others) + 1 == settings > 2:
        named = "any setting"
    return "; ".join(holding((counts, threads), (others, named))) or NO_TIES


def _of_fastest(row: Any, results: PlatformResults) -> Recommendation:
    is_part = row.region in results.dataset.application_regions
    return Recommendation(
        kind="part of a program" if is_part else "kernel",
        region=row.region,
        size=row.size,
        setting=row.configuration,
        objective=TIME,
        value=row.time_s,
        time_s=row.time_s,
        gain=row.gain_over_median,
        gain_over=MEDIAN,
        ties=_others(row.tied, row.near_best, f"{row.configurations:,}"),
        tags=holding(
            (row.failed_configurations, f"{row.failed_configurations:,} failed"),
            (row.partial, "partial sweep"),
        ),
    )


def _of_application(sweep: Sweep) -> Recommendation:
    has_default, failed = len(sweep.default), len(sweep.rows) - len(sweep.worked)
    rivals = sweep.default if has_default else sweep.worked
    tied = None if sweep.ties is None else len(sweep.ties)
    return Recommendation(
        kind="application",
        region=sweep.region,
        size=sweep.size,
        setting=sweep.name(sweep.best) or "the only one",
        objective=sweep.objective,
        value=sweep.best[VALUE],
        time_s=sweep.best["time_s"],
        gain=sweep.gain_over(rivals[VALUE].median()) if len(sweep.worked) > 1 else float("nan"),
        gain_over=DEFAULT if has_default else MEDIAN,
        ties=_others(tied, sweep.near_best if sweep.is_positive else 0, f"{len(sweep.rows):,}"),
        tags=holding(
            (failed, f"{failed:,} failed"),
            (sweep.rows["disturbed"].any(), "disturbed"),
            (sweep.is_partial, "partial sweep"),
        ),
    )


def _others(tied: int | None, near: int, tried: str) -> str:
    if not pd.isna(tied):
        return f"{tied:,} more of {tried}" if tied else f"none of {tried}"
    return NOT_TESTED + f"; {near:,} more of {tried} within {NEAR_BEST - 1:.0%}" * bool(near)
