"""`hwsweep advise` on real programs. Its models learn from SYNTHETIC times, so that no test
depends on which setting wins here: a team costs 2 µs, and only Collatz gains from `dynamic`."""

import json
import os
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pytest

from hwsweep.advice.advise import advise_on_files, advise_on_program
from hwsweep.advice.choosing import Room, add_advice
from hwsweep.advice.document import Advice, Region, read_advice
from hwsweep.advice.model import find_model
from hwsweep.advice.profile import Profile
from hwsweep.analyses.checkpoints import save_checkpoint
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.job import Job
from hwsweep.analyses.minimal.advisor import for_advice
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.errors import HwsweepError
from hwsweep.measure.topology import read_topology
from hwsweep.study.imports import ReadOptions
from testbed.capabilities import needs
from testbed.own_programs import built
from testbed.studies import BIN, StudyFolder, hwsweep

pytestmark = needs("compiler", "two cores")
CLOCK = "perf::TASK-CLOCK"
# By region: loads, stores and branches per instruction.
MIXES = {"copy": (0.25, 0.25, 0.2), "sum": (0.3, 0.05, 0.15), "collatz": (0.01, 0.005, 0.25)}
# It appends to the file `runs`, echoes a line, and gives its teams' sizes.
PROGRAM = r"""
double a[100000], b[100000];
int big_team, small_team;
static void big(void) {
#pragma omp parallel for lastprivate(big_team)
    for (int i = 0; i < 2; i++) {
        for (volatile int j = 50000 * i; j < 50000 * (i + 1); j++) a[j] = b[j];
        big_team = omp_get_num_threads();
    }
}
static void small(void) {
#pragma omp parallel
    if (!omp_get_thread_num()) small_team = omp_get_num_threads();
}
int main(int argc, char **argv) {
    char line[99];
    fputs("x", fopen("runs", "a"));
    if (!fgets(line, sizeof line, stdin)) return 9;
    for (int i = 0; i < 30; i++) { big(); small(); }
    printf("%s %d %s", argv[argc - 1], big_team, line);
    if (getenv("TEAM")) printf("%d\n", small_team);
    fflush(NULL);
    if (line[0] == '!') abort();
    return atoi(line);
}"""


def sweep(source):
    generator = np.random.default_rng(0)
    grid = product(MIXES, (1e3, 6e3, 1e5, 1e6), (1, 2), ("static", "dynamic"), range(2))
    for region, work, threads, schedule, repetition in grid:
        slowing = 1.5 if threads > 1 and (schedule == "dynamic") != (region == "collatz") else 1
        time_s = slowing * (work * 1e-9 / threads + 2e-6 * (threads - 1))
        mix = np.multiply(MIXES[region], work * generator.uniform(0.9, 1.1, 3))
        counts = dict(zip(("Ir", "Dr", "Dw", "Bc"), (work, *mix), strict=True))
        if source == "papi":
            counts = {CLOCK: 1e9 * time_s * threads * generator.uniform(0.9, 1)}
        yield {"platform": source, "region": region, "size": f"{work:.0f}", "time_s": time_s} | {
            "param.threads": threads,
            "param.affinity": "close",
            "param.schedule": schedule,
            "repetition": repetition,
            "counter_source": source,
            **{f"counter.{name}": count for name, count in counts.items()},
        }


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("advice"))
    for source in ("simulated", "papi"):
        pd.DataFrame(sweep(source)).to_csv(study.root / f"{source}.csv", index=False)
    study.set(platforms={}, imports="*.csv").build_imports()
    opened = study.open()
    for source, minimal in (("simulated", [["Dw"]]), ("papi", [])):
        job = Job(opened, "minimal", source)
        inputs, model = for_advice(job, CounterGroups.of(opened, source), minimal)
        heading = dict(job.heading, hardware=read_topology().hardware)
        card = AdvisorCard(**heading, outcome=inputs)
        save_checkpoint(job.folder / "advisor", card, model)
    study.program = built(study.root, PROGRAM)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(study.root / "cache"))
        patch.setenv("OMP_NUM_THREADS", "2")
        patch.setenv("OMP_WAIT_POLICY", "passive")
        yield study


