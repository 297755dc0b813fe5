"""The tuning models and their jobs, on SYNTHETIC sweeps."""

import hashlib
import itertools
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hwsweep
from hwsweep.analyses.job import Job
from hwsweep.analyses.planning import remove_unplanned
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.errors import HwsweepError
from hwsweep.files import write_json
from hwsweep.jobs.folders import building, stamp
from hwsweep.learn.advisors import Advice, BestFixed, RegretModel
from hwsweep.learn.classifiers import RegionClassifiers
from hwsweep.learn.regret import Trial, judged, published, tried_on
from hwsweep.learn.results import ALL_CORES, DEFAULT, FIXED, HINDSIGHT
from hwsweep.learn.scaling import CounterScaler
from hwsweep.learn.sweeps import Sweeps
from hwsweep.regions.catalog import family
from testbed.reports import report_of
from testbed.studies import StudyFolder

# Loads per cycle that only the NAS region has.
NAS_LOADS = 0.777
# Each region's loads per cycle, and whether its iterations differ in cost.
REGIONS = {
    "gemm": (0.1, False),
    "2mm": (0.12, False),
    "<b>primes</b>": (0.3, True),
    "collatz": (0.33, True),
    "atax": (0.14, False),
    "nas/spmv": (NAS_LOADS, True),
}


def openmp_rows():
    """Uneven regions want the dynamic schedule. All want 4 threads, and atax 1 when it is small."""
    generator = np.random.default_rng(0)
    grid = itertools.product(REGIONS, (10, 1000), (1, 4), ("static", "dynamic"), range(3))
    for region, size, threads, schedule, repetition in grid:
        loads, uneven = REGIONS[region]
        start_up = 50 * threads if region == "atax" else 0
        time_s = (size / threads + start_up) * (1 if uneven == (schedule == "dynamic") else 2) / 1e3
        cycles = 1e9 * time_s * threads
        yield {
            **{"region": region, "size": size, "nthreads": threads, "schedule": schedule},
            **{"repetition": repetition, "time_s": time_s, "PAPI_TOT_CYC": cycles},
            "PAPI_TOT_INS": 1e5 * size,
            "PAPI_LD_INS": loads * cycles,
            "PAPI_BR_MSP": cycles * (0.02 if uneven else 0.001) * generator.uniform(0.9, 1.1),
        }


def imported(root, rows, parameters):
    study = StudyFolder(root)
    pd.DataFrame(rows).to_csv(root / "rows.csv", index=False)
    entry = {"files": "rows.csv", "platform": "made-up", "columns": {"param": parameters}}
    models = {"cross_validation": False}
    study.set(platforms={}, imports=[entry], objective="time", models=models).build_imports()
    return study


def train(study, stages):
    opened = study.open()
    for analysis in (each for each in ANALYSES.values() if each.name in stages):
        for given in analysis.jobs(Platforms(opened), "made-up").values():
            Job(opened, analysis.name, *given).run()


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    study = imported(tmp_path_factory.mktemp("tuned"), openmp_rows(), ["nthreads", "schedule"])
    study.seen = {"fit": [], "transform": []}
    with pytest.MonkeyPatch.context() as patch:
        # Every model of counters scales them first.
        for method, rows in study.seen.items():
            original = getattr(CounterScaler, method)

            def spy(self, given, original=original, rows=rows):
                rows.append(np.isclose(given, NAS_LOADS).any())
                return original(self, given)

            patch.setattr(CounterScaler, method, spy)
        train(study, ("identify", "minimal", "settings", "tune"))
    return study


def section(study):
    return report_of(study, "regret", "regrets")


@pytest.mark.slow
def test_no_nas_row_reaches_a_fit(tuned):
    assert len(tuned.seen["fit"]) > 10 and not any(tuned.seen["fit"])
    assert any(tuned.seen["transform"])
    card = tuned.read_json("models/made-up/tune/card.json")
    assert {each["region"] for each in card["protocols"]["validation"]["shards"]} == {"nas/spmv"}
    assert "nas/spmv" not in card["regions"]


@pytest.mark.slow
def test_unseen_regions_get_the_settings_of_their_kind(tuned):
    card = tuned.read_json("models/made-up/tune/card.json")
    assert card["families"]["matrix products"] in (["gemm", "2mm"], ["2mm", "gemm"])
    assert card["features"][-2:] == ["param.threads", "log_instructions"]
    strict = card["protocols"]["strict"]
    for name in ("classifiers", "regret model"):
        assert strict["regret"][name]["mean"] < 0.9 * strict["regret"][FIXED]["mean"]
        assert card["protocols"]["validation"]["regret"][name]["mean"] < 1.1
    assert strict["parameters"]["chunk"] == {"constant": "0"}
    assert len(strict["parameters"]["schedule"]["scores"]) == 8
    threads = card["published_classifiers"]["parameters"]["threads"]
    assert (threads["regions"], threads["of"]) == (1, 5)


