"""Scoring region identification under the published protocol and the strict one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from hwsweep.dataset.records import Unavailable
from hwsweep.learn.ensemble import Ensemble
from hwsweep.learn.results import Evaluation, ProtocolScores
from hwsweep.learn.scaling import Floats, varies
from hwsweep.learn.scores import Classes, accuracy_interval, roc_curves, scores_by_model
from hwsweep.learn.splits import FEWEST_ROWS_PER_CLASS, published_splits
from hwsweep.learn.sweeps import Split
from hwsweep.learn.voting import ENSEMBLE, MAJORITY

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    features: Floats
    # Numbered from 0, with none left out.
    classes: Classes
    sizes: NDArray[np.str_]
    # The strict protocol holds out all rows of one of these at a time.
    folds: NDArray[np.str_]
    held_out_by: str = "cache level"

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1


def published(
    examples: Examples, make: Callable[[], Ensemble], seed: int, cross_validate: bool = True
) -> ProtocolScores:
    fewest = np.bincount(examples.classes).min()
    if fewest < FEWEST_ROWS_PER_CLASS:
        reason = (
            f"It needs {FEWEST_ROWS_PER_CLASS} signatures of every region, and one has {fewest}. "
            "Add sizes, thread counts or repetitions."
        )
        return ProtocolScores(outcome=Unavailable(reason=reason))
    holdout, folds = published_splits(examples.classes, seed)
    outcome = evaluate("published holdout", examples, [holdout], make, seed)
    folded = evaluate("published 5-fold", examples, folds, make, seed) if cross_validate else None
    return ProtocolScores(outcome=outcome, cross_validation=folded)


def strict(examples: Examples, make: Callable[[], Ensemble], seed: int) -> ProtocolScores:
    """Each fold is predicted by a model that saw none of its sizes or configurations."""
    names = np.unique(examples.folds)
    if len(names) < 2:
        reason = f"It holds out a whole {examples.held_out_by}, and all signatures are of one."
        return ProtocolScores(outcome=Unavailable(reason=f"{reason} Add another."))
    splits = [
        (np.flatnonzero(examples.folds != name), np.flatnonzero(examples.folds == name))
        for name in names
    ]
    outcome = evaluate("strict", examples, splits, make, seed)
    return ProtocolScores(outcome=outcome, held_out=names.tolist())


def evaluate(
    title: str, examples: Examples, splits: Sequence[Split], make: Callable[[], Ensemble], seed: int
) -> Evaluation | Unavailable:
    """Scores of the test rows of all the splits together."""
    for train, _ in splits:
        if len(set(examples.classes[train])) < 2:
            return Unavailable(reason="A training fold holds only one region. Measure more sizes.")
        if not any(varies(column) for column in examples.features[train].T):
            return Unavailable(reason="No counter varies within a training fold.")
    votes = []
    for number, split in enumerate(splits, 1):
        log.info("%s: fold %d of %d", title, number, len(splits))
        votes.append(_predict(examples, split, make()))
    pooled = {name: np.concatenate([vote[name] for vote in votes]) for name in votes[0]}
    tested = np.concatenate([test for _, test in splits])
    truth, predicted = examples.classes[tested], pooled[ENSEMBLE].argmax(axis=1)
    intervals = {
        name: accuracy_interval(truth, vote.argmax(axis=1), examples.sizes[tested], seed)
        for name, vote in pooled.items()
    }
    confusion = confusion_matrix(truth, predicted, labels=range(examples.class_count))
    return Evaluation(
        rows=len(tested),
        scores=scores_by_model(truth, pooled),
        accuracy_interval=intervals[ENSEMBLE],
        accuracy_intervals=intervals,
        roc=roc_curves(truth, pooled),
        confusion=confusion.tolist(),
    )


def _predict(examples: Examples, split: Split, model: Ensemble) -> dict[str, Floats]:
    train, test = split
    model.fit(examples.features[train], examples.classes[train])
    votes = model._votes(examples.features[test])
    # A region that the fold never saw gets probability 0.
    identity = np.eye(examples.class_count)
    commonest = np.bincount(examples.classes[train]).argmax()
    return {name: vote @ identity[model.classes_] for name, vote in votes.items()} | {
        MAJORITY: identity[np.full(len(test), commonest)]
    }
