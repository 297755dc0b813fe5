"""The weighted ensemble of logistic regression, random forest, XGBoost and TabNet."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from hwsweep.learn.members import fit_members, probabilities
from hwsweep.learn.scaling import CounterScaler, Floats
from hwsweep.learn.voting import ENSEMBLE, MEMBERS, PLAIN_VOTE, plain_vote, weighted_vote
from hwsweep.learn.weighting import member_weights

_FLOATS = (np.float64, np.float32)


class Ensemble(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of normalised counters. It does its own scaling, and accepts NaN.

    Parameters
    ----------
    random_state : int, RandomState or None
        The same seed and rows give the same model.
    n_jobs : int
        Threads for the two tree members.
    max_rows : int
        More rows than this are sampled down, class by class. A rare class keeps its rows.

    Attributes
    ----------
    weights_ : dict
        Each member's share of the vote, judged within the rows given to `fit`.
    """

    # None is the plain vote.
    _weights: Floats | None = None

    def __init__(self, random_state: Any = 0, n_jobs: int = 1, max_rows: int = 20_000) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_rows = max_rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=_FLOATS, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        # XGBoost wants the classes numbered from 0, in every fold.
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds only one class; a classifier needs two or more.")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        kept = _stratified_sample(classes, self.max_rows, seed)
        rows, classes = rows[kept].astype(np.float64), classes[kept]
        self._scaler = CounterScaler().fit(rows)
        if not self._scaler.kept.any():
            raise ValueError("Every column of X is null or constant.")
        scaled = self._scaler.transform(rows)
        with threadpool_limits(1, user_api="blas"):
            self._weights = member_weights(scaled, classes, seed, self.n_jobs)
            self._members = fit_members(scaled, classes, seed, self.n_jobs)
        return self

    @property
    def weights_(self) -> dict[str, float]:
        check_is_fitted(self, "_members")
        if self._weights is None:
            return dict.fromkeys(MEMBERS, 1 / len(MEMBERS))
        return dict(zip(MEMBERS, self._weights.tolist(), strict=True))

    def _votes(self, X: ArrayLike) -> dict[str, Floats]:
        """The probabilities of each of `MODELS`."""
        check_is_fitted(self, "_members")
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        votes = probabilities(self._members, self._scaler.transform(rows))
        members = dict(zip(MEMBERS, votes, strict=True))
        plain = plain_vote(members)
        weighted = plain if self._weights is None else weighted_vote(members, self._weights)
        return {ENSEMBLE: weighted, PLAIN_VOTE: plain, **members}

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._votes(X)[ENSEMBLE]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


def _stratified_sample(classes: NDArray[np.intp], most: int, seed: int) -> NDArray[np.intp]:
    """A quarter of the rows are shared equally among the classes, and the rest in proportion."""
    if len(classes) <= most:
        return np.arange(len(classes))
    counts, generator = np.bincount(classes), np.random.default_rng(seed)
    floor = np.minimum(counts, max(1, most // 4 // len(counts)))
    quotas = floor + (counts - floor) * max(0, most - floor.sum()) // max(1, (counts - floor).sum())
    members = np.split(np.argsort(classes, kind="stable"), counts.cumsum()[:-1])
    drawn = [generator.choice(*each, replace=False) for each in zip(members, quotas, strict=True)]
    return np.sort(np.concatenate(drawn))
