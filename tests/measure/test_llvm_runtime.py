"""The preloaded library, in programs that Clang built for LLVM's runtime."""

# C regions read best on one line each.
# ruff: noqa: E501

import os
import platform
import shutil
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pytest

from hwsweep.measure import callgrind
from hwsweep.measure.preload.binaries import origins, require_watchable, traits
from hwsweep.measure.preload.names import short_name
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.preload.steering import Steering
from hwsweep.measure.probe import this_node
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs
from testbed.own_programs import built

pytestmark = needs("compiler", "clang")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86-64's code")
EVERY_KIND = r"""
static long sum;
static void add(long n) { __atomic_add_fetch(&sum, n, __ATOMIC_RELAXED); }
static void orphan(void) { _Pragma("omp for schedule(guided, 5)") for (int i = 0; i < 9; i++) add(i); }
static void plain(void) { _Pragma("omp parallel") if (!omp_get_thread_num()) add(omp_get_num_threads() * 1000); }
static void inner(void) { _Pragma("omp parallel num_threads(2)") add(0); }
static void outer(void) { _Pragma("omp parallel") inner(); }
static void calling(void) { _Pragma("omp parallel") orphan(); }
static void fixed(void) { _Pragma("omp parallel num_threads(2) proc_bind(spread)") add(100); }
static void dynamic(void) { _Pragma("omp parallel for schedule(monotonic: dynamic, 3)") for (long i = 0; i < 9; i++) add(i); }
static void ordered(unsigned n) { _Pragma("omp parallel for ordered schedule(runtime)") for (unsigned i = 0; i < n; i++) _Pragma("omp ordered") add(i); }
static void sections(void) { _Pragma("omp parallel sections") { add(1); _Pragma("omp section") add(2); } }
static void cancelled(void) { _Pragma("omp parallel") { if (omp_get_thread_num()) { _Pragma("omp cancel parallel") } _Pragma("omp barrier") } }
static void tasks(void) {
    long n = 0;
    _Pragma("omp parallel reduction(task, + : n)") _Pragma("omp single") for (int i = 0; i < 9; i++)
        _Pragma("omp task untied in_reduction(+ : n)") n += i;
    add(n);
}
static void runtime(size_t n) {
    omp_sched_t kind; int chunk;
    _Pragma("omp parallel for schedule(runtime) lastprivate(kind, chunk)")
    for (size_t i = 0; i < n; i++) omp_get_schedule(&kind, &chunk);
    printf("%d,%d ", kind & 7, chunk);
    omp_get_schedule(&kind, &chunk);
    printf("%d,%d ", kind & 7, chunk);
}
int main(int argc, char **argv) {
    fixed(); plain(); outer(); calling(); dynamic(); ordered(argc + 4); sections(); cancelled(); tasks(); runtime(argc + 8);
    printf("%ld\n", sum);
}
"""
SOMETIMES = r"""
__attribute__((noinline)) void nested(int n) { _Pragma("omp parallel if(n)") getpid(); }
__attribute__((noinline)) void sometimes(int n) { _Pragma("omp parallel num_threads(2) if(n)") { if (!n) { nested(n); usleep(20000); } } }
__attribute__((noinline)) void always(void) { _Pragma("omp parallel") getpid(); }
int main(int argc, char **argv) { sometimes(argc); sometimes(argc - 1); always(); sometimes(argc - 1); }
"""


def clang_built(folder, source, *flags):
    return built(folder, source, *flags, compiler="clang-15")


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    return this_node(CpuPlatform(), tmp_path_factory.mktemp("builds"))


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    return clang_built(tmp_path_factory.mktemp("program"), EVERY_KIND)


@pytest.fixture
def record(node, tmp_path):
    """Gives the output, and each function's place and region. Serialized calls end in `if`."""

    def run(*command, source="none", events=(), steering=None, records=True, **variables):
        folder = Path(mkdtemp(dir=tmp_path)) if records else None
        counting = node.counting_with(source, CpuPlatform())
        recording = Recording(counting, folder, events, steering or {})
        base = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", **variables}
        env = recording.environment(os.environ | base)
        words = recording.command(list(map(str, command)))
        output = subprocess.check_output(words, env=env, text=True, timeout=120)
        if not records:
            return output, {}, {}
        found = recording.read()
        assert not found.errors
        places = {
            f"{origins(s.path, [p.offset])[0].function}{' if' * ('serialized' in s.clauses)}": p
            for p, s in found.regions.items()
        }
        return output, places, {name: found.regions[place] for name, place in places.items()}

    return run


