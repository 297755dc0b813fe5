"""Named markers, in real programs."""

# C regions read best on one line each.
# ruff: noqa: E501

import os
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import pytest

from hwsweep.measure import callgrind
from hwsweep.measure.preload.marked import FORKED, OTHER_THREADS
from hwsweep.measure.preload.markers import MARKERS
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.probe import this_node
from hwsweep.regions.programs import marked_name
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs
from testbed.own_programs import built

pytestmark = needs("compiler")
CLOCK, FAULTS = "perf::TASK-CLOCK", "perf::PAGE-FAULTS"
STRICT = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{MARKERS}"]
PRELUDE = """#include <hwsweep_markers.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#define MARK(name, ...) do { hwsweep_begin(name); __VA_ARGS__; hwsweep_end(name); } while (0)
#define PARALLEL _Pragma("omp parallel")
#define BARRIER _Pragma("omp barrier")
"""


def marked(folder, source, *flags, compiler="gcc"):
    return built(folder, PRELUDE + source, f"-I{MARKERS}", *flags, compiler=compiler)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    node = this_node(CpuPlatform(), folder)

    def run(*command, source="none", events=(), status=0, **options):
        counting = node.counting_with(source, CpuPlatform())
        recording = Recording(counting, Path(mkdtemp(dir=folder)), events, **options)
        base = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        env = recording.environment(os.environ | base)
        words = recording.command(list(map(str, command)))
        assert subprocess.run(words, env=env, timeout=200).returncode == status
        return recording.read()

    return run


def calls(found):
    return {name: seen.fault or seen.calls for name, seen in found.marked.items()}


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -std=c89 -no-pie -fno-pie",
        "gcc -std=c11 -flto -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 -include unistd.h",
        "g++ -std=c++98 -Wold-style-cast -x c++",
        "gcc -static",
        pytest.param("clang-15 -std=c99", marks=needs("clang")),
        pytest.param("clang++-15 -include unistd.h -x c++", marks=needs("clang")),
    ],
)
def test_the_header_needs_no_library_and_does_nothing_alone(record, tmp_path, compiler):
    include = "#include <hwsweep_markers.h>\n#include <errno.h>\nvoid finish(void);\n"
    (tmp_path / "a.c").write_text(
        include + 'int main(void) { errno = 7; hwsweep_begin("x"); finish(); return errno; }\n'
    )
    (tmp_path / "b.c").write_text(include + 'void finish(void) { hwsweep_end("x"); }\n')
    subprocess.run([*compiler.split(), *STRICT, "a.c", "b.c"], cwd=tmp_path, check=True)
    assert subprocess.run(tmp_path / "a.out").returncode == 7
    found = record(tmp_path / "a.out", status=7)
    assert calls(found) == ({} if "-static" in compiler else {"x": 1})


@needs("fortran")
def test_fortran_names_lose_their_padding(record, tmp_path):
    (tmp_path / "a.f90").write_text("""program a
      use hwsweep_markers
      character(len=20) :: padded = "flux"
      !$omp parallel
      call hwsweep_begin(padded)
      !$omp barrier
      call hwsweep_end("flux")
      !$omp end parallel
    end program""")
    sources = [MARKERS / "hwsweep_markers.f90", "a.f90"]
    subprocess.run(["gfortran", "-std=f2003", "-fopenmp", *STRICT, *sources], cwd=tmp_path, check=True)  # fmt: skip
    subprocess.run(tmp_path / "a.out", check=True)
    assert calls(record(tmp_path / "a.out")) == {"flux": 1}


TEAM = """int main(void) {
    MARK("round", PARALLEL for (int i = 0; i < 4; i++) {
        MARK("team", BARRIER usleep(omp_get_thread_num() * 10000));
        BARRIER
        if (omp_get_thread_num() == i % 3) MARK("turns", usleep(10000));
        BARRIER
    });
}"""


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-15", marks=needs("clang"))])
def test_a_teams_call_counts_once_and_takes_its_slowest_threads_time(record, tmp_path, compiler):
    found = record(marked(tmp_path, TEAM, compiler=compiler))
    assert calls(found) == {"round": 1, "team": 4, "turns": 4}
    whole, team, turns = (seen.seconds for seen in found.marked.values())
    assert 0.08 <= team <= whole and 0.04 <= turns <= whole


