"""Splitting a line of a program's output into its wording and its values, and what they are."""

import math
import os
import re
import time
from typing import NamedTuple

_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_DATE = re.compile(
    r"(?<!\d)\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?|(?<![\d.])\d{4}[-/]\d\d[-/]\d\d(?!\d)T?"
    r"|\b\d\d?/\d\d?/\d{4}\b|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
    rf"|(?:\d\d? +)?\b(?:{_MONTH})\b(?: +\d\d?\b(?!:))?"
)
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eEdD][-+]?\d{1,4})?"
# An address; a path; a number, perhaps with a unit; and a name with digits, such as a hash.
_VALUE = re.compile(
    rf"0x[0-9a-fA-F]+|(?<![\w.)])/[\w.-]+/[\w./-]*"
    rf"|(?P<number>{_NUMBER})(?![a-zA-Z]*\d)(?: ?(?P<unit>[numµ]?s|min)\b)?|(?<!\w)\w*\d\w*"
)
_THESE_DAYS_S = 1e6
_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60}
_DURATION = r"elapsed|wall\W*$|(?<![a-z])(?:run|cpu|wall)?(?:time|secs?\b)|took|duration|seconds"
_RATE = r"flops?|[mg]op/s|[kmgt]i?b(?:ytes?)?/s|bandwidth|throughput|\bfom\b|speed-?up|lups|per sec"
_SAYS_DURATION, _SAYS_RATE = re.compile(_DURATION, re.I), re.compile(_RATE, re.I)
# Enough to explain a value that is seen to vary, but not to pass over one that does not.
_SAYS_COST = re.compile(
    rf"{_DURATION}|{_RATE}|second|timing|\d ?[numµ]?s\b|[(\[][numµ]?s[)\]]|/ ?s(?:ec)?\b|\brate\b"
    r"|speed|perf|clock|cycles|ticks|%|memory|\brss\b|\b[kmg]i?b\b|\beta\b|\bpid\b|\bdate\b"
    r"|wall|overhead|latency|merit",
    re.I,
)
_SAYS_ERROR = re.compile(r"err|resid|diff|norm|delta|drift|deviation", re.I)
_SAYS_THREADS = re.compile(r"thread|(?<![a-z])omp|openmp", re.I)


class Value(NamedTuple):
    text: str
    number: float | None
    unit: str | None
    # The words since the value before it, and up to the next.
    before: str
    after: str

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
        return bool(_SAYS_ERROR.search(self.before))

    @property
    def says_threads(self) -> bool:
        return self.is_whole and bool(_SAYS_THREADS.search(self.before + self.after))

    def is_coarse_clock(self, run_s: float) -> bool:
        """A time, rate or date with so few digits that plain runs may agree on it by chance.

        A time beyond the run's own is a simulated one, and so a result.
        """
        if self.is_whole and abs(float(self.text) - time.time()) < _THESE_DAYS_S:
            return True
        if self.number is None or self.digits > 4:
            return False
        # A word after it is its unit, unless it is the next value's label.
        after = re.match(r" ?[\w/]+(?![\w/]| *[=:])", self.after)
        label = re.split("[,;|]", self.before)[-1] + (after[0] if after else "")
        if _SAYS_RATE.search(label):
            return True
        in_label = re.search(r"\b([numµ]s)\b|(milli)", label)
        unit = self.unit or (in_label and (in_label[1] or "ms")) or "s"
        # Processor time adds up the threads.
        most_s = run_s * ((os.cpu_count() or 1) if "cpu" in label.lower() else 1)
        is_duration = self.unit or _SAYS_DURATION.search(label)
        fits = (self.number - self.last_place) * _UNITS_S[unit] <= most_s
        return bool(is_duration and self.number >= 0 and "step" not in label.lower() and fits)


class Line(NamedTuple):
    text: str
    # The text with # for each value.
    wording: str
    values: list[Value]
    # It, or the heading above it, speaks of times, rates or resources.
    says_cost: bool


def read_lines(text: str) -> list[Line]:
    lines, heading = [], ""
    for raw in text.splitlines():
        line = _DATE.sub("@", raw)
        found = list(_VALUE.finditer(line))
        edges = [0, *(edge for each in found for edge in each.span()), len(line)]
        words = [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        values = [
            Value(
                each["number"] or each[0], _number(each["number"]), each["unit"], *words[n : n + 2]
            )
            for n, each in enumerate(found)
        ]
        if not values and (not line.strip() or re.search("[a-zA-Z]", line)):
            heading = line
        if line.strip():
            wording = "".join("#".join(words).split())
            lines.append(Line(raw, wording, values, bool(_SAYS_COST.search(f"{heading} {line}"))))
    return lines


def _number(text: str | None) -> float | None:
    number = float((text or "nan").lower().replace("d", "e"))
    return number if math.isfinite(number) else None
