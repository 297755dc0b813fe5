"""The preloaded library, in real programs."""

# C regions read best on one line each.
# ruff: noqa: E501

import os
import platform
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pytest

from hwsweep.advice.directives import static_chunk
from hwsweep.advice.document import Region
from hwsweep.errors import HwsweepError
from hwsweep.measure import callgrind
from hwsweep.measure.preload.binaries import origins, require_watchable
from hwsweep.measure.preload.names import short_name
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.preload.steering import Steering
from hwsweep.measure.probe import this_node
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs
from testbed.own_programs import built, example

pytestmark = needs("compiler")
EVERY_KIND = r"""
static long sum;
static void add(long n) { __atomic_add_fetch(&sum, n, __ATOMIC_RELAXED); }
static void orphan(void) { _Pragma("omp for schedule(guided)") for (int i = 0; i < 9; i++) add(i); }
static void plain(void) { _Pragma("omp parallel") if (!omp_get_thread_num()) add(omp_get_num_threads() * 1000); }
static void inner(void) { _Pragma("omp parallel num_threads(2)") add(0); }
static void outer(void) { _Pragma("omp parallel") inner(); }
static void calling(void) { _Pragma("omp parallel") orphan(); }
static void fixed(void) { _Pragma("omp parallel num_threads(2) proc_bind(spread)") add(100); }
static void dynamic(void) { _Pragma("omp parallel for schedule(dynamic)") for (int i = 0; i < 9; i++) add(i); }
static void sections(void) { _Pragma("omp parallel sections") { add(1); _Pragma("omp section") add(2); } }
static void tasks(void) {
    long n = 0;
    _Pragma("omp parallel reduction(task, + : n)") _Pragma("omp single") for (int i = 0; i < 9; i++)
        _Pragma("omp task in_reduction(+ : n)") n += i;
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
    plain(); outer(); calling(); fixed(); dynamic(); sections(); tasks(); runtime(argc + 8);
    printf("%ld\n", sum);
}
"""


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    # The space must not split LD_PRELOAD.
    folder = tmp_path_factory.mktemp("my builds")
    node = this_node(CpuPlatform(), folder)

    def run(command, source="none", events=(), steering=None, **variables):
        counting = node.counting_with(source, CpuPlatform())
        recording = Recording(counting, folder / mkdtemp(dir=folder), events, steering or {})
        base = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", **variables}
        env = recording.environment(os.environ | base)
        words = recording.command(list(map(str, command)))
        done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=120)
        found = recording.read()
        places = {origins(s.path, [p.offset])[0].function: p for p, s in found.regions.items()}
        return done, found, places

    return run


@pytest.mark.slow
@pytest.mark.parametrize("source", ["none", pytest.param("papi", marks=needs("papi"))])
def test_every_kind_of_region_is_seen_and_computes_the_same(record, tmp_path, source):
    events = ("perf::TASK-CLOCK",) * (source == "papi")
    done, found, places = record([built(tmp_path, EVERY_KIND)], source, events)
    assert (done.stdout, found.errors) == ("2,1 2,1 2311\n", set())
    seen = {name: found.regions[place] for name, place in places.items()}
    assert {name: each.clauses for name, each in seen.items() if each.clauses} == {
        "inner": {"num_threads"},
        "calling": {"guided"},
        "fixed": {"num_threads", "proc_bind"},
        "dynamic": {"dynamic"},
        "runtime": {"runtime"},
    }
    assert seen["runtime"].iterations == 9
    inner = seen.pop("inner")
    assert (inner.calls, inner.nested_calls, len(seen)) == (0, 2, 8)
    for each in seen.values():
        assert (each.calls, each.threads, list(each.counts)) == (1, 2, list(events))


@needs("papi")
def test_reading_the_counters_is_no_part_of_a_regions_time(record, tmp_path):
    """The program's own PAPI_read comes before the library's, and sleeps for half a second."""
    source = """
    int PAPI_read(int set, long long *values) { usleep(500000); *values = clock(); return 0; }
    static void quick(void) { _Pragma("omp parallel") sched_yield(); }
    int main(void) { quick(); quick(); printf("%d", PAPI_read != NULL); }
    """
    source = "#include <sched.h>\n#include <time.h>\n#include <unistd.h>\n" + source
    program = built(tmp_path, source, "-rdynamic")
    _, found, places = record([program], "papi", ("perf::TASK-CLOCK",), OMP_NUM_THREADS="1")
    assert found.process_seconds > 2
    assert found.regions[places["quick"]].seconds < 0.5


