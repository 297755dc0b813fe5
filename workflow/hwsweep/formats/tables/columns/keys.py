"""Columns that say what was run: platforms, regions, sizes, parameters and repetitions."""

import re
from collections.abc import Collection

from hwsweep.formats.metrics import joules_per
from hwsweep.formats.numbers import is_number
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import DURATION, Column, Columns
from hwsweep.formats.tables.columns.names import COUNTS, folded, is_exit_code, prefix_of, role_of

_YES_OR_NO = re.compile(r"(?i)true|false|yes|no|on|off")
_CHECK = re.compile(
    r"(is)?(valid|correct|verified|passed|converged)|verification|validation|correctness"
)
_VERDICT = re.compile(
    r"(?i)ok|pass(ed)?|fail(ed)?|(un)?success(ful)?|(in)?correct|completed|timeout"
)
_EXIT_CODE = re.compile(r"-?\d+(\.0|:\d+)?")
# Bookkeeping under these names may be what was varied instead.
_MAY_BE_SWEPT = re.compile(r"id|idx|index|row|notes?|comments?|remarks?")


class Keys:
    def __init__(self, source: InputFile, columns: Columns, counted: Collection[str]) -> None:
        self._source, self._columns, self._counted = source, columns, counted

    def by_whole_name(self, column: Column) -> None:
        name, role = folded(column.name), role_of(column.name) or ""
        if column.holds_dates and role in ("", "time"):
            role = "ignore"
        elif is_exit_code(column.name) and _all(_EXIT_CODE, column):
            # Some programs never exit with 0, and rc may be a radius.
            has_zero = any(not cell.strip("0.:") for cell in column.distinct)
            role = "status" if has_zero else "" if name == "rc" else "ignore"
        elif name == "energy" and column.cells and all(map(joules_per, column.units)):
            role = "energy"
        elif prefix_of(column.name) or not column.cells:
            role = DURATION if role == "time" else role
        elif role == "time":
            # An OpenMP runtime is a library.
            role = "param" if name == "runtime" and not any(map(_has_digits, column.cells)) else ""
        elif role == "repetition":
            role = self._repetition(column)
        elif role == "platform" and _all(_YES_OR_NO, column):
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
        may_count = re.fullmatch(r"iter(ation)?|sample|rep(eat)?|run", folded(column.name))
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

    def by_words(self, column: Column) -> None:
        name = column.name
        if not column.numeric:
            self._text(column)
        elif not column.cells or words.has_event_form(name):
            return
        elif words.LIMIT(name) and not column.is_measured:
            column.role = "param"
        elif self._names_a_measurement(name) or words.IDENTIFIER(name):
            return
        elif words.SETTING_OR_RESULT(name):
            column.role = "param" if column.is_round or len(column.distinct) == 1 else ""
        elif column.is_round or column.is_consecutive or column.repeats_evenly:
            column.role = self._chosen_number(column)

    def _chosen_number(self, column: Column) -> str:
        name = column.name
        # Threads are numbered from 0, and counted from 1.
        if re.fullmatch(r"thread|core|proc(ess)?|node|pe", folded(name)) and 0 in column.values:
            return ""
        if words.SETTING(name):
            return "" if column.is_irregular else "param"
        if words.SIZE(name) and not column.has_fractions:
            return "param" if re.search(r"(?i)cache|page|buf|line", name) else "size"
        is_size = words.AMOUNT.are_all_of(name) and not self._columns.of("size")
        return "size" if is_size and self._columns.is_first(column) else ""

    def _text(self, column: Column) -> None:
        name, plain = column.name, folded(column.name)
        is_check = _CHECK.fullmatch(plain) and _all(_YES_OR_NO, column)
        if is_check or (_all(_VERDICT, column) and not words.SETTING(name)):
            column.role = "status"
        elif role_of(name) == "time":
            column.role = DURATION
        elif words.MOMENT(name) and all(map(_has_digits, column.distinct)):
            column.role = "ignore"
        elif plain in ("cpu", "processor"):
            column.role = "param" if _all(_YES_OR_NO, column) else "platform"
        elif self._names_a_measurement(name) and len(column.distinct) > 1:
            column.propose("ignore", "is named like a measurement, but holds text")
        elif words.PATH(name) and not column.repeats:
            column.propose("ignore", "may name a log, or else an input")
        elif words.SETTING(name) or words.LIMIT(name) or _all(_YES_OR_NO, column):
            column.role = "param"
        elif words.SIZE(name) or words.INPUT(name):
            column.role = "size"
        else:
            self._unknown_text(column)

    def _unknown_text(self, column: Column) -> None:
        has_region = self._columns.of("region") or self._source.options.region
        if words.TEST(column.name) and not has_region:
            column.role = "region"
        elif len(column.distinct) == 1:
            column.role = "param"
        else:
            is_name = not has_region and max(map(len, column.distinct)) > 2
            doubt = "may be a setting, or name the region, platform or size"
            column.propose("region" if is_name else "param", doubt)

    def _names_a_measurement(self, name: str) -> bool:
        hints = (words.is_event, words.is_result, words.SPREAD, words.SHARE)
        is_timed = words.is_duration(name) and not words.SETTING_OR_RESULT(name)
        return is_timed or name in self._counted or any(hint(name) for hint in hints)

    def review(self) -> None:
        """Roles that names alone gave, against what the table turns out to vary."""
        for column in self._columns.of("ignore", "node", "platform"):
            if column.chosen or column.doubt or len(column.distinct) < 2:
                continue
            are_nodes = len({re.sub(r"\d+", "#", cell) for cell in column.distinct}) == 1
            is_swept = self._columns.is_setting(column)
            name = folded(column.name)
            if column.role == "node" and is_swept and not are_nodes:
                column.propose("platform", "may name the platform, or one of its nodes")
            elif column.role == "platform" and name.startswith("host") and are_nodes:
                is_each = column.is_swept(self._columns.configurations(without=column))
                if len(column.distinct) > 2 and not (is_each or self._source.options.platform):
                    column.propose("ignore", "may name the platform, or one of its nodes")
            elif _MAY_BE_SWEPT.fullmatch(name) and is_swept and not column.is_consecutive:
                column.propose("param", "tells rows apart that nothing else does")


def _all(pattern: re.Pattern[str], column: Column) -> bool:
    return all(map(pattern.fullmatch, column.distinct))


def _has_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell))
