"""The preloaded library in a process with two copies of libgomp."""

# C regions read best on one line each.
# ruff: noqa: E501

import os
import subprocess
from itertools import permutations, product
from pathlib import Path

import pytest

from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.preload.steering import Steering
from hwsweep.measure.probe import this_node
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs
from testbed.own_programs import built

pytestmark = needs("compiler")
# Each argument is a step: open a library (g: globally, l: locally; in capitals, lazily), run its
# work (r), or close it (c).
HOST = r"""#include <dlfcn.h>
int main(int argc, char **argv) {
    void *opened[128];
    for (char **step = argv + 1; *step; step++) {
        char what = (*step)[0], *path = *step + 2;
        void **handle = &opened[(int)(*step)[1]];
        if (what == 'r') ((void (*)(void))dlsym(*handle, "work"))();
        else if (what == 'c') dlclose(*handle);
        else *handle = dlopen(path, (what < 'a' ? RTLD_LAZY : RTLD_NOW) | ((what | 32) == 'g' ? RTLD_GLOBAL : 0));
        if (dlerror()) return 1;
    }
}"""
# With its calls split between two copies, each thread would do the whole of a loop.
WORK = r"""
static long sum;
static void add(long n) { __atomic_add_fetch(&sum, n, __ATOMIC_RELAXED); }
void work(void) {
    sum = 0;
    _Pragma("omp parallel") {
        _Pragma("omp for") for (int i = 0; i < 10; i++) add(1);
        _Pragma("omp for schedule(dynamic)") for (int i = 0; i < 10; i++) add(100);
        _Pragma("omp single") _Pragma("omp task") add(10000 * omp_get_num_threads());
    }
    printf("%ld ", sum);
}"""
RIGHT = "21010 "
# Its only call to libgomp is a tail call, and nothing in it shows where it was bound.
BARE = (
    "void count(void); static void body(void *none) { count(); }"
    "void GOMP_parallel(void *, void *, int, int); void work(void) { GOMP_parallel(body, 0, 0, 0); }"
)
COUNT = 'void count(void) { if (!omp_get_thread_num()) printf("%d ", omp_get_num_threads()); }'


class Process:
    def __init__(self, folder):
        self.folder, self.node = folder, this_node(CpuPlatform(), folder)
        self.host = built(folder, HOST, "-fno-openmp", "-ldl")
        found = subprocess.check_output(["gcc", "-print-file-name=libgomp.so.1"], text=True)
        original = Path(found.strip()).read_bytes()
        # Renamed, as in a wheel.
        self.copies = {name: folder / f"libgom{name}.so.1" for name in "AB"}
        for path in self.copies.values():
            path.write_bytes(original.replace(b"libgomp.so.1\0", f"{path.name}\0".encode()))

    def library(self, source, *flags):
        linking = ["-shared", "-fPIC", "-Wl,--no-as-needed", *flags, "-Wl,--as-needed"]
        return built(self.folder, source, *linking, f"-Wl,-rpath,{self.folder}")

    def run(self, *steps, steering=None):
        """What it prints without and with the library, and what that recorded."""
        recording = Recording(self.node, self.folder / os.urandom(8).hex(), (), steering or {})
        recording.folder.mkdir()
        base = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        plain, watched = (
            subprocess.check_output([self.host, *steps], env=env, text=True, timeout=60)
            for env in (base, recording.environment(base))
        )
        return plain, watched, recording.read()


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    return Process(tmp_path_factory.mktemp("copies"))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-Wl,-z,now",), ("-fno-plt",)])
def test_each_module_reaches_its_own_copy_however_they_are_opened(process, flags):
    a, b = (process.library(WORK, process.copies[name], *flags) for name in "AB")
    for one, other in product("lgLG", repeat=2):
        for steps in (
            [f"{one}a{a}", f"{other}b{b}", "ra", "rb"],
            [f"{one}a{a}", f"{other}b{b}", "rb", "ra"],
            [f"{one}a{a}", "ra", f"{other}b{b}", "rb", "ra"],
            # A copy that was loaded first becomes global last.
            [f"{one}a{a}", f"{other}b{b}", f"ga{a}", "rb", "ra"],
        ):
            plain, watched, found = process.run(*steps)
            runs = sum(step[0] == "r" for step in steps)
            assert plain == watched == RIGHT * runs, steps
            assert sum(seen.calls for seen in found.regions.values()) == runs
            assert {seen.threads for seen in found.regions.values()} == {2}


