"""The text that perf stat prints by default, among the program's own output."""

import re
from collections.abc import Iterator

from hwsweep.formats.profilers.cpu.perf_runs import (
    GENERIC_EVENT,
    LONGEST_LINE,
    STARTED,
    SUMMARY,
    Count,
    Start,
    damaged,
    decimal,
    only_metrics,
)
from hwsweep.formats.profilers.cpu.perf_text_lines import (
    STAMP,
    VALUE,
    count_in,
    may_be_chatter,
    parts_of,
)
from hwsweep.formats.source import InputFile

NAME = "text"

_TITLE = "Performance counter stats for "
# The command stands as it was typed, so it may have quotes and line breaks.
_HEADING = re.compile(
    rf"{_TITLE}(?:(?:process|thread) id .*?|'?(?P<command>.*?)'?)(?P<runs> \(\d+ runs\))?:?",
    re.DOTALL,
)
_HEADING_END = re.compile(r"'( \(\d+ runs\))?:\s*$")
_COMMAND_LINES = 100
_SECONDS = r"(\d{1,9}(?:[.,]\d+|(?= +\+-)))( +\+- +[\d.,]+)? +seconds +(time elapsed|user|sys)\b"
_FOOTER = re.compile(rf"\s*{_SECONDS}")
_FOOTER_EVENTS = {"time elapsed": "duration_time", "user": "user_time", "sys": "system_time"}
_ONE_OF_THE_RUNS = re.compile(r"\s*[\d.,]+ \([-+][\d.,]+\) #*\s*")
_METRICS_BY_INTERVAL = re.compile(r"# {11}time\b(?!.*counts)(\s*$|.*(insn per|tma_|retiring|GHz))")
_SIGNS = re.compile(
    rf'^[^,;"\n]{{0,80}}{_TITLE}(process id |thread id )?\''
    rf"|^[ \t]*(?:# +time .{{0,80}}counts +(unit +)?events|{_SECONDS}(?<=elapsed)"
    rf"|(?:{STAMP} +)?(?!\d+ \d)(?:{VALUE})(?: msec | {{5,}}){GENERIC_EVENT.pattern} *(?:[#(]|$))"
    rf"|^{_METRICS_BY_INTERVAL.pattern}",
    re.MULTILINE,
)
_WORDS = ("counter stats", "seconds", " time", "cycles", "instructions", "-clock", "-misses")
_CRASH = re.compile(r"\S+: (Segmentation fault|Aborted|Killed|Bus error|Illegal instruction)")


def recognises(source: InputFile) -> bool:
    head = source.head
    return any(word in head for word in _WORDS) and bool(_SIGNS.search(head))


def printed(source: InputFile) -> Iterator[Count | Start]:
    lines = source.text().replace("\ufeff", "").split("\n")
    reader = _Reader(source, has_headings=any(_TITLE in text for text in lines))
    at = 0
    while at < len(lines):
        if _TITLE in lines[at]:
            heading = _heading(lines[at : at + _COMMAND_LINES])
            below = next(filter(str.strip, lines[at + len(heading) : at + _COMMAND_LINES]), "")
            start = heading[0].index(_TITLE)
            # The program's last line may have no newline. A launcher's label is on every line.
            if heading[0][:start].strip() and count_in(parts_of(below[:LONGEST_LINE]), at):
                heading[0] = " " + heading[0][start:]
            reader.heading("\n".join(heading), at + 1)
            at += len(heading)
        else:
            reader.line(lines[at][:LONGEST_LINE], at + 1)
            at += 1
    reader.end(lines)
    return iter(reader.printed)


def _heading(lines: list[str]) -> list[str]:
    for at, text in enumerate(lines):
        if at and _TITLE in text:
            break
        if _HEADING_END.search(text):
            return lines[: at + 1]
    return lines[:1]


