"""The lines of `perf stat -x`, which have no header and never quote their separator."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from hwsweep.formats.delimited import SEPARATORS
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.cpu.perf_runs import (
    GENERIC_EVENT,
    LONGEST_LINE,
    STARTED,
    Count,
    Start,
    damaged,
    decimal,
    implied_unit,
    only_metrics,
)
from hwsweep.formats.source import InputFile

NAME = "-x"

# At each end of the head, since the program's own output may come first.
_SAMPLE_LINES = 100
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
# Separators within a PMU's slashes are part of the event.
_WITH_CGROUP = re.compile(rf"([^/{_S}]+(?:/[^/]*/\w*)?){_S}([\w/][^{_S}%]*|)")
# The header of --metric-only ends with a separator, and holds nothing but metrics and their place.
_METRICS = re.compile(
    r" ?(?:(?:time|cpu|core|socket|cpus|ctrs),)*(?:GHz|insn per cycle|retiring|% +tma_\w+)"
    r"([,;\t|])(?:.*\1)?"
)


class _Cells(NamedTuple):
    """Of one line, each empty where the line has none."""

    stamp: str
    place: str
    value: str
    unit: str
    event: str
    spread: str
    running: str
    cgroup: str


def recognises(source: InputFile) -> bool:
    lines = _sample(source)
    if not (separator := _separator_in(lines)):
        return any(_METRICS.fullmatch(line[:LONGEST_LINE]) for line in lines[:2])
    counts = [_count_in(line, separator) for line in lines]
    if any(count and GENERIC_EVENT.fullmatch(count.event) and count.running for count in counts):
        return True
    # A row of a user's table can look like a count, but has a header above it.
    at, first = next((at, count) for at, count in enumerate(counts) if count)
    if any(line.count(separator) > 1 and not STARTED.match(line) for line in lines[:at]):
        return False
    return bool(first.running or GENERIC_EVENT.fullmatch(first.event) or STARTED.match(lines[0]))


def printed(source: InputFile) -> Iterator[Count | Start]:
    if not (separator := _separator_in(_sample(source))):
        raise only_metrics(source)
    rows = list(_rows(source, separator))
    texts = (text for _, cells in rows if cells for text in (cells.value, cells.running))
    numbers = Numbers(source, texts, "point")
    for line, cells in rows:
        yield _count(numbers, cells, line) if cells else Start()


def _sample(source: InputFile) -> list[str]:
    lines = [line for line in source.head.split("\n") if line.strip()]
    return lines[:_SAMPLE_LINES] + lines[_SAMPLE_LINES:][-_SAMPLE_LINES:]


def _rows(source: InputFile, separator: str) -> Iterator[tuple[int, _Cells | None]]:
    """None where a run begins."""
    timed = False
    for line, text in enumerate(source.text().split("\n"), 1):
        cells = _count_in(text, separator)
        if STARTED.match(text):
            yield line, None
        elif cells and (cells.running or not timed):
            timed = bool(cells.running)
            yield line, cells
        elif cells or _is_damaged(text, separator):
            raise damaged(source, text, line)


def _count(numbers: Numbers, cells: _Cells, line: int) -> Count:
    has_decimals = bool(re.fullmatch(r"\d+[.,]\d+", cells.value))
    return Count(
        line,
        cells.event,
        numbers.parse(cells.value, line, cells.event),
        cells.unit or implied_unit(cells.event, has_decimals),
        cells.stamp,
        cells.place,
        cells.cgroup,
        share=decimal(cells.running or "100"),
        is_mean=bool(cells.spread),
    )


def _count_in(line: str, separator: str) -> _Cells | None:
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
    if not match:
        return None
    cells = match.groupdict("") | {"cgroup": ""}
    # These separators occur in events' names too, as in cycles:u.
    if separator not in ":-_." and (names := _WITH_CGROUP.fullmatch(cells["event"])):
        cells["event"], cells["cgroup"] = names.groups()
    return _Cells(**{key: text.replace(_S, separator) for key, text in cells.items()})


def _is_damaged(line: str, separator: str) -> bool:
    """For a line that holds no count: whether it once did, or is a derived metric or chatter."""
    cells = _cells(line[:LONGEST_LINE], separator)
    named = separator != " " and any(map(GENERIC_EVENT.fullmatch, cells[1:]))
    return named or bool(_RUNNING_TIME.search(_S.join(cells)))


def _separator_in(lines: list[str]) -> str | None:
    """The one that gives the most counts. Any text can be one, and it stands around the unit."""
    around_unit = re.compile(r"[\d>]([^\w\"]{1,4})(?:[A-Za-z]+)?\1[A-Za-z]")
    found = [match[1] for line in lines if (match := around_unit.search(line[:LONGEST_LINE]))]
    candidates = list(dict.fromkeys([*SEPARATORS, " ", *found]))[:10]
    counts = {each: sum(bool(_count_in(line, each)) for line in lines) for each in candidates}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" \n\x1a\ufeff")
    cells = line.split(separator)
    if '"' in line and len(separator) == 1:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
    return re.sub(f"<not{_S}", "<not ", _S.join(cell.strip() for cell in cells)).split(_S)
