"""Comparing a program's outputs, judging timed pairs, and saving advice, all on made-up data."""

import json
import os
from hashlib import sha256
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pytest

from hwsweep.advice.comparing import Output, compare
from hwsweep.advice.document import Advice, Region
from hwsweep.advice.evidence import MOST_TRIALS, bisect
from hwsweep.advice.saving import require_free, save
from hwsweep.advice.timing import Pair, timed
from hwsweep.errors import HwsweepError


def judged(*contents, threads=None):
    """The last is the trial's, and each run took a second."""
    raw = [each if isinstance(each, bytes) else each.encode() for each in contents]
    *plain, trial = (Output(sha256(each).hexdigest(), each, True, 1.0) for each in raw)
    before, found = compare(plain, plain[0], ["100"]), compare(plain, trial, ["100"], threads)
    if before.doubt or not before.has_result:
        return "no evidence"
    return "differs" if found.difference else "same"


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("elapsed = {} s", ("0.513", "0.498", "0.122")),
        ("done in {} s", ("0.5", "0.5", "0.2")),
        ("Time in seconds = {}", ("0.00", "0.00", "0.01")),
        ("took {}", ("1.1 s", "1.2 s", "870 ms")),
        ("{} GFLOP/s", ("3", "3", "7")),
        ("FOM = {} (z/s)", ("359.16", "371.2", "1.1e+03")),
        ("Time Summary:\n  DDOT : {}", ("0.0011", "0.0019", "0.0002")),
        ("Timers:\n\n  assembly {}", ("0.011", "0.014", "0.002")),
        ("Timings for 64 cells\nDDOT : {}", ("0.011", "0.014", "0.002")),
        ("Grind time (us/z/c) = 1.5 (per dom) ( {} overall)", ("0.0113", "0.0142", "0.0021")),
        ("step time energy\n1 {} 2.5", ("0.011", "0.014", "0.002")),
        ("iteration ||r|| zeta\n1 {} 9.99", ("1.37e-13", "1.37e-13", "1.35e-13")),
        ("Solve time: {} s", ("0.705", "0.705", "0.412")),
        ("Done in {} seconds", ("0.705", "0.705", "0.412")),
        ("elapsed: {}", ("0.123000003", "0.123000003", "4.00000019E-03")),
        ("{}  seconds", ("0.105000001", "0.125000000", "4.00000019E-03")),
        ("solve 0.5 s ({}%)", ("99.8", "99.8", "99.7")),
        ("{}% of run time in solve", ("41.2", "47.0", "12.5")),
        ("elapsed {}", ("00:01", "00:01", "00:00")),
        ("real {}", ("0m1.051s", "0m1.062s", "0m0.500s")),
        ("pid {}", ("4711", "9001", "12")),
        ("{}", ("0.81234", "0.79991", "0.20001")),
        ("started {}", ("Mon Jan  5 09:59:59 2026",) * 2 + ("Tue Feb 10 10:00:01 2027",)),
        ("stamp {}", ("2026-01-05T09:59:59",) * 2 + ("2026-01-05T10:00:01",)),
        ("scratch {}", ("/tmp/aBc/x", "/tmp/qrs/x", "/tmp/Zzz/x")),
        ("energy {}", ("1.234567D+05", "1.234567D+05", "1.234568D+05")),
        ("sum {}", ("0.12345678901234567", "0.12345678901234561", "0.12345678901234001")),
        ("residual = {}", ("1.3e-15", "1.3e-15", "4.1e-14")),
        ("pi {}", ("3.1412", "3.1420", "3.1409")),
        ("{}", ("rank 0: 4\nrank 1: 9", "rank 1: 9\nrank 0: 4", "rank 1: 9\nrank 0: 4")),
    ],
)
def test_what_varies_harmlessly_neither_condemns_a_change_nor_hides_one(line, values):
    runs = [f"{line.format(value)}\n\ntotal = 500\n" for value in values]
    assert judged(*runs) == "same"
    assert judged(*runs[:2], runs[2].replace("= 500", "= 501")) == "differs"


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("total = {}", ("0.5 time = 0.31", "0.5 time = 0.32", "0.4 time = 0.11")),
        ("time = {}", ("1.234567e-02", "1.234567e-02", "1.334567e-02")),
        ("estimate = {}  time = 0.8 s", ("500.4476", "500.0481", "250.1")),
        ("3 GFLOP/s estimate = {}", ("500.4476", "500.0481", "250.1")),
        ("time 0.8 estimate {}", ("500.4476", "500.0481", "250.1")),
        ("step time energy\n1 0.5 {}", ("500.4476", "500.0481", "250.1")),
        ("Starting time integration\nenergy = {}", ("1.234", "1.241", "9.87")),
        ("Elapsed time: 00:00:01\nenergy = {}", ("1.234", "1.241", "9.87")),
        ("step time total energy\n1 0.5 {}", ("1.234561", "1.234569", "9.87")),
        ("wall shear stress {}", ("1.234", "1.241", "9.87")),
        ("mean lifetime {} s", ("1.234561", "1.234569", "9.87")),
        ("second moment {}", ("1.234", "1.241", "9.87")),
        ("velocity = {} m/s", ("1.234", "1.241", "9.87")),
        ("Processed items {}", ("100001", "100003", "50000")),
        ("max {} min 0.5", ("0.012", "0.012", "0.007")),
        ("norm = {}", ("3.123456e-9", "3.123456e-9", "7.7e-9")),
        ("reaction rate = {}", ("500.4476", "500.0481", "250.1")),
        ("velocity = {} m/s", ("500.4476", "500.0481", "0.0000")),
        ("result = {}", ("0.610", "0.612", "0.153")),
        ("Diffusion coefficient = {}", ("2.3e-09", "2.3e-09", "1.1e-09")),
        ("L2 norm = {}", ("3.1e-9", "3.1e-9", "0.0")),
        ("final time = {}", ("0.0005", "0.0005", "0.0002")),
        ("time to failure = {} s", ("0.125", "0.125", "0.025")),
        ("kernel bandwidth = {}", ("0.35", "0.35", "9.99")),
        ("period {} s", ("86.4", "86.4", "43.2")),
        ("charge {}", ("1.6e-19", "1.6e-19", "0.8e-19")),
        ("mean {}", ("0.5", "0.5", "0.6")),
        ("count {}", ("12345678901234", "12345678901234", "12345678901235")),
        ("sum {}", ("2.5", "2.5", "nan")),
        ("darts 4096, pi {}", ("3.1412", "3.1420", "1.5708")),
        ("md5 {}", ("9e107d9d372bb", "9e107d9d372bb", "9e107d9d372bc")),
        ("Verification {}", ("SUCCESSFUL", "SUCCESSFUL", "UNSUCCESSFUL")),
        ("x = 1.5{}", ("", "", "\nwarning: lost particles")),
    ],
)
def test_another_result_is_found(line, values):
    assert judged(*(f"cells 64\n\n{line.format(each)}" for each in values)) == "differs"


