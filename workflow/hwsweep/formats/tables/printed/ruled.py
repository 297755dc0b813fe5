"""Tables with bars between their cells: Markdown, JUBE, psql, grids, boxes and LaTeX."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from hwsweep.formats.tables.printed.layout import (
    Layout,
    Unclear,
    is_convincing,
    is_rule,
    is_value,
    without_tex_rules,
)

_BARS = "|│┃║┆┊╎"
_BAR = re.compile(rf"(?<!\\)[{_BARS}]")
_MARKED = re.compile(r"[*`\\]")
# Only from the cell's start, so that the stars of `f(int*, int*)` stay.
_EMPHASIS = re.compile(r"^(\*{0,3})(`?)(.+?)\2\1(?= |$)")
_ESCAPE = re.compile(r"\\([|_*%&#\[\]])")
_TEX_STYLE = re.compile(r"\\(?:text(?:bf|it|tt|sc|rm)|emph|math(?:bf|rm)|num)\{([^{}]*)\}")

Splitter = Callable[[str], list[str]]


@dataclass
class _Ruled(Layout):
    split: Splitter
    # Whether the header has a bar before its first cell, and after its last.
    opened: bool
    closed: bool

    def cells(self, line: str) -> list[str] | None:
        cells = self.split(line)
        if len(cells) < 2 or is_rule(line):
            return None
        width = len(self.names)
        if len(cells) != width + self.opened + self.closed:
            if any(map(is_value, cells)):
                raise Unclear
            return None
        if (self.opened and cells[0]) or (self.closed and cells[-1]):
            raise Unclear
        return cells[self.opened : self.opened + width]


def layouts(lines: list[str]) -> Iterator[tuple[Layout, bool]]:
    """Each table in the lines, and whether it is convincing."""
    numbered = [(at, line) for at, line in enumerate(lines, 1) if not is_rule(line)]
    for split in (_between_bars, _between_ampersands):
        split_lines = ((at, split(line)) for at, line in numbered)
        for has_cells, group in groupby(split_lines, lambda each: len(each[1]) > 1):
            if has_cells and (found := _table(list(group), lines, split)):
                yield found


def _table(
    rows: list[tuple[int, list[str]]], lines: list[str], split: Splitter
) -> tuple[Layout, bool] | None:
    data = [(at, cells) for at, cells in rows if any(map(is_value, cells))]
    if not data:
        return None
    # A title in the same box has fewer cells.
    at, header = next(row for row in rows if len(row[1]) == len(data[0][1]))
    ruled = at < len(lines) and is_rule(lines[at])
    # Without a rule or a frame, bars are a separator like any other. Pandas' index has no name.
    opened = not header[0] and not any(cells[0] for _, cells in data[:2])
    closed = not header[-1] and not any(cells[-1] for _, cells in data[:2])
    plain = "|" in lines[at - 1] and not (ruled or (opened and closed))
    names = header[opened : len(header) - closed]
    below = [cells for line, cells in data if line > at]
    if plain or len(names) < 2 or not below or all(is_value(name) for name in names):
        return None
    layout = _Ruled(range(at, at + 1), names, len(below), split, opened, closed)
    return layout, is_convincing(names, below)


def _between_bars(line: str) -> list[str]:
    if _MARKED.search(line):
        cells = (_EMPHASIS.sub(r"\3", cell.strip()) for cell in _BAR.split(line))
        return [_ESCAPE.sub(r"\1", cell) for cell in cells]
    return list(map(str.strip, line.split("|") if line.isascii() else _BAR.split(line)))


def _between_ampersands(line: str) -> list[str]:
    row, end, _ = line.rpartition("\\\\")
    if not end or line.lstrip().startswith("%"):
        return []
    row = _TEX_STYLE.sub(r"\1", without_tex_rules(row)).replace("$", "").replace(r"\pm", "±")
    return [_ESCAPE.sub(r"\1", cell.strip()) for cell in re.split(r"(?<!\\)&", row)]
