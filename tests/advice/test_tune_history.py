"""How a study orders the first tries of `hwsweep tune`. All times and counts are SYNTHETIC."""

import os
import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from hwsweep.advice.tuning import model_team
from hwsweep.advice.tuning.history import Team, open_history
from hwsweep.advice.tuning.swept_teams import counts_here
from hwsweep.analyses.analysis import MODEL
from hwsweep.analyses.checkpoints import save_checkpoint
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.job import Job
from hwsweep.analyses.minimal.advisor import for_advice
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.errors import HwsweepError
from hwsweep.measure.preload.recording import Place, Recorded, Seen
from hwsweep.study.hardware import Hardware
from testbed.studies import StudyFolder

HERE = Hardware(model="SYNTHETIC A", cores=8, cpus=8, sockets=1, l1=1, l2=2, l3=3, l3_total=3)
OTHER = HERE.model_copy(update={"model": "SYNTHETIC B"})
INSTRUCTIONS = {"papi": "PAPI_TOT_INS", "simulated": "Ir"}
LOADS = {"papi": "PAPI_LD_INS", "simulated": "Dr"}
# Seconds on 1, 2, 4 and 8 threads. Four are second best on average, but best nowhere.
CURVES = {"a": (8, 4, 1.1, 1), "b": (8, 4, 1.1, 1), "c": (8, 4, 1.1, 1), "tiny": (1, 2, 3, 3.1)}


def uncounted(platform, curves, counts=(1, 2, 4, 8)):
    for region, seconds in curves.items():
        for threads, time_s in zip(counts, seconds, strict=True):
            yield {"platform": platform, "region": region, "threads": threads, "time_s": time_s}


def counted(source):
    """Only much work gains from a team, and then most if it is spread."""
    grid = product((1e3, 2e3, 1e7, 2e7, 4e7), (1, 2, 4, 8), ("close", "spread"), range(2))
    for work, threads, affinity, repetition in grid:
        time_s = work * 1e-9 / threads * (1 if affinity == "spread" else 1.5) + 1e-5 * (threads - 1)
        yield {"platform": source, "region": "loop", "size": f"{work:.0f}", "time_s": time_s} | {
            "param.threads": threads,
            "param.affinity": affinity,
            "param.schedule": "static",
            "repetition": repetition,
            "counter_source": source,
            f"counter.{INSTRUCTIONS[source]}": work,
            f"counter.{LOADS[source]}": work * (0.2 + 0.01 * repetition),
        }


def imported(root, **tables):
    study = StudyFolder(root)
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(root / f"{name}.csv", index=False)
    study.set(platforms={}, imports={"files": "*.csv"}).build_imports()
    return study


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    wide = uncounted("wide", {"a": (9, 7, 5, 4, 3, 2, 1)}, (1, 2, 4, 8, 16, 32, 64))
    root = tmp_path_factory.mktemp("sweeps")
    return imported(root, plain=uncounted("plain", CURVES), wide=wide).root


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    opened = imported(root, papi=counted("papi"), simulated=counted("simulated")).open()
    for source, hardware in (("papi", OTHER), ("simulated", HERE)):
        job = Job(opened, "minimal", source)
        inputs, model = for_advice(job, CounterGroups.of(opened, source), [])
        card = AdvisorCard(**dict(job.heading, hardware=hardware), outcome=inputs)
        save_checkpoint(job.folder / "advisor", card, model)
    return root


def run(call_s, counts=None):
    seen = Seen(Path("gone"), 10, 0, 10 * call_s, call_s, threads=1, counts=counts or {})
    return Recorded({Place("gone", 1, 16): seen}, process_seconds=1)


def never(*_):
    pytest.fail("A run was spent on counters.")


def test_later_picks_cover_the_sweeps_that_earlier_ones_serve_badly(sweeps):
    teams, source = open_history(sweeps, "plain", HERE).propose(run(1), 8, never)
    assert teams == [Team(8, None), Team(1, None), Team(4, None), Team(2, None)]
    assert "the study's 4 sweeps, from platform 'plain' (an unknown CPU)." in source