class _Reader:
    """A run's table lies between its heading and its elapsed time. Intervals have neither."""

    def __init__(self, source: InputFile, has_headings: bool) -> None:
        self.printed: list[Count | Start] = []
        self._source, self._has_headings = source, has_headings
        # The line of the heading whose table is being read, or 0.
        self._open = 0
        self._is_indented = self._is_mean = self._in_summary = self._interrupted = False
        # The counts since the heading or, outside a table, since the program last printed.
        self._counts: list[Count] = []
        self._strays: list[tuple[str, int]] = []
        # The count that a line of further metrics belongs to.
        self._last: Count | None = None
        self._first_interval_s, self._below_header = 0.0, False

    def heading(self, text: str, line: int) -> None:
        if not (match := _HEADING.fullmatch(text.strip())):
            raise self._source.error(
                f"perf stat's lines begin with '{text.partition(_TITLE)[0].strip()[:60]}'. "
                "Remove that, or let perf write the file, with -o.",
                line,
            )
        self._interrupted = bool(self._open)
        self._close()
        last = self.printed[-1] if self.printed else None
        self._in_summary = isinstance(last, Count) and last.stamp not in ("", SUMMARY)
        if not self._in_summary:
            self.printed.append(Start(match["command"], line))
        self._open, self._is_mean, self._is_indented = line, bool(match["runs"]), text[0] == " "

    def line(self, text: str, line: int) -> None:
        if STARTED.match(text):
            self._close()
            self.printed.append(Start())
        elif footer := _FOOTER.match(text):
            self._footer(footer, line)
        elif _METRICS_BY_INTERVAL.match(text):
            raise only_metrics(self._source, line)
        elif re.match(r"\s*# +time .*counts", text):
            self._below_header = True
        elif text.strip() and not _ONE_OF_THE_RUNS.fullmatch(text):
            self._table_line(text, line)

    def end(self, lines: list[str]) -> None:
        last = self._last
        self._close()
        if last and last.line == len(lines) and not GENERIC_EVENT.fullmatch(last.event):
            # The file ends within this line, and so perhaps within the event's name.
            events = [each.event for each in self.printed if isinstance(each, Count)]
            if events.count(last.event) == 1:
                raise damaged(self._source, lines[-1], last.line)

    def _table_line(self, text: str, line: int) -> None:
        parts = parts_of(text)
        count = count_in(parts, line)
        lost_padding = self._open and not self._is_indented
        if count and (count.stamp or lost_padding or not may_be_chatter(text, parts, count)):
            if count.stamp:
                self._interval(decimal(count.stamp))
            (self.printed if count.stamp else self._counts).append(count)
            self._last = count
        elif parts.has_remarks and not parts.body:
            # perf prints a count's share after the last of its metrics.
            if self._last and parts.share is not None:
                self._last.share = min(self._last.share, parts.share)
        else:
            self._stray(text, line, is_metric=parts.has_remarks and parts.body[0].isalpha())

    def _interval(self, stamp_s: float) -> None:
        self._close()
        self._first_interval_s = self._first_interval_s or stamp_s
        # The header also recurs within a run, but not as early as this.
        if self._below_header and stamp_s < 1.5 * self._first_interval_s:
            self.printed.append(Start())
        self._below_header = False

    def _stray(self, text: str, line: int, is_metric: bool) -> None:
        self._last = None
        if is_metric:
            self._source.note("metrics that perf printed without a count are left out")
        if self._open:
            self._strays.append((text, line))
        elif re.match(rf"\s*{STAMP}\s", text) and _names_an_event(text):
            raise damaged(self._source, text, line)
        elif not is_metric:
            self._close()
            if crash := _CRASH.fullmatch(text.strip()):
                self._source.note(f"line {line} says '{crash[0]}', so that run may be incomplete")

    def _footer(self, footer: re.Match[str], line: int) -> None:
        event = _FOOTER_EVENTS[footer[3]]
        count = Count(line, event, decimal(footer[1]), "s", is_mean=bool(footer[2]), in_footer=True)
        if event == "duration_time":
            if not self._open:
                self._start_without_heading(line)
            self._counts.append(count)
            self._close(is_whole=True)
        elif self.printed and isinstance(last := self.printed[-1], Count) and last.in_footer:
            count.stamp = last.stamp
            self.printed.append(count)

    def _start_without_heading(self, line: int) -> None:
        if self._interrupted:
            raise self._source.error(
                "the tables of several processes run into each other. "
                "Give each process a file of its own, with perf stat -o.",
                line,
            )
        self.printed.append(Start())

    def _close(self, is_whole: bool = False) -> None:
        counts, is_table = self._counts, self._open or is_whole
        if self._open:
            self._check(is_whole)
        elif not is_whole and any(GENERIC_EVENT.fullmatch(count.event) for count in counts):
            is_table = not self._has_headings
            if not is_table:
                self._source.note(
                    f"line {counts[0].line} is in no table of perf's, and is left out"
                )
        for count in counts if is_table else []:
            count.is_mean |= self._is_mean
            count.stamp = SUMMARY if self._in_summary else ""
            self.printed.append(count)
        self._counts, self._strays, self._last = [], [], None
        self._open, self._is_mean, self._in_summary = 0, False, False

    def _check(self, is_whole: bool) -> None:
        for text, line in self._strays:
            if re.match(r"\s*[\d<]", text) and ("#" in text or _names_an_event(text)):
                raise damaged(self._source, text, line)
        # The sum over some of the CPUs would pass for that of all.
        if not is_whole and any(count.place for count in self._counts):
            raise self._source.error(
                "this run's table ends before its elapsed time. Copy the file again, "
                "or delete the run.",
                self._open,
            )
        if is_whole and self._strays and all(count.in_footer for count in self._counts):
            raise only_metrics(self._source, self._open)
        if lines := [line for text, line in self._strays if "#" not in text]:
            self._source.note(f"{len(lines)} line(s) from line {lines[0]} on hold no count")
        if not is_whole:
            self._source.note(f"the run at line {self._open} has no elapsed time; is it cut off?")


def _names_an_event(text: str) -> bool:
    return any(map(GENERIC_EVENT.fullmatch, text.split()))