def test_steering_sets_one_region_and_respects_the_programs_own_limits(record, tmp_path):
    program = built(tmp_path, EVERY_KIND)
    _, _, places = record([program])
    steering = {
        places["plain"]: Steering(1),
        places["fixed"]: Steering(1),
        places["calling"]: Steering(64),
        places["runtime"]: Steering(2, "close", "guided", 7),
    }
    done, found, _ = record([program], steering=steering)
    assert done.stdout == "3,7 2,1 1311\n"
    assert found.regions[places["calling"]].capped_calls == 1
    # In a program that has changed, the same offset may be another region.
    with program.open("ab") as file:
        file.write(b"\0")
    assert record([program], steering=steering)[0].stdout == "2,1 2,1 2311\n"


ALONE = r"""
static long sum;
static void add(long n) { __atomic_add_fetch(&sum, n, __ATOMIC_RELAXED); }
static void inner(void) { _Pragma("omp parallel") _Pragma("omp single") add(100 * omp_get_num_threads()); }
static void alone(int n) {
    _Pragma("omp parallel") {
        _Pragma("omp for schedule(dynamic)") for (int i = 0; i < n; i++) add(i);
        _Pragma("omp single") { add(1000 * omp_get_num_threads()); INSIDE; }
    }
}
int main(int argc, char **argv) {
    alone(argc + 4);
    AROUND for (int i = 0; i < 3; i++) { SECTION alone(argc + 4); }
    printf("%ld\n", sum);
}
"""


@pytest.mark.parametrize(
    ("inside", "around", "section", "expected"),
    [
        ("", "", "", 4040),
        ("inner()", "", "", 4840),
        ("add(10000 * omp_get_level())", "", "", 44040),
        ("", '_Pragma("omp for schedule(dynamic)")', "", 4040),
        ("", '_Pragma("omp for ordered")', '_Pragma("omp ordered")', 4040),
        ("", "", '_Pragma("omp sections nowait") {alone(0); _Pragma("omp section") add(1);}', 7043),
        ("", "", 'int x; _Pragma("omp single copyprivate(x)") {x = 1; alone(0);} add(x);', 7043),
    ],
)
def test_a_region_on_one_thread_acts_as_a_team_of_one(
    record, tmp_path, inside, around, section, expected
):
    source = ALONE.replace("INSIDE", inside).replace("AROUND", around).replace("SECTION", section)
    program = built(tmp_path, source)
    place = record([program])[2]["alone"]
    done, found, places = record([program], steering={place: Steering(1)})
    assert (done.returncode, done.stdout) == (0, f"{expected}\n")
    assert found.regions[place].threads == 1
    if inside == "inner()":
        assert found.regions[places["inner"]].nested_calls == 4


def test_uneven_work_and_a_changing_team_are_noticed(record, tmp_path):
    source = """static void uneven(void) { _Pragma("omp parallel") usleep(omp_get_thread_num() * 100000); }
    static void changing(void) { _Pragma("omp parallel") getpid(); }
    int main(void) { uneven(); changing(); omp_set_num_threads(1); changing(); }"""
    _, found, places = record([built(tmp_path, source)])
    uneven, changing = (found.regions[places[name]] for name in ("uneven", "changing"))
    assert uneven.idle > 0.25 and (uneven.clauses, changing.clauses) == (set(), {"varying_team"})


LOOPS = {
    "plain": ("", "sum += i;"),
    "ordered": ("ordered", '_Pragma("omp ordered") sum += i;'),
    "doacross": ("ordered(1)", '_Pragma("omp ordered depend(sink: i - 1)") sum += i; _Pragma("omp ordered depend(source)")'),
}  # fmt: skip


@pytest.mark.parametrize("counter", ["long", "unsigned long long"])
def test_every_form_of_loop_tells_its_schedule_and_chunk(record, tmp_path, counter):
    schedules = {"runtime": set(), "dynamic, 3": {3}, "guided, 5": {5}, "static, 2": set()}
    forms = [(f, s, t) for f in LOOPS for s in schedules for t in ("", "task, ")]
    forms += [("plain", f"{m}: runtime", t) for m in ("monotonic", "nonmonotonic") for t in ("", "task, ")]  # fmt: skip
    source = ""
    for number, (form, schedule, task) in enumerate(forms):
        clause, body = LOOPS[form]
        source += f"""void f{number}({counter} n) {{ long sum = 0; _Pragma("omp parallel")
            _Pragma("omp for {clause} schedule({schedule}) reduction({task}+: sum)")
            for ({counter} i = 1; i < n; i++) {{ {body} }} printf("%ld ", sum); }}"""
    calls = "".join(f"f{number}(argc + 19);" for number in range(len(forms)))
    source += f"int main(int argc, char **argv) {{ {calls} }}"
    done, found, places = record([built(tmp_path, source, "-O0")])
    assert done.stdout == "190 " * len(forms)
    for number, form in enumerate(forms):
        seen, schedule = found.regions[places[f"f{number}"]], form[1].rpartition(": ")[2]
        assert seen.clauses == {schedule.partition(",")[0]} - {"static"}, form
        assert (seen.chunks, seen.iterations) == (schedules[schedule], 19 * (schedule == "runtime"))


