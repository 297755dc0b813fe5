"""A bell-shaped density per class, which scores every one-column extension of a set at once.

scikit-learn's QDA would be fitted again for each candidate, and has no heavy tails.
"""

import numpy as np

from hwsweep.learn.scaling import Floats, Scaled
from hwsweep.learn.scores import Classes

# Of the correlations. Trees cannot follow a thin diagonal, so a set must not rely on one.
_SHRINKAGE = 0.05
# In units of a column's overall variance.
_LEAST_VARIANCE = 1e-5
# Density falls as (4 + distance²)⁻⁴, so a stray row costs little and no exponential is needed.
_TAIL = 4


class ClassDensities:
    def __init__(self, rows: Scaled, classes: Classes) -> None:
        self._known, own, counts = np.unique(classes, return_inverse=True, return_counts=True)
        self._averaging = (own == np.arange(len(counts))[:, None]) / counts[:, None]
        self._means = self._averaging @ rows
        self._residuals = rows - self._means[own]
        variances = self._averaging @ self._residuals**2
        # One more row of a typical spread, for the classes that have few.
        self._variances = variances + np.median(variances, axis=0) / counts[:, None]
        self._variances += _LEAST_VARIANCE
        self._covariances: dict[int, Floats] = {}

    def _covariance(self, column: int) -> Floats:
        """With every column, by class."""
        if column not in self._covariances:
            weighted = self._averaging * self._residuals[:, column]
            covariance = (1 - _SHRINKAGE) * (weighted @ self._residuals)
            covariance[:, column] = self._variances[:, column]
            self._covariances[column] = covariance
        return self._covariances[column]

    def truth_probabilities(
        self, rows: Scaled, truth: Classes, chosen: list[int], candidates: list[int]
    ) -> Scaled:
        """Of each row's true class (down), given `chosen` and each one candidate (across)."""
        covariances = np.empty((len(self._known), len(chosen), rows.shape[1]))
        for position, column in enumerate(chosen):
            covariances[:, position] = self._covariance(column)
        among, across = covariances[:, :, chosen], covariances[:, :, candidates]
        precision = np.linalg.inv(among)
        # Within a class, each candidate is a line in the chosen columns plus an error.
        slopes = precision @ across
        errors = (self._variances[:, candidates] - (slopes * across).sum(axis=1))[:, None]
        offsets = rows[:, chosen] - self._means[:, None, chosen]
        distances = ((offsets @ precision) * offsets).sum(axis=2, keepdims=True)
        log_volumes = (np.linalg.slogdet(among)[1][:, None, None] + np.log(errors)) / 2
        spreads = np.exp((log_volumes - log_volumes.mean(axis=0)) / _TAIL)

        # Classes by rows by candidates. All the time goes here, hence float32 and no copies.
        lines = np.concatenate([slopes, self._means[:, None, candidates]], axis=1)
        terms = np.concatenate([offsets, np.ones_like(distances)], axis=2)
        cells = terms.astype(np.float32) @ lines.astype(np.float32)
        cells -= np.ascontiguousarray(rows[:, candidates])
        np.square(cells, out=cells)
        cells *= (1 / errors).astype(np.float32)
        cells += (_TAIL + distances).astype(np.float32)
        cells *= spreads.astype(np.float32)
        own = cells[np.searchsorted(self._known, truth), np.arange(len(rows))]
        with np.errstate(over="ignore"):
            np.square(np.divide(own, cells, out=cells), out=cells)
            return np.asarray(1 / np.einsum("krc,krc->rc", cells, cells))
