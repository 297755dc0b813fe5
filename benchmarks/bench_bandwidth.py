"""Triad's bandwidth under the harness, with PAPI on, over that of a bare C program."""

import subprocess
from pathlib import Path
from statistics import median

from benchmarks.common import SOFTWARE_GROUPS, cores, report
from hwsweep.measure.harness import WAIT_POLICY, environment
from hwsweep.measure.topology import read_topology
from testbed.studies import StudyFolder, on_grid

PAIRS, REPETITIONS = 15, 20


def main(scratch: Path) -> None:
    bare = scratch / "bare"
    source = Path(__file__).with_name("bare_triad.c")
    subprocess.run(["gcc", "-O2", "-fopenmp", source, "-o", bare], check=True)
    for threads in sorted({1, cores()}):
        study = StudyFolder(scratch / str(threads)).set(
            threads=[threads], sizes=["MEMx4"], rounds=1
        )
        study.set(counters="papi", groups=SOFTWARE_GROUPS[:1])
        env = environment(read_topology(), threads, "close", WAIT_POLICY)
        ratios, bandwidths = [], []
        # In turns, so that both meet the same drift.
        for pair in range(PAIRS):
            rows = on_grid(study.set(repetitions=(pair + 1) * REPETITIONS).collect())
            ours = rows["time_s"][rows["repetition"] >= pair * REPETITIONS].median()
            size = rows["working_set_bytes"].iloc[0]
            times = subprocess.check_output([bare, str(size // 24), str(REPETITIONS)], env=env)
            ratios.append(median(map(float, times.split())) / ours)
            bandwidths.append(size / ours / 1e9)
        note = f"(ratio {median(ratios):.3f}; {median(bandwidths):.1f} GB/s)"
        report(f"difference on {threads} thread(s), %", 100 * abs(median(ratios) - 1), 5, note=note)
