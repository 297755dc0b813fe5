"""No label names a setting that a user's region did not take."""

import pandas as pd
import pytest

from hwsweep.analyses.tuning_set import TuningData
from hwsweep.errors import HwsweepError
from hwsweep.formats.export.bundle import STUDY
from hwsweep.measure.overrides import observe
from hwsweep.measure.probe import this_node
from hwsweep.project.overrides import OVERRIDDEN
from hwsweep.project.study import open_study
from hwsweep.project.survey import survey
from hwsweep.publish.pinned_study import pin_study
from hwsweep.study.cpu import CpuPlatform
from hwsweep.sweeps.plan import plan_platform
from testbed.studies import DYNAMIC, STATIC, all_kept

pytestmark = pytest.mark.needs("compiler", "two cores")


def loop(clauses, construct="parallel for"):
    return f"\n#pragma omp {construct} {clauses}\nfor (int i = 0; i < 64; i++) sink[i] += i;\n"


RUNTIME = loop("schedule(runtime)")
# Each one's code, whether it takes the sweep's schedule, and a word of the reason to refuse it.
CASES = [
    ("", None, None),
    (RUNTIME, True, None),
    (RUNTIME + loop(""), True, None),
    ("\n#pragma omp parallel\n{" + loop("schedule(runtime)", "for") + "}", True, None),
    (loop("schedule(runtime) ordered"), True, None),
    (loop("schedule(runtime) num_threads(omp_get_max_threads())"), True, None),
    (RUNTIME + loop("if(0)"), True, None),
    (loop(""), False, None),
    (loop("schedule(dynamic, 4)"), False, None),
    (
        "omp_set_schedule(omp_sched_static, 0);" + RUNTIME + "omp_set_schedule(kind, chunk);",
        False,
        None,
    ),
    (loop("schedule(runtime) num_threads(2)"), True, "num_threads"),
    (RUNTIME + loop("num_threads(2)"), True, "num_threads"),
    (loop("schedule(runtime) if(size > 1000)"), True, "`if`"),
    (loop("schedule(runtime) proc_bind(spread)"), True, "proc_bind"),
    (RUNTIME + "omp_set_num_threads(1);", True, "omp_set_num_threads"),
    ("omp_set_max_active_levels(0);" + RUNTIME, True, "omp_set_max_active_levels"),
    ("omp_set_dynamic(1);" + RUNTIME, True, "omp_set_dynamic"),
]
STATE = "static double sink[64]; static size_t size;"


@pytest.mark.slow
@pytest.mark.parametrize(
    "compiler", ["gcc", pytest.param("clang-15", marks=pytest.mark.needs("offloading"))]
)
def test_what_a_region_does_with_the_settings_is_observed(study, tmp_path, compiler):
    run = "".join(f"if (size == {at}) {{ {code} }}" for at, (code, *_) in enumerate(CASES))
    # What the untimed functions do with their own constructs is no override.
    setup = "size = bytes; hw_reset_before_every_run(); if (size == 99) omp_set_num_threads(2);"
    name = study.add_region("mine", STATE, setup, reset=RUNTIME + loop("num_threads(5)"), run=run)
    node = this_node(CpuPlatform(compiler=compiler), tmp_path)
    program = node.builder.observed_harness(study.set(regions=[name]).open().regions["local"][name])
    for at, (code, takes_schedule, cause) in enumerate(CASES):
        seen = observe(program, node.topology, at, 3, 60)
        assert not seen.failure and seen.takes_schedule == takes_schedule, code
        assert cause in (seen.refusal or "") if cause else not seen.refusal, code
    assert "omp_set_num_threads" in observe(program, node.topology, 99, 3, 60).refusal


def with_region(study, run):
    region = study.add_region("mine", STATE, "size = bytes;", run=run)
    return study.set(
        regions=[region], threads=[1, 2], openmp=[DYNAMIC, STATIC], flags="-O0 -I/opt/none"
    )


def labels(study):
    return pd.read_csv(study.results / "dataset/local/labels.csv")


def collect_unobserved(study, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("hwsweep.sweeps.cpu.probe._record_builds", lambda *_: None)
        return study.collect()


@pytest.mark.slow
def test_a_fixed_schedule_is_swept_over_threads_alone(study):
    rows = with_region(study, loop("schedule(static)")).collect()
    assert len(rows) == 3 * 4 and set(rows["param.schedule"]) == {"own"}
    assert plan_platform(study.set(repetitions=5).open(), "local").missing == 3
    study.build_dataset()
    assert labels(study)["schedule"].tolist() == ["own"]


@pytest.mark.slow
def test_stored_rows_of_a_fixed_schedule_serve_and_are_labelled_own(study, monkeypatch, tmp_path):
    before = collect_unobserved(with_region(study, loop("")), monkeypatch)
    assert len(study.collect()) == len(before) == 5 * 4
    study.build_dataset()
    assert labels(study)[["schedule", "tied_settings"]].values.tolist() == [["own", "close own"]]
    after = study.set(repetitions=5).collect()
    assert all_kept(before, after) and len(after) == len(before) + 3

    pin_study(study.open(), tmp_path / "export")
    (state,) = survey(open_study(tmp_path / "export" / STUDY), "local")
    assert state.shards[0].overrides.own_schedule


def test_a_fixed_thread_count_is_refused_before_anything_is_measured(study):
    with pytest.raises(HwsweepError, match=r"user/mine .* `num_threads` .* 2 thread.* asks for 1"):
        with_region(study, loop("schedule(runtime) num_threads(2)")).collect()
    assert study.rows().empty


@pytest.mark.slow
def test_stored_rows_of_a_fixed_thread_count_give_no_label(study, monkeypatch):
    with_region(study, loop("schedule(runtime) if(size > 100000)")).set(sizes=["L1x0.5", "L2x1"])
    before = collect_unobserved(study, monkeypatch)
    assert len(study.collect()) == len(before)
    assert study.build_dataset()["quality"]["rows"][OVERRIDDEN] == len(before) / 2
    assert labels(study)["size"].tolist() == ["L2x1"]
    assert "`if` clause" in " ".join(plan_platform(study.open(), "local").warnings)
    with pytest.raises(HwsweepError, match=r"cannot be swept at size L1x0\.5"):
        study.set(repetitions=5).collect()


@pytest.mark.slow
@pytest.mark.needs("papi")
def test_models_find_no_schedule_better_than_another_for_a_fixed_one(study):
    with_region(study, loop("")).set(regions=["stream/triad", "user/mine"], repetitions=2)
    study.set(counters="papi", events=["perf::TASK-CLOCK"]).collect()
    study.build_dataset()
    sweeps = TuningData(study.open(), "local").training()
    regret = sweeps.regret[(sweeps.shards["fold"] == "user/mine").to_numpy()]
    by_schedule = sweeps.settings.groupby("schedule").indices
    assert len(regret) == 1 and set(by_schedule) == {"static", "dynamic"}
    assert (regret[:, by_schedule["static"]] == regret[:, by_schedule["dynamic"]]).all()
