"""The minimal counter set, as a scikit-learn selector."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from hwsweep.learn.subsets.identifying import MOST_ROWS, IdentifyingSearch


class MinimalCounterSet(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects the fewest normalised counters that tell classes apart nearly as well as all do.

    It does its own scaling, and accepts NaN. The score is the macro-F1 of a forest of extremely
    randomised trees, under cross-validation within the rows given to `fit`.

    Parameters
    ----------
    tolerance : float
        The score that the set may give up against all counters.
    n_counters : int or None
        Fixes the size of the set instead.
    random_state : int, RandomState or None
        The same seed and rows give the same set.
    max_rows : int
        Of more rows than this it uses a sample, shared equally among classes and then groups.

    Attributes
    ----------
    curve_ : DataFrame
        By number of counters, the best set found (`counters`) and its `score`. These scores
        steered the search, so they flatter: report one from rows that `fit` did not see.
    score_, all_counters_score_ : float
        The same score for the chosen set, and for all counters.
    """

    def __init__(
        self,
        tolerance: float = 0.01,
        n_counters: int | None = None,
        random_state: Any = 0,
        max_rows: int = MOST_ROWS,
    ) -> None:
        self.tolerance = tolerance
        self.n_counters = n_counters
        self.random_state = random_state
        self.max_rows = max_rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """With `groups`, one per row, validation holds out whole groups."""
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self._check_parameters()
        if groups is not None and np.shape(groups) != labels.shape:
            raise ValueError(
                f"groups needs one value for each of the {len(labels)} rows, "
                f"but its shape is {np.shape(groups)}."
            )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with threadpool_limits(1, user_api="blas"):
            search = IdentifyingSearch(rows, labels, groups, seed, most_rows=self.max_rows)
            found = search.select(self.tolerance, self.n_counters)
            curve = list(map(search.judge, found.curve))

        chosen = list(found.chosen.columns)
        # Too few columns may vary to make up the size that was asked for.
        spare = [column for column in range(rows.shape[1]) if column not in chosen]
        self._support = np.zeros(rows.shape[1], bool)
        self._support[(chosen + spare)[: self.n_counters or len(chosen)]] = True
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(rows.shape[1])])
        self.curve_ = pd.DataFrame(
            [(each.score, [names[c] for c in each.columns]) for each in curve],
            index=pd.Index([len(each.columns) for each in curve], name="n_counters"),
            columns=["score", "counters"],
        )
        self.score_, self.all_counters_score_ = found.chosen.score, found.everything.score
        return self

    def _check_parameters(self) -> None:
        check_scalar(self.tolerance, "tolerance", Real)
        if not 0 <= self.tolerance <= 1:
            raise ValueError(f"tolerance is {self.tolerance}, and must be from 0 to 1.")
        check_scalar(self.max_rows, "max_rows", Integral, min_val=4)
        if self.n_counters is not None:
            check_scalar(self.n_counters, "n_counters", Integral, min_val=1)
            if self.n_counters > self.n_features_in_:
                raise ValueError(
                    f"n_counters is {self.n_counters}, but X has {self.n_features_in_} feature(s)."
                )

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "_support")
        return self._support
