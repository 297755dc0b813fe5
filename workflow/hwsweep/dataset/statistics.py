"""Robust statistics of many small samples at once. NaN marks a value that is not there.

Given NaN, SciPy's MAD and coefficient of variation take one sample at a time, and are 70 and 200
times slower on a shard. NumPy's `nanmedian` is 6 times slower.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_FEWEST_FOR_OUTLIERS = 5
_MAD_TO_DEVIATION = 1.4826
# Without a floor, a MAD of 0 would make an outlier of every value that differs at all.
_LEAST_RELATIVE_DEVIATION = 0.01


class Samples:
    """Arranges a column as a matrix with one sample a row, which sorts far faster than groups."""

    def __init__(self, sample_of_value: Indices, count: int) -> None:
        # NumPy sorts narrow integers by radix, which is several times faster.
        order = np.argsort(sample_of_value.astype(np.min_scalar_type(count)), kind="stable")
        sizes = np.bincount(sample_of_value, minlength=count)
        position = np.empty_like(order)
        position[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self._shape = (count, max(int(sizes.max(initial=0)), 1))
        self._slots = sample_of_value * self._shape[1] + position

    def matrix(self, values: Floats) -> Floats:
        matrix = np.full(self._shape, np.nan)
        matrix.ravel()[self._slots] = values
        return matrix

    def column(self, matrix: Flags) -> Flags:
        return np.asarray(matrix.ravel()[self._slots])


def sizes(matrix: Floats) -> Indices:
    return np.asarray(matrix.shape[1] - np.count_nonzero(np.isnan(matrix), axis=1))


def medians(matrix: Floats, count: Indices | None = None) -> Floats:
    """`count` saves working out the samples' sizes again."""
    ordered, rows = np.sort(matrix, axis=1), np.arange(len(matrix))
    count = sizes(matrix) if count is None else count
    lower, upper = ordered[rows, np.maximum(count - 1, 0) // 2], ordered[rows, count // 2]
    return np.asarray((lower + upper) / 2)


def outliers(matrix: Floats, threshold: float, resolution: float) -> Flags:
    """Values more than `threshold` robust standard deviations from their sample's median.

    `resolution` is the least difference that means anything, such as one count.
    """
    count = sizes(matrix)
    centre = medians(matrix, count)
    distance = np.abs(matrix - centre[:, None])
    floor = np.maximum(_LEAST_RELATIVE_DEVIATION * np.abs(centre), resolution)
    limit = threshold * np.maximum(_MAD_TO_DEVIATION * medians(distance, count), floor)
    limit[count < _FEWEST_FOR_OUTLIERS] = np.inf
    return np.asarray(distance > limit[:, None])


def variation(matrix: Floats) -> Floats:
    """Each sample's coefficient of variation; NaN with fewer than two values or a mean of 0."""
    known = ~np.isnan(matrix)
    count = known.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = matrix.sum(axis=1, where=known) / count
        deviation = np.sqrt(((matrix - mean[:, None]) ** 2).sum(axis=1, where=known) / (count - 1))
        return np.where((count > 1) & (mean != 0), deviation / np.abs(mean), np.nan)
