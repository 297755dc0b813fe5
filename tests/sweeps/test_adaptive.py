"""The adaptive rule on SYNTHETIC times, and the adaptive mode on a real sweep."""

import subprocess
import sys

import numpy as np
import pytest

from hwsweep.measure.adaptive import finished, stages
from hwsweep.study.grid import Configuration
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import needs
from testbed.studies import DYNAMIC, GUIDED, KEY, STATIC, all_kept, on_grid

NOISY, STEADY = np.linspace(0.7, 1.3, 10), np.linspace(0.99, 1.01, 10)


def setting(threads, schedule):
    return Configuration(threads, "close", schedule, 0)


def test_stages_draw_equally_on_all_rounds():
    assert (stages(5, 100), stages(3, 100), stages(20, 100), stages(5, 10)) == (
        *([10, 40], [12, 48], [20, 80], []),
    )


def test_only_uncertain_rivals_for_a_label_go_on():
    times = {
        setting(1, "static"): 10 * NOISY,
        setting(1, "guided"): 10 * NOISY,
        setting(4, "static"): NOISY,
        setting(4, "guided"): 1.05 * NOISY,
        setting(4, "dynamic"): 3 * NOISY,
        Configuration(4, "spread", "static", 0): STEADY,
    }
    assert set(times) - finished(times) == {setting(4, "static"), setting(4, "guided")}


def test_a_slower_thread_count_goes_on_while_it_may_have_the_least_pi():
    times = {setting(1, "static"): 2 * NOISY, setting(4, "static"): NOISY}
    assert finished(times) == set()


@pytest.mark.slow
@needs("compiler")
def test_a_sweep_stops_losers_early_resumes_and_can_be_filled_up(study):
    # Two rivals take 2 to 9 ms by turns, and the loser 40 ms.
    run = "static int n; usleep(kind == 2 ? 40000 : 2000 + 7000 * (n++ % 2));"
    study.set(regions=[study.add_region("race", run=run)], openmp=[STATIC, DYNAMIC, GUIDED])
    rows = study.set(repetitions={"max": 20, "adaptive": True}, rounds=5, warmup=1).collect()
    by_schedule = on_grid(rows).groupby("param.schedule")
    assert by_schedule.size().to_dict() == {"dynamic": 10, "guided": 20, "static": 20}
    assert set(by_schedule["round"].nunique()) == {5}
    assert set(on_grid(rows)["chosen_by"]) == {"adaptive"}
    assert plan_platform(study.open(), "local").jobs == 0
    assert study.build_dataset()["incomplete"] == []

    full = study.set(repetitions=20).collect()
    assert all_kept(rows, full)
    assert len(full.drop_duplicates(KEY)) == len(full) == 4 * 20


@pytest.mark.slow
@needs("compiler")
def test_a_time_budget_cuts_slow_configurations_short_and_a_larger_one_adds_to_them(study):
    # Sleeping takes at least as long as asked, so 0.1 s buys at most 5, and 1.
    run = "if (kind != 1) usleep(kind == 2 ? 20000 : 100000);"
    study.set(regions=[study.add_region("steps", run=run)], openmp=[STATIC, DYNAMIC, GUIDED])
    rows = study.set(repetitions={"max": 12, "budget_s": 0.1}, rounds=3, warmup=1).collect()
    counts = on_grid(rows).groupby("param.schedule").size()
    assert counts["static"] > counts["dynamic"] and counts["dynamic"] <= 5
    assert on_grid(rows).query("`param.schedule` == 'guided'")["round"].tolist() == [0, 1]
    assert plan_platform(study.open(), "local").jobs == 0
    assert study.build_dataset()["incomplete"] == []

    more = study.set(repetitions={"max": 12, "budget_s": 1}).collect()
    assert all_kept(rows, more) and not more.duplicated(KEY).any()
    assert 2 < on_grid(more).groupby("param.schedule").size()["guided"] <= 10


@pytest.mark.slow
@needs("compiler")
def test_rounds_that_run_side_by_side_end_a_stage_together_before_any_begins_the_next(study):
    study.set(openmp=[STATIC, GUIDED], rounds=2, repetitions={"max": 20, "adaptive": True})
    probe_platform(study.open(), "local")
    command = [sys.executable, "-m", "hwsweep.cli.job", "collect", "local/stream/triad/L1x0.5"]

    def collect(*rounds):
        jobs = [subprocess.Popen([*command, f"--round={n}"], cwd=study.root) for n in rounds]
        assert [job.wait() for job in jobs] == [0] * len(rounds)
        return study.rows()

    assert set(collect(0, 0)["repetition"]) == {0, 2, 4, 6, 8}
    assert set(collect(1)["repetition"]) == set(range(10))
    rows = collect(0, 1)
    assert not rows.duplicated(KEY).any() and (rows["round"] == rows["repetition"] % 2).all()
    assert plan_platform(study.open(), "local").jobs == 0 and len(study.parts()) == 1
