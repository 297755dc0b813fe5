"""One process, measured from outside. The powercap folder and the counter hardware are FAKE."""

import signal
import subprocess
import sys
import threading
import uuid

import pytest

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.launch import energy
from testbed.capabilities import needs
from testbed.cluster import eventually
from testbed.launching import Runs, alive
from testbed.pretend_pmu import pretend
from testbed.studies import CHECKOUT

pytestmark = needs("compiler")
MB = 1 << 20


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture
def runs(tmp_path, builds):
    return Runs(tmp_path, builds)


@pytest.fixture
def forever():
    """An argument for `sleep` that no other process has."""
    return f"600.{uuid.uuid4().int % 10**9}"


def filling(megabytes):
    return f"dd if=/dev/zero of=/dev/null bs={megabytes}M count=1"


def test_a_run_gives_its_status_and_its_own_time_and_memory(runs):
    assert runs.run("sh -c 'exit 7'").code == 7
    assert runs.run("sh -c 'kill -SEGV $$'").code == -signal.SIGSEGV
    assert runs.run("sleep 0.05").seconds >= 0.05
    # Far less than this Python has.
    assert runs.run("true").peak_bytes < 8 * MB
    assert 40 * MB < runs.run(f"sh -c '{filling(40)}; true'").peak_bytes < 50 * MB


def test_the_program_inherits_nothing_of_the_wrapper(runs):
    runs.run("sh -c 'ls /proc/$$/fd; exec grep SigBlk /proc/self/status'")
    assert runs.output.split() == ["0", "1", "2", "SigBlk:", "0" * 16]


def test_a_preloaded_library_reaches_only_the_program(runs):
    script = "echo $LD_PRELOAD; grep -c libutil /proc/$PPID/maps; grep -c libutil /proc/$$/maps"
    runs.run(f"sh -c '{script}'", own_env={"LD_PRELOAD": "libutil.so.1"})
    named, in_wrapper, in_program = runs.output.split()
    assert (named, in_wrapper) == ("libutil.so.1", "0") and in_program != "0"


def test_what_cannot_start_is_named(runs):
    with pytest.raises(HwsweepError, match=r"Cannot start \./absent: No such file"):
        runs.run("./absent")
    (runs.folder / "foreign").write_bytes(b"\x7fELF of another machine")
    (runs.folder / "foreign").chmod(0o755)
    with pytest.raises(HwsweepError, match="Cannot start foreign: Exec format error"):
        runs.run("foreign", own_env={"PATH": f"/absent:{runs.folder}"})
    with pytest.raises(HwsweepError, match="no-input: No such file"):
        runs.run("cat", stdin=runs.folder / "no-input")


@pytest.mark.parametrize("times_out", [False, True])
def test_nothing_outlives_a_run(runs, forever, times_out):
    script = f"setsid sleep {forever} & sleep {forever} & sleep {forever if times_out else 0.05}"
    run = runs.run(f"sh -c '{script}'", cap_s=0.2 if times_out else 120)
    assert (run.timed_out, run.code) == (times_out, -signal.SIGKILL * times_out)
    assert not alive(forever)


def test_a_stop_ends_the_run_and_starts_no_other(runs, forever):
    threading.Thread(
        target=lambda: eventually(lambda: alive(forever)) and runs.launcher.stop()
    ).start()
    with pytest.raises(Interrupted):
        runs.run(f"sleep {forever}")
    with pytest.raises(Interrupted):
        runs.run("touch ran")
    assert not alive(forever) and not (runs.folder / "ran").exists()


@pytest.mark.slow
def test_nothing_outlives_a_killed_collector(tmp_path, forever):
    runs = f"""{{"only": {{"command": "sh -c 'setsid sleep {forever} & wait'"}}}}"""
    command = [sys.executable, "-m", "testbed.launching", tmp_path, runs]
    with subprocess.Popen(command, cwd=CHECKOUT) as collector:
        eventually(lambda: alive(forever), 60)
        collector.kill()
    eventually(lambda: not alive(forever), 30)


@needs("papi")
def test_counts_cover_children_and_are_never_zero_for_unread(tmp_path, builds):
    runs, faults = Runs(tmp_path, builds, "papi"), "perf::PAGE-FAULTS"
    many = "sh -c 'for i in $(seq 20); do /bin/true; done'"
    one, twenty = (runs.run(each, events=(faults,)).counts[faults] for each in ("true", many))
    assert twenty > 15 * one > 0
    run = runs.run("true", events=(faults, "NO_SUCH_EVENT"))
    assert (run.code, run.counts) == (0, {}) and "NO_SUCH_EVENT" in run.notes[0]


@needs("pretend pmu")
def test_presets_are_counted_unless_their_group_does_not_fit(tmp_path, builds, monkeypatch):
    runs = Runs(tmp_path, builds, "papi")
    for name, value in pretend("skylake").items():
        monkeypatch.setenv(name, value)
    cycles, instructions = runs.run("true", events=("PAPI_TOT_CYC", "PAPI_TOT_INS")).counts.values()
    assert 1.2 <= instructions / cycles <= 2.5
    monkeypatch.setenv("PRETEND_WATCHDOG", "1")
    full = ("PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_LD_INS", "PAPI_SR_INS")
    run = runs.run("true", events=full)
    assert run.counts == {} and "hardware resource limits" in run.notes[0]


@pytest.fixture
def powercap(tmp_path, monkeypatch):
    zones = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram"}
    zones |= {"intel-rapl:1": "package-1", "intel-rapl:2": "psys", "intel-rapl-mmio:0": "package-0"}
    for zone, name in zones.items():
        (tmp_path / zone).mkdir()
        files = {"name": name, "energy_uj": 90_000_000, "max_energy_range_uj": 100_000_000}
        for file, value in files.items():
            (tmp_path / zone / file).write_text(f"{value}\n")
    monkeypatch.setattr(energy, "POWERCAP", tmp_path)
    return tmp_path


def setting_counters(*joules):
    """A script that waits after each step until the wrapper has read the last of the zones."""
    return (
        f"sh -c 'for j in {' '.join(map(str, joules))}; do for z in intel-rapl*; do "
        "echo ${j}000000 > new; mv new $z/energy_uj; done; touch -ad @0 intel-rapl:1/energy_uj; "
        "for i in $(seq 200); do [ $(stat -c %X intel-rapl:1/energy_uj) = 0 ] || break; "
        "sleep 0.01; done; done'"
    )


def test_energy_is_that_of_packages_and_memory_over_any_number_of_wraps(powercap, builds):
    run = Runs(powercap, builds).run(setting_counters(50, 10, 70, 20))
    assert run.energy_j == 3 * (60 + 60 + 60 + 50)
    assert energy.describe_energy() == "from powercap (package-0, dram, package-1)"


def test_energy_is_unknown_where_a_zone_cannot_be_read_or_none_moves(powercap, builds):
    runs = Runs(powercap, builds)
    for command in ("true", "sh -c 'echo 95000000 >intel-rapl:0/energy_uj; rm intel-rapl:1/en*'"):
        run = runs.run(command)
        assert run.energy_j is None and "no energy" in run.notes[0]
    assert not energy.readable_energy() and "may not read" in energy.describe_energy()
    assert Runs(powercap, builds).run("true").notes == ()


@needs("mpi", "two cores")
def test_a_nodes_energy_counts_once_however_many_ranks_it_has(powercap, builds):
    once = "sh -c 'echo 95000000 > new$$; mv new$$ intel-rapl:0/energy_uj'"
    assert Runs(powercap, builds).run(f"mpirun.mpich -n 2 {once}", ranks=2).energy_j == 5
