"""Splitting the rows of a table that has only spaces or tabs between its cells."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress, pairwise
from operator import attrgetter, itemgetter
from typing import Any

from hwsweep.formats.numbers import is_missing
from hwsweep.formats.tables.printed.layout import (
    NUMBER,
    UNIT,
    Layout,
    Unclear,
    is_comment,
    is_rule,
    is_value,
)
from hwsweep.formats.tables.printed.positions import (
    Band,
    Word,
    is_one_cell,
    text_of,
    unquoted,
    words_in,
)

QUOTED = r'"[^"]*"(?![^ ])'
WORDS = re.compile(rf"{QUOTED}|[^ ]+")
# 12.5 ms and 12.5 ± 0.3 are one cell each.
CELLS = re.compile(
    rf"{QUOTED}|{NUMBER}(?: ?{UNIT})?(?: (?:±|\+/?-) {NUMBER}(?: ?{UNIT})?)?(?![^ ])|[^ ]+"
)
PHRASES = re.compile(r"[^ ]+(?: [^ ]+)*")
_DIGITS = re.compile(r"[-+.,\deE]*\d")
# How pandas and the databases end a table, and how scripts begin the next.
_COUNTING = re.compile(r"(?i)\s*(?:[\[(]?\d+ rows?\b|(?:run|trial|round|repetition) \d+\s*$)")
_FAILED = re.compile(
    r"(?i)\b(?:timed?[-_ ]?out|fail(?:ed)?|killed|crash(?:ed)?|segfault|oom|dnf|error)\W*$"
)
_LABEL = re.compile(r"\w ?[:=](?: |$)")


@dataclass
class Spaced(Layout):
    cell: re.Pattern[str]
    # None where the rows are not aligned, so that no cell can be empty.
    bands: list[Band] | None
    numeric: list[bool] = field(default_factory=list)
    first_cells: set[str] = field(default_factory=set)
    # Whether rows hold `name:`, which otherwise marks a remark.
    labelled: bool = False
    # Whether most rows have runs of spaces.
    padded: bool = False
    # For aligned rows: their pieces, and the characters between those.
    cut: Callable[[str], Any] = str.split
    gaps: Callable[[str], Any] = str.split

    @classmethod
    def learnt(
        cls,
        line: int,
        names: list[str],
        rows: list[str],
        cell: re.Pattern[str],
        bands: list[Band] | None,
    ) -> "Spaced | None":
        self = cls(range(line, line + 1), names, len(rows), cell, bands)
        split = [self._placed(row) or self._counted(row) for row in rows]
        cells = [row for row in split if row]
        self.numeric = [any(map(is_value, column)) for column in zip(*cells, strict=True)]
        self.first_cells = {row[0] for row in cells}
        self.labelled = all(map(_LABEL.search, rows))
        self.padded = 2 * sum("  " in row for row in rows) > len(rows)
        if bands:
            gaps = [_gap(left, right) for left, right in pairwise(bands)]
            self.cut = itemgetter(*(slice(*pair) for pair in pairwise([0, *gaps, None])))
            self.gaps = itemgetter(*gaps)
        return self if any(self.numeric) else None

    def add_units(self, line: int, units: list[Word]) -> None:
        """From a line of their own below the names."""
        if len(units) == len(self.names):
            columns: list[int | None] = list(range(len(units)))
        else:
            columns = [self._column_of(unit) for unit in units]
        if None not in columns:
            self.header = range(self.header.start, line + 1)
            for at, unit in zip(columns, units, strict=True):
                if at is not None and (text := unit.text.strip("()[]-")):
                    self.names[at] += f" ({text})"

    def cells(self, line: str) -> list[str] | None:
        if cells := self._quickly(line):
            return cells
        if not line.strip() or is_comment(line) or is_rule(line) or _COUNTING.match(line):
            return None
        if not self.labelled and _LABEL.search(line):
            return self._unless_row(line.split(), labelled=True)
        for cells in (self._placed(line), None if self._is_sentence(line) else self._counted(line)):
            if cells and self._has_numbers(cells):
                return cells
        return self._unless_row(line.split(), labelled=False)

    def _quickly(self, line: str) -> list[str] | None:
        """Most rows are full, and have plain numbers wherever the first ones had numbers."""
        if self.bands and ("  " in line or line.count(" ") >= len(self.names)):
            cells = list(map(str.strip, self.cut(line)))
            if not all(cells) or not "".join(self.gaps(line)).isspace() or "  " in "".join(cells):
                return None
        elif self._is_sentence(line) or len(cells := line.split()) != len(self.names):
            return None
        numbers = "".join(compress(cells, self.numeric))
        plain = '"' not in line and cells[0][0] not in "#%/" and cells[0][-1] not in ":="
        return cells if plain and _DIGITS.fullmatch(numbers) else None

    def _is_sentence(self, line: str) -> bool:
        """`Took 12 s` has the cells of a row with one number, but not its spacing."""
        return self.padded and "  " not in line and sum(self.numeric) == 1

    def _counted(self, line: str) -> list[str] | None:
        cells = self.cell.findall(line)
        return list(map(unquoted, cells)) if len(cells) == len(self.names) else None

    def _placed(self, line: str) -> list[str] | None:
        if not self.bands:
            return None
        cells: list[list[Word]] = [[] for _ in self.bands]
        at, end = None, -2
        for word in words_in(WORDS if self.cell is PHRASES else self.cell, line):
            # A long text may run on into the gap after its column.
            own = self._column_of(word)
            if own is None and (word.start != end + 1 or is_value(word.text)):
                return None
            at, end = at if own is None else own, word.end
            cells[at or 0].append(word)
        if not all(map(is_one_cell, cells)):
            return None
        # Only a row that is in step with the others shows which of its cells is the empty one.
        if self.numeric and not all(cells) and not all(map(_in_step, cells, self.bands)):
            return None
        return list(map(text_of, cells))

    def _column_of(self, word: Word) -> int | None:
        """None if it stands under no column, or under several."""
        first = bisect_right(self.bands or [], word.start, key=attrgetter("end"))
        after = bisect_left(self.bands or [], word.end, key=attrgetter("start"))
        return first if after - first == 1 else None

    def _has_numbers(self, cells: list[str]) -> bool:
        """A word among them is left for the table's reader to refuse."""
        given = [cell for cell in compress(cells, self.numeric) if cell]
        fitting = sum(is_value(cell) or is_missing(cell) for cell in given)
        begins_well = cells[0] in self.first_cells or any(map(is_value, given[:1]))
        return bool(fitting) and (2 * fitting > len(given) or begins_well)

    def _unless_row(self, words: list[str], labelled: bool) -> list[str] | None:
        values = sum(map(is_value, words))
        like_others = words[0] in self.first_cells and (values or len(words) == 1)
        if labelled:
            has_numbers = values > 1 and len(words) == len(self.names)
        else:
            has_numbers = 2 * values >= min(len(words), sum(self.numeric) + 1)
        # Pandas leaves the middle of a long table out.
        elided = len(words) > 1 and set(words) <= {"..", "..."}
        is_short = not labelled and 1 < len(words) <= len(self.names) + 1
        if is_short and _FAILED.search(" ".join(words[1:])):
            raise Unclear
        if like_others or has_numbers or elided or (self.numeric[0] and is_value(words[0])):
            raise Unclear
        return None


def _gap(left: Band, right: Band) -> int:
    """Longer cells than the first ones grow away from the side that is flush."""
    return left.end if left.flush_right and not right.flush_left else right.start - 1


def _in_step(words: list[Word], band: Band) -> bool:
    if not words:
        return True
    if band.cells and band.flush_right != band.flush_left:
        return words[-1].end == band.end if band.flush_right else words[0].start == band.start
    return band.start <= words[0].start and words[-1].end <= band.end