def advise(study, folder, source, *words, text="0\n", **options):
    words = ("--platform", source, "--json", "advice.json", *words)
    return study.command("advise", *words, input=text, cwd=folder, **options)


@pytest.mark.slow
@needs("valgrind")
def test_advice_for_each_region_is_verified_saved_and_applied(trained, tmp_path):
    words = ("--verify", "--detail", "--runs", 2, "--", trained.program, "--json", "--")
    done = advise(trained, tmp_path, "simulated", *words)
    assert (done.returncode, done.stdout) == (0, "-- 2 0\n"), done.stderr
    advice = read_advice(tmp_path / "advice.json")
    regions = {each.name: each for each in advice.regions}
    assert {name: (r.calls, r.advice.threads, r.line) for name, r in regions.items()} == {
        "big": (30, 2, 9),
        "small": (30, 1, 16),
    }
    assert advice.counters == ["Ir", "Dw"] and 0 < sum(r.share for r in advice.regions) <= 1
    for words in ("SIMULATED", "small (program.c:16): 30 calls", "num_threads(1)", "are the same"):
        assert words in done.stderr
    assert advice.verification.same_output and regions["small"].evidence.same_results
    # A busy machine gives no verdict.
    assert ("Verified: " in done.stderr) != ("were disturbed" in done.stderr)

    again, team = ("advise", "--apply", "advice.json", "--", trained.program), {"TEAM": "1"}
    done = hwsweep(*again, "--json", "--", input="0\n", cwd=tmp_path, env=team)
    assert (done.returncode, done.stdout, done.stderr) == (0, "-- 2 0\n1\n", "")
    done = hwsweep(*again, "--json", "--", input="7\n", cwd=tmp_path, env=team)
    _, big_team, line, small_team = done.stdout.split()
    assert (done.returncode, line, small_team) == (7, "7", big_team)
    assert "checked with other standard input" in done.stderr
    assert f"--apply advice.json --verify -- {trained.program} --json --" in done.stderr

    # A rebuild of the same size is another program.
    (changed := tmp_path / trained.program.name).write_bytes(
        trained.program.read_bytes().replace(b"runs\0", b"ruin\0")
    )
    changed.chmod(0o755)
    done = hwsweep(*again[:4], changed, "--json", "--", input="0\n", cwd=tmp_path, env=team)
    assert done.stdout == "-- 2 0\n2\n" and "has changed since" in done.stderr


@pytest.mark.slow
@needs("valgrind")
def test_a_program_that_wrote_a_file_runs_once_and_is_advised_by_its_times(trained, tmp_path):
    done = advise(trained, tmp_path, "simulated", "--", trained.program, "x")
    assert (done.returncode, (tmp_path / "runs").read_text()) == (0, "x"), done.stderr
    assert "wrote runs, so it was not run again" in done.stderr and "--rerun" in done.stderr
    regions = read_advice(tmp_path / "advice.json").regions
    assert [(r.confidence, r.counts, bool(r.advice)) for r in regions] == [("low", {}, True)] * 2


@pytest.mark.parametrize(("answer", "agrees"), [("y\n", True), ("\n", False)])
def test_a_terminal_is_asked_before_another_run(answer, agrees):
    ask = "from hwsweep.cli.advise import _consent; from argparse import Namespace as N; "
    ask += "exit(3 + _consent(N(rerun=False, verify=False), 'wrote out.dat'))"
    ours, theirs = os.openpty()
    os.write(ours, answer.encode())
    words = ["setsid", "--ctty", "--wait", BIN / "python", "-c", ask]
    done = subprocess.run(words, stdin=theirs, stderr=theirs, timeout=60, check=False)
    os.close(theirs)
    said = b""
    while b"[y/N]" not in said:
        said += os.read(ours, 999)
    os.close(ours)
    assert done.returncode == 3 + agrees and b"wrote out.dat" in said


