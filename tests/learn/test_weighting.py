"""Weighting the ensemble's members, on SYNTHETIC signatures that suit one kind of member."""

import numpy as np
import pytest

from hwsweep import Ensemble
from hwsweep.learn.members import _logistic_regression
from hwsweep.learn.protocols import Examples, strict
from hwsweep.learn.tabnet import TabNet
from hwsweep.learn.voting import MEMBERS, plain_vote, weighted_vote


def drifting(regions=6, sizes=8, repetitions=5):
    """All counters grow with the size, and only their ratios tell the regions apart."""
    region, size, _ = np.indices((regions, sizes, repetitions)).reshape(3, -1)
    generator = np.random.default_rng(0)
    logs = generator.normal(0, 0.5, (regions, 8))[region] + 0.4 * size[:, None]
    return np.exp(logs + generator.normal(0, 0.01, logs.shape)), region, size


def banded(regions=6, sizes=8, repetitions=5):
    """One counter has a narrow band for each region. The others tell only the known sizes apart."""
    region, size, _ = np.indices((regions, sizes, repetitions)).reshape(3, -1)
    generator = np.random.default_rng(0)
    band = 2.0 ** np.array([0, 0.1, 0.2, 5, 5.1, 5.2])[region]
    others = generator.lognormal(0, 1, (regions, sizes, 2))[region, size]
    return np.column_stack([band, others]), region, size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "suited"),
    [(drifting, ["logistic regression"]), (banded, ["random forest", "XGBoost"])],
)
def test_the_members_that_suit_the_data_get_most_of_the_weight(data, suited):
    rows, region, _ = data()
    weights = Ensemble().fit(rows, region).weights_
    assert sum(weights[name] for name in suited) > 0.6


@pytest.mark.slow
def test_on_unseen_sizes_it_makes_up_most_of_what_the_plain_vote_loses():
    rows, region, size = drifting()
    examples = Examples(rows, region, size.astype(str), (size < 4).astype(str))
    f1 = {name: each.f1 for name, each in strict(examples, Ensemble, 0).done.scores.items()}
    best = max(f1[name] for name in MEMBERS)
    assert best - f1["ensemble"] < (best - f1["plain vote"]) / 3


def test_few_rows_get_the_plain_vote():
    rows, region, _ = drifting(repetitions=1)
    model = Ensemble().fit(rows, region)
    assert model.weights_ == dict.fromkeys(MEMBERS, 0.25)
    np.testing.assert_array_equal(model.predict_proba(rows), model._votes(rows)["plain vote"])


@pytest.mark.parametrize("counts", [(1, 2, 120), (1, 1, 120)])
def test_a_class_of_one_row_or_of_equal_rows_is_still_learnt(counts):
    classes = np.repeat([0, 1, 2], counts)
    model = Ensemble().fit(np.eye(3)[classes], classes)
    assert sum(model.weights_.values()) == pytest.approx(1)
    assert model.predict(np.eye(3)).tolist() == [0, 1, 2]


def test_a_light_member_that_is_sure_does_not_outvote_the_forest():
    members = {name: np.array([[1.0, 0, 0]]) for name in MEMBERS}
    members["random forest"] = np.array([[0.25, 0.5, 0.25]])
    assert plain_vote(members).argmax() == 0
    assert weighted_vote(members, np.array([0.1, 0.7, 0.1, 0.1])).argmax() == 1


def test_the_linear_member_ignores_what_varies_within_the_classes():
    classes, size = np.indices((2, 20)).reshape(2, -1)
    # The second class was measured at larger sizes, which move both counters alike.
    rows = (0.3 * size + 2 * classes)[:, None] + np.outer(classes, [0, 1])
    model = _logistic_regression(rows.astype(np.float32), classes)
    assert model.predict([[10, 10], [-1, 0]]).tolist() == [0, 1]


def test_tabnet_takes_a_counter_beyond_its_range_as_at_the_edge():
    classes = np.arange(20) % 2
    model = TabNet(0, 5).fit(np.eye(2, dtype=np.float32)[classes], classes)
    edge, beyond = model.predict_proba(np.array([[1, 0], [8, -8]], np.float32))
    np.testing.assert_allclose(edge, beyond)
