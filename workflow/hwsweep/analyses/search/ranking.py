"""A platform's configurations, ranked from the other platforms' sweeps alone."""

import math
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.analyses.search.replay import Recording
from hwsweep.dataset.statistics import Flags, Floats, Indices
from hwsweep.learn.search_history import read_history
from hwsweep.learn.search_space import SearchSpace

TOP = (1, 5, 10)
FAST_SHARE = 0.05
_RANDOM_ORDERS = 101


def rank_held_out(recording: Recording, history: pd.DataFrame, seed: int) -> dict[str, Any]:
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
    methods = {
        "ranking": _regrets(regrets, order) | _agreement(regrets, merits, order),
        "random": by_lot.quantile(0.5, interpolation="nearest").to_dict() | _chance(regrets),
    }
    if (fixed := _best_fixed(space, history, shuffled)) is not None:
        methods["fixed"] = {"regret_top_1": regrets[fixed]}
    return {
        "first_pick": space.configuration(order[0]),
        "fast": int(_fast(regrets).sum()),
        # A regret is null where every pick failed, and a score where it is not defined.
        "methods": {
            name: {key: float(value) if np.isfinite(value) else None for key, value in each.items()}
            for name, each in methods.items()
        },
    }


def _regrets(regrets: Floats, order: Indices) -> dict[str, float]:
    return {f"regret_top_{count}": regrets[order[:count]].min() for count in TOP}


def _picked(regrets: Floats) -> int:
    return math.ceil(FAST_SHARE * len(regrets))


def _fast(regrets: Floats) -> Flags:
    """With those that tie with the last of them."""
    return np.asarray(np.isfinite(regrets) & (regrets <= np.sort(regrets)[_picked(regrets) - 1]))


def _agreement(regrets: Floats, merits: Floats, order: Indices) -> dict[str, float]:
    fast, ranks = _fast(regrets), pd.Series(merits).rank()
    hits = fast[order[: _picked(regrets)]].sum()
    if fast.all():
        return {}
    # Mann and Whitney's U, which spares the job the import of scikit-learn.
    roc_auc = (ranks[fast].mean() - (fast.sum() + 1) / 2) / (~fast).sum()
    spearman = ranks.corr(pd.Series(-regrets).rank()) if np.ptp(merits) else np.nan
    return _classification(regrets, hits) | {"roc_auc": roc_auc, "spearman": spearman}


def _chance(regrets: Floats) -> dict[str, float]:
    """What a random order is expected to score."""
    fast = _fast(regrets)
    scores = _classification(regrets, _picked(regrets) * float(fast.mean()))
    return {} if fast.all() else scores | {"roc_auc": 0.5, "spearman": 0}


def _classification(regrets: Floats, hits: float) -> dict[str, float]:
    picked, fast = _picked(regrets), int(_fast(regrets).sum())
    return {
        "accuracy": 1 - (picked + fast - 2 * hits) / len(regrets),
        "precision": hits / picked,
        "recall": hits / fast,
        "f1": 2 * hits / (picked + fast),
    }


def _best_fixed(space: SearchSpace, history: pd.DataFrame, order: Indices) -> int | None:
    """Of those that worked on most other platforms, the least geometric mean of regrets there."""
    known = history.assign(row=space.rows(history)).query("row >= 0")
    times = known.groupby(["row", "platform"])["time_s"].median().unstack().reindex(order)
    worked = times.count(axis=1)
    if not worked.any():
        return None
    return int(np.log(times / times.min())[worked == worked.max()].mean(axis=1).idxmin())
