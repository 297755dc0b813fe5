"""One shard's executions, summarised per configuration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hwsweep.dataset.calls import ROUND_TOTALS
from hwsweep.dataset.cleaning import Cleaned, clean
from hwsweep.dataset.costs import ROUNDS
from hwsweep.dataset.counters import TIME, is_rate
from hwsweep.dataset.executions import BUSIEST, Executions
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.signatures import signatures
from hwsweep.dataset.statistics import Flags, Floats, Samples, medians, sizes, variation
from hwsweep.store.schema import CALLS, COUNTER, METRIC
from hwsweep.study.config import QUIET_CPUS, ROUND_RATIO, Cleaning

# Prefix of the columns that hold a coefficient of variation.
CV = "cv."


@dataclass(frozen=True)
class ShardSummary:
    # With a value for each configuration. A data frame would be a third of a small shard's time.
    columns: dict[str, Any]
    signatures: pa.Table
    quality: Quality
    # Each counter with what it was divided by, which is "" for nothing.
    references: set[tuple[str, str]]

    @property
    def configurations(self) -> pd.DataFrame:
        """A copy of the columns."""
        return pd.DataFrame(self.columns)

    def set_all(self, name: str, value: object) -> None:
        self.columns[name] = [value] * len(self.columns["status"])


def summarise_shard(
    executions: Executions, planned: Flags, counters: Sequence[str], settings: Cleaning
) -> ShardSummary:
    cleaned = clean(executions, planned, settings)
    columns = _times(executions, cleaned) | _metrics(executions, cleaned)
    columns = {**executions.parameters, **columns, **_counts(executions, cleaned)}
    in_plan = np.bincount(executions.configuration[planned], minlength=executions.count) > 0
    if not in_plan.all():
        columns = dict(pd.DataFrame(columns)[in_plan].reset_index(drop=True).items())
    references = {
        (name, "" if is_rate(name) else group.reference or "")
        for group in cleaned.groups
        for name in group.counters
    }
    merged = signatures(executions, cleaned, counters)
    return ShardSummary(columns, merged, cleaned.quality, references)


def _times(executions: Executions, cleaned: Cleaned) -> dict[str, object]:
    count, configuration = len(cleaned.status), executions.configuration
    samples = Samples(configuration, count)
    times = samples.matrix(np.where(cleaned.kept, executions.time_s, np.nan))
    busiest = np.full(count, np.nan)
    if executions.busiest_cycles is not None:
        busiest = medians(samples.matrix(np.where(cleaned.kept, executions.busiest_cycles, np.nan)))

    round_times = cleaned.round_times
    spread = np.where(
        sizes(round_times) > 1,
        np.fmax.reduce(round_times, axis=1) / np.fmin.reduce(round_times, axis=1),
        np.nan,
    )
    # Only raised limits under `cleaning:` let such rows through.
    loaded = configuration[cleaned.kept & (executions.other_load > QUIET_CPUS)]
    disturbed = (np.bincount(loaded, minlength=count) > 0) | (spread > ROUND_RATIO)

    ok = np.flatnonzero(executions.status.equals("ok"))[:1]
    working_set = next(iter(executions.values("working_set_bytes", ok)), 0)
    timeouts = np.flatnonzero(executions.status.equals("timeout") & ~executions.simulated)
    caps = np.full(count, np.nan)
    np.fmax.at(
        caps, configuration[timeouts], np.array(executions.values("timeout_s", timeouts), float)
    )
    return {
        "status": cleaned.status,
        "executions": sizes(times),
        "time_s": medians(times),
        BUSIEST: busiest,
        **{name: medians(samples.matrix(each)) for name, each in executions.transfers.items()},
        CV + TIME: variation(times),
        "round_times_s": [each[~np.isnan(each)] for each in round_times],
        "round_spread": spread,
        "disturbed": disturbed,
        "timeout_s": np.where(np.array(cleaned.status) == "timeout", caps, np.nan),
        "working_set_bytes": [working_set or 0] * count,
        "dimensions": [next(iter(executions.values("dimensions", ok)), "")] * count,
    }


def _metrics(executions: Executions, cleaned: Cleaned) -> dict[str, object]:
    """Calls and metrics, of the same executions as the time, so that they can be compared."""
    if executions.calls is None and not executions.metrics:
        return {}
    samples = Samples(executions.configuration, len(cleaned.status))

    def median(values: Floats, rows: Flags) -> Floats:
        return medians(samples.matrix(np.where(rows, values, np.nan)))

    columns: dict[str, object] = {}
    if executions.calls is not None:
        calls, unreached = median(executions.calls, cleaned.kept), executions.calls == 0
        columns[CALLS] = np.where(np.isnan(calls), median(executions.calls, unreached), calls)
        totals = executions.by_round(executions.time_s * executions.calls, cleaned.with_outliers)
        columns[ROUND_TOTALS] = [each[~np.isnan(each)] for each in totals]
    for name, given in executions.metrics.items():
        values = np.where(np.isfinite(given), given, np.nan)
        usual = median(values, cleaned.kept)
        # An autotuner measures a metric once, and it stands beside whichever time came first.
        columns[name] = np.where(np.isnan(usual), median(values, cleaned.with_outliers), usual)
        rounds = executions.by_round(values, cleaned.with_outliers)
        columns[ROUNDS + name.removeprefix(METRIC)] = [each[~np.isnan(each)] for each in rounds]
    return columns


def _counts(executions: Executions, cleaned: Cleaned) -> dict[str, Floats]:
    """Each counter's raw median and noise. Of several groups, the first that has it gives it."""
    columns: dict[str, Floats] = {}
    for group in cleaned.groups:
        samples = Samples(executions.configuration[group.rows], len(cleaned.status))
        for name, values in group.counters.items():
            matrix = samples.matrix(values)
            for column, found in (
                (COUNTER + name, medians(matrix)),
                (CV + name, variation(matrix)),
            ):
                earlier = columns.get(column, found)
                columns[column] = np.where(np.isnan(earlier), found, earlier)
    return columns