@pytest.mark.parametrize(
    "plain",
    [
        ("", ""),
        ("d2q9 done", "d2q9 done"),
        ("n = 100 on 2 threads\ntook 0.51 s", "n = 100 on 2 threads\ntook 0.55 s"),
        ("cells 64\nmean 17.5", "cells 64\nmean 25.1"),
        ("cells 64\nhits = 645", "cells 64\nhits = 512"),
        ("cells 64\nchecksum a1b2c3d4e5", "cells 64\nchecksum f1b2c3d4e5"),
        ("cells 64\nwinner left", "cells 64\nwinner right"),
    ],
)
def test_output_without_a_stable_result_is_no_evidence(plain):
    assert judged(*plain, plain[0]) == "no evidence"


@pytest.mark.parametrize(
    "line", ["Results\nmean = {}", "mean velocity (cm/s) = {}", "mean waiting time = {}"]
)
def test_a_small_result_is_compared_though_other_values_vary_widely(line):
    values = zip(("0.050", "0.050", "0.025"), ("0.027", "0.061", "0.044"), strict=True)
    texts = [f"{line.format(result)}\nprobe = {noise}\n".encode() for result, noise in values]
    *plain, trial = (Output(sha256(each).hexdigest(), each, True, 1.0) for each in texts)
    found = compare(plain, trial)
    assert found.doubt and "0.025" in found.difference


def test_a_printed_thread_count_may_follow_the_process_only():
    runs = [f"Num threads: {count}\ntotal = 5" for count in (2, 2, 1)]
    assert (judged(*runs, threads="1"), judged(*runs)) == ("same", "differs")


