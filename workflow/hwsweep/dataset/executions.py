"""One shard's executions as plain arrays, with their configurations numbered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.dataset.statistics import Flags, Floats, Indices, Samples, medians
from hwsweep.store.schema import CALLS, COUNTER, METRIC, OTHER_LOAD_CPUS, PARAM, RANK, TRANSFERS
from hwsweep.study.grid import Grid
from hwsweep.study.parameters import as_values

BUSIEST = "busiest_cycles"


@dataclass(frozen=True)
class Labelled:
    """A column of few distinct values."""

    codes: Indices
    names: list[str]

    def equals(self, name: str) -> Flags:
        return np.asarray(self.codes == (self.names.index(name) if name in self.names else -1))


def _labelled(column: pa.ChunkedArray) -> Labelled:
    encoded = pc.dictionary_encode(column).combine_chunks()
    return Labelled(encoded.indices.to_numpy().astype(np.intp), encoded.dictionary.to_pylist())


def _held(table: pa.Table, names: Iterable[str]) -> dict[str, Floats]:
    """Those of the columns that have any value."""
    return {
        name: table[name].to_numpy().astype(np.float64, copy=False)
        for name in names
        if name in table.column_names and table[name].null_count < len(table)
    }


class Executions:
    def __init__(self, table: pa.Table, groups: Mapping[str, list[str]] | None = None) -> None:
        """Imported rows come with each group's counters, and may be of several sizes."""
        self._table, self._groups = table, groups
        self._counter_columns = [name for name in table.column_names if name.startswith(COUNTER)]
        parameters = [name for name in table.column_names if name.startswith(PARAM)]
        parameters = parameters if groups is None else ["size", *parameters]
        key = np.zeros(len(table), np.intp)
        for name in parameters:
            column = _labelled(table[name])
            key = pd.factorize(key * len(column.names) + column.codes)[0]
        self.configuration: Indices = key
        # They are numbered in the order in which they first occur.
        first = np.flatnonzero(np.diff(np.maximum.accumulate(key), prepend=-1))
        # Each one's values, by parameter.
        self.parameters: dict[str, list[Any]] = table.select(parameters).take(first).to_pydict()
        self.count = len(first)
        self.group = _labelled(table["group"])
        self.status = _labelled(table["status"])
        self.simulated = _labelled(table["counter_source"]).equals("simulated")
        self.repetition: Indices = table["repetition"].to_numpy()
        self.round: Indices = table["round"].to_numpy()
        self.time_s: Floats = table["time_s"].to_numpy()
        self.other_load: Floats = table[OTHER_LOAD_CPUS].to_numpy()
        busiest = table[BUSIEST]
        self.busiest_cycles: Floats | None = (
            busiest.to_numpy() if busiest.null_count < len(table) else None
        )
        self.transfers, self.calls = _held(table, TRANSFERS), _held(table, [CALLS]).get(CALLS)
        self._ranks = _held(table, [RANK]).get(RANK)
        self.metrics = _held(table, [n for n in table.column_names if n.startswith(METRIC)])
        # Other tools try a run again, and do not tie its failure to the later success.
        self.failures_stand = groups is None or table["identity"].null_count < len(table)
        # Some tables give counters or metrics alone.
        self.may_lack_time = self.simulated
        if groups is not None:
            counting = np.array([bool(groups[name]) for name in self.group.names])
            measured = counting[self.group.codes]
            for values in self.metrics.values():
                measured |= ~np.isnan(values)
            self.may_lack_time = measured & np.isnan(self.time_s)

    def __len__(self) -> int:
        return len(self.configuration)

    def repeats(self, rows: Indices | slice) -> Samples:
        """These rows, in samples of those that did the same work: a configuration's.

        MPI ranks have different loads, so each has its own samples. It has one for each group, or
        a group that is slower to count would lose the rank's only reading of its counters.
        """
        if self._ranks is None:
            return Samples(self.configuration[rows], self.count)
        groups = np.where(np.isnan(self._ranks), 0, self.group.codes)
        keys = np.column_stack([self.configuration, np.nan_to_num(self._ranks, nan=-1), groups])
        distinct, samples = np.unique(keys[rows], axis=0, return_inverse=True)
        return Samples(samples, len(distinct))

    def round_times(self, rows: Flags) -> Floats:
        return self.by_round(self.time_s, rows)

    def by_round(self, values: Floats, rows: Flags) -> Floats:
        """The median value of these rows, by configuration and round."""
        count, rounds = self.count, int(self.round.max()) + 1
        by_round = Samples(self.configuration * rounds + self.round, count * rounds)
        return medians(by_round.matrix(np.where(rows, values, np.nan))).reshape(count, rounds)

    def values(self, name: str, rows: Indices) -> list[object]:
        return list(self._table[name].take(rows).to_pylist())

    def counters(self, group: str, rows: Indices) -> dict[str, Floats]:
        """A group's counters in the given rows. A sweep's groups are named after theirs."""
        names = [name.removeprefix(COUNTER) for name in self._counter_columns]
        own = (
            self._groups[group] if self._groups else [n for n in names if f"+{n}+" in f"+{group}+"]
        )
        # A finished shard is sorted by group, and a short stretch is quicker to pick from.
        stretch = self._table.slice(rows[0], rows[-1] + 1 - rows[0])
        return {name: stretch[COUNTER + name].to_numpy()[rows - rows[0]] for name in own}

    def within(self, grid: Grid) -> Flags:
        """The rows that the grid asks for. A failure bears on its configuration in any group."""
        numbers = {
            as_values(values): number
            for number, values in enumerate(zip(*self.parameters.values(), strict=True))
        }
        groups = {name: number for number, name in enumerate(self.group.names)}
        wanted = np.zeros((len(numbers), len(groups)), np.intp)
        planned = np.zeros(len(numbers), bool)
        for configuration, group, count in grid.cells():
            if (number := numbers.get(configuration)) is not None:
                planned[number] = True
                if group.name in groups:
                    wanted[number, groups[group.name]] = count
        in_cells = self.repetition < wanted[self.configuration, self.group.codes]
        return np.asarray(in_cells | (planned[self.configuration] & ~self.status.equals("ok")))