def test_regions_and_markers_are_recorded_only_if_asked_for(record, tmp_path):
    program = marked(tmp_path, TEAM)
    both, markers = record(program), record(program, parallel_regions=False)
    assert (len(both.regions), both.side_by_side, calls(both)) == (1, 1, calls(markers))
    assert (markers.regions, markers.side_by_side, len(markers.marked)) == ({}, 0, 3)
    regions = record(program, markers=False)
    assert (len(regions.regions), regions.marked) == (1, {})


def test_unmatched_markers_and_bad_names_are_faults_of_their_own(record, tmp_path):
    source = r"""
    static void again(int n) { MARK("recursive", if (n) again(n - 1)); }
    static void *begins(void *_) { hwsweep_begin("crossed"); return 0; }
    static void *ends(void *_) { hwsweep_end("crossed"); return 0; }
    int main(void) {
        char name[300] = "";
        pthread_t thread;
        again(3);
        hwsweep_begin("a"); hwsweep_begin("b"); hwsweep_end("a"); hwsweep_end("b");
        for (int i = 0; i < 3; i++) { hwsweep_begin("skipped"); if (i == 1) continue; hwsweep_end("skipped"); }
        hwsweep_end("stray");
        pthread_create(&thread, 0, begins, 0); pthread_join(thread, 0);
        pthread_create(&thread, 0, ends, 0); pthread_join(thread, 0);
        for (int i = 0; i < 2; i++) MARK((sprintf(name, "step %d", i), name));
        MARK("../ü\n\xff"); MARK(NULL);
        for (int i = 0; i < 299; i++) name[i] = 'n';
        MARK(name);
        abort();
    }"""
    bad_name = "a marker's name must have from 1 to 256 bytes"
    assert calls(record(marked(tmp_path, source), status=-6)) == {
        **dict.fromkeys(["recursive", "a", "b", "step 0", "step 1", "../ü\n\\xff"], 1),
        **dict.fromkeys(["", "n" * 256], bad_name),
        "skipped": "1 call(s) of hwsweep_begin had no hwsweep_end of the same name",
        "stray": "1 call(s) of hwsweep_end had no hwsweep_begin of the same name",
        "crossed": "its hwsweep_end came before its hwsweep_begin, or on another thread",
    }


def test_too_many_names_are_an_error(record, tmp_path):
    source = 'int main(void) { char n[9]; for (int i = 0; i < 1025; i++) MARK((sprintf(n, "%d", i), n)); }'
    found = record(marked(tmp_path, source))
    assert len(found.marked) == 1024 and "1,024 names" in found.errors.pop()


def test_the_c_librarys_own_confstr_still_answers(record):
    record("sh", "-c", f'test "$(getconf PATH)" = "{os.confstr("CS_PATH")}"')


FORKS = """
static pthread_barrier_t pair;
static void *work(void *_) { MARK("threads", pthread_barrier_wait(&pair)); return 0; }
int main(void) {
    pthread_t threads[2];
    pthread_barrier_init(&pair, 0, 2);
    for (int step = 0; step < 5; step++) {
        for (int i = 0; i < 2; i++) pthread_create(threads + i, 0, work, 0);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    }
    hwsweep_begin("open at the fork");
    for (int i = 0; i < 2; i++)
        if (fork()) wait(0);
        else { hwsweep_end("open at the fork"); MARK("child"); _exit(0); }
    hwsweep_end("open at the fork");
}"""


def test_threads_and_processes_that_follow_each_other_add_up(record, tmp_path):
    found = record("sh", "-c", '"$0" && "$0"', marked(tmp_path, FORKS))
    assert calls(found) == {"threads": 10, "open at the fork": 2, "child": 4}


