"""Tuning on SYNTHETIC imports with other people's settings, and why it may not be possible."""

import itertools

import numpy as np
import pandas as pd
import pytest

import hwsweep
from hwsweep.analyses import search, settings, tune
from hwsweep.analyses.job import Job
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.dataset.fastest import as_openmp
from hwsweep.engine.batch.needs import analysis_need
from testbed.openmp_imports import import_table
from testbed.reports import report_of

SCHEDULES = {"static": 1.5, "dynamic,8": 1, "dynamic, 64": 2}
PLACES = {"cores": 1, "<b>sockets</b>": 4}


def programs(names=("<u>a", "b", "c"), threads="OMP_NUM_THREADS"):
    """Each runs best on 8 threads with dynamic,8 on cores, but the last on 4 threads."""
    rows = []
    for name, count, places, schedule in itertools.product(names, (4, 8), PLACES, SCHEDULES):
        time_s = PLACES[places] * SCHEDULES[schedule] * (1 + ((count == 8) == (name == names[-1])))
        rows.append((name, count, places, schedule, time_s))
    return pd.DataFrame(rows, columns=["program", threads, "OMP_PLACES", "OMP_SCHEDULE", "time_s"])


@pytest.mark.slow
def test_times_alone_give_an_order_to_try_and_a_baseline_of_all_cores(study):
    import_table(study, programs(("<u>a", "b", "c", "d")))
    assert tune.ANALYSIS.jobs(Platforms(study.open()), "made-up")
    card = study.analyse("tune", "made-up")
    strict = card["protocols"]["strict"]
    # Static on 8 threads, in the mean over the places.
    assert strict["regret"]["all cores"]["mean"] == pytest.approx(1.5 * 2 * 2**0.25)
    assert strict["tries"]["fixed order"] == pytest.approx({"1": 2**0.25, "3": 1, "5": 1})
    assert [each["threads"] for each in card["fixed_order"][:2]] == ["8", "4"]
    model = hwsweep.load_model(study.results / "models/made-up/tune")
    advice = model.predict(pd.DataFrame(index=[0])).iloc[0].to_dict()
    assert advice == {"threads": 8, "omp_places": "cores", "schedule": "dynamic", "chunk": 8}
    page = report_of(study, "regrets")
    for text in ("has no counter", "held out alone", "Regret after 5", "<u>a", "threads=8,"):
        assert text in page.text
    assert (
        "An untuned run on 8 threads" in page.text and "No thread count is known" not in page.text
    )
    assert "<u>a" not in (study.results / "report.html").read_text()


@pytest.mark.slow
def test_regions_with_counters_share_a_model_and_one_job(study):
    names = ("a/1", "a/2", "b/1", "c/1")
    rows = programs(names, threads="Team")
    # Counted at one configuration only, and each region lacks a setting that the others have.
    rows["PAPI_L2_DCM"] = pd.Series([1.0, 2, 3, 4], range(0, 48, 12))
    import_table(study, rows.drop([5, 16, 27, 47]), columns={"threads": "Team"})
    opened = study.open()
    for analysis in (settings.ANALYSIS, search.ANALYSIS):
        assert list(analysis.jobs(Platforms(opened), "made-up").values()) == [("made-up", "")]
    assert analysis_need(opened, "search", "made-up/imported", 1).minutes > 60
    Job(opened, "settings", "made-up").run()
    assert len(list(study.results.glob("models/made-up/settings/imported/*/model.pkl"))) == 4
    sweeps = TuningData(opened, "made-up", any_settings=True).training()
    assert (sweeps.regret.shape, sweeps.off_grid, sweeps.shards["fold"].nunique()) == ((4, 8), 4, 3)
    assert list(sweeps.features)[:2] == ["counter.PAPI_L2_DCM", "param.threads"]


@pytest.mark.slow
def test_a_region_that_kept_one_schedule_has_the_others_parameters(study):
    rows = programs(("a/1", "b/1", "c/1"), threads="nthr")
    rows = rows[(rows["program"] != "a/1") | (rows["OMP_SCHEDULE"] == "static")]
    rows = pd.DataFrame({"workers": [1, 2]}).merge(rows, "cross")
    import_table(study, rows.assign(PAPI_L2_DCM=100.0 + rows.index))
    data = TuningData(study.open(), "made-up", any_settings=True)
    own, shared = data.openmp(["a/1"]).settings, data.training().settings
    assert list(own) == list(shared) and {"threads", "schedule", "chunk"} < set(own)
    assert set(shared["threads"]) == {"4", "8"}
    assert (set(own["chunk"]), set(shared["chunk"])) == ({"0"}, {"0", "8", "64"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "columns", "cause"),
    [
        (programs(("a",)), {}, "Only a sweeps omp_num_threads, omp_places, omp_schedule"),
        (programs(threads="T")[::6][["program", "T", "time_s"]], {"param": "T"}, "parameters (T)"),
        (programs(threads="T")[::6][["program", "T", "time_s"]], {"counter": "T"}, "for a counter"),
    ],
)
def test_the_cause_is_named(study, rows, columns, cause):
    import_table(study, rows, columns=columns)
    assert cause in study.analyse("tune", "made-up")["unavailable"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["static", "Dynamic, 8"], [["static", 0], ["dynamic", 8]]),
        (["nonmonotonic:dynamic,4", "auto"], [["nonmonotonic:dynamic", 4], ["auto", 0]]),
        (["dynamic,8", "dynamic, 8"], [["dynamic,8", 0], ["dynamic, 8", 0]]),
        (["dynamic,8", "dynamic,n/4"], [["dynamic,8", 0], ["dynamic,n/4", 0]]),
    ],
)
def test_a_schedule_s_chunk_is_set_apart_unless_that_loses_something(written, expected):
    rows = pd.DataFrame({"size": "", "param.nthreads": 2, "param.omp_schedule": written})
    assert as_openmp(rows)[["param.schedule", "param.chunk"]].to_numpy().tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize(("separate_runs", "tied"), [(True, [1, 0, 1, 0]), (False, [1, 1, 0, 0])])
def test_ties_are_tested_where_there_are_rounds_and_the_label_stays(study, separate_runs, tied):
    # The best; surely 3% slower; 10% slower in the median, but noisy; and far slower, but noisier.
    times = {2: [1, 1.001, 1.002], 3: [1.03, 1.031, 1.032], 4: [0.9, 1.1, 1.3], 5: [0.5, 2, 4]}
    rows = pd.DataFrame({"threads": np.repeat(list(times), 3), "run": [0, 1, 2] * 4})
    import_table(
        study, rows.assign(time_s=np.ravel(list(times.values()))), separate_runs=separate_runs
    )
    sweeps = TuningData(study.open(), "made-up").without_counters().training()
    assert sweeps.tied.astype(int).tolist() == [tied]
    assert pd.read_csv(study.results / "dataset/made-up/labels.csv")["threads"].tolist() == [2]
