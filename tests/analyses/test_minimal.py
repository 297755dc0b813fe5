"""The minimal counter set, on SYNTHETIC signatures and sweeps."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import multivariate_t
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from hwsweep import MinimalCounterSet
from hwsweep.analyses.checkpoints import load_model
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.learn.subsets import gaussians
from hwsweep.learn.subsets.rows import even_sample
from hwsweep.learn.subsets.search import SubsetSearch
from testbed.capabilities import needs
from testbed.reports import numbers, report_of
from testbed.studies import StudyFolder, on_grid

CYCLES, INSTRUCTIONS = "PAPI_TOT_CYC", "PAPI_TOT_INS"
LOADS, STORES, MISSES, LEAK = "PAPI_LD_INS", "PAPI_SR_INS", "<b>misses</b>", "PAPI_TLB_DM"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("hwsweep.learn.subsets.search._CURVE_SIZES", 3)
    monkeypatch.setattr("hwsweep.learn.subsets.identifying._FEWEST_TREES", 5)
    monkeypatch.setattr("hwsweep.learn.subsets.identifying._FOLDS", 3)
    monkeypatch.setattr("hwsweep.learn.subsets.tuning._TREES", 4)
    monkeypatch.setattr("hwsweep.learn.subsets.tuning._FOLDS", 2)
    monkeypatch.setattr("hwsweep.analyses.minimal.identifying._TREES", 5)
    monkeypatch.setattr(SubsetSearch, "FINALISTS", 3)

    def small(**keywords):
        return ExtraTreesRegressor(**keywords | {"n_estimators": 10})

    monkeypatch.setattr("hwsweep.learn.advisors.ExtraTreesRegressor", small)


def signatures(count=160):
    """Four classes that take both `high` and `low` to tell apart, among useless columns."""
    generator, classes = np.random.default_rng(0), np.arange(count) % 4
    noise = generator.lognormal(0, 0.1, (3, count))
    high, low = 10.0 ** (classes // 2) * noise[0], 1e-9 * (classes % 2) * noise[1]
    columns = {"constant": 1.0, "high": high, "null": np.nan, "noise": noise[2], "low": low}
    table = pd.DataFrame(columns | {"copy": high})
    table.loc[::7, "noise"] = np.nan
    return table, np.array(["copy", "gemm", "atax", "sum"])[classes]


def test_it_finds_the_two_that_matter_in_a_pipeline():
    rows, labels = signatures()
    labels[0] = "once"
    pipeline = make_pipeline(clone(MinimalCounterSet(tolerance=0.02)), LogisticRegression())
    selector = pipeline.fit(rows, labels)[0]
    assert selector.get_feature_names_out().tolist() == ["high", "low"]
    np.testing.assert_array_equal(selector.transform(rows), rows[["high", "low"]])
    assert selector.curve_["score"][1] < 0.7 < 0.97 < selector.curve_["score"][2] == selector.score_
    assert selector.curve_["counters"][2] == ["high", "low"]


@pytest.mark.parametrize(("keys", "size"), [({"n_counters": 5}, 5), ({"tolerance": 0.9}, 1)])
def test_the_size_can_be_fixed_or_traded(keys, size):
    rows, labels = signatures(40)
    assert MinimalCounterSet(**keys).fit_transform(rows.to_numpy(), labels).shape == (40, size)


def test_with_groups_a_counter_that_only_memorises_is_not_selected():
    generator, (group, label, _) = np.random.default_rng(0), np.indices((6, 3, 10)).reshape(3, -1)
    rows = np.column_stack(
        [generator.random((6, 3))[group, label], 5 + label + generator.normal(0, 0.4, len(label))]
    )
    selector = MinimalCounterSet(n_counters=1)
    assert selector.fit(rows, label).get_support().tolist() == [True, False]
    assert selector.fit(rows, label, groups=group).get_support().tolist() == [False, True]


@pytest.mark.parametrize(
    ("keys", "groups", "message"),
    [
        ({"n_counters": 7}, None, "X has 6"),
        ({"tolerance": np.nan}, None, "from 0 to 1"),
        ({}, [1, 2], "each of the 8 rows"),
        ({}, list("abcdabcd"), "no class lies in two groups"),
    ],
)
def test_bad_input_is_named(keys, groups, message):
    with pytest.raises(ValueError, match=message):
        MinimalCounterSet(**keys).fit(*signatures(8), groups=groups)


@pytest.mark.slow
def test_it_loads_no_torch():
    code = "import sys, hwsweep; hwsweep.MinimalCounterSet; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_row_cap_keeps_rare_classes_and_groups():
    classes, groups = np.repeat([0, 0, 1], [900, 10, 3]), np.repeat([0, 1, 0], [900, 10, 3])
    sample = even_sample(classes, groups, 23, seed=0)
    assert np.bincount(2 * classes[sample] + groups[sample]).tolist() == [10, 10, 3]


def test_the_guide_is_a_student_density_per_class(monkeypatch):
    monkeypatch.setattr(gaussians, "_SHRINKAGE", 0)
    generator, classes = np.random.default_rng(0), np.arange(9000) % 3
    mixing = generator.normal(0, 0.3, (3, 4, 4)) + np.eye(4)
    rows = np.einsum("ri,rij->rj", generator.normal(size=(9000, 4)), mixing[classes])
    rows = (rows + classes[:, None]).astype(np.float32)
    densities = gaussians.ClassDensities(rows, classes)
    found = densities.truth_probabilities(rows[:30], classes[:30], [0, 1, 2], [3])
    own = [rows[classes == each] for each in range(3)]
    pdf = np.array([multivariate_t(r.mean(axis=0), np.cov(r.T), df=4).pdf(rows[:30]) for r in own])
    np.testing.assert_allclose(found[:, 0], (pdf / pdf.sum(0))[classes[:30], range(30)], atol=0.01)


class Counting(SubsetSearch):
    """A set scores the worth of its columns, up to 1."""

    def __init__(self, worth):
        super().__init__(np.random.default_rng(0).random((5, len(worth))), ())
        self.worth = np.array(worth)

    def _guide(self, chosen, candidates):
        return self.worth[chosen].sum() + self.worth[candidates]

    def _score_and_merit(self, columns):
        return (min(1, self.worth[columns].sum()),) * 2


def test_a_set_in_one_group_is_preferred_only_within_the_tolerance():
    search = Counting([0.6, 0.4, 0.3, 0.1, 0.2])
    assert search.select(0.01).chosen.columns == (0, 1)
    assert search.select(0.01, preferred=[(0, 2, 3), (1, 4)]).chosen.columns == (0, 2, 3)
    assert search.select(0.01, preferred=[(0, 2), (1, 3, 4)]).chosen.columns == (0, 1)
    assert search.select(0.01, 2, preferred=[(0, 2, 3), (1, 4)]).chosen.columns == (0, 1)


def test_where_every_counter_is_needed_all_are_chosen():
    assert len(Counting([0.05] * 20).select(0.01).chosen.columns) == 20


def sweep_rows(sizes):
    """Loads and stores name the region, in different groups. Misses show who wants `dynamic`.

    The leak names the region by itself, but only at size 3. Loads of 0.77 mark the NAS region.
    """
    generator = np.random.default_rng(0)
    regions = {
        "stream/copy": (0.1, 0.1, False),
        "stream/sum": (0.1, 0.3, True),
        "polybench/gemm": (0.3, 0.3, False),
        "polybench/2mm": (0.3, 0.1, True),
        "nas/cg": (0.77, 0.1, True),
    }
    for number, (region, (loads, stores, uneven)) in enumerate(regions.items()):
        for size, schedule, n in itertools.product(sizes, ("static", "dynamic"), range(4)):
            row = {"region": region, "size": size, "threads": 2, "schedule": schedule}
            row |= {"repetition": n, "time_s": 1 if uneven == (schedule == "dynamic") else 2}
            noise = 1e9 * generator.uniform(0.999, 1.001, 3)
            leak = 1e6 * (10 + number if size == 3 else generator.random())
            row |= {CYCLES: 1e9, INSTRUCTIONS: 2e9}
            yield row | {"group": 0, LOADS: loads * noise[0], LEAK: leak}
            yield row | {"group": 1, STORES: stores * noise[1]}
            yield row | {"group": 2, MISSES: (0.02 if uneven else 0.001) * noise[2]}


class Recorder(LogisticRegression):
    """In place of the ensemble, whose libraries take longer to load than these tests to run."""

    def fit(self, rows, labels):
        self.seen_ = np.asarray(rows)
        return super().fit(rows, labels)


def chosen_for(root, rows, monkeypatch):
    monkeypatch.setattr(
        "hwsweep.analyses.minimal.identifying.ensemble_maker", lambda *_: lambda: Recorder(C=1e6)
    )
    study = StudyFolder(root)
    rows.to_csv(root / "rows.csv", index=False)
    entry = {"files": "rows.csv", "platform": "made-up"}
    study.set(platforms={}, imports=[entry], objective="time").build_imports()
    return study, study.analyse("minimal", "made-up")


def section(study):
    return report_of(study, "counters", "counters_for_tuning", "minimal")


@pytest.mark.slow
def test_a_counter_that_gives_the_label_away_only_in_test_rows_is_not_selected(
    tmp_path, monkeypatch
):
    rows = pd.DataFrame(sweep_rows([1, 2, 3])).query("group < 2")
    rows = rows[rows["schedule"] == "static"].drop(columns=[MISSES, INSTRUCTIONS])
    searched, original = [], SubsetSearch.__init__

    def spy(self, given, always):
        searched.append(given)
        original(self, given, always)

    monkeypatch.setattr(SubsetSearch, "__init__", spy)
    study, card = chosen_for(tmp_path, rows, monkeypatch)
    # The columns are loads, stores and the leak. First comes the final search, then each fold's.
    assert [each[:, 2].max() > 0.005 for each in searched] == [True, True, True, False]
    assert max(each[:, 0].max() for each in searched) < 0.5, "a NAS row reached a search"
    assert card["strict"]["folds"][2] == {"held_out": "3", "counters": [LOADS, STORES]}
    assert card["strict"]["ensemble"]["f1"] == 1
    assert (card["events"], card["groups"]) == ([CYCLES, LOADS, STORES], 2)
    model = load_model(study.results / "models/made-up/minimal", "papi", [LOADS, STORES])
    assert model.seen_[:, 0].max() < 0.5, "a NAS row reached the fit"


def test_a_search_that_saw_those_rows_would_take_it():
    rows = pd.DataFrame(sweep_rows([3])).groupby(["region", "schedule", "repetition"]).first()
    selector = MinimalCounterSet().fit(rows[[LOADS, STORES, LEAK]], rows.index.codes[0])
    assert selector.get_feature_names_out().tolist() == [LEAK]


@pytest.mark.slow
def test_tuning_takes_the_counter_that_carries_over_to_new_families(tmp_path, monkeypatch):
    rows = pd.DataFrame(sweep_rows([1]))
    twins = rows.assign(region=rows["region"].replace({"stream/copy": "a", "stream/sum": "b"}))
    study, card = chosen_for(tmp_path, pd.concat([rows, twins.query("region < 'c'")]), monkeypatch)
    tuning = card["tuning"]
    assert (tuning["events"], tuning["groups"]) == ([CYCLES, INSTRUCTIONS, MISSES], 1)
    assert len(tuning["strict"]["folds"]) == 4
    assert tuning["strict"]["regret_model"]["chosen"] < 1.05 < 1.3 < tuning["strict"]["best_fixed"]
    written = (study.results / "models/made-up/minimal/tuning/events.yaml").read_text()
    assert yaml.safe_load(written) == {"events": tuning["events"]}

    page = section(study)
    curve, model = numbers(study, "counters_for_tuning-made-up"), tuning["strict"]["regret_model"]
    at_chosen = curve.loc[curve["counters"] == curve["chosen_size"]].iloc[0]
    # The curve, the mark on it, the finding and the table all give the saved model's regrets.
    assert (
        at_chosen["regret"] == at_chosen["on_chosen_sets"] == pytest.approx(model["chosen"], 1e-5)
    )
    assert at_chosen["all_counters"] == pytest.approx(model["all_counters"], 1e-5)
    assert f"regret model, the chosen sets {model['chosen']:.2f}×" in page.text
    assert f"collect 2 counters: {INSTRUCTIONS} and {MISSES}" in page.text
    assert f"The regret is {model['chosen']:.2f}× with a few counters" in page.text
    assert written.strip() in page.text
    assert f"{MISSES}, divided by" in page.text.replace(" ,", ",")


def test_too_little_data_gives_a_statement_and_no_score(tmp_path, monkeypatch):
    rows = pd.DataFrame(sweep_rows([1])).query("schedule == 'static' and group == 0")
    study, card = chosen_for(tmp_path, pd.concat([rows, rows]), monkeypatch)
    assert list(card["strict"]) == ["unavailable"]
    assert card["strict"]["unavailable"] in section(study).text


@pytest.mark.slow
@needs("papi")
def test_a_study_given_the_line_collects_only_that_set(study):
    events = ["perf::TASK-CLOCK", "perf::PAGE-FAULTS", "perf::CS"]
    study.set(counters="papi", groups=[[event] for event in events]).collect()
    study.build_dataset()
    found = CounterGroups.of(study.open(), "local").describe(events[:2])
    assert found.groups == 2

    earlier = len(study.rows())
    del study.platform["groups"]
    study.config["platforms"] = {"few": study.platform}
    rows = on_grid(study.set(**yaml.safe_load(found.config)).collect())
    new = rows[rows["platform"] == "few"].dropna(axis=1, how="all")
    assert {name for name in new if "counter." in name} == {f"counter.{e}" for e in events[:2]}
    assert new["group"].nunique() == 1
    assert (study.rows()["platform"] == "local").sum() == earlier
