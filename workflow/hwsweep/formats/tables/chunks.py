"""The rows below a header, in pieces that pyarrow parses wherever it can."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hwsweep.files import ASCII_BASED, UTF_8, text_encoding
from hwsweep.formats.delimited import LINE_LIMIT, filled_cells, line_too_long, rows_in
from hwsweep.formats.numbers import MARKS, MISSING
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.header import Header

CHUNK_BYTES = 16 << 20
_NULLS = sorted({form for word in MISSING for form in (word, word.upper(), word.title())} | {"NaN"})


class Untidy(Exception):
    """The chunk needs a closer look."""


@dataclass(frozen=True)
class Chunk:
    """Whole rows, in UTF-8. Columns are named by their positions."""

    source: InputFile
    header: Header
    data: bytes
    first_line: int
    lines: int

    def parsed(self, numbers: Mapping[int, pa.DataType], mark: str | None) -> pa.Table:
        """At full speed. The columns that are not among `numbers` are text."""
        table = self._by_pyarrow(numbers, null_values=_NULLS, decimal_point=MARKS[mark or "point"])
        texts = [column for column in table.columns if column.type == pa.string()]
        # A quote that was never closed swallows the rows after it.
        if len(table) < self.lines and any(_has(column, "\n") for column in texts):
            raise Untidy
        filled = np.zeros(len(table), np.int8)
        for column in table.columns:
            is_text = column.type == pa.string()
            given = (
                pc.not_equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_valid()
            )
            filled = np.minimum(filled + given.to_numpy(), 2)
            if (filled == 2).all():
                return table
        raise Untidy

    def verbatim(self, numbers: Mapping[int, pa.DataType], nulls: list[str]) -> pa.Table:
        """As hwsweep writes tables: text is always in quotes, and so is never null."""
        return self._by_pyarrow(
            numbers,
            True,
            null_values=nulls,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )

    def row_by_row(self) -> tuple[pa.Table, list[int]]:
        """Slowly, as text, and with each row's line."""
        text = self.data.decode(text_encoding(self.data, ASCII_BASED), errors="replace")
        header, lines, rows = self.header, [], []
        file, columns = io.StringIO(text, newline=None), len(header.names)
        for line, cells in rows_in(
            self.source, file, header.separator, self.first_line, header.width
        ):
            if cells in header.repeated:
                continue
            lone = filled_cells(cells) == 1
            whole = len(cells) in header.widths and not any(cells[columns:])
            if cells[0].startswith(("#", "==")) and (lone or not whole):
                continue
            if lone and (columns > 2 or not whole):
                cause = f"the row holds only '{max(cells)[:60]}'. Complete it or remove it."
                raise self.source.error(cause, line)
            if not whole:
                raise self.source.error(_misfit(len(cells), columns, header), line)
            lines.append(line)
            rows.append(cells[:columns])
        cells_of = zip(*rows, strict=True) if rows else [()] * columns
        arrays = {str(at): pa.array(some, pa.string()) for at, some in enumerate(cells_of)}
        return pa.table(arrays), lines

    def _by_pyarrow(
        self, numbers: Mapping[int, pa.DataType], multiline: bool = False, **conversion: Any
    ) -> pa.Table:
        columns = len(self.header.names)
        types = {
            str(at): numbers.get(at, pa.string() if at < columns else pa.null())
            for at in range(self.header.width)
        }
        table = pyarrow.csv.read_csv(
            pa.BufferReader(self.data),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=2 * LINE_LIMIT),
            pyarrow.csv.ParseOptions(delimiter=self.header.separator, newlines_in_values=multiline),
            pyarrow.csv.ConvertOptions(column_types=types, **conversion),
        )
        return table.select(range(columns))


def chunks_of(source: InputFile, header: Header) -> Iterator[Chunk]:
    line = header.last_line + 1
    with _below(source, header.last_line) as file:

        def next_line() -> bytes:
            if len(text := file.readline(LINE_LIMIT + 1)) > LINE_LIMIT:
                raise line_too_long(source, line + _count(data, "\n"))
            return _encoded(text)

        while data := _encoded(file.read(CHUNK_BYTES)):
            parts = [data, next_line()]
            quotes = sum(_count(part, '"') for part in parts if b'"' in part)
            # Not within a quoted cell, unless the quote is a stray one.
            while quotes % 2 and parts[-1] and len(parts) < 1000:
                parts.append(next_line())
                quotes += parts[-1].count(b'"')
            data = b"".join(parts)
            lines = _count(data, "\n") + (not data.endswith(b"\n"))
            yield Chunk(source, header, data, line, lines)
            line += lines


def _below(source: InputFile, lines: int) -> IO[Any]:
    """Bytes where pyarrow can take them as they are, and else text."""
    if source.encoding != UTF_8 or b"\n" not in source.head_bytes:
        text = source.open()
        list(islice(text, lines))
        return text
    with source.path.open(encoding="latin-1", newline="") as text:
        start = sum(map(len, islice(text, lines)))
    file = source.path.open("rb")
    file.seek(start)
    return file


def _encoded(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _has(column: pa.ChunkedArray, text: str) -> bool:
    return bool(pc.any(pc.match_substring(column, text)).as_py())


def _misfit(cells: int, columns: int, header: Header) -> str:
    fix = (
        "Was the file cut off? Complete the row or remove it."
        if cells < columns
        else f"Name every column, and put quotes around cells that hold {header.separator!r}."
    )
    return f"the row has {cells} cells, but line {header.line} names {columns} columns. {fix}"
