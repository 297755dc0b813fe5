"""From what a file gives to whole executions: names, groups, repetitions and the counter source."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hwsweep.files import digest
from hwsweep.formats.source import Source
from hwsweep.store.schema import COUNTER, PARAM, in_contract_order
from hwsweep.study.grid import TIME_ONLY
from hwsweep.study.imports import ReadOptions

UNKNOWN = "unknown"
# Every row repeats its group's name, and a GPU's group may have hundreds of counters.
_LONGEST_GROUP_NAME = 200

# How many executions each configuration and group has had, over all the files of an import.
Tally = Counter[tuple[object, ...]]


class Completer:
    """For the tables of one source, in order."""

    def __init__(self, source: Source, options: ReadOptions, tally: Tally) -> None:
        self._source, self._options, self._tally = source, options, tally
        self._groups: list[frozenset[str]] = []

    def complete(self, table: pa.Table) -> pa.Table:
        columns = {name: table[name] for name in table.column_names}
        rows = len(table)

        def given(name: str) -> pa.Array:
            return columns.get(name, pa.nulls(rows, pa.string()))

        for name, default in (("platform", UNKNOWN), ("region", self._source.stem), ("size", "")):
            if (chosen := getattr(self._options, name)) is not None:
                columns[name] = pa.repeat(chosen, rows)
            elif given(name).null_count:
                columns[name] = given(name).fill_null(default)
                if default:
                    self._source.note(f"no {name} is named, so it is '{default}'; --{name} sets it")
        columns["status"] = given("status").fill_null("ok")
        times = columns.get("time_s", pa.nulls(rows, pa.float64()))
        columns["time_s"] = pc.if_else(pc.equal(columns["status"], "ok"), times, None)

        counters = [name for name in columns if name.startswith(COUNTER)]
        if given("group").null_count or given("counter_source").null_count:
            groups = self._groups_of(table, counters)
            tool = self._options.counter_source or _tool_of(counters)
            sources = pc.if_else(pc.equal(groups, TIME_ONLY.name), TIME_ONLY.source, tool)
            columns["group"] = pc.coalesce(given("group"), groups)
            columns["counter_source"] = pc.coalesce(given("counter_source"), sources)
        if "repetition" not in columns:
            columns["repetition"] = pa.array(self._repetitions(pa.table(columns)))
        return pa.table({name: columns[name] for name in in_contract_order(columns)})

    def _groups_of(self, table: pa.Table, counters: list[str]) -> pa.Array:
        """By the counters that a row has. A row with gaps joins a group that has all of its own."""
        partial = [name for name in counters if 0 < table[name].null_count < len(table)]
        whole = {name for name in counters if not table[name].null_count}
        known = {name: table[name].is_valid().to_numpy() for name in partial}
        pattern, first = _distinct_rows(pa.table(known), len(table))
        sets = [frozenset(whole | {name for name in partial if known[name][at]}) for at in first]
        names = {frozenset[str](): TIME_ONLY.name}
        for each in sorted(filter(None, sets), key=len, reverse=True):
            group = next((group for group in self._groups if each <= group), None)
            if not group:
                self._groups.append(group := each)
            names[each] = _group_name(group)
        return pa.array([names[each] for each in sets], pa.string()).take(pattern)

    def _repetitions(self, table: pa.Table) -> NDArray[np.int64]:
        parameters = sorted(name for name in table.column_names if name.startswith(PARAM))
        keys = table.select(["platform", "region", "size", "group", *parameters])
        cell, first = _distinct_rows(keys, len(table))
        counts, earlier = np.bincount(cell), []
        for row, count in zip(keys.take(first).to_pylist(), counts.tolist(), strict=True):
            key = tuple(item for item in row.items() if item[1] is not None)
            earlier.append(self._tally[key])
            self._tally[key] += count
        numbers = np.empty(len(cell), np.int64)
        offsets = np.repeat(np.array(earlier) - (np.cumsum(counts) - counts), counts)
        numbers[np.argsort(cell, kind="stable")] = np.arange(len(cell)) + offsets
        return numbers


def _distinct_rows(table: pa.Table, rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's number among the distinct ones, and where each of those first occurs."""
    number = np.zeros(rows, np.intp)
    for column in table.columns:
        codes = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        joined = number * len(codes.dictionary) + codes.indices.to_numpy()
        number = pc.dictionary_encode(pa.array(joined)).indices.to_numpy().astype(np.intp)
    return number, np.unique(number, return_index=True)[1]


def _group_name(columns: frozenset[str]) -> str:
    names = sorted(name.removeprefix(COUNTER) for name in columns)
    joined = "+".join(names)
    if len(joined) <= _LONGEST_GROUP_NAME:
        return joined
    return f"{names[0]}+{len(names) - 1}-more-{digest(names)[:8]}"


def _tool_of(counters: list[str]) -> str:
    """Only where the names leave no doubt."""
    names = [name.removeprefix(COUNTER) for name in counters]
    if any(name.startswith("PAPI_") for name in names):
        return "papi"
    if any(re.match(r"(smsp|sm|lts|l1tex|dram)__", name) for name in names):
        return "cupti"
    return UNKNOWN