def test_json_replaces_no_other_file_and_is_refused_before_the_program_runs(trained, tmp_path):
    (tmp_path / "advice.json").write_text('{"my": "settings"}')
    done = advise(trained, tmp_path, "simulated", "--", trained.program, "x")
    assert done.returncode == 1 and "not earlier advice" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"my": "settings"}']


@needs("valgrind")
def test_no_advice_rests_on_a_second_run_that_differs_or_breaks_threadprivate(trained, tmp_path):
    source = f"""int own;
    #pragma omp threadprivate(own)
    static void set(void) {{ _Pragma("omp parallel") own = 1; }}
    static void resumed(int n) {{ _Pragma("omp parallel") for (volatile int i = 0; i < n; i++); }}
    int main(void) {{
        for (int i = 0; i < 2000; i++) set();
        resumed(access("{tmp_path}/checkpoint", F_OK) ? 1 << 26 : 0);
        fopen("{tmp_path}/checkpoint", "w");
    }}"""
    command = [str(built(tmp_path, source))]
    advice, _ = advise_on_program(
        trained.root, "simulated", command, "time", None, False, False, consent=lambda _: True
    )
    regions = {each.name: each for each in advice.regions}
    assert not regions["resumed"].advice and "did other work" in regions["resumed"].notes[0]
    assert (regions["set"].advice.threads, regions["set"].applied.threads) == (1, None)
    assert "threadprivate" in regions["set"].needs_edit[0]


@pytest.mark.slow
@needs("papi")
def test_one_group_takes_one_run_and_a_crash_leaves_advice(trained, tmp_path):
    done = advise(trained, tmp_path, "papi", "--", trained.program, "x", text="!\n")
    assert (done.returncode, done.stdout, (tmp_path / "runs").read_text()) == (
        134,
        "x 2 !\n",
        "x",
    )
    advice = read_advice(tmp_path / "advice.json")
    assert all(each.counts[CLOCK] > 0 and each.advice for each in advice.regions)
    assert len(advice.regions) == 2 and "signal 6" in done.stderr


