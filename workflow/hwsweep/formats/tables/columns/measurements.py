"""Columns of numbers that are named like counters, metrics, durations or bookkeeping."""

import re
from collections.abc import Collection

from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import DURATION, Column, Columns
from hwsweep.formats.tables.columns.names import CALLS, folded, is_one_run, role_of, swept_in


class Measurements:
    def __init__(self, source: InputFile, columns: Columns, counted: Collection[str]) -> None:
        self._columns, self._counted = columns, counted
        self._tool = source.options.counter_source
        self._is_of_a_gpu = self._tool in ("cupti", "rocprof") or any(
            words.GPU(column.name) for column in columns
        )

    def by_words(self, column: Column) -> None:
        name = column.name
        if words.has_event_form(name) and not words.SPREAD(name):
            column.role = "counter"
        elif words.IDENTIFIER(name) or (role_of(name) == "platform" and _is_index(column)):
            self._identifier(column)
        elif words.MOMENT(name) and not column.is_round and not self._is_timed_phase(column):
            column.role = "ignore"
        elif role := self._role(column):
            self._unless_swept(column, role)
        elif words.SETTING_OR_RESULT(name):
            self._setting_or_result(column)

    def _identifier(self, column: Column) -> None:
        configurations = self._columns.configurations()
        numbers_rows = not column.repeats and len(set(configurations)) > 1
        if not column.splits(configurations) or numbers_rows or column.is_irregular:
            column.role = "ignore"
        else:
            role = "platform" if role_of(column.name) == "platform" else "param"
            column.propose(role, "tells rows apart that nothing else does")

    def _is_timed_phase(self, column: Column) -> bool:
        """Such as start_time_ms of a server, beside no end."""
        moments = [each for each in self._columns if words.MOMENT(each.name)]
        return len(moments) == 1 and words.is_duration(column.name) and not column.rises

    def _setting_or_result(self, column: Column) -> None:
        if self._columns.is_setting(column):
            column.role = "param"
        elif column.digits > 3 or not column.splits(self._columns.configurations()):
            column.role = "metric"
        else:
            is_first = self._columns.is_first(column) and len(column.sample) < 4
            column.propose("param" if is_first else "metric", "may be a setting or a result")

    def _unless_swept(self, column: Column, role: str) -> None:
        name = column.name
        # A kernel that runs in two phases gives some of its counters two values, like a setting.
        is_counted = name in self._counted or len(self._columns.of("counter")) > 2
        if is_counted or role_of(name) == "time" or re.fullmatch(CALLS, folded(name)):
            is_swept = False
        elif words.COUNT(name):
            is_grid = column.is_swept(self._columns.configurations())
            is_first = self._columns.is_first(column) and self._columns.is_setting(column)
            is_swept = column.is_round and column.repeats_evenly and (is_grid or is_first)
        elif self._columns.is_first(column) or (column.is_round and not column.is_consecutive):
            is_swept = self._columns.is_setting(column)
        else:
            is_swept = column.is_round and column.is_swept(self._columns.configurations())
        if is_swept:
            column.propose("param", "is named like a measurement, but swept like a setting")
        elif role == "metric" and self._tool and self._may_be_counted(column):
            column.propose("counter", "may be a count, or derive from the time")
        else:
            column.role = role

    def _may_be_counted(self, column: Column) -> bool:
        """Such as FLOPS, among a tool's counters."""
        is_whole = column.is_irregular and not column.has_fractions
        return is_whole and bool(re.fullmatch(r"[A-Z_\d]+", column.name))

    def _role(self, column: Column) -> str:
        name = column.name
        is_timed = bool(column.seconds) or column.holds_durations
        if words.is_gpu_rate(name) and self._is_of_a_gpu:
            return "counter"
        if words.is_result(name) or any("/" in unit for unit in column.units):
            return "metric"
        if words.is_event(name) and not is_timed:
            return "metric" if words.SPREAD(name) or words.EXTREME(name) else "counter"
        if column.is_percentage:
            return "metric"
        if re.fullmatch(r"[tT]\W?\d*", name) and column.is_round and not column.has_fractions:
            return ""
        if is_timed or role_of(name) == "time" or is_one_run(name) or swept_in(name):
            return DURATION
        if words.DURATION(name) or words.CENTRE.are_all_of(name):
            return DURATION
        if name in self._counted:
            return "counter"
        is_statistic = words.SPREAD(name) or words.EXTREME.are_all_of(name)
        if is_statistic or re.fullmatch(CALLS, folded(name)):
            return "metric"
        hints = (words.SHARE, words.MEMORY, words.EXTREME, words.CENTRE, words.TOTAL)
        is_utilisation = words.SETTING(name) or folded(name) in ("cpu", "gpu")
        is_result = any(hint(name) for hint in hints) or (is_utilisation and column.has_fractions)
        is_last = column.is_irregular and not self._columns.is_first(column)
        return "metric" if is_result and (is_last or self._columns.is_measured(column)) else ""


def _is_index(column: Column) -> bool:
    return not column.has_fractions and max(column.values, default=0) < 16
