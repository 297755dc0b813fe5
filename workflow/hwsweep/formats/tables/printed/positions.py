"""Columns by where their words stand: between the gaps that run through every line."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from hwsweep.formats.numbers import is_number
from hwsweep.formats.tables.printed.layout import is_value


class Word(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Band:
    """The stretch of every line that one column takes."""

    start: int
    end: int
    name: list[Word]
    # By row.
    cells: dict[int, list[Word]]

    def join(self, right: "Band") -> None:
        self.end, self.name = right.end, self.name + right.name
        for row, words in right.cells.items():
            self.cells.setdefault(row, []).extend(words)
        for cached in ("flush_left", "flush_right"):
            vars(self).pop(cached, None)

    @cached_property
    def flush_left(self) -> bool:
        firsts = [self.name, *self.cells.values()]
        return len({words[0].start for words in firsts if words}) == 1

    @cached_property
    def flush_right(self) -> bool:
        lasts = [self.name, *self.cells.values()]
        return len({words[-1].end for words in lasts if words}) == 1


def words_in(pattern: re.Pattern[str], line: str) -> list[Word]:
    return [Word(*each.span(), unquoted(each[0])) for each in pattern.finditer(line)]


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def bands_of(header: list[Word], rule: list[Word], rows: list[list[Word]]) -> list[Band] | None:
    """None unless the rows are aligned with the header. Only the first may be without a name."""
    bands: list[Band] = []
    for word in sorted(word for line in (header, rule, *rows) for word in line):
        if bands and word.start <= bands[-1].end:
            bands[-1].end = max(bands[-1].end, word.end)
        else:
            bands.append(Band(word.start, word.end, [], {}))
    starts = [band.start for band in bands]
    for word in header:
        bands[bisect_right(starts, word.start) - 1].name.append(word)
    for at, row in enumerate(rows):
        for word in row:
            bands[bisect_right(starts, word.start) - 1].cells.setdefault(at, []).append(word)
    if not rule:
        # From the right, so that a name's first words find the column that its last one has.
        for at in reversed(range(1, len(bands))):
            if _belong_together(bands[at - 1], bands[at], leftwards=True):
                bands[at - 1].join(bands.pop(at))
        joined = bands[:1]
        for band in bands[1:]:
            if _belong_together(joined[-1], band, leftwards=False):
                joined[-1].join(band)
            else:
                joined.append(band)
        bands = joined
    cells = (words for band in bands for words in band.cells.values())
    named = all(band.name for band in bands[1:])
    return bands if len(bands) > 1 and named and all(map(is_one_cell, cells)) else None


def is_one_cell(words: list[Word]) -> bool:
    if len(words) < 2:
        return True
    if not all(_touch([left], [right]) for left, right in pairwise(words)):
        return False
    return sum(is_value(word.text) for word in words) < 2 or is_number(text_of(words))


def text_of(words: list[Word]) -> str:
    return " ".join(word.text for word in words)


def _touch(left: list[Word], right: list[Word]) -> bool:
    return bool(left and right) and right[0].start - left[-1].end == 1


def _belong_together(left: Band, right: Band, leftwards: bool) -> bool:
    """A word that stands alone joins the column beside it, on the side that is not flush."""
    whole, loose = (right, left) if leftwards else (left, right)
    if not (whole.name and whole.cells) or (loose.name and loose.cells):
        return False
    if leftwards and not whole.flush_right:
        return False
    if loose.name:
        return _touch(left.name, right.name)
    # A number that stands beside a cell may be a column that the header does not name.
    beside = [(left.cells.get(row, []), right.cells.get(row, [])) for row in loose.cells]
    if any(is_value(text_of(words)) for words in loose.cells.values()):
        return all(_touch(*pair) and is_number(text_of(pair[0] + pair[1])) for pair in beside)
    return all(_touch(*pair) for pair in beside)