@pytest.mark.slow
@needs("papi", "mpi")
def test_ranks_inside_and_outside_the_launcher(trained, tmp_path, monkeypatch):
    source = """#include <mpi.h>
    int main(void) {
        MPI_Init(NULL, NULL);
        for (int i = 0; i < 5; i++) _Pragma("omp parallel") getpid();
        MPI_Barrier(MPI_COMM_WORLD);
        return MPI_Finalize();
    }"""
    program = built(tmp_path, source, compiler="mpicc.mpich")
    # With no network, since the launcher would listen on every address.
    launcher = ["unshare", "--map-root-user", "--net", "mpirun.mpich", "-n", "2"]
    monkeypatch.setenv("UCX_TLS", "sm,self")
    advice, _ = advise_on_program(
        trained.root, "papi", [*launcher, str(program)], "time", None, False, False
    )
    (region,) = advice.regions
    assert (advice.exit_status, region.calls, region.advice.affinity) == (0, 10, None)
    assert region.advice.threads <= max(1, len(os.sched_getaffinity(0)) // 2)

    ours = [BIN / "hwsweep", "advise", "-C", trained.root, "--platform", "papi", "--json", "a.json"]
    subprocess.run([*launcher, *ours, "--", program], cwd=tmp_path, check=True, timeout=120)
    assert [read_advice(tmp_path / f"a.rank{n}.json").regions[0].calls for n in (0, 1)] == [5, 5]


@pytest.mark.parametrize(
    ("has", "idle", "now", "applied", "edits"),
    [
        ([], 0, None, None, 0),
        ([], 0.45, None, None, 1),
        (["runtime"], 0, "dynamic", "static", 0),
        (["runtime", "long iterations"], 0, "dynamic", None, 0),
        (["runtime"], 0.45, "static", "dynamic", 0),
        (["runtime"], 0.45, "dynamic", None, 0),
        (["dynamic", "num_threads"], 0, None, None, 2),
    ],
)
def test_what_needs_an_edit_is_told_from_what_does_not(trained, has, idle, now, applied, edits):
    model = find_model(trained.root, "simulated", None)
    region = Region(name="like copy", calls=1, seconds=1, threads=4, has=has, idle=idle)
    region.iterations = 10**3 if "long iterations" in has else 10**9 * ("runtime" in has)
    signature = {"counter.Ir": 1, "counter.Dw": 0.25, "param.threads": 2, "instructions": 1e6}
    advice = Advice(
        **model.card.as_json() | {"objective": "time", "strict_regret": None, "regions": []}
    )
    profile = Profile([region], pd.DataFrame([signature]))
    add_advice(advice, profile, model.open(), Room(2, runtime_schedule=now))
    assert (region.applied.schedule, len(region.needs_edit)) == (applied, edits)
    assert advice.environment.get("OMP_SCHEDULE") == applied


def advised_like_copy(trained, region, instructions, objective="time"):
    model = find_model(trained.root, "simulated", None)
    signature = {"counter.Ir": 1, "counter.Dw": 0.25, "param.threads": 2}
    advice = Advice(
        **model.card.as_json() | {"objective": objective, "strict_regret": None, "regions": []}
    )
    profile = Profile([region], pd.DataFrame([signature | {"instructions": instructions}]))
    add_advice(advice, profile, model.open(), Room(2, runtime_schedule=None))
    return advice


@pytest.mark.parametrize(
    ("runtime", "now", "speedup", "variable"),
    [([], "dynamic,1", 1.5, "static"), (["libomp"], "static", 1, None)],
)
def test_the_gain_is_over_the_runtimes_own_default(trained, runtime, now, speedup, variable):
    region = Region(name="r", calls=1, seconds=1, threads=2, has=["runtime", *runtime])
    advice = advised_like_copy(trained, region, 1e6)
    assert (region.schedule, region.speedup) == (now, pytest.approx(speedup, rel=0.1))
    assert advice.environment.get("OMP_SCHEDULE") == variable


def test_the_gain_is_in_time_whatever_the_objective_and_needs_a_swept_team(trained):
    def speedup(objective, threads):
        region = Region(name="r", calls=1, seconds=1, threads=threads, has=[])
        advised_like_copy(trained, region, 1e3, objective)
        return region.speedup

    # One thread is 2.5 times as fast at this size, and the model blends in the next size.
    assert 1.5 < speedup("time", 2) == pytest.approx(speedup("pi", 2), rel=0.1)
    assert speedup("time", 3) is None


@pytest.mark.parametrize(("chunk", "edits"), [(1, 0), (16384, 1)])
def test_a_chunk_that_the_source_fixes_needs_an_edit(trained, chunk, edits):
    model = find_model(trained.root, "simulated", None)
    region = Region(name="void f<int>(int)", module="a", calls=1, seconds=1, threads=2, idle=0.5)
    region.has, region.chunks = ["dynamic"], [chunk]
    signature = {"counter.Ir": 1, "counter.Dw": 0.005, "param.threads": 2, "instructions": 1e6}
    advice = Advice(
        **model.card.as_json() | {"objective": "time", "strict_regret": None, "regions": []}
    )
    add_advice(advice, Profile([region], pd.DataFrame([signature])), model.open(), Room(2))
    assert (region.advice.schedule, len(region.needs_edit)) == ("dynamic", edits)
    assert region.title == "f<…>" and (region.speedup is None) == bool(edits)


@pytest.mark.slow
@needs("valgrind")
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="its instruction is x86-64's")
def test_avx512_ends_in_one_message(trained, tmp_path):
    source = """#include <valgrind/valgrind.h>
    int main(void) { _Pragma("omp parallel") getpid();
        if (RUNNING_ON_VALGRIND) asm(".byte 0x62,0xf1,0x7d,0x48,0xef,0xc0"); }"""
    words = "-C", trained.root, "--platform", "simulated", "--", built(tmp_path, source)
    done = hwsweep("advise", *words, stdin=subprocess.DEVNULL)
    assert done.returncode == 1 and "predicted gain" not in done.stderr
    assert done.stderr.count("AVX-512") == 1 and "-mno-avx512f" in done.stderr