@pytest.mark.parametrize("cancellation", ["false", "true"])
@pytest.mark.parametrize("source", ["none", pytest.param("papi", marks=needs("papi"))])
def test_every_kind_of_region_is_seen_and_computes_the_same(
    record, every_kind, source, cancellation
):
    events = ("perf::TASK-CLOCK",) * (source == "papi")
    output, _, seen = record(
        every_kind, source=source, events=events, OMP_CANCELLATION=cancellation
    )
    assert output == "1,0 1,0 2321\n"
    assert {
        name: s.clauses - {"libomp"} for name, s in seen.items() if s.clauses != {"libomp"}
    } == {
        "inner": {"num_threads"},
        "calling": {"guided"},
        "fixed": {"num_threads", "proc_bind"},
        "dynamic": {"dynamic"},
        "ordered": {"runtime"},
        "runtime": {"runtime"},
    }
    assert (seen["runtime"].iterations, seen["ordered"].iterations) == (9, 5)
    assert (seen["dynamic"].chunks, seen["calling"].chunks) == ({3}, {5})
    inner = seen.pop("inner")
    assert (inner.calls, inner.nested_calls, len(seen)) == (0, 2, 10)
    for each in seen.values():
        assert (each.calls, each.threads, list(each.counts)) == (1, 2, list(events))


@pytest.mark.parametrize("records", [True, False])
def test_steering_sets_one_region_and_respects_the_programs_clauses(record, every_kind, records):
    _, places, _ = record(every_kind)
    steering = {
        places["plain"]: Steering(1),
        places["fixed"]: Steering(1),
        places["calling"]: Steering(64),
        places["runtime"]: Steering(2, "close", "guided", 7),
    }
    output, _, seen = record(every_kind, steering=steering, records=records)
    assert output == "3,7 1,0 1321\n"
    if records:
        assert (seen["calling"].capped_calls, seen["plain"].threads, len(seen)) == (1, 1, 11)


def test_a_region_may_share_any_number_of_variables(record, tmp_path):
    counts, source = (0, 3, 4, 5, 15, 16, 17, 63, 64, 65, 255, 256, 257, 400), ""
    for count in counts:
        declared = "".join(f"int v{n} = {n};" for n in range(count))
        right = "".join(f" + (v{n} == {n})" for n in range(count))
        source += f'void f{count}(void) {{ {declared} _Pragma("omp parallel") if (!omp_get_thread_num()) printf("%d ", 0 {right}); }}\n'
    # The fourth call is the first that is not watched.
    source += f"int main(void) {{ for (int i = 0; i < 4; i++) {{ {''.join(f'f{n}();' for n in counts)} }} }}"
    program = clang_built(tmp_path, source, "-O0")
    output, places, seen = record(program)
    assert output.split() == list(map(str, counts)) * 4
    assert [seen[f"f{count}"].calls for count in counts] == [4] * len(counts)
    alone = dict.fromkeys(places.values(), Steering(1))
    assert record(program, steering=alone, records=False)[0] == output


@pytest.mark.parametrize("source", ["none", pytest.param("papi", marks=needs("papi"))])
def test_calls_that_an_if_clause_keeps_serial_are_a_region_of_their_own(record, tmp_path, source):
    events = ("perf::TASK-CLOCK",) * (source == "papi")
    _, _, seen = record(clang_built(tmp_path, SOMETIMES), source=source, events=events)
    assert {name: (s.calls, s.nested_calls, s.threads) for name, s in seen.items()} == {
        "sometimes": (1, 0, 2),
        "sometimes if": (2, 0, 1),
        "nested if": (0, 2, 0),
        "always": (1, 0, 2),
    }
    assert seen["sometimes if"].seconds > 0.04 and list(seen["sometimes if"].counts) == [*events]
    assert seen["always"].clauses == {"libomp"}


