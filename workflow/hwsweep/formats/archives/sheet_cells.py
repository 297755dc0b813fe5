"""A sheet's cells as text: what each one stores, not how it is displayed."""

import re
from bisect import bisect_left, bisect_right
from typing import Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import from_excel

# The public readers either lack the merged cells, or make an object of every empty cell.
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from hwsweep.errors import HwsweepError
from hwsweep.formats.numbers import AMBIGUOUS

_LAST_ROW, _LAST_COLUMN = 1 << 20, 1 << 14
_MERGED_CELLS = 5_000_000
_NUMBER = re.compile(r"[-+−]?\.?\d[\d.,]{0,40}(?:[eE][-+]?\d+)?(?: ?[a-zµ%]{1,3})?")
_AMBIGUOUS = re.compile(AMBIGUOUS)
_MINUTES_AND_SECONDS = re.compile(r"(?i)mm?:ss(\.0+)?(;@)?")


class _Parser(WorkSheetParser):  # type: ignore[misc]
    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        cell["is_formula"] = element.find(FORMULA_TAG) is not None
        return cell


class Cells:
    def __init__(self, sheet: Any, stale: bool, name: str) -> None:
        """In a `stale` workbook, a formula's result of 0 only holds the place."""
        self._sheet, self._stale, self._name = sheet, stale, name
        self._formats: dict[int, str] = {}
        # By row and column, both from 1. Only those with something in them.
        self.rows: dict[int, dict[int, str]] = {}
        self.has_points = False
        # By its mark, the first text such as 1.234 or 1,234.
        self.unclear: dict[str, str] = {}
        with sheet._get_source() as xml:
            parser = _Parser(xml, sheet._shared_strings, data_only=True)
            for _, cells in parser.parse():
                for cell in cells:
                    self._add(cell)
        if parser.merged_cells:
            self._fill_down(parser.merged_cells.mergeCell)

    @property
    def is_table(self) -> bool:
        return any(len(row) > 1 and _has_number(row) for row in self.rows.values())

    def _add(self, cell: dict[str, Any]) -> None:
        value, row, column = cell["value"], cell["row"], cell["column"]
        uncalculated = cell["data_type"] == "n" and (value is None or (self._stale and not value))
        if cell["is_formula"] and uncalculated:
            raise HwsweepError(
                f"{self._name}: the formula in cell {_address(cell)} has no stored result. "
                "Open the workbook, recalculate it and save it."
            )
        if value is None or not (text := self._text(cell)):
            return
        if not (0 < row <= _LAST_ROW and column <= _LAST_COLUMN):
            raise ValueError("a cell outside the sheet")
        self.rows.setdefault(row, {})[column] = text

    def _text(self, cell: dict[str, Any]) -> str:
        value = cell["value"]
        if isinstance(value, bool):
            return str(value).upper()
        if not isinstance(value, int | float):
            if _AMBIGUOUS.fullmatch(text := str(value)):
                self.unclear.setdefault(text[-4], f"{_address(cell)} ('{text}')")
            return "" if text.isspace() else text
        kind = self._kind(cell["style_id"])
        if kind == "date" and 0 <= value < 2_958_466:
            return str(from_excel(value, self._sheet.parent.epoch))
        # Days hold only so many digits of the seconds.
        text = f"{value * 86400:.13g} s" if kind == "duration" else repr(value).removesuffix(".0")
        self.has_points |= "." in text
        return text

    def _kind(self, style: int) -> str:
        """With its hours, as h:mm:ss, a cell may be a time of day and so is no duration."""
        if style not in self._formats:
            shown = ReadOnlyCell(self._sheet, 1, 1, None, style_id=style or 0).number_format
            lasts = is_timedelta_format(shown) or _MINUTES_AND_SECONDS.fullmatch(shown)
            self._formats[style] = "duration" if lasts else "date" if is_date_format(shown) else ""
        return self._formats[style]

    def _fill_down(self, ranges: list[Any]) -> None:
        """A name or a setting holds for each row that it spans. A measurement was made once."""
        numbers = sorted(number for number, row in self.rows.items() if _has_number(row))
        filled = 0
        for merged in ranges:
            text = self.rows.get(merged.min_row, {}).get(merged.min_col)
            if not text or ("." in text and _NUMBER.fullmatch(text)):
                continue
            below = numbers[
                bisect_left(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)
            ]
            if (filled := filled + len(below)) > _MERGED_CELLS:
                raise HwsweepError(f"{self._name}: it has too many merged cells. Save it as CSV.")
            for number in below:
                self.rows[number][merged.min_col] = text


def _has_number(row: dict[int, str]) -> bool:
    return any(map(_NUMBER.fullmatch, row.values()))


def _address(cell: dict[str, Any]) -> str:
    return f"{get_column_letter(cell['column'])}{cell['row']}"
