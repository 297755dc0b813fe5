"""An order of settings in which each makes up for those before it."""

from collections.abc import Sequence

import numpy as np

from hwsweep.dataset.statistics import Floats, Indices


def covering_order(regrets: Floats, count: int, first: Sequence[int] = ()) -> Indices:
    """After `first`, each pick most lowers the cases' mean regret, given the earlier picks.

    `regrets` has a row for each case and a column for each setting, and no NaN.
    """
    chosen, alone = list(first), regrets.mean(axis=0)
    while len(chosen) < min(count, len(alone)):
        so_far = regrets[:, chosen].min(axis=1, keepdims=True, initial=np.inf)
        together = np.minimum(so_far, regrets).mean(axis=0)
        together[chosen] = np.inf
        # Once every case has its best, the settings that are good on their own come next.
        chosen.append(int(np.lexsort((alone, together))[0]))
    return np.array(chosen, np.intp)
