"""Real programs that write to the names of the user's files, where the probe cannot foresee it."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from hwsweep.measure.build import Builder
from hwsweep.measure.programs import scratch, write_guard
from hwsweep.measure.toolchain import find_compiler

pytestmark = pytest.mark.needs("compiler", "two cores")

MINE = {"top": "mine\n", "sub/deep/file": "mine\n", "sub/other": "mine\n"}


@pytest.fixture
def study(study, tmp_path_factory):
    study.share_builds(tmp_path_factory)
    (study.root / "sub/deep").mkdir(parents=True)
    for name, content in MINE.items():
        (study.root / name).write_text(content)
    return study.set(regions=[])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.relative_to(folder).parts[0] != "results")
    return {path: path.is_file() and path.read_bytes() for path in files}


def sweep(study, text, **keys):
    """Returns how often each n was started. The probe tries n = 1 alone."""
    log = study.root.parent / "starts"
    (study.root / "app.sh").write_text(f'set -e; echo $1 >> "{log}"\n{text}\n')
    program = {"command": "sh app.sh {n}", "parameters": {"n": [1, 2]}, "repetitions": 3}
    study.set(programs={"app": program | keys})
    before = contents(study.root)
    rows = study.collect()
    assert {
        path: now for path, now in contents(study.root).items() if now != before.get(path)
    } == {}
    assert contents(study.root).keys() == before.keys()
    assert list(rows["status"]) == ["ok"] * 6
    return log.read_text().split()


@pytest.mark.parametrize(
    "change",
    [
        "echo new > top; test $(cat top) = new",
        "echo new >> sub/deep/file; test $(cat sub/deep/file | wc -l) = 2",
        "test ! -e sub/fresh; echo new > sub/fresh; mkdir sub/deep/folder",
        "cd sub; echo new > ../top; rm other",
        "echo new > sub/../top",
        "rm -r sub/; test ! -e sub/other",
        "mv sub/other moved; mv top sub/deep/file",
        "mv top renamed; echo new > renamed",
        "ln -s top fort.10; echo new > fort.10",
        "cp app.sh sub/deep/; cp app.sh top",
        "sed -i s/mine/new/ sub/other; grep new sub/other",
        "ln top sub/hard; mkfifo sub/pipe",
        "cd sub; cd -P ..; echo new >> top",
        'cd sub; rm "$(pwd -P)/other"',
        f"'{sys.executable}' -Sc \"import shutil; shutil.rmtree('sub/deep')\"",
        "truncate -s 0 top; test ! -s top",
        'echo new > "$(realpath top)"; test $(cat top) = new',
        f"'{sys.executable}' -Sc \"import os; os.truncate('top', 0); os.replace('top', 'sub/x')\"",
    ],
)
def test_what_only_another_configuration_changes(study, change):
    sweep(study, f"test $(cat top) = mine; if [ $1 = 2 ]; then {change}; fi")


@pytest.mark.parametrize("why", ["executable", "large", "many", "in results"])
def test_a_file_of_which_the_probe_has_no_copy(study, monkeypatch, why):
    path = study.root / ("results/table" if why == "in results" else "sub/other")
    path.write_text("mine\n")
    path.chmod(0o755 if why == "executable" else 0o644)
    monkeypatch.setattr(scratch, "_MOST_BYTES", 1 if why == "large" else 1000)
    monkeypatch.setattr(scratch, "_MOST_ENTRIES", 1 if why == "many" else 1000)
    starts = sweep(study, f"echo new > {path.relative_to(study.root)}")
    assert path.read_text() == "mine\n"
    # The probe starts twice, and the sweep learns from it.
    assert len(starts) == 2 + 6


def test_a_script_does_not_go_on_after_one_of_its_commands_was_stopped(study):
    misled = study.root.parent / "misled"
    sweep(
        study, f'trap : TERM; test $1 = 1 || test -n "$(rm sub/other && pwd)" || echo > "{misled}"'
    )
    assert not misled.exists()


def test_a_check_changes_nothing_either(study):
    (study.root / "check.sh").write_text("test $1 = 1 || sort -o top app.sh")
    sweep(study, "", check={"command": "sh check.sh {n}"})


@pytest.mark.parametrize(
    "change", ["echo > data/mesh", "cd data; echo > mesh", "rm -r data/*", "cp mesh data/"]
)
def test_a_folder_elsewhere_that_the_user_has_linked(study, change):
    (study.root / "mesh").write_text("new")
    (study.root.parent / "data").mkdir()
    (study.root.parent / "data/mesh").write_text("mine")
    (study.root / "data").symlink_to("../data")
    sweep(study, f"if [ $1 = 2 ]; then {change}; fi")
    assert (study.root.parent / "data/mesh").read_text() == "mine"


def test_numbered_files_do_not_cost_a_start_each(study):
    for step in range(30):
        (study.root / f"sub/dump[{step}].vtk").write_text("mine")
    starts = sweep(study, 'test $1 = 1 || for i in $(seq 0 29); do echo > "sub/dump[$i].vtk"; done')
    assert starts.count("2") == 2 + 3


def test_files_with_other_names_do_not_cost_a_start_each(study):
    for name in "abcdefghij":
        (study.root / f"{name}.dat").write_text("mine")
    starts = sweep(study, "test $1 = 1 || for name in *.dat; do echo > $name; done")
    assert starts.count("2") == 3 + 3


@pytest.mark.parametrize("then", ["", "; test $1 = 1 || echo > new"])
def test_a_folder_that_the_program_enters_holds_plain_files(study, then):
    starts = sweep(study, f"cd sub; test $(find . -type f | wc -l) = 2{then}")
    assert len(starts) == 1 + bool(then) + 6


def test_a_write_elsewhere_from_an_entered_folder_costs_no_start(study):
    text = f'cd sub; cd "{study.root.parent}"; echo > elsewhere'
    assert len(sweep(study, text)) == 1 + 6


@pytest.mark.parametrize("change", ["echo new >", "echo new >>", "rm"])
@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_a_script_that_writes_beside_itself(study, change, mode):
    (study.root / "app.sh").touch(mode)
    sweep(study, f'top="$(dirname "$(realpath $0)")/top"; touch "$top"; {change} "$top"')


def test_a_database_whose_library_resolves_links(study):
    with closing(sqlite3.connect(study.root / "sub/d.db")) as database:
        database.executescript("create table t(x); insert into t values (1);")
    code = "import sqlite3; sqlite3.connect('sub/d.db').executescript('delete from t')"
    sweep(study, f"""test $1 = 1 || '{sys.executable}' -Sc "{code}" """)


def test_the_studys_own_path_is_written_as_given(study):
    text = f"""cd "{study.root}/sub"; mkdir lock; echo $1 >> "$PWD/other"; new=$(mktemp state.XXXX)
    for old in state.*; do test $old = $new || rm $old; done; echo new > ../top; rmdir lock"""
    (study.root / "app.sh").write_text(f"set -e; {text}")
    program = {"command": "sh app.sh {n}", "parameters": {"n": [1, 2]}, "repetitions": 3}
    assert list(study.set(programs={"app": program}).collect()["status"]) == ["ok"] * 6
    assert (study.root / "top").read_text() == "new\n"
    assert len((study.root / "sub/other").read_text().split()[1:]) == 1 + 6


def test_python_keeps_its_compiled_modules(study):
    (study.root / "sub/module.py").write_text("")
    code = f"cd sub; PYTHONDONTWRITEBYTECODE= '{sys.executable}' -Sc 'import module'"
    (study.root / "app.sh").write_text(code)
    study.set(programs={"app": {"command": "sh app.sh {n}", "parameters": {"n": [1, 2]}}}).collect()
    assert list(study.root.glob("sub/__pycache__/module.*.pyc"))


@pytest.mark.parametrize("change", ['echo > "$W/new"', 'cd "$W"; echo > other'])
def test_a_linked_folder_that_the_program_copies_elsewhere(study, change):
    stage = study.root.parent / "stage"
    sweep(study, f'W="{stage}"; cp -r sub "$W"; test $1 = 1 || ({change}); rm -r "$W"')


@pytest.mark.parametrize("names", [range(40), "abcdefghij"])
def test_many_folders_do_not_cost_a_start_each(study, names):
    for name in names:
        (study.root / f"rank{name}").mkdir()
    starts = sweep(study, "test $1 = 1 || for each in rank*; do echo > $each/dump; done")
    assert starts.count("2") <= 3 + 3


def test_a_stopped_run_leaves_no_process(study):
    ids = study.root.parent / "ids"
    apart = f"""setsid sh -c 'echo $$ >> "{ids}"; echo > up; exec sleep 20' &"""
    sweep(study, f"{apart}\nuntil test -e up; do sleep 0.01; done; test $1 = 1 || echo > top")
    assert not [each for each in ids.read_text().split() if psutil.pid_exists(int(each))]


def test_a_run_is_not_started_again_without_end(study, monkeypatch, caplog):
    monkeypatch.setattr(write_guard, "_MOST_STOPS", 1)
    caplog.set_level("INFO")
    (study.root / "app.sh").write_text("test $1 = 1 || { echo > top; echo > sub/other; }")
    study.set(programs={"app": {"command": "sh app.sh {n}", "parameters": {"n": [1, 2]}}}).collect()
    assert "last at sub/other. List such files under `output_files`" in caplog.text
    assert {name: (study.root / name).read_text() for name in MINE} == MINE


def test_what_harms_no_file_costs_no_start(study):
    (study.root / "silent").symlink_to(os.devnull)
    starts = sweep(study, 'cat top sub/deep/file > silent; rm top; mkdir -p "$PWD/fresh"')
    assert len(starts) == 1 + 6


def test_an_input_opened_for_update_is_copied_once_while_it_is_unchanged(study):
    """As Fortran opens every file."""
    copies = study.root.parent / "copies"
    starts = sweep(study, f'cat 0<> top; test $1 = 1 || stat -c %i,%z top >> "{copies}"')
    assert len(starts) == 1 + 1 + 6
    assert len(set(copies.read_text().splitlines())) == 1


def test_the_guard_asks_for_no_version_of_the_c_library(tmp_path):
    """Else a program in a container with an older one would not start."""
    library = Builder(tmp_path, find_compiler("gcc", ())).write_guard()
    command = ["readelf", "--dyn-syms", "--wide", str(library)]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "readlink" in symbols
    assert set(re.findall(r"(\w+)@", symbols)) <= {"dlsym"} and "GLIBC_2.34" not in symbols