@pytest.mark.slow
def test_one_quantity_has_one_value_and_one_interval_wherever_it_stands(tuned):
    card = tuned.read_json("models/made-up/tune/card.json")
    strict, published = (card["protocols"][name]["regret"] for name in ("strict", "published"))
    low, high = strict[HINDSIGHT]["interval"]
    assert low < high
    for same in (published[HINDSIGHT], published[FIXED]):
        assert same["mean"] == pytest.approx(strict[HINDSIGHT]["mean"])
        assert same["interval"] == pytest.approx([low, high])
    assert card["published_classifiers"]["regret"][ALL_CORES]["interval"] == pytest.approx(
        strict[ALL_CORES]["interval"]
    )
    minimal = tuned.read_json("models/made-up/minimal/card.json")["tuning"]["strict"]
    assert minimal["all_counters"] == pytest.approx(strict["regret model"]["mean"])
    assert minimal["best_fixed"] == pytest.approx(strict[FIXED]["mean"])


@pytest.mark.slow
def test_a_saved_model_advises(tuned):
    model = hwsweep.load_model(tuned.results / "models/made-up/tune", counter_source="papi")
    with pytest.raises(ValueError, match=r"lack the columns counter\.PAPI_BR_MSP"):
        model.predict(pd.DataFrame({"instructions": [1]}))
    run = {"PAPI_TOT_INS": 0.1, "PAPI_LD_INS": 0.31, "PAPI_BR_MSP": 0.02}
    rows = pd.DataFrame([run], ["mine"]).add_prefix("counter.")
    advice = model.predict(rows.assign(**{"param.threads": 1, "instructions": 1e8}))
    assert advice.loc["mine", ["threads", "schedule"]].tolist() == [4, "dynamic"]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The pickle was opened.",)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "asked", "message"),
    [
        ({"model_sha256": "0"}, {}, "not the file that its card describes"),
        ({"format_version": 99}, {}, "newer hwsweep"),
        ({"counters": None}, {}, "damaged"),
        ({"versions": {"scikit-learn": "0.1"}}, {}, "scikit-learn 0.1"),
        ({}, {"counter_source": "simulated"}, "papi counters, and these are simulated"),
        ({}, {"counters": ["PAPI_TOT_INS", "PAPI_BR_MSP"]}, "needs the counters PAPI_LD_INS"),
        (None, {}, "without its card"),
    ],
)
def test_the_card_is_checked_before_the_pickle_is_opened(tuned, tmp_path, changes, asked, message):
    trap = pickle.dumps(Trap())
    (tmp_path / "model.pkl").write_bytes(trap)
    card = tuned.read_json("models/made-up/identify/card.json")
    card["model_sha256"] = hashlib.sha256(trap).hexdigest()
    if changes is not None:
        (tmp_path / "card.json").write_text(json.dumps(card | changes))
    with pytest.raises(HwsweepError, match=message):
        hwsweep.load_model(tmp_path, **asked)


@pytest.mark.slow
def test_the_report_shows_tuning_and_keeps_names_as_text(tuned):
    page = section(tuned)
    assert "chunk is constant: 0" in page.text and "Validation on the NAS regions" in page.text
    assert "<b>primes</b>" in page.text
    assert "<b>primes</b>" not in (tuned.results / "report.html").read_text()


@pytest.mark.slow
def test_too_little_data_gives_statements(tmp_path):
    rows = pd.DataFrame(openmp_rows()).query("size == 10 and repetition == 0 and nthreads == 1")
    study = imported(tmp_path, rows[rows["region"].isin(["gemm", "2mm"])], ["nthreads", "schedule"])
    train(study, ("identify", "minimal", "settings", "tune"))
    protocols = study.read_json("models/made-up/tune/card.json")["protocols"]
    assert [list(each) for each in protocols.values()] == [["unavailable"]] * 3
    assert "all are of one" in section(study).text


@pytest.mark.slow
def test_a_kernels_own_parameters_are_classified_unless_one_configuration_always_wins(tmp_path):
    def rows():
        grid = itertools.product(
            ("steady", "shifting"), (1, 2, 30, 40), (32, 256), (0, 1), range(2)
        )
        for region, size, block, padding, repetition in grid:
            best = 256 if size > 10 or region == "steady" else 32
            yield {
                **{"region": region, "size": size, "block": block, "padding": padding},
                **{"repetition": repetition, "elapsed_cycles_sm": 100, "l2_misses": size},
                "time_s": size * (1 if block == best else 3) * (2 - padding),
            }

    study = imported(tmp_path, rows(), ["block", "padding"])
    train(study, ("settings",))
    paths = sorted((study.results / "models/made-up/settings").rglob("card.json"))
    shifting, steady = (json.loads(path.read_text()) for path in paths)
    assert "ranked from other platforms" in steady["unavailable"]
    strict = shifting["protocols"]["strict"]
    assert strict["regret"][shifting["advice"]]["mean"] == pytest.approx(1)
    assert strict["regret"][FIXED]["mean"] == pytest.approx(3)
    assert strict["parameters"]["padding"] == {"constant": "1"}