def test_the_nearest_platform_in_size_gives_at_most_five_teams_that_fit(sweeps):
    assert open_history(sweeps, None, HERE).platform == "plain"
    history = open_history(sweeps, None, HERE.model_copy(update={"cpus": 48}))
    teams, source = history.propose(Recorded(), 48, None)
    assert [each.threads for each in teams] == [48, 32, 16, 8, 4] and "scaled" in source


@pytest.mark.parametrize(
    ("cpus", "most", "expected"),
    [
        (8, 32, {1: 1, 2: 8, 4: 16, 8: 32}),
        (8, 3, {1: 1, 2: 2, 4: 3}),
        (8, 1, {1: 1}),
        # The sweep left most of its machine unused.
        (64, 32, {1: 1, 2: 2, 4: 4, 8: 8}),
    ],
)
def test_thread_counts_are_fitted_to_this_machine(cpus, most, expected):
    assert counts_here((8, 4, 2, 1), cpus, most) == expected


def test_the_models_advice_comes_first_and_the_simulator_never_runs(trained):
    history = open_history(trained, None, HERE)
    short, source = history.propose(run(1e-6), 8, never)
    assert short[:2] == [Team(1, None), Team(8, "spread")] and len(set(short)) == 5
    assert "SIMULATED" in source and "times alone" in source and "CPU" not in source
    assert history.propose(run(1e-2), 32, never).teams[:2] == [Team(32, "spread"), Team(1, None)]
    assert "no parallel region" in history.propose(Recorded(), 8, never).source


@pytest.mark.parametrize(("groups", "runs"), [(1, 1), (2, 0), (0, 0)])
def test_real_counters_are_read_only_if_one_run_holds_them(trained, monkeypatch, groups, runs):
    def counting_node(model):
        if not groups:
            raise HwsweepError("This machine cannot count them.")
        return None, (tuple(model.trained.counters),) * groups

    def count(_, events):
        asked.append(events)
        return run(1, {"PAPI_TOT_INS": 2e7, "PAPI_LD_INS": 4e6})

    asked = []
    monkeypatch.setattr(model_team, "counting_node", counting_node)
    teams, source = open_history(trained, "papi", HERE).propose(run(1e-6), 8, count)
    assert len(asked) == runs and ("regions' counters" in source) == bool(runs)
    # The counts and the time disagree, so that the advice shows which was used.
    assert teams[0] == (Team(8, "spread") if runs else Team(1, None))
    assert "another CPU: SYNTHETIC B" in source and "SIMULATED" not in source


def test_a_damaged_model_leaves_the_sweeps_and_is_an_error_without_them(trained, tmp_path):
    root = shutil.copytree(trained, tmp_path / "copy")
    (root / "results/models/simulated/minimal/advisor" / MODEL).write_bytes(b"damaged")
    teams, source = open_history(root, None, HERE).propose(run(1e-6), 8, None)
    assert len(teams) == 5 and "5 sweeps" in source and "could not be loaded" in source
    shutil.rmtree(root / "results/dataset")
    with pytest.raises(HwsweepError, match="not the file that its card describes"):
        open_history(root, "simulated", HERE)
    assert open_history(root, None, HERE).propose(run(1e-6), 8, None).teams == [Team(1, None)]


def test_loading_a_model_leaves_the_programs_cpus_and_environment_alone(trained, monkeypatch):
    def open_as_scikit_learn_does(*_):
        os.environ["KMP_SYNTHETIC"] = "1"
        os.sched_setaffinity(0, {min(cpus)})

    cpus = os.sched_getaffinity(0)
    monkeypatch.setattr("hwsweep.advice.model.load_model", open_as_scikit_learn_does)
    assert open_history(trained, None, HERE).model
    assert os.sched_getaffinity(0) == cpus and "KMP_SYNTHETIC" not in os.environ


def test_a_study_with_nothing_to_go_by_is_refused(sweeps, tmp_path):
    with pytest.raises(HwsweepError, match="Did you mean 'plain'"):
        open_history(sweeps, "plane", HERE)
    imported(tmp_path, one=uncounted("one", {"a": (1,)}, (4,)))
    with pytest.raises(HwsweepError, match="neither a finished OpenMP sweep nor a usable model"):
        open_history(tmp_path, None, HERE)