@pytest.mark.parametrize(
    ("name", "directive", "chunk"),
    [
        ("a.c", "#pragma omp parallel for schedule(monotonic: static, n / (2 * k))", "n / (2 * k)"),
        ("a.c", "#pragma omp parallel for schedule(static) // was static, 4", None),
        ("a.c", "PARALLEL_FOR", None),
        ("a.f90", "!$OMP PARALLEL DO SCHEDULE(STATIC,8)", "8"),
    ],
)
def test_a_static_chunk_is_read_from_the_source(tmp_path, name, directive, chunk):
    (tmp_path / name).write_text(directive)
    assert static_chunk(Region(name="f", file=str(tmp_path / name), line=1)) == chunk


def test_tasks_in_the_closing_barrier_are_work(record, tmp_path):
    # Each task of a pair waits for the other, so both threads work however busy the machine is.
    source = """#include <pthread.h>
    static pthread_barrier_t pair;
    static void meet(void) { pthread_barrier_wait(&pair); usleep(150000); pthread_barrier_wait(&pair); }
    static void tasks(void) { _Pragma("omp parallel") _Pragma("omp single") {
        _Pragma("omp task") meet(); _Pragma("omp task") meet(); _Pragma("omp taskwait") } }
    static void loop(void) { _Pragma("omp parallel") _Pragma("omp single")
        _Pragma("omp taskloop num_tasks(2)") for (int i = 0; i < 2; i++) meet(); }
    static void lone(void) { _Pragma("omp parallel") _Pragma("omp single") _Pragma("omp task") usleep(150000); }
    int main(void) { pthread_barrier_init(&pair, NULL, 2); tasks(); loop(); lone(); }"""
    _, found, places = record([built(tmp_path, source)])
    uneven = {name: found.regions[place].idle > 0.25 for name, place in places.items()}
    assert uneven == {"tasks": False, "loop": False, "lone": True}


@needs("papi")
def test_tasks_that_a_thread_finds_as_it_wakes_are_counted(record, tmp_path):
    # The others are asleep by the time that the first thread comes to make the tasks.
    source = """#include <sys/mman.h>
    static void touch(void) { volatile char *pages = mmap(0, 100 << 12, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int i = 0; i < 100; i++) pages[i << 12] = 1; }
    static void tasks(void) { _Pragma("omp parallel") _Pragma("omp single nowait")
        for (int i = 0; i < 8; i++) _Pragma("omp task") touch(); }
    int main(void) { for (int i = 0; i < 16; i++) tasks(); }"""
    variables = {"OMP_NUM_THREADS": "4", "OMP_WAIT_POLICY": "passive"}
    _, found, places = record(
        [built(tmp_path, source)], "papi", ("perf::PAGE-FAULTS",), **variables
    )
    assert found.regions[places["tasks"]].counts["perf::PAGE-FAULTS"] >= 800


def test_more_kinds_of_task_than_timers_all_run(record, tmp_path):
    tasks = "".join(f'_Pragma("omp task") done[{n}] = {n};' for n in range(70))
    source = f"""int done[70], sum; int main(void) {{ _Pragma("omp parallel") _Pragma("omp single") {{ {tasks} }}
        for (int i = 0; i < 70; i++) sum += done[i] == i; return sum; }}"""
    assert record([built(tmp_path, source, "-O0")])[0].returncode == 70


