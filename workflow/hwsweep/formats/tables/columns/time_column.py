"""Which of a table's durations is the time of one execution. The others are metrics."""

import re

from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import DIVISOR, Column, listed
from hwsweep.formats.tables.columns.names import CALLS, folded, is_one_run, role_of, time_unit_in

# A column's role until the time is chosen.
DURATION = "duration"
_STATISTIC = re.compile(r"median|mean|average|avg|med|time|duration")
_HOW_OFTEN = re.compile(rf"{CALLS}|count|(n|num)?(runs|reps|repetitions|iterations|iters)")


def choose_time(columns: list[Column]) -> None:
    durations = [column for column in columns if column.role == DURATION]
    for column in durations:
        column.role = "ignore" if _is_time_of_day(column, columns) else "metric"
    if any(column.role == "time" for column in columns):
        return
    durations = [column for column in durations if column.role == "metric"]
    typical = [column for column in durations if _is_typical(column)]
    if runs := _runs(typical):
        for column in runs:
            column.role = "time"
    elif candidates := _candidates(typical, columns):
        first, others = candidates[0], candidates[1:]
        if "gpu" in folded(first.name):
            others += [each for each in durations if "cpu" in folded(each.name)]
        doubt = f"or {listed(others)} could each be the time" if others else ""
        first.propose("time", doubt)
        _divide_a_total(first, columns)
    elif not typical:
        # The least of several runs, the slowest rank's and one thread's CPU time may all serve.
        usable = (c for c in durations if words.EXTREME(c.name) or "cpu" in folded(c.name))
        if first_usable := next(usable, None):
            first_usable.propose("time", "may be the time of an execution or a metric")


def _is_time_of_day(column: Column, columns: list[Column]) -> bool:
    if not column.values:
        return False
    since_1970 = (column.values[0] / 1000**power for power in range(4))
    is_epoch = any(1e9 < seconds < 2.2e9 for seconds in since_1970) and column.may_be_a_clock
    has_rival = any(each is not column and role_of(each.name) == "time" for each in columns)
    if column.seconds:
        return column.values[0] * column.seconds > 1e9
    has_date = any(each.holds_dates for each in columns)
    is_clock = folded(column.name) == "time" and re.match(r"\d\d?:\d\d", column.cells[0])
    return (is_epoch and has_rival) or bool(is_clock and (has_rival or has_date))


def _is_typical(column: Column) -> bool:
    """Not a spread, an extreme, a share, or the CPU time of all threads."""
    name = time_unit_in(column.name)[0] if role_of(column.name) == "time" else column.name
    others = (words.SPREAD, words.EXTREME, words.SHARE, words.CPU_TIME)
    return not any(has(name) for has in others)


def _runs(typical: list[Column]) -> list[Column]:
    """The columns of a table with one repetition in each."""
    runs = [column for column in typical if is_one_run(column.name)]
    numbers = [int(re.findall(r"\d+", column.name)[0]) for column in runs]
    rest = (column.name for column in typical if column not in runs)
    is_all = all(words.CENTRE(name) or words.TOTAL(name) for name in rest)
    counts_up = len(runs) > 1 and numbers == list(range(numbers[0], numbers[0] + len(runs)))
    return runs if is_all and counts_up else []


def _candidates(typical: list[Column], columns: list[Column]) -> list[Column]:
    """The likeliest first, and one for each quantity."""
    whole = [c for c in typical if role_of(c.name) == "time" or _quantity(c) in ("", "total")]
    if not whole and all(words.PART(each.name) for each in typical):
        return []
    # Beside the time that a speed-up is taken from stands the one that it is of.
    found = sorted(
        whole or [c for c in typical if not words.BASELINE(c.name)] or typical, key=_rank
    )
    is_counted = any(_HOW_OFTEN.fullmatch(folded(each.name)) for each in columns)
    if is_counted and (means := [each for each in typical if _is_per_call(each)]):
        found = [each for each in found if not words.TOTAL(each.name)] or means
        # Beside a number of calls and their mean, a plain time is their total.
        if any(re.fullmatch(CALLS, folded(each.name)) for each in columns):
            found = [each for each in found if each in means] or means
    best: dict[str, Column] = {}
    for column in found:
        best.setdefault(_quantity(column), column)
    return list(best.values())


def _is_per_call(column: Column) -> bool:
    return words.CENTRE(column.name) or bool(re.search(r"(?i)(per|/)\W?_?call", column.name))


def _quantity(column: Column) -> str:
    return _STATISTIC.sub("", time_unit_in(column.name)[0])


def _rank(column: Column) -> tuple[bool, ...]:
    name = column.name
    is_median = "med" in folded(name)
    return words.PART(name), words.CENTRE(name), is_median, not column.seconds


def _divide_a_total(time: Column, columns: list[Column]) -> None:
    if _is_per_call(time) or any(column.role == DIVISOR for column in columns):
        return
    for column in columns:
        if not column.chosen and re.fullmatch(CALLS, folded(column.name)) and column.values:
            has_counters = any(each.role == "counter" for each in columns)
            is_sure = set(column.values) == {1} or (words.TOTAL(time.name) and not has_counters)
            doubt = f"may be what '{time.name}' and any counts are totals over, or else a metric"
            column.propose(DIVISOR, "" if is_sure else doubt)
            return
