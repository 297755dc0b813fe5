"""The lines around a printed table's rows. Skipping them must not change what the rows mean."""

import re
from collections import deque
from contextlib import suppress

from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.names import role_of
from hwsweep.formats.tables.printed.layout import (
    Layout,
    Unclear,
    is_rule,
    is_value,
    known_names,
)

_KEYS = ("platform", "region", "size", "param")
# What differs between the runs of one configuration.
_OF_A_RUN = re.compile(
    r"(?i)\b(?:run|trial|rep(?:etition|eat)?|round|job ?(?:id)?)\W{0,3}\d+"
    r"|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d"
)
_SETTING = re.compile(r"\d{1,4}|[^\W\d]\w*")
_WORD = re.compile(r"[^\s|&#*`\u2500-\u257f]+")
_CLOSING = re.compile(
    r"(?i)(?:total )?(?:elapsed|took|finished|done|duration|(?:run|wall) ?time)( time| in)?"
)
_ONE_TABLE = "Keep one table to a file."
_OTHER_COLUMNS = f"other columns begin here. {_ONE_TABLE}"


class Remarks:
    """Is told of each line, in order."""

    def __init__(self, source: InputFile, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._header: set[str] = set()
        self._header_words = _WORD.findall(" ".join(layout.names))
        self._roles = list(map(role_of, layout.names))
        self._last_row = (0, "")
        self._first_row: list[str] = []
        # What stands above the first row, and what has come since the latest.
        self._title: list[str] = []
        self._since = deque[tuple[int, str]](maxlen=1000)
        self._after_gap = True
        self._skipped, self._first_skipped = 0, (0, "")

    def above(self, number: int, line: str) -> None:
        if number in self._layout.header:
            self._header.add(line)
            return
        with suppress(Unclear):
            cells = self._layout.cells(line) or []
            if all(cells) and (values := sum(map(is_value, cells))) > 1 and 2 * values > len(cells):
                cause = f"this looks like data, but the header is on line {self._layout.header[0]}."
                raise self._source.error(f"{cause} {_ONE_TABLE}", number)
        self.add(number, line)

    def is_header(self, line: str) -> bool:
        return line in self._header

    def add(self, number: int, line: str) -> None:
        words, self._after_gap = _WORD.findall(line), True
        if not words or is_rule(line) or line in self._header or words == self._header_words:
            return
        self._since.append((number, line.strip()))
        self._first_skipped = self._first_skipped if self._skipped else self._since[-1]
        self._skipped += 1

    def row(self, number: int, cells: list[str]) -> None:
        self._last_row = number, cells[0]
        if not self._after_gap:
            return
        if not self._first_row:
            self._first_row, self._title = cells, [_general(line) for _, line in self._since]
        elif known_names(cells) and not any(map(is_value, cells)):
            raise self._source.error(_OTHER_COLUMNS, number)
        else:
            self._check_block(cells)
        self._since.clear()
        self._after_gap = False

    def report(self) -> None:
        number, name = self._last_row
        if _CLOSING.fullmatch(name):
            cause = f"'{name}' looks like a closing remark, but would be read as a row."
            raise self._source.error(f"{cause} Remove it, or rename it if it is one.", number)
        if self._skipped:
            number, line = self._first_skipped
            self._source.note(
                f"{self._skipped:,} line(s) of text around the rows were skipped, "
                f"from line {number} on: '{line[:60]}'"
            )

    def _check_block(self, first: list[str]) -> None:
        captions = list(self._since)[-max(len(self._title), 1) :]
        new = [(at, line) for at, line in captions if _general(line) not in ("", *self._title)]
        for number, line in new:
            if self._is_other_header(line):
                raise self._source.error(_OTHER_COLUMNS, number)
        if new and all(first[at] == self._first_row[at] for at in self._keys()):
            raise self._source.error(
                f"the rows begin again below '{new[-1][1][:60]}', and no column tells them from "
                "those above. Add such a column, or split the file. If they are repetitions, "
                "remove the text between them.",
                new[-1][0],
            )

    def _keys(self) -> list[int]:
        """A column with an unknown name may be a setting, if it stands before the measurements."""
        keys = [at for at, role in enumerate(self._roles) if role in _KEYS]
        measured = (at for at, role in enumerate(self._roles) if role and role not in _KEYS)
        before = self._first_row[: next(measured, 0)]
        return keys + [at for at, cell in enumerate(before) if _SETTING.fullmatch(cell)] or [0]

    def _is_other_header(self, line: str) -> bool:
        words = _WORD.findall(line)
        familiar = sum(word in self._header_words or known_names([word]) for word in words)
        as_many = len(words) == len(self._header_words)
        if len(words) < 2 or any(map(is_value, words)):
            return False
        return 2 * familiar > len(words) or (as_many and (familiar > 0 or _is_bare(line)))


def _is_bare(line: str) -> bool:
    """Neither a comment nor a sentence."""
    return not re.search(r"^#|[:,!]|\.$", line)


def _general(line: str) -> str:
    """Empty if the line only numbers or dates a run."""
    rest = _OF_A_RUN.sub("", line)
    return rest if re.search(r"[^\W_]", rest) else ""
