"""`hwsweep import`: outside files to one table of executions."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.formats.reading import import_files
from hwsweep.study.imports import Columns, ReadOptions
from hwsweep.study.loading import explain


def read_options(flags: dict[str, str | None], columns: Sequence[str]) -> ReadOptions:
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
    try:
        return ReadOptions.model_validate(flags | {"columns": roles})
    except ValidationError as error:
        raise HwsweepError(explain(error.errors()[0])) from None


def import_to(paths: Sequence[Path], options: ReadOptions, output: Path) -> int:
    """Returns the number of executions."""
    if output.suffix.lower() not in (".parquet", ".csv"):
        raise HwsweepError(f"-o {output}: the name should end in .parquet or .csv.")
    for path in paths:
        if output.exists() and path.exists() and output.resolve().is_relative_to(path.resolve()):
            raise HwsweepError(f"-o {output} would overwrite what is to be read. Choose another.")
    return sum(each.rows for each in import_files(paths, options, output))
