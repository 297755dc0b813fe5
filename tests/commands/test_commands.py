"""init, doctor and plan, and what every command says about bad input."""

import json
import os
import re
import subprocess
import sys

import pytest

from hwsweep.measure.topology import read_topology
from hwsweep.sweeps.plan import plan_platform
from testbed.capabilities import needs
from testbed.studies import hwsweep


def one_message(done, *phrases):
    assert done.returncode == 1
    assert done.stderr.startswith("error: "), done.stderr
    assert "Traceback" not in done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


@pytest.mark.slow
def test_the_paper_preset_plans_the_reference_study_on_any_machine(tmp_path):
    assert hwsweep("init", tmp_path, "--preset", "paper").returncode == 0
    text = hwsweep("plan", "-C", tmp_path, env={"PATH": ""})
    assert text.returncode == 0
    assert "12 × 32 × 29 × 11 × 100 = 12,249,600 per region" in text.stdout
    plan = json.loads(hwsweep("plan", "--json", cwd=tmp_path).stdout)["platforms"]["e5-4620"]
    assert (plan["executions_per_region"], len(plan["regions"])) == (12_249_600, 25)
    assert (plan["jobs"], plan["size_faults"]) == (25 * 29, [])
    assert not (tmp_path / "results").exists()


def test_init_overwrites_nothing(study):
    before = (study.root / "config/config.yaml").read_text()
    one_message(hwsweep("init", study.root), "exists already")
    assert (study.root / "config/config.yaml").read_text() == before


@pytest.mark.slow
@needs("compiler")
def test_doctor_says_what_works_and_how_to_fix_the_rest():
    done = hwsweep("doctor")
    assert done.returncode == 0
    assert f"{read_topology().hardware.cores} core(s)" in " ".join(done.stdout.split())
    assert "`counters: auto` picks" in done.stdout
    without = hwsweep("doctor", env={"PATH": ""})
    assert without.returncode == 1
    assert "apt install gcc" in " ".join(without.stdout.split())


@pytest.mark.slow
@needs("compiler")
@pytest.mark.parametrize(
    ("keys", "phrases"),
    [
        ({"size": ["L1x1"]}, ["unknown key 'size'", "Did you mean 'sizes'"]),
        ({"regions": ["stream/triat"]}, ["unknown region 'stream/triat'", "'stream/triad'"]),
        ({"regions": ["user/mine"]}, ["regions/mine.c"]),
        ({"threads": [4000]}, ["goes up to 4000", "Lower `threads`"]),
        ({"compiler": "no-such-cc"}, ["'no-such-cc' cannot be run", "`compiler:`"]),
        ({"flags": "-fno-such"}, ["does not compile", "-fno-such"]),
        ({"sizes": ["L1x999999", "L2x999999"]}, ["too much for this node"]),
        ({"hardware": {"cores": 999}}, ["declares `hardware.cores` as 999"]),
        ({"counters": "papi", "papi_prefix": "/nowhere"}, ["papi_prefix: /nowhere"]),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_bad_input_stops_a_run_before_any_job(study, keys, phrases):
    one_message(study.set(**keys).command("run"), *phrases)
    assert not (study.results / "logs").exists()


@pytest.mark.slow
@needs("compiler")
def test_an_own_region_that_does_not_compile_is_shown_with_its_line(study):
    study.set(regions=[study.add_region("typo", run="undeclared = 1;")])
    one_message(study.command("run"), "user/typo does not compile", "typo.c:14", "undeclared")


def test_an_unwritable_folder_is_named(study):
    # Root may write anywhere, except into a file.
    study.results.touch() if os.geteuid() == 0 else study.results.mkdir(mode=0o555)
    one_message(study.command("run"), f"Cannot write to {study.results}", "writable folder")


@pytest.mark.slow
def test_other_mistakes_on_the_command_line(study, tmp_path):
    one_message(hwsweep("run", cwd=tmp_path), "no config/config.yaml", "hwsweep init")
    one_message(study.command("run", "reprot"), "Did you mean 'report'")
    one_message(study.command("run", "--no-such-option"), "--no-such-option")


@pytest.mark.slow
def test_plan_and_dry_runs_only_warn_about_this_machine(study):
    study.set(threads=[4000], compiler="no-such-cc")
    for done in (study.command("plan"), study.command("run", "-n")):
        assert done.returncode == 0, done.stderr
        said = " ".join((done.stdout + done.stderr).split())
        assert ("goes up to 4000" if sys.platform == "linux" else "needs Linux") in said
    assert study.parts() == []


@pytest.mark.slow
@needs("compiler")
def test_status_shows_each_state_with_its_reason(study):
    regions = [
        study.add_region("crashes", run="abort();"),
        study.add_region("starves", setup="hw_alloc(1ul << 60, 1);"),
    ]
    study.set(regions=regions).collect()
    study.set(sizes=["L1x0.5", "L1x1"])
    status = json.loads(study.command("status", "--json").stdout)["platforms"]["local"]
    assert status["regions"] == {
        "user/crashes": {
            "done": ["L1x0.5"],
            "running": [],
            "queued": [],
            "failed": [],
            "missing": ["L1x1"],
            "stored": 0,
        },
        "user/starves": {
            "done": [],
            "running": [],
            "queued": [],
            "failed": ["L1x0.5"],
            "missing": ["L1x1"],
            "stored": 0,
        },
    }
    text = " ".join(study.command("status").stdout.split())
    for phrase in (
        "run_failed: Aborted",
        "cannot allocate",
        "collect/local/user/starves/L1x0.5.log",
    ):
        assert phrase in text


@pytest.mark.slow
@needs("compiler")
def test_plan_estimates_from_what_is_stored_or_from_a_pilot(study):
    """The region sleeps for a microsecond a byte at least, so an estimate has a known floor."""
    region = study.add_region("nap", state="static size_t n;", setup="n = bytes;", run="usleep(n);")
    study.set(regions=[region], sizes=["L1x0.125"], repetitions=100_000)
    floor = 2 * 100_000 * read_topology().hardware.l1 / 8 * 1e-6 / 3600

    def plan():
        return plan_platform(study.open(), "local")

    assert plan().rough and 0 < plan().node_hours < floor
    piloted = json.loads(study.command("plan", "--pilot", "--json").stdout)["platforms"]["local"]
    assert piloted["node_hours"] > floor and not piloted["rough"]
    assert 200_000 < piloted["disk_bytes"] < 200_000 * 30
    assert study.parts() == []

    (study.results / "pilot/local.json").unlink()
    study.set(repetitions=4).collect()
    assert (plan().jobs, plan().stored, plan().node_hours) == (0, 8, 0)
    study.set(repetitions=100_000)
    same_size = plan()
    assert (same_size.jobs, same_size.missing) == (1, 200_000 - 8)
    assert same_size.node_hours > floor
    study.set(sizes=["L1x0.125", "L1x0.5"])
    assert plan().node_hours == pytest.approx(5 * same_size.node_hours, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "job local",
        "a.b local",
        "identify nope",
        "probe nope",
        "dataset nope",
        "figures nope",
        "collect local",
        "collect local/a/b",
    ],
)
def test_a_job_that_the_study_lacks_is_refused_in_a_line(study, words):
    command = [sys.executable, "-m", "hwsweep.cli.job", *words.split()]
    done = subprocess.run(command, cwd=study.root, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.search("There is no job|This study has no", done.stderr)
