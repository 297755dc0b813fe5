"""What the tuning models take from ties and from weak evidence, on SYNTHETIC sweeps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hwsweep.learn.advisors import BestFixed, RegretModel
from hwsweep.learn.classifiers import RegionClassifiers
from hwsweep.learn.regret import Trial, judged, tried_on
from hwsweep.learn.results import FIXED, FIXED_ORDER
from hwsweep.learn.sweeps import Sweeps
from hwsweep.learn.ties import labels_to_learn, labels_to_score

SETTINGS = pd.DataFrame({"threads": ["1", "1", "8", "8"], "schedule": ["dynamic", "static"] * 2})


def sweeps_of(regret, feature, kin=None, settings=SETTINGS):
    regret, names = np.array(regret, float), np.arange(len(regret)).astype(str)
    kin = names if kin is None else kin
    shards = pd.DataFrame({"region": names, "size": "", "fold": kin, "kin": kin})
    shards = shards.assign(label=regret.argmin(axis=1), default=np.nan, all_cores=np.nan)
    features, shard = pd.DataFrame({"x": feature}), np.arange(len(regret))
    return Sweeps(features, shard, shards, settings, regret, regret <= 1.05, ("schedule",))


def test_a_chance_winner_is_learnt_only_under_the_published_protocol():
    sweeps = sweeps_of([[8, 8, 1, 1.01], [8, 8, 1.04, 1]] * 4, feature=[1, 2] * 4)
    assert set(labels_to_learn(sweeps.as_published(), "schedule")[0]) == {"dynamic", "static"}
    assert not labels_to_score(sweeps, "schedule")[1].any()
    # Without a `make`, any fit would fail.
    for model in (RegionClassifiers(sweeps, make=None), RegretModel(sweeps, 0, alone=True)):
        assert set(model.predict(sweeps.features)["schedule"]) == {"static"}
    published = RegretModel(sweeps.as_published(), 0, alone=True)
    assert published.predict(sweeps.features)["schedule"].nunique() == 2


def test_one_thread_has_no_best_schedule():
    sweeps = sweeps_of([[1, 1.2, 8, 8], [1.5, 1, 8, 8]] * 4, feature=[1, 2] * 4)
    assert not labels_to_learn(sweeps, "schedule")[1].any()
    for model in (RegionClassifiers(sweeps, make=None), RegretModel(sweeps, 0, alone=True)):
        assert set(model.advise(sweeps.features).setting) == {1}
    scores = judged([Trial.of(sweeps, {}, sweeps)], 0).parameters
    assert (scores["schedule"].undecided, scores["threads"].constant) == (1, "1")


def families(is_telling):
    """Eight families of four regions. Two want one thread, and the others lose much by it."""
    generator, kin = np.random.default_rng(0), np.repeat(range(8), 4)
    is_serial = np.isin(kin, (2, 5))
    feature = (10 * is_serial if is_telling else kin) + generator.uniform(1, 1.1, len(kin))
    return sweeps_of(np.where(is_serial[:, None], [1, 1, 2, 2], [4, 4, 1, 1]), feature, kin)


@pytest.mark.slow
@pytest.mark.parametrize("is_telling", [False, True])
def test_the_model_departs_from_the_fixed_setting_only_where_that_holds_up(is_telling):
    def train(training):
        alone = RegretModel(training, 0, alone=True, trees=20)
        return {"model": RegretModel(training, 0, trees=20), "alone": alone}

    sweeps = families(is_telling)
    regret = judged(tried_on("", sweeps, sweeps.strict_splits(), train), 0).regret
    fixed = regret[FIXED].mean
    assert fixed == pytest.approx(2**0.25)
    assert regret["alone"].mean == 1 if is_telling else regret["alone"].mean > 1.1 * fixed
    assert regret["model"].mean == pytest.approx(1 if is_telling else fixed)


def test_regions_of_one_family_show_nothing_of_another():
    sweeps = families(is_telling=True)
    sweeps = replace(sweeps, shards=sweeps.shards.assign(kin="one"))
    advice = RegretModel(sweeps, 0, trees=4).advise(sweeps.features).setting
    assert set(advice) == {BestFixed(sweeps).setting}


def test_regret_after_tries_by_hand():
    # Setting 1 is nearly as good as 0 on the whole, and adds nothing to it.
    regret = [[1, 1.1, 9, 9, 9, 9]] * 3 + [[2, 2.2, 9, 9, 9, 1], [3, 3.3, 9, 9, 1, 9]]
    settings = pd.DataFrame({"tile": list("abcdef")})
    training = sweeps_of(regret, range(5), settings=settings)
    test = sweeps_of([[8, 8, 2, 1, 4, 6]], [0], settings=settings)
    assert BestFixed(training).order.tolist() == [0, 4, 5, 1, 2]
    tries = judged([Trial.of(training, {}, test)], 0).tries
    assert tries == {FIXED_ORDER: pytest.approx({"1": 8, "3": 4, "5": 2})}


def test_a_model_s_later_tries_suit_the_signature():
    # Two kinds of region, each with a second best setting of its own.
    regret = [[1, 2, 9, 9]] * 3 + [[2, 1, 9, 9]] + [[9, 9, 1, 2]] * 3 + [[9, 9, 2, 1]]
    sweeps = sweeps_of(regret, [1] * 4 + [2] * 4, settings=pd.DataFrame({"tile": list("abcd")}))
    order = RegretModel(sweeps, 0, alone=True, trees=4).to_try(pd.DataFrame({"x": [1, 2]}))
    assert order[:, :2].tolist() == [[0, 1], [2, 3]]
