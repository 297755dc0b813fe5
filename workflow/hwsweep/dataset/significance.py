"""Which settings are not significantly worse than the best."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from hwsweep.dataset.statistics import Flags, Floats


def p_worse(candidate: Floats, best: Floats) -> float:
    """One-sided Welch test. With one round there is no evidence, however far apart the two are."""
    # Not scipy.stats: it takes 0.7 s to load in every dataset job, and `ttest_ind` 1 ms a call.
    if min(len(candidate), len(best)) < 2:
        return 1.0
    gap = candidate.mean() - best.mean()
    variances = np.array([each.var(ddof=1) / len(each) for each in (candidate, best)])
    if variances.sum() < 1e-24:
        return 0.0 if gap > 1e-12 else 1.0
    freedom = variances.sum() ** 2 / (variances**2 / [len(candidate) - 1, len(best) - 1]).sum()
    return float(stdtr(freedom, -gap / np.sqrt(variances.sum())))


def tied_with(best: int, rounds: Sequence[Floats], level: float, is_max: bool = False) -> Flags:
    """`rounds` holds each setting's objective in each round, as repetitions within one process
    are not independent. Holm's method holds the chance of any false exclusion to `level`."""
    costs = [-each if is_max else each for each in _on_test_scale(rounds)]
    p_values = {at: p_worse(each, costs[best]) for at, each in enumerate(costs) if at != best}
    tied = np.ones(len(rounds), bool)
    for rank, at in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[at] > level / (len(p_values) - rank):
            break
        tied[at] = False
    return tied


def _on_test_scale(rounds: Sequence[Floats]) -> list[Floats]:
    """Logarithms, since noise grows with a value. Values that reach 0 or below have none, and
    only lose their unit."""
    every = np.concatenate(rounds)
    if (every > 0).all():
        return [np.log(each) for each in rounds]
    largest = np.abs(every).max() or 1
    return [each / largest for each in rounds]
