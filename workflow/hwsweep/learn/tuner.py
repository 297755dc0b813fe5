"""Bayesian search for the fastest configuration, helped by earlier sweeps."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from threadpoolctl import ThreadpoolController

from hwsweep.dataset.statistics import Floats, Indices
from hwsweep.learn.history_mixture import HistoryMixture
from hwsweep.learn.search_history import History, read_history, score
from hwsweep.learn.search_space import SearchSpace
from hwsweep.learn.surrogate import SPREAD, Block, Surrogate, expected_improvement, parameter_blocks

# Until there are so many results, picks cover the history, or else are random.
_START = 5
# The ranks of fewer results say less than their times do.
_FEWEST_TO_RANK = 10
# A model that is sure of one valley may overlook a deeper one, so some picks overstate its doubt.
_BOLDNESS_IN_TURN = (3, 1, 1)
# These bound the cost of ask(), however many results and candidates there are.
_MOST_RESULTS_MODELLED = 192
_MOST_PENDING_MODELLED = 64
_SHORTLISTED_EACH_WAY = 300


class Tuner:
    """Proposes configurations to measure, one at a time or several together.

    `candidates` has a column for each parameter and a row for each valid configuration. `history`
    holds earlier results: those columns, `platform`, and `time_s`, which is null for a failure.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        history: pd.DataFrame | None = None,
        random_state: int | np.random.Generator | None = 0,
    ) -> None:
        self._space = SearchSpace(candidates)
        self._history = read_history(self._space, history)
        self._generator = np.random.default_rng(random_state)
        self._untried = np.ones(len(self._space), bool)
        self._told: dict[int, list[float]] = {}
        self._times: dict[int, float] = {}
        self._promising: Indices = np.empty(0, np.intp)
        self._history_features, blocks = _history_features(self._history)
        self._model = Surrogate(parameter_blocks(self._space.block_widths) + blocks)

    @property
    def remaining(self) -> int:
        """How many candidates have been neither asked for nor told."""
        return int(self._untried.sum())

    @property
    def best(self) -> tuple[dict[str, Any], float] | None:
        """The fastest configuration told so far, and its time. None until one has worked."""
        working = {row: time_s for row, time_s in self._times.items() if not np.isnan(time_s)}
        if not working:
            return None
        row = min(working, key=working.__getitem__)
        return self._space.configuration(row), working[row]

    def ask(self) -> dict[str, Any]:
        """An untried configuration. None comes twice, and each differs from those not yet told."""
        untried = np.flatnonzero(self._untried)
        if not len(untried):
            raise ValueError(f"The space is exhausted: all {len(self._space):,} candidates tried.")
        # On matrices this small, threads cost more than they save, and far more on a busy node.
        with _thread_pools().limit(limits=1, user_api="blas"):
            row = self._next(untried)
        self._untried[row] = False
        return self._space.configuration(row)

    def tell(self, configuration: Mapping[str, Any], time_s: float | None) -> None:
        """Takes any candidate's time, or None if it failed. Repeated times give their median."""
        row, seconds = self._space.row(configuration), _seconds(time_s)
        times = self._told.setdefault(row, [])
        if np.isfinite(seconds):
            times.append(seconds)
        self._times[row] = float(np.median(times)) if times else np.nan
        self._untried[row] = False

    def _next(self, untried: Indices) -> int:
        has_history = bool(self._history.platforms)
        if len(untried) > 1:
            if len(self._times) >= _START and (has_history or self._two_have_worked()):
                return self._most_promising(untried)
            if has_history and len(untried) < len(self._space):
                return self._covering(untried)
        expected = self._history.expected[untried]
        return int(self._generator.choice(untried[expected == expected.max()]))

    def _two_have_worked(self) -> bool:
        return sum(map(bool, self._told.values())) > 1

    def _pending(self) -> Indices:
        """Asked for and not yet told. Of too many, a sample."""
        waiting = ~self._untried
        waiting[list(self._times)] = False
        return self._generator.permutation(np.flatnonzero(waiting))[:_MOST_PENDING_MODELLED]

    def _mixture(self) -> HistoryMixture:
        return HistoryMixture(self._space, self._history, *self._results(ranked=False))

    def _covering(self, untried: Indices) -> int:
        sweeps = [self._history.expected, *self._history.scores.T]
        count = 1 + 4 * _SHORTLISTED_EACH_WAY // len(sweeps)
        ways = [_highest(untried, scores[untried], count) for scores in sweeps]
        ways.append(self._generator.choice(untried, _SHORTLISTED_EACH_WAY))
        shortlist = self._generator.permutation(np.unique(np.concatenate(ways)))
        return int(shortlist[self._mixture().gains(shortlist, self._pending()).argmax()])

    def _most_promising(self, untried: Indices) -> int:
        count = len(self._times)
        settled = count >= _FEWEST_TO_RANK and self._two_have_worked()
        # History is believed at first. Later it counts only as far as it explains the results.
        is_believed = self._history.platforms and not settled
        expected = self._mixture().expected if is_believed else np.zeros(len(self._space))
        rows, scores = self._results(ranked=not is_believed)
        self._model.fit(self._features(rows), scores - expected[rows], 2 if count < 30 else 1)
        shortlist = self._shortlist(untried, rows[0], expected)
        if len(pending := self._pending()):
            # Taken as known and as no gain, so that picks made together do not crowd one place.
            foreseen = self._model.predict(self._features(pending))[0]
            supposed = np.minimum(foreseen, scores[0] - expected[pending])
            self._model.suppose(
                self._features(np.r_[rows, pending]), np.r_[scores - expected[rows], supposed]
            )
        mean, deviation = self._model.predict(self._features(shortlist))
        boldness = _BOLDNESS_IN_TURN[len(untried) % len(_BOLDNESS_IN_TURN)] if settled else 1
        gains = expected_improvement(mean + expected[shortlist] - scores[0], boldness * deviation)
        self._promising = _highest(shortlist, gains)
        return int(shortlist[gains.argmax()])

    def _results(self, ranked: bool) -> tuple[Indices, Floats]:
        """Rows and scores, the best first. Of too many, the top ones and a sample of the rest."""
        rows = np.fromiter(self._times, np.intp)
        scores = score(np.fromiter(self._times.values(), float))
        if ranked:
            # Normal scores of the ranks, which no tail or cliff in the times can distort.
            scores = SPREAD * ndtri((pd.Series(scores).rank().to_numpy() - 0.5) / len(rows))
        kept = np.argsort(-scores, kind="stable")
        self._generator.shuffle(kept[_MOST_RESULTS_MODELLED // 2 :])
        kept = kept[:_MOST_RESULTS_MODELLED]
        return rows[kept], scores[kept]

    def _shortlist(self, untried: Indices, best: int, expected: Floats) -> Indices:
        """Those near the best, favoured by the linear part, lately promising, or drawn by lot."""
        if len(untried) > 3 * _SHORTLISTED_EACH_WAY:
            slopes = np.split(self._model.slopes, [sum(self._space.block_widths)])
            trend = self._space.weighted_features(slopes[0]) + self._history_features @ slopes[1]
            lot = self._generator.random(len(untried))
            ways = [
                _highest(untried, lot - self._space.differences(best)[untried]),
                _highest(untried, (expected + trend)[untried]),
                self._promising[self._untried[self._promising]],
                self._generator.choice(untried, 2 * _SHORTLISTED_EACH_WAY),
            ]
            untried = np.unique(np.concatenate(ways))
        # Shuffled, so that the candidates' order breaks no ties.
        return self._generator.permutation(untried)

    def _features(self, rows: Indices) -> Floats:
        return np.hstack([self._space.features(rows), self._history_features[rows]])


def _history_features(history: History) -> tuple[Floats, list[Block]]:
    """Each sweep's score, their mean, and the share that failed, which is more than being slow."""
    if not (count := history.platforms):
        return history.scores, []
    failed = (history.scores == 0).mean(axis=1)
    pooled = [history.expected, failed] if failed.any() else [history.expected]
    features = np.column_stack([history.scores, *pooled])
    # The sweeps share one prior, however many there are. Any may prove decisive or worthless.
    blocks = [Block(1, 2 / count, 0.3 / count, doubt=2.5)] * count
    return features - features.mean(axis=0), blocks + [Block(1, 2, 0.1, doubt=2.5)] * len(pooled)


def _highest(rows: Indices, merits: Floats, count: int = _SHORTLISTED_EACH_WAY) -> Indices:
    count = min(len(rows), count)
    return rows[np.argpartition(-merits, count - 1)[:count]]


def _seconds(time_s: Any) -> float:
    if time_s is None or time_s is pd.NA:
        return np.nan
    advice = f"time_s must be seconds above 0, or None for a failure, not {time_s!r}."
    if isinstance(time_s, bool | np.bool_ | str) or not hasattr(time_s, "__float__"):
        raise TypeError(advice)
    if time_s <= 0:
        raise ValueError(advice)
    return float(time_s)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
