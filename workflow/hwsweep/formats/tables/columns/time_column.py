"""Which of a table's durations is the time of one execution. The others are metrics."""

import re
from statistics import median

from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.column import DIVISOR, DURATION, Column, Columns, listed
from hwsweep.formats.tables.columns.names import (
    CALLS,
    COUNTS,
    folded,
    is_one_run,
    role_of,
    swept_in,
    time_unit_in,
    words_of,
)
from hwsweep.study.durations import seconds_per

_NO_QUANTITY = words.Words(r"median mean average avg med min max best time duration t in")
_WHOLE = re.compile(r"total|kernel|real|wall|exec|run|")
# Repetitions differ by less than this factor.
_ALIKE = 1.25
_HOW_OFTEN = re.compile(rf"{CALLS}|count|(n|num)?(runs|reps|repetitions|iterations|iters)")


def choose_time(columns: Columns) -> None:
    durations = columns.of(DURATION)
    for column in durations:
        column.role = "ignore" if _is_time_of_day(column, columns) else "metric"
    if columns.of("time"):
        return
    durations = [c for c in durations if c.role == "metric" and not words.SPREAD(c.name)]
    if any(column.chosen and role_of(column.name) == "time" for column in columns):
        # The user has given the time another role, and no part of it takes its place.
        durations = [column for column in durations if role_of(column.name) == "time"]
    typical = [column for column in durations if _is_typical(column)]
    if several := _side_by_side(typical):
        for column in several:
            column.role = "time"
    elif variants := _variants([c for c in durations if _is_typical(c) or _is_cpu(c)], columns):
        for column in variants:
            column.role = "time"
        variants[
            0
        ].doubt = f"and {listed(variants[1:])} may be the times of variants or repetitions"
    elif candidates := _candidates(typical, columns):
        time, *rivals = (
            candidates if candidates[1:] else _with_rivals(candidates[0], durations, columns)
        )
        time.propose("time", f"or {listed(rivals)} could each be the time" if rivals else "")
        _divide_a_total(time, columns)
    # The least of several runs, the slowest rank's and one thread's CPU time may all serve.
    elif usable := [each for each in durations if words.EXTREME(each.name) or _is_cpu(each)]:
        usable[0].propose("time", "may be the time of an execution or a metric")


def parameter_across(times: list[Column]) -> tuple[str, list[int] | list[str]] | None:
    """What several columns of times differ in, and each one's value. None for repetitions."""
    if len(times) < 2 or all(is_one_run(column.name) for column in times):
        return None
    if len(swept := list(filter(None, (swept_in(each.name) for each in times)))) == len(times):
        return swept[0][0], [value for _, value in swept]
    # The first of several repetitions may be slow.
    compared = times[1:] if _counts_up(times) and times[2:] else times
    rows = [list(filter(None, row)) for row in zip(*(c.by_row for c in compared), strict=True)]
    ratios = [max(row) / min(row) for row in rows if row[1:]]
    are_named = all(words.IMPLEMENTATION(each.name) for each in times) and not _counts_up(times)
    if are_named or median(ratios or [1]) > _ALIKE:
        return "variant", [_quantity(each) or each.name for each in times]
    return None


def _counts_up(columns: list[Column]) -> bool:
    numbers = sorted(int(n) for each in columns for n in re.findall(r"\d{1,9}", each.name)[:1])
    return numbers == [numbers[0] + at for at in range(len(numbers))] and len(numbers) == len(
        columns
    )


def _is_cpu(column: Column) -> bool:
    return "cpu" in folded(column.name)


def _variants(durations: list[Column], columns: Columns) -> list[Column]:
    """Such as serial_ms and cuda_ms. Beside threads, a serial time is only their baseline."""
    has_threads = any(re.fullmatch(COUNTS, folded(each.name)) for each in columns)
    found = [c for c in durations if not (has_threads and words.BASELINE(c.name))]
    is_all = all(words.IMPLEMENTATION(each.name) for each in found)
    return found if is_all and len(set(map(_quantity, found))) == len(found) > 1 else []


def _is_time_of_day(column: Column, columns: Columns) -> bool:
    if not column.values:
        return False
    if column.seconds:
        return column.values[0] * column.seconds > 1e9
    has_rival = any(each is not column and role_of(each.name) == "time" for each in columns)
    has_date = any(each.holds_dates for each in columns)
    is_clock = folded(column.name) == "time" and re.match(r"\d\d?:\d\d", column.cells[0])
    return (column.may_be_a_clock and has_rival) or bool(is_clock and (has_rival or has_date))


