"""The soft-voting ensemble of logistic regression, random forest, XGBoost and TabNet."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from hwsweep.learn.scaling import CounterScaler, Floats
from hwsweep.learn.tabnet import TabNet

MEMBERS = ("logistic regression", "random forest", "XGBoost", "TabNet")


class Ensemble(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of normalised counters. It does its own scaling, and accepts NaN.

    Parameters
    ----------
    random_state : int, RandomState or None
        The same seed and rows give the same model.
    n_jobs : int
        Threads for the two tree members.
    """

    def __init__(self, random_state: Any = 0, n_jobs: int = 1) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        # XGBoost wants the classes numbered from 0, in every fold.
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds only one class; a classifier needs two or more.")
        self._scaler = CounterScaler().fit(rows)
        if not self._scaler.kept.any():
            raise ValueError("Every column of X is null or constant.")
        scaled = self._scaler.transform(rows)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        members: list[Any] = [
            LogisticRegression(C=10, max_iter=2000),
            RandomForestClassifier(n_estimators=200, random_state=seed, n_jobs=self.n_jobs),
            XGBClassifier(
                n_estimators=100,
                max_depth=5,
                # The default of 1 stops a class of a few rows from getting a leaf.
                min_child_weight=0.1,
                colsample_bytree=0.8,
                random_state=seed,
                n_jobs=self.n_jobs,
            ),
            TabNet(seed),
        ]
        with threadpool_limits(1, user_api="blas"):
            self._members = [member.fit(scaled, classes) for member in members]
        return self

    def _member_probabilities(self, X: ArrayLike) -> dict[str, Floats]:
        check_is_fitted(self, "_members")
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        scaled = self._scaler.transform(rows)
        votes = [member.predict_proba(scaled).astype(np.float64) for member in self._members]
        return {
            name: vote / vote.sum(axis=1, keepdims=True)
            for name, vote in zip(MEMBERS, votes, strict=True)
        }

    def predict_proba(self, X: ArrayLike) -> Floats:
        return soft_vote(self._member_probabilities(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


def soft_vote(members: dict[str, Floats]) -> Floats:
    return np.asarray(np.mean(list(members.values()), axis=0))
