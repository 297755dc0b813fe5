"""The ensemble and its protocols, on SYNTHETIC signatures."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hwsweep
from hwsweep.analyses.training import level_folds
from hwsweep.learn.ensemble import _stratified_sample
from hwsweep.learn.protocols import Examples, published, strict
from hwsweep.learn.scores import accuracy_interval, scores
from hwsweep.learn.voting import MEMBERS, MODELS


def signatures(count, seed):
    """Rates that span nine orders of magnitude, with a constant, a null and some gaps."""
    generator, classes = np.random.default_rng(seed), np.arange(count) % 4
    rates = 10 ** (np.eye(4)[classes] + generator.normal(0, 0.15, (count, 4))) * [
        1,
        1e-3,
        1e-6,
        1e-9,
    ]
    table = pd.DataFrame(rates, columns=list("abcd")).assign(constant=1.0, null=np.nan)
    table.loc[::17, "a"] = np.nan
    return table, np.array(["copy", "gemm", "atax", "sum"])[classes]


@pytest.fixture(scope="module")
def model():
    # 257 rows would leave TabNet a last batch of one.
    return hwsweep.Ensemble(random_state=1).fit(*signatures(257, seed=0))


def test_all_four_members_learn_from_few_rows(model):
    rows, truth = signatures(200, seed=1)
    votes = model._votes(rows)
    assert tuple(votes) == MODELS
    for name, probabilities in votes.items():
        assert np.mean(model.classes_[probabilities.argmax(axis=1)] == truth) > 0.9, name
    np.testing.assert_allclose(votes["plain vote"], np.mean([votes[m] for m in MEMBERS], axis=0))
    np.testing.assert_array_equal(model.predict_proba(rows), votes["ensemble"])


def test_it_follows_scikit_learn_and_repeats_itself(model):
    rows, copy = signatures(50, seed=2)[0], clone(model)
    with pytest.raises(NotFittedError):
        copy.predict(rows)
    expected = model.predict_proba(rows)
    np.testing.assert_array_equal(copy.fit(*signatures(257, seed=0)).predict_proba(rows), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(rows), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(rows.rename(columns={"a": "z"}))


def test_importing_the_package_loads_no_library():
    code = "import sys, hwsweep; print(sorted({'numpy', 'sklearn', 'torch'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


class Memoriser:
    """The model that a shuffled split flatters most: it answers with the nearest known row."""

    def fit(self, rows, classes):
        self.rows, (self.classes_, self.known) = rows, np.unique(classes, return_inverse=True)

    def _votes(self, rows):
        nearest = np.abs(rows[:, None] - self.rows).sum(axis=2).argmin(axis=1)
        return {"ensemble": np.eye(len(self.classes_))[self.known[nearest]]}


def unrelated_examples(regions=5, levels=4, sizes=6, repetitions=8):
    """Repetitions agree, but a region's sizes have nothing in common."""
    region, size, _ = np.indices((regions, levels * sizes, repetitions)).reshape(3, -1)
    centres = np.random.default_rng(0).random((regions, levels * sizes, 3))
    return Examples(centres[region, size], region, size.astype(str), (size // sizes).astype(str))


def test_only_the_published_protocol_rewards_memorising():
    examples = unrelated_examples()
    flattered, honest = published(examples, Memoriser, 0), strict(examples, Memoriser, 0)
    assert flattered.done.scores["ensemble"].accuracy > 0.98
    assert (flattered.done.rows, flattered.cross_validation.rows) == (288, 672)
    assert honest.done.scores["ensemble"].accuracy < 0.3
    assert honest.done.scores["majority class"].accuracy == pytest.approx(0.2)
    assert np.sum(honest.done.confusion) == honest.done.rows == 960


@pytest.mark.slow
def test_with_labels_shuffled_between_held_out_sizes_the_ensemble_scores_at_chance():
    examples = unrelated_examples(regions=4, levels=2, sizes=8)
    flattered = published(examples, hwsweep.Ensemble, 0, cross_validate=False)
    assert flattered.done.scores["ensemble"].accuracy > 0.9
    honest = strict(examples, hwsweep.Ensemble, 0).done.scores["ensemble"]
    assert honest.accuracy == pytest.approx(0.25, abs=0.13)


def test_a_cap_on_rows_keeps_rare_classes():
    classes = np.repeat([0, 1, 2], [900_000, 100_000, 7])
    counts = np.bincount(classes[_stratified_sample(classes, 1200, seed=0)])
    assert counts[2] == 7 and 1190 < counts.sum() <= 1200 and counts[0] > 4 * counts[1]


def test_too_little_data_gives_a_statement_and_no_score():
    examples = unrelated_examples(levels=1, sizes=1, repetitions=3)
    assert "a whole cache level" in strict(examples, Memoriser, 0).outcome.reason
    assert "one has 3" in published(examples, Memoriser, 0).outcome.reason


def test_scores_by_hand():
    truth, second = np.array([0, 0, 0, 1]), np.array([0.1, 0.2, 0.8, 0.6])
    assert dict(scores(truth, np.column_stack([1 - second, second]))) == pytest.approx(
        {"accuracy": 3 / 4, "precision": 3 / 4, "recall": 5 / 6, "f1": 11 / 15, "roc_auc": 2 / 3}
    )


def test_more_repetitions_do_not_narrow_the_interval():
    truth, sizes = np.repeat(range(4), 3), np.tile(list("xyz"), 4)
    predicted = np.where(truth == 3, 0, truth)
    few = accuracy_interval(truth, predicted, sizes, 0)
    assert few == accuracy_interval(*(np.repeat(a, 100) for a in (truth, predicted, sizes)), 0)
    assert few[0] < 0.75 < few[1]


def test_sizes_with_the_same_dimensions_share_a_fold():
    shards = [("r", "L2x0.5", "n=9", 99), ("r", "L1x4", "n=9", 99), ("r", "L2x1", "n=12", 200)]
    table = pd.DataFrame(shards, columns=["region", "size", "dimensions", "working_set_bytes"])
    assert level_folds(table) == {("r", "L1x4"): "L1", ("r", "L2x0.5"): "L1", ("r", "L2x1"): "L2"}
