"""Any table of measurements, as text or Parquet."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hwsweep.formats.source import InputFile
from hwsweep.formats.tables import aligned
from hwsweep.formats.tables.bad_cells import BadCell
from hwsweep.formats.tables.chunks import Chunk, Untidy, chunks_of
from hwsweep.formats.tables.columns.roles import Roles
from hwsweep.formats.tables.conversion import Converter
from hwsweep.formats.tables.header import (
    Header,
    check_width,
    first_rows,
    header_of,
    is_tabular,
)
from hwsweep.formats.tables.long_tables import LongTable
from hwsweep.formats.tables.row_checks import RowChecks
from hwsweep.formats.tables.sampling import sample_of, sample_of_text
from hwsweep.spreadsheets import as_written
from hwsweep.store.arrow_files import arrow_file

NAME = "table"

_PARQUET = b"PAR1"
_BINARIES = {
    b"PK\x03\x04": "a spreadsheet or another zipped document",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x89HDF": "an HDF5 file",
    b"SQLite format": "an SQLite database",
    b"ARROW1": "a Feather file",
    b"%PDF": "a PDF document",
}
_BATCH_CELLS = 4 << 20
# Quotes around all text and around no number, as `writing.write_csv` puts them.
_AS_WRITTEN = re.compile(r'"platform","region",.*"\n"(?s:.*?)",\d+,"[a-z_]+",')


def recognises(source: InputFile) -> bool:
    """Also other binary files, so that `read` can say what to do with them."""
    if source.head_bytes.startswith(_PARQUET) or _binary_kind(source):
        return True
    if re.match(r'\s*(\{|\[\s*[\[{"]|<[?!\w])', source.head):
        return False
    return any(is_tabular(cells) for _, cells in first_rows(source)) or aligned.recognises(source)


def read(source: InputFile) -> Iterator[pa.Table]:
    if source.head_bytes.startswith(_PARQUET):
        return _read_parquet(source)
    if kind := _binary_kind(source):
        raise source.error(
            f"it is {kind}, which hwsweep cannot read. Save it as CSV, .xlsx or Parquet."
        )
    return _read_text(source)


def _binary_kind(source: InputFile) -> str | None:
    known = (kind for start, kind in _BINARIES.items() if source.head_bytes.startswith(start))
    return next(known, "a binary file or damaged UTF-16" if "\0" in source.head[:4096] else None)


def _read_text(source: InputFile) -> Iterator[pa.Table]:
    header = header_of(text := aligned.as_delimited(source))
    sample = sample_of_text(text, header)
    # Programs print 1.234 between commas or spaces, and never mean a thousand by it.
    points = header.separator == "," or (text is not source and "," not in text.head)
    if not (long := LongTable.find(source, header.names, sample)):
        roles = Roles(source, header.names, sample, header.line)
        return _TextTable(text, header, roles, points).read()
    source.check_fits_in_memory()
    cells = pa.concat_tables(map(_as_text, chunks_of(text, header)))
    return _read_long(long, cells, points)


def _as_text(chunk: Chunk) -> pa.Table:
    with suppress(pa.ArrowInvalid, Untidy):
        cells = chunk.parsed({}, None)
        # The header comes again where files were joined.
        if not pc.any(pc.equal(cells[-1], chunk.header.names[-1])).as_py():
            return cells
    return chunk.row_by_row()[0]


def _read_long(long: LongTable, cells: pa.Table, commas: bool) -> Iterator[pa.Table]:
    source = long.source
    names, cells, counted = long.widened(cells)
    roles = Roles(source, names, sample_of(cells), counted=counted)
    try:
        yield _checked(cells, Converter(source, roles, commas), RowChecks(roles), True, False)
    except BadCell as bad:
        raise source.error(f"in execution {bad.row + 1}, {bad.cause}") from None


class _TextTable:
    def __init__(self, source: InputFile, header: Header, roles: Roles, points: bool) -> None:
        self._source, self._header, self._roles = source, header, roles
        self._converter = Converter(source, roles, points)
        self._checks = RowChecks(roles)
        self._as_written = roles.own and bool(_AS_WRITTEN.match(source.head))
        self._untyped = {column.position for column in roles.of("param")}

    def read(self) -> Iterator[pa.Table]:
        for chunk, following in pairwise(chain(chunks_of(self._source, self._header), [None])):
            assert chunk
            yield self._executions(chunk, last=following is None)

    def _executions(self, chunk: Chunk, last: bool) -> pa.Table:
        """Each way is slower than the one before, and only the last can name a line."""
        types, mark = self._converter.number_types(), self._converter.numbers.mark
        if self._as_written:
            with suppress(pa.ArrowInvalid, BadCell):
                cells = chunk.verbatim(dict.fromkeys(types, pa.float64()), [""])
                self._find_text_parameters(chunk, cells)
                return self._converted(cells, last, verbatim=True)
        for numbers in (types, {}):
            with suppress(pa.ArrowInvalid, Untidy, BadCell):
                return self._converted(chunk.parsed(numbers, mark), last)
        cells, lines = chunk.row_by_row()
        try:
            return self._converted(cells, last)
        except BadCell as bad:
            raise self._source.error(bad.cause, lines[bad.row]) from None

    def _converted(self, cells: pa.Table, last: bool, verbatim: bool = False) -> pa.Table:
        cells = as_written(cells) if self._roles.own else cells
        return _checked(cells, self._converter, self._checks, last, verbatim)

    def _find_text_parameters(self, chunk: Chunk, cells: pa.Table) -> None:
        """Only the quotes tell the text "1" from the number 1."""
        firsts = {at: cells[at].drop_null()[:1].to_pylist() for at in self._untyped}
        if firsts := {at: first[0] for at, first in firsts.items() if first}:
            quoted = chunk.verbatim({}, ["", *firsts.values()])
            for at, first in firsts.items():
                self._untyped.remove(at)
                if pc.any(pc.equal(quoted[at], first)).as_py():
                    self._converter.texts.add(at)


def _checked(
    cells: pa.Table, converter: Converter, checks: RowChecks, last: bool, verbatim: bool
) -> pa.Table:
    executions = converter.convert(cells, verbatim)
    checks.check(cells, executions, last)
    return converter.executions(executions, cells)


def _read_parquet(source: InputFile) -> Iterator[pa.Table]:
    done = 0
    try:
        file = pq.ParquetFile(
            arrow_file(source.path), page_checksum_verification=True, pre_buffer=False
        )
        names = [_with_unit(field).strip() for field in file.schema_arrow]
        check_width(source, len(names))
        converter = None
        batches = file.iter_batches(min(1 << 18, _BATCH_CELLS // max(len(names), 1)))
        pieces = map(_plain_table, batches)
        for cells in pieces:
            if not converter:
                if long := LongTable.find(source, names, sample := sample_of(cells)):
                    source.check_fits_in_memory()
                    yield from _read_long(long, pa.concat_tables([cells, *pieces]), True)
                    return
                roles = Roles(source, names, sample)
                converter, checks = Converter(source, roles, True), RowChecks(roles)
                if roles.own:
                    converter.texts.update(range(len(names)))
            last = done + len(cells) == file.metadata.num_rows
            yield _checked(cells, converter, checks, last, verbatim=roles.own)
            done += len(cells)
    except BadCell as bad:
        raise source.error(f"in row {done + bad.row + 1}, {bad.cause}") from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise source.error(
            f"it cannot be read as Parquet ({reason}). Copy or write it again."
        ) from None


def _with_unit(field: pa.Field) -> str:
    """A duration's type holds its unit, and its cells count that."""
    return f"{field.name} ({field.type.unit})" if pa.types.is_duration(field.type) else field.name


def _plain_table(batch: pa.RecordBatch) -> pa.Table:
    return pa.table({str(at): _plain(each) for at, each in enumerate(batch.columns)})


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers or text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return cells.cast(pa.int64())
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.repeat(f"<{cells.type}>", len(cells))
