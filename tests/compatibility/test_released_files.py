"""What users hold from release 0.1.0 still opens. released-0.1/README.md says how it was made."""

import json
import pickle
import platform
import shutil
import subprocess
import tarfile
from dataclasses import replace
from importlib import import_module, metadata

import numpy as np
import pandas as pd
import pytest
import yaml
from pandas.testing import assert_frame_equal

import hwsweep
from hwsweep.analyses.cards import read_result
from hwsweep.analyses.registry import ANALYSES
from hwsweep.commands.reproduce import reproduce
from hwsweep.errors import HwsweepError
from hwsweep.formats.export.bundle import seal
from hwsweep.publish.figure_kinds import ANALYSIS_SECTIONS, KINDS
from testbed.capabilities import needs
from testbed.studies import CHECKOUT, PARAMETERS, StudyFolder
from testbed.studies import hwsweep as command

# Two regions, two sizes; four timed and one simulated for each of two teams, and four by default.
ROWS = 2 * 2 * (2 * (4 + 1) + 4)
# A pickle finds a class by its module and name.
PICKLED = {
    "advisors": ["BestFixed", "RegretModel"],
    "classifiers": ["ByResemblance", "RegionClassifiers", "_Classifier"],
    "ensemble": ["Ensemble"],
    "likeness": ["Likeness"],
    "offload": ["OffloadModel"],
    "roofline": ["Ceilings", "Roofline"],
    "scaling": ["CounterScaler"],
    "search_history": ["History"],
    "search_space": ["Parameter", "SearchSpace"],
    "selection": ["MinimalCounterSet"],
    "surrogate": ["Surrogate"],
    "tabnet": ["TabNet"],
    "tuner": ["Tuner"],
}
runs_the_solver = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="built for x86-64 Linux"
)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(CHECKOUT / "tests/released-0.1/files.tar.xz") as archive:
        for member in (each for each in archive if each.isfile()):
            (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
            path.chmod(member.mode)
    return folder


@pytest.fixture
def same_libraries(released):
    """`load_model` refuses a model of other releases of these."""
    trained_with = read_json(released / "models/identify/card.json")["versions"]
    installed = {each.name: each.version for each in metadata.distributions()}
    for name in ("scikit-learn", "xgboost-cpu", "pytorch-tabnet"):
        if installed.get(name, "").split(".")[:2] != trained_with[name].split(".")[:2]:
            pytest.skip(f"the models were trained with {name} {trained_with[name]}")


def read_json(path):
    return json.loads(path.read_text())


def succeeding(*words, **options):
    done = command(*words, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def stored_rows(study):
    return pd.concat(map(pd.read_parquet, (study / "results/store").rglob("*.parquet")))


def assert_same_executions(found, stored):
    key = ["region", "size", *PARAMETERS, "group", "repetition"]
    values = ["time_s", *stored.filter(like="counter.")]

    def ordered(rows):
        rows = rows.astype(dict.fromkeys(key, str) | dict.fromkeys(values, float))
        return rows.sort_values(key)[[*key, *values]].reset_index(drop=True)

    assert len(stored) == ROWS
    assert_frame_equal(ordered(found), ordered(stored), atol=0, rtol=1e-9)


@pytest.mark.slow
def test_a_store_is_complete_and_gives_every_row(released, tmp_path):
    study = StudyFolder(tmp_path / "study")
    shutil.copytree(released / "study/results", study.results)
    study.config = yaml.safe_load((released / "study/config/config.yaml").read_text())
    study.platform = study.config["platforms"]["local"]
    study.set(frozen=True)
    status = succeeding("status", "-C", study.root).stdout
    lines = [line.split() for line in status.splitlines()]
    for region in study.platform["regions"]:
        # Sizes done, running, queued, failed and missing; and executions.
        assert [region, "2", "0", "0", "0", "0", str(ROWS // 2)] in lines
    study.run("dataset")
    labels = pd.read_csv(released / "study/labels.csv")
    found = pd.read_csv(study.results / "dataset/local/labels.csv")
    assert study.read_json("dataset/local/dataset.json")["quality"]["rows"] == {"kept": ROWS}
    assert_frame_equal(found[labels.columns], labels)
    succeeding("export", "-C", study.root, "-o", tmp_path / "export")
    exported = pd.read_csv(tmp_path / "export/local/executions.csv")
    assert_same_executions(exported, stored_rows(released / "study"))


def test_an_export_is_imported_whole(released, tmp_path):
    succeeding("import", released / "export", "-o", tmp_path / "rows.parquet")
    rows = pd.read_parquet(tmp_path / "rows.parquet")
    assert_same_executions(rows, stored_rows(released / "study"))


@pytest.mark.slow
def test_an_export_is_reproduced(released, tmp_path):
    done = succeeding("reproduce", released / "export", "-o", tmp_path / "again")
    assert "All 16 figures and tables" in done.stdout
    figures = sorted((released / "export/_figures").glob("*.csv"))
    assert len(figures) == 12
    for path in figures:
        assert (tmp_path / "again/results/figures" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_an_export_is_reproduced_by_a_version_with_more_analyses_and_figures(
    released, tmp_path, monkeypatch, caplog
):
    monkeypatch.setitem(ANALYSES, "later", replace(ANALYSES["ladder"], name="later"))
    section = replace(ANALYSIS_SECTIONS["ladder"], anchor="later", title="A later section")
    monkeypatch.setitem(ANALYSIS_SECTIONS, "later", section)
    for name, like, analysis in (("of_later", "ladder", "later"), ("of_times", "time", None)):
        kind = KINDS[like]._replace(spec=replace(KINDS[like].spec, name=name), analysis=analysis)
        monkeypatch.setitem(KINDS, name, kind)
    with caplog.at_level("INFO"):
        assert "All 16 figures" in reproduce(released / "export", tmp_path / "again", retrain=False)
    assert "older than model-results/local/later" in caplog.text
    results = tmp_path / "again/results"
    assert (results / "figures/of_times-local.csv").exists()
    assert "of_later" not in (results / "figures/index.json").read_text()
    assert section.title not in (results / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("_study/model-results/local/ladder/ladder.json", "lacks the results in .*/local/ladder"),
        ("_figures/time-local.csv", "1 of 16 figures .* time-local.csv"),
    ],
)
def test_an_export_that_lost_a_file_is_not_taken_for_an_older_one(
    released, tmp_path, lost, message
):
    copy = shutil.copytree(released / "export", tmp_path / "export")
    for name in (lost, "SHA256SUMS"):
        (copy / name).unlink()
    seal(copy, read_json(copy / "provenance.json"))
    with pytest.raises(HwsweepError, match=message):
        reproduce(copy, tmp_path / "again", retrain=False)


def test_a_result_is_read_whole_and_not_with_a_key_renamed(released, tmp_path):
    paths = list(released.glob("export/*/model-results/**/*.json"))
    assert len(paths) > 4
    for path in paths:
        name = path.parts[path.parts.index("model-results") + 2]
        kind, stored = ANALYSES[name].result.load(), read_json(path)
        written = json.dumps(read_result(path, kind).as_json(), sort_keys=True)
        assert written == json.dumps(stored, sort_keys=True)
        for key in stored:
            renamed = {k + "s" * (k == key): value for k, value in stored.items()}
            (tmp_path / "renamed.json").write_text(json.dumps(renamed))
            with pytest.raises(HwsweepError, match=r"renamed\.json is damaged"):
                read_result(tmp_path / "renamed.json", kind)


@pytest.mark.parametrize("module", PICKLED)
def test_pickled_classes_are_where_they_were(module):
    found = vars(import_module(f"hwsweep.learn.{module}"))
    assert [name for name in PICKLED[module] if not isinstance(found.get(name), type)] == []


@pytest.mark.usefixtures("same_libraries")
class TestModels:
    @pytest.fixture
    def opened(self, released):
        folder = released / "models"
        signatures = pd.read_parquet(folder / "signatures.parquet")
        expected = read_json(folder / "expected.json")
        return lambda name: (hwsweep.load_model(folder / name), signatures, expected[name])

    @pytest.fixture
    def unpickled(self, released):
        folder = released / "objects"
        expected = read_json(folder / "expected.json")
        return lambda name: (pickle.loads((folder / f"{name}.pkl").read_bytes()), expected)

    @pytest.mark.parametrize("name", ["identify", "minimal"])
    def test_identifying_models_predict_the_same(self, opened, name):
        model, signatures, expected = opened(name)
        rows = signatures[model.feature_names_in_]
        assert isinstance(model, hwsweep.Ensemble)
        assert model.predict(rows).tolist() == expected["regions"]
        np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-4)

    @pytest.mark.parametrize("name", ["tune", "settings/stream/copy", "settings/custom/collatz"])
    def test_tuning_models_give_the_same_settings(self, opened, name):
        model, signatures, expected = opened(name)
        assert model.predict(signatures).to_dict("list") == expected

    @pytest.mark.parametrize("objective", ["time", "pi"])
    def test_the_advisor_predicts_the_same(self, opened, objective):
        models, signatures, expected = opened("minimal/advisor")
        model, expected = models[objective], expected[objective]
        assert model.predict(signatures).to_dict("list") == expected["settings"]
        np.testing.assert_allclose(model.predict_log_regret(signatures), expected["log_regret"])

    def test_a_pickled_ensemble_predicts_the_same(self, unpickled):
        model, expected = unpickled("Ensemble")
        found = model.predict_proba(pd.DataFrame(expected["rows"]))
        np.testing.assert_allclose(found, expected["probabilities"], atol=1e-4)

    def test_a_pickled_counter_set_selects_the_same(self, unpickled):
        model, expected = unpickled("MinimalCounterSet")
        rows = pd.DataFrame(expected["rows"])
        assert isinstance(model, hwsweep.MinimalCounterSet)
        np.testing.assert_array_equal(model.transform(rows), rows[expected["selected"]])

    def test_an_offload_model_predicts_the_same(self, unpickled):
        models, expected = unpickled("offload")
        found = models["float"].gpu_s(pd.DataFrame(expected["cases"]))
        np.testing.assert_allclose(found, expected["gpu_s"])

    @pytest.mark.slow
    @needs("compiler", "valgrind", "two cores")
    @runs_the_solver
    def test_the_advisor_gives_the_advice_that_it_gave(self, released, study, solver):
        folder = study.results / "models/simulated/minimal/advisor"
        shutil.copytree(released / "advice/advisor", folder)
        solver("-C", study.set(platforms={}, imports="*.csv").root, "--json", "new.json")
        (old,), (new,) = (solver.read(name)["regions"] for name in ("advice.json", "new.json"))
        assert (new["advice"], new["clauses"]) == (old["advice"], old["clauses"])


def test_a_pickled_tuner_keeps_its_results_and_goes_on(released):
    tuner = pickle.loads((released / "objects/Tuner.pkl").read_bytes())
    expected = read_json(released / "objects/expected.json")
    assert isinstance(tuner, hwsweep.Tuner)
    assert (list(tuner.best), tuner.remaining) == (expected["best"], expected["remaining"])
    later = []
    while tuner.remaining:
        later.append(tuner.ask())
        tuner.tell(later[-1], expected["best"][1] + len(later))
    assert len({json.dumps(each) for each in later}) == expected["remaining"]
    assert all(configuration in later for configuration, _ in expected["asked"])
    assert list(tuner.best) == expected["best"]


class Solver:
    """A copy of the program that was advised on, which prints its team's size."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *options):
        env = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        env["XDG_CACHE_HOME"] = str(self.folder / "cache")
        words = ("advise", "--any-cpu", *options, "--", "./solver")
        return succeeding(*words, cwd=self.folder, env=env)

    def read(self, name):
        return read_json(self.folder / name)


@pytest.fixture
def solver(released, tmp_path):
    return Solver(shutil.copytree(released / "advice", tmp_path / "advice"))


@needs("compiler")
@runs_the_solver
def test_saved_advice_is_applied(solver):
    assert solver.read("advice.json")["format_version"] == 1
    done = solver("--apply", "advice.json")
    assert done.stdout == "team 1\n"
    assert "The settings of small are held back" in done.stderr
