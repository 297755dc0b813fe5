"""The launcher holds back what `advise --apply` would, and keeps users' text as text."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from hwsweep.advice.conditions import conditions_of
from hwsweep.advice.document import Advice, Checked
from hwsweep.advice.tuning.launcher import write_launcher
from hwsweep.advice.tuning.wrappers import own_word
from hwsweep.files import file_sha256

VARIABLES = {"OMP_NUM_THREADS": "3", "OMP_SCHEDULE": "guided,4"}
COMMAND = ["./my program", "$(touch hacked)", "it's\n`x` *", "", "caf\udce9", "true", *"bcdefg"]


@pytest.fixture(autouse=True)
def launcher(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("OMP_")]:
        monkeypatch.delenv(name)
    Path(COMMAND[0]).write_text(
        '#!/bin/sh\necho "$OMP_NUM_THREADS $OMP_SCHEDULE $# $(cat)"\nexit 7'
    )
    Path(COMMAND[0]).chmod(0o755)
    Path("-in put").write_text("1")
    Path("typed").write_text("yes")
    stdin = file_sha256(Path("typed"))
    advice = Advice(
        format_version=2,
        command=COMMAND,
        **dict.fromkeys(("platform", "counter_source", "objective"), "none"),
        counters=[],
        regions=[],
        environment=VARIABLES,
        preload_environment=VARIABLES,
        checked=Checked(
            conditions=conditions_of(COMMAND, ["-in put"], stdin), preload_environment=VARIABLES
        ),
    )
    write_launcher(Path("go"), advice, COMMAND, stdin, Path("my advice.json"))


def launched(words=COMMAND, text="yes", start=(), **env):
    done = subprocess.run(
        [*start, "./go", *words],
        input=text,
        env=os.environ | env,
        capture_output=True,
        errors="surrogateescape",
    )
    assert done.returncode == 7 and not Path("hacked").exists()
    return done.stdout.strip(), done.stderr


def test_the_command_that_was_checked_gets_all_settings():
    absolute = [str(Path(COMMAND[0]).absolute()), *COMMAND[1:]]
    for words in (COMMAND, [], absolute):
        assert launched(words, OMP_NUM_THREADS="9") == ("3 guided,4 11 yes", "")
    with Path("typed").open() as typed:
        done = subprocess.run(["./go"], stdin=typed, capture_output=True, text=True)
    assert done.stdout == "3 guided,4 11 yes\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"words": [*COMMAND[:-1], "h"]}, "other arguments"),
        ({"text": "no"}, "other standard input"),
        ({"OMP_DYNAMIC": "true"}, "other OMP_ variables"),
    ],
)
def test_under_other_conditions_the_schedule_is_held_back(change, cause):
    printed, said = launched(**change)
    assert printed == f"3  11 {change.get('text', 'yes')}" and cause in said


def test_what_is_held_back_comes_with_a_command_that_checks_it():
    words = [*COMMAND, "-n", "a\\b\n"]
    pasted = shlex.split(launched(words)[1].partition("the same input:")[2])
    saved = str(Path("my advice.json").absolute())
    assert pasted == ["hwsweep", "advise", "--apply", saved, "--verify", "--", *words]


def test_so_it_is_once_an_input_has_changed():
    Path("-in put").write_text("22")
    printed, said = launched()
    assert printed == "3  11 yes" and "An input file has changed" in said


def test_so_it_is_for_another_folders_input_of_the_same_size_and_date():
    shutil.copy2("-in put", "copy")
    Path("copy").replace("-in put")
    assert "An input file has changed" in launched()[1]


@pytest.mark.parametrize(
    ("command", "own"),
    [
        ("/usr/bin/env A=1 sleep true", "sleep"),
        ("mpirun.mpich -n 2 python3.11 a.py b.py", "a.py"),
        ("sleep /bin/true", "sleep"),
        ("srun -p test /bin/true", "/bin/true"),
        ("python -c pass", "python"),
    ],
)
def test_the_program_is_told_from_what_starts_it(command, own):
    assert own_word(command.split()) == own


def test_another_build_other_cpus_and_a_rank_get_nothing():
    assert launched(PMI_SIZE="2")[0] == "11 yes"
    shutil.copy(COMMAND[0], "other")
    assert launched(["./other"])[0] == "0 yes"
    Path("elsewhere").mkdir()
    assert launched([shutil.copy2(COMMAND[0], "elsewhere"), *COMMAND[1:]])[0] == "11 yes"
    if len(cpus := os.sched_getaffinity(0)) > 1:
        assert launched(start=["taskset", "-c", str(min(cpus))])[0] == "11 yes"
    os.utime(COMMAND[0], (0, 0))
    printed, said = launched()
    assert printed == "11 yes" and "has changed since it was tuned" in said
