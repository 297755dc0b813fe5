"""Tables with one counter a row, turned into those with one execution a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.numbers import MISSING, is_number
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.cell_units import is_unit
from hwsweep.formats.tables.columns.names import folded, role_of
from hwsweep.formats.tables.header import check_width
from hwsweep.formats.twins import visible

_COUNTERS = re.compile(r"(perf|papi|hw)?(counter|event)s?(name|type)?")
_NAMES = re.compile(
    rf"{_COUNTERS.pattern}|(perf|p)?(metric|var|variable|measure(ment)?|quantity|stat)(name)?"
)
_OF = r"(counter|event|metric|perf|p|mean|avg|value)?"
_VALUES = re.compile(rf"{_OF}val(ue)?|(event)?counts?|result|mean|avg")
_UNITS = re.compile(rf"{_OF}units?")
# All that is in the name of a column that describes one value.
_STATISTIC = words.Words(
    " ".join(each.patterns for each in (words.SPREAD, words.EXTREME, words.CENTRE))
    + " value val count percent(age)? pct pcnt running enabled perf ref lower upper thres"
)
# Past this, most cells would be empty, and still take memory.
_CELL_LIMIT = 200_000_000


@dataclass(frozen=True)
class LongTable:
    """The positions of its columns. The others say which execution a row belongs to."""

    source: InputFile
    names: Sequence[str]
    name: int
    value: int
    unit: int | None

    @classmethod
    def find(
        cls, source: InputFile, names: Sequence[str], sample: Sequence[Sequence[str]]
    ) -> "LongTable | None":
        chosen = _chosen(source)
        free = {at: folded(name) for at, name in enumerate(names) if folded(name) not in chosen}

        def first(pattern: re.Pattern[str]) -> list[int]:
            return [at for at, name in free.items() if pattern.fullmatch(name)]

        texts = [at for at in free if any(sample[at]) and not any(map(is_number, sample[at]))]
        named = [at for at in first(_NAMES) if at in texts] or [
            at for at in texts if all(map(_is_event, set(sample[at])))
        ]
        values = [at for at in first(_VALUES) if any(map(is_number, sample[at]))]
        values.sort(key=lambda at: "val" not in free[at])
        if not (named and values):
            _refuse_transposed(source, names, sample[0] if 0 in texts else [])
            return None
        # A `metric` may be a distance's, and an `event` a step of a program, with a time each.
        is_timed = any(role_of(name) == "time" for name in names)
        is_sure = "val" in free[values[0]] and (not is_timed or _COUNTERS.fullmatch(free[named[0]]))
        known = list(map(_is_measurement, set(sample[named[0]])))
        if not (is_sure or 2 * sum(known) > len(known) * is_timed):
            return None
        return cls(source, names, named[0], values[0], next(iter(first(_UNITS)), None))

    def widened(self, cells: pa.Table) -> tuple[list[str], pa.Table, list[str]]:
        """The names and cells of the wide table, and those of its names that are counters."""
        labels = pc.dictionary_encode(_text(cells[self.name]))
        measured = labels.dictionary.to_pylist()
        if "" in measured:
            cause = f"a row names nothing in column '{self.names[self.name]}'"
            raise self.source.error(f"{cause}. Fill it in, or remove the row.")
        keys = self._keys(cells)
        check_width(self.source, len(keys) + len(measured))
        label = labels.indices.to_numpy()
        execution = _executions([cells[at] for at in keys], label)
        first = np.unique(execution, return_index=True)[1]
        if len(first) * len(measured) > _CELL_LIMIT:
            raise self.source.error(
                f"it would have {len(first):,} rows of {len(measured):,} counters, which is past "
                f"the limit of {_CELL_LIMIT:,} cells. Split it."
            )
        rows = np.full((len(measured), len(first)), -1, np.int32)
        rows[label, execution] = np.arange(len(cells))
        values = self._with_units(cells, label, measured)
        columns = [cells[at].take(first) for at in keys]
        columns += [values.take(pa.array(each, mask=each < 0)) for each in rows]
        name, value = self.names[self.name], self.names[self.value]
        units = "" if self.unit is None else f" and units from '{self.names[self.unit]}'"
        self.source.note(f"each name in '{name}' is a column, with cells from '{value}'{units}")
        is_counted = _COUNTERS.fullmatch(folded(name))
        table = pa.table({str(at): column for at, column in enumerate(columns)})
        return [*(self.names[at] for at in keys), *measured], table, measured if is_counted else []

    def _keys(self, cells: pa.Table) -> list[int]:
        """Without the columns that describe one value, and would give it an execution alone."""
        keys, left_out = [], []
        for at, name in enumerate(self.names):
            if at in (self.name, self.value, self.unit):
                continue
            is_index = role_of(name) == "ignore" or (not folded(name) and at == 0)
            is_own = is_index and len(pc.unique(cells[at])) == len(cells) > 1
            is_moment = words.MOMENT(name) and not words.SETTING(name)
            is_statistic = folded(name) and _STATISTIC.are_all_of(name)
            if (is_statistic or is_own or is_moment) and folded(name) not in _chosen(self.source):
                left_out.append(f"'{name or f'column {at + 1}'}'")
            else:
                keys.append(at)
        if left_out:
            self.source.note(f"left out, as they describe single values: {', '.join(left_out)}")
        return keys

    def _with_units(self, cells: pa.Table, label: np.ndarray, measured: list[str]) -> pa.Array:
        if self.unit is None:
            return cells[self.value]
        values, units = _text(cells[self.value]), _text(cells[self.unit])
        known = pa.array(filter(is_unit, pc.unique(units).to_pylist()), pa.string())
        is_given = pc.invert(pc.is_in(pc.utf8_lower(values), pa.array(MISSING)))
        is_scaled = pc.and_(pc.is_in(units, known), is_given)
        others = pa.table({"label": label, "unit": units}).filter(pc.xor(is_given, is_scaled))
        for each in others.group_by("label").aggregate([("unit", "distinct")]).to_pylist():
            if len(found := sorted(filter(None, each["unit_distinct"]))) > 1:
                raise self.source.error(
                    f"'{measured[each['label']]}' is given in {' and in '.join(found[:2])}, "
                    "which hwsweep cannot convert. Write it in one unit."
                )
        return pc.if_else(is_scaled, pc.binary_join_element_wise(values, units, " "), values)


def _refuse_transposed(source: InputFile, names: Sequence[str], first: Sequence[str]) -> None:
    is_labelled = not names[0] or _NAMES.fullmatch(folded(names[0]))
    if is_labelled and not any(map(role_of, names[1:])) and len(set(first)) == len(first):
        known = [name for name in first if _is_measurement(name)]
        if 2 * len(known) > max(len(first), 2):
            raise source.error(
                f"its rows are measurements such as '{known[0][:60]}', and its columns seem to be "
                "what was run. Swap its rows and columns."
            )


def _chosen(source: InputFile) -> set[str]:
    return {folded(name) for _, names in source.options.columns for name in names}


def _is_event(name: str) -> bool:
    """Beyond doubt: a kernel may be called loads."""
    return role_of(name) == "counter" or (words.has_event_form(name) and "::" not in name)


def _is_measurement(name: str) -> bool:
    return any(has(name) for has in (_is_event, words.is_event, words.is_duration, words.is_result))


def _text(cells: pa.ChunkedArray) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("").combine_chunks()


def _executions(keys: list[pa.ChunkedArray], label: np.ndarray) -> np.ndarray:
    """Each row's. A counter that comes again under the same keys is of a further execution."""
    number = np.zeros(len(label), np.int64)
    for key in keys:
        codes = pc.dictionary_encode(_text(key))
        alike = pc.dictionary_encode(pa.array(map(visible, codes.dictionary.to_pylist())))
        number = _paired(number, alike.indices.take(codes.indices).to_numpy())
    cell = _paired(number, label)
    order = np.argsort(cell, kind="stable")
    earlier = np.empty_like(cell)
    earlier[order] = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    return _paired(number, earlier)


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers the distinct pairs in the order in which they occur."""
    codes = pc.dictionary_encode(pa.array(first * (int(second.max()) + 1) + second))
    return np.asarray(codes.indices, np.int64)
