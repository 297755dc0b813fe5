"""A sweep of a 100 ms program: its wall time over the program's, and its times over hyperfine's."""

import json
import shutil
import subprocess
from pathlib import Path
from statistics import median

from benchmarks.common import report, timed
from testbed.studies import BIN, StudyFolder

# It spins by the clock, so that a noisy machine changes its time little.
SOURCE = r"""
#include <stdio.h>
#include <time.h>
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}
int main(void) {
    long turns = 0;
    for (double began = now(); now() - began < 0.1;) turns++;
    printf("Turns: %ld\nPASSED\n", turns);
}
"""
APPENDING = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    for (int left = atoi(words[1]); left--;) fclose(fopen("log", "a"));
}
"""
ROUNDS, OPENS = 5, 10_000


def sweep(root: Path, program: Path, runs: int) -> tuple[float, list[float]]:
    """`hwsweep run collect` from nothing: its seconds, and those of each run."""
    keys = {
        "command": "./spin {x}",
        "parameters": {"x": list(range(runs // ROUNDS))},
        "metrics": {"turns": r"Turns: (\d+)"},
        "check": "PASSED",
    }
    study = StudyFolder(root).set(regions=[], rounds=ROUNDS, programs={"spin": keys})
    shutil.copy(program, root)
    wall = timed([BIN / "hwsweep", "run", "collect", "-C", root])
    return wall, list(study.rows()["time_s"])


def guard(root: Path) -> None:
    """What the write guard adds to a measured time. Without a scratch folder there is none."""
    keys = {"command": "./append {n}", "parameters": {"n": [0, OPENS]}, "repetitions": 100}
    programs = {"guarded": keys, "plain": keys | {"scratch": False}}
    study = StudyFolder(root).set(regions=[], threads=[1], programs=programs)
    command = ["gcc", "-O2", "-xc", "-", "-o", root / "append"]
    subprocess.run(command, input=APPENDING.encode(), check=True)
    seconds = study.collect().groupby(["region", "param.n"])["time_s"].median()
    added = seconds["guarded/run"] - seconds["plain/run"]
    report("milliseconds that the write guard adds to a process", 1e3 * added[0])
    report("microseconds for each file opened to write", 1e6 * (added[OPENS] - added[0]) / OPENS)
    report(
        "a program that only opens files, over unguarded",
        1 + added[OPENS] / seconds["plain/run", OPENS],
    )


def main(scratch: Path) -> None:
    guard(scratch / "guard")
    program = scratch / "spin"
    subprocess.run(["gcc", "-O2", "-xc", "-", "-o", program], input=SOURCE.encode(), check=True)
    overheads = {}
    for runs in (100, 1000):
        wall, times = sweep(scratch / str(runs), program, runs)
        overheads[runs] = wall - sum(times)
        report(f"{runs} runs, wall time over the program's", wall / sum(times), at_most=1.10)
    each = (overheads[1000] - overheads[100]) / 900
    report("milliseconds for each further run", 1000 * each)
    report("seconds for the start, the probe and the end", overheads[100] - 100 * each)
    if not shutil.which("hyperfine"):
        print("  hyperfine is not installed, so the times are not compared with its own.")
        return
    result = scratch / "hyperfine.json"
    timed(["hyperfine", "--shell=none", "--runs=100", "--export-json", result, program])
    theirs = json.loads(result.read_text())["results"][0]["median"]
    note = f"({1000 * median(times):.2f} ms against {1000 * theirs:.2f} ms)"
    report("percent off hyperfine's median", abs(median(times) / theirs - 1) * 100, 2, note=note)
