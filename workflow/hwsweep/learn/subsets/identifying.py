"""The counters that tell classes apart, by cross-validation within the given rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import f1_score

from hwsweep.learn.scaling import Floats
from hwsweep.learn.scores import Classes
from hwsweep.learn.subsets.gaussians import ClassDensities
from hwsweep.learn.subsets.rows import dealt_splits, even_sample, numbered
from hwsweep.learn.subsets.search import Columns, SubsetSearch, TooLittleData
from hwsweep.learn.sweeps import Split

MOST_ROWS = 1500
_FOLDS = 5
# More columns need more trees, or all counters together would score too low to be a fair mark.
_FEWEST_TREES, _MOST_TREES = 16, 64


class IdentifyingSearch(SubsetSearch):
    """A density per class guides, and the macro-F1 of extremely randomised trees is the score."""

    def __init__(
        self,
        rows: Floats,
        labels: ArrayLike,
        groups: ArrayLike | None,
        seed: int,
        always: Columns = (),
        most_rows: int = MOST_ROWS,
    ) -> None:
        classes = np.unique(labels, return_inverse=True)[1]
        if not classes.any():
            raise TooLittleData("The rows hold only one class; it takes two or more.")
        units = np.arange(len(rows)) if groups is None else numbered(groups)
        sample = even_sample(classes, units, most_rows, seed)
        super().__init__(rows[sample], always)
        self._classes, self._seed = classes[sample], seed
        # A row whose class the other folds lack says nothing about counters, and is not tested.
        self._splits = [
            (train, known)
            for train, test in dealt_splits(units[sample], self._classes, _FOLDS, seed)
            if len(known := test[np.isin(self._classes[test], self._classes[train])])
        ]
        if not self._splits:
            raise TooLittleData(
                "No set of counters can be validated: "
                + ("no class has two rows." if groups is None else "no class lies in two groups.")
            )
        self._tested = np.concatenate([test for _, test in self._splits])
        # Every class counts alike.
        counts = np.bincount(self._classes[self._tested], minlength=self._classes.max() + 1)
        self._weights = 1 / np.maximum(counts, 1)[self._classes] / np.count_nonzero(counts)
        self._densities = [
            ClassDensities(self._rows[train], self._classes[train]) for train, _ in self._splits
        ]

    def _guide(self, chosen: list[int], candidates: list[int]) -> Floats:
        total = np.zeros(len(candidates))
        for densities, (_, test) in zip(self._densities, self._splits, strict=True):
            total += self._weights[test] @ densities.truth_probabilities(
                self._rows[test], self._classes[test], chosen, candidates
            )
        return total

    def _score_and_merit(self, columns: list[int]) -> tuple[float, float]:
        rows, truth = self._rows[:, columns], self._classes[self._tested]
        trees = int(np.clip(2 * len(columns), _FEWEST_TREES, _MOST_TREES))
        # Quicker than a random forest, and its score swings less with one held-out group.
        forest = ExtraTreesClassifier(trees, random_state=self._seed)
        votes = np.concatenate(
            [held_out_votes(forest, rows, self._classes, split) for split in self._splits]
        )
        score = macro_f1(truth, votes)
        confidence = self._weights[self._tested] @ votes[np.arange(len(truth)), truth]
        return score, score + float(confidence)


def held_out_votes(
    model: Any, rows: NDArray[np.floating], classes: Classes, split: Split
) -> Floats:
    """Each test row's probability of each class; 0 for a class that the model never saw."""
    train, test = split
    model.fit(rows[train], classes[train])
    votes = np.zeros((len(test), classes.max() + 1))
    votes[:, model.classes_] = model.predict_proba(rows[test])
    return votes


def macro_f1(truth: Classes, votes: Floats) -> float:
    predicted = votes.argmax(axis=1)
    return float(f1_score(truth, predicted, labels=np.unique(truth), average="macro"))
