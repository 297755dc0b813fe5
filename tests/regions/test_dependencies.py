"""An edit to any file of the user's that a region is built from measures it again."""

import shutil
import subprocess

import pytest

from hwsweep.commands.again import measuring_again
from hwsweep.measure.compiler_inputs import linker_inputs, prerequisites
from hwsweep.project.survey import survey
from hwsweep.regions import own_files
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import probe_platform
from testbed.studies import StudyFolder, all_kept

pytestmark = pytest.mark.needs("compiler")

# A region states the value that it was built with, so rows show which code they came from.
STATED = 'hw_dimensions("%d", VALUE);'
FUNCTION = "int value(void);\n#define VALUE value()"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def values(study):
    """Of the rows that the dataset would take."""
    (state,) = survey(study.open(), "local")
    rows = study.rows()
    folders = {part.path.parent.name for shard in state.shards for part in shard.held.parts}
    return set(rows.loc[rows["identity"].isin(folders), "dimensions"])


def is_outdated(study):
    return any(state.outdated for state in survey(study.open(), "local"))


def with_header(study, flags="-O0 -Iinclude"):
    write(study.root / "include/value.h", "#define VALUE 1\n")
    region = study.add_region("mine", state="#include <value.h>", setup=STATED)
    return study.set(regions=[region], flags=flags)


def library(study, value, *options):
    source = f"int value(void) {{ return {value}; }}"
    command = ["gcc", "-fPIC", "-x", "c", "-", *options]
    subprocess.run(command, input=source.encode(), cwd=study.root, check=True)


@pytest.mark.slow
def test_an_edited_header_is_measured_again_and_undoing_that_is_not(study):
    header, before = study.root / "include/value.h", with_header(study).collect()
    header.write_text("/* Only a comment. */\n  #define VALUE 1\n")
    assert not is_outdated(study)
    header.write_text("#define VALUE 2\n")
    assert plan_platform(study.open(), "local").missing == len(before)
    after = study.collect()
    assert values(study) == {"2"} and all_kept(before, after)
    header.write_text("#define VALUE 1\n")
    assert len(study.collect()) == len(after) and values(study) == {"1"}


def test_the_compiler_names_every_kind_of_file(study, tmp_path, monkeypatch):
    names = ["system/a.h", "forced.h", "regions/by_macro.h", "extra.c", "extra.h", "options"]
    outside = tmp_path / "else where/#b$.h"
    for path in (*(study.root / name for name in names), outside):
        write(path, "\n")
    write(study.root / "extra.c", '#include "extra.h"\n')
    write(study.root / "regions/beside.h", "\n")
    write(study.root / "options", "-DX\n")
    library(study, 1, "-c", "-o", "value.o")
    library(study, 1, "-Dvalue=other", "-c", "-o", "other.o")
    subprocess.run(["ar", "rc", "libother.a", "other.o"], cwd=study.root, check=True)
    monkeypatch.setenv("CPATH", str(outside.parent))
    includes = ["<a.h>", "<#b$.h>", "HEADER", '"beside.h"']
    state = '#define HEADER "by_macro.h"\n' + "".join(f"#include {each}\n" for each in includes)
    flags = "-isystem system -include forced.h extra.c value.o -L. -lother @options -MMD -lpthread"
    opened = study.set(regions=[study.add_region("mine", state=state)], flags=flags).open()
    probe_platform(opened, "local")
    found = study.open().regions["local"]["user/mine"].build.dependencies
    assert set(found.hashes) == {*names, str(outside), "value.o", "libother.a"}


@pytest.mark.slow
def test_a_region_that_uses_only_the_systems_files_keeps_its_identity(study):
    study.set(regions=[study.add_region("mine")], flags="-O0 -I/usr/include -ldl").collect()
    (state,) = survey(study.open(), "local")
    assert state.pin.identity.region_source == state.region.code_digest


@pytest.mark.slow
@pytest.mark.parametrize("is_systems", [False, True])
def test_no_row_comes_from_an_older_header_elsewhere(study, tmp_path, monkeypatch, is_systems):
    """One of the system's is not watched, so only asking for it measures the region again."""
    write(tmp_path / "env/pyvenv.cfg", "")
    if is_systems:
        systems = (*own_files._SYSTEM, tmp_path.resolve().parts[1])
        monkeypatch.setattr(own_files, "_SYSTEM", systems)
    write(tmp_path / "env/value.h", "#define VALUE 1\n")
    with_header(study, f"-I{tmp_path}/env").collect()
    write(tmp_path / "env/value.h", "#define VALUE 2\n")
    assert is_outdated(study) != is_systems
    with measuring_again(study.open(), ["user/mine"] * is_systems):
        assert study.collect().groupby("dimensions").size().to_dict() == {"1": 8, "2": 8}