def _is_typical(column: Column) -> bool:
    """Not an extreme, a share, or the CPU time of all threads."""
    name = time_unit_in(column.name)[0] if role_of(column.name) == "time" else column.name
    return not any(has(name) for has in (words.EXTREME, words.SHARE, words.CPU_TIME))


def _side_by_side(typical: list[Column]) -> list[Column]:
    """The columns of a table with a repetition in each, or a number of threads."""
    runs = [column for column in typical if is_one_run(column.name)]
    if not _counts_up(runs):
        return []
    found = runs or [column for column in typical if swept_in(column.name)]
    rest = (column.name for column in typical if column not in found)
    is_all = all(words.CENTRE(name) or words.TOTAL(name) for name in rest)
    return found if is_all and found[1:] else []


def _candidates(typical: list[Column], columns: Columns) -> list[Column]:
    """The likeliest first, and one for each quantity."""
    found = [c for c in typical if role_of(c.name) == "time" or _WHOLE.fullmatch(_quantity(c))]
    found = found or [each for each in typical if not words.PART(each.name)]
    # Beside the time that a speed-up is taken from stands the one that it is of.
    found = [each for each in found if not words.BASELINE(each.name)] or found
    is_counted = any(_HOW_OFTEN.fullmatch(folded(each.name)) for each in columns)
    if is_counted and (means := [each for each in typical if _is_per_call(each)]):
        found = [each for each in found if not words.TOTAL(each.name)] or means
        # Beside a number of calls and their mean, a plain time is their total.
        if any(re.fullmatch(CALLS, folded(each.name)) for each in columns):
            found = [each for each in found if each in means] or means
    best: dict[str, Column] = {}
    for column in sorted(found, key=_rank):
        best.setdefault(_quantity(column), column)
    return list(best.values())


def _with_rivals(time: Column, durations: list[Column], columns: Columns) -> list[Column]:
    """The only candidate and the columns that cast doubt on it, with the likeliest first."""
    others = [c for c in durations if _quantity(c) != _quantity(time) and c.values]
    unknown = [c for c in columns.of("") if c.has_fractions and c.is_measured]
    if "gpu" in folded(time.name):
        return [time, *filter(_is_cpu, others)]
    if words.BASELINE(time.name):
        return [*unknown, time]
    if len(time.distinct) == 1 and len(time.sample) > 2:
        # A baseline that every row repeats.
        return [*(each for each in others if len(each.distinct) > 1 and _is_typical(each)), time]
    if time.rises and len(time.distinct) > 10 and "elapsed" in folded(time.name):
        # The time since a search began.
        return [*(each for each in unknown if not each.rises), time]
    if role_of(time.name) == "time" or _WHOLE.fullmatch(_quantity(time)):
        return [time]
    is_aside = (words.BASELINE, words.CPU_TIME, words.SHARE)
    return [time, *(c for c in others if not any(has(c.name) for has in is_aside)), *unknown]


def _is_per_call(column: Column) -> bool:
    return words.CENTRE(column.name) or bool(re.search(r"(?i)(per|/)\W?_?call", column.name))


def _quantity(column: Column) -> str:
    """What is timed, without the statistic and the unit."""
    kept = (w for w in words_of(column.name) if not (_NO_QUANTITY(w) or seconds_per(w)))
    return re.sub(r"time$", "", "".join(kept))


def _rank(column: Column) -> tuple[bool, ...]:
    return words.CENTRE(column.name), "med" in folded(column.name), not column.seconds


def _divide_a_total(time: Column, columns: Columns) -> None:
    if _is_per_call(time) or columns.of(DIVISOR):
        return
    is_total = words.TOTAL(time.name)
    for column in (each for each in columns if each.values and not each.chosen):
        is_calls = re.fullmatch(CALLS, folded(column.name))
        if is_calls or (is_total and folded(column.name) == "count"):
            is_sure = set(column.values) == {1} or (is_total and not columns.of("counter"))
            doubt = f"may be what '{time.name}' and any counts are totals over, or else a metric"
            column.propose(DIVISOR, "" if is_sure and is_calls else doubt)
            return
