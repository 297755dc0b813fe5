"""The role of each column that the user gave none, from its name and its values together.

A wrong counter pools configurations, and a wrong parameter splits repetitions. So where the two
kinds of evidence disagree, or neither decides, a role is only proposed.
"""

import re
from collections.abc import Collection
from functools import cached_property

from hwsweep.formats.numbers import is_number
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import Column, Columns
from hwsweep.formats.tables.columns.names import (
    CALLS,
    COUNTS,
    folded,
    is_one_run,
    prefix_of,
    role_of,
)
from hwsweep.formats.tables.columns.time_column import DURATION, choose_time
from hwsweep.formats.tables.columns.unknown_numbers import UnknownNumbers

_YES_OR_NO = {"true", "false", "yes", "no", "on", "off"}
_CHECK = re.compile(
    r"(is)?(valid|correct|verified|passed)|verification|validation|check|result|state"
)
_VERDICTS = {"true", "false", "yes", "no", "ok", "pass", "passed", "fail", "failed"}
_VERDICTS |= {
    "success",
    "successful",
    "unsuccessful",
    "correct",
    "incorrect",
    "completed",
    "timeout",
}


class Guesser:
    """`counted` names the columns that a table of one counter a row gave as counters."""

    def __init__(self, source: InputFile, columns: Columns, counted: Collection[str]) -> None:
        self._source, self._columns, self._counted = source, columns, counted

    def guess(self) -> None:
        # What tells configurations apart comes first, since the rest is judged against it.
        for step in (self._by_whole_name, self._as_key, self._as_measurement):
            for column in self._columns.of(""):
                step(column)
        choose_time(self._columns)
        UnknownNumbers(self._source, self._columns).guess()

    def _by_whole_name(self, column: Column) -> None:
        name, role = folded(column.name), role_of(column.name) or ""
        if column.holds_dates and role in ("", "time"):
            role = "ignore"
        elif prefix_of(column.name) or not column.cells:
            role = DURATION if role == "time" else role
        elif role == "time":
            # An OpenMP runtime is a library.
            role = "param" if name == "runtime" and not any(map(_has_digits, column.cells)) else ""
        elif role == "repetition":
            role = self._repetition(column)
        elif role == "platform" and column.cells[0].lower() in _YES_OR_NO:
            role = "param"
        elif column.numeric and not self._values_fit(column, role):
            role = ""
        column.role = role

    def _repetition(self, column: Column) -> str:
        if len({cell for cell in column.distinct if not is_number(cell)}) > 1:
            return ""
        if not column.values or column.has_fractions:
            return "" if column.is_measured or len(column.distinct) > 1 else "repetition"
        # 100 and 1000 under `iter` say how many, and not which.
        may_count = re.fullmatch(r"iter(ation)?|sample|rep(eat)?", folded(column.name))
        counts_up = column.is_numbering and (len(column.distinct) > 1 or column.values[0] < 10)
        if may_count and column.is_round and not (counts_up or column.name in self._source.guessed):
            column.doubt = "may say how many there were, and not which one a row is"
            return "param"
        self._source.guessed[column.name] = "repetition"
        return "repetition"

    def _values_fit(self, column: Column, role: str) -> bool:
        name = folded(column.name)
        if role == "platform":
            if column.has_fractions or column.is_measured:
                return False
            # Under these names, a small number is a device's index, a flag or a time.
            is_loose = re.fullmatch(r"gpu|device|system|(gpu|device)id", name)
            is_model = name in ("gpu", "device") and len(column.distinct) < len(column.cells)
            has_rival = any(role_of(c.name) == role and not c.numeric for c in self._columns)
            return not is_loose or has_rival or (is_model and min(column.values, default=0) >= 100)
        if role == "region":
            return not (column.has_fractions or column.is_measured)
        if role == "size":
            return not (column.has_fractions and column.is_measured and "size" not in name)
        if role == "param" and re.fullmatch(COUNTS, name):
            return not column.has_fractions
        return role != "node" and not (role == "param" and words.SETTING_OR_RESULT(column.name))

    def _as_key(self, column: Column) -> None:
        name = column.name
        if not column.numeric:
            self._text(column)
        elif not column.cells or words.has_event_form(name):
            return
        elif words.LIMIT(name) and (column.digits < 4 or not column.is_measured):
            column.role = "param"
        elif column.is_measured or self._names_a_measurement(column) or words.IDENTIFIER(name):
            return
        elif words.SETTING_OR_RESULT(name):
            column.role = "param" if column.is_round or len(column.distinct) == 1 else ""
        elif words.SETTING(name) and not column.is_irregular:
            # Threads and ranks are numbered from 0, and counted from 1.
            if min(column.values, default=1) == 0 and re.fullmatch(
                r"thread|core|proc(ess)?|node|pe", folded(name)
            ):
                return
            column.role = "param"
        elif words.SIZE(name) and not column.has_fractions:
            column.role = "param" if re.search(r"(?i)cache|page|buf|line", name) else "size"
        elif folded(name) == "bytes" and column.is_round and not self._columns.of("size"):
            column.role = "size"

    def _text(self, column: Column) -> None:
        name = column.name
        if _CHECK.fullmatch(folded(name)) and {c.lower() for c in column.distinct} <= _VERDICTS:
            column.role = "status"
        elif role_of(name) == "time":
            column.role = DURATION
        elif words.MOMENT(name) and all(map(_has_digits, column.distinct)):
            column.role = "ignore"
        elif folded(name) in ("cpu", "processor"):
            column.role = "param" if column.cells[0].lower() in _YES_OR_NO else "platform"
        elif self._names_a_measurement(column) and all(map(_has_digits, column.distinct)):
            column.propose("ignore", "holds more than plain numbers")
        elif words.SETTING(name) or words.LIMIT(name):
            column.role = "param"
        elif words.SIZE(name) or words.INPUT(name):
            is_a_file_a_row = folded(name).startswith("file") and len(column.distinct) > 1
            column.propose("size", "may name an input or a log" * is_a_file_a_row)
        elif {cell.lower() for cell in column.distinct} <= _YES_OR_NO or (
            len(column.distinct) == 1 and not words.TEST(name)
        ):
            column.role = "param"
        elif not (self._columns.of("region") or self._source.options.region):
            column.propose("region", "" if words.TEST(name) else "may be the region or a setting")
        else:
            column.propose("param", "may be a setting, or part of the region, platform or size")

    def _names_a_measurement(self, column: Column) -> bool:
        hints = (words.is_event, words.is_result, words.SPREAD, words.SHARE)
        name = column.name
        is_timed = words.is_duration(name) and not words.SETTING_OR_RESULT(name)
        return is_timed or name in self._counted or any(hint(name) for hint in hints)

    def _as_measurement(self, column: Column) -> None:
        name, splits = column.name, column.splits(self._columns.configurations)
        if words.has_event_form(name) and not words.SPREAD(name):
            column.role = "counter"
        elif words.IDENTIFIER(name) or (role_of(name) == "platform" and self._is_index(column)):
            numbers_rows = len(column.distinct) == len(column.sample)
            if not splits or (numbers_rows and len(set(self._columns.configurations)) > 1):
                column.role = "ignore"
            else:
                role = "platform" if role_of(name) == "platform" else "param"
                column.propose(role, "tells rows apart that nothing else does")
        elif words.MOMENT(name) and not column.is_round and not self._is_timed_phase(column):
            column.role = "ignore"
        elif words.SETTING_OR_RESULT(name) and not self._names_a_measurement(column):
            if column.is_swept(self._columns.configurations):
                column.role = "param"
            elif not splits or (column.is_measured and column.digits > 3):
                column.role = "metric"
            else:
                column.propose("param", "may be a setting or a result")
        elif role := self._measured_role(column):
            is_plain = role_of(name) == "time" or name in self._counted
            is_grid = column.is_round and column.is_swept(self._columns.configurations)
            if is_grid and not is_plain:
                column.propose("param", "is named like a measurement, but swept like a setting")
            else:
                column.role = role

    def _is_index(self, column: Column) -> bool:
        return not column.has_fractions and max(column.values, default=0) < 16

    def _is_timed_phase(self, column: Column) -> bool:
        """Such as start_time_ms of a server, beside no end."""
        moments = [each for each in self._columns if words.MOMENT(each.name)]
        return len(moments) == 1 and words.is_duration(column.name) and not column.rises

    def _measured_role(self, column: Column) -> str:
        name = column.name
        is_statistic = words.SPREAD(name) or words.EXTREME(name)
        if words.is_gpu_rate(name) and self._is_of_a_gpu:
            return "counter"
        if words.is_result(name) or any("/" in unit for unit in column.units):
            return "metric"
        if words.is_event(name) and not (column.seconds or column.holds_durations):
            return "metric" if is_statistic else "counter"
        if column.is_percentage:
            return "metric"
        if re.fullmatch(r"[tT]\W?\d*", name) and column.is_round and not column.has_fractions:
            return ""
        is_timed = words.is_duration(name) or column.holds_durations or role_of(name) == "time"
        if is_timed or is_one_run(name) or words.CENTRE.are_all_of(name):
            return DURATION
        if name in self._counted:
            return "counter"
        if (
            words.SPREAD(name)
            or words.EXTREME.are_all_of(name)
            or re.fullmatch(CALLS, folded(name))
        ):
            return "metric"
        hints = (words.SHARE, words.MEMORY, words.EXTREME, words.CENTRE, words.TOTAL)
        is_utilisation = words.SETTING(name) or folded(name) in ("cpu", "gpu")
        is_result = any(hint(name) for hint in hints) or (is_utilisation and column.has_fractions)
        return "metric" if is_result and self._columns.is_measured(column) else ""

    @cached_property
    def _is_of_a_gpu(self) -> bool:
        is_stated = self._source.options.counter_source in ("cupti", "rocprof")
        return is_stated or any(words.is_of_a_gpu(column.name) for column in self._columns)


def _has_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell))