@pytest.mark.slow
def test_a_rebuilt_object_is_linked_anew(study):
    study.set(regions=[study.add_region("mine", state=FUNCTION, setup=STATED)], flags="value.o")
    for value in (1, 2):
        library(study, value, "-c", "-o", "value.o")
        study.collect()
        assert values(study) == {str(value)}


@pytest.mark.slow
def test_a_header_that_is_forced_on_a_built_in_region_counts(study):
    write(study.root / "forced.h", "#define UNUSED 1\n")
    before = study.set(flags="-O0 -include forced.h").collect()
    write(study.root / "forced.h", "#define UNUSED 2\n")
    assert (len(before), len(study.collect())) == (8, 16)


def test_a_copy_needs_no_header_and_notices_edits_to_its_own(study, tmp_path, monkeypatch):
    with_header(study).collect()
    shutil.copytree(study.root, tmp_path / "copy")
    copy = StudyFolder(tmp_path / "copy").set(**study.platform)
    monkeypatch.setenv("PATH", "")
    assert len(copy.collect()) == 8
    write(copy.root / "include/value.h", "#define VALUE 2\n")
    assert is_outdated(copy) and not is_outdated(study)
    shutil.rmtree(copy.root / "include")
    assert len(copy.collect()) == 8 and not is_outdated(copy)
    for record in copy.results.rglob("_*.json"):
        record.unlink()
    assert len(copy.collect()) == 8 and not is_outdated(copy)


@pytest.mark.slow
def test_rows_with_no_record_of_their_files_adopt_them(study, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("hwsweep.sweeps.cpu.probe._record_builds", lambda *_: None)
        before = with_header(study).collect()
    assert not list(study.results.rglob("_build-*"))
    assert len(study.collect()) == len(before) and list(study.results.rglob("_build-*"))
    for value in (2, 1):
        write(study.root / "include/value.h", f"#define VALUE {value}\n")
        assert len(study.collect()) == 2 * len(before) and values(study) == {str(value)}


@pytest.mark.slow
@pytest.mark.parametrize("edited", ["regions/mine.c", "include/value.h"])
@pytest.mark.parametrize("job_starts_later", [False, True])
def test_an_edit_during_a_run_is_named_and_gives_no_row(study, edited, job_starts_later):
    opened = with_header(study).open()
    probe_platform(opened, "local")
    with (study.root / edited).open("a") as file:
        file.write("static int more;\n")
    shutil.rmtree(study.results / "work/build")
    collect(study.open() if job_starts_later else opened, opened.shards("local")[0])
    error = study.read_json("manifests/local/user/mine/L1x0.5.json")["error"]
    assert "was edited during the run" in error and study.rows().empty


@pytest.mark.slow
def test_a_shared_library_that_changes_between_rounds_gives_no_row(study, monkeypatch):
    library(study, 1, "-shared", "-o", "libvalue.so")
    library(study, 2, "-shared", "-o", "next")
    monkeypatch.chdir(study.root)
    run = 'if (getenv("OMP_PLACES")) rename("next", "libvalue.so");'
    region = study.add_region("mine", state=FUNCTION, setup=STATED, run=run)
    rows = study.set(regions=[region], flags="./libvalue.so").collect()
    assert set(rows["dimensions"]) == {"1"}
    assert "libvalue.so" in study.read_json("manifests/local/user/mine/L1x0.5.json")["error"]


def test_rules_and_traces_are_read_as_compilers_and_linkers_write_them():
    rules = "-: a\\ b.h \\\n c$$.h d\\#.h\nx.o: x.c\n"
    assert prerequisites(rules)[:2] == [["a b.h", "c$.h", "d#.h"], ["x.c"]]
    trace = "a (1).o\n-lb (lib/libb.so)\n(libc.a)c.o\nlibd.a(d.o)\n"
    assert {"a (1).o", "lib/libb.so", "libc.a", "libd.a"} <= set(linker_inputs(trace))
