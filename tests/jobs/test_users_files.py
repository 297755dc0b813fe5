"""hwsweep removes only what it wrote, and builds again what is damaged. Tables are SYNTHETIC."""

import json
import os
import shutil
import subprocess

import pytest

from hwsweep.analyses.planning import remove_unplanned
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.commands.import_files import import_to
from hwsweep.commands.reproduce import reproduce
from hwsweep.engine.prepare import RealChanges, forget_damaged_results
from hwsweep.errors import HwsweepError
from hwsweep.files import write_bytes
from hwsweep.formats.archives.packing import pack
from hwsweep.formats.export.bundle import seal
from hwsweep.jobs import folders as derived
from hwsweep.jobs.own_files import CHECKSUMS
from hwsweep.publish.figure_files import refuse_users_files
from hwsweep.publish.figure_kinds import KINDS
from hwsweep.study.imports import ReadOptions
from testbed.imports import imported
from testbed.reports import report_of, write_export
from testbed.studies import BIN, CHECKOUT, StudyFolder, jobs_run

RUNS = "platform,region,param.tile,time_s\ng,k,1,2\ng,k,2,1\n"
MINE = b"mine"


def with_import(study):
    (study.root / "runs.csv").write_text(RUNS)
    study.config["platforms"] = {}
    return study.set(imports="runs.csv")


@pytest.fixture
def drawn(study):
    with_import(study).build_imports()
    report_of(study, "fastest", "cleaning")
    assert (study.results / "tables/cleaning-g.csv").exists()
    return study


def plant(folder, *names):
    for name in names:
        write_bytes(folder / name, MINE)
    return [folder / name for name in names]


def are_intact(paths):
    return all(path.read_bytes() == MINE for path in paths)


def check(study):
    forget_damaged_results(study.open().layout, RealChanges())


def test_a_papers_folder_loses_only_what_is_no_longer_drawn(study, tmp_path):
    paper = tmp_path / "paper"
    mine = plant(paper, "setup.pdf", "old/fastest-g.tex", "speedup-g.png")
    with_import(study).build_imports()
    for name in ("figures", "tables"):
        (study.results / name).symlink_to(paper)
    report_of(study, "fastest", "cleaning")
    assert (paper / "cleaning-g.csv").exists()
    mine += plant(paper, "cleaning-g.tex")
    report_of(study, "fastest")
    assert are_intact(mine) and (paper / "fastest-g.tex").exists()
    assert not (paper / "cleaning-g.csv").exists()


def test_a_users_file_with_a_figures_name_stays_and_the_report_says_so(study):
    with_import(study).build_imports()
    mine = plant(study.results / "tables", "fastest-g.tex")
    report_of(study, "fastest")
    assert (
        are_intact(mine)
        and "a file of yours" in study.read_json("figures/index.json")[0]["lacking"]
    )
    with pytest.raises(HwsweepError, match="a file of yours"):
        refuse_users_files(mine)
    check(study)
    assert (study.results / "figures/index.json").exists()
    mine[0].unlink()
    check(study)
    assert not (study.results / "figures/index.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tables/fastest-g.tex", "figures/index.json", "report.html"])
def test_an_edited_file_is_written_again_and_the_edit_is_kept(drawn, name):
    path = drawn.results / name
    before = path.read_bytes()
    plant(drawn.results, name)
    check(drawn)
    assert not (drawn.results / ("figures/index.json" if "tex" in name else name)).exists()
    report_of(drawn, "fastest", "cleaning")
    assert path.read_bytes() == before
    assert are_intact([path.with_name(f"{path.name}.kept-1")])


def test_figures_from_before_there_were_checksums_are_known_by_their_index(drawn):
    checksums = list(drawn.results.rglob(CHECKSUMS))
    assert checksums
    for path in checksums:
        path.unlink()
    mine = plant(drawn.results / "tables", "notes.tex", "cleaning-g.tex")
    later = (drawn.results / "figures/index.json").stat().st_mtime + 60
    os.utime(mine[1], (later, later))
    check(drawn)
    report_of(drawn, "fastest")
    assert are_intact(mine) and not (drawn.results / "tables/cleaning-g.csv").exists()
    assert not list(drawn.results.rglob("*.kept-*"))


def test_a_jobs_folder_keeps_users_files_through_failures_and_removal(tmp_path):
    folder = tmp_path / "dataset"
    # As Snakemake left it when the folder itself was the output.
    plant(folder, "scaling.csv", ".snakemake_timestamp", ".tmp-1/part")
    mine = plant(folder, "plots.ipynb", "backup/labels.csv")
    with derived.building(derived.stamp(folder)):
        (folder / "labels.csv").write_text("ours")
    assert not (folder / "scaling.csv").exists() and not (folder / ".tmp-1").exists()
    plant(folder, "labels.csv")
    with pytest.raises(KeyError), derived.building(derived.stamp(folder)):
        (folder / "labels.csv").write_text("half")
        raise KeyError
    mine.append(folder / "labels.csv.kept-1")
    assert are_intact(mine) and {each for each in folder.rglob("*") if each.is_file()} == {*mine}


