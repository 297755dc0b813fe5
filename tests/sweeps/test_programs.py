"""A program as a source of regions, on real small binaries."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from hwsweep.analyses.training import strict_folds, training_set
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.commands.status import study_status
from hwsweep.engine.pipeline import _require_regions
from hwsweep.errors import HwsweepError
from hwsweep.formats.export.bundle import STUDY
from hwsweep.project.study import open_study
from hwsweep.project.survey import survey
from hwsweep.publish.pinned_study import pin_study
from hwsweep.store.lease import is_running
from hwsweep.study.config import Config
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import probe_platform
from testbed.studies import DYNAMIC, KEY, STATIC, StudyFolder, all_kept, on_grid

pytestmark = pytest.mark.needs("compiler", "two cores")

# It notes each of its runs in runs.log. The first argument picks what else it does.
SOURCE = r"""
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define REGION(name, clause, body) \
    __attribute__((noinline)) void name(void) { _Pragma(#clause) { body; } }
volatile double sink;
REGION(nap, omp parallel, usleep(2000))
REGION(add, omp parallel, for (int i = 0; i < 2000; i++) sink += i)
REGION(rare, omp parallel, sink = 1)
REGION(fixed, omp parallel num_threads(2), sink = 2)
REGION(bound, omp parallel proc_bind(master), sink = 3)
int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int alone = omp_get_max_threads() == 1;
    FILE *log = fopen("runs.log", "a");
    fprintf(log, "%s %d %d\n", mode, getchar(), getpid());
    fclose(log);
    if (!strcmp(mode, "files")) {
        char name[32];
        sprintf(name, "unnamed%d.dat", getpid() > 0);
        fgetc(fopen(name, "r+"));
        fputs("more", fopen(argv[3], "a"));
        FILE *state = fopen("state.dat", "r+");
        fgetc(state), rewind(state), fprintf(state, "%d", getpid());
    }
    if (!strcmp(mode, "two")) omp_set_num_threads(2);
    for (int i = 0; i < 4; i++) nap();
    add();
    if (!strcmp(mode, "more")) rare(), fixed(), bound();
    if (!strcmp(mode, "parallel") && !alone) rare();
    if (!strcmp(mode, "exit") && alone) return fputs("no luck\n", stderr), 3;
    if (!strcmp(mode, "crash") && !alone) abort();
    if (!strcmp(mode, "hang") && alone) sleep(60);
    return !strcmp(mode, "broken");
}
"""


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "prog"
    command = ["gcc", "-O1", "-fopenmp", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=SOURCE.encode(), check=True)
    return path


@pytest.fixture
def study(study, binary, tmp_path_factory):
    study.share_builds(tmp_path_factory)
    shutil.copy(binary, study.root)
    return study.set(regions=[], threads=[1, 2], programs={"app": "./prog"})


def with_sizes(study, *modes, **keys):
    program = {"command": "./prog", "sizes": {mode: mode for mode in modes}, **keys}
    return study.set(programs={"app": program})


def runs(study):
    """Since the last look."""
    log = study.root / "runs.log"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [line.rsplit(" ", 2) for line in lines]


@pytest.mark.slow
def test_a_run_finds_the_regions_and_each_execution_serves_them_all(study):
    (study.root / "input").write_text("A")
    with_sizes(study, "less", "more", stdin="input").set(openmp=[STATIC, DYNAMIC])
    assert "not yet known" in " ".join(plan_platform(study.open(), "local").warnings)
    assert study_status(study.open()).platforms["local"].unknown_programs == ["app"]
    with pytest.raises(HwsweepError, match="not yet known"):
        _require_regions(study.open(), may_lack=False)

    done = study.run("dataset")
    rows, made = study.rows(), runs(study)
    # For each size: one to find the regions, and two rounds of two thread counts and the default.
    assert len(made) == 2 * (1 + 2 * 3)
    assert {first for _, first, _ in made} == {str(ord("A"))}
    assert rows.groupby(["region", "size"]).size().to_dict() == {
        **{(f"app/{name}.0", size): 6 for name in ("add", "nap") for size in ("less", "more")},
        ("app/rare.0", "more"): 6,
        **{("app/run", size): 6 for size in ("less", "more")},
    }
    assert "fixed.0 is not measured" in done.stderr and "proc_bind" in done.stderr
    assert set(rows["status"]) == {"ok"} and set(rows["param.schedule"]) == {"own"}
    assert (rows["round"] == rows["repetition"]).all()
    # Four calls of 2 ms each.
    assert 0.002 <= rows.loc[rows["region"] == "app/nap.0", "time_s"].min() < 0.008
    assert set(rows.loc[rows["region"] == "app/nap.0", "calls"]) == {4}
    assert rows.loc[rows["region"] == "app/run", "time_s"].min() > 0.008
    assert len(pd.read_csv(study.results / "dataset/local/labels.csv")) == 7

    copy = study.root.parent / "export"
    pin_study(study.open(), copy)
    (study.root / "prog").unlink()
    for root in (study.root, copy / STUDY):
        elsewhere = open_study(root)
        assert not elsewhere.unknown_programs("local")
        assert [state.missing for state in survey(elsewhere, "local")] == [0] * 4
        assert not any(state.needs_node for state in survey(elsewhere, "local"))


@pytest.mark.slow
def test_only_what_changed_is_measured_again(study):
    before = with_sizes(study, "a", repetitions=1).collect()
    runs(study)
    study.set(flags="-O1").collect()
    assert not runs(study)

    with_sizes(study, "a", "b", repetitions=1).collect()
    assert [mode for mode, *_ in runs(study)] == ["b"] * 4
    study.platform["programs"]["app"]["sizes"]["b"] = "c"
    study.set().collect()
    assert [mode for mode, *_ in runs(study)] == ["c"] * 4

    next(path for path in study.parts() if "nap.0/b/" in str(path)).unlink()
    next(path for path in study.parts() if "add.0/a/" in str(path)).unlink()
    plan = plan_platform(study.open(), "local")
    assert plan.jobs and plan.node_hours and plan.programs["app"].runs == 6
    rows = study.collect()
    assert not rows.duplicated(KEY).any()
    assert all_kept(before[before["region"] == "app/nap.0"], rows)

    runs(study)
    with (study.root / "prog").open("ab") as file:
        file.write(b"rebuilt")
    assert all_kept(rows, study.collect())
    assert len(runs(study)) == 8
    dataset = study.build_dataset()
    assert dataset["quality"]["rows"]["measured under another identity"] == len(rows)


def with_files(study):
    for name in ("input.dat", "unnamed1.dat", "state.dat", "out.dat"):
        (study.root / name).write_text("1")
    sizes = {"plain": "a", "files": "files --in=input.dat out.dat"}
    program = {"command": "./prog", "sizes": sizes, "repetitions": 1}
    return study.set(programs={"app": program}, threads=[1])


def test_an_edited_input_measures_its_size_again_and_an_output_does_not(study):
    rows = with_files(study).collect()
    (study.root / "out.dat").write_text("other")
    runs(study)
    assert len(study.collect()) == len(rows) and not runs(study)
    for name in ("input.dat", "unnamed1.dat"):
        (study.root / name).write_text("2")
        assert plan_platform(study.open(), "local").missing == 6
        before, rows = rows, study.collect()
        assert all_kept(before, rows) and len(rows) == len(before) + 6
        assert {mode for mode, *_ in runs(study)} == {"files"}
    for name in ("input.dat", "unnamed1.dat"):
        (study.root / name).write_text("1")
    assert len(study.collect()) == len(rows)
    (study.root / "input.dat").unlink()
    assert not study.open().unknown_programs("local")


def test_a_script_and_the_users_library_count_as_inputs(study):
    (study.root / "start.sh").write_text("LD_PRELOAD=$LD_PRELOAD:./libown.so ./prog\n")
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", study.root / "libown.so"])
    probe_platform(study.set(programs={"app": "sh start.sh"}).open(), "local")
    (source,) = study.open().programs["local"]
    assert set(source.trials["default"].reads) == {"start.sh", "libown.so"}


def test_rows_with_no_record_of_their_inputs_adopt_them_without_a_run(study, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("hwsweep.measure.programs.finding._enter_files", lambda *_: None)
        earlier.setattr("hwsweep.sweeps.probe.adopt_dependencies", lambda *_: None)
        before = with_files(study).collect()
    runs(study)
    assert len(study.collect()) == len(before) and not runs(study)
    for name, content, added in [
        ("unnamed1.dat", "2", 6),
        ("out.dat", "2", 6),
        ("unnamed1.dat", "1", 6),
        ("input.dat", "2", 12),
    ]:
        (study.root / name).write_text(content)
        assert len(study.collect()) == len(before) + added


def test_another_site_s_input_does_not_replace_this_one_s(study, tmp_path):
    with_files(study).collect()
    other = StudyFolder(tmp_path / "other").set(**study.config)
    shutil.copytree(study.root, other.root, dirs_exist_ok=True)
    (other.root / "input.dat").write_text("2")
    other.collect()

    def identities(of):
        shards = (shard for state in survey(of.open(), "local") for shard in state.shards)
        return {shard.held.parts[0].path.parent.name for shard in shards}

    own = identities(study)
    shutil.copytree(other.results / "store", study.results / "store", dirs_exist_ok=True)
    assert identities(study) == identities(study.set(frozen=True)) == own != identities(other)
    (study.root / "input.dat").unlink()
    assert identities(study) == identities(other)


def test_an_input_that_changes_under_a_collector_gives_no_row(study):
    opened = with_files(study).open()
    probe_platform(opened, "local")
    assert not opened.unknown_programs("local")
    (study.root / "input.dat").write_text("2")
    collect(opened, opened.shards("local")[0]._replace(size="files"))
    assert "input.dat" in study.read_json("manifests/local/app/run/files.json")["error"]
    assert study.rows().empty


def test_a_binary_that_changes_under_a_collector_gives_no_row(study):
    opened = study.open()
    probe_platform(opened, "local")
    with (study.root / "prog").open("ab") as file:
        file.write(b"rebuilt")
    collect(opened, opened.shards("local")[0])
    assert "prog has changed" in study.read_json("manifests/local/app/run/default.json")["error"]
    assert study.rows().empty


@pytest.mark.slow
def test_failures_are_rows_and_no_row_claims_what_did_not_happen(study):
    modes = ("exit", "crash", "hang", "two", "parallel")
    rows = on_grid(with_sizes(study, *modes, timeout_s=1).collect())
    failed = rows[rows["status"] != "ok"]
    assert not failed.duplicated(["region", "size"]).any()
    found = {
        size: (threads, status, error)
        for size, threads, status, error in failed[
            ["size", "param.threads", "status", "error"]
        ].itertuples(index=False)
    }
    assert found == {
        "exit": (1, "run_failed", "exit status 3: no luck"),
        "crash": (2, "run_failed", "Aborted"),
        "hang": (1, "timeout", "the program ran past the cap of 1 s"),
        "two": (1, "run_failed", "it ran on 2 thread(s) when 1 were asked for"),
        "parallel": (1, "run_failed", "this run did not reach the region"),
    }
    assert set(failed.loc[failed["size"] == "parallel", "region"]) == {"app/rare.0"}
    assert failed["time_s"].isna().all()
    assert not any(state.missing for state in survey(study.open(), "local"))


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_collector_leaves_no_program_running_and_no_failure(study, how):
    (study.root / "wrapper").write_text('#!/bin/sh\n./prog "$MODE"\nexit $?\n')
    (study.root / "wrapper").chmod(0o755)
    probe_platform(study.set(programs={"app": "./wrapper"}, threads=[1]).open(), "local")
    command = [sys.executable, "-m", "hwsweep.cli.job", "collect", "local/app/nap.0/default"]
    with subprocess.Popen(command, cwd=study.root, env=os.environ | {"MODE": "hang"}) as collector:
        hanging = []
        while not hanging and collector.poll() is None:
            time.sleep(0.05)
            for child in psutil.Process(collector.pid).children(recursive=True):
                try:
                    if child.name() == "prog" and child.environ().get("OMP_NUM_THREADS") == "1":
                        hanging.append(child.pid)
                except psutil.Error:
                    continue
        collector.send_signal(how)
    deadline = time.monotonic() + 10
    while is_running(hanging[0]) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_running(hanging[0])
    # A failure's row would stay, and its configuration would not be measured again.
    assert on_grid(study.collect())["status"].tolist() == ["ok"] * 6


@pytest.mark.slow
@pytest.mark.needs("papi")
def test_programs_are_trained_on_beside_regions_that_sweep_schedules(study):
    study.set(regions=["stream/triad", "polybench/gemm"], sizes=["L1x0.5", "L2x0.25"])
    study.set(openmp=[STATIC, DYNAMIC], counters="papi", events=["perf::TASK-CLOCK"])
    with_sizes(study, "a", "b").set(repetitions=2).collect()
    dataset = study.build_dataset()
    assert dataset["settings"] == 2 and len(dataset["compilers"]) == 1

    sweeps = TuningData(study.open(), "local").training()
    own = sweeps.shards["region"].str.startswith("app/").to_numpy()
    assert own.sum() == 4 and (~own).sum() == 4
    assert set(sweeps.shards["fold"]) == {"app/*", "stream", "matrix products"}
    by_schedule = sweeps.settings.groupby("schedule").indices
    assert set(by_schedule) == {"static", "dynamic"}
    regret = sweeps.regret[own]
    assert (regret[:, by_schedule["static"]] == regret[:, by_schedule["dynamic"]]).all()
    assert set(sweeps.settings["schedule"][sweeps.shards["label"][own]]) == {"static"}

    rows = training_set(study.open(), "local", ["perf::TASK-CLOCK"]).rows
    table = pd.read_parquet(study.results / "dataset/local/configurations.parquet")
    # As for imports. The report cannot print a NaN.
    assert set(table.loc[table["region"].str.startswith("app/"), "working_set_bytes"]) == {0}
    folds, _ = strict_folds(rows, table)
    assert set(zip(rows["size"], folds, strict=True)) == {
        *(("L1x0.5", "L1"), ("L2x0.25", "L2"), ("a", "L1"), ("b", "L2"))
    }


@pytest.mark.slow
@pytest.mark.needs("valgrind")
def test_one_simulation_counts_every_region_and_affinity(study):
    study.set(threads=[2], rounds=1, counters="simulated", openmp=[{}, {"affinity": "spread"}])
    rows = study.collect()
    simulated = rows[rows["counter_source"] == "simulated"]
    assert len(runs(study)) == 1 + 3 + 1 and len(simulated) == 4
    assert simulated["time_s"].isna().all()
    stores = simulated.groupby("region")["counter.Dw"].max()
    assert stores["app/add.0"] >= 4000 > stores["app/nap.0"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("./absent", "There is no program ./absent"),
        ("prog", "Write ./prog"),
        ("./prog broken", "fails at size default.*exit status 1"),
        ({"command": "./prog", "stdin": "absent"}, "Cannot read the file absent"),
    ],
)
def test_a_program_that_cannot_be_swept_stops_the_probe(study, command, cause):
    with pytest.raises(HwsweepError, match=f"program app: .*{cause}"):
        study.set(programs={"app": command}).collect()


@pytest.mark.parametrize(
    ("programs", "cause"),
    [
        ({}, "at least one entry"),
        ({"app": "./prog < input"}, "no shell"),
        ({"app": "N=1 ./prog"}, "env N=1"),
        ({"nas": "./prog"}, "names other regions"),
        ({"app": {"command": "./prog", "sizes": {"L1x1": "1"}}}, "Rename it"),
        ({"app": {"command": "./prog", "sizes": {"a": 1, "b": "1"}}}, "same arguments"),
    ],
)
def test_the_config_refuses_what_would_mislead(study, programs, cause):
    with pytest.raises(HwsweepError, match=cause):
        study.set(programs=programs).open()


def test_a_run_hands_its_jobs_the_same_arguments():
    platform = {"programs": {"app": "./prog ' a ' '' \"b c\""}}
    config = Config.model_validate({"platforms": {"local": platform}})
    again = Config.model_validate(config.model_dump(mode="json"))
    assert again.cpu("local").programs["app"].command == ("./prog", " a ", "", "b c")
