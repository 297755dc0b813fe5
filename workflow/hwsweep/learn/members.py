"""The ensemble's four members, fitted to scaled rows whose classes are numbered from 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from hwsweep.learn.scaling import Floats, Scaled, within_classes
from hwsweep.learn.tabnet import TabNet

_FEWEST_TREES, _MOST_TREES = 25, 100
# TabNet's, times the square root of the rows: more rows need more steps, but not in proportion.
_STEPS, _QUICK_STEPS = 7, 4
# Added to each direction's variance within the classes, so that none is magnified without bound.
_SHRINKAGE = 0.1


def fit_members(
    rows: Scaled, classes: NDArray[np.intp], seed: int, n_jobs: int, quick: bool = False
) -> list[Any]:
    """In the order of `MEMBERS`. `quick` is for a trial, with few trees and steps."""
    trees = _FEWEST_TREES if quick else int(np.clip(len(rows), _FEWEST_TREES, _MOST_TREES))
    rounds = max(_FEWEST_TREES, trees * 3 // 5)
    steps = int((_QUICK_STEPS if quick else _STEPS) * np.sqrt(len(rows)))
    forest = RandomForestClassifier(n_estimators=trees, random_state=seed, n_jobs=n_jobs)
    boosted = XGBClassifier(
        n_estimators=rounds,
        learning_rate=12 / rounds,
        max_depth=5,
        # The default of 1 stops a class of a few rows from getting a leaf.
        min_child_weight=0.1,
        # Or every tree would rest on the one counter that is best on these rows.
        colsample_bynode=0.3,
        random_state=seed,
        n_jobs=n_jobs,
    )
    others = [each.fit(rows, classes) for each in (forest, boosted, TabNet(seed, steps))]
    return [_logistic_regression(rows, classes), *others]


def _logistic_regression(rows: Scaled, classes: NDArray[np.intp]) -> LogisticRegression:
    """Its penalty is greatest in the directions in which a class's own rows differ."""
    deviations = within_classes(rows, classes).astype(np.float64)
    variances, axes = np.linalg.eigh(deviations.T @ deviations / len(rows))
    whitening = axes / np.sqrt(variances + _SHRINKAGE)
    model = LogisticRegression(max_iter=2000).fit(rows @ whitening, classes)
    # Both steps are linear, so the model can take the rows as they are.
    model.coef_ = model.coef_ @ whitening.T
    return model


def probabilities(members: list[Any], rows: Scaled) -> list[Floats]:
    votes = [member.predict_proba(rows).astype(np.float64) for member in members]
    return [vote / vote.sum(axis=1, keepdims=True) for vote in votes]