def test_a_team_of_one_is_not_taken_for_an_if_clause(record, every_kind):
    output, _, seen = record(every_kind, OMP_NUM_THREADS="1")
    assert (output, len(seen), seen["plain"].clauses) == ("1,0 1,0 1321\n", 11, {"libomp"})


def test_flangs_form_of_the_if_clause_is_one_region(record, tmp_path):
    source = """void __kmpc_fork_call_if(void *, int, void *, int, void *) __attribute__((weak));
    static void body(int *thread, int *number, int *total) { __atomic_add_fetch(total, 1, __ATOMIC_RELAXED); }
    int main(void) { _Pragma("omp barrier") for (int i = 0; i < 2; i++) { int total = 0;
        __kmpc_fork_call_if(NULL, 1, body, i, &total); printf("%d ", total); } }"""
    output, _, seen = record(clang_built(tmp_path, source, "-fPIC"))
    assert (output, seen["body"].calls) == ("1 2 ", 2) and "num_threads" in seen["body"].clauses


def test_waiting_inside_the_body_is_not_work_but_tasks_are(record, tmp_path):
    source = """#include <pthread.h>
    static pthread_barrier_t pair; int sum;
    static void meet(void) { pthread_barrier_wait(&pair); usleep(100000); pthread_barrier_wait(&pair); }
    static void loop(void) { _Pragma("omp parallel") _Pragma("omp for reduction(+: sum)") for (int i = 0; i < 2; i++) usleep(i * 100000); }
    static void tasks(void) { _Pragma("omp parallel") _Pragma("omp single") { _Pragma("omp task") meet(); _Pragma("omp task") meet(); } }
    static void lone(void) { _Pragma("omp parallel") _Pragma("omp single") _Pragma("omp task") usleep(100000); }
    int main(void) { pthread_barrier_init(&pair, NULL, 2); loop(); tasks(); lone(); }"""
    _, _, seen = record(clang_built(tmp_path, source), OMP_WAIT_POLICY="active")
    assert {name for name, each in seen.items() if each.idle > 0.25} == {"loop", "lone"}


def test_teams_and_the_runtimes_helper_threads_run_as_they_do_alone(record, tmp_path):
    source = """long sum;
    static void league(int teams) { _Pragma("omp teams distribute parallel for num_teams(teams) schedule(dynamic) reduction(+: sum)") for (int i = 0; i < 100; i++) sum += i; }
    static void helped(void) { _Pragma("omp target nowait") getpid(); _Pragma("omp taskwait") }
    static void after(void) { _Pragma("omp parallel") getpid(); }
    int main(void) { league(1); league(2); league(1); helped(); after(); printf("%ld", sum); }"""
    program = clang_built(tmp_path, source)
    output, places, seen = record(program)
    assert (output, set(seen), seen["after"].clauses) == ("14850", {"league", "after"}, {"libomp"})
    assert "num_threads" in seen["league"].clauses
    for threads in ("1", "2"):
        alone = {places["league"]: Steering(1)}
        assert record(program, steering=alone, OMP_NUM_THREADS=threads)[0] == "14850"


@pytest.mark.parametrize("scope", ["RTLD_LOCAL | RTLD_NOW", "RTLD_LOCAL | RTLD_LAZY", "RTLD_GLOBAL | RTLD_LAZY"])  # fmt: skip
def test_both_runtimes_may_be_opened_late_and_used_after_a_fork(record, tmp_path, scope):
    library = """int NAME(int n) { int sum = 0;
        _Pragma("omp parallel for schedule(runtime) reduction(+: sum)") for (int i = 0; i < n; i++) sum += i;
        return sum; }"""
    gnu = built(tmp_path, library, "-shared", "-fPIC", "-DNAME=gnu")
    llvm = clang_built(tmp_path, library, "-shared", "-fPIC", "-DNAME=llvm")
    source = f"""#include <dlfcn.h>
    #include <sys/wait.h>
    static int run(char *path, char *name) {{ return ((int (*)(int))dlsym(dlopen(path, {scope}), name))(100); }}
    int main(int argc, char **argv) {{
        printf("%d ", run(argv[1], "gnu")); printf("%d ", run(argv[2], "llvm")); fflush(stdout);
        if (fork()) wait(NULL);
        printf("%d ", run(argv[2], "llvm"));
    }}"""
    command = built(tmp_path, source, "-fno-openmp", "-ldl"), gnu, llvm
    output, places, seen = record(*command)
    assert (output, seen["llvm"].calls, seen["llvm"].threads) == ("4950 " * 4, 3, 2)
    assert (seen["gnu"].clauses, seen["llvm"].clauses) == ({"runtime"}, {"runtime", "libomp"})
    output, _, seen = record(*command, steering={places["llvm"]: Steering(1)})
    assert (output, seen["llvm"].threads, seen["gnu"].threads) == ("4950 " * 4, 1, 2)


