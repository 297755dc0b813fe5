"""The roles of columns of numbers whose names say nothing."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import fmean

from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import Column, Columns

_MAY_BE_A_SETTING = "may be a setting, a size or a count"
# More than a table has of rates and partial times under such names.
_MANY = 6


class UnknownNumbers:
    def __init__(self, source: InputFile, columns: Columns) -> None:
        self._source, self._columns = source, columns
        # Those whose names show it.
        self._counters = columns.of("counter")
        self._stems = Counter(map(_stem, columns))

    def guess(self) -> None:
        unknown = self._columns.of("")
        for column in unknown:
            self._by_values(column)
        self._review(unknown)

    def _by_values(self, column: Column) -> None:
        at, counters, guessed = column.position, self._counters, self._source.guessed
        among_counters = bool(counters) and counters[0].position < at < counters[-1].position
        is_numbered = self._stems[_stem(column)] > 1
        of_counters = is_numbered or len(counters) > 2 or self._source.options.counter_source
        among_settings = any(each.position > at for each in self._columns.of("size", "param"))
        is_hinted = words.SETTING(column.name) or words.SIZE(column.name)
        if not column.cells:
            column.role = "counter" if of_counters else "empty"
        elif column.may_be_a_clock and not is_numbered:
            column.propose("ignore", "may be a clock's readings or a count")
        elif self._is_a_rate(column):
            column.role = "metric"
        elif column.has_fractions and self._columns.is_measured(column):
            column.role = "counter" if of_counters else "metric"
        elif column.is_irregular and not (among_settings or is_hinted or self._is_axis(column)):
            is_settled = self._columns.is_measured(column) or (of_counters and column.digits > 2)
            role = "counter" if of_counters or not column.has_fractions else "param"
            column.propose(role, "" if is_settled else _MAY_BE_A_SETTING)
        elif among_counters and not any(column.values):
            column.role = "counter"
        elif words.SIZE(column.name) and self._follows_from_the_size(column):
            column.role, column.rival_for = "ignore", "size"
            return
        elif len(column.distinct) == 1 and len(column.sample) > 1 and not among_counters:
            column.is_fixed = guessed.setdefault(f"{column.name}=", column.cells[0]) in column.cells
            column.propose("param", "" if column.is_fixed else _MAY_BE_A_SETTING)
            return
        else:
            self._setting(column, among_counters)
        # A column keeps one role in all the files of an import.
        if column.cells and (not column.doubt or column.name in guessed):
            column.propose(guessed.setdefault(column.name, column.role), "")

    def _setting(self, column: Column, among_counters: bool) -> None:
        is_large, costs = max(column.values, default=0) > 128, self._time_grows_with(column)
        is_swept = column.is_swept(self._columns.configurations) and not column.is_irregular
        if is_swept or (column.is_round and len(column.distinct) > 2 and self._is_first(column)):
            # It might still number the repetitions, or be the size.
            if not (column.is_consecutive or is_large or costs):
                column.role = "param"
                return
        elif among_counters:
            column.propose("counter", _MAY_BE_A_SETTING)
            return
        is_size = words.SIZE(column.name) or (is_large and costs and not self._columns.of("size"))
        column.propose("size" if is_size else "param", _MAY_BE_A_SETTING)

    def _is_axis(self, column: Column) -> bool:
        """Whether it may be all that was varied."""
        return (
            self._is_first(column) and column.rises and column.splits(self._columns.configurations)
        )

    def _is_first(self, column: Column) -> bool:
        """People put what they chose before what they measured."""
        measured = self._columns.of("time", "counter", "metric")
        return bool(measured) and column.position < measured[0].position

    def _follows_from_the_size(self, column: Column) -> bool:
        sizes = [each.sample for each in self._columns.of("size")]
        return bool(sizes) and not column.splits(list(zip(*sizes, strict=True)))

    def _with_times(self, column: Column) -> list[tuple[int, float, float]]:
        """Each row's number, value and time, where it has both."""
        pairs = (zip(column.by_row, time.by_row, strict=True) for time in self._columns.of("time"))
        rows = enumerate(next(pairs, ()))
        return [(row, value, time) for row, (value, time) in rows if value is not None and time]

    def _time_grows_with(self, column: Column) -> bool:
        times = defaultdict(list)
        for _, value, time in self._with_times(column):
            times[value].append(time)
        means = [fmean(times[value]) for value in sorted(times)]
        return len(means) > 1 and all(1.2 * low < high for low, high in pairwise(means))

    def _is_a_rate(self, column: Column) -> bool:
        """Whether it is some work over the time, or the time itself in another unit."""
        work, keys = defaultdict(list), self._columns.of("platform", "region", "size")
        rows = [row for row in self._with_times(column) if row[1]]
        for row, value, time in rows:
            work[tuple(key.sample[row] for key in keys)].append((time, value * time))
        varied = [each for each in work.values() if max(each)[0] > 1.1 * min(each)[0]]
        products = [[product for _, product in each] for each in varied]
        is_rate = bool(varied) and all(max(each) < 1.02 * min(each) for each in products)
        ratios = {f"{value / time:.3e}" for _, value, time in rows}
        is_time = len(ratios) == 1 and ratios.pop().startswith("1.000")
        # Threads that scale perfectly are in inverse proportion to the time too.
        return column.is_measured and (is_rate or is_time)

    def _review(self, unknown: list[Column]) -> None:
        """Measurements that nothing in the table gives a meaning."""
        if self._source.options.counter_source:
            return
        sure = [each for each in unknown if not each.doubt and self._stems[_stem(each)] < 2]
        results = [each for each in sure if each.role == "metric"]
        if not self._columns.of("time") and len(results) == 1:
            results[0].propose("time", "may be the time or another result")
        elif len(results) >= _MANY:
            for column in results:
                column.propose("metric", "may be a counter or derive from the time")
        if not (self._columns.of("time") or self._counters):
            for column in (each for each in sure if each.role == "counter"):
                column.doubt = "may be a count, a time or a result"


def _stem(column: Column) -> str:
    """What c1 and c2 have in common."""
    return re.sub(r"\d+$", "#", column.name)
