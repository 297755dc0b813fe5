"""What perf stat prints in any of its forms, and how that falls into runs and intervals."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hwsweep.errors import HwsweepError
from hwsweep.formats.source import InputFile

# Far longer than any line of counts, and short enough to match quickly.
LONGEST_LINE = 1000
GENERIC_EVENT = re.compile(
    r"(cpu\w*/)?((cpu-|ref-)?cycles|instructions|(task|cpu)-clock|duration_time|page-faults|"
    r"context-switches|branches|(branch|cache)-misses|cache-references)(/\w*|:\w+)?"
)
STARTED = re.compile(r'[\s"\ufeff]*# started on ')
# The stamp of the totals that --summary prints after the intervals.
SUMMARY = "summary"
_TIMER = re.compile(r"((task|cpu)-clock|(duration|user|system)_time)(:\w+)?")


@dataclass(slots=True)
class Count:
    line: int
    event: str
    # None was not supported or not counted.
    value: float | None
    unit: str = ""
    # With -I, when the interval ended.
    stamp: str = ""
    # The CPU, core, socket or thread, if counts are given for each.
    place: str = ""
    cgroup: str = ""
    # The percentage of the time for which the event had a counter.
    share: float = 100
    # With -r.
    is_mean: bool = False
    # The seconds below the text's table.
    in_footer: bool = False

    @property
    def key(self) -> tuple[str, str, str, bool]:
        return self.place, self.cgroup, self.event, self.in_footer


@dataclass(frozen=True)
class Start:
    """Where the file says that a run begins. Only the text names the command."""

    command: str | None = None
    line: int = 0


@dataclass
class Span:
    """A run, or one interval of it."""

    stamp: str
    began_s: float
    command: str | None
    # Of its heading, if it has one.
    line: int
    counts: dict[tuple[str, str, str, bool], Count] = field(default_factory=dict)

    @property
    def length_s(self) -> float | None:
        return round(decimal(self.stamp) - self.began_s, 9) or None


def decimal(text: str) -> float:
    """For seconds and percentages, which never have thousands."""
    return float(text.replace(",", ".") or 0)


def implied_unit(event: str, has_decimals: bool) -> str:
    """Without a unit, old versions print milliseconds with decimals and new ones nanoseconds."""
    if not _TIMER.fullmatch(event):
        return ""
    return "ms" if "clock" in event and has_decimals else "ns"


def damaged(source: InputFile, text: str, line: int) -> HwsweepError:
    return source.error(
        f"'{text.strip()[:60]}' is not a whole line of perf stat. Correct it, or delete it.", line
    )


def only_metrics(source: InputFile, line: int | None = None) -> HwsweepError:
    return source.error(
        "perf stat printed metrics but no counts, as with --metric-only or --topdown. "
        "Measure again without that option, or name the events with -e.",
        line,
    )


def spans_of(source: InputFile, printed: Iterable[Count | Start]) -> list[Span]:
    spans: list[Span] = []
    span, start = None, None
    for count in printed:
        if isinstance(count, Start):
            span, start = None, count
        elif count.stamp == SUMMARY or (start and span and span.stamp and not count.stamp):
            source.note("the totals after the intervals are left out, since they repeat them")
        else:
            if span and not (start or count.stamp) and _begins_again(source, span, count):
                span = None
            if not span or span.stamp != count.stamp:
                began_s = decimal(span.stamp) if span else 0
                began_s *= began_s < decimal(count.stamp)
                heading = start if start and not count.stamp else Start()
                spans.append(span := Span(count.stamp, began_s, heading.command, heading.line))
            if (twin := span.counts.setdefault(count.key, count)) is not count:
                source.note(f"{count.event} comes twice in a run; the one counted longer is kept")
                if count.value is not None and (twin.value is None or count.share > twin.share):
                    span.counts[count.key] = count
    if len(spans) > 1 and _stops_short(*spans[-2:]):
        source.note("the last interval is cut off, and is left out")
        spans.pop()
    return spans


def _begins_again(source: InputFile, span: Span, count: Count) -> bool:
    if count.key in span.counts and count.key != next(iter(span.counts)):
        raise source.error(
            f"{count.event} comes again, and it is unclear whether a new run has begun. "
            "Put a line '# started on ...' above each run, as perf stat -o does.",
            count.line,
        )
    return count.key in span.counts


def _stops_short(before: Span, last: Span) -> bool:
    """Whether only some of the CPUs are there, whose sum would pass for that of all."""
    keys = list(last.counts)
    by_place = any(count.place for count in last.counts.values())
    is_shorter = len(keys) < len(before.counts) and keys == list(before.counts)[: len(keys)]
    return bool(last.began_s) and by_place and is_shorter
