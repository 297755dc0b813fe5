"""How far a model may depart from the best fixed setting, judged within its training sweeps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hwsweep.learn.subsets.rows import even_sample, numbered, splits_of
from hwsweep.learn.sweeps import Floats, Sweeps
from hwsweep.learn.ties import without_chance_winners

# Learns from sweeps, and gives new signatures each setting's log regret less its mean.
Departures = Callable[[Sweeps, pd.DataFrame], Floats]
_FOLDS, _MOST_ROWS = 5, 2000
# In errors of a prediction that explains nothing. More is safer, and forgoes more gain.
_MARGIN = 0.65


@dataclass(frozen=True)
class Trust:
    # The best fixed setting.
    fixed: int
    # For each setting, the share of a predicted gain or loss against that one which comes true,
    # and what the gain must then exceed.
    shares: Floats
    margins: Floats

    def tempered(self, departures: Floats) -> Floats:
        return np.asarray(self.shares * _against(departures, self.fixed) + self.margins)


def earned_trust(sweeps: Sweeps, departures: Departures, seed: int) -> Trust:
    """By least squares, from the predictions for kin that are held out.

    To choose it by the regret of the picks would rest on a few picks, and be far noisier."""
    fixed = int(np.where(sweeps.measured, sweeps.log_regret.mean(axis=0), np.inf).argmin())
    regions, none = numbered(sweeps.each("region")), np.zeros(len(sweeps.settings))
    sweeps = sweeps.only(even_sample(regions, sweeps.shard, _MOST_ROWS, seed))
    if not (kin := numbered(sweeps.each("kin"))).any():
        return Trust(fixed, none, none)
    logs = without_chance_winners(sweeps)
    predicted, actual = np.empty((2, len(sweeps), len(none)))
    for fit, test in splits_of(kin % _FOLDS):
        predicted[test] = departures(sweeps.only(fit), sweeps.features.iloc[test])
        actual[test] = logs[sweeps.shard[test]] - logs[np.unique(sweeps.shard[fit])].mean(axis=0)
    predicted, actual = _against(predicted, fixed), _against(actual, fixed)
    slopes = (predicted * actual).sum(axis=0) / np.maximum((predicted**2).sum(axis=0), 1e-12)
    shares = slopes.clip(0, 1)
    squared_errors = np.mean((actual - shares * predicted) ** 2, axis=0)
    # The more of a setting's variance the predictions explain, the less likely that is luck.
    unexplained = squared_errors / np.maximum(np.mean(actual**2, axis=0), 1e-12)
    return Trust(fixed, shares, _MARGIN * unexplained * np.sqrt(squared_errors))


def _against(logs: Floats, setting: int) -> Floats:
    return logs - logs[:, [setting]]
