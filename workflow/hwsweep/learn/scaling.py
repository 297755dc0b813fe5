"""Scaling normalised counters, fitted on training rows alone."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Scaled = NDArray[np.float32]
# A new row far outside the training range should not swamp the linear and neural members.
_MOST_DEVIATIONS = 8


def varies(column: Floats) -> bool:
    known = column[~np.isnan(column)]
    return len(known) > 0 and bool(known.min() < known.max())


def within_classes(rows: Scaled, classes: NDArray[np.intp]) -> Scaled:
    """Each row less the mean of its class."""
    means = np.array([rows[classes == k].mean(axis=0) for k in range(classes.max() + 1)])
    return np.asarray(rows - means[classes])


class CounterScaler:
    """Drops null and constant columns, takes logarithms, fills gaps and standardises.

    Rates span many orders of magnitude and include exact zeros. asinh is the logarithm for large
    values and a line through zero for those below the column's own small positive ones.
    """

    def fit(self, rows: Floats) -> Self:
        self.kept = np.array([varies(column) for column in rows.T], bool)
        magnitudes = np.abs(rows[:, self.kept]).T
        self._unit = np.array([np.percentile(each[each > 0], 5) for each in magnitudes])
        logs = np.arcsinh(rows[:, self.kept] / self._unit)
        self._centre = np.nanmean(logs, axis=0)
        self._deviation = np.maximum(np.nanstd(logs, axis=0), 1e-12)
        return self

    def transform(self, rows: Floats) -> Scaled:
        scaled = (np.arcsinh(rows[:, self.kept] / self._unit) - self._centre) / self._deviation
        clipped = np.clip(np.nan_to_num(scaled), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return np.asarray(clipped, dtype=np.float32)
