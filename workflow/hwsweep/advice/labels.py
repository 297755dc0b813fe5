"""Splitting a line of a program's output into its wording and its values, and what they are."""

import math
import os
import re
import time
from typing import NamedTuple

_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_DATE = re.compile(
    r"(?<!\d)\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?(?:(?: [A-Z]{3,4})? 20\d\d$)?"
    r"|(?<![\d.])\d{4}[-/]\d\d[-/]\d\d(?!\d)T?"
    r"|\b\d+m\d+\.\d+s\b|\b\d\d?/\d\d?/\d{4}\b|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
    rf"|(?:\d\d? +)?\b(?:{_MONTH})\b(?: +\d\d?\b(?!:))?"
)
_MINUTES = re.compile(r"(?<![\d:])\d\d?:\d\d(?:\.\d+)?(?![\d:])")
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eEdD][-+]?\d{1,4})?"
# An address; a path; a number, perhaps with a unit; and a name with digits, such as a hash.
_VALUE = re.compile(
    rf"0x[0-9a-fA-F]+|(?<![\w.)])/[\w.-]+/[\w./-]*"
    rf"|(?P<number>{_NUMBER})(?![a-zA-Z]*\d)(?: ?(?P<unit>[numµ]?s|min(?![ =:]*[-\d]))\b)?"
    r"|(?<!\w)\w*\d\w*"
)
_THESE_DAYS_S = 1e6
_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60}
_DURATION = r"elapsed|wall\W*$|(?<![a-z])(?:run|cpu|wall)?(?:time|secs?\b)|took|duration|seconds"
_RATE = r"flops?|[mg]op/s|[kmgt]i?b(?:ytes?)?/s|\bfom\b|speed-?up|lups|per sec"
_SAYS_DURATION, _SAYS_RATE = re.compile(_DURATION, re.I), re.compile(_RATE, re.I)
_SAYS_REAL_TIME = re.compile(
    r"elapsed|wall|took|(?:run|cpu|exec\w*|total)\W*time|^\W*time(?: in \w+|\W+[numµ]?s\w*)?\W*$",
    re.I,
)
_SAYS_SIMULATED = re.compile(
    r"\b(?:final|sim\w*|physical|model|end|stop|mean)\b|step|fail|life", re.I
)
# Enough to explain a value that is seen to vary, but not to pass over one that does not.
_SAYS_COST = re.compile(
    rf"{_DURATION}|{_RATE}|timing|[(\[][numµ]?s[)\]]|(?<!\bm)/ ?s(?:ec)?\b|bandwidth|throughput"
    r"|clock|cycles|ticks|memory|\brss\b|\b[kmg]i?b\b|\beta\b|\bdate\b|overhead|latency|merit",
    re.I,
)
_SAYS_IDENTIFIER = re.compile(r"(?<![a-z])(?:p?id|seed|job|port|process|thread|rank|core)\b", re.I)
_NAMES_A_LIST = re.compile(r":\W*$|summary|timers|timings|profile|breakdown|\(", re.I)
_SAYS_CHECKSUM = re.compile(r"sum|hash|digest|md5|sha|crc", re.I)
_SAYS_ERROR = re.compile(
    r"(?i:err(?:or)?|resid(?:ual|uum)?|diff(?:erence)?|rnorm|drift|deviation)s?(?![a-z])|^r$"
)
_SAYS_THREADS = re.compile(r"thread|(?<![a-z])omp|openmp", re.I)


