"""One region's imported executions, brought into the shape that a sweep's have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from hwsweep.dataset.disturbance import disturbed_rows
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.nvidia import under_shared_names
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.summary import ShardSummary, summarise_shard
from hwsweep.store.schema import COUNTER, OPTIONAL_COLUMNS, PARAM
from hwsweep.study.config import Cleaning

# A configuration's parameters as one text, since each region has its own.
CONFIGURATION = "configuration"
# Of a sweep that did not time its whole space, so that the best may lie elsewhere.
PARTIAL = "partial"
# How many configurations that space has, where hwsweep measured it.
SPACE = "space_size"


def summarise_region(
    table: pa.Table, settings: Cleaning, unread: Quality | None = None
) -> Iterator[ShardSummary]:
    """All its sizes together: a table may have thousands, of a few rows each.

    Rows that it leaves out are counted in `unread`.
    """
    table = under_shared_names(table)
    for name, kind in OPTIONAL_COLUMNS.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.nulls(len(table), kind))
    every, unread = np.ones(len(table), bool), unread or Quality()
    if (disturbed := disturbed_rows(table, settings.max_other_load, every, unread)).any():
        table = table.filter(~disturbed)
    if not len(table):
        return
    keys = ["size", *(name for name in table.column_names if name.startswith(PARAM))]
    cells = table.select([*keys, "group", "status", "repetition", "round"]).to_pandas()
    configuration = cells.groupby(keys, sort=False).ngroup()
    for name, numbers in _renumbered(cells, configuration).items():
        table = table.set_column(table.column_names.index(name), name, pa.array(numbers))

    counters = sorted(
        name.removeprefix(COUNTER) for name in table.column_names if name.startswith(COUNTER)
    )
    groups, shapes = _counters_by_group(table, counters), _shapes(table)
    ways = table.select(["size", "chosen_by"]).to_pandas()
    searched = ways["chosen_by"].isin(["random", "guided", "placement"]).groupby(ways["size"]).any()
    # Statistics take a matrix as wide as the largest sample, so like samples go together.
    magnitude = np.log2(configuration.map(configuration.value_counts())).to_numpy() // 2
    for each in np.unique(magnitude):
        executions = Executions(table.filter(magnitude == each), groups)
        summary = summarise_shard(executions, np.ones(len(executions), bool), counters, settings)
        described = pd.DataFrame(executions.parameters)
        for name in shapes:
            summary.columns[name] = described["size"].map(shapes[name])
        summary.columns[PARTIAL] = described["size"].map(searched)
        summary.columns[CONFIGURATION] = configuration_names(described[keys[1:]])
        yield summary


def configuration_names(parameters: pd.DataFrame) -> list[str]:
    texts = [
        [f"{name.removeprefix(PARAM)}={value}" for value in values]
        for name, values in parameters.items()
    ]
    return [", ".join(row) for row in zip(*texts, strict=True)] or [""] * len(parameters)


def _renumbered(cells: pd.DataFrame, configuration: pd.Series) -> dict[str, np.ndarray]:
    """From 0 and without gaps. Rows that share a repetition's number each get their own."""
    cell = [configuration, *(cells[name] for name in ("group", "status", "repetition"))]
    occurrence = cells.groupby(cell, dropna=False).cumcount()
    order = cells.groupby([occurrence, cells["repetition"]], dropna=False).ngroup()
    ranks = {"repetition": order, "round": cells["round"].fillna(0)}
    return {
        name: values.groupby(configuration).rank(method="dense").to_numpy(np.int64) - 1
        for name, values in ranks.items()
    }


def _counters_by_group(table: pa.Table, counters: list[str]) -> dict[str, list[str]]:
    groups = table.group_by("group", use_threads=False)  # In the same order on every run.
    counts = groups.aggregate([(COUNTER + name, "count") for name in counters])
    return {
        row["group"]: [name for name in counters if row[f"{COUNTER}{name}_count"]]
        for row in counts.to_pylist()
    }


def _shapes(table: pa.Table) -> pd.DataFrame:
    """Each size's working set and dimensions, which only hwsweep's own files give."""
    known = table.select(["size", "working_set_bytes", "dimensions"]).to_pandas()
    shapes = known.groupby("size").first()
    return shapes.fillna({"working_set_bytes": 0, "dimensions": ""}).astype(
        {"working_set_bytes": np.int64}
    )
