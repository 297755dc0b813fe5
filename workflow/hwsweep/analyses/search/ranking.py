"""A platform's configurations, ranked from the other platforms' sweeps alone."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from hwsweep.analyses.search.replay import Recording, history_means, plain_order
from hwsweep.analyses.search.result import Agreement, FirstPick, HeldOut, Rankings, TopPicks
from hwsweep.dataset.statistics import Flags, Floats, Indices
from hwsweep.learn.search_history import read_history
from hwsweep.learn.search_space import SearchSpace

TOP = (1, 5, 10)
FAST_SHARE = 0.05
_RANDOM_ORDERS = 101


def rank_held_out(recording: Recording, history: pd.DataFrame, seed: int) -> HeldOut:
    """Scores by method. The recording's times serve only to score."""
    space, generator = SearchSpace(recording.candidates), np.random.default_rng(seed)
    merits = read_history(space, history).expected
    # A file may list its configurations by time, so their order must break no ties.
    shuffled = generator.permutation(len(space))
    order = shuffled[np.argsort(-merits[shuffled], kind="stable")]
    regrets = np.nan_to_num(recording.times / recording.best, nan=np.inf)
    by_lot = pd.DataFrame(
        _regrets(regrets, generator.choice(len(space), min(len(space), max(TOP)), replace=False))
        for _ in range(_RANDOM_ORDERS)
    )
    ranking = _picks(_regrets(regrets, order))
    random = _picks(by_lot.quantile(0.5, interpolation="nearest"))
    if not (fast := _fast(regrets)).all():
        ranking = _agreement(ranking, regrets, merits, order)
        # What a random order is expected to score.
        random = _scored(random, regrets, _picked(regrets) * float(fast.mean()), 0.5, 0)
    means, fixed = history_means(space, history), None
    if means["regret"].notna().any():
        fixed = FirstPick(regret_top_1=_finite(regrets[plain_order(means, shuffled)[0]]))
    return HeldOut(
        first_pick=space.configuration(order[0]),
        fast=int(fast.sum()),
        methods=Rankings(ranking=ranking, random=random, fixed=fixed),
    )


def _regrets(regrets: Floats, order: Indices) -> list[float]:
    return [regrets[order[:count]].min() for count in TOP]


def _picks(regrets: Iterable[float]) -> TopPicks:
    one, five, ten = map(_finite, regrets)
    return TopPicks(regret_top_1=one, regret_top_5=five, regret_top_10=ten)


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _picked(regrets: Floats) -> int:
    return math.ceil(FAST_SHARE * len(regrets))


def _fast(regrets: Floats) -> Flags:
    """With those that tie with the last of them."""
    return np.asarray(np.isfinite(regrets) & (regrets <= np.sort(regrets)[_picked(regrets) - 1]))


def _agreement(picks: TopPicks, regrets: Floats, merits: Floats, order: Indices) -> Agreement:
    fast, ranks = _fast(regrets), pd.Series(merits).rank()
    hits = fast[order[: _picked(regrets)]].sum()
    # Mann and Whitney's U, which spares the job the import of scikit-learn.
    roc_auc = (ranks[fast].mean() - (fast.sum() + 1) / 2) / (~fast).sum()
    spearman = ranks.corr(pd.Series(-regrets).rank()) if np.ptp(merits) else np.nan
    return _scored(picks, regrets, hits, roc_auc, spearman)


def _scored(
    picks: TopPicks, regrets: Floats, hits: float, roc_auc: float, spearman: float
) -> Agreement:
    picked, fast = _picked(regrets), int(_fast(regrets).sum())
    return Agreement(
        **dict(picks),
        accuracy=1 - (picked + fast - 2 * hits) / len(regrets),
        precision=hits / picked,
        recall=hits / fast,
        f1=2 * hits / (picked + fast),
        roc_auc=_finite(roc_auc),
        spearman=_finite(spearman),
    )
