"""The output of `perf stat -x`: one execution for each run, or for each interval with -I."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.perf_lines import (
    GENERIC_EVENT,
    Count,
    count_in,
    is_damaged,
    separator_in,
)
from hwsweep.formats.profilers.units import in_base_units, in_seconds
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "perf stat -x"

_STARTED = re.compile(r'^[\s"\ufeff]*# started on ', re.MULTILINE)
_OTHER_STYLES = re.compile(r'^ ?Performance counter stats for |^\{.*"counter-value"', re.MULTILINE)
_TIMER = re.compile(r"((task|cpu)-clock|(duration|user|system)_time)(:\w+)?")
# At each end of the head, since the program's own output may come first.
_SAMPLE_LINES = 100


@dataclass
class _Span:
    """A run, or one interval of it."""

    stamp: str
    began_s: float
    counts: list[tuple[int, Count]] = field(default_factory=list)
    seen: set[tuple[str, str]] = field(default_factory=set)


def recognises(source: InputFile) -> bool:
    lines = _sample(source)
    if not (separator := separator_in(lines)):
        return bool(_OTHER_STYLES.search("\n".join(lines)))
    counts = [count_in(line, separator) for line in lines]
    if any(count and GENERIC_EVENT.fullmatch(count.event) and count.running for count in counts):
        return True
    # A row of a user's table can look like a count, but has a header above it.
    at, first = next((at, count) for at, count in enumerate(counts) if count)
    if any(line.count(separator) > 1 and not _STARTED.match(line) for line in lines[:at]):
        return False
    return bool(first.running or GENERIC_EVENT.fullmatch(first.event) or _STARTED.match(lines[0]))


def read(source: InputFile) -> Iterator[pa.Table]:
    if not (separator := separator_in(_sample(source))):
        raise source.error("perf stat wrote this without -x. Measure again with: perf stat -x,")
    spans = _spans(source, separator)
    counts = [count for span in spans for _, count in span.counts]
    cells = (cell for count in counts for cell in (count.value, count.running))
    numbers = Numbers(source, cells, "point")
    _note_what_the_counts_are(source, counts)
    executions = [_execution(source, numbers, span) for span in spans]
    if all(execution.time_s is None for execution in executions):
        source.note("there is no time_s; add the event duration_time to measure it")
    yield table_of(executions)


def _sample(source: InputFile) -> list[str]:
    lines = [line for line in source.head.split("\n") if line.strip()]
    return lines[:_SAMPLE_LINES] + lines[_SAMPLE_LINES:][-_SAMPLE_LINES:]


def _counts(source: InputFile, separator: str) -> Iterator[tuple[int, Count | None]]:
    """None where a run begins."""
    timed = False
    for line, text in enumerate(source.text().split("\n"), 1):
        count = count_in(text, separator)
        if _STARTED.match(text):
            yield line, None
        elif count and (count.running or not timed):
            timed = bool(count.running)
            yield line, count
        elif count or is_damaged(text, separator):
            raise source.error(
                f"'{text.strip()[:60]}' is not a whole line of perf stat -x. "
                "Correct it, or delete it.",
                line,
            )


def _spans(source: InputFile, separator: str) -> list[_Span]:
    spans: list[_Span] = []
    span, marked = None, False
    for line, count in _counts(source, separator):
        if not count:
            span, marked = None, True
            continue
        # The totals of --summary would count each interval twice.
        if count.stamp == "summary" or (marked and span and span.stamp and not count.stamp):
            continue
        key = (count.place, count.event)
        if span and not (marked or count.stamp) and key in span.seen:
            first = span.counts[0][1]
            if key != (first.place, first.event):
                raise source.error(
                    f"{count.event} comes again, and it is unclear whether a new run has begun. "
                    "Put a line '# started on ...' above each run, as perf stat -o does.",
                    line,
                )
            span = None
        if not span or span.stamp != count.stamp:
            began_s = _decimal(span.stamp) if span else 0
            spans.append(span := _Span(count.stamp, began_s * (began_s < _decimal(count.stamp))))
        if key in span.seen:
            source.note(f"{count.event} was counted more than once in a run; the first is kept")
        else:
            span.seen.add(key)
            span.counts.append((line, count))
    return spans


def _decimal(text: str) -> float:
    """For time stamps and percentages, which never have thousands."""
    return float(text.replace(",", ".") or 0)


def _execution(source: InputFile, numbers: Numbers, span: _Span) -> Execution:
    time_s = round(_decimal(span.stamp) - span.began_s, 9) or None
    counters: dict[str, float | None] = {}
    for line, count in span.counts:
        value, unit = numbers.parse(count.value, line, count.event), count.unit
        # Without a unit, old versions print milliseconds with decimals and new ones nanoseconds.
        if not unit and _TIMER.fullmatch(count.event):
            in_ms = "clock" in count.event and re.fullmatch(r"\d+[.,]\d+", count.value)
            unit = "ms" if in_ms else "ns"
        if count.event.partition(":")[0] == "duration_time":
            time_s = in_seconds(source, value, unit, line) or time_s
            continue
        name, value = in_base_units(source, count.event, value, unit)
        # A thread or core that never ran is <not counted>, and adds nothing to the others.
        total = counters.get(name)
        counters[name] = total if value is None else value + (total or 0)
    return Execution(time_s=time_s, counters=counters, counter_source="perf")


def _note_what_the_counts_are(source: InputFile, counts: list[Count]) -> None:
    counted = [count for count in counts if count.running and count.value[0].isdigit()]
    if scaled := dict.fromkeys(c.event for c in counted if _decimal(c.running) < 100):
        source.note(f"counted for part of the time and scaled up by perf: {', '.join(scaled)}")
    if any(count.event.startswith("cpu_atom/") for count in counts):
        source.note("each kind of core keeps its own counters, since perf scales each to the run")
    if any(count.spread for count in counts):
        source.note("perf stat -r prints only averages, so its repeats give one row")
    if any(count.stamp for count in counts):
        source.note("each interval is one row, and its length is time_s")
    if any(count.place for count in counts):
        source.note("the counts are summed over CPUs, cores, sockets or threads")