def test_a_model_that_is_no_longer_planned_goes_and_a_users_copies_of_it_stay(study):
    folder = study.results / "models/local/search/stream/copy"
    with derived.building(derived.stamp(folder), ["search.json"]):
        (folder / "search.json").write_text("{}")
    copies = [folder.with_name("copy.before"), study.results / "models/local/before/stream/copy"]
    for copy in copies:
        shutil.copytree(folder, copy)
    remove_unplanned(Platforms(study.open()))
    assert not folder.exists() and all((copy / "search.json").exists() for copy in copies)


@pytest.mark.slow
def test_plain_snakemake_builds_again_whatever_is_missing_or_damaged(study):
    def snakemake():
        targets = ["dataset", "results/tables/fastest-g.tex", "results/tables/cleaning-g.tex"]
        command = [BIN / "snakemake", *targets, "--cores", "2", "--directory", study.root]
        done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        # Snakemake's own times of day look like a collector's progress.
        return jobs_run(done) - {"collect"}

    def contents():
        stages = ("imports", "summaries", "dataset", "tables")
        paths = (path for each in stages for path in (study.results / each).rglob("[!_]*"))
        return {p: p.read_bytes() for p in paths if p.is_file() and "kept" not in p.name}

    with_import(study)
    snakemake()
    plant(study.results / "dataset/g", "plots.ipynb")
    sound = contents()
    (study.results / "tables/fastest-g.csv").write_text("")
    # With its size and time as they were.
    path = next(study.results.glob("summaries/g/imported/*/summary.json"))
    status = path.stat()
    path.write_bytes(path.read_bytes().swapcase())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert snakemake() == {"summarise", "dataset", "figures"}
    assert contents() == sound


@pytest.mark.slow
def test_an_export_replaces_only_its_own_files(drawn, tmp_path):
    (tmp_path / "deposit").mkdir()
    (drawn.results / "export").symlink_to(tmp_path / "deposit")
    folder = write_export(drawn)
    mine = plant(folder, "LICENSE", "g/notes.txt", "README.md")
    report_of(drawn, "fastest")
    write_export(drawn)
    assert are_intact([*mine[:2], folder / "README.md.kept-1"]) and folder.is_symlink()
    assert not (folder / "_tables/cleaning-g.csv").exists()
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=folder, check=True)
    (tmp_path / "dangling").symlink_to(tmp_path / "nothing")
    with pytest.raises(HwsweepError, match="exists already"):
        write_export(drawn, tmp_path / "dangling")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    study = with_import(StudyFolder(tmp_path_factory.mktemp("exported")))
    study.build_imports()
    report_of(study, "fastest")
    return write_export(study)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["", ".zip"])
def test_reproduce_refuses_an_export_with_any_file_lost_or_cut(exported, tmp_path, suffix):
    names = [path.relative_to(exported) for path in exported.rglob("*") if path.is_file()]
    assert names
    for number, name in enumerate(names * 2):
        copy = shutil.copytree(exported, tmp_path / str(number))
        if number < len(names):
            (copy / name).unlink()
        else:
            (copy / name).write_bytes((copy / name).read_bytes()[:-20])
        named = pack(copy, copy.with_suffix(suffix))[0] if suffix else copy
        with pytest.raises(HwsweepError, match=r"lacks its|does not match|is damaged"):
            reproduce(named, tmp_path / "again", retrain=False)
        assert not (tmp_path / "again").exists()


def test_an_export_states_the_analyses_and_figures_of_its_version(exported):
    scope = json.loads((exported / "provenance.json").read_text())["scope"]
    assert scope == {"analyses": list(ANALYSES), "figure_kinds": list(KINDS)}


def test_an_export_that_was_sealed_damaged_or_lists_too_little_is_refused(exported, tmp_path):
    copy = shutil.copytree(exported, tmp_path / "copy")
    lines = (copy / "SHA256SUMS").read_text().splitlines(keepends=True)
    (copy / "SHA256SUMS").write_text("".join(each for each in lines if "executions" not in each))
    with pytest.raises(HwsweepError, match="does not list every file"):
        imported(copy)
    (copy / "SHA256SUMS").unlink()
    write_bytes(copy / "_study/model-results/g/identify/card.json", b"{")
    seal(copy, json.loads((copy / "provenance.json").read_text()))
    with pytest.raises(HwsweepError, match="json: it was exported damaged"):
        reproduce(copy, tmp_path / "again", retrain=False)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_import_replaces_only_an_earlier_import_that_it_does_not_read(tmp_path, suffix):
    def run(output):
        return import_to([tmp_path / "data"], ReadOptions(), output)

    write_bytes(tmp_path / "data/runs.csv", RUNS.encode())
    output = tmp_path / f"out{suffix}"
    assert run(output) == run(output) == 2

    # The same columns, saved by the user.
    other, table = tmp_path / f"other{suffix}", imported(output)
    table.attrs = {}
    (table.to_csv if suffix == ".csv" else table.to_parquet)(other, index=False)
    before = other.read_bytes()
    for path in (other, *plant(tmp_path, f"notes{suffix}")):
        with pytest.raises(HwsweepError, match="did not write it"):
            run(path)
    assert other.read_bytes() == before

    exported = tmp_path / "export/local/executions.csv"
    run(exported)
    write_bytes(tmp_path / "export/SHA256SUMS", b"")
    with pytest.raises(HwsweepError, match="did not write it"):
        run(exported)

    (tmp_path / "data/linked").symlink_to(output)
    with pytest.raises(HwsweepError, match="would overwrite what is to be read"):
        run(output)
