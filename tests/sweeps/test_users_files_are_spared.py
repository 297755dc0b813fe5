"""Real programs that write to the names of the user's files, where the probe cannot foresee it."""

import os
import re
import subprocess
import sys

import pytest

from hwsweep.measure.build import Builder
from hwsweep.measure.programs import scratch
from hwsweep.measure.toolchain import find_compiler

pytestmark = pytest.mark.needs("compiler", "two cores")

MINE = {"top": "mine\n", "sub/deep/file": "mine\n", "sub/other": "mine\n"}


@pytest.fixture
def study(study, tmp_path_factory):
    builds = tmp_path_factory.getbasetemp() / "program-builds"
    builds.mkdir(exist_ok=True)
    (study.results / "work").mkdir(parents=True)
    (study.results / "work/build").symlink_to(builds)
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
    sweep(study, f'trap : TERM; test -n "$(cd sub && pwd)" || echo > "{misled}"')
    assert not misled.exists()


def test_a_check_changes_nothing_either(study):
    (study.root / "check.sh").write_text("test $1 = 1 || sort -o top app.sh")
    sweep(study, "", check={"command": "sh check.sh {n}"})


def test_a_folder_elsewhere_that_the_user_has_linked(study):
    (study.root.parent / "data").mkdir()
    (study.root.parent / "data/mesh").write_text("mine")
    (study.root / "data").symlink_to("../data")
    sweep(study, "test $1 = 1 || echo new > data/mesh")
    assert (study.root.parent / "data/mesh").read_text() == "mine"


def test_numbered_files_do_not_cost_a_start_each(study):
    for step in range(30):
        (study.root / f"sub/dump[{step}].vtk").write_text("mine")
    starts = sweep(study, 'test $1 = 1 || for i in $(seq 0 29); do echo > "sub/dump[$i].vtk"; done')
    assert starts.count("2") == 2 + 3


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