def test_a_tail_call_from_a_module_with_no_other_openmp_call(process):
    counter = process.library(COUNT, process.copies["A"])
    bare = process.library(BARE, process.copies["A"], counter)
    other = process.library(WORK, process.copies["B"])
    for how in "lL":
        for steps in permutations([f"{how}a{bare}", f"gb{other}"]):
            assert process.run(*steps, "ra")[:2] == ("2 ", "2 "), steps
        steps = [f"lb{other}", f"{how}a{bare}", f"gb{other}"]
        assert process.run(*steps, "rb", "ra")[:2] == (RIGHT + "2 ",) * 2


def test_a_dependency_takes_the_copy_of_the_library_that_was_opened(process):
    inner = process.library(WORK, process.copies["B"])
    outer = process.library("int unused;", process.copies["A"], inner)
    for how in "lL":
        assert process.run(f"{how}a{outer}", "ra")[:2] == (RIGHT, RIGHT)


def test_a_module_that_takes_a_closed_ones_place_has_its_own_copy_and_record(process):
    a, b = (process.library(WORK, process.copies[name]) for name in "AB")
    b = b.rename(b.with_name("other"))
    # libgomp itself must stay, since its threads do.
    steps = [f"l{name}{path}" for name, path in process.copies.items()]
    steps += [f"la{a}", "ra", "ca", f"lb{b}", "rb", "cb", f"la{a}", "ra"]
    plain, watched, found = process.run(*steps)
    assert plain == watched == RIGHT * 3
    assert {seen.path: seen.calls for seen in found.regions.values()} == {a: 2, b: 1}


def test_threads_that_open_and_close_modules_at_once(process):
    quiet = WORK.replace('printf("%ld ", sum);', f"if (sum != {RIGHT}) abort();")
    libraries = [process.library(quiet, process.copies[name]) for name in "ABAB"]
    source = """#include <dlfcn.h>
    #include <pthread.h>
    static void *churn(void *path) {
        for (int i = 0; i < 500; i++) {
            void *library = dlopen(path, i % 2 ? RTLD_NOW : RTLD_LAZY);
            ((void (*)(void))dlsym(library, "work"))();
            dlclose(library);
        }
    }
    void work(void) {
        char *paths[] = {PATHS}; pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, churn, paths[i]);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }""".replace("PATHS", ", ".join(f'"{path}"' for path in libraries))
    steps = [f"l{name}{path}" for name, path in process.copies.items()]
    found = process.run(*steps, f"la{process.library(source)}", "ra")[2]
    assert (sum(seen.calls for seen in found.regions.values()), found.errors) == (2000, set())


def test_steering_sets_the_schedule_in_the_regions_own_copy(process):
    source = """void work(void) { omp_sched_t kind; int chunk;
        _Pragma("omp parallel") _Pragma("omp master") omp_get_schedule(&kind, &chunk);
        printf("%d ", chunk); }"""
    steps = [f"la{process.library(source, process.copies['A'])}", f"gb{process.copies['B']}", "ra"]
    (place,) = process.run(*steps)[2].regions
    assert process.run(*steps, steering={place: Steering(2, None, "guided", 7)})[:2] == ("1 ", "7 ")


def test_a_team_never_calls_the_loader(process):
    """It would wait for good, since a constructor runs under the loader's lock."""
    inner = process.library(WORK, process.copies["A"])
    source = """void work(void);
    __attribute__((constructor)) static void start(void) {
        _Pragma("omp parallel") if (omp_get_thread_num()) { omp_set_max_active_levels(2); work(); }
    }"""
    outer = process.library(source, process.copies["A"], inner)
    for how in "lLgG":
        plain, watched, found = process.run(f"{how}a{outer}")
        assert plain == watched == RIGHT and len(found.regions) == 2
