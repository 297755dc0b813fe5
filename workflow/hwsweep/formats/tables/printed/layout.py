"""What all printed tables have: a header, rules, and rows with numbers in them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from hwsweep.formats.tables.columns.names import role_of

UNIT = r"(?:[nuµμm]?s(?:ecs?|econds?)?|min|%|[x×]|[kKMGT]?i?B(?:/s)?|[kmuµ]?[JW]|[kMG]Hz)"
NUMBER = r"[-+−]?\.?\d(?:[\d.,:'\xa0\u202f]*[\d.])?(?:[eE][-+]?\d+)?"
_VALUE = re.compile(rf"{NUMBER}(?: ?{UNIT})?(?: ?(?:±|\+/?-) ?{NUMBER}(?: ?{UNIT})?)?")
_STROKES = r"\-=_~*#\u2013\u2014\u2500-\u257f"
_RULE = re.compile(rf"[{_STROKES}+|:,;.'\s]+")
# Cells that are left blank with one or two dashes make no rule.
_STROKE = re.compile(rf"[{_STROKES}]{{3}}|:-|-:|-\+-|-\|-")
_TEX_RULE = re.compile(r"\\(?:hline|(?:top|mid|bottom)rule|c(?:line|midrule)[(){}\w-]*)")


class Unclear(Exception):
    """The line seems to be a row, but its cells cannot be told for certain."""


@dataclass
class Layout(ABC):
    # The header's lines, counted from 1.
    header: range
    names: list[str]
    # How many rows it was learnt from.
    rows: int

    @abstractmethod
    def cells(self, line: str) -> list[str] | None:
        """None for a line that is no row."""


def is_value(cell: str) -> bool:
    """A number, perhaps with its unit or its deviation."""
    return bool(_VALUE.fullmatch(cell))


def is_rule(line: str) -> bool:
    if "\\" in line:
        return not without_tex_rules(line).strip()
    return bool(_RULE.fullmatch(line) and _STROKE.search(line))


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%", "//"))


def without_tex_rules(line: str) -> str:
    return _TEX_RULE.sub("", line)


def as_shown(line: str) -> str:
    """As on a terminal, where a tab leads to the next stop."""
    if "\xa0" in line:
        # Web pages pad with no-break spaces, which between digits mark thousands.
        line = re.sub(r"(?<!\d)\xa0|\xa0(?!\d{3}\b)", " ", line)
    return line.rstrip("\n\x1a").lstrip("\ufeff").expandtabs()


def known_names(cells: Iterable[str]) -> int:
    names = (cell for cell in cells if 0 < len(cell) < 100 and not is_value(cell))
    return sum(bool(role_of(name)) for name in names)


def is_convincing(names: list[str], rows: list[list[str]]) -> bool:
    """Unlike a list of a machine's properties, which may stand above the measurements."""
    return known_names(names) > 1 or sum(sum(map(is_value, row)) > 1 for row in rows) > 1