def test_gccs_code_on_llvms_runtime_is_seen_once(record, tmp_path):
    source = """static void work(int n) { _Pragma("omp parallel if(n)") { _Pragma("omp barrier") getpid(); } }
    int main(int argc, char **argv) { work(argc); work(argc - 1); }"""
    program = built(tmp_path, source, "-Wl,--as-needed", "-l:libomp.so.5")
    _, _, seen = record(program)
    assert {name: (s.calls, "libomp" in s.clauses) for name, s in seen.items()} == {
        "work": (2, True)
    }


@pytest.mark.slow
@needs("valgrind")
def test_simulated_counts_are_of_one_call(record, tmp_path):
    source = """volatile int cell;
    static void busy(void) { _Pragma("omp parallel") for (int i = 0; i < 20000; i++) cell = i; }
    int main(void) { for (int i = 0; i < 40; i++) busy(); }"""
    program = clang_built(tmp_path, source)
    _, _, seen = record(program, source="simulated", events=callgrind.EVENTS)
    assert seen["busy"].counts["Dw"] == pytest.approx(40000, rel=0.05)


@pytest.mark.parametrize(
    "flags",
    ["-g", "-O0", *(pytest.param(f, marks=on_x86) for f in ("-g0", "-g0 -fno-pic -no-pie"))],
)
def test_a_region_is_named_after_its_function(record, tmp_path, flags):
    source = """namespace grid { __attribute__((noinline)) void step(int n) {
        #pragma omp parallel
        getpid();
    } }
    int main() { grid::step(1); }"""
    program = built(tmp_path, source, *flags.split(), compiler="clang++-15")
    (place,) = record(program)[1].values()
    (origin,) = origins(program, [place.offset])
    assert short_name(origin.function) == "grid::step"
    if "-g0" not in flags:
        assert "omp parallel" in Path(origin.file).read_text().splitlines()[origin.line - 1]
    subprocess.run(["strip", program], check=True)
    assert origins(program, [place.offset]) == [(None, None, None, None)]


@pytest.mark.parametrize("flags", [[], ["-fnoopenmp-use-tls"]])
def test_what_makes_steering_unsafe_is_found(tmp_path, every_kind, flags):
    source = """int own;
    #pragma omp threadprivate(own)
    int main(void) { omp_set_num_threads(2); _Pragma("omp parallel") own++; }"""
    program = clang_built(tmp_path, source, *flags)
    require_watchable(str(program))
    assert (traits(program), traits(every_kind)) == (
        {"threadprivate", "omp_set_num_threads"},
        set(),
    )


@pytest.mark.slow
@needs("two cores")
@pytest.mark.parametrize("flag", ["-g", pytest.param("-g0", marks=on_x86)])
def test_a_sweep_has_a_row_only_for_regions_that_ran_as_asked(study, tmp_path, flag):
    source = SOMETIMES.replace("num_threads(2) ", "")
    shutil.copy(clang_built(tmp_path, source, flag), study.root / "prog")
    study.set(regions=[], threads=[1, 2], repetitions=1, programs={"app": "./prog"})
    said = study.run("dataset").stderr
    rows = study.rows()
    assert {name.partition(".")[0] for name in rows["region"]} == {"app/always", "app/run"}
    assert set(rows["status"]) == {"ok"}
    assert "sometimes.serial is not measured" in said and "if clause" in said
