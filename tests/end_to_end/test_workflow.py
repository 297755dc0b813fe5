"""Whole runs through Snakemake."""

import json
import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest

import hwsweep
from hwsweep.freshness import stage_modules
from hwsweep.jobs.code import job_code
from hwsweep.jobs.folders import job_folders
from hwsweep.jobs.own_files import read_checksums
from testbed.capabilities import needs
from testbed.reports import in_browser, numbers
from testbed.studies import BIN, CHECKOUT, DYNAMIC, KEY, STATIC, Page, StudyFolder, jobs_run, stamps
from testbed.studies import hwsweep as command

pytestmark = [pytest.mark.slow, needs("compiler")]
MARKUP = "<script>alert(1)</script>"
# Each job notes the files that it has loaded or opened, under its stage's name.
_WATCH = """import atexit, json, os, sys
if "hwsweep.cli.job" in sys.orig_argv and "--log" in sys.orig_argv:
    opened = set()
    sys.addaudithook(lambda event, given: event == "open" and opened.add(str(given[0])))

    @atexit.register
    def note():
        loaded = {str(vars(m).get("__file__")) for n, m in sys.modules.items() if "hwsweep" in n}
        stage = next(word for word in sys.argv[1:] if word.isalpha())
        with open(f"{os.path.dirname(__file__)}/{stage}.{os.getpid()}.json", "w") as file:
            json.dump([*loaded, *opened], file)
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("finished"))
    study.set(regions=["stream/copy", "custom/collatz", "nas/cg-dot"], sizes=["L1x1", "L2x0.25"])
    study.set(counters="simulated", threads=[1, 2], openmp=[STATIC, DYNAMIC | {"chunk": 16}])
    (study.root / "watch").mkdir()
    (study.root / "watch/sitecustomize.py").write_text(_WATCH)
    path = [str(study.root / "watch"), *filter(None, [os.environ.get("PYTHONPATH")])]
    study.set(models={"cross_validation": False}).run(env={"PYTHONPATH": os.pathsep.join(path)})
    return study


@needs("valgrind", "two cores")
class TestAFinishedStudy:
    def test_the_store_holds_the_plan_once_in_one_file_a_shard(self, finished):
        rows = finished.rows()
        assert len(rows) == 3 * 2 * (2 * 2 * (4 + 1) + 4)
        assert not rows.duplicated(KEY).any()
        assert len(finished.parts()) == 3 * 2
        assert finished.read_json("probe/local.json")["counter_source"] == "simulated"

    def test_the_model_is_scored_under_both_protocols_and_never_sees_nas(self, finished):
        card = finished.read_json("models/local/identify/card.json")
        assert (card["counter_source"], card["regions"]) == (
            "simulated",
            ["stream/copy", "custom/collatz"],
        )
        assert {name.partition(".")[0] for name in card["features"]} == {"counter", "param"}
        assert card["protocols"]["strict"]["held_out"] == ["L1", "L2"]
        for protocol in card["protocols"].values():
            assert len(protocol["scores"]) == 7 and "plain vote" in protocol["scores"]
            assert protocol["scores"]["ensemble"]["accuracy"] > 0.7
        model = hwsweep.load_model(finished.results / "models/local/identify")
        known = pd.read_parquet(finished.results / "summaries/local/stream/copy/signatures.parquet")
        assert set(model.predict(known[card["features"]])) == {"stream/copy"}
        advisor = finished.read_json("models/local/minimal/advisor/card.json")
        assert "Ir" in advisor["counters"] and set(advisor["strict_regret"]) == {"time", "pi"}
        assert set(known["counter_source"]) == {"simulated"}
        assert finished.read_json("dataset/local/dataset.json")["counters"]["Ir"]["dropped"]

    def test_the_report_is_one_file_with_every_section(self, finished):
        page = Page(finished.results / "report.html")
        assert page.tags.count("img") == len(list(finished.results.glob("figures/*.pdf"))) >= 15
        assert all(link.startswith(("#", "data:image/png")) for link in page.links)
        for phrase in ("The counters are simulated", "Best settings", "nas/cg-dot", "regret model"):
            assert phrase in page.text
        assert f"total {len(finished.rows())}" in page.text
        assert "Partial" not in page.text

    @needs("chromium")
    def test_a_browser_shows_findings_first_and_simulated_figures_say_so(self, finished, tmp_path):
        shown = in_browser(finished.results / "report.html", tmp_path)
        assert shown["headings"][0] == "Answers" and "names the right one of 2" in shown["text"]
        scores = finished.read_json("models/local/identify/card.json")["protocols"]["strict"]
        members = numbers(finished, "members-local").iloc[0]
        assert members["f1"] == pytest.approx(scores["scores"]["ensemble"]["f1"], 1e-5)
        assert numbers(finished, "confusion-local")["signatures"].sum() == scores["rows"]
        for name in ("members", "roc", "confusion", "pca", "correlation", "regret"):
            assert set(numbers(finished, f"{name}-local")["notice"]) == {"SIMULATED counters"}
        assert "SIMULATED" not in (finished.results / "figures/speedup-local.csv").read_text()
        assert "SIMULATED" in (finished.results / "tables/scores-local.tex").read_text()

    def test_each_jobs_digest_covers_every_file_of_the_package_that_it_used(self, finished):
        package, used = Path(hwsweep.__file__).parent, defaultdict(set)
        for note in finished.root.glob("watch/*.json"):
            paths = (Path(name) for name in json.loads(note.read_text()))
            stage = note.name.partition(".")[0].replace("figures", "report")
            used[stage] |= {p for p in paths if p.is_relative_to(package) and p.is_file()}
        assert used.keys() >= {"summarise", "dataset", "identify", "minimal", "tune", "report"}
        for stage in used.keys() - {"probe", "collect"}:
            sources = {path for path in used[stage] if "__pycache__" not in path.parts}
            assert sources and sources - job_code(stage_modules(stage)) == set(), stage

    def test_a_second_run_does_nothing_even_from_a_moved_folder(self, finished, tmp_path):
        moved = StudyFolder(tmp_path / "moved")
        shutil.copytree(finished.root, moved.root, dirs_exist_ok=True)
        for study in (finished, moved):
            before = stamps(study.results)
            assert jobs_run(study.run()) == set()
            changed = {name for name, _ in stamps(study.results).items() ^ before.items()}
            assert {name for name in changed if not name.startswith("work/")} == set()

    def test_one_figure_is_drawn_again_by_name(self, finished):
        before = stamps(finished.results / "figures")
        assert jobs_run(finished.run("speedup")) == {"figures"}
        changed = {
            name for name, _ in stamps(finished.results / "figures").items() - before.items()
        }
        assert changed == {f"speedup-local.{suffix}" for suffix in ("pdf", "png", "csv", "tex")}

    def test_an_export_gives_the_same_figures_elsewhere_after_the_study_gained_a_gpu(
        self, finished, tmp_path
    ):
        def csv_files(study):
            return {path.name: path.read_bytes() for path in study.glob("results/figures/*.csv")}

        grown = StudyFolder(tmp_path / "grown")
        shutil.copytree(finished.root, grown.root, dirs_exist_ok=True)
        published, grown.config = csv_files(finished.root), dict(finished.config)
        assert grown.command("export", "-o", tmp_path / "paper.zip").returncode == 0
        (grown.root / "gpu.csv").write_text("platform,region,param.tile,time_s\ng,k,1,2\ng,k,2,1\n")
        grown.set(imports="gpu.csv", seed=5).build_imports()
        shutil.rmtree(grown.results / "store")

        # With no compiler, and with the arithmetic of an older CPU.
        for name in ("bash", "which"):
            (tmp_path / name).symlink_to(shutil.which(name))
        elsewhere = {"PATH": str(tmp_path), "OPENBLAS_CORETYPE": "Nehalem"}
        done = command("reproduce", "paper.zip", "-o", "again", cwd=tmp_path, env=elsewhere)
        assert done.returncode == 0 and "have the export's numbers" in done.stdout, done.stderr
        assert published and csv_files(tmp_path / "again") == published
        assert {"summarise", "dataset"} <= jobs_run(done) and not list(
            tmp_path.glob("again/**/*.pkl")
        )

    def test_a_lost_model_is_trained_again_before_an_export(self, finished, tmp_path):
        copy = StudyFolder(tmp_path / "copy")
        shutil.copytree(finished.root, copy.root, dirs_exist_ok=True)
        shutil.rmtree(copy.results / "models/local/ladder")
        assert jobs_run(copy.command("export")) == {"ladder", "figures"}
        assert copy.read_json("export/_study/model-results/local/ladder/ladder.json")

    def test_every_file_of_a_job_has_a_checksum(self, finished):
        for stage in ("summaries", "dataset", "models"):
            folders = job_folders(finished.results / stage)
            recorded = {folder / name for folder in folders for name in read_checksums(folder)}
            assert recorded
            assert recorded == set(filter(Path.is_file, (finished.results / stage).rglob("[!_]*")))

    def test_a_models_setting_trains_only_what_it_bears_on(self, finished):
        finished.set(models={"cross_validation": False, "peak": {"local": 3}})
        assert jobs_run(finished.run("models")) == {"ladder"}


def test_derived_results_follow_settings_and_code_but_measurements_stay(study, tmp_path):
    everything = {"summarise", "dataset", "figures", "report"}
    assert jobs_run(study.run()) == everything | {"collect"}
    assert "No model was trained" in Page(study.results / "report.html").text
    store = stamps(study.results / "store")
    (study.results / "tables/labels-local.tex").unlink()
    assert jobs_run(study.run()) == {"figures", "report"}
    assert (study.results / "tables/labels-local.tex").exists()

    # As in a copy that was made without hidden folders.
    shutil.rmtree(study.root / ".snakemake")
    assert jobs_run(study.set(objective="time").run("dataset")) == {"dataset"}
    assert set(pd.read_csv(study.results / "dataset/local/labels.csv")["objective"]) == {"time"}
    study.set(cleaning={"outlier_threshold": 5})
    assert jobs_run(study.run("dataset")) == {"summarise", "dataset"}
    assert jobs_run(study.run("dataset", "--forceall")) == {"summarise", "dataset"}
    study.run("--delete-all-output")
    assert not (study.results / "report.html").exists()
    assert jobs_run(study.run()) == everything

    # A new version, in which even the region's source has changed.
    upgrade = tmp_path / "upgrade"
    shutil.copytree(CHECKOUT / "workflow", upgrade / "workflow")
    shutil.copy(CHECKOUT / "Snakefile", upgrade)
    for name, line in [
        ("__init__.py", '__version__ = "99"'),
        ("regions/c/stream/triad.c", "int x;"),
    ]:
        with (upgrade / "workflow/hwsweep" / name).open("a") as file:
            print(line, file=file)
    assert jobs_run(study.run(env={"PYTHONPATH": str(upgrade / "workflow")})) == everything
    assert "hwsweep 99" in Page(study.results / "report.html").text
    assert stamps(study.results / "store") == store


def test_snakemake_itself_runs_the_same_workflow(study):
    command = [BIN / "snakemake", "dataset", "--cores", "2", "--directory", study.root]
    for repetitions, options in [(2, []), (3, ["--config", "repetitions=3"])]:
        study.set(repetitions=2)
        done = subprocess.run([*command, *options], cwd=CHECKOUT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        kept = study.read_json("dataset/local/dataset.json")["quality"]["rows"]["kept"]
        assert kept == len(study.rows()) == 2 * repetitions


def test_failures_leave_a_report_that_says_so(study, tmp_path):
    crash = f'if (kind == 2) {{ fputs("{MARKUP}", stderr); abort(); }}'
    mended = tmp_path / "mended"
    starve = f'if (access("{mended}", F_OK)) hw_alloc(1ul << 60, 1);'
    regions = [study.add_region("crashes", run=crash), study.add_region("starves", setup=starve)]
    done = study.set(regions=regions, openmp=[STATIC, DYNAMIC]).command("run")
    assert done.returncode == 1
    assert "1 shard(s) could not be measured" in done.stderr.splitlines()[-1]
    page = Page(study.results / "report.html")
    for phrase in ("Partial results", "could not be measured", "1 configuration failed"):
        assert phrase in page.text
    status = study.command("status").stdout
    for words in ("cannot allocate", MARKUP):
        assert words in status and words not in page.text

    mended.touch()
    study.run("dataset")
    assert study.read_json("dataset/local/dataset.json")["incomplete"] == []


@needs("two cores")
def test_nothing_else_of_the_workflow_runs_beside_a_measuring_job(study, tmp_path):
    seen = tmp_path / "seen"
    count = f"""system("grep -alE 'hwsweep.cli.[j]ob.*(p|q)-{os.getpid()}' /proc/[0-9]*/cmdline"
                       " 2>/dev/null | wc -l >> {seen}");"""
    names = [f"{letter}-{os.getpid()}" for letter in "pq"]
    regions = [study.add_region(name, setup=f"usleep(200000); (void)!{count}") for name in names]
    study.set(regions=regions, sizes=["L1x1", "L1x2"]).run("dataset", "--cores", "8")
    assert set(seen.read_text().split()) == {"1"}