class Value(NamedTuple):
    text: str
    number: float | None
    unit: str | None
    # The words since the value before it, and up to the next.
    before: str
    after: str
    # The words that name it, with its unit.
    label: str = ""
    # Its own label, its column's or the heading above it speaks of times, rates or resources.
    says_cost: bool = False
    # A percentage on a line that speaks of time.
    is_share_of_time: bool = False

    @property
    def is_timer(self) -> bool:
        """Its own words say that it is a time or a rate."""
        is_rate = _SAYS_RATE.search(self.label) or self.is_share_of_time
        is_duration = self.unit or _SAYS_DURATION.search(self.label)
        return bool(is_rate or (is_duration and not _SAYS_SIMULATED.search(self.label)))

    @property
    def is_whole(self) -> bool:
        return self.text.lstrip("+-").isdigit()

    @property
    def digits(self) -> int:
        return len(re.sub(r"[eEdD].*|\D", "", self.text).lstrip("0"))

    @property
    def last_place(self) -> float:
        mantissa, _, exponent = self.text.lower().replace("d", "e").partition("e")
        return float(f"1e{int(exponent or 0) - len(mantissa.partition('.')[2])}")

    @property
    def says_error(self) -> bool:
        return bool(_SAYS_ERROR.search(self.label))

    @property
    def says_identifier(self) -> bool:
        if self.number is None:
            return not _SAYS_CHECKSUM.search(self.label)
        return self.is_whole and bool(_SAYS_IDENTIFIER.search(self.label))

    @property
    def says_threads(self) -> bool:
        return self.is_whole and bool(_SAYS_THREADS.search(self.before + self.after))

    def is_coarse_clock(self, run_s: float) -> bool:
        """A time, rate or date with so few digits that plain runs may agree on it by chance.

        A time beyond the run's own is a simulated one, and so a result.
        """
        if self.is_whole and abs(float(self.text) - time.time()) < _THESE_DAYS_S:
            return True
        if self.number is None:
            return False
        # Fortran prints a millisecond count in single precision, with all its noise.
        digits = len(f"{self.number:.5e}".partition("e")[0].replace(".", "").strip("-0"))
        if (digits := digits if self.digits == 9 else self.digits) > 4:
            return False
        label = self.label
        if _SAYS_RATE.search(label) or self.is_share_of_time:
            return True
        in_label = re.search(r"\b([numµ]s)\b|(milli)", label)
        unit = self.unit or (in_label and (in_label[1] or "ms")) or "s"
        # Processor time adds up the threads.
        most_s = run_s * ((os.cpu_count() or 1) if "cpu" in label.lower() else 1)
        # Three digits that agree in every run are a clock's only if the label leaves no doubt.
        says_time = _SAYS_DURATION.search(label)
        is_certain = _SAYS_REAL_TIME.search(label) or (says_time and self.unit) or "second" in label
        is_duration = is_certain or (digits <= 2 and (self.unit or says_time))
        fits = 0 <= self.number <= most_s / _UNITS_S[unit] + self.last_place
        return bool(is_duration and fits and not _SAYS_SIMULATED.search(label))


class Line(NamedTuple):
    text: str
    # The text with # for each value.
    wording: str
    values: list[Value]

    @property
    def says_cost(self) -> bool:
        return bool(_SAYS_COST.search(self.text)) or any(each.says_cost for each in self.values)


def read_lines(text: str) -> list[Line]:
    lines, heading, has_rows = [], "", False
    for raw in text.splitlines():
        line = _DATE.sub("@", raw)
        is_of_time = bool(_SAYS_DURATION.search(line))
        line = _MINUTES.sub("@", line) if is_of_time else line
        found = list(_VALUE.finditer(line))
        edges = [0, *(edge for each in found for edge in each.span()), len(line)]
        words = [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        values = [
            Value(each["number"] or each[0], _number(each["number"]), each["unit"], before, after)
            for each, before, after in zip(found, words, words[1:], strict=False)
        ]
        if is_of_time or any(each.unit for each in values):
            values = [each._replace(is_share_of_time=each.after[:1] == "%") for each in values]
        if line.strip():
            lines.append(Line(raw, "".join("#".join(words).split()), _labelled(values, heading)))
        if _is_heading(line, values) or (has_rows and not line.strip()):
            heading, has_rows = line, False
        else:
            has_rows |= bool(values)
    return lines


def _is_heading(line: str, values: list[Value]) -> bool:
    if not values:
        return "@" not in line and bool(re.search("[a-zA-Z]", line))
    return all(each.is_whole for each in values) and bool(re.search("tim(er|ing)s", line, re.I))


def _labelled(values: list[Value], heading: str) -> list[Value]:
    """A result may share its line with a time, so each value goes by its own words."""
    columns = re.findall(r"[^\s,;|#(\[]+(?: ?[(\[].*?[)\]])?", heading)
    labelled: list[Value] = []
    is_row = len(columns) == len(values) > 1
    for at, value in enumerate(values):
        before = value.before
        if at and (unit := _unit_word(before)):
            before = before.removeprefix(unit)
        label = re.split("[,;|]", before)[-1]
        # In brackets or with no words, it goes on from the value before it.
        is_named = re.search("[a-zA-Z]", re.sub(r"\(.*?\)", "", label))
        if is_row and not is_named:
            label, above = columns[at], ""
        else:
            # A sentence about time says nothing of the results that follow it.
            is_table = len(values) > 1 and not (at and is_named)
            above = heading if is_table or _NAMES_A_LIST.search(heading) else ""
        label += _unit_word(value.after)
        says_cost = bool(
            value.unit
            or value.is_share_of_time
            or _SAYS_COST.search(label)
            or _SAYS_COST.search(above)
            or (at and not (is_named or is_row) and labelled[-1].says_cost)
        )
        labelled.append(value._replace(label=label, says_cost=says_cost))
    return labelled


def _unit_word(after: str) -> str:
    """The word after a value, unless it is the next value's label."""
    word = re.match(r" *[(\[]?[\w/]+[)\]]?(?![\w/)\]]| *[=:])", after)
    is_unit = word and not re.fullmatch(r"\W*(?:time|elapsed|took|wall)", word[0], re.I)
    return word[0] if word and is_unit and _SAYS_COST.search(word[0]) else ""


def _number(text: str | None) -> float | None:
    number = float((text or "nan").lower().replace("d", "e"))
    return number if math.isfinite(number) else None
