"""What the report advises beside a label, and measures its gain against. All times are made up."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hwsweep.dataset.columns import Columns
from hwsweep.dataset.labels import AFFINITY, CHUNK, SCHEDULE, THREADS
from hwsweep.report.dataset_findings import _openmp_gain
from hwsweep.report.findings import ONE_ROUND
from hwsweep.report.label_rivals import better_than, openmp_grids, untuned
from hwsweep.report.recommendations import DEFAULT, Recommendation
from hwsweep.study.objectives import TIME
from testbed.reports import own_table, report_of


def grid_of(columns):
    return Columns.of(pd.DataFrame({"status": "ok"} | columns))


def test_a_pair_that_beats_the_label_is_what_the_answer_names(study):
    times = {(2, "static"): 2.5, (8, "static"): 3, (2, "dynamic"): 2.6, (8, "dynamic"): 0.6}
    # One configuration in four has a slow round.
    table = [
        ("loop", threads, "close", schedule, n, n, time * (1 + n / 100 + (n > 1) * (time == 3)))
        for (threads, schedule), time in times.items()
        for n in range(3)
    ]
    parameters = ["param.threads", "param.affinity", "param.schedule"]
    executions = pd.DataFrame(
        table, columns=["region", *parameters, "round", "repetition", "time_s"]
    )
    executions = executions.assign(platform="node", size="", group="time", status="ok")
    executions.assign(counter_source="none").to_csv(study.root / "rows.csv", index=False)
    study.set(platforms={}, imports="rows.csv", objective="time").build_imports()
    text = report_of(study, "labels").text
    assert "For loop, use 8 threads with close dynamic (606 ms)." in text
    assert "run 5.00× as fast as an untuned run on 8 threads" in text
    assert "loop 8 close dynamic ahead of the label: 2 threads with close static (2.52 s)" in text
    assert "in 25% of the configurations they differ by over" in text
    assert "least time" in (study.results / "tables/labels-node.captioned.tex").read_text()


def test_shorter_calls_do_not_beat_the_label_if_there_are_more_of_them():
    rounds = np.array([1, 1.01])
    table = pd.DataFrame({"param.threads": [1, 2], "time_s": [5e-3, 1e-3], "calls": [4, 40]})
    table = table.assign(region="p/loop", size="", status="ok")
    table["round_times_s"] = [each * rounds for each in table["time_s"]]
    table["round_totals_s"] = table["round_times_s"] * table["calls"]
    ((_, grid),) = openmp_grids(SimpleNamespace(labels=table, configurations=lambda *_: table))
    label = SimpleNamespace(threads=1, affinity="unknown", schedule="unknown", chunk=0)
    assert better_than(label, grid, TIME, 0.05) is None
    assert untuned(grid) == ("an untuned run on 2 threads", pytest.approx(0.04))


@pytest.mark.parametrize(
    ("affinities", "schedules", "what", "time_s"),
    [
        ("close", ["static", "dynamic", "guided"], "the average setting", 2),
        ("close", ["guided", "STATIC", "guided"], "an untuned run", 4),
        ("close", ["guided", "guided", "default"], "an untuned run", 1),
        (["close", "close", "spread"], "static", "the average affinity", 2),
        (["close", "FALSE", "spread"], "static", "an untuned run", 4),
    ],
)
def test_the_baseline_is_on_the_most_threads_and_named_for_what_it_is(
    affinities, schedules, what, time_s
):
    grid = {THREADS: [1, 8, 8], AFFINITY: affinities, SCHEDULE: schedules, CHUNK: 0}
    found = untuned(grid_of(grid | {"time_s": [9, 4, 1]}))
    assert found == (f"{what} on 8 threads", pytest.approx(time_s))


def test_a_lone_tuned_setting_is_not_called_untuned():
    grid = {THREADS: [1, 8], AFFINITY: "close", SCHEDULE: "static", CHUNK: [0, 4], "time_s": [8, 1]}
    assert untuned(grid_of(grid)) == ("close static,4 on 8 threads", 1)


def test_what_stands_in_for_a_failed_run_is_not_called_untuned():
    grid = {THREADS: 8, AFFINITY: ["false", "master"], SCHEDULE: "static", CHUNK: 0}
    grid |= {"time_s": [np.nan, 1], "status": ["run_failed", "ok"]}
    assert untuned(grid_of(grid)) == ("master static on 8 threads", 1)


def one_loop(dynamic, guided):
    """Its label is 2 threads with static. The arguments are times on 8 threads."""
    return {
        "region": "loop",
        "param__threads": [2, 8] * 3,
        "param__affinity": "close",
        "param__schedule": np.repeat(["static", "dynamic", "guided"], 2),
        "time_s": [2.5, 3, 2.6, dynamic, 2.6, guided],
        "drift": 0.01,
    }


def test_with_one_round_the_faster_pair_is_advised_with_its_caveat(study):
    text = own_table(study, one_loop(1.7, 3), rounds=1)
    assert "use 8 threads with close dynamic (1.7 s)" in text and ONE_ROUND in text


def test_a_slow_round_of_the_fastest_pair_hides_no_other(study):
    text = own_table(study, one_loop(0.6, 1.9) | {"drift": [0.01] * 3 + [2, 0.01, 0.01]})
    assert "use 8 threads with close guided" in text


def test_the_pair_that_beats_a_label_has_ties_of_its_own(study):
    text = own_table(study, one_loop(0.6, 0.601))
    assert "(2.52 s) 606 ms 5.00× close guided" in text and "another choice ties" in text


def test_the_answer_for_many_sweeps_follows_the_pairs_that_beat_the_labels(study):
    grid = {
        "region": np.repeat(list("abcd"), 4),
        "param__threads": [2, 8, 2, 8] * 4,
        "param__schedule": ["static", "static", "dynamic", "dynamic"] * 4,
        "time_s": [2.5, 3, 2.6, 0.6] * 4,
    }
    text = own_table(study, {**grid, "param__affinity": "close", "drift": 0.001})
    assert "Use 8 threads, the best count in all 4 sweeps" in text
    assert "start with close dynamic" in text and "The greatest gain is 5.00×" in text


@pytest.mark.parametrize(("time_s", "is_advised"), [(0.9, False), (0.7, True)])
def test_a_single_run_needs_a_wider_lead_over_a_label_with_several(time_s, is_advised):
    grid = {THREADS: [2, 8], AFFINITY: "close", SCHEDULE: ["static", "dynamic"], CHUNK: 0}
    grid |= {"time_s": [1, time_s], "round_times_s": [np.array([1, 1.01]), np.array([time_s])]}
    label = SimpleNamespace(threads=2, affinity="close", schedule="static", chunk=0)
    assert bool(better_than(label, grid_of(grid), TIME, 0.05)) == is_advised


def four_regions(*configurations):
    """Each configuration is its threads, schedule and time."""
    rows = [(region, *each) for region in "abcd" for each in configurations]
    table = pd.DataFrame(rows, columns=["region", "param__threads", "param__schedule", "time_s"])
    return table.assign(param__affinity="close", drift=0.001)


def test_a_sweep_without_the_untuned_run_does_not_inflate_the_mean_gain(study):
    table = four_regions((4, "static", 2), (8, "static", 1), (8, "dynamic", 20))
    text = own_table(study, table.drop(index=1))
    assert "run 1.00× as fast as an untuned run on 8 threads, on average over 3 sweeps" in text
    assert "leaves out 1 sweep with no time for that baseline" in text


@pytest.mark.parametrize(("serial_s", "team"), [(8, "8 threads"), (0.1, "1 thread")])
def test_the_thread_count_is_advised_although_static_has_only_one(study, serial_s, team):
    table = four_regions((1, "static", serial_s), (2, "dynamic", 4), (8, "dynamic", 1))
    assert f"Use {team}, the best count in all 4 sweeps" in own_table(study, table)


def test_a_disturbed_sweep_does_not_decide_the_kind_of_baseline():
    same = {"kind": "openmp", "size": "", "setting": "", "objective": TIME, "ties": ""}
    same |= {"value": 1, "time_s": 1, "gain": 2}
    (finding,) = _openmp_gain(
        [
            Recommendation(region="a", gain_over=DEFAULT, tags=["disturbed"], **same),
            Recommendation(region="b", gain_over="guided on 8 threads", tags=[], **same),
        ]
    )
    assert finding.sentence.endswith("2.00× as fast as guided on 8 threads, for b.")
