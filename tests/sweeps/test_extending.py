"""Changing a study measures what is new and nothing else."""

import shutil

import pandas as pd
import pytest

from hwsweep.errors import HwsweepError
from hwsweep.sweeps.plan import plan_platform
from testbed.capabilities import needs
from testbed.studies import DYNAMIC, KEY, STATIC, StudyFolder, all_kept, on_grid

pytestmark = needs("compiler")


@pytest.fixture
def newer_compiler(tmp_path):
    path = tmp_path / "newer-cc"
    path.write_text('#!/bin/sh\n[ "$1" = --version ] && echo "newer 99.0" || exec gcc "$@"\n')
    path.chmod(0o755)
    return str(path)


@pytest.mark.slow
@needs("two cores")
def test_growing_the_grid_measures_only_the_new_cells(study):
    rows = study.collect()
    for change, added in [
        ({"threads": [1, 2]}, 4),
        ({"openmp": [STATIC, DYNAMIC]}, 2 * 4),
        ({"repetitions": 7}, 5 * 3),
        ({"sizes": ["L1x0.5", "L1x1"]}, 5 * 7),
        ({"regions": ["stream/triad", "stream/sum"]}, 2 * 5 * 7),
        ({"threads": [1], "repetitions": 2, "sizes": ["L1x1"], "rounds": 1, "seed": 5}, 0),
    ]:
        assert plan_platform(study.set(**change).open(), "local").missing == added
        before, rows = rows, study.collect()
        assert len(rows) - len(before) == added
        assert all_kept(before, rows)
        assert not rows.duplicated(KEY).any()
    counted = study.set(regions=["stream/sum"]).build_dataset()["quality"]["rows"]
    assert counted == {"kept": 3 * 2, "outside the config's grid": len(rows) - 6}


@pytest.mark.slow
def test_a_run_notices_a_grown_grid_behind_a_finished_dataset(study):
    study.run("dataset")
    before = study.rows()
    done = study.set(repetitions=6).run("dataset")
    assert "L1x0.5: 4 executions" in done.stderr
    assert all_kept(before, study.rows())
    assert sum(study.read_json("dataset/local/dataset.json")["quality"]["rows"].values()) == 12


@pytest.mark.slow
def test_stores_merge_by_copying_and_are_analysed_with_no_compiler(study, tmp_path):
    study.collect()
    other = StudyFolder(tmp_path / "other site").set(repetitions=6, sizes=["L1x0.5", "L1x1"])
    other.collect()
    for path in other.parts():
        copy = study.root / path.relative_to(other.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for tool in ("which", "bash"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    study.set(repetitions=6, sizes=["L1x0.5", "L1x1"]).run("dataset", env={"PATH": str(tmp_path)})
    # The shard that both measured keeps both measurements.
    assert len(study.rows()) == 2 * 2 * 6 + 2 * 4
    assert len(pd.read_csv(study.results / "dataset/local/labels.csv")) == 2


@pytest.mark.slow
def test_editing_an_own_region_measures_it_alone_and_keeps_the_old_rows(study):
    study.set(regions=["stream/triad", study.add_region("mine")]).run("collect")
    before = study.rows()
    study.add_region("mine", run="usleep(3000);")
    assert plan_platform(study.open(), "local").missing == 8
    study.run("dataset")
    after = study.rows()
    assert all_kept(before, after)
    assert after.groupby("region").size().to_dict() == {"stream/triad": 8, "user/mine": 16}
    labels = pd.read_csv(study.results / "dataset/local/labels.csv").set_index("region")
    assert labels["time_s"]["user/mine"] >= 0.003
    counted = study.read_json("dataset/local/dataset.json")["quality"]["rows"]
    assert counted["measured under another identity"] == 8

    study.add_region("mine")
    assert len(study.collect()) == len(after), "undoing the edit measured again"


@pytest.mark.slow
def test_a_changed_compiler_stops_and_asks(study, newer_compiler):
    before = study.collect()
    refused = study.set(compiler=newer_compiler, repetitions=5).command("run", "collect")
    assert refused.returncode == 1
    for phrase in ("is now 'newer 99.0'", "--remeasure", "10 executions", "node-hours"):
        assert phrase in refused.stderr
    assert len(study.rows()) == len(before)
    assert "would stop here" in study.command("plan").stdout

    study.run("collect", "--remeasure")
    after = study.rows()
    assert all_kept(before, after)
    assert sorted(after.groupby("identity").size()) == [8, 10]
    assert study.build_dataset()["compilers"] == ["newer 99.0 -O2"]


def test_a_compiler_upgrade_matters_only_once_cells_are_missing(study, tmp_path, newer_compiler):
    link = tmp_path / "cc"
    link.write_text('#!/bin/sh\nexec gcc "$@"\n')
    link.chmod(0o755)
    study.set(compiler=str(link)).collect()
    link.write_text((tmp_path / "newer-cc").read_text())
    assert len(study.collect()) == 8
    with pytest.raises(HwsweepError, match="compiler was 'gcc"):
        study.set(repetitions=5).collect()
    assert len(study.set(frozen=True).collect()) == 8
    assert study.build_dataset()["incomplete"][0]["missing"] == 2


def test_another_name_for_the_same_compiler_changes_nothing(study):
    study.collect()
    assert len(study.set(compiler="cc", repetitions=5).collect()) == 10


def test_changed_flags_stop_even_a_complete_study(study):
    study.collect()
    with pytest.raises(HwsweepError, match="flags was '-O2', is now '-O3'"):
        study.set(flags="-O3").collect()


@needs("papi")
def test_adding_an_event_measures_only_its_group(study):
    before = study.set(counters="papi", events=["perf::TASK-CLOCK"]).collect()
    after = study.set(events=["perf::TASK-CLOCK", "perf::PAGE-FAULTS"]).collect()
    assert all_kept(before, after)
    assert on_grid(after).groupby("group").size().tolist() == [4, 4]


@needs("papi")
def test_groups_that_left_the_config_do_not_reach_the_dataset(study):
    clock, faults = "perf::TASK-CLOCK", "perf::PAGE-FAULTS"
    study.set(counters="papi", groups=[[clock, faults]]).collect()
    study.set(groups=[[clock]]).collect()
    counters = study.build_dataset()["counters"]
    assert list(counters) == [clock]
    assert counters[clock]["cv_median"] > 0


@needs("valgrind")
def test_a_new_region_cannot_bring_another_counter_source_into_the_dataset(study, monkeypatch):
    def absent(*_):
        raise HwsweepError("Not installed.")

    monkeypatch.setattr("hwsweep.measure.probe.find_papi", absent)
    study.set(counters="auto").collect()
    monkeypatch.setattr("hwsweep.measure.probe.find_valgrind", absent)
    with pytest.raises(HwsweepError, match="counter source was 'simulated', is now 'none'"):
        study.set(regions=["stream/triad", "stream/sum"]).collect()