def from_file(study, folder, rows, objective="time", **options):
    pd.DataFrame(rows).to_csv(folder / "profile.csv", index=False)
    paths, options = [folder / "profile.csv"], ReadOptions(**options)
    return advise_on_files(study.root, "simulated", paths, options, objective)


def test_a_file_gets_advice_by_its_objective_and_a_stranger_is_called_one(trained, tmp_path):
    rows = {"region": ["branchy", "between", "odd"], "threads": 2, "Ir": [1e6, 6e3, 1e8]}
    rows |= {"Dw": [5e3, 1.5e3, 9e7], "Dr": [1e4, 1.5e3, 1], "Bc": [2.5e5, 1.2e3, 1]}
    branchy, between, odd = from_file(trained, tmp_path, rows, counter_source="simulated").regions
    assert (branchy.resembles, branchy.likeness) == ("collatz", "close")
    assert branchy.clauses == "num_threads(2) proc_bind(close) schedule(dynamic)"
    assert "unless its loops say schedule(runtime)" in branchy.notes[0]
    assert (odd.resembles, odd.likeness, odd.confidence) == (None, "unlike", "low")
    assert "far more work" in odd.notes[-1]
    by_pi = from_file(trained, tmp_path, rows, "pi", counter_source="simulated").regions[1]
    assert between.advice.threads == 2 and by_pi.advice.threads == 1 and by_pi.resembles == "copy"


@pytest.mark.parametrize(
    ("columns", "source", "cause"),
    [
        ({"Ir": 9, "Dw": 1}, "perf", "learnt from simulated counters, and these are perf"),
        ({"Ir": 9, "Dw": 1}, None, "add --counter-source simulated"),
        ({"Ir": 9, "Dr": 1}, "simulated", "needs the counters Dw"),
        ({"Ir": 9, "Dw": 1, "cycles": 9}, "simulated", "would be divided by cycles"),
    ],
)
def test_a_file_that_does_not_fit_the_model_is_refused(trained, tmp_path, columns, source, cause):
    with pytest.raises(HwsweepError, match=cause):
        from_file(trained, tmp_path, [{"region": "r", **columns}], counter_source=source)


@needs("papi")
def test_a_model_that_does_not_fit_is_refused_before_the_program_runs(trained, tmp_path):
    def attempt(platform="papi", source=None, any_cpu=False):
        command = ["touch", str(tmp_path / "ran")]
        return advise_on_program(trained.root, platform, command, "time", source, any_cpu, False)[0]

    path = trained.results / "models/papi/minimal/advisor/card.json"
    sound, card = path.read_text(), json.loads(path.read_text())
    try:
        with pytest.raises(HwsweepError, match="with --platform: papi, simulated"):
            attempt(platform=None)
        with pytest.raises(HwsweepError, match="learnt from papi counters"):
            attempt(source="simulated")
        path.write_text(json.dumps(card | {"counters": [CLOCK, "NO_SUCH", "NOR_THIS"]}))
        with pytest.raises(HwsweepError, match="cannot count NO_SUCH, NOR_THIS"):
            attempt()
        path.write_text(json.dumps(card | {"hardware": card["hardware"] | {"model": "Z80"}}))
        with pytest.raises(HwsweepError, match=r"is from Z80.*--any-cpu"):
            attempt()
        assert not (tmp_path / "ran").exists()
        assert "ran no parallel region" in attempt(any_cpu=True).notes[0]
    finally:
        path.write_text(sound)
