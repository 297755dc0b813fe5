"""A fault in a row, for the reader to report with the row's line."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc


class BadCell(Exception):
    def __init__(self, row: int, cause: str) -> None:
        self.row, self.cause = row, cause


def refuse(bad: pa.Array, cause: Callable[[int], str]) -> None:
    """Raises for the first row that is `bad`."""
    if pc.any(bad).as_py():
        row = pc.index(bad, True).as_py()
        raise BadCell(row, cause(row))
