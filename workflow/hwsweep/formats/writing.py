"""Writing tables piece by piece, so that none need be in memory whole."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from hwsweep.spreadsheets import kept_as_text
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.schema import in_contract_order


def joined_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every column. One that has several types takes the widest."""
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        kinds.setdefault(field.name, set()).add(field.type)

    def widest(some: set[pa.DataType]) -> pa.DataType:
        if len(some) == 1:
            return next(iter(some))
        numeric = all(pa.types.is_integer(each) or pa.types.is_floating(each) for each in some)
        return pa.float64() if numeric else pa.string()

    return pa.schema({name: widest(kinds[name]) for name in in_contract_order(kinds)})


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    names = set(table.column_names)
    columns = [
        table[field.name].cast(field.type, safe=False)
        if field.name in names
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def write_parquet(tables: Iterable[pa.Table], path: Path, schema: pa.Schema | None = None) -> int:
    """Returns the number of rows. Without a schema, columns take the widest of their types."""
    rows = 0
    writer: pq.ParquetWriter | None = None

    def write(table: pa.Table) -> None:
        nonlocal writer
        if not writer:
            writer = _writer(path, schema or table.schema)
        elif not schema and table.schema != writer.schema:
            writer = _widened(writer, path, table.schema)
        writer.write_table(conformed(table, writer.schema))

    try:
        # Writing takes one core, so the next table is made meanwhile.
        with ThreadPoolExecutor(1) as thread:
            written = thread.submit(lambda: None)
            for table in tables:
                written.result()
                written = thread.submit(write, table)
                rows += len(table)
            written.result()
    finally:
        if writer:
            writer.close()
    return rows


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Measurements hardly repeat, and nobody looks them up by their range."""
    keys = [field.name for field in schema if field.type != pa.float64()]
    return pq.ParquetWriter(
        arrow_file(path, "w"), schema, use_dictionary=keys, write_statistics=keys
    )


def _widened(writer: pq.ParquetWriter, path: Path, other: pa.Schema) -> pq.ParquetWriter:
    """Writes the rows so far again, where `other` shows late that a parameter is no integer."""
    schema = joined_schema([writer.schema, other])
    if schema == writer.schema:
        return writer
    writer.close()
    with pq.ParquetFile(arrow_file(path)) as before:
        path.unlink()
        writer = _writer(path, schema)
        for group in range(before.num_row_groups):
            writer.write_table(conformed(before.read_row_group(group), schema))
    return writer


def write_csv(tables: Iterable[pa.Table], path: Path, schema: pa.Schema) -> None:
    with pyarrow.csv.CSVWriter(arrow_file(path, "w"), schema) as writer:
        for table in tables:
            writer.write_table(kept_as_text(conformed(table, schema)))
