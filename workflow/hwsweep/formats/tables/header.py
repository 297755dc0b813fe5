"""Finding a text table's header, below any title or chatter."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from hwsweep.formats.delimited import Row, filled_cells, rows_of, separator_of, used_width
from hwsweep.formats.numbers import is_number
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.cell_units import is_quantity, is_unit
from hwsweep.formats.tables.columns.names import folded, role_of, words_of

COLUMN_LIMIT = 10_000
FIRST_ROWS = 2000
_FIRST_CELLS = 50_000


class Lines:
    """A set of rows, whatever their letter case, punctuation and empty cells at the end."""

    def __init__(self, rows: Iterable[list[str]]) -> None:
        self._rows = {self._key(row) for row in rows}
        self._starts = {key[0] for key in self._rows}

    def __contains__(self, row: list[str]) -> bool:
        return folded(row[0]) in self._starts and self._key(row) in self._rows

    @staticmethod
    def _key(row: list[str]) -> tuple[str, ...]:
        return tuple(map(folded, row[: used_width(row)]))


@dataclass(frozen=True)
class Header:
    line: int
    # That of the units, where they have a row of their own.
    last_line: int
    separator: str
    # Without the unnamed columns at the end.
    names: list[str]
    # How many cells most rows have, and how many any may have.
    width: int
    widths: set[int]
    # The header and the lines above it come again where files were joined.
    repeated: Lines
    first_rows: list[list[str]]
    # The line on which those end, and whether the table does too.
    sampled_lines: int
    is_whole: bool

    def fits(self, cells: list[str]) -> bool:
        return _is_row(cells, len(self.names), self.repeated)


def check_width(source: InputFile, columns: int, line: int | None = None) -> None:
    if columns > COLUMN_LIMIT:
        raise source.error(f"its {columns:,} columns are past the limit of {COLUMN_LIMIT:,}.", line)


def sample_rows(columns: int) -> int:
    return min(FIRST_ROWS, max(20, _FIRST_CELLS // max(columns, 1)))


def first_rows(source: InputFile) -> list[Row]:
    rows = []
    for line, row in rows_of(source):
        check_width(source, len(row), line)
        rows.append((line, row))
        if len(rows) >= sample_rows(len(row)):
            break
    return rows


def is_tabular(cells: list[str]) -> bool:
    return filled_cells(cells) > 1 and (any(map(is_quantity, cells)) or _known(cells) > 1)


def header_of(source: InputFile) -> Header:
    rows = first_rows(source)
    at = _position(rows)
    if at is None:
        raise source.error(
            f"no header was found in the first {FIRST_ROWS:,} rows. "
            "Add a line that names the columns.",
            next((line for line, cells in rows if is_tabular(cells)), None),
        )
    line, cells = rows[at]
    last = at + _is_units_row(rows[at + 1 : at + 2], cells)
    for above, row in rows[:at]:
        numbers = sum(map(is_number, row))
        if 2 * numbers >= filled_cells(row) and numbers > 1 and not row[0].startswith(("#", "==")):
            raise source.error(
                f"this looks like data, but the header seems to be on line {line}. "
                "Keep one table to a file, with its header first.",
                above,
            )
    if at:
        source.note(f"the header is on line {line}; what is above it was skipped")
    names = [cells[0].lstrip("# "), *cells[1 : used_width(cells)]]
    if last > at:
        units = [unit.strip("#()[] ") for unit in rows[last][1]]
        pairs = zip_longest(names, units[: len(names)], fillvalue="")
        names = [_with_unit(name, unit) for name, unit in pairs]
        source.note(f"line {rows[last][0]} gives the columns' units")
    repeated = Lines(row for _, row in rows[: last + 1])
    below = [row for _, row in rows[last + 1 :] if _is_row(row, len(names), repeated)]
    width = Counter(map(len, below)).most_common(1)[0][0] if below else len(cells)
    widths = {width, len(cells), len(names)}
    end = rows[-1][0], len(rows) < sample_rows(len(rows[-1][1]))
    separator = separator_of(source)
    return Header(line, rows[last][0], separator, names, width, widths, repeated, below, *end)


def _is_row(cells: list[str], columns: int, repeated: Lines) -> bool:
    return _fits(cells, columns) and filled_cells(cells) > 1 and cells not in repeated


def _with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if is_unit(unit) and words_of(name)[-1:] != [unit.lower()] else name


def _is_units_row(following: list[Row], names: list[str]) -> bool:
    """A kernel may be called ms, but its row has numbers."""
    cells = [cell.strip("#()[] ") for _, row in following for cell in row]
    fits = any(map(is_unit, cells)) and not any(cells[len(names) :])
    return fits and not any(map(is_quantity, cells))


def _position(rows: list[Row]) -> int | None:
    """The first row with several known names, or else the fullest without a number."""
    merits = {}
    for at, (_, cells) in enumerate(rows):
        if filled_cells(cells) < 2 or 2 * sum(map(is_number, cells)) >= filled_cells(cells):
            continue
        below = [row for _, row in rows[at + 1 : at + 21] if any(map(is_quantity, row))]
        fits, known = any(_fits(row, used_width(cells)) for row in below), _known(cells)
        if fits and known > 1:
            return at
        if not any(map(is_quantity, cells)) and (fits or known):
            merits[at] = (known > 1, fits, known, filled_cells(cells))
    return max(merits, key=merits.__getitem__, default=None)


def _fits(cells: list[str], columns: int) -> bool:
    return len(cells) >= columns and not any(cells[columns:])


def _known(cells: list[str]) -> int:
    names = (cell for cell in cells if cell and not is_quantity(cell))
    return sum(bool(role_of(name)) and not is_unit(name.strip("()[]")) for name in names)
