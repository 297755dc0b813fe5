"""From what a file gives to whole executions: names, groups, repetitions and the counter source."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hwsweep.files import digest
from hwsweep.formats.source import InputFile
from hwsweep.formats.twins import Twins
from hwsweep.store.schema import COUNTER, PARAM, in_contract_order
from hwsweep.study.grid import TIME_ONLY

UNKNOWN = "unknown"
# Every row repeats its group's name, and a GPU's group may have hundreds of counters.
_LONGEST_GROUP_NAME = 200


class Tally:
    """How many executions each configuration and group has had, over all the files of an import."""

    def __init__(self) -> None:
        # Hashes, in order, because a table may have millions of configurations.
        self._cells, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def number(self, keys: pa.Table) -> NDArray[np.int64]:
        """Counts the rows, and returns how many like each came before it."""
        hashes = row_hashes(keys)
        order = np.argsort(hashes, kind="stable")
        cells, starts, counts = np.unique(hashes[order], return_index=True, return_counts=True)
        at = np.searchsorted(self._cells, cells)
        new = at == np.searchsorted(self._cells, cells, "right")
        self._cells = np.insert(self._cells, at[new], cells[new])
        self._counts = np.insert(self._counts, at[new], 0)
        at += np.cumsum(new) - new
        numbers = np.empty(len(keys), np.int64)
        numbers[order] = np.arange(len(keys)) + np.repeat(self._counts[at] - starts, counts)
        self._counts[at] += counts
        return numbers


class Completer:
    """For the tables of one source, in order."""

    def __init__(self, source: InputFile, tally: Tally, twins: Twins) -> None:
        self._source, self._tally, self._twins = source, tally, twins
        self._own_tally = Tally()
        self._groups: dict[frozenset[str], str] = {}

    def complete(self, table: pa.Table) -> pa.Table:
        columns = {name: table[name] for name in table.column_names}
        rows = len(table)

        def given(name: str) -> pa.Array:
            return columns.get(name, pa.nulls(rows, pa.string()))

        self._name(columns, rows)
        columns["status"] = given("status").fill_null("ok")
        times = columns.get("time_s", pa.nulls(rows, pa.float64()))
        columns["time_s"] = pc.if_else(pc.equal(columns["status"], "ok"), times, None)

        counters = [name for name in columns if name.startswith(COUNTER)]
        keys = {name: columns[name] for name in columns if name.startswith(PARAM)}
        keys |= {name: columns[name] for name in ("platform", "region", "size")}
        labels = pc.unique(given("group")).to_pylist()
        if "counter_source" not in columns and all(each and each.isdigit() for each in labels):
            # A group's number means something else in each file, and its counters do not.
            columns.pop("group", None)
        keys["group"] = given("group")
        if given("group").null_count or given("counter_source").null_count:
            groups = self._groups_of(table, counters)
            tool = self._source.options.counter_source or _tool_of(counters)
            sources = pc.if_else(
                pc.equal(groups.dictionary, TIME_ONLY.name), TIME_ONLY.source, tool
            )
            sources = pa.DictionaryArray.from_arrays(groups.indices, sources)
            keys["group"] = columns["group"] = _filled(given("group"), groups)
            columns["counter_source"] = _filled(given("counter_source"), sources)
            if given("group").null_count == rows:
                # The same, but a long name is hashed once.
                keys["group"] = groups
        if (number := self._repetition_in_name(keys)) is not None:
            columns["repetition"] = pa.repeat(number, rows)
        elif "repetition" not in columns:
            columns["repetition"] = pa.array(self._tally.number(pa.table(keys)))
        return pa.table({name: columns[name] for name in in_contract_order(columns)})

    def _name(self, columns: dict[str, pa.ChunkedArray], rows: int) -> None:
        source = self._source
        for name, default in (
            ("platform", UNKNOWN),
            ("region", source.default_region),
            ("size", ""),
        ):
            if (chosen := getattr(source.options, name)) is not None:
                columns[name] = pa.repeat(chosen, rows)
                continue
            if (given := columns.get(name, pa.nulls(rows, pa.string()))).null_count:
                given = given.fill_null(default)
                source.names_its_regions &= name != "region"
                if default:
                    source.note(f"no {name} is named, so it is '{default}'; --{name} sets it")
            columns[name] = self._twins.merged(source, name, given)
        for name in columns:
            if name.startswith(PARAM):
                columns[name] = self._twins.merged(source, name, columns[name])

    def _repetition_in_name(self, keys: dict[str, pa.ChunkedArray]) -> int | None:
        """One number serves only a file that has each configuration once."""
        number = self._source.captured.get("repetition")
        if number is None:
            return None
        if (
            isinstance(number, int)
            and number >= 0
            and not self._own_tally.number(pa.table(keys)).any()
        ):
            return number
        self._source.note(
            "{repetition} does not number its executions, which are several or have no whole number"
        )
        return None

    def _groups_of(self, table: pa.Table, counters: list[str]) -> pa.DictionaryArray:
        """By the counters that a row has. A row with gaps joins a group that has all of its own."""
        # A group's counters have their gaps in the same rows.
        alike: dict[bytes, list[str]] = {}
        for name in counters:
            bitmap = table[name].is_valid().combine_chunks().buffers()[1]
            alike.setdefault(bitmap.to_pybytes(), []).append(name)
        known = [(names, table[names[0]].is_valid().to_numpy()) for names in alike.values()]
        pattern, first = _distinct_rows([rows for _, rows in known], len(table))
        sets = [frozenset().union(*(names for names, rows in known if rows[at])) for at in first]
        names = {frozenset[str](): TIME_ONLY.name}
        for each in sorted(filter(None, sets), key=len, reverse=True):
            group = next((group for group in self._groups if each <= group), None)
            if not group:
                self._groups[group := each] = _group_name(each)
            names[each] = self._groups[group]
        return pa.DictionaryArray.from_arrays(pattern, pa.array([names[each] for each in sets]))


def _filled(given: pa.Array, others: pa.DictionaryArray) -> pa.Array:
    if not given.null_count:
        return given
    decoded = others.dictionary_decode()
    return decoded if given.null_count == len(given) else pc.coalesce(given, decoded)


def _distinct_rows(
    columns: list[NDArray[np.bool_]], rows: int
) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Each row's number among the distinct ones, and where each of those first occurs."""
    number = np.zeros(rows, np.int64)
    for start in range(0, len(columns), 32):
        for column in columns[start : start + 32]:
            number = 2 * number + column
        number = pc.dictionary_encode(pa.array(number)).indices.to_numpy().astype(np.int64)
    # Rows are numbered as they first occur.
    return number, np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1))


def row_hashes(table: pa.Table) -> NDArray[np.int64]:
    """A null adds nothing, and 1, 1.0 and "1" are alike, so that files' tables can be compared."""
    hashes = np.zeros(len(table), np.int64)
    for name, column in zip(table.column_names, table.columns, strict=True):
        codes = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        values = codes.dictionary.cast(pa.string()).to_pylist()
        terms = [0 if value is None else hash(f"{name}\0{value}") for value in values]
        hashes += np.array(terms, np.int64)[codes.indices.to_numpy()]
    return hashes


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
