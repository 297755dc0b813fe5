"""The roles of columns of numbers whose names say nothing."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import fmean, median, pstdev

from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import Column, Columns

_MAY_BE_A_SETTING = "may be a setting, a size or a count"
# More than a table has of rates and partial times under such names.
_MANY = 6
# Times that differ by less than this factor may be repetitions.
_EFFECT = 1.2


class UnknownNumbers:
    def __init__(self, source: InputFile, columns: Columns) -> None:
        self._source, self._columns = source, columns
        self._unknown = columns.of("")
        # Those whose names show it.
        self._counters = columns.of("counter")
        self._stems = Counter(map(_stem, self._unknown))
        self._settings = [c for c in self._unknown if c.repeats and columns.is_first(c)]

    def guess(self) -> None:
        guessed = self._source.guessed
        for column in self._unknown:
            self._by_values(column)
            # A column keeps one role in all the files of an import.
            is_free = column.cells and not (column.is_fixed or column.rival_for)
            if is_free and (not column.doubt or column.name in guessed):
                column.propose(guessed.setdefault(column.name, column.role), "")
        self._review()

    def _by_values(self, column: Column) -> None:
        if not column.cells:
            column.role = "counter" if self._is_of_counters(column) else "empty"
        elif words.SIZE(column.name) and self._follows_from_the_size(column):
            column.role, column.rival_for = "ignore", "size"
        elif self._follows_counters(column) and not any(column.values):
            column.role = "counter"
        elif len(column.distinct) == 1 < len(column.sample) and not self._follows_counters(column):
            first = self._source.guessed.setdefault(f"{column.name}=", column.cells[0])
            column.is_fixed = first == column.cells[0]
            column.propose("param", "" if column.is_fixed else _MAY_BE_A_SETTING)
        elif column.may_be_a_clock and not self._is_numbered(column):
            column.propose("ignore", "may be a clock's readings or a count")
        elif self._is_a_rate(column):
            column.role = "metric"
        elif column.has_fractions and self._columns.is_measured(column):
            column.role = "counter" if self._is_said_to_count(column) else "metric"
        elif column.is_irregular:
            self._irregular(column)
        else:
            self._plausible(column)

    def _is_numbered(self, column: Column) -> bool:
        return self._stems[_stem(column)] > 1

    def _is_said_to_count(self, column: Column) -> bool:
        return self._is_numbered(column) or bool(self._source.options.counter_source)

    def _is_of_counters(self, column: Column) -> bool:
        return self._is_said_to_count(column) or len(self._counters) > 2

    def _follows_counters(self, column: Column) -> bool:
        """Between two counters, or after them in a table of counters."""
        before = [each for each in self._counters if each.position < column.position]
        is_enclosed = 0 < len(before) < len(self._counters)
        return is_enclosed or (bool(before) and self._is_of_counters(column))

    def _irregular(self, column: Column) -> None:
        columns, name = self._columns, column.name
        is_early = any(each.position > column.position for each in columns.of("size", "param"))
        is_first = columns.is_first(column) and not self._is_of_counters(column)
        is_hinted = words.SETTING(name) or words.SIZE(name)
        if columns.is_setting(column) or column.has_fractions:
            column.propose(self._size_or_parameter(column), _MAY_BE_A_SETTING)
        elif is_early or is_first or is_hinted:
            is_size = not (columns.of("size") or self._counters) or words.SIZE(name)
            column.propose("size" if is_size else "counter", _MAY_BE_A_SETTING)
        else:
            # One alone may as well be a rate or a checksum.
            fellows = [c for c in self._unknown if c.is_irregular and not c.has_fractions]
            is_counted = column.is_measured and (self._counters or fellows[1:] or words.UNIT(name))
            is_settled = is_counted or self._is_of_counters(column)
            column.propose("counter", "" if is_settled else "may be a count, a result or an ID")

    def _plausible(self, column: Column) -> None:
        """Numbers that someone may have chosen."""
        columns = self._columns
        is_first = columns.is_first(column)
        is_swept = columns.is_setting(column) and (is_first or column.is_round)
        is_listed = is_first and column.is_round and len(column.distinct) > 2
        if self._follows_counters(column) and not is_swept:
            column.propose("counter", _MAY_BE_A_SETTING)
        elif column.is_consecutive and (is_swept or not column.repeats):
            self._numbering(column)
        elif (is_swept or is_listed) and not self._follows_counters(column):
            is_size = self._may_be_the_size(column)
            column.propose(self._size_or_parameter(column), _MAY_BE_A_SETTING * is_size)
        elif (is_first and column.repeats) or column.is_round or len(column.sample) < 6:
            column.propose(self._size_or_parameter(column), _MAY_BE_A_SETTING)
        else:
            column.propose("metric" if column.has_fractions else "counter", _MAY_BE_A_SETTING)

    def _numbering(self, column: Column) -> None:
        """0, 1, 2 and so on may number the rows or the repetitions."""
        columns = self._columns
        groups = self._times_by(column, [c for c in self._settings if c is not column])
        matters = median([max(g) / min(g) for g in groups if len(g) > 1] or [1]) > _EFFECT
        has_repetitions = columns.of("repetition") or any(
            len(each) > len(column.distinct) for each in groups
        )
        if len(column.distinct) == 2 and (matters or has_repetitions or len(self._settings) > 2):
            is_flag = column.repeats and columns.is_first(column)
            column.propose("param", "" if is_flag else _MAY_BE_A_SETTING)
        elif len(column.distinct) < 3 or matters or has_repetitions:
            is_index = len(column.distinct) == len(column.sample) > len(groups) > 1
            column.propose("ignore" if is_index else "param", _MAY_BE_A_SETTING)
        else:
            role = "repetition" if column.repeats or len(groups) == 1 else "ignore"
            column.propose(role, "may number the repetitions, or be a setting")

    def _may_be_the_size(self, column: Column) -> bool:
        if self._columns.of("size") or self._source.options.size:
            return False
        return max(column.values) > 256 or self._time_grows_with(column)

    def _size_or_parameter(self, column: Column) -> str:
        is_size = max(column.values, default=0) > 100 and self._time_grows_with(column)
        is_size = words.SIZE(column.name) or (is_size and not self._columns.of("size"))
        return "size" if is_size else "param"

    def _follows_from_the_size(self, column: Column) -> bool:
        sizes = [each.sample for each in self._columns.of("size")]
        return bool(sizes) and not column.splits(list(zip(*sizes, strict=True)))

    def _with_times(self, column: Column) -> list[tuple[int, float, float]]:
        """Each row's number, value and time, where it has both."""
        pairs = (zip(column.by_row, time.by_row, strict=True) for time in self._columns.of("time"))
        rows = enumerate(next(pairs, ()))
        return [(row, value, time) for row, (value, time) in rows if value is not None and time]

    def _times_by(self, column: Column, others: list[Column]) -> list[list[float]]:
        """For each configuration and value of the others."""
        times, configurations = defaultdict(list), self._columns.configurations()
        for row, _, time in self._with_times(column):
            times[configurations[row], *(each.sample[row] for each in others)].append(abs(time))
        return list(times.values())

    def _time_grows_with(self, column: Column) -> bool:
        """Nearly in proportion or faster, as with a size."""
        times = defaultdict(list)
        for _, value, time in self._with_times(column):
            times[value].append(time)
        means = [(value, fmean(times[value])) for value in sorted(times) if value > 0]
        return len(means) > 1 and all(
            time * max(_EFFECT, (larger / value) ** 0.7) < longer
            for (value, time), (larger, longer) in pairwise(means)
        )

    def _is_a_rate(self, column: Column) -> bool:
        """Whether it is some work over the time, or the time itself in another unit."""
        # Threads that scale perfectly are in inverse proportion to the time too.
        if not column.is_measured:
            return False
        work, keys = defaultdict(list), self._columns.of("platform", "region", "size")
        rows = [row for row in self._with_times(column) if row[1]]
        for row, value, time in rows:
            work[tuple(key.sample[row] for key in keys)].append((time, value * time))
        spreads = [[_spread(each) for each in zip(*pairs, strict=True)] for pairs in work.values()]
        times, products = (sum(each[at] for each in spreads) for at in (0, 1))
        ratios = {f"{value / time:.3e}" for _, value, time in rows}
        is_time = len(ratios) == 1 and ratios.pop().startswith("1.000")
        return is_time or 5 * products < times

    def _review(self) -> None:
        """Measurements that nothing in the table gives a meaning."""
        sure = [c for c in self._unknown if not (c.doubt or self._is_said_to_count(c))]
        results = [each for each in sure if each.role == "metric"]
        has_time = self._columns.of("time")
        if results and not has_time and (len(results) == 1 or self._source.options.time_unit):
            results[0].propose("time", "may be the time or another result")
        elif len(results) >= _MANY:
            for column in results:
                column.propose("metric", "may be a counter or derive from the time")
        if not (has_time or self._counters):
            for column in (each for each in sure if each.role == "counter"):
                column.doubt = "may be a count, a time or a result"


def _spread(values: tuple[float, ...]) -> float:
    return pstdev(values) / fmean(map(abs, values))


def _stem(column: Column) -> str:
    """What c1 and c2 have in common."""
    return re.sub(r"\d+$", "#", column.name)
