"""Range checks and outliers. Nothing is deleted: what is set aside is counted by its reason."""

from dataclasses import dataclass

import numpy as np

from hwsweep.dataset.counters import (
    ACCESSES,
    USUAL_ACCESSES,
    cycles_among,
    is_percentage,
    is_rate,
    reference_among,
)
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.quality import KEPT, Quality
from hwsweep.dataset.statistics import Flags, Floats, Indices, Samples, medians, outliers
from hwsweep.store.counter_names import cpu_cycles_among, instructions_among
from hwsweep.study.config import Cleaning

OUTSIDE_GRID = "outside the config's grid"
NOT_READ = "not read"
NOT_REACHED = "the run did not reach the region"
SLOW_ROUND = "disturbed: its round took many times as long as another"
# Counters are not read in the same instant, so a bound may be passed by a little.
_SLACK = 1.05
_SLACK_COUNTS = 10
_CLOCK_RESOLUTION_S = 1e-8


@dataclass
class CountedGroup:
    """One group's rows that were kept. A value that was set aside is NaN."""

    rows: Indices
    counters: dict[str, Floats]
    # What its counts are divided by.
    reference: str | None


@dataclass
class Cleaned:
    # Per configuration: ok, or how it failed.
    status: list[str]
    # With the outliers in: a whole round may be one, and that disagreement must show.
    round_times: Floats
    with_outliers: Flags
    kept: Flags
    groups: list[CountedGroup]
    quality: Quality


def clean(executions: Executions, planned: Flags, settings: Cleaning) -> Cleaned:
    quality, kept = Quality(), np.ones(len(executions), bool)

    def set_aside(reason: str, rows: Flags | Indices) -> None:
        quality.rows[reason] += int(kept[rows].sum())
        kept[rows] = False

    set_aside(OUTSIDE_GRID, ~planned)
    status = _configuration_status(executions, planned)
    for name in executions.status.names:
        if name != "ok":
            set_aside(f"failed: {name}", executions.status.equals(name))
    # A run that was too slow once says nothing against the others. A wrong one does.
    broken = np.array([each not in ("ok", "timeout") for each in status])
    set_aside("its configuration failed in another execution", broken[executions.configuration])
    if executions.calls is not None:
        set_aside(NOT_REACHED, executions.calls == 0)
    timed = (executions.time_s > 0) & np.isfinite(executions.time_s)
    set_aside("zero, negative or no time", ~executions.may_lack_time & ~timed)

    groups = []
    for name in executions.group.names:
        rows = np.flatnonzero(kept & executions.group.equals(name))
        if len(rows) and (counters := executions.counters(name, rows)):
            groups.append(
                CountedGroup(rows, counters, reference_among(counters, bool(timed[rows].any())))
            )
            quality.negative.update({n: int((each < 0).sum()) for n, each in counters.items()})
            if cycles := cycles_among(counters):
                set_aside("zero or negative cycles", rows[counters[cycles] <= 0])
                # A GPU's cycles may be those of one multiprocessor, and its instructions of all.
                if cpu_cycles_among(counters) and (instructions := instructions_among(counters)):
                    too_many = counters[instructions] > settings.max_ipc * counters[cycles]
                    set_aside("impossible instructions per cycle", rows[too_many])
    round_times = executions.round_times(kept)
    slow = round_times > settings.max_round_ratio * np.fmin.reduce(round_times, axis=1)[:, None]
    if slow.any():
        set_aside(SLOW_ROUND, slow[executions.configuration, executions.round] & timed)
        round_times[slow] = np.nan

    samples = executions.repeats(slice(None))
    times = samples.matrix(np.where(kept, executions.time_s, np.nan))
    far = outliers(times, settings.outlier_threshold, _CLOCK_RESOLUTION_S)
    with_outliers = kept.copy()
    set_aside("time is an outlier", samples.column(far))
    quality.rows[KEPT] = int(kept.sum())

    for group in groups:
        remaining = kept[group.rows]
        group.rows = group.rows[remaining]
        group.counters = {name: values[remaining] for name, values in group.counters.items()}
        _clean_values(group.counters, executions.repeats(group.rows), settings, quality)
    return Cleaned(status, round_times, with_outliers, kept, groups, quality)


def _configuration_status(executions: Executions, planned: Flags) -> list[str]:
    status = ["ok"] * executions.count
    ok = executions.status.equals("ok")
    failed = np.flatnonzero(planned & ~ok & ~executions.simulated)
    if not executions.failures_stand:
        ran = np.isin(executions.configuration[failed], executions.configuration[ok])
        failed = failed[~ran | executions.status.equals("wrong_result")[failed]]
    if not len(failed):
        return status
    cell = executions.configuration * len(executions.group.names) + executions.group.codes
    execution = cell * (executions.repetition.max() + 1) + executions.repetition
    # A failure no longer stands once the same execution has succeeded, as under a longer cap.
    for row in failed[~np.isin(execution[failed], execution[ok])]:
        number = executions.configuration[row]
        if status[number] in ("ok", "timeout"):
            status[number] = executions.status.names[executions.status.codes[row]]
    return status


def _clean_values(
    counters: dict[str, Floats], samples: Samples, settings: Cleaning, quality: Quality
) -> None:
    def set_aside(name: str, reason: str, flags: Flags) -> None:
        quality.values[name][reason] += int(np.count_nonzero(flags))
        counters[name][flags] = np.nan

    for name, values in counters.items():
        set_aside(name, NOT_READ, ~np.isfinite(values))
        set_aside(name, "negative", values < 0)
        if is_percentage(name):
            set_aside(name, "far above 100%", values > 110)
    for name, values in counters.items():
        if (accesses := ACCESSES.get(name) or USUAL_ACCESSES.get(name)) and accesses in counters:
            too_many = values > _SLACK * counters[accesses] + _SLACK_COUNTS
            if name in USUAL_ACCESSES:
                excess = samples.matrix(values - counters[accesses])
                holds = medians(excess)[:, None] <= 0
                too_many &= samples.column(np.broadcast_to(holds, excess.shape))
            set_aside(name, "more misses than accesses", too_many)
    for name, values in counters.items():
        resolution = 0 if is_rate(name) else 1
        far = outliers(samples.matrix(values), settings.outlier_threshold, resolution)
        set_aside(name, "outlier", samples.column(far))
        quality.values[name][KEPT] += int(np.count_nonzero(~np.isnan(values)))
