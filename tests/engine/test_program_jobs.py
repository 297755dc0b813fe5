"""A program has one job for each size and one summary job, however many regions it has."""

import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hwsweep.analyses.job import run_job
from hwsweep.analyses.planning import remove_unplanned
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.commands.reproduce import MODEL_RESULTS, _require_model_results
from hwsweep.commands.status import study_status
from hwsweep.engine.batch import rounds
from hwsweep.engine.batch.dispatch import Dispatcher
from hwsweep.engine.batch.task import Task
from hwsweep.engine.pipeline import Pipeline
from hwsweep.engine.prepare import RealChanges
from hwsweep.errors import HwsweepError
from hwsweep.jobs.folders import SUMMARY_FILES, building, in_region_folders, stamp
from hwsweep.project.manifest import read_manifest
from hwsweep.publish.results import read_results
from hwsweep.study.grid import Shard
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import probe_platform
from testbed.many_regions import program_study
from testbed.reports import report_of
from testbed.scripted_queue import ScriptedQueue
from testbed.studies import KEY, StudyFolder, all_kept

pytestmark = pytest.mark.needs("compiler", "two cores")
PROGRAM = {"app": {"command": "./app", "sizes": {"a": "1", "b": "2"}}}
# For any region: two cores give too few configurations for a replay, whose result then says so.
SEARCH = replace(ANALYSES["search"], regions=Platforms.regions)


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    study = program_study(tmp_path_factory.mktemp("jobs"), 4, 0.002, programs=PROGRAM, rounds=2)
    probe_platform(study.open(), "local")
    return study


@pytest.fixture
def study(study, probed):
    shutil.copytree(probed.root, study.root, dirs_exist_ok=True)
    return StudyFolder(study.root).set(**probed.platform, rounds=2)


def lose(study, region, size):
    next(path for path in study.parts() if f"/{region}/{size}/" in str(path)).unlink()


def job_counts(study):
    text = study.run("dataset", "-n").stdout
    return {rule: int(n) for rule, n in re.findall(r"^(measure|summarise) +(\d+)$", text, re.M)}


@pytest.mark.slow
def test_one_job_measures_what_any_of_the_regions_lacks(study):
    assert job_counts(study) == {"measure": 2, "summarise": 1}
    assert plan_platform(study.open(), "local").jobs == 2
    study.collect()
    lose(study, "phase3.0", "b")
    lose(study, "phase4.0", "b")
    kept = study.rows()
    assert plan_platform(study.open(), "local").jobs == 1

    done = study.run("dataset")
    assert re.findall(r"\] \S+/(\w): 12 executions of 2 regions", done.stderr) == ["b"]
    assert re.findall("^summarise .*", done.stderr, re.M) == ["summarise local app"]
    rows = study.rows()
    assert len(rows) == len(kept) + 12 and all_kept(kept, rows) and not rows.duplicated(KEY).any()
    assert not study.read_json("dataset/local/dataset.json")["incomplete"]
    assert (study.results / "summaries/local/app/phase3.0/signatures.parquet").exists()

    study.run("collect", "--again", "app/phase2.0")
    assert len(study.rows()) == len(rows) + 12
    assert not list((study.results / "work/again").rglob("*.json"))


def test_any_of_its_shards_names_the_job_and_its_failure_is_listed_once(study):
    opened = study.open()
    with (study.root / "app").open("ab") as file:
        file.write(b"rebuilt")
    collect(opened, Shard("local", "app/phase3.0", "a"))
    status = study_status(opened).platforms["local"]
    (problem,) = status.failures
    assert "has changed" in problem.cause and problem.size == "a"
    assert {problem.region, *problem.other_regions} == set(status.regions)
    assert {(*each.failed, *each.missing) for each in status.regions.values()} == {("a", "b")}
    with pytest.raises(HwsweepError, match=r"no 'local/app/phase9\.0/a' to collect"):
        collect(study.open(), Shard("local", "app/phase9.0", "a"))


