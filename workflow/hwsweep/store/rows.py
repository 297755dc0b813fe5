"""Reading a measurement's rows: each execution once, and for each cell the one that counts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hwsweep.store.part import read_rows
from hwsweep.store.schema import COLLECTOR, OTHER_LOAD_CPUS, RETAKE, parameters_of
from hwsweep.study.grid import configuration_type
from hwsweep.study.parameters import as_values

_SINCE_FORMAT_2 = {COLLECTOR: pa.string(), RETAKE: pa.int64(), OTHER_LOAD_CPUS: pa.float64()}


def read_executions(paths: Sequence[Path], lean: bool = False) -> pa.Table:
    """Only a copy of the very same execution is left out, as an interrupted compaction leaves."""
    if len(paths) == 1:
        return _completed(read_rows(paths[0], lean))
    tables = _alike([_completed(read_rows(path)) for path in paths])
    table = pa.concat_tables(tables, promote_options="default")
    keys = [*_cell(table), "status", "timeout_s", "time_s", COLLECTOR, RETAKE]
    _, first_rows = np.unique(_numbered(table, keys), return_index=True)
    return table.take(np.sort(first_rows))


def last_retakes(table: pa.Table) -> pa.Table:
    """Without the executions that were measured again."""
    # Imported late: it is slow to load, and a short shard's collector reads nothing.
    import pyarrow.compute as pc

    retakes = table[RETAKE].fill_null(0).to_numpy()
    if not retakes.any() and len(pc.unique(table[COLLECTOR])) < 2:
        return table
    cells = _numbered(table, _cell(table))
    last = np.zeros(cells.max() + 1, np.int64)
    np.maximum.at(last, cells, retakes)
    kept = retakes == last[cells]
    # A damaged file's cells are measured again, and it may be restored after that.
    ok = np.flatnonzero(kept & np.asarray(pc.equal(table["status"], "ok")))
    ok = ok[np.argsort(table["time_s"].to_numpy()[ok], kind="stable")]
    kept[ok] = False
    kept[ok[np.unique(cells[ok], return_index=True)[1]]] = True
    return table.filter(kept)


def undisturbed_times(table: pa.Table, max_load: float) -> Iterator[tuple[Any, ...]]:
    """Of each timed execution: its configuration, round, group, repetition, retake and time."""
    names = parameters_of(table)
    make = configuration_type(tuple(name.partition(".")[2] for name in names))
    rest = ["round", "group", "repetition", RETAKE, "time_s", OTHER_LOAD_CPUS]
    for batch in table.select([*names, *rest]).to_batches(1 << 16):
        for row in zip(*batch.to_pydict().values(), strict=True):
            *values, round_, group, repetition, retake, time_s, load = row
            if time_s and (load or 0) <= max_load:
                yield make(as_values(values)), round_, group, repetition, retake or 0, time_s


def _alike(tables: list[pa.Table]) -> list[pa.Table]:
    """One part may hold only the whole numbers among a parameter's values."""
    for name in parameters_of(tables[0]):
        kinds = {table[name].type for table in tables if name in table.column_names}
        if len(kinds) > 1:
            kind = pa.string() if pa.string() in kinds else pa.float64()
            at = [table.column_names.index(name) for table in tables]
            tables = [
                t.set_column(i, name, t[name].cast(kind)) for t, i in zip(tables, at, strict=True)
            ]
    return tables


def _completed(table: pa.Table) -> pa.Table:
    for name, kind in _SINCE_FORMAT_2.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.nulls(len(table), kind))
    return table


def _cell(table: pa.Table) -> list[str]:
    return [*parameters_of(table), "group", "repetition"]


def _numbered(table: pa.Table, keys: list[str]) -> np.ndarray:
    """For each row, the number of its combination of the keys."""
    rows = table.select(keys).append_column("row", pa.array(np.arange(len(table))))
    lists = rows.unify_dictionaries().group_by(keys).aggregate([("row", "list")])["row_list"]
    members, numbers = lists.combine_chunks(), np.empty(len(table), np.int64)
    numbers[members.flatten().to_numpy()] = members.value_parent_indices().to_numpy()
    return numbers
