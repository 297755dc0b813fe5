"""The rows that a search for counters looks at, and its own folds within them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hwsweep.learn.sweeps import Indices, Split


def numbered(values: ArrayLike) -> Indices:
    return np.asarray(pd.factorize(np.asarray(values), use_na_sentinel=False)[0])


def even_sample(strata: Indices, groups: Indices, most: int, seed: int) -> Indices:
    """Each stratum gives one more row in turn, from each of its groups in turn."""
    table = pd.DataFrame({"stratum": strata, "group": groups}).sample(frac=1, random_state=seed)
    for keys in (["stratum", "group"], ["stratum"]):
        table = table.iloc[np.argsort(table.groupby(keys).cumcount().to_numpy(), kind="stable")]
    return np.sort(table.index.to_numpy()[:most])


def dealt_splits(groups: ArrayLike, strata: Indices, count: int, seed: int) -> list[Split]:
    """Whole groups are dealt into folds in turn, by stratum and then size.

    Unlike scikit-learn's splitters, this takes any number of groups and strata of any size.
    """
    group = numbered(groups)
    sizes = np.bincount(group)
    stratum = np.full(len(sizes), strata.max())
    np.minimum.at(stratum, group, strata)
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, stratum))
    return splits_of(np.argsort(order)[group] % count)


def splits_of(folds: ArrayLike) -> list[Split]:
    """Each fold held out in turn, in sorted order."""
    fold = np.asarray(folds)
    return [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in np.unique(fold)]
