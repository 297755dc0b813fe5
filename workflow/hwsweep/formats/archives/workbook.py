"""An Excel workbook, which is unpacked into a CSV file for each sheet."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from openpyxl import load_workbook

from hwsweep.formats.archives.limits import DEFLATE_RATIO, Extraction
from hwsweep.formats.archives.sheet_cells import Cells
from hwsweep.formats.delimited import LINE_LIMIT, Delimited, line_of, line_too_long
from hwsweep.study.imports import ReadOptions

# The XML is parsed in memory.
_XML_BYTES = 512 << 20
# The library keeps an object for each element of these parts. Excel allows 65,490 cell formats.
_ELEMENTS = {
    r"styles\.xml|workbook\.xml|\.rels$|Content_Types|^docProps/.*xml|/chartsheets/": 300_000,
    r"(?i)sharedStrings": 2_500_000,
}
_CELLS = 50_000_000
_ABOUT = re.compile(
    r"(?i)\W*(read ?me|notes?|about|info(rmation)?|legend|meta ?data|licen[cs]e|description)\W*"
)
_SAVE_AS_CSV = "Save the table as CSV, and import that."


@dataclass
class Sheet(Delimited):
    """Its lines are the sheet's rows."""

    # With the sheet's name, even where it is the only one.
    full_name: str = ""
    # Whether it has fractions that were stored as numbers, and so are written with a point.
    has_points: bool = False
    # A cell in which a number such as 1.234 was stored as text.
    unclear_cell: str = ""

    def set_options(self, options: ReadOptions) -> None:
        if self.has_points:
            if options.decimal == "comma" and self.unclear_cell:
                raise self.error(_stored_as_text(self.unclear_cell))
            options = options.model_copy(update={"decimal": "point"})
        self.options = options


def extract(file: IO[bytes], archive: ZipFile, out: Extraction) -> None:
    _check_size(archive, out)
    # Libraries that write formulas store 0 as their result, and leave it to Excel to correct it.
    stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
    with warnings.catch_warnings(action="ignore"):
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        for name in book.sheetnames:
            if reason := _why_unwanted(book, name):
                out.pass_over(name, reason)
            elif (cells := Cells(book[name], stale, out.name_of(name))).is_table:
                _write(name, cells, out)
            else:
                out.pass_over(name, "no table of numbers" if cells.rows else "empty")
    if not out.sources:
        raise out.error("none of its visible sheets has a table with numbers in its cells.")
    if len(out.sources) == 1:
        out.sources[0].name = out.name


def _check_size(archive: ZipFile, out: Extraction) -> None:
    members = archive.infolist()
    out.ratio = DEFLATE_RATIO
    out.declare(sum(member.file_size for member in members))
    if sum(each.file_size for each in members if "/media/" not in each.filename) > _XML_BYTES:
        raise out.error(
            f"it expands past a workbook's limit of {_XML_BYTES >> 20} MiB. {_SAVE_AS_CSV}"
        )
    left = dict(_ELEMENTS)
    # It loads charts only for the sheets that are one.
    has_charts = any("/chartsheets/" in each.filename for each in members)
    for member in members:
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("not as spreadsheets pack it")
        # The library reads some parts in one piece. Read in small ones, a false size shows first.
        name = member.filename
        if has_charts:
            name = re.sub("/(charts|drawings)/", "/chartsheets/", name)
        kind = next((each for each in left if re.search(each, name)), None)
        with archive.open(member) as part:
            while chunk := part.read(1 << 20):
                if kind:
                    left[kind] -= chunk.count(b"<") - chunk.count(b"</")
                    if left[kind] < 0:
                        limit = f"a workbook's limit of {_ELEMENTS[kind]:,} entries"
                        raise out.error(
                            f"its part {member.filename!r} is past {limit}. {_SAVE_AS_CSV}"
                        )


def _why_unwanted(book: Any, name: str) -> str | None:
    if book[name] not in book.worksheets:
        return "a chart"
    if book[name].sheet_state != "visible":
        return "hidden"
    return "notes" if _ABOUT.fullmatch(name) and len(book.worksheets) > 1 else None


def _write(name: str, cells: Cells, out: Extraction) -> None:
    path = out.create(name)
    sheet = Sheet(out.name_of(name), path, full_name=out.name_of(name))
    sheet.has_points, sheet.unclear_cell = cells.has_points, cells.unclear.get(".", "")
    out.sources[-1] = sheet
    if cells.has_points and "," in cells.unclear:
        raise sheet.error(_stored_as_text(cells.unclear[","]))
    piece = bytearray()
    for line in _lines(sheet, cells):
        piece += line.encode(errors="replace")
        if len(piece) > 1 << 20:
            out.append(path, bytes(piece))
            piece.clear()
    out.append(path, bytes(piece))


def _lines(sheet: Sheet, cells: Cells) -> Iterator[str]:
    columns = range(min(map(min, cells.rows.values())), max(map(max, cells.rows.values())) + 1)
    if len(columns) * len(cells.rows) > _CELLS:
        raise sheet.error(f"it spans more than {_CELLS:,} cells. {_SAVE_AS_CSV}")
    done = 0
    for number, row in sorted(cells.rows.items()):
        if sum(map(len, row.values())) > LINE_LIMIT:
            raise line_too_long(sheet, number)
        line = line_of([row.get(column, "") for column in columns], sheet.separator)
        yield "\n" * (number - done - 1) + re.sub(r"[\r\n]+", " ", line) + "\n"
        done = number


def _stored_as_text(cell: str) -> str:
    return (
        f"cell {cell} is text among numbers, and could be a thousand or a fraction. "
        "Convert it to a number."
    )
