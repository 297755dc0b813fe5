"""A dry run changes no file, and lists the jobs that the real run then does."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from hwsweep.jobs import own_files
from hwsweep.jobs.folders import damaged_folders
from hwsweep.publish.figure_files import damaged_figures
from hwsweep.study.layout import Layout
from testbed.capabilities import IN_OWN_MOUNTS, needs
from testbed.studies import BIN, CHECKOUT, StudyFolder

pytestmark = [needs("compiler"), pytest.mark.slow]
RUNS = "platform,region,time_s\ng,k,2\ng,k,1\n"


def snapshot(study):
    """Any write to a file, or to a folder's list of files, changes its ctime."""
    paths = [study.root, *study.root.rglob("*")]
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns) for path in paths}


def jobs(done):
    """Each as its rule and its wildcards."""
    text = done.stdout + done.stderr
    assert done.returncode == 0, text
    found = re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):\n((?: {4}.*\n)+)", text, re.M)
    return sorted((rule, *re.findall(r"wildcards: (.*)", details)) for rule, details in found)


def snakemake(study, *arguments):
    command = [BIN / "snakemake", "--cores=1", "--directory", study.root, *arguments]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)


def hwsweep_run(study, *arguments):
    return study.command("run", "--printshellcmds", *arguments)


def dry_jobs(study, *arguments, run=hwsweep_run):
    before = snapshot(study)
    listed = jobs(run(study, *arguments, "--dry-run"))
    assert snapshot(study) == before
    return listed


def rules_of_both_runs(study, *arguments, run=hwsweep_run):
    listed = dry_jobs(study, *arguments, run=run)
    assert listed == jobs(run(study, *arguments))
    return {rule for rule, *_ in listed}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("finished")).set(sizes=["L1x0.5", "L1x1"])
    study.run()
    return study


@pytest.fixture
def finished(original, study):
    shutil.copytree(original.root, study.root, dirs_exist_ok=True)
    return study.set(sizes=original.platform["sizes"])


def test_a_fresh_study(study):
    on_slurm = dry_jobs(study, "collect", "--profile", "slurm")
    assert on_slurm == dry_jobs(study, "collect", run=snakemake)
    assert [rule for rule, *_ in on_slurm] == ["collect", "measure", "probe"]
    # It probes this machine itself, before Snakemake starts.
    assert rules_of_both_runs(study, "dataset") == {"measure", "summarise", "label", "dataset"}


def test_a_reader_that_stops_early_gets_no_traceback(study):
    study.open()
    reading, writing = os.pipe()
    os.close(reading)
    command = [BIN / "hwsweep", "run", "-n"]
    with os.fdopen(writing) as closed:
        done = subprocess.run(command, cwd=study.root, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_a_finished_study_and_one_without_its_bookkeeping(finished):
    assert rules_of_both_runs(finished) == set()
    # Written again as they were, so Snakemake knows their checksums.
    for folder in ("manifests", "settings", "work"):
        shutil.rmtree(finished.results / folder)
    assert rules_of_both_runs(finished) == set()


def test_an_incomplete_shard(finished):
    finished.parts()[0].unlink()
    rules = rules_of_both_runs(finished, "dataset", run=snakemake)
    assert rules == {"probe", "measure", "summarise", "label", "dataset"}


def test_a_changed_config_in_a_copy_without_snakemakes_records(finished):
    shutil.rmtree(finished.root / ".snakemake")
    assert rules_of_both_runs(finished.set(objective="time"), "dataset") == {"label", "dataset"}


def test_a_damaged_folder(finished):
    (finished.results / "dataset/local/labels.csv").write_text("edited")
    assert rules_of_both_runs(finished, "dataset") == {"label", "dataset"}


@pytest.mark.parametrize(
    ("targets", "rules"),
    [([], {"draw", "page", "report"}), (["results/tables/labels-local.tex"], {"table"})],
)
def test_a_damaged_figure(finished, targets, rules):
    (finished.results / "tables/labels-local.tex").write_text("edited")
    assert rules_of_both_runs(finished, *targets) == rules


def test_imports_that_are_new_and_that_are_taken_away(study):
    (study.root / "a.csv").write_text(RUNS)
    (study.root / "b.csv").write_text(RUNS.replace(",k,", ",l,"))
    study.set(platforms={}, imports=[{"files": "a.csv"}, {"files": "b.csv"}])
    listed, done = dry_jobs(study, "dataset"), jobs(hwsweep_run(study, "dataset"))
    # Only the files can tell which platforms' jobs follow.
    assert listed == [job for job in done if job[0] in ("read_import", "dataset")]
    study.set(imports="a.csv")
    assert rules_of_both_runs(study, "dataset") == {"summarise_imports", "label", "dataset"}


@pytest.mark.parametrize(
    "command",
    ["plan", "status", "run --dag", "run --summary", "run --list-rules", "run -n --partial"],
)
def test_other_commands_that_only_look(finished, tmp_path, command):
    finished.parts()[0].unlink()
    for study in (finished, StudyFolder(tmp_path / "fresh")):
        before, done = snapshot(study), study.command(*command.split())
        assert done.returncode == 0 and done.stdout, done.stderr
        assert snapshot(study) == before


def test_snakemakes_own_summary_writes_only_its_log(finished):
    finished.parts()[0].unlink()
    before, done = snapshot(finished), snakemake(finished, "--summary")
    assert re.search(r"manifests/\S+\t.*\tmissing\t", done.stdout), done.stdout + done.stderr
    changed = {path for path, _ in snapshot(finished).items() ^ before.items()}
    assert all(path.is_relative_to(finished.root / ".snakemake/log") for path in changed)


@needs("tmpfs")
def test_a_read_only_study(finished):
    def read_only(study, *arguments):
        script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
        command = [BIN / "hwsweep", "run", "-C", study.root, *arguments]
        return subprocess.run(
            [*IN_OWN_MOUNTS, "sh", "-c", script, study.root, *command],
            capture_output=True,
            text=True,
        )

    finished.parts()[0].unlink()
    assert "Read-only file system" in read_only(finished).stderr
    assert dry_jobs(finished, run=read_only) == dry_jobs(finished) != []


def test_a_run_leaves_no_result_for_dry_runs_to_read(original, monkeypatch):
    monkeypatch.chdir(original.root)
    monkeypatch.setattr(own_files, "file_sha256", lambda path: pytest.fail(f"{path} was read"))
    layout = Layout(Path())
    verifier = own_files.Verifier(layout)
    assert not damaged_folders(layout, verifier) and not damaged_figures(layout, verifier)
