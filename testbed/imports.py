"""Importing as the command does, in this process."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from hwsweep.formats.reading import import_files
from hwsweep.study.imports import ReadOptions


def imported(*paths, **options):
    """The executions. `attrs["notes"]` holds what the command would print about them."""
    with TemporaryDirectory() as folder:
        output = Path(folder) / "executions.parquet"
        files = import_files(paths, ReadOptions(**options), output)
        rows = pd.read_parquet(output)
    rows.attrs["notes"] = "\n".join(note for each in files for note in each.notes)
    return rows


def imported_text(text, name="runs.csv", **options):
    with TemporaryDirectory() as folder:
        (path := Path(folder) / name).write_text(text)
        return imported(path, **options)
