"""The rows that show what a table's columns are. In a sorted table, the first are all alike."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.files import UTF_8
from hwsweep.formats.delimited import LINE_LIMIT, rows_in
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.header import Header, sample_rows

# Stretches of neighbouring rows, so that repetitions are seen together.
_STRETCHES = 20

Sample = list[list[str]]


def sample_of_text(source: InputFile, header: Header) -> Sample:
    """Each column's cells."""
    rows = header.first_rows
    if not header.is_whole and source.encoding == UTF_8:
        length = len(rows) // _STRETCHES + 1
        later = (cells for lines in _stretches(source, header, length) for cells in lines)
        rows = rows + [cells for cells in later if header.fits(cells)]
    return [[row[at] for row in rows] for at in range(len(header.names))]


def _stretches(source: InputFile, header: Header, length: int) -> Iterator[list[list[str]]]:
    with source.path.open("rb") as file:
        for _ in range(header.sampled_lines):
            file.readline(LINE_LIMIT)
        start, size = file.tell(), source.path.stat().st_size
        for number in range(_STRETCHES):
            if file.tell() < (offset := start + (size - start) * number // _STRETCHES):
                file.seek(offset)
                file.readline(LINE_LIMIT)
            lines = islice(iter(lambda: file.readline(LINE_LIMIT // 8), b""), length)
            texts = (line.decode(errors="replace") for line in lines if line.endswith(b"\n"))
            yield [cells for _, cells in rows_in(source, texts, header.separator)]


def sample_of(cells: pa.Table) -> Sample:
    first = sample_rows(cells.num_columns)
    step = max((len(cells) - first) // _STRETCHES, length := first // _STRETCHES + 1)
    later = (cells.slice(start, length) for start in range(first, len(cells), step))
    rows = pa.concat_tables([cells.slice(0, first), *later])
    return [pc.utf8_trim_whitespace(c.cast(pa.string())).fill_null("").to_pylist() for c in rows]