@pytest.mark.slow
def test_a_large_text_is_compared_in_the_lines_that_differ():
    table = "0.123456789 0.987654321\n" * 200_000
    plain = [f"took 0.{n}1 s\n{table}2.5" for n in (5, 6)]
    assert judged(*plain, f"took 0.1 s\n{table}2.5") == "same"
    assert judged(*plain, f"took 0.1 s\n{table}2.6") == "differs"


def test_binary_files_may_differ_by_rounding_and_a_time_stamp():
    values = np.linspace(1, 2, 500)

    def record(numbers, stamp=0):
        return np.int32(stamp).tobytes() + numbers.tobytes()

    plain = record(values, 1), record(values, 2)
    assert judged(*plain, record(values * (1 + 1e-15), 3)) == "same"
    assert judged(*plain, record(values + 1e-6 * (values == 2), 3)) == "differs"
    assert judged(*plain, record(values[1:])) == "differs"
    assert judged(plain[0], record(values / 3), plain[0]) == "no evidence"
    counts = np.arange(500, dtype=np.int32)
    assert (
        judged(*[counts.tobytes()] * 2, (counts + (counts == 8)).astype("i4").tobytes())
        == "differs"
    )


def test_only_culprits_are_held_back_and_the_search_is_bounded():
    regions, tried = [Region(name=str(number)) for number in range(30)], set()

    def difference(some):
        tried.add(names := frozenset(each.name for each in some))
        return "it differs" if "7" in names or {"3", "21"} <= names else None

    kept, reasons = bisect(regions, difference)
    assert [r.name for r in regions if id(r) in reasons] == ["7", "21"] and len(kept) == 28
    assert frozenset(each.name for each in kept) in tried
    tried.clear()
    kept, reasons = bisect(regions, lambda some: difference(some) or "it differs")
    assert (kept, len(reasons), len(tried)) == ([], 30, MOST_TRIALS)


def quiet(number):
    return Pair(2 + number / 100, 0.5, 0.5, 0.02)


@pytest.mark.parametrize("disturbed", [Pair(3, 0.5, 0.5, 0.9), Pair(16, 0.5, 0.5, 0)])
def test_disturbed_pairs_are_taken_again_and_the_launch_counts(disturbed):
    found = timed(iter([disturbed, quiet(0), disturbed, quiet(1), quiet(2)]).__next__, 3)
    assert (found.verdict, found.disturbed_pairs, found.seconds_with) == ("gain", 2, [1] * 3)
    assert found.speedup == pytest.approx(geometric_mean([2, 2.01, 2.02]))
    assert found.interval[0] < found.speedup < found.interval[1]


@pytest.mark.parametrize("pattern", ["xxxx", "x.xx.xx.xxx"])
def test_lasting_load_gives_no_verdict_after_a_few_pairs(pattern):
    pairs = iter(Pair(2, 0.5, 0.5, 1.5 * (mark == "x")) for mark in pattern)
    found = timed(pairs.__next__, 7)
    assert (found.verdict, found.speedup, found.interval) == ("none", None, None)
    assert "1.5 CPU(s) busy" in found.reason and not list(pairs)


def test_advice_replaces_only_advice_or_an_empty_file(tmp_path):
    advice = Advice(
        format_version=1,
        platform="p",
        counter_source="s",
        counters=[],
        objective="time",
        regions=[],
    )
    path, link = tmp_path / "a.json", tmp_path / "link.json"
    for content in (b"int main;", b"[1]", b'{"regions": []}', b"\xff\0\1", b"[" * 10**5):
        path.write_bytes(content)
        with pytest.raises(HwsweepError, match="not earlier advice"):
            save(advice, path)
        assert path.read_bytes() == content
    path.write_text("")
    link.symlink_to(path)
    save(advice, link)
    save(advice.model_copy(update={"platform": "q"}), link)
    assert link.is_symlink() and json.loads(path.read_text())["platform"] == "q"
    with pytest.raises(HwsweepError, match="the command uses that file"):
        require_free(link, ["./program", f"--input={path}"])

    # As with --json /dev/stdout > log, which also holds what the program printed.
    path.write_text("printed\n")
    descriptor = os.open(path, os.O_WRONLY)
    save(advice, Path(f"/dev/fd/{descriptor}"))
    os.close(descriptor)
    assert json.loads(path.read_text().removeprefix("printed\n"))["platform"] == "p"