@needs("valgrind")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="its instructions are x86-64's")
@pytest.mark.parametrize(
    ("handler", "cause"),
    # As Fortran's runtime does; as a script may; and as a library that tries an instruction does.
    [("_exit(1)", "-march=native"), ("_exit(0)", "-mno-avx512f"), ("_exit(0)", None)],
)
def test_an_instruction_that_the_simulator_lacks_is_named(tmp_path, handler, cause):
    # vpxord zmm0, zmm0, zmm0, and AMX's tilerelease.
    code = (
        "0x62,0xf1,0x7d,0x48,0xef,0xc0" if cause == "-mno-avx512f" else "0xc4,0xe2,0x78,0x49,0xc0"
    )
    source = f"""#include <signal.h>
    static void heed(int number) {{ {handler}; }}
    int main(void) {{ signal(SIGILL, heed); asm(".byte {code}"); }}"""
    node = this_node(CpuPlatform(), tmp_path).counting_with("simulated", CpuPlatform())
    recording = Recording(node, tmp_path, callgrind.EVENTS)
    status = subprocess.run(recording.command([str(built(tmp_path, source))])).returncode
    reason = recording.why_not_simulated(status)
    assert ("AVX-512" in reason and cause in reason) if cause else reason is None


@pytest.mark.parametrize(
    ("function", "short"),
    [
        ("main program", "main program"),
        ("water::flow", "water::flow"),
        ("void each<map<int, less<int> >, f(T const&)::{lambda(int)#1}>(int)", "each<…> in f"),
        ("std::vector<int, A<int> > ns::Grid<3>::sum[abi:cxx11](int) const &", "ns::Grid<…>::sum"),
        ("(anonymous namespace)::step(void (*)(int))", "step"),
        ("run(int)::{lambda(long)#2}::operator()(long) const", "run::{lambda#2}::operator()"),
        ("unsigned long operator<< <double>(V<double>&, int)", "operator<< <…>"),
        ("V::operator unsigned int() const", "V::operator unsigned int"),
        ("V::operator>(V const&)", "V::operator>"),
        ("n::" * 500 + "f()", "…" + ("n::" * 500 + "f")[-79:]),
    ],
    ids=range(10),
)
def test_cpp_names_are_shortened(function, short):
    assert short_name(function) == short


@pytest.mark.slow
@needs("valgrind")
def test_simulated_counts_are_of_one_call_among_many_and_outlast_a_crash(record, tmp_path):
    source = """volatile int cell;
    static void busy(void) { _Pragma("omp parallel num_threads(1)") for (int i = 0; i < 20000; i++) cell = i; }
    static void idle(void) { _Pragma("omp parallel num_threads(1)") cell = 0; }
    int main(void) { for (int i = 0; i < 20000; i++) { idle(); if (i < 300) busy(); } abort(); }"""
    done, found, places = record([built(tmp_path, source)], "simulated", callgrind.EVENTS)
    busy, idle = (found.regions[places[name]] for name in ("busy", "idle"))
    assert (done.returncode, busy.calls, idle.calls) == (-6, 300, 20000)
    assert busy.counts["Dw"] - idle.counts["Dw"] == pytest.approx(20000, abs=50)


def test_a_library_that_is_opened_late_and_a_forked_child_are_seen(record, tmp_path):
    library = built(
        tmp_path, 'void work(void) { _Pragma("omp parallel") getpid(); }', "-shared", "-fPIC"
    )
    source = """#include <dlfcn.h>
    #include <sys/wait.h>
    int main(int argc, char **argv) {
        int child = fork();
        ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "work"))();
        return child ? wait(NULL) < 0 : 0;
    }"""
    done, found, places = record([built(tmp_path, source, "-fno-openmp", "-ldl"), library])
    assert (done.returncode, found.regions[places["work"]].calls) == (0, 2)


@needs("fortran")
def test_fortran_regions_have_their_names_and_lines(record, tmp_path):
    program = example(tmp_path, "waves")
    _, found, places = record([program, 5])
    assert set(places) == {"water::push", "water::flow", "water::gauge"}
    (origin,) = origins(program, [places["water::flow"].offset])
    assert "do schedule(runtime)" in Path(origin.file).read_text().splitlines()[origin.line - 1]
    assert found.regions[places["water::flow"]].clauses == {"runtime"}
    subprocess.run(["strip", program], check=True)
    assert origins(program, [places["water::flow"].offset]) == [(None, None, None, None)]


def test_static_binaries_and_other_runtimes_are_named(tmp_path):
    source = 'int main(void) { _Pragma("omp parallel") getpid(); }'
    require_watchable(str(built(tmp_path, source)))
    with pytest.raises(HwsweepError, match="is a static binary"):
        require_watchable(str(built(tmp_path, source, "-static")))
    # Only its name is needed of NVIDIA's runtime.
    stand_in = built(tmp_path, "int x;", "-shared", "-Wl,-soname,libnvomp.so")
    with pytest.raises(HwsweepError, match=r"uses NVIDIA's OpenMP runtime.*hwsweep tune"):
        require_watchable(
            str(built(tmp_path, source, "-fno-openmp", "-Wl,--no-as-needed", stand_in))
        )
