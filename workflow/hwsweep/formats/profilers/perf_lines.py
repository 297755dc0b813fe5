"""The lines of `perf stat -x`, which have no header and never quote their separator."""

import csv
import re
from contextlib import suppress
from typing import NamedTuple

from hwsweep.formats.delimited import SEPARATORS

# Far longer than any line of counts, and short enough to match quickly.
LONGEST_LINE = 1000
GENERIC_EVENT = re.compile(
    r"(cpu\w*/)?((cpu-|ref-)?cycles|instructions|(task|cpu)-clock|duration_time|page-faults|"
    r"context-switches|branches|(branch|cache)-misses|cache-references)(/\w*|:\w+)?"
)
# Stands for the file's separator, so that one pattern serves them all.
_S = "\x1f"
_NUMBER = r"\d[\d.,' \xa0\u202f]*(?:[eE][-+]?\d+)?"
_PLACE = rf"CPU\d+|[SN]\d+(?:-[A-Z]+\d+)*(?:{_S}\d+)?|[^{_S}]+-\d+"


def _layout(value: str, spread: str, running: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?:(?P<stamp>summary|\d+[.,]\d+){_S})?(?:(?P<place>{_PLACE}){_S})?"
        rf"(?P<value><not \w+>|-?nan|{value}){_S}(?P<unit>[A-Za-z%][\w/%]*)?{_S}"
        rf"(?P<event>[A-Za-z].*?)(?:{_S}(?P<spread>{spread}) ?%)?{running}"
    )


_TIMES = rf"{_S}{_NUMBER}{_S}(?P<running>{{}})%?(?:{_S}.*)?"
_USUAL = _layout(_NUMBER, _NUMBER, _TIMES.replace("{}", r"\d{1,3}(?:[.,]\d+)?(?:E\+0\d)?"))
# With -x, in a locale of decimal commas, each fraction is a cell of its own.
_SPLIT = _layout(
    rf"\d+(?:{_S}\d\d|{_S}\d{{6}})?", rf"\d+{_S}\d\d", _TIMES.replace("{}", rf"\d{{1,3}}{_S}\d\d")
)
# Before Linux 4.1, a line ended with the event or its spread.
_SHORT = _layout(_NUMBER, _NUMBER, rf"(?P<running>){_S}*")
_RUNNING_TIME = re.compile(rf"[A-Za-z/%]{_S}\d+{_S}\d{{1,3}}[.,]\d\d(?:{_S}|$)")


class Count(NamedTuple):
    """The cells of one line, each empty where the line has none."""

    # With -I, when the interval ended.
    stamp: str
    # The CPU, core, socket or thread, if counts are given for each.
    place: str
    value: str
    unit: str
    event: str
    # With -r.
    spread: str
    # The percentage of the time for which the event had a counter.
    running: str


def count_in(line: str, separator: str) -> Count | None:
    if len(line) > LONGEST_LINE:
        return None
    text = _S.join(_cells(line, separator))
    match = _USUAL.fullmatch(text)
    if separator == ",":
        match = _SPLIT.fullmatch(text) or match
    if not match and separator.strip(" "):
        match = _SHORT.fullmatch(text)
        if match and _S in re.sub("/.*/", "", match["event"]):
            return None
    return match and Count(*((match[key] or "").replace(_S, separator) for key in Count._fields))


def is_damaged(line: str, separator: str) -> bool:
    """For a line that holds no count: whether it once did, or is a derived metric or chatter."""
    cells = _cells(line[:LONGEST_LINE], separator)
    named = separator != " " and any(map(GENERIC_EVENT.fullmatch, cells[1:]))
    return named or bool(_RUNNING_TIME.search(_S.join(cells)))


def separator_in(lines: list[str]) -> str | None:
    """The one that gives the most counts. Any text can be one, and it stands around the unit."""
    around_unit = re.compile(r"[\d>]([^\w\"]{1,4})(?:[A-Za-z]+)?\1[A-Za-z]")
    found = [match[1] for line in lines if (match := around_unit.search(line[:LONGEST_LINE]))]
    candidates = list(dict.fromkeys([*SEPARATORS, " ", *found]))[:10]
    counts = {each: sum(bool(count_in(line, each)) for line in lines) for each in candidates}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" \n\x1a\ufeff")
    cells = line.split(separator)
    if '"' in line and len(separator) == 1:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
    return re.sub(f"<not{_S}", "<not ", _S.join(cell.strip() for cell in cells)).split(_S)
