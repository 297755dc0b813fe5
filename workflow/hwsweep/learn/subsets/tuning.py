"""The counters that tell which setting is best, by cross-validation within the given sweeps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from hwsweep.learn.scaling import CounterScaler
from hwsweep.learn.subsets.rows import dealt_splits, even_sample, numbered
from hwsweep.learn.subsets.search import Columns, SubsetSearch, TooLittleData
from hwsweep.learn.sweeps import Floats, Indices, Split, Sweeps

# Learns from sweeps, and gives each new signature a setting. The last argument is the seed.
Advise = Callable[[Sweeps, pd.DataFrame, int], Indices]

MOST_ROWS = 1000
# The guide compares every pair of rows.
_GUIDE_ROWS = 300
_FOLDS = 4
_TREES, _COMPONENTS = 16, 8
# In deviations squared: rows nearer than this count as equally near.
_NEAR = 0.02


class TuningSearch(SubsetSearch):
    """Near neighbours guide. The score is minus the log of a small forest's mean regret."""

    # The thread count and the instructions may be enough.
    SMALLEST = 0
    # Regret over a few families is noisy, and the best of many sets would be merely lucky.
    FINALISTS = 3

    def __init__(self, sweeps: Sweeps, seed: int, always: Columns) -> None:
        sweeps = sweeps.only(_sample(sweeps, MOST_ROWS, seed))
        super().__init__(sweeps.features.to_numpy(np.float64), always)
        # The largest unit of which there are two.
        units = [sweeps.each("fold"), sweeps.each("region"), sweeps.shard]
        groups = next((each for each in units if len(set(each)) > 1), None)
        if groups is None:
            raise TooLittleData("It needs sweeps of two or more regions or sizes.")
        self._sweeps, self._seed = sweeps, seed
        self._splits = dealt_splits(groups, np.zeros(len(sweeps), np.intp), _FOLDS, seed)

        self._guided = _sample(sweeps, _GUIDE_ROWS, seed)
        shard, group = sweeps.shard[self._guided], numbered(groups)[self._guided]
        # What each row (down) would lose by the best setting of each other (across).
        best = sweeps.log_regret.argmin(axis=1)
        self._losses = sweeps.log_regret[np.ix_(shard, best[shard])].astype(np.float32)
        self._barred = np.where(group[:, None] == group, np.inf, _NEAR).astype(np.float32)

    def _guide(self, chosen: list[int], candidates: list[int]) -> Floats:
        columns = self._rows[self._guided].T
        distances = self._barred + sum((columns[c][:, None] - columns[c]) ** 2 for c in chosen)
        scores = []
        for column in columns[candidates]:
            weights = 1 / np.square(distances + np.square(column[:, None] - column))
            losses = np.einsum("ij,ij->i", weights, self._losses) / weights.sum(axis=1)
            scores.append(-losses.mean())
        return np.array(scores, np.float64)

    def _score_and_merit(self, columns: list[int]) -> tuple[float, float]:
        sweeps = with_columns(self._sweeps, columns)
        losses = [
            shard_log_regrets(sweeps, each, self._seed, small_forest) for each in self._splits
        ]
        score = -float(np.concatenate(losses).mean())
        return score, score


def with_columns(sweeps: Sweeps, columns: list[int]) -> Sweeps:
    return replace(sweeps, features=sweeps.features.iloc[:, sorted(columns)])


def shard_log_regrets(sweeps: Sweeps, split: Split, seed: int, advise: Advise) -> Floats:
    """Of the advice for each region and size that the split holds out."""
    training, test = map(sweeps.only, split)
    losses = test.log_regret[test.shard, advise(training, test.features, seed)]
    return np.asarray(np.bincount(test.shard, losses) / np.bincount(test.shard))


def small_forest(training: Sweeps, features: pd.DataFrame, seed: int) -> Indices:
    """A stand-in for the regret model that is cheap enough to be fitted hundreds of times."""
    scaler = CounterScaler().fit(training.features.to_numpy(np.float64))
    typical = np.where(training.measured, training.log_regret.mean(axis=0), np.inf)
    if not scaler.kept.any():
        return np.full(len(features), typical.argmin())
    centred = (training.log_regret - training.log_regret.mean(axis=0)) * training.measured
    axes = np.linalg.svd(centred, full_matrices=False)[2][:_COMPONENTS]
    known, new = (scaler.transform(f.to_numpy(np.float64)) for f in (training.features, features))
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=0.5, random_state=seed)
    targets = (centred @ axes.T)[training.shard]
    forest.fit(known, targets if len(axes) > 1 else targets.ravel())
    return np.asarray((typical + forest.predict(new).reshape(len(new), -1) @ axes).argmin(axis=1))


def _sample(sweeps: Sweeps, most: int, seed: int) -> Indices:
    return even_sample(numbered(sweeps.each("region")), sweeps.shard, most, seed)
