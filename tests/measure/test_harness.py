"""The harness does what its rows say, as seen from inside regions written to look."""

import subprocess

import pytest

from hwsweep.measure.build import HARNESS_PROTOCOL, SOURCES
from hwsweep.measure.probe import this_node
from hwsweep.measure.toolchain import find_papi, find_valgrind
from hwsweep.measure.topology import read_topology
from hwsweep.regions.catalog import BUILT_IN, all_regions
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs
from testbed.studies import CHECKOUT, DYNAMIC, GUIDED, STATIC, on_grid

pytestmark = needs("compiler")


def note(path, pattern, *values):
    """C that appends a line to a file."""
    arguments = ", ".join([f'"{pattern}\\n"', *values])
    return f'{{ FILE *f = fopen("{path}", "a"); fprintf(f, {arguments}); fclose(f); }}'


def lines(path):
    return [line.split() for line in path.read_text().splitlines()]


@pytest.mark.slow
@needs("papi", "valgrind")
def test_all_c_compiles_without_warnings(tmp_path):
    includes = [
        f"-I{each}" for each in (BUILT_IN, find_papi(None).include, find_valgrind().include)
    ]
    sources = [*(CHECKOUT / "workflow").rglob("*.c"), *(CHECKOUT / "benchmarks").glob("*.c")]
    # These are loops alone, which compile only inside their frames.
    sources = [path for path in sources if path.parent.name != "polybench-gpu"]
    assert SOURCES / "harness.c" in sources
    flags = ["-O2", "-fopenmp", "-Wall", "-Wextra", "-c"]
    done = subprocess.run(["gcc", *flags, *includes, *sources], capture_output=True, cwd=tmp_path)
    assert (done.returncode, done.stderr.decode()) == (0, "")


