"""`hwsweep import`: outside files to one table of executions."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.formats.archives.unpacking import named_files
from hwsweep.formats.export import bundle
from hwsweep.formats.naming.patterns import files_named
from hwsweep.formats.reading import import_files
from hwsweep.store.arrow_files import arrow_file
from hwsweep.study.imports import Columns, ReadOptions
from hwsweep.study.loading import explain

_COLUMNS = {"platform", "region", "size", "group", "repetition", "status", "counter_source"}
_LONGEST_HEADER = 1 << 20


def read_options(
    flags: dict[str, str | None], columns: Sequence[str], parameters: Sequence[str]
) -> ReadOptions:
    roles = defaultdict(list)
    for each in columns:
        role, equals, name = each.partition("=")
        if not equals:
            raise HwsweepError(f"--column {each}: write ROLE=NAME, such as region=kernel.")
        if (role := role.strip().lower()) not in Columns.model_fields:
            raise HwsweepError(
                f"--column {each}: unknown role. {suggestion(role, Columns.model_fields)}"
            )
        roles[role].append(name)
    for role in ("threads", "repetition", "calls", "unit", "energy"):
        if len(roles.get(role, ())) > 1:
            raise HwsweepError(f"--column {role}= is given twice, and takes one name. Keep one.")
    try:
        return ReadOptions.model_validate(
            flags | {"columns": roles, "parameters": _values(parameters)}
        )
    except ValidationError as error:
        raise HwsweepError(explain(error.errors()[0])) from None


def _values(parameters: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for each in parameters:
        name, _, value = map(str.strip, each.partition("="))
        if not (name and value):
            raise HwsweepError(
                f"--param {each}: write NAME=VALUE, such as threads=4. To take a column as a "
                "parameter, give --column param=NAME."
            )
        if values.setdefault(name, value) != value:
            raise HwsweepError(
                f"--param {name} is given two values. To give each file its own, name the files "
                f"by a pattern such as 'run_{{{name}}}.txt'."
            )
    return values


def import_to(paths: Sequence[Path], options: ReadOptions, output: Path) -> int:
    """Returns the number of executions."""
    if output.suffix.lower() not in (".parquet", ".csv"):
        raise HwsweepError(f"-o {output}: the name should end in .parquet or .csv.")
    if os.path.lexists(output):
        named = (each for path in paths for each in files_named(path))
        inputs = (file for path in named if path.exists() for file in named_files(path))
        if output.exists() and any(map(output.samefile, inputs)):
            raise HwsweepError(f"-o {output} would overwrite what is to be read. Choose another.")
        if not _is_replaceable(output):
            raise HwsweepError(
                f"-o {output} exists, and `hwsweep import` did not write it. Remove it, or choose "
                "another name."
            )
    return sum(each.rows for each in import_files(paths, options, output))


def _is_replaceable(path: Path) -> bool:
    """Empty, or as an earlier import wrote it. A store's parts and pandas's tables say more."""
    is_exported = (
        path.name == bundle.EXECUTIONS and (path.parent / ".." / bundle.CHECKSUMS).exists()
    )
    if is_exported or not path.is_file():
        return False
    if not path.stat().st_size:
        return True
    if path.suffix.lower() == ".csv":
        with path.open(encoding="utf-8", errors="replace") as file:
            header = file.readline(_LONGEST_HEADER)
        # Spreadsheets and pandas save a header without quotes.
        return {f'"{name}"' for name in _COLUMNS} <= set(header.rstrip().split(","))
    try:
        metadata = pq.read_metadata(arrow_file(path))
    except (pa.ArrowException, OSError):
        return False
    is_plain = set(metadata.metadata or ()) == {b"ARROW:schema"}
    return is_plain and _COLUMNS.issubset(metadata.schema.names)