# Each page that it touches is one fault, on whichever CPU and however busy the machine is.
COUNTED = """
static void work(long n) {
    volatile char *pages = mmap(0, n << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, n << 12, MADV_NOHUGEPAGE);
    for (long i = 0; i < n; i++) pages[i << 12] = 1;
    munmap((void *)pages, n << 12);
}
"""
SHAPES = """
static pthread_barrier_t pair;
static void *unmarked(void *_) { work(N); return 0; }
static void *own(void *_) { MARK("pthreads", pthread_barrier_wait(&pair); work(N); pthread_barrier_wait(&pair)); return 0; }
int main(void) {
    pthread_t thread;
    MARK("round", work(N); PARALLEL work(N); PARALLEL work(N));
    MARK("serial", work(N));
    for (int i = 0; i < CALLS; i++)
        MARK("tasks", PARALLEL _Pragma("omp single nowait") for (int j = 0; j < 2; j++) _Pragma("omp task") work(N));
    PARALLEL for (int i = 0; i < CALLS; i++) {
        work(N);
        MARK("team", work(N); MARK("inner", work(N); BARRIER));
        work(N);
        if (!omp_get_thread_num()) MARK("one", work(N));
    }
    pthread_barrier_init(&pair, 0, 2);
    pthread_create(&thread, 0, own, 0); own(0); pthread_join(thread, 0);
    MARK("helped", pthread_create(&thread, 0, unmarked, 0); pthread_join(thread, 0));
    omp_set_max_active_levels(2);
    PARALLEL MARK("nested", PARALLEL work(1));
}"""
WORK = {"round": 7, "serial": 1, "tasks": 2, "team": 6, "inner": 3, "one": 1, "pthreads": 2}


@pytest.mark.slow
@needs("papi")
@pytest.mark.parametrize("parallel_regions", [True, False])
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-15", marks=needs("clang"))])
def test_counts_cover_every_thread_or_are_null(record, tmp_path, parallel_regions, compiler):
    program = marked(tmp_path, COUNTED + SHAPES, "-DN=500", "-DCALLS=20", compiler=compiler)
    found = record(program, source="papi", events=[FAULTS], parallel_regions=parallel_regions)
    work = {name: seen.counts[FAULTS] / 500 for name, seen in found.marked.items() if seen.counts}
    assert work == pytest.approx(WORK, rel=0.05)
    assert (found.errors, found.uncounted) == (set(), {OTHER_THREADS})
    assert found.marked["helped"].seconds > 0


@pytest.mark.slow
@needs("papi", "clang")
def test_a_team_of_llvms_runtime_is_counted_from_inside_and_outside(record, tmp_path):
    source = """int main(void) { PARALLEL work(1);
        MARK("round", PARALLEL MARK("team", work(500); BARRIER)); }"""
    program = marked(tmp_path, COUNTED + source, compiler="clang-15")
    found = record(program, source="papi", events=[FAULTS])
    for name in ("team", "round"):
        assert found.marked[name].counts[FAULTS] == pytest.approx(1500, rel=0.05)
    assert not found.uncounted


@needs("papi")
def test_a_forked_child_does_not_read_its_parents_counters(record, tmp_path):
    found = record(marked(tmp_path, FORKS), source="papi", events=[CLOCK])
    assert found.marked["threads"].counts and not found.marked["child"].counts
    assert found.uncounted == {FORKED}


@pytest.mark.slow
@needs("papi")
def test_reading_the_counters_is_no_part_of_a_markers_time(record, tmp_path):
    """The program's own PAPI_read comes before the library's, and sleeps for half a second."""
    source = """int PAPI_read(int set, long long *values) { usleep(500000); *values = clock(); return 0; }
    int main(void) { MARK("outer", MARK("inner")); }"""
    found = record(marked(tmp_path, source, "-rdynamic"), source="papi", events=[CLOCK])
    assert found.marked["outer"].counts and found.marked["outer"].seconds < 0.5


