"""Rows of cells, whichever separator a file has and whatever else was printed into it."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from hwsweep.errors import HwsweepError
from hwsweep.formats.numbers import is_number
from hwsweep.formats.source import InputFile, uncoloured

Row = tuple[int, list[str]]

SEPARATORS = ("\t", ";", "|", ",")
LINE_LIMIT = 1 << 20
# The most lines that one quoted cell may span.
_CELL_LINES = 1000
# Excel's way to name the separator, on the first line.
_DECLARED = re.compile(r'"?sep=([,;\t|])"?[,;\t| ]*$', re.IGNORECASE | re.MULTILINE)
_BETWEEN_QUOTES = re.compile(r'"\w+"([,;\t|])"\w+"\1')


@dataclass
class Delimited(InputFile):
    """A copy that hwsweep wrote, so its separator is known. It has the original's lines."""

    separator: str = ","


def rows_of(source: InputFile) -> Iterator[Row]:
    """Each row's line number and stripped cells. Rows with nothing in them are left out."""
    rows = rows_in(source, lines_of(source), separator_of(source))
    return islice(rows, 1, None) if _DECLARED.match(source.head) else rows


def lines_of(source: InputFile) -> Iterator[str]:
    """A line past the limit comes in pieces, of which `rows_in` refuses the first."""
    with source.open() as file:
        for line in iter(lambda: file.readline(LINE_LIMIT + 1), ""):
            yield line if len(line) > LINE_LIMIT else uncoloured(line)


def rows_in(
    source: InputFile, lines: Iterable[str], separator: str, first: int = 1, width: int = 0
) -> Iterator[Row]:
    """For lines from number `first` on, which follow a row of `width` cells."""
    numbered = enumerate(lines, first)
    ahead = deque[tuple[int, str]]()
    while entry := ahead.popleft() if ahead else next(numbered, None):
        number, line = entry
        if len(line) > LINE_LIMIT:
            raise line_too_long(source, number)
        cells = _strictly(line, separator)
        if cells is None and line.count('"') % 2:
            ahead.extend(islice(numbered, _CELL_LINES - len(ahead)))
            cells = _continued(line, ahead, separator, width)
        cells = [cell.strip().strip("\x1a\ufeff") for cell in cells or _loosely(line, separator)]
        if any(cells):
            width = len(cells)
            yield number, cells


def used_width(cells: list[str]) -> int:
    """Without the empty cells at the end, with which spreadsheets fill each row up."""
    return max((at for at, cell in enumerate(cells, 1) if cell), default=0)


def filled_cells(cells: list[str]) -> int:
    return sum(map(bool, cells))


def line_of(cells: list[str], separator: str) -> str:
    """As `rows_in` reads it back, without the newline."""
    line = separator.join(cells)
    if '"' not in line and line.count(separator) < len(cells):
        return line
    return separator.join(
        '"' + cell.replace('"', '""') + '"' if '"' in cell or separator in cell else cell
        for cell in cells
    )


def line_too_long(source: InputFile, line: int) -> HwsweepError:
    return source.error(f"the line is past the limit of {LINE_LIMIT >> 20} MiB.", line)


def separator_of(source: InputFile) -> str:
    if isinstance(source, Delimited):
        return source.separator
    shown = _DECLARED.match(source.head) or _BETWEEN_QUOTES.match(source.head)
    return shown[1] if shown else _likeliest_separator(source.head)


@lru_cache(maxsize=1)
def _likeliest_separator(head: str) -> str:
    """The one that leaves the most digits in whole numbers: 1,5;2,5 has two, or else scraps."""
    lines = [line[:2000] for line in head.split("\n") if line.strip()]
    sample = lines[:: len(lines) // 100 + 1]

    def merit(separator: str) -> tuple[int, int]:
        rows = [[cell.strip() for cell in _loosely(line, separator)] for line in sample]
        cells = [cell for row in rows if filled_cells(row) > 1 for cell in row]
        return sum(len(cell) for cell in cells if is_number(cell)), len(cells)

    return max(SEPARATORS, key=merit)


def _strictly(text: str, separator: str) -> list[str] | None:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _loosely(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


def _continued(
    text: str, ahead: deque[tuple[int, str]], separator: str, width: int
) -> list[str] | None:
    """A quote runs over several lines only if that gives a row like the one before."""
    inside = True
    for taken, (_, line) in enumerate(ahead, 1):
        text += line
        inside ^= bool(line.count('"') % 2)
        if not inside or len(text) > LINE_LIMIT:
            cells = _strictly(text, separator)
            if not cells or not 1 < len(cells) == width:
                return None
            for _ in range(taken):
                ahead.popleft()
            return cells
    return None
