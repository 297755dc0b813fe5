"""A table that is aligned with spaces or ruled, copied line for line into a delimited file."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import NamedTemporaryFile

from hwsweep.files import writing_to
from hwsweep.formats.delimited import (
    LINE_LIMIT,
    Delimited,
    filled_cells,
    line_of,
    line_too_long,
    lines_of,
    rows_in,
    separator_of,
    used_width,
)
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.printed import ruled, spaced
from hwsweep.formats.tables.printed.layout import (
    Layout,
    Unclear,
    as_shown,
    is_rule,
    is_value,
    known_names,
)
from hwsweep.formats.tables.printed.remarks import Remarks

_FIRST_LINES = 2200
# Between tabs, as between spaces, only other cells or the user can say what 1.234 is.
_SEPARATOR = "\t"


def recognises(source: InputFile) -> bool:
    lines = _first_lines(source)
    return bool(_layout(source, lines) or spaced.first_unplaced_row(list(map(as_shown, lines))))


def as_delimited(source: InputFile) -> InputFile:
    """The source itself, if it is delimited already and has no rules."""
    if isinstance(source, Delimited):
        return source
    lines, separator = _first_lines(source), separator_of(source)
    if layout := _layout(source, lines):
        return _copy(source, _split(source, layout), _SEPARATOR)
    if any(map(is_rule, lines)) and any(is_rule(",".join(row)) for row in _rows(source, lines)):
        unruled = ("" if is_rule(line) else line.rstrip("\n") for line in _lines(source))
        return _copy(source, unruled, separator)
    if not any(map(_is_row, _rows(source, lines))) and (
        row := spaced.first_unplaced_row(list(map(as_shown, lines)))
    ):
        cause = "no line above this row has a name for each of its cells."
        raise source.error(f"{cause} Add a header, with no spaces within its names.", row)
    return source


def _first_lines(source: InputFile) -> list[str]:
    lines = source.head.split("\n", _FIRST_LINES)
    # The head may end within a line.
    return lines[:-1] if len(lines) > _FIRST_LINES or len(source.head) >= LINE_LIMIT else lines


def _layout(source: InputFile, lines: list[str]) -> Layout | None:
    """None for a delimited table, even if a printed one is among the chatter around it."""
    names, rows = _delimited(source, lines)
    barred = separator_of(source) == "|"
    if known_names(names) > 1 and not barred:
        return None
    shown, best = list(map(as_shown, lines)), None
    for layout, convincing in chain(ruled.layouts(shown), () if names else spaced.layouts(shown)):
        if convincing and (barred or layout.rows > rows):
            return layout
        if layout.rows > (best.rows if best else 0 if barred else rows):
            best = layout
    return best


def _rows(source: InputFile, lines: list[str]) -> Iterator[list[str]]:
    ended = (line + "\n" for line in lines)
    return (cells for _, cells in rows_in(source, ended, separator_of(source)))


def _is_row(cells: list[str]) -> bool:
    """Not so `solve 4 8,5`, although its comma leaves a number."""
    if filled_cells(cells) < 2 or cells[0].startswith("#"):
        return False
    values = sum(map(is_value, cells))
    spaced_values = sum(sum(map(is_value, cell.split())) for cell in cells if not is_value(cell))
    return values > 0 and (values > spaced_values or not any(map(_ends_in_value, cells)))


def _ends_in_value(cell: str) -> bool:
    words = cell.split()
    return len(words) > 1 and all(map(is_value, words[-2:])) and not is_value(cell)


def _delimited(source: InputFile, lines: list[str]) -> tuple[list[str], int]:
    """The names and a number of rows, if the file's separator makes a table of it."""
    rows, header = _rows(source, lines), list[str]()
    for cells in rows:
        if _is_row(cells) and header and used_width(cells) <= used_width(header) <= len(cells):
            below = [cells, *filter(_is_row, islice(rows, 200))]
            if separator_of(source) == "\t" and _is_padded(header, below):
                break
            return header, len(below)
        if filled_cells(cells) > 1 and 2 * sum(map(is_value, cells)) < filled_cells(cells):
            header = max(cells, header, key=lambda each: min(known_names(each), 2))
    return [], 0


def _is_padded(header: list[str], rows: list[list[str]]) -> bool:
    """With as many tabs as it took to line the columns up."""
    shapes = {tuple(map(bool, row[: used_width(row)])) for row in (header, *rows)}
    return len(shapes) > 1 and len(set(map(sum, shapes))) == 1


def _lines(source: InputFile) -> Iterator[str]:
    for number, line in enumerate(lines_of(source), 1):
        if len(line) > LINE_LIMIT:
            raise line_too_long(source, number)
        yield line


def _split(source: InputFile, layout: Layout) -> Iterator[str]:
    remarks = Remarks(source, layout)
    for number, raw in enumerate(_lines(source), 1):
        line = as_shown(raw)
        if number < layout.header.stop:
            remarks.above(number, line)
            yield line_of(layout.names, _SEPARATOR) if number == layout.header.start else ""
            continue
        try:
            cells = None if remarks.is_header(line) else layout.cells(line)
        except Unclear:
            raise source.error(
                f"the row does not fit the {len(layout.names)} columns of line "
                f"{layout.header.start}. Give it a cell for each (NA for an empty one, and quotes "
                "around text with spaces), or remove it.",
                number,
            ) from None
        if cells and not cells[-1] and raw[-1].isdigit():
            raise source.error("the file is cut off in this row. Complete it or remove it.", number)
        if cells:
            remarks.row(number, cells)
        else:
            remarks.add(number, line)
        yield line_of(cells, _SEPARATOR) if cells else ""
    remarks.report()


def _copy(source: InputFile, lines: Iterable[str], separator: str) -> InputFile:
    assert source.scratch
    with (
        writing_to(source.scratch),
        NamedTemporaryFile("w", encoding="utf-8", dir=source.scratch, delete=False) as file,
    ):
        file.writelines(line + "\n" for line in lines)
    same = {each.name: getattr(source, each.name) for each in fields(source)}
    return replace(Delimited(**same), path=Path(file.name), separator=separator)
