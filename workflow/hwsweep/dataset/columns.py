"""A table as plain arrays. pandas takes a millisecond for each step on a shard, however small."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hwsweep.dataset.statistics import Flags, Indices


class Columns(dict[str, NDArray[Any]]):
    @classmethod
    def of(cls, table: "pd.DataFrame | Columns") -> "Columns":
        return cls({name: np.asarray(values) for name, values in table.items()})

    def take(self, rows: Flags | Indices) -> "Columns":
        return Columns({name: values[rows] for name, values in self.items()})

    def row(self, position: int) -> dict[str, Any]:
        return {name: values[position] for name, values in self.items()}

    def sorted_by(self, *keys: NDArray[Any]) -> "Columns":
        """By the first key first. Equal rows keep their order, and NaN comes last."""
        return self.take(np.lexsort(keys[::-1]))

    def first_of_each(self, name: str) -> "Columns":
        """In the order of that column's values."""
        return self.take(np.unique(self[name], return_index=True)[1])


def by_shard(table: pd.DataFrame) -> Iterator[tuple[tuple[str, str], Columns]]:
    """Each region and size, in the table's order."""
    columns, shards = Columns.of(table), table.groupby(["region", "size"]).indices
    for key, rows in sorted(shards.items(), key=lambda each: each[1][0]):
        yield key, columns.take(rows)


def joined(tables: Iterable[Columns], names: list[str]) -> pd.DataFrame:
    if not (tables := list(tables)):
        return pd.DataFrame(columns=names)
    return pd.DataFrame({name: np.concatenate([each[name] for each in tables]) for name in names})
