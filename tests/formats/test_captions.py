"""Made-up logs of jobs that print their settings between a tool's runs."""

import pytest

from hwsweep.errors import HwsweepError
from testbed.imports import imported_text


def perf(command="./solve", seconds=1.5):
    return (
        f"\n Performance counter stats for '{command}':\n\n"
        f"     2,000      cycles\n\n       {seconds:.9f} seconds time elapsed\n\n"
    )


def likwid(region, threads=1):
    columns = "".join(f" HWThread {at} |" for at in range(threads))
    return (
        f"Region {region}, Group 1: L2\n+--+\n| Event | Counter |{columns}\n+--+\n"
        f"| INSTR_RETIRED_ANY | FIXC0 |{' 30 |' * threads}\n+--+\n"
    )


def log(*captions):
    return perf().join(captions)


@pytest.mark.parametrize(
    ("caption", "column", "values"),
    [
        ("export OMP_NUM_THREADS={}", "param.threads", [1, 2, 4]),
        ("Running with {} threads", "param.threads", [1, 2, 4]),
        ("on 16 cores with {} OpenMP threads.", "param.threads", [1, 2, 4]),
        ("threads:   {}\ntime = 1.2", "param.threads", [1, 2, 4]),
        ("Number of Threads requested = {}", "param.threads", [1, 2, 4]),
        ("N = 1000 threads = {}", "param.threads", [1, 2, 4]),
        ("OMP_NUM_THREADS=16\nRunning with {} threads", "param.threads", [1, 2, 4]),
        ("+ mpirun -np {} ./solve -n 1000", "param.ranks", [1, 2, 4]),
        ("+ srun -n {} ./solve", "param.ranks", [1, 2, 4]),
    ],
)
def test_a_setting_above_each_run_tells_the_runs_apart(caption, column, values):
    rows = imported_text(log(*map(caption.format, (1, 2, 4)), ""))

    assert list(rows[column]) == values
    assert list(rows.repetition) == [0, 0, 0]
    assert "from the lines above each run" in rows.attrs["notes"]
    assert "repetitions" not in rows.attrs["notes"]


@pytest.mark.parametrize(
    "caption",
    [
        *("time = 1.{}", "n = 0.{}3", "n = {}.5", "t={}.25s", "t={}", "the {}th run", "run {}"),
        *("used 1.{} cores", "Hello from thread {}", "output size: {}", "threads=8, seed {}"),
        *("Explored 136{} nodes", "n = 10{} iterations", "Peak memory size: 50{} MB"),
        "size=1 took {}\nsize=2 took 7",
    ],
)
def test_results_and_constant_settings_leave_repetitions(caption):
    rows = imported_text(log(*map(caption.format, (1, 2, 4)), "Nodes: 1"))

    assert list(rows.repetition) == [0, 1, 2]
    assert list(rows["size"]) == [""] * 3
    assert not [name for name in rows if name.startswith("param.")]


def test_a_caption_may_stand_above_as_many_runs_as_the_others():
    rows = imported_text(log("1 thread", "", "2 threads", "", ""))

    assert list(rows["param.threads"]) == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "captions",
    [
        ("", "threads=1", "threads=2"),
        ("", "threads=2", ""),
        ("threads=1", "threads=2", "serial", ""),
        ("threads=1", "threads=2", "threads=4"),
        ("threads=1", "threads=2\nthreads=4", ""),
    ],
)
def test_values_that_belong_to_no_certain_run_are_refused(captions):
    with pytest.raises(HwsweepError, match=r"line \d+: .*differ in threads.*run_\{threads\}"):
        imported_text(log(*captions))

    rows = imported_text(log(*captions), columns={"ignore": ["threads"]})
    assert list(rows.repetition) == list(range(len(captions) - 1))


def test_runs_that_the_tool_tells_apart_need_no_caption():
    rows = imported_text(("N=1" + perf("./a 1") + "N=2" + perf("./a 2")) * 2)

    assert list(rows["size"]) == [""] * 4
    assert list(rows.repetition) == [0, 0, 1, 1]


def test_likwids_regions_share_their_runs_caption_and_keep_their_own_threads():
    runs = (f"N = {n}\nthreads={n}\n" + likwid("a", 2) + likwid("b", 2) for n in (3, 8))
    rows = imported_text("".join(runs), columns={"size": "caption"})

    assert list(rows["size"]) == ["N = 3", "N = 3", "N = 8", "N = 8"]
    assert list(rows["param.threads"]) == [2] * 4


def test_runs_far_apart_below_different_lines_are_not_pooled_unasked():
    runs = ((1, 8), (4, 2), (8, 1))
    text = "".join(f"PREFETCH={n}\ntook {s}.1 s" + perf(seconds=s) for n, s in runs)
    with pytest.raises(HwsweepError, match=r"'PREFETCH=1' takes 8.0 times .* 'PREFETCH=8'"):
        imported_text(text)

    rows = imported_text(text, columns={"param": "caption"})
    assert list(rows["param.caption"]) == ["PREFETCH=1", "PREFETCH=4", "PREFETCH=8"]
    assert list(imported_text(text, columns={"ignore": "caption"}).repetition) == [0, 1, 2]


def test_the_threads_that_a_job_sets_count_for_a_single_run():
    assert list(imported_text(log("OMP_NUM_THREADS=4", ""))["param.threads"]) == [4]


def test_commands_that_differ_in_a_run_s_number_are_repetitions():
    rows = imported_text(perf("./a -o run1.dat") + perf("./a -o run2.dat"))
    assert list(rows.repetition) == [0, 1]


def test_a_caption_is_offered_only_where_it_is_one_line():
    runs = (("N = 1\nblock = 2", 1), ("block = 4", 3), ("N = 2\nblock = 2", 9))
    text = "".join(caption + perf(seconds=seconds) for caption, seconds in runs)
    for columns in ({}, {"size": "caption"}):
        with pytest.raises(HwsweepError, match="Keep one file for each run"):
            imported_text(text, columns=columns)
