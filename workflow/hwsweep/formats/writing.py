"""Writing tables piece by piece, so that none need be in memory whole."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from hwsweep.spreadsheets import kept_as_text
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
    names = set(table.column_names)
    columns = [
        table[field.name].cast(field.type)
        if field.name in names
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def write_parquet(tables: Iterable[pa.Table], path: Path, schema: pa.Schema | None = None) -> int:
    """Returns the number of rows. Without a schema, the first table's holds."""
    rows, writer = 0, None
    with ExitStack() as stack:
        for table in tables:
            if not writer:
                schema = schema or table.schema
                texts = [field.name for field in schema if field.type != pa.float64()]
                writer = stack.enter_context(pq.ParquetWriter(path, schema, use_dictionary=texts))
            writer.write_table(conformed(table, schema))
            rows += len(table)
    return rows


def write_csv(tables: Iterable[pa.Table], path: Path, schema: pa.Schema) -> int:
    rows = 0
    with pyarrow.csv.CSVWriter(str(path), schema) as writer:
        for table in tables:
            writer.write_table(kept_as_text(conformed(table, schema)))
            rows += len(table)
    return rows
