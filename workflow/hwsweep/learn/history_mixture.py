"""Which earlier sweep the results follow, and what a pick may gain if they do.

Each hypothesis says that the results are one sweep's scores, plus a smooth departure of some size.
Were departures impossible and all hypotheses kept, the picks would be a greedy cover of the sweeps.
"""

import numpy as np
from scipy.special import softmax

from hwsweep.dataset.statistics import Floats, Indices
from hwsweep.learn.search_history import History
from hwsweep.learn.search_space import SearchSpace
from hwsweep.learn.surrogate import Surrogate, expected_improvement, parameter_blocks

# As shares of how far scores vary in all: from a twin, to a sweep that is hardly any guide.
_DEPARTURES = np.array([1 / 16, 1 / 4, 1])


class HistoryMixture:
    def __init__(self, space: SearchSpace, history: History, rows: Indices, scores: Floats) -> None:
        self._space, self._rows = space, rows
        self._departure = Surrogate(parameter_blocks(space.block_widths))
        # Each sweep, their mean, and none of them.
        self._guides = np.column_stack([history.scores, history.expected, np.zeros(len(space))])
        residuals = scores[:, None] - self._guides[rows]
        # Platforms differ in speed, so only the differences between results count.
        self._offsets = residuals.sum(axis=0) / max(len(rows), 1)
        self._residuals = residuals - self._offsets
        self._best = scores.max(initial=-np.inf)
        self._weights = self._posterior()

    @property
    def expected(self) -> Floats:
        """Every candidate's score, by the sweeps that the results follow."""
        return np.asarray(self._guides @ self._weights.sum(axis=1))

    def gains(self, candidates: Indices, pending: Indices) -> Floats:
        """Expected improvements. Under each hypothesis, pending picks come out as it expects."""
        known, new = np.r_[self._rows, pending], np.r_[pending, candidates]
        whitening, explained, deviations = self._departure.under_prior(
            self._space.features(known), self._space.features(new)
        )
        told = len(self._rows)
        departures = explained[:told].T @ whitening[:told, :told] @ self._residuals
        means = self._guides[new] + self._offsets + departures
        to_beat = means[: len(pending)].max(axis=0, initial=self._best)
        gains = expected_improvement(
            (means - to_beat)[:, :, None], deviations[:, None, None] * _DEPARTURES
        )
        return np.asarray((gains * self._weights).sum(axis=(1, 2))[len(pending) :])

    def _posterior(self) -> Floats:
        """A row for each guide, and a column for each size of departure."""
        logs = np.zeros((self._guides.shape[1], len(_DEPARTURES)))
        # With no guide, the departure is all that there is.
        logs[-1, :-1] = -np.inf
        if len(self._rows) > 1:
            features = self._space.features(self._rows)
            whitening = self._departure.under_prior(features, features[:0])[0]
            misfit = ((whitening @ self._residuals) ** 2).sum(axis=0)[:, None] / _DEPARTURES**2
            logs -= misfit / 2 + (len(self._rows) - 1) * np.log(_DEPARTURES)
        return np.asarray(softmax(logs))