@pytest.mark.slow
@needs("valgrind")
def test_simulated_counts_leave_out_what_other_threads_do_meanwhile(record, tmp_path):
    work = "static void work(long n) { static volatile long cell; while (n--) cell = n; }"
    source = work + SHAPES.replace("work(N);\n        if", 'MARK("nowait", work(N));\n        if')
    program = marked(tmp_path, source, "-DN=100000", "-DCALLS=4")
    found = record(program, source="simulated", events=callgrind.EVENTS)
    stores = {name: seen.counts["Dw"] / 1e5 for name, seen in found.marked.items() if seen.counts}
    assert stores == pytest.approx(WORK | {"helped": 1, "nowait": 3}, rel=0.05)
    regions = sorted(seen.counts["Dw"] / 1e5 for seen in found.regions.values() if seen.calls)
    assert regions[1:] == pytest.approx([2, 3, 3, 52], rel=0.05)


@pytest.mark.slow
@needs("mpi", "papi")
def test_a_call_of_all_ranks_counts_once(record, tmp_path):
    source = """#include <mpi.h>
    int main(void) {
        int rank;
        MPI_Init(0, 0);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (int i = 0; i < 3; i++) MARK("step", work(500); usleep(rank * 50000));
        MPI_Finalize();
    }"""
    program = marked(tmp_path, COUNTED + source, compiler="mpicc.mpich")
    found = record("mpirun.mpich", "-n", 2, program, source="papi", events=[FAULTS])
    step = found.marked["step"]
    assert (step.calls, found.side_by_side) == (3, 0) and step.seconds >= 0.15
    assert step.counts[FAULTS] == pytest.approx(1000, rel=0.05)


@pytest.mark.slow
@needs("valgrind", "two cores")
def test_a_sweep_stores_markers_beside_parallel_regions(study):
    source = """static volatile int cell;
    int main(void) {
        PARALLEL for (int step = 0; step < 5; step++)
            MARK("loop", _Pragma("omp for") for (int i = 0; i < 50000; i++) cell = i);
        hwsweep_begin("lost");
        hwsweep_begin("lost on one");
        if (omp_get_max_threads() > 1) hwsweep_end("lost on one");
    }"""
    command = str(marked(study.root, source).relative_to(study.root))
    study.set(regions=[], programs={"app": {"command": command}}, threads=[1, 2])
    rows = study.set(counters="simulated", repetitions=1, rounds=1).collect()
    regions = dict(list(rows.groupby("region")))
    loop, lost = regions.pop("app/loop"), regions.pop(f"app/{marked_name('lost on one')}")
    assert set(regions) == {"app/run", "app/main.0"} and set(loop["calls"]) == {5}
    stores = loop.groupby("param.threads")["counter.Dw"].mean()
    assert list(stores) == pytest.approx([50000, 50000], rel=0.02)
    assert (loop["time_s"].notna() == loop["counter.Dw"].isna()).all()
    failed = lost[lost["status"] == "run_failed"]
    assert (
        set(failed["param.threads"]) == {1} and failed["error"].str.contains("no hwsweep_end").all()
    )


def test_the_command_copies_the_files_and_keeps_an_edited_one(tmp_path):
    def markers(*words):
        command = [sys.executable, "-m", "hwsweep.cli.main", "markers", *words]
        return subprocess.run(command, capture_output=True, text=True)

    assert markers().stdout == f"{MARKERS}\n"
    header, module = (tmp_path / "src" / f"hwsweep_markers.{end}" for end in ("h", "f90"))
    assert markers(tmp_path / "src").stdout == f"{module}\n{header}\n"
    module.unlink()
    assert markers(tmp_path / "src").returncode == 0 and module.exists()
    header.write_text("mine")
    refused = markers(tmp_path / "src")
    assert refused.returncode and f"{header} differs" in refused.stderr
    assert header.read_text() == "mine"