@pytest.mark.slow
@needs("two cores")
@pytest.mark.parametrize("affinity", ["close", "spread"])
def test_threads_are_pinned_where_the_affinity_says(study, tmp_path, affinity, monkeypatch):
    monkeypatch.setenv("GOMP_CPU_AFFINITY", "0")
    monkeypatch.setenv("OMP_THREAD_LIMIT", "1")
    seen = tmp_path / "seen"
    values = ("omp_get_proc_bind()", "omp_get_thread_num()", "sched_getcpu()", "CPU_COUNT(&mask)")
    run = f"""
        #pragma omp parallel
        {{ cpu_set_t mask; sched_getaffinity(0, sizeof mask, &mask);
           {note(seen, "%d %d %d %d", *values)} }}
    """
    region = study.add_region("where", run=run)
    rows = study.set(regions=[region], threads=[2], openmp=[{"affinity": affinity}]).collect()

    topology = read_topology()
    places = topology.places(2)
    observed = {tuple(map(int, line)) for line in lines(seen)}
    bound = sorted(each[1:] for each in observed if each[0] == {"close": 3, "spread": 4}[affinity])
    halfway = {places[len(places) // 2], places[-(-len(places) // 2)]}
    assert [(thread, allowed) for thread, _, allowed in bound] == [(0, 1), (1, 1)]
    assert bound[0][1] == places[0]
    assert bound[1][1] in ({places[1]} if affinity == "close" else halfway)
    assert set(on_grid(rows)["cpus"]) == {f"{bound[0][1]},{bound[1][1]}"}
    # The default runs on all the cores, with every thread free to move.
    unbound = {(thread, allowed) for bind, thread, _, allowed in observed if bind == 0}
    assert unbound == {(n, topology.hardware.cpus) for n in range(topology.hardware.cores)}


@pytest.mark.slow
@needs("two cores")
def test_every_schedule_and_chunk_reaches_the_runtime(study, tmp_path):
    """Each execution notes the setting that it sees, and which thread ran each iteration."""
    seen = tmp_path / "seen"
    run = f"""
        char owners[1025] = "";
        #pragma omp parallel for schedule(runtime)
        for (int i = 0; i < 1024; i++) owners[i] = '0' + omp_get_thread_num();
        if (omp_get_proc_bind()) {note(seen, "%d %d %s", "kind", "chunk", "owners")}
    """
    kinds = {"static": 1, "dynamic": 2, "guided": 3}
    settings = [("static", 0)] + [(name, chunk) for name in kinds for chunk in (1, 16, 256)]
    openmp = [{"schedule": name, "chunk": chunk} for name, chunk in settings]
    region = study.add_region("who", run=run, check="!(kind == 3 && chunk == 16)")
    rows = study.set(regions=[region], threads=[2], openmp=openmp).collect()

    observed = {(int(kind), int(chunk), owners) for kind, chunk, owners in lines(seen)}
    assert {each[:2] for each in observed} == {(kinds[name], chunk) for name, chunk in settings}
    for kind, chunk, owners in observed:
        if kind == kinds["static"]:
            assert owners == "".join(str(i // (chunk or 512) % 2) for i in range(1024))
        if kind == kinds["dynamic"]:
            assert all(len(set(owners[i : i + chunk])) == 1 for i in range(0, 1024, chunk))
    # The one setting that the region marks lands on that setting's row.
    marked = rows[rows["status"] != "ok"][["param.schedule", "param.chunk"]]
    assert marked.to_numpy().tolist() == [["guided", 16]]


def test_repetitions_follow_warm_up_in_rounds_of_fresh_processes(study, tmp_path):
    seen = tmp_path / "seen"
    run = "usleep(1500); if (omp_get_proc_bind()) " + note(seen, "%d %d", "getpid()", "kind")
    study.set(regions=[study.add_region("count", run=run)], openmp=[STATIC, DYNAMIC, GUIDED])
    rows = on_grid(study.set(repetitions=12, rounds=4, warmup=3).collect())

    by_process = {}
    for process, kind in lines(seen):
        by_process.setdefault(process, []).append(kind)
    assert [len(kinds) for kinds in by_process.values()] == [3 * (3 + 3)] * 4
    assert len({tuple(kinds) for kinds in by_process.values()}) > 1, "the order is not shuffled"
    assert (rows["round"] == rows["repetition"] % 4).all()
    assert (rows["time_s"] >= 0.0015).tolist() == [True] * 3 * 12


def test_a_reset_before_every_run_is_not_timed(study):
    region = study.add_region(
        "spoils",
        state="static bool fresh;",
        setup="hw_reset_before_every_run();",
        reset="usleep(50000); fresh = true;",
        run="if (!fresh) abort(); fresh = false;",
    )
    rows = study.set(regions=[region], repetitions=2, rounds=1, warmup=1).collect()
    assert set(rows["status"]) == {"ok"}
    assert rows["time_s"].min() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ({"run": "if (kind == 2) raise(SIGSEGV);"}, "run_failed", "Segmentation fault"),
        ({"run": 'if (kind == 2) { puts("oh"); exit(0); }'}, "run_failed", "exit status 0: oh"),
        ({"run": "while (kind == 2) pause();"}, "timeout", "cap of 0.5 s"),
        ({"check": "kind != 2"}, "wrong_result", "differs from the serial"),
    ],
    ids=["crash", "exit", "hang", "wrong"],
)
def test_a_failure_costs_its_own_configuration(study, fault, status, cause):
    study.set(regions=[study.add_region("faulty", **fault)], timeout_s=0.5)
    rows = study.set(openmp=[STATIC, DYNAMIC, GUIDED]).collect()
    failed = rows[rows["param.schedule"] == "dynamic"]
    assert failed["status"].tolist() == [status]
    assert failed["time_s"].isna().all()
    assert cause in failed["error"].item()
    assert (rows["status"] == "ok").sum() == 3 * 4
    parts = study.parts()
    study.collect()
    assert study.parts() == parts, "a failed configuration was tried again"


def test_one_wrong_element_of_many_is_found(study):
    region = study.add_region(
        "subtle",
        state="""static bool right(hw_sample sample) {
            HW_FOR_SAMPLED(i, 1000000, sample) if (i == 500003) return false;
            return true; }""",
        check="right(sample)",
    )
    rows = study.set(regions=[region], repetitions=1).collect()
    assert "wrong_result" in set(rows["status"])


@pytest.mark.slow
@needs("two cores")
def test_each_thread_first_touches_its_share_of_an_array(study, tmp_path):
    seen = tmp_path / "seen"
    state = """#include <sys/prctl.h>
        #include <sys/resource.h>
        static long faults(void) {
            struct rusage used; getrusage(RUSAGE_THREAD, &used); return used.ru_minflt; }
        static _Thread_local long before;"""
    setup = f"""prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
        #pragma omp parallel
        before = faults();
        hw_alloc(4000, getpagesize());
        #pragma omp parallel
        {{ long touched = faults() - before;
           if (omp_get_proc_bind()) {note(seen, "%ld", "touched")} }}
    """
    region = study.add_region("touch", state=state, setup=setup)
    study.set(regions=[region], threads=[2], repetitions=1).collect()
    assert [int(count) for (count,) in lines(seen)] == pytest.approx([2000, 2000], abs=20)


def test_a_crash_in_set_up_fails_every_configuration(study):
    study.set(regions=[study.add_region("faulty", setup="abort();")], openmp=[STATIC, DYNAMIC])
    assert study.collect()["status"].tolist() == ["run_failed"] * 3


def test_a_longer_cap_measures_what_timed_out(study):
    region = study.add_region("slow", run="if (kind == 2) usleep(400000);")
    study.set(regions=[region], openmp=[DYNAMIC], repetitions=1, warmup=0)
    assert on_grid(study.set(timeout_s=0.2).collect())["status"].tolist() == ["timeout"]
    assert sorted(on_grid(study.set(timeout_s=20).collect())["status"]) == ["ok", "timeout"]
    assert study.build_dataset()["failures"] == []


def test_a_kill_from_outside_is_not_blamed_on_the_region(study, tmp_path):
    once = tmp_path / "once"
    run = f'if (access("{once}", F_OK)) {{ {note(once, "killed")} raise(SIGKILL); }}'
    rows = study.set(regions=[study.add_region("victim", run=run)]).collect()
    assert once.exists()
    assert rows["status"].tolist() == ["ok"] * 8


def test_a_region_may_print(study):
    region = study.add_region("chatty", setup='puts("wrong");', run='puts("ok 1"); fflush(stdout);')
    assert study.set(regions=[region]).collect()["status"].tolist() == ["ok"] * 8


@pytest.mark.slow
@needs("debian 12 gcc", "papi")
@pytest.mark.parametrize(("source", "address"), [("none", 0x3020), ("papi", 0x3100)])
def test_a_regions_code_lies_where_it_did_under_this_protocol(tmp_path, source, address):
    """If this fails, new times may not compare with stored ones of the same identity."""
    node = this_node(CpuPlatform(), tmp_path).counting_with(source, CpuPlatform())
    program = node.builder.harness(all_regions(tmp_path)["polybench/gemm"])
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    assert HARNESS_PROTOCOL == 1 and f"{address:016x} T region_run" in symbols
