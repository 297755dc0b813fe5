"""Rows that would be read without an error, but wrongly: totals, and regions that would merge."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.tables.bad_cells import BadCell, refuse
from hwsweep.formats.tables.columns.column import MEASURED, Column
from hwsweep.formats.tables.columns.roles import Roles

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|gesamt|summe)\s*:?\s*$"
# Kernels have these names too.
_STATISTIC = r"(?i)^\s*(sum|mean|average|avg)\s*:?\s*$"
_FIX = "Remove the row, or rename it if it is a measurement."


class RowChecks:
    """For the pieces of one table, in order."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._labels = [c for c in roles.columns if c.role not in (*MEASURED, "error")]
        self._beside: dict[tuple[object, ...], object] = {}
        # Of a few measured columns: the sum and the number of values so far.
        measured = [column for role in MEASURED for column in roles.of(role)][:3]
        self._sums = {column.target: (0.0, 0) for column in measured}

    def check(self, cells: pa.Table, executions: pa.Table, last: bool) -> None:
        for column in self._labels:
            text = cells[column.position]
            # A region may well be called total, but no size or parameter is.
            if text.type == pa.string() and column.role in ("size", "param"):
                distinct = pc.unique(text)
                totals = distinct.filter(pc.match_substring_regex(distinct, _TOTAL))
                if len(totals) and not self._roles.own:
                    refuse(pc.is_in(text, totals), lambda _: f"this looks like a total. {_FIX}")
            if text.type == pa.string() and not self._roles.own:
                self._check_named_rows(column, text, executions)
            if column.rival_for:
                self._check_rival(column, cells)
            if column.is_fixed:
                self._check_fixed(column, executions)
        self._check_last_row(cells, executions, last)

    def _check_named_rows(
        self, column: Column, text: pa.ChunkedArray, executions: pa.Table
    ) -> None:
        distinct = pc.unique(text)

        def rows_like(pattern: str) -> pa.ChunkedArray:
            return pc.is_in(text, distinct.filter(pc.match_substring_regex(distinct, pattern)))

        if column.position == 0 and column.role != "ignore":
            commented = "the row begins with # like a comment. Remove the row, or the #."
            refuse(rows_like(r"^\s*#(\D|$)"), lambda _: commented)
        named = rows_like(f"{_TOTAL}|{_STATISTIC}").to_numpy()
        if not (self._sums and named.any()):
            return
        values = np.column_stack([executions[name].to_numpy() for name in self._sums])
        earlier, start = np.array(list(self._sums.values())).T, 0
        for row in np.flatnonzero(named).tolist():
            block, start = values[start:row], row + 1
            since = np.array([np.nansum(block, axis=0), (~np.isnan(block)).sum(axis=0)])
            earlier = earlier + since
            # A subtotal covers the rows since the last one, and a grand total all of them.
            for total, count in (since, earlier):
                if all(
                    _sums_up(value, above + value, rows + 1)
                    for value, above, rows in zip(values[row], total, count, strict=True)
                ):
                    cause = f"'{text[row]}' looks like a total or mean of the rows above. {_FIX}"
                    raise BadCell(row, cause)

    def _check_last_row(self, cells: pa.Table, executions: pa.Table, last: bool) -> None:
        sums = {
            name: (
                total + pc.sum(executions[name], min_count=0).as_py(),
                count + pc.count(executions[name]).as_py(),
            )
            for name, (total, count) in self._sums.items()
        }
        if last and len(cells) > 1 and not self._roles.own:
            summary = any(_sums_up(executions[name][-1].as_py(), *sums[name]) for name in sums)
            for text in (cells[column.position] for column in self._labels):
                if text.type == pa.string() and (
                    _is_only_last(text, _TOTAL) or (summary and _is_only_last(text, _STATISTIC))
                ):
                    cause = f"'{text[-1]}' looks like a total or mean of the rows above. {_FIX}"
                    raise BadCell(len(cells) - 1, cause)
        self._sums = sums

    def _check_fixed(self, column: Column, executions: pa.Table) -> None:
        if column.target not in executions.column_names:
            return
        values = executions[column.target].cast(pa.string())
        first = self._beside.setdefault((column.position,), values[0].as_py())
        refuse(
            pc.not_equal(values, first),
            lambda _: (
                f"column '{column.name}' first changes here, and may be a setting or a count. "
                f"Give {column.flag('param')}, or in place of param: size, counter or ignore."
            ),
        )

    def _check_rival(self, rival: Column, cells: pa.Table) -> None:
        role = str(rival.rival_for)
        winners = self._roles.of(role)
        pairs = cells.select([column.position for column in (*winners, rival)])
        for pair in pairs.group_by(pairs.column_names, use_threads=False).aggregate([]).to_pylist():
            *key, value = (str(each).strip() for each in pair.values())
            if self._beside.setdefault((rival.position, *key), value) != value:
                row = pairs.to_pylist().index(pair)
                raise BadCell(
                    row,
                    f"'{rival.name}' varies within the {role} '{key[0]}' of '{winners[0].name}'. "
                    f"Give {winners[0].flag(role)}, and {rival.flag(role)} too to keep them apart.",
                )


def _is_only_last(text: pa.ChunkedArray, pattern: str) -> bool:
    if not pc.match_substring_regex(text[-1], pattern).as_py():
        return False
    return bool(pc.index(text, text[-1]).as_py() == len(text) - 1)


def _sums_up(value: float | None, total: float, count: int) -> bool:
    """`total` and `count` include the value."""
    if not value or count < 3:
        return False
    others = total - value
    return any(math.isclose(value, each, rel_tol=1e-3) for each in (others, others / (count - 1)))
