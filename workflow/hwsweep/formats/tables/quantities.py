"""A measured column's values in seconds, joules or base units."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.metrics import in_joules
from hwsweep.formats.numbers import Numbers, shown_mark
from hwsweep.formats.tables.bad_cells import BadCell, refuse
from hwsweep.formats.tables.columns.cell_units import clock_seconds, scale_of, split
from hwsweep.formats.tables.columns.column import Column
from hwsweep.formats.tables.columns.roles import Roles
from hwsweep.study.durations import seconds_per


class Quantities:
    """A cell's own unit comes first, then its row's, then its column's."""

    def __init__(self, roles: Roles, numbers: Numbers) -> None:
        self._roles, self._numbers = roles, numbers

    def of(self, column: Column, table: pa.Table) -> pa.ChunkedArray:
        cells, own = table[column.position], None
        if cells.type == pa.string():
            text = cells
            cells, unparsed = self._numbers.parse_all(text)
            if pc.any(unparsed).as_py():
                own = self._with_own_units(column, pc.if_else(unparsed, text, None))
        values = cells.cast(pa.float64(), safe=False)
        if not math.isfinite(pc.sum(values, min_count=0).as_py()):
            values = pc.if_else(pc.is_finite(values), values, None)
        if column.role == "time":
            values = self._in_seconds(column, values, table)
        elif column.role == "energy":
            values = in_joules(values, self._roles.joules)
        return values if own is None else pc.coalesce(own, values)

    def _with_own_units(self, column: Column, text: pa.ChunkedArray) -> pa.ChunkedArray:
        distinct = pc.unique(text).drop_null()
        cells = [cell.strip() for cell in distinct.to_pylist()]
        self._numbers.mark = self._numbers.mark or shown_mark(split(cell)[0] for cell in cells)
        values = []
        for at, cell in enumerate(cells):
            if (value := self._value(cell, column.role)) is None:
                number, unit = split(cell)
                shown = number if unit and scale_of(unit, column.role) else cell
                row = pc.index(text, distinct[at]).as_py()
                raise BadCell(row, self._numbers.complaint(shown, column.name))
            values.append(value)
        return pa.array(values, pa.float64()).take(pc.index_in(text, distinct))

    def _value(self, cell: str, role: str) -> float | None:
        number, unit = split(cell)
        if not (scale := unit and scale_of(unit, role)):
            return None if role == "energy" else clock_seconds(cell)
        value = self._numbers.value(number)
        return None if value is None else float(Fraction(repr(value)) * scale)

    def _in_seconds(
        self, column: Column, values: pa.ChunkedArray, table: pa.Table
    ) -> pa.ChunkedArray:
        seconds, rows = self._roles.time_unit.seconds(column), self._roles.time_unit.column
        if seconds == 1 and not rows:
            return values
        units = pa.repeat(pa.scalar(seconds, pa.float64()), len(values))
        if rows:
            names = pc.utf8_trim_whitespace(table[rows.position].cast(pa.string())).fill_null("")
            distinct = pc.unique(names)
            sizes = [seconds_per(name) if name else seconds for name in distinct.to_pylist()]
            units = pa.array(sizes, pa.float64()).take(pc.index_in(names, distinct))
        where = f"in column '{rows.name}'" if rows else "after it, or give --time-unit"
        refuse(
            pc.and_(values.is_valid(), units.is_null()),
            lambda _: f"'{column.name}' has no unit of time here. Write s, ms, us or ns {where}.",
        )
        # 0.001 is no exact float, but 1000 is.
        scale = units.fill_null(1).to_numpy()
        return pc.multiply(pc.divide(values, np.maximum(np.round(1 / scale), 1)), scale.clip(1))
