"""Ratios of times, with intervals from rounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, stdtrit

from hwsweep.comparing.result import LEVEL
from hwsweep.dataset.statistics import Flags, Floats, Indices

# Two rounds and many comparisons give an interval that a float cannot hold.
_WIDEST = np.log(1e6)
# For how many rounds of its own the noise of a shard's other configurations counts.
_POOLED_ROUNDS = 0.5
# A round is a spike beyond both of these: a factor, and standard deviations of the other rounds.
_SPIKE_FACTOR, _SPIKE_DEVIATIONS = 1.25, 8


def _spikes(logs: Floats, held: Flags) -> Flags:
    """At most one of a configuration's rounds, if it has four. A program's round is one run, so no
    median has protected it, and one slow run would move the mean and widen the interval."""
    counts = held.sum(axis=1, keepdims=True)
    ranks = np.where(held, logs, np.inf).argsort(axis=1).argsort(axis=1)
    usual = ranks < (size := counts - (counts >= 4))
    excess = logs - (usual * logs).sum(axis=1, keepdims=True) / size
    variance = ((usual * excess) ** 2).sum(axis=1, keepdims=True) / np.maximum(size - 1, 1)
    limit = np.maximum(np.log(_SPIKE_FACTOR), _SPIKE_DEVIATIONS * np.sqrt(variance))
    return np.asarray(held & ~usual & (excess > limit))


class Rounds:
    """One side's times, by configuration and round, as logarithms."""

    def __init__(self, times: Sequence[Floats], with_spikes: bool = False) -> None:
        self.counts = np.array([len(each) for each in times])
        held = np.arange(self.counts.max()) < self.counts[:, None]
        logs = np.zeros(held.shape)
        logs[held] = np.log(np.concatenate(times))
        if not with_spikes:
            held &= ~_spikes(logs, held)
        self.kept = held.sum(axis=1)
        self.left_out = int((self.counts - self.kept).sum())
        self.means: Floats = (held * logs).sum(axis=1) / self.kept
        # So scaled, a configuration's squares add up to the variance of its mean.
        scale = np.sqrt(self.kept * np.maximum(self.kept - 1, 1))
        self._residuals = held * (logs - self.means[:, None]) / scale[:, None]
        # Among many configurations, some have only slow rounds, and those agree with each other.
        own, freedom = (self._residuals**2).sum(axis=1), self.kept - 1
        pooled = (freedom * own + _POOLED_ROUNDS * own.mean()) / (freedom + _POOLED_ROUNDS)
        self._variances = np.maximum(own, pooled)

    def variances(self, groups: Indices) -> Floats:
        """Of each group's mean over its configurations.

        A slow round slows all of them, so their residuals are added up within each round. Where
        those cancel by chance, the variance of independent configurations stands.
        """
        by_round = sum(_means(column, groups) ** 2 for column in self._residuals.T)
        independent = _means(self._variances, groups) / np.bincount(groups)
        return np.asarray(np.maximum(by_round, independent))


def rounds_of(a: Sequence[Floats], b: Sequence[Floats]) -> tuple[Rounds, Rounds]:
    """Without spikes, unless one side has too many more for chance: then they are the change."""
    sides = Rounds(a), Rounds(b)
    spikes = [side.left_out for side in sides]
    if bdtr(min(spikes), sum(spikes), 0.5) < LEVEL / 2:
        return Rounds(a, with_spikes=True), Rounds(b, with_spikes=True)
    return sides


@dataclass(frozen=True)
class LogRatios:
    """B over A, for each group of configurations."""

    values: Floats
    errors: Floats
    freedom: Floats

    def bounds(self, level: float, drift: float) -> tuple[Floats, Floats]:
        """The rounds' error at that level and the drift are independent, so their squares add."""
        half = np.hypot(stdtrit(self.freedom, level / 2) * self.errors, np.log1p(drift))
        half = np.minimum(half, _WIDEST)
        return np.exp(self.values - half), np.exp(self.values + half)


def log_ratios(a: Rounds, b: Rounds, groups: Indices) -> LogRatios:
    """By Welch's method. `groups` numbers the configurations' groups from 0, without gaps."""
    # Equal times, as from a coarse clock, would leave the degrees of freedom undefined.
    variances = np.maximum([a.variances(groups), b.variances(groups)], 1e-24)
    each = np.maximum([_means(side.kept - 1.0, groups) for side in (a, b)], 1)
    freedom = variances.sum(axis=0) ** 2 / (variances**2 / each).sum(axis=0)
    return LogRatios(_means(b.means - a.means, groups), np.sqrt(variances.sum(axis=0)), freedom)


def _means(values: Floats, groups: Indices) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))