@pytest.mark.slow
def test_sweeps_that_offer_no_choice_or_another_grid_are_left_out(tmp_path):
    rows = pd.DataFrame(openmp_rows())
    no_choice = rows.query("size == 10 and nthreads == 4 and schedule == 'static'").assign(size=7)
    rows.loc[rows["region"] == "nas/spmv", "nthreads"] *= 2
    study = imported(tmp_path, pd.concat([rows, no_choice]), ["nthreads", "schedule"])
    data = TuningData(study.open(), "made-up")
    training = data.training()
    assert set(training.shards["size"]) == {"10", "1000"} and training.regret.shape == (10, 4)
    assert "not swept over the same" in data.openmp(["nas/spmv"], like=training).reason
    assert data.left_out.total() == 5 + 3


def test_models_that_the_config_no_longer_has_are_removed(study):
    study.set(counters="papi", regions=["stream/copy"], threads=[1, 2])
    models = study.results / "models/local"
    for name in ("settings/stream/copy", "settings/stream/sum", "minimal"):
        with building(stamp(models / name)):
            write_json(models / name / ("tuning/" * (name == "minimal") + "card.json"), {})
    write_json(models / "my copy/card.json", {})
    remove_unplanned(Platforms(study.open()))
    left = {path.parent.name for path in models.rglob("card.json")}
    assert left == {"copy", "tuning", "my copy"}


def sweeps_of(regret, labels=None, repetitions=1, default=np.nan):
    """Each shard is a region and a family of its own, with a signature that says nothing."""
    regret, generator = np.array(regret, float), np.random.default_rng(0)
    names = [f"r{number}" for number in range(len(regret))]
    labels = np.nanargmin(regret, axis=1) if labels is None else labels
    shards = pd.DataFrame({"region": names, "size": "", "fold": names, "label": labels})
    shards = shards.assign(kin=names, all_cores=np.nan)
    shard = np.repeat(range(len(regret)), repetitions)
    settings = pd.DataFrame({"a": ["0", "1", "0"], "b": ["0", "0", "1"]})
    features = pd.DataFrame(generator.random((len(regret), 3))[shard], columns=list("xyz"))
    return Sweeps(features, shard, shards.assign(default=default), settings, regret)


def test_regret_by_hand():
    sweeps = sweeps_of([[1, 2, 8], [4, 1, np.nan]], default=[3, 12])
    uneven = sweeps.only(np.array([0, 0, 0, 1]))
    trial = Trial.of(sweeps, {}, uneven)
    trial.advice["mine"] = Advice(np.array([0, 0, 2, 2]), trial.advice[FIXED].votes)
    regret = judged([trial], 0).regret
    assert BestFixed(sweeps).setting == 1
    assert regret[FIXED].mean == pytest.approx(2**0.5)
    assert regret[HINDSIGHT].worst == pytest.approx(2)
    assert regret[DEFAULT].mean == pytest.approx(6)
    # The first shard's three signatures give 2, and a failure counts as twice the worst, 8.
    assert regret["mine"].mean == pytest.approx(4)
    assert regret["mine"].untimed == 0.25


def test_a_combination_that_nobody_measured_is_never_advised():
    sweeps = sweeps_of([[2, 1, 2], [2, 2, 1]])
    model = RegionClassifiers(sweeps.only(np.array([0])), make=None)
    a, b = pd.DataFrame({"0": [0.4], "1": [0.6]}), pd.DataFrame({"0": [0.1], "1": [0.9]})
    advice = model._advice({"a": {"ensemble": a}, "b": {"ensemble": b}})
    assert (advice.setting.tolist(), advice.replaced.tolist()) == ([2], [True])


def test_with_labels_shuffled_between_families_only_the_published_protocol_scores():
    best = np.random.default_rng(1).integers(3, size=60)
    sweeps = sweeps_of(2 - np.eye(3)[best], repetitions=8)
    sweeps = replace(sweeps, shards=sweeps.shards.assign(fold=np.arange(60) % 3))

    def fit(training):
        return {"model": RegretModel(training, 0, alone=True)}

    assert published(sweeps, fit, 0, False).regret["model"].mean < 1.02
    strict = judged(tried_on("strict", sweeps, sweeps.strict_splits(), fit), 0)
    assert strict.regret["model"].mean == pytest.approx(2 ** (2 / 3), abs=0.15)


def test_like_regions_share_a_family():
    assert family("polybench/gemm") == family("polybench/3mm") != family("polybench/atax")
    assert family("stream/copy") == family("stream/triad") != family("user/mine")
