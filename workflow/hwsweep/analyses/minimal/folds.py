"""Selecting within each fold's training rows, and scoring on the rows that it holds out."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hwsweep.analyses.minimal.result import FoldSet
from hwsweep.learn.subsets.rows import splits_of
from hwsweep.learn.subsets.search import Columns, Selection, TooLittleData
from hwsweep.learn.sweeps import Floats, Indices, Split

log = logging.getLogger(__name__)

# Trains on some columns of a split's first rows, and gives results for its others.
Predict = Callable[[Columns, Split], Floats]


@dataclass(frozen=True)
class FoldSelections:
    names: list[str]
    splits: list[Split]
    selections: list[Selection]

    @classmethod
    def of(cls, folds: ArrayLike, select: Callable[[Indices], Selection]) -> "FoldSelections":
        names, splits, selections = np.unique(folds).tolist(), splits_of(folds), []
        for number, (name, (train, _)) in enumerate(zip(names, splits, strict=True), 1):
            log.info("selecting counters: fold %d of %d", number, len(splits))
            try:
                selections.append(select(train))
            except TooLittleData as error:
                raise TooLittleData(f"Too little is left without fold {name}. {error}") from None
        return cls(names, splits, selections)

    @property
    def tested(self) -> Indices:
        return np.concatenate([test for _, test in self.splits])

    def sets(self, counters: Callable[[Columns], list[str]]) -> list[FoldSet]:
        return [
            FoldSet(held_out=name, counters=counters(each.chosen.columns))
            for name, each in zip(self.names, self.selections, strict=True)
        ]

    def _pooled(self, predict: Predict, sets: list[Columns]) -> Floats:
        return np.concatenate([predict(*each) for each in zip(sets, self.splits, strict=True)])

    def on_chosen(self, predict: Predict) -> Floats:
        return self._pooled(predict, [each.chosen.columns for each in self.selections])

    def on_all(self, predict: Predict) -> Floats:
        return self._pooled(predict, [each.everything.columns for each in self.selections])

    def by_size(self, predict: Predict) -> dict[int, list[Floats]]:
        """Each fold's results, for the sizes that every fold's search came to."""
        curves = [{len(columns): columns for columns in each.curve} for each in self.selections]
        return {
            size: [predict(c[size], split) for c, split in zip(curves, self.splits, strict=True)]
            for size in curves[0]
            if all(size in curve for curve in curves)
        }