def test_a_guided_search_waits_for_the_job_of_any_shard_that_it_names(study, monkeypatch):
    opened = study.open()
    small, large = opened.measure_jobs(opened.shards("local"))
    guide = Shard("local", "app/phase3.0", "a")
    kind = type(opened.target("local", large.region))
    monkeypatch.setattr(kind, "waits_for", lambda _, size, pending: [guide] * (guide in pending))
    pipeline = Pipeline(opened, None, RealChanges(), opened.shards("local"))
    assert pipeline.guides_of(str(large)) == [opened.layout.manifest(small)]
    assert not pipeline.guides_of(str(small))
    assert not replace(pipeline, pending=[large]).guides_of(str(large))


@pytest.mark.parametrize("spread", [False, True])
def test_the_dispatcher_goes_by_all_the_regions_of_a_job(study, monkeypatch, spread):
    """On a SCRIPTED queue."""
    monkeypatch.setattr(rounds, "is_long", lambda *_: spread)
    opened, queue, outcomes = study.open(), ScriptedQueue([(1, "RUNNING", "None")]), []
    job, _ = opened.measure_jobs(opened.shards("local"))
    collect(opened, job)
    lose(study, "phase4.0", "a")
    dispatcher = Dispatcher(opened, [job], queue, clock=lambda: queue.now)
    dispatcher.add(
        Task("measure", str(job), study.root / "log", 1, {}, queue.submit, outcomes.append)
    )

    def wait():
        for _ in range(60):
            dispatcher.step_if_due()
            queue.now += 1

    wait()
    ends = [" round 0", " round 1"] if spread else [""]
    assert [label for label, *_ in queue.submitted] == [f"measure {job}{end}" for end in ends]
    for number in range(len(ends)):
        collect(opened, job, number if spread else None)
        queue.ended[number] = "COMPLETED", "None"
    wait()
    assert outcomes == [True] and len(queue.submitted) == len(ends)
    assert read_manifest(opened.layout, job).missing == 0


def test_a_programs_job_clears_its_regions_files_and_no_others(tmp_path):
    def build(folder, patterns, *names):
        with building(stamp(folder), patterns):
            for name in names:
                (folder / name).mkdir(exist_ok=True)
                (folder / name / "summary.json").write_text(str(names))

    def files():
        return sorted(str(p.relative_to(tmp_path)) for p in tmp_path.glob("*/*"))

    # As a release that had a job for each region left it.
    build(tmp_path / "one", (), "")
    build(tmp_path, in_region_folders(tmp_path, ["p/one", "p/two"], SUMMARY_FILES), "one", "two")
    assert files() == ["one/summary.json", "two/summary.json"]
    shutil.copytree(tmp_path / "two", tmp_path / "mine")
    build(tmp_path, in_region_folders(tmp_path, ["p/one"], SUMMARY_FILES), "one")
    assert files() == ["mine/summary.json", "one/summary.json"]


@pytest.mark.slow
def test_one_analysis_job_takes_a_programs_longest_regions(study, monkeypatch):
    monkeypatch.setattr("hwsweep.analyses.search.ANALYSIS", SEARCH)
    monkeypatch.setitem(ANALYSES, "search", SEARCH)
    study.collect()
    ranked = study.build_dataset()["regions_by_time"]
    assert ranked[0] == "app/run" and len(ranked) == 5
    for most in (3, 2):
        opened = study.set(models={"max_regions": most}).open()
        assert list(SEARCH.jobs(Platforms(opened), "local").values()) == [("local", "app")]
        run_job(opened, "search", "local", "app")
        results = read_results(opened, "local", ["search"])
        assert {each.region for each in results.analysed["search"]} == set(ranked[:most])
    assert (
        "only the 2 regions with the most time, and leaves out 3 more"
        in report_of(study, "tries").text
    )
    monkeypatch.setattr("hwsweep.analyses.planning.ANALYSES", {"search": SEARCH})
    pinned = study.root / MODEL_RESULTS
    shutil.move(study.results / "models", pinned)
    _require_model_results(study.open(), study.root, SimpleNamespace(analyses=["search"]))
    shutil.move(pinned, study.results / "models")
    study.set(programs={}, regions=["stream/triad"])
    remove_unplanned(Platforms(study.open()))
    assert not list(study.results.rglob("search.json"))
