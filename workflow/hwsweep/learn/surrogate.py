"""A Gaussian process that learns a little more of its hyperparameters from each new result.

Its kernel is a constant, plus a linear part, plus a Matérn 3/2 part for interactions. Features
come in blocks, and each block has a variance in the linear part and a relevance in the other.
scikit-learn's process cannot share a relevance in a block, nor take one step of its fit at a time.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.special import ndtr

from hwsweep.dataset.statistics import Floats

# Priors, for scores of about this spread. Each is a median, which results may move manyfold.
SPREAD = 0.25
_INTERACTION_VARIANCE = SPREAD**2 / 2
_NOISE_VARIANCE = (SPREAD / 8) ** 2
_LOG_DEVIATION = 1.2
# Kept whatever the results say, so that the kernel matrix can always be factorised.
_LEAST_NOISE_VARIANCE = 1e-6
_STEP = 0.2


class Block(NamedTuple):
    width: int
    relevance: float
    variance: float
    # How far results may move those two, as the deviation of their logarithms.
    doubt: float = _LOG_DEVIATION


def parameter_blocks(widths: Sequence[int]) -> list[Block]:
    """The parameters share one prior, however many there are."""
    return [Block(width, 6 / len(widths), SPREAD**2 / 3 / len(widths)) for width in widths]


def expected_improvement(lead: Floats, deviation: Floats) -> Floats:
    """`lead` is the expected score less the one to beat."""
    z = lead / deviation
    return np.asarray(deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)))


class Surrogate:
    def __init__(self, blocks: Sequence[Block]) -> None:
        # A space of one candidate has no blocks.
        widths, relevances, variances, doubts = np.reshape(blocks, (-1, len(Block._fields))).T
        self._doubts = np.array([*doubts, *doubts, _LOG_DEVIATION, _LOG_DEVIATION])
        self._block = np.repeat(np.arange(len(widths)), widths.astype(int))
        self._prior = np.log([*relevances, *variances, _INTERACTION_VARIANCE, _NOISE_VARIANCE])
        self._logs = self._prior.copy()
        self._squared_gradient = np.zeros_like(self._prior)
        self._steps = 0

    def fit(self, features: Floats, targets: Floats, steps: int) -> None:
        """Takes steps towards the most probable hyperparameters, from where the last fit ended."""
        self._features, self._mean = features, float(targets.mean())
        for _ in range(steps):
            self._climb(self._condition(targets - self._mean))

    @property
    def slopes(self) -> Floats:
        """Of the linear part."""
        return np.asarray(self._variances * (self._weights @ self._features))

    def suppose(self, features: Floats, targets: Floats) -> None:
        """Predicts from these in place of the last fit's, without learning from them."""
        self._features = features
        self._condition(targets - self._mean)

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Means and deviations."""
        # Single precision halves the cost, and is plenty for choosing among candidates.
        known, new = self._features.astype(np.float32), features.astype(np.float32)
        kernel = self._matern(known, new)[0]
        kernel += self._linear(known, new)
        mean = self._mean + self._weights.astype(np.float32) @ kernel
        return mean, self._deviations(features, self._whitening.astype(np.float32) @ kernel)

    def under_prior(self, known: Floats, new: Floats) -> tuple[Floats, Floats, Floats]:
        """For any results at `known`: the lower triangle that whitens them, what carries the
        whitened ones to means at `new`, and the deviations there."""
        self._features, self._logs = known, self._prior.copy()
        self._condition(np.zeros(len(known)))
        explained = self._whitening @ (self._matern(known, new)[0] + self._linear(known, new))
        return self._whitening, explained, self._deviations(new, explained)

    def _deviations(self, features: Floats, explained: NDArray[Any]) -> Floats:
        variance = 1 + self._interaction + features**2 @ self._variances
        variance -= np.einsum("ij,ij->j", explained, explained)
        return np.asarray(np.sqrt(np.maximum(variance, _LEAST_NOISE_VARIANCE)))

    def _condition(self, targets: Floats) -> Floats:
        """Returns the gradient of the log posterior by the hyperparameters' logarithms."""
        values, features = np.exp(self._logs), self._features
        self._relevances, self._variances = values[:-2].reshape(2, -1)[:, self._block]
        self._interaction = float(values[-2])
        matern, decay = self._matern(features, features)
        kernel = matern + self._linear(features, features)
        kernel[np.diag_indices_from(kernel)] += values[-1] + _LEAST_NOISE_VARIANCE
        self._whitening = lapack.dtrtri(np.linalg.cholesky(kernel), lower=True)[0]
        inverse = self._whitening.T @ self._whitening
        self._weights = inverse @ targets

        by_kernel = (np.outer(self._weights, self._weights) - inverse) / 2
        pairs = by_kernel * decay
        by_relevance = (features * (pairs @ features)).sum(axis=0) - pairs.sum(axis=1) @ features**2
        by_variance = (features * (by_kernel @ features)).sum(axis=0)
        gradient = np.r_[
            np.bincount(self._block, by_relevance),
            np.bincount(self._block, by_variance),
            (by_kernel * matern).sum() / self._interaction,
            np.trace(by_kernel),
        ]
        return np.asarray(gradient * values - (self._logs - self._prior) / self._doubts**2)

    def _climb(self, gradient: Floats) -> None:
        """RMSProp, damped so that a faint gradient takes a short step."""
        self._steps += 1
        self._squared_gradient += 0.1 * (gradient**2 - self._squared_gradient)
        typical = np.sqrt(self._squared_gradient / (1 - 0.9**self._steps))
        self._logs += _STEP * gradient / (typical + 0.3)

    def _matern(self, first: NDArray[Any], second: NDArray[Any]) -> tuple[Floats, Floats]:
        """The kernel, and minus twice its derivative by the squared distance."""
        stretch = np.sqrt(self._relevances).astype(first.dtype)
        first, second = first * stretch, second * stretch
        # In place, since allocating these matrices costs as much as filling them.
        distance = (-2 * first) @ second.T
        distance += (first**2).sum(axis=1)[:, None]
        distance += (second**2).sum(axis=1)
        np.sqrt(np.abs(distance, out=distance), out=distance)
        decay = math.log(self._interaction) - distance
        np.exp(decay, out=decay)
        distance += 1
        return np.multiply(distance, decay, out=distance), decay

    def _linear(self, first: NDArray[Any], second: NDArray[Any]) -> Floats:
        return np.asarray(1 + (first * self._variances.astype(first.dtype)) @ second.T)
