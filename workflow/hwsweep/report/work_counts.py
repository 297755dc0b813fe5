"""Where a platform's operations and bytes can come from. Two sources never count alike."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hwsweep.regions.catalog import Region
from hwsweep.regions.computations import Computation, CpuComputation
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.operation_counts import (
    Counts,
    kernel_bytes,
    kernel_operations,
    openmp_counts,
)
from hwsweep.report.results import PlatformResults
from hwsweep.store.schema import BYTES, CALLS, COUNTER, METRIC, OPERATIONS
from hwsweep.study.suite import precision_of

FLOP, INSTRUCTION, OPERATION = "FLOP", "instruction", "operation"
PRECISION = "precision"
_COMPULSORY = "compulsory traffic (inputs read once, results written once)"
MEASURED_TRAFFIC = "DRAM traffic, from hardware counters"
_SECTOR_BYTES = 32
_THREAD_OP = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
# Each alternative is a sum of counters, with their weights. nvprof can print a metric's description
# in place of its name.
_Sums = list[dict[str, int]]
_SINGLE: _Sums = [
    {"flop_count_sp": 1},
    {"Floating Point Operations(Single Precision)": 1},
    {_THREAD_OP.format(op): n for op, n in (("fadd", 1), ("fmul", 1), ("ffma", 2))},
]
_DOUBLE: _Sums = [
    {"flop_count_dp": 1},
    {"Floating Point Operations(Double Precision)": 1},
    {_THREAD_OP.format(op): n for op, n in (("dadd", 1), ("dmul", 1), ("dfma", 2))},
]
_READ: _Sums = [
    {"dram_read_transactions": _SECTOR_BYTES},
    {"Device Memory Read Transactions": _SECTOR_BYTES},
    {"dram__bytes_read.sum": 1},
    {"dram_read_bytes": 1},
]
_WRITTEN: _Sums = [
    {"dram_write_transactions": _SECTOR_BYTES},
    {"Device Memory Write Transactions": _SECTOR_BYTES},
    {"dram__bytes_write.sum": 1},
    {"dram_write_bytes": 1},
]
_READ_RATE: _Sums = [{"dram_read_throughput": 1}, {"Device Memory Read Throughput": 1}]
_WRITE_RATE: _Sums = [{"dram_write_throughput": 1}, {"Device Memory Write Throughput": 1}]


class WorkSource(NamedTuple):
    # What one operation is.
    unit: str
    operations_are: str
    bytes_are: str
    # From configurations to their operations, bytes and precision. Null where they are unknown.
    counts: Callable[[PlatformResults, pd.DataFrame], pd.DataFrame]


def with_work_columns(results: PlatformResults, *prefixes: str) -> pd.DataFrame:
    """The configurations, with the columns that the sources read and those that start so."""
    sums = (*_SINGLE, *_DOUBLE, *_READ, *_WRITTEN, *_READ_RATE, *_WRITE_RATE)
    wanted = {_spelling(name) for each in sums for name in each}
    counters = [COUNTER + name for name in results.dataset.counters if _spelling(name) in wanted]
    counters += [COUNTER + name for name in ("inst_fp_", "dram__bytes.sum")]
    return results.configurations(METRIC, CALLS, "dimensions", *counters, *prefixes)


def _from_metrics(_: PlatformResults, rows: pd.DataFrame) -> pd.DataFrame:
    found = rows.reindex(columns=[METRIC + OPERATIONS, METRIC + BYTES]).astype(float)
    found = found.set_axis([OPERATIONS, BYTES], axis=1)
    # A time is of one call, and nothing says whether a metric beside many calls is too.
    return (found.mask(rows[CALLS] > 1, axis=0) if CALLS in rows else found).assign(precision="")


def _by_shard(
    count: Callable[[Region | None, str, str, str], tuple[Counts | None, str]],
    results: PlatformResults,
    rows: pd.DataFrame,
) -> pd.DataFrame:
    keys, found = ["region", "size", "dimensions"], []
    for name, size, dimensions in rows[keys].drop_duplicates().itertuples(index=False):
        counts, precision = count(results.regions.get(name), name, size, str(dimensions))
        found.append((name, size, dimensions, *(counts or (np.nan, np.nan)), precision))
    table = pd.DataFrame(found, columns=[*keys, OPERATIONS, BYTES, PRECISION])
    table = table.astype({OPERATIONS: float, BYTES: float})
    return rows[keys].merge(table, "left", keys).drop(columns=keys).set_index(rows.index)


def _formula(
    region: Region | None, name: str, size: str, dimensions: str
) -> tuple[Counts | None, str]:
    region = region.computation if isinstance(region, CpuComputation) else region
    if isinstance(region, Computation):
        return Counts(region.operations(size), kernel_bytes(region, size)), precision_of(size) or ""
    if not isinstance(region, Kernel):
        return openmp_counts(name, dimensions), "double"
    operations = kernel_operations(region, size)
    return None if operations is None else Counts(operations, kernel_bytes(region, size)), "float"


def _declared(region: Region | None, _: str, size: str, __: str) -> tuple[Counts | None, str]:
    """Only of users' kernels, since the built-in ones have a formula."""
    if isinstance(region, Kernel) and region.is_own and (count := region.instructions(size)):
        return Counts(count, kernel_bytes(region, size)), ""
    return None, ""


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _counted(rows: pd.DataFrame, alternatives: _Sums) -> pd.Series:
    columns = {_spelling(n.removeprefix(COUNTER)): n for n in rows if n.startswith(COUNTER)}
    total = pd.Series(np.nan, rows.index)
    for weights in alternatives:
        if all(_spelling(name) in columns for name in weights):
            total = total.fillna(sum(n * rows[columns[_spelling(c)]] for c, n in weights.items()))
    return total


def _from_counters(
    single: _Sums, double: _Sums, _: PlatformResults, rows: pd.DataFrame
) -> pd.DataFrame:
    """Both precisions must be counted, or a kernel in the other would seem to compute nothing."""
    singles, doubles, read = (_counted(rows, each) for each in (single, double, _READ))
    # The ratio of the two rates needs no unit, which files often lack.
    estimate = read * _counted(rows, _WRITE_RATE) / _counted(rows, _READ_RATE).replace(0, np.nan)
    moved = read + _counted(rows, _WRITTEN).fillna(estimate)
    moved = moved.fillna(_counted(rows, [{"dram__bytes.sum": 1}]))
    return pd.DataFrame({OPERATIONS: singles + doubles, BYTES: moved, PRECISION: ""})


# The most trusted first. A profiler empties the caches, which a timed launch finds full.
# A CPU's counters are no source: its cache misses leave out prefetches and write-backs.
SOURCES = (
    WorkSource(OPERATION, "the metric “operations”", "the metric “bytes”", _from_metrics),
    WorkSource(FLOP, "floating-point, by formula", _COMPULSORY, partial(_by_shard, _formula)),
    WorkSource(
        FLOP,
        "floating-point of both precisions, from hardware counters",
        MEASURED_TRAFFIC,
        partial(_from_counters, _SINGLE, _DOUBLE),
    ),
    WorkSource(
        INSTRUCTION,
        "floating-point instructions (an FMA is one), from hardware counters",
        MEASURED_TRAFFIC,
        partial(_from_counters, [{"inst_fp_32": 1}], [{"inst_fp_64": 1}]),
    ),
    WorkSource(
        INSTRUCTION,
        "arithmetic instructions, as each kernel declares them",
        _COMPULSORY,
        partial(_by_shard, _declared),
    ),
)
