"""A roofline's numbers: each region and size at its fastest, and the best rates among them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.report.applications import shown
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import SHOWN, NothingToShow, chosen_rows, longest_regions
from hwsweep.report.wording import counted
from hwsweep.report.work_counts import PRECISION, SOURCES, WorkSource, with_work_columns
from hwsweep.store.schema import BYTES, OPERATIONS, PARAM
from hwsweep.study.figures import Choice
from hwsweep.study.hardware import Hardware

# A row's role.
POINT, BANDWIDTH_CEILING, COMPUTE_CEILING = "point", "bandwidth ceiling", "compute ceiling"
INTENSITY, RATE, BANDWIDTH = "operations_per_byte", "operations_per_s", "bytes_per_s"
# Where a point's data lie, from the furthest. The last two stand in where caches are unknown.
MEMORY, LARGEST, SMALLER = "main memory", "largest sizes", "smaller sizes"
_LEVELS = (MEMORY, "L3", "L2", "L1", LARGEST, SMALLER)
# A cache that adapts its replacement still holds a good part of a working set twice its size.
_TIMES_THE_CACHES = 3
_CLEARLY_FASTER = 1.1
_NEEDS = (
    "It needs the operations and bytes of a region: a built-in one that computes in floating "
    "point, a kernel that declares `operations`, the metrics `operations` and `bytes`, or an "
    "NVIDIA GPU's counters of floating-point operations and DRAM traffic."
)
_COLUMNS = [
    *("role", "region", "size", PRECISION, "level", "configuration", "time_s", OPERATIONS, BYTES),
    *(INTENSITY, RATE, BANDWIDTH, "disturbed"),
]


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    """The ceilings are the platform's, whichever regions and sizes are selected."""
    rows = with_work_columns(results, PARAM, "status", "time_s", "working_set", "disturbed")
    if rows.empty:
        raise NothingToShow(_NEEDS)
    rows = rows[(rows["status"] == "ok") & (rows["time_s"] > 0)]
    source, reached = _widest_source(results, rows, choice)
    points = chosen_rows(reached[reached[OPERATIONS] > 0], choice, _NEEDS)
    others = set(chosen_rows(rows, choice, _NEEDS)["region"]) - set(points["region"])
    points, note = longest_regions(points, results.dataset, choice, limit=60, shown=30)
    notes = [*note.values()]
    if others:
        notes.append(
            f"it leaves out {counted(len(others), 'region')} with no such operations counted"
        )
    ceilings = pd.DataFrame(_ceilings(reached, set(points[PRECISION])))
    # A region that sets every ceiling would lie on the ridge, whatever bounds it.
    if ceilings["region"].nunique() == 1:
        ceilings = ceilings[:0]
    table = pd.concat([points.assign(role=POINT), ceilings], ignore_index=True)
    table["configuration"] = _configurations(table)
    return table[_COLUMNS].assign(
        unit=source.unit,
        operations_are=source.operations_are,
        bytes_are=source.bytes_are,
        **{SHOWN: "; ".join(notes)} if notes else {},
    )


def _widest_source(
    results: PlatformResults, rows: pd.DataFrame, choice: Choice
) -> tuple[WorkSource, pd.DataFrame]:
    """The one that knows the most of the selected regions, with the rates that it gives."""
    found = []
    for source in SOURCES:
        known = rows.join(source.counts(results, rows))
        known = known[(known[OPERATIONS] >= 0) & (known[BYTES] > 0)]
        if len(regions := known["region"][known[OPERATIONS] > 0].unique()):
            found.append((sum(choice.admits("regions", each) for each in regions), source, known))
    if not found:
        raise NothingToShow(_NEEDS)
    _, source, known = max(found, key=lambda each: each[0])
    return source, _at_fastest(known, results)


def _at_fastest(rows: pd.DataFrame, results: PlatformResults) -> pd.DataFrame:
    shards = in_all_calls(rows).groupby(["region", "size"], sort=False)
    best = rows.loc[shards["time_s"].idxmin()]
    best = pd.concat(
        each.set_index("size").loc[sizes_in_order(each)].reset_index()
        for _, each in best.groupby(["region", PRECISION], sort=False)
    ).reset_index(drop=True)
    return best.assign(
        level=_levels(best, results),
        **{
            INTENSITY: best[OPERATIONS] / best[BYTES],
            RATE: best[OPERATIONS] / best["time_s"],
            BANDWIDTH: best[BYTES] / best["time_s"],
        },
    )


def _levels(rows: pd.DataFrame, results: PlatformResults) -> list[str]:
    """The nearest cache that can hold the working set, or a good part of it for the last cache."""
    cpu, held = results.dataset.hardware, rows["working_set_bytes"]
    if not (isinstance(cpu, Hardware) and cpu.l2 and THREADS in rows and (held > 0).all()):
        is_smaller = rows.duplicated(["region", PRECISION], keep="last")
        return list(np.where(is_smaller, SMALLER, LARGEST))
    cores = pd.to_numeric(rows[THREADS]).clip(upper=cpu.cores)
    is_cached = held < _TIMES_THE_CACHES * (cpu.l3_total + cpu.cores * cpu.l2)
    fits = [held <= cores * cpu.l1, held <= cores * cpu.l2, is_cached]
    return list(np.select(fits, ["L1", "L2", "L3" if cpu.l3_total else "L2"], MEMORY))


def _ceilings(reached: pd.DataFrame, precisions: set[str]) -> Iterator[pd.Series]:
    """Each is the row that reached it, which may be of a region that only copies."""
    further = 0.0
    for level in _LEVELS:
        rates = reached[BANDWIDTH][reached["level"] == level]
        # If a nearer cache seems no faster, the cost of starting the threads set that rate.
        if len(rates) and rates.max() > _CLEARLY_FASTER * further:
            further = rates.max()
            yield _as_role(reached.loc[rates.idxmax()], BANDWIDTH_CEILING)
    for precision in sorted(precisions):
        rates = reached[RATE][reached[PRECISION] == precision]
        yield _as_role(reached.loc[rates.idxmax()], COMPUTE_CEILING)


def _as_role(row: pd.Series, role: str) -> pd.Series:
    return pd.concat([row, pd.Series({"role": role})])


def _configurations(table: pd.DataFrame) -> list[str]:
    parameters = table.filter(regex=f"^{PARAM}").convert_dtypes().astype(object)
    return [
        ", ".join(f"{n.removeprefix(PARAM)}={shown(v)}" for n, v in row.dropna().items())
        for _, row in parameters.iterrows()
    ]
