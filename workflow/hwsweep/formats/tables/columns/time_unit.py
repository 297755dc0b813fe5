"""Where a table states the unit of its time: in the header, a column or each cell."""

import re

from hwsweep.formats.tables.columns.column import Column, Columns
from hwsweep.formats.tables.columns.names import folded
from hwsweep.study.durations import seconds_per

_NAMES = {seconds_per(unit): unit for unit in ("ns", "us", "ms", "s", "min", "h")}
_UNIT_COLUMN = re.compile(r"(time|duration|runtime)?units?")


class TimeUnit:
    """`option` is the unit that the user gave."""

    def __init__(self, columns: Columns, option: str | None) -> None:
        self._columns, self._option = columns, option
        named = (each for each in columns if _UNIT_COLUMN.fullmatch(folded(each.name)))
        # Whatever role the user gave it, since the times would be wrong without it.
        found = columns.of("unit") + [c for c in named if any(map(seconds_per, c.distinct))]
        self._column = next(iter(found), None)
        if self._column:
            self._column.role = self._column.role or "unit"

    @property
    def column(self) -> Column | None:
        """That of each row's unit, unless the header states one."""
        times = self._columns.of("time")
        return self._column if times and not times[0].seconds else None

    def seconds(self, time: Column) -> float | None:
        """Of the unit of those cells that have none of their own, nor in their row."""
        stated = (each.seconds for each in (time, *self._columns.of("time")))
        return next(filter(None, stated), seconds_per(self._option or ""))

    def is_lacking(self, time: Column) -> bool:
        return not (self.seconds(time) or self.column or time.holds_durations)

    def described(self, time: Column) -> str:
        if self.column:
            return "each row's unit"
        return "each cell's unit" if time.holds_durations else _NAMES[self.seconds(time)]

    def contradiction(self) -> str | None:
        times, rows = self._columns.of("time"), self._column
        if rows and rows.role == "unit" and not self.column:
            if not times:
                return (
                    f"'{rows.name}' holds a unit of time. Give --column time=NAME for its column."
                )
            if set(map(seconds_per, rows.distinct)) != {times[0].seconds}:
                return (
                    f"columns '{times[0].name}' and '{rows.name}' state different units. "
                    f"Correct one, or give {rows.flag('param')} if it is another column's."
                )
        for time in times if self._option else ():
            units = self.column.sample if self.column else time.units
            stated = {seconds_per(unit) or time.seconds for unit in set(units) or [""]}
            if not stated & {None, seconds_per(self._option or "")}:
                return (
                    f"column '{time.name}' states another unit than --time-unit {self._option}. "
                    "Leave the option out, or correct the file."
                )
        return None
