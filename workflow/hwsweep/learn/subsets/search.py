"""Searching for the fewest columns that score nearly as well as all of them.

A cheap score guides a beam through the sets of each size, and a dear one judges its finalists.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from hwsweep.learn.scaling import CounterScaler, Floats

Columns = tuple[int, ...]

_BEAM = 20
# The curve goes this far even where fewer counters do.
_CURVE_SIZES = 8
# Beyond this size the search is greedy, and judges only some sizes.
_SMALL = 12
_GROWTH = 1.3
# Where a first try falls short of the target by more than this, others like it are not judged.
_WITHIN_REACH = 0.04
# A preferred pool is small, and several are searched.
_MOST_POOLS, _POOL_FINALISTS = 3, 2


class TooLittleData(ValueError):
    """Its text is a sentence for the user."""


@dataclass(frozen=True)
class Verdict:
    columns: Columns
    # Higher is better, in both.
    score: float
    # Smoother than the score, so that a lucky row does not decide between sets.
    merit: float


@dataclass(frozen=True)
class Selection:
    chosen: Verdict
    # The best set found of each size, by rising size.
    curve: list[Columns]
    everything: Verdict


class SubsetSearch(ABC):
    """The columns in `always` join every set, and do not count towards its size."""

    SMALLEST = 1
    FINALISTS = 12

    def __init__(self, rows: Floats, always: Columns) -> None:
        scaler = CounterScaler().fit(rows)
        self._rows = np.zeros(rows.shape, np.float32)
        self._rows[:, scaler.kept] = scaler.transform(rows)
        varying = np.flatnonzero(scaler.kept).tolist()
        self._always = [column for column in varying if column in always]
        self._candidates = [column for column in varying if column not in always]
        if not self._candidates:
            raise TooLittleData("Every counter is null or constant.")
        self._verdicts: dict[Columns, Verdict] = {}

    @abstractmethod
    def _guide(self, chosen: list[int], candidates: list[int]) -> Floats:
        """A cheap score for `chosen` with each one of the candidates added."""

    @abstractmethod
    def _score_and_merit(self, columns: list[int]) -> tuple[float, float]: ...

    def select(
        self, tolerance: float, size: int | None = None, preferred: Sequence[Columns] = ()
    ) -> Selection:
        """A set within the tolerance that lies in one of `preferred` wins over any other."""
        candidates = self._distinct(self._candidates)
        everything = self.judge(candidates)
        target = everything.score - tolerance
        chosen, curve = self._search(candidates, target, size, self.FINALISTS, _CURVE_SIZES)
        if not any(set(chosen.columns) <= set(pool) for pool in preferred):
            chosen = self._within_one(preferred, target, size) or chosen
        return Selection(chosen, curve, everything)

    def _distinct(self, columns: Sequence[int]) -> Columns:
        """Copies of a column would crowd other sets out of the beam."""
        usable = [column for column in reversed(self._candidates) if column in columns]
        return tuple(sorted({self._rows[:, each].tobytes(): each for each in usable}.values()))

    def judge(self, columns: Columns) -> Verdict:
        if columns not in self._verdicts:
            scored = self._score_and_merit([*self._always, *columns])
            self._verdicts[columns] = Verdict(columns, *scored)
        return self._verdicts[columns]

    def _within_one(
        self, pools: Sequence[Columns], target: float, size: int | None
    ) -> Verdict | None:
        usable = [pool for pool in map(self._distinct, pools) if len(pool) >= (size or 1)]
        wholes = sorted(map(self.judge, usable), key=lambda each: -each.merit)
        found = [
            self._search(whole.columns, target, size, _POOL_FINALISTS, 0)[0]
            for whole in wholes[:_MOST_POOLS]
            if whole.score >= target
        ]
        good = [each for each in found if each.score >= target]
        return min(good, key=lambda each: (len(each.columns), -each.merit), default=None)

    def _search(
        self, candidates: Columns, target: float, size: int | None, finalists: int, curve_sizes: int
    ) -> tuple[Verdict, list[Columns]]:
        """The smallest set that reaches the target, or the best of the given size; the curve."""
        beam: dict[Columns, float] = {(): 0.0}
        chosen, curve = None, list[Columns]()
        for count in range(self.SMALLEST, len(candidates) + 1):
            if chosen and count > curve_sizes:
                break
            wide = not chosen and count <= _SMALL
            if count:
                beam = self._widened(list(beam)[: _BEAM if wide else 1], candidates)
            skipped = count > _SMALL and count < _GROWTH * len(curve[-1])
            if skipped and count not in (size, len(candidates)):
                continue
            best = next(iter(beam))
            if not chosen and size in (None, count):
                if wide and (count == size or self.judge(best).score >= target - _WITHIN_REACH):
                    best = self._best_of(dict(islice(beam.items(), finalists)), target)
                if count == size or self.judge(best).score >= target:
                    chosen = self.judge(best)
            curve.append(best)
        return chosen or self.judge(curve[-1]), curve

    def _best_of(self, finalists: dict[Columns, float], target: float) -> Columns:
        return max(
            map(self.judge, finalists),
            key=lambda each: (each.score >= target, each.merit + finalists[each.columns]),
        ).columns

    def _widened(self, parents: list[Columns], candidates: Columns) -> dict[Columns, float]:
        """The best sets of one more column, with their cheap scores, best first."""
        children: dict[Columns, float] = {}
        for parent in parents:
            others = [column for column in candidates if column not in parent]
            scores = self._guide([*self._always, *parent], others).tolist()
            children |= {
                tuple(sorted((*parent, column))): score
                for column, score in zip(others, scores, strict=True)
            }
        return dict(sorted(children.items(), key=lambda child: -child[1])[:_BEAM])
