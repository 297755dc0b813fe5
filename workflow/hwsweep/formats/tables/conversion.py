"""From a table's cells to the columns of executions."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.numbers import AMBIGUOUS, Numbers, is_number, shown_mark
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.bad_cells import BadCell, refuse
from hwsweep.formats.tables.columns.cell_units import split
from hwsweep.formats.tables.columns.column import DIVISOR, JOINERS, MEASURED, Column
from hwsweep.formats.tables.columns.names import COUNTS, folded, is_exit_code, is_rank
from hwsweep.formats.tables.columns.roles import Roles
from hwsweep.formats.tables.quantities import Quantities
from hwsweep.store.schema import CALLS, COUNTER, METRIC, OPTIONAL_COLUMNS, PARAM, RANK, STATUSES
from hwsweep.study.objectives import ENERGY

_NUMBER_TYPES = {
    **dict.fromkeys(MEASURED, pa.float64()),
    **dict.fromkeys(("repetition", CALLS, DIVISOR), pa.int64()),
    **{name: kind for name, kind in OPTIONAL_COLUMNS.items() if kind != pa.string()},
}
_STATUSES = {
    **{folded(status): status for status in STATUSES},
    **dict.fromkeys(("success", "pass", "passed", "correct", "completed", "done", "valid"), "ok"),
    **dict.fromkeys(("failed", "fail", "failure", "error", "crash", "crashed"), "run_failed"),
    **dict.fromkeys(("compilationfailed", "compileerror", "buildfailed"), "compile_failed"),
    **dict.fromkeys(("wrong", "incorrect", "validationfailed"), "wrong_result"),
    **dict.fromkeys(("true", "yes", "successful"), "ok"),
    **dict.fromkeys(("false", "no", "unsuccessful"), "wrong_result"),
    "timedout": "timeout",
}
# Fewer than for numbers: `none` and `-` are values of a setting.
_UNSET = ["", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "null", "NULL"]


class Converter:
    """For the pieces of one table, in order. Their columns are text, or numbers already."""

    def __init__(self, source: InputFile, roles: Roles, commas: bool) -> None:
        """Between `commas`, 1.234 is no thousand unless other cells say so."""
        self._source, self._roles, self._commas = source, roles, commas
        self.numbers = Numbers(source, ())
        self._numeric = [column for column in roles.columns if column.role in _NUMBER_TYPES]
        self._learn_mark([split(cell)[0] for column in self._numeric for cell in column.cells])
        self._quantities = Quantities(roles, self.numbers)
        # Parameters that are text, and how those were spelt that first seemed to be numbers.
        self.texts: set[int] = set()
        self._respelt: dict[tuple[int, str], str] = {}

    def number_types(self) -> dict[int, pa.DataType]:
        """Until the decimal mark is known, only whole numbers can be trusted."""
        kind = pa.float64() if self.numbers.mark else pa.int64()
        return {column.position: kind for column in self._numeric}

    def convert(self, table: pa.Table, verbatim: bool = False) -> pa.Table:
        """Text that is `verbatim` is neither trimmed nor interpreted."""
        cells = table.columns
        if not self.numbers.mark:
            self._learn_mark(_marked(cells[column.position] for column in self._numeric))
        # Numbers come first, because a row that is no execution shows there.
        result = {each.target: self._number(each, table) for each in self._numeric}
        texts = {
            column.position: _text(cells[column.position], verbatim)
            for column in self._roles.columns
            if column.role not in (*_NUMBER_TYPES, "ignore", "unit")
        }
        for role, joiner in JOINERS.items():
            columns = [] if getattr(self._source.options, role, None) else self._roles.of(role)
            if parts := [self._key(each, texts[each.position], verbatim) for each in columns]:
                result[role] = reduce(partial(_joined, joiner=joiner), parts)
        if "size" in result and not self._roles.own:
            _refuse_gaps(self._roles.of("size")[0], result)
        for column in self._roles.columns:
            text = texts.get(column.position)
            if column.role == "param":
                result[column.target] = self._parameter(column, cells[column.position], verbatim)
                _refuse_gaps(column, result)
                if result[column.target].null_count == len(table) and not self._roles.own:
                    del result[column.target]
            elif column.role == "status":
                status = _status(column, text)
                # A run has failed if any column says so.
                before = result.get("status", status).fill_null("ok")
                result["status"] = pc.if_else(pc.equal(before, "ok"), status, before)
            elif column.role == "empty":
                _refuse_values(column, text)
            elif text is not None and column.role not in JOINERS:
                result[column.target] = text
        if any(is_rank(column.name) for column in self._roles.of("repetition")):
            result[RANK] = result["repetition"]
        targets = (*(column.target for column in self._roles.columns), RANK)
        return pa.table({name: result[name] for name in targets if name in result})

    def executions(self, table: pa.Table, cells: pa.Table) -> pa.Table:
        """From converted rows that are totals over calls, or that hold several repetitions."""
        counts = [name for name in table.column_names if name.startswith(COUNTER)]
        if DIVISOR in table.column_names:
            calls = pc.if_else(pc.equal(table[DIVISOR], 0), None, table[DIVISOR])
            for at, name in enumerate(table.column_names):
                if name in ("time_s", METRIC + ENERGY, *counts):
                    table = table.set_column(at, name, pc.divide(table[name], calls))
            table = table.drop_columns(DIVISOR)
        if len(runs := self._roles.of("time")) < 2:
            return table
        times = np.column_stack([self._quantities.of(each, cells).to_numpy() for each in runs])
        kept = ~np.isnan(times)
        kept[:, 0] |= ~kept.any(axis=1)
        row, run = np.nonzero(kept)
        # Counters were measured once, and copies would pass for repetitions that agree.
        once = pa.array(row, mask=np.diff(row, prepend=-1) == 0)
        names = (name for name in table.column_names if name != "repetition")
        columns = {name: table[name].take(once if name in counts else row) for name in names}
        if spread := self._roles.spread:
            name = PARAM + spread[0] + "_column" * (PARAM + spread[0] in columns)
            columns[name] = pa.array(spread[1]).take(run)
        return pa.table(columns | {"time_s": pa.array(times[kept], from_pandas=True)})

    def _learn_mark(self, cells: Sequence[str]) -> None:
        points = self._commas and any("." in cell and is_number(cell) for cell in cells)
        self.numbers.mark = self.numbers.mark or shown_mark(cells) or ("point" if points else None)

    def _number(self, column: Column, table: pa.Table) -> pa.ChunkedArray:
        if _NUMBER_TYPES[column.role] == pa.float64():
            return self._quantities.of(column, table)
        if (cells := table[column.position]).type == pa.string():
            text = cells
            cells, bad = self.numbers.parse_all(text)
            refuse(bad, lambda row: self._complaint(column, text[row].as_py()))
        values = cells.cast(pa.float64(), safe=False)
        values = pc.if_else(pc.is_finite(values), values, None)
        whole = pc.max_element_wise(pc.min_element_wise(pc.floor(values), 2.0**62), 0.0)
        refuse(
            pc.not_equal(values, whole).fill_null(column.role in ("repetition", DIVISOR)),
            lambda _: (
                f"column '{column.name}' needs a whole number from 0 on as the "
                f"{column.role}. Correct it, or remove the row if it is a mean or a total."
            ),
        )
        return values.cast(pa.int64())

    def _complaint(self, column: Column, text: str) -> str:
        if column.role == "repetition" and not column.chosen:
            return (
                f"'{text[:60]}' in column '{column.name}' is no repetition's number. Remove the "
                "row if it is a mean or a total. If the column is something else, "
                f"give {column.flag('size')}, or param or ignore."
            )
        return self.numbers.complaint(text, column.name)

    def _key(self, column: Column, text: pa.ChunkedArray, verbatim: bool) -> pa.ChunkedArray:
        if column.role == "size" and not (verbatim or self._roles.own):
            return _mapped(_unset_as_null(text), self._size)
        if column.role in ("platform", "region"):
            refuse(
                text.is_null(),
                lambda _: (
                    f"column '{column.name}' is empty, so the row has no {column.role}. "
                    "Fill it in, or remove the row if it is a total."
                ),
            )
        return text

    def _size(self, text: str) -> str:
        """1,000, 1000.0 and 1e+03 are the size 1000. Anything but a number is a name."""
        if text.isdigit() or (value := self.numbers.value(text)) is None:
            return text
        return str(int(value)) if value.is_integer() else self.numbers.plain(text)

    def _parameter(self, column: Column, cells: pa.ChunkedArray, verbatim: bool) -> pa.ChunkedArray:
        if pa.types.is_integer(cells.type):
            return cells.cast(pa.int64())
        if pa.types.is_floating(cells.type):
            return pc.if_else(pc.is_nan(cells), None, cells.cast(pa.float64()))
        text, at = _text(cells, verbatim), column.position
        if not self._roles.own:
            text = _unset_as_null(text)
            # OpenMP's default chunk is usually left blank.
            text = text.fill_null("0") if folded(column.name) == "chunk" else text
        if at not in self.texts:
            spellings = pc.unique(text).drop_null()
            values = [self._value(column, each, text) for each in spellings.to_pylist()]
            # 9.1 beside 9.10 are versions, and as numbers they would merge.
            fractions = [each for each in values if isinstance(each, float) and each % 1]
            if None not in values and len(set(fractions)) == len(fractions):
                whole = all(isinstance(value, int) for value in values)
                numbers = (
                    pa.array(values, pa.int64()) if whole else pa.array(np.array(values, float))
                )
                for before, after in zip(spellings, numbers.cast(pa.string()), strict=True):
                    if before != after:
                        self._respelt[at, before.as_py()] = after.as_py()
                return numbers.take(pc.index_in(text, spellings))
            if column.numeric and not column.chosen and re.fullmatch(COUNTS, folded(column.name)):
                words = [each for each in spellings.to_pylist() if not is_number(each)]
                refuse(
                    pc.is_in(text, pa.array(words, pa.string())),
                    lambda row: self.numbers.complaint(text[row].as_py(), column.name),
                )
            self.texts.add(at)
        return _mapped(text, lambda each: self._respelt.get((at, each), each))

    def _value(self, column: Column, text: str, cells: pa.ChunkedArray) -> int | float | None:
        """None for a name, which 007 is too."""
        if re.fullmatch(r"[-+]?\d{1,99}", text, re.ASCII):
            exact = -(2**63) <= int(text) < 2**63 and not re.match(r"[-+]?0\d", text)
            return int(text) if exact else None
        if not self.numbers.mark and re.fullmatch(AMBIGUOUS, text):
            self._learn_mark(_marked([cells]))
            if not self.numbers.mark:
                row = pc.index(cells, text).as_py()
                raise BadCell(row, self.numbers.complaint(text, column.name))
        if (value := self.numbers.value(text)) is None:
            return None
        is_count = value.is_integer() and re.fullmatch(COUNTS, folded(column.name))
        whole = is_count or self.numbers.plain(text).lstrip("+-").isdigit()
        return int(value) if whole and abs(value) < 2**53 else value


def _text(cells: pa.ChunkedArray, verbatim: bool) -> pa.ChunkedArray:
    text = cells.cast(pa.string())
    if verbatim:
        return text
    text = pc.utf8_trim_whitespace(text)
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def _unset_as_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    unset = pc.is_in(text, pa.array(_UNSET))
    return pc.if_else(unset, None, text) if pc.any(unset).as_py() else text


def _mapped(text: pa.ChunkedArray, change: Callable[[str], str]) -> pa.Array:
    """Python sees each distinct cell once."""
    distinct = pc.unique(text).drop_null()
    changed = pa.array(map(change, distinct.to_pylist()), pa.string())
    return text if changed.equals(distinct) else changed.take(pc.index_in(text, distinct))


def _joined(first: pa.ChunkedArray, second: pa.ChunkedArray, joiner: str) -> pa.ChunkedArray:
    both = pc.binary_join_element_wise(first.fill_null(""), second, joiner)
    return pc.coalesce(both, first)


def _marked(columns: Iterable[pa.ChunkedArray]) -> list[str]:
    """Some cells with a point or comma, with those that show which is which among them."""
    cells = []
    for text in (pc.utf8_trim_whitespace(each) for each in columns if each.type == pa.string()):
        marked = text.filter(pc.match_substring_regex(text, "[.,]"))
        unclear = pc.match_substring_regex(marked, f"^{AMBIGUOUS}$")
        cells += marked[:1].to_pylist() + marked.filter(pc.invert(unclear))[:100].to_pylist()
    return cells


def _status(column: Column, text: pa.ChunkedArray) -> pa.ChunkedArray:
    def status(cell: str) -> str:
        if is_exit_code(column.name) and cell[-1].isdigit():
            return "run_failed" if cell.strip("0.:") else "ok"
        return _STATUSES.get(folded(cell), "")

    statuses = _mapped(text, status)
    refuse(
        pc.equal(statuses, ""),
        lambda row: (
            f"'{text[row].as_py()[:60]}' in column '{column.name}' is no status. "
            f"Write one of {', '.join(STATUSES)}, or give {column.flag('ignore')}."
        ),
    )
    return statuses


def _refuse_gaps(column: Column, result: dict[str, pa.ChunkedArray]) -> None:
    """A region may lack a parameter or a size, but not in only some of its rows."""
    values, kind = result[column.target], "size" if column.role == "size" else "parameter"
    if 0 < values.null_count < len(values):
        names = [result[role] for role in ("platform", "region") if role in result]
        region = pc.binary_join_element_wise(pa.repeat("", len(values)), *names, "\0")
        having = pc.unique(region.filter(values.is_valid()))
        refuse(
            pc.and_(values.is_null(), pc.is_in(region, having)),
            lambda _: (
                f"the {kind} '{column.name}' is empty here, but not in the region's other "
                "rows. Fill it in (with `unset`, if it was), or remove the row if it is a total."
            ),
        )


def _refuse_values(column: Column, text: pa.ChunkedArray) -> None:
    refuse(
        text.is_valid(),
        lambda _: (
            f"{column.name} has a value but no name. Name it in the header."
            if column.name.startswith("column ")
            else f"column '{column.name}' is empty in the first rows, so nothing shows what it is. "
            f"Give {column.flag('counter')}, or in place of counter: metric, param or ignore."
        ),
    )
