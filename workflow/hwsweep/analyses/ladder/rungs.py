"""The baseline ladder's predictions of run time, each for an application that it has not seen."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from hwsweep.dataset.statistics import Flags, Floats, Indices

log = logging.getLogger(__name__)
# Each fold fits two forests. Beyond this many, applications share a fold.
MOST_FOLDS = 50
TREES = 100
# A tree's cost grows with its rows, and the trees between them still see nearly all.
MOST_ROWS_A_TREE = 2000


@dataclass(frozen=True)
class Runs:
    """One row per configuration."""

    applications: pd.Series
    # The others are predicted, and reach no fit.
    trainable: Flags
    time_s: Floats
    cycles: Floats
    # What rungs 1 and 4 see. NaN marks a gap.
    metadata: pd.DataFrame
    counters: pd.DataFrame
    peak_hz: float | None
    # What a fold holds whole, if that is more than one of `applications`.
    families: pd.Series | None = None


def folds(runs: Runs) -> Indices:
    """Applications that are never trained on need only one fold between them."""
    numbers = np.full(len(runs.time_s), -1)
    units = runs.applications if runs.families is None else runs.families
    numbers[runs.trainable] = pd.factorize(units[runs.trainable], sort=True)[0]
    return np.where(runs.trainable, numbers % MOST_FOLDS, -1)


def predictions(runs: Runs, max_rows: int, seed: int) -> pd.DataFrame:
    """Seconds, with a column for each rung that has what it needs."""
    # Any other frequency would fold into eta, so rungs 3 and 4 do without the real one.
    least_s = runs.cycles / (runs.peak_hz or 1e9)
    eta = least_s / runs.time_s
    metadata, counters = _compressed(runs.metadata), _compressed(runs.counters)
    order = _in_turn(runs.applications, seed)
    predicted = np.full((len(eta), 5), np.nan)
    predicted[:, 2] = least_s
    fold_of_row = folds(runs)
    every_fold = np.unique(fold_of_row)
    for number, fold in enumerate(every_fold, 1):
        test = fold_of_row == fold
        train = runs.trainable & ~test
        sample = order[train[order]][:max_rows]
        predicted[test, 0] = np.median(runs.time_s[train])
        predicted[test, 1] = _forest(metadata[sample], runs.time_s[sample], metadata[test], seed)
        predicted[test, 3] = least_s[test] / np.median(eta[train])
        predicted[test, 4] = least_s[test] / _forest(
            counters[sample], eta[sample], counters[test], seed
        )
        if number % 10 == 0:
            log.info("ladder: fold %d of %d", number, len(every_fold))
    lacking = {1: runs.metadata.empty, 2: not runs.peak_hz, 4: runs.counters.empty}
    return pd.DataFrame(predicted).drop(columns=[rung for rung in lacking if lacking[rung]])


def _compressed(features: pd.DataFrame) -> Floats:
    """Nearly a logarithm. Trees work in single precision, and see no difference below 1e-7."""
    return np.asarray(np.arcsinh(1e12 * features.to_numpy(np.float64).clip(-1e100, 1e100)))


def _in_turn(applications: pd.Series, seed: int) -> Indices:
    """An order of the rows in which each application gives one more in turn."""
    shuffled = np.random.default_rng(seed).permutation(len(applications))
    names = applications.iloc[shuffled].reset_index(drop=True)
    return shuffled[np.argsort(names.groupby(names).cumcount().to_numpy(), kind="stable")]


def _forest(train: Floats, targets: Floats, test: Floats, seed: int) -> Floats:
    """Fitted to logarithms, since the error is a ratio. The test rows decide nothing."""
    varying = np.fmax.reduce(train, axis=0) > np.fmin.reduce(train, axis=0)
    if not varying.any():
        return np.full(len(test), np.median(targets))
    typical = np.nanmedian(train[:, varying], axis=0)

    def filled(rows: Floats) -> Floats:
        return np.where(np.isnan(rows[:, varying]), typical, rows[:, varying])

    forest = RandomForestRegressor(
        TREES,
        # Rung 1 has a handful of features, and needs them all at each split.
        max_features=min(len(typical), max(8, len(typical) // 3)),
        max_samples=MOST_ROWS_A_TREE if len(train) > MOST_ROWS_A_TREE else None,
        random_state=seed,
    )
    return np.asarray(np.exp(forest.fit(filled(train), np.log(targets)).predict(filled(test))))
