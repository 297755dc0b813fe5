"""What an empty parallel region costs, which every measurement includes."""

from pathlib import Path

from benchmarks.common import cores, report
from testbed.capabilities import why_missing
from testbed.studies import StudyFolder, on_grid

# The empty statement keeps the compiler from removing the region.
SOURCE = """#include "hwsweep.h"
void region_setup(size_t bytes) { (void)bytes; }
void region_reset(void) {}
void region_run(void) {
#pragma omp parallel
    __asm__ volatile("");
}
bool region_check(hw_sample sample) { (void)sample; return true; }
"""


def main(scratch: Path) -> None:
    events = ["perf::TASK-CLOCK"] if why_missing("counter hardware") else ["PAPI_TOT_INS"]
    sources = {"none": {}, "papi": {"events": events}, "simulated": {"simulated_repetitions": 9}}
    for source, keys in sources.items():
        study = StudyFolder(scratch / source).set(
            counters=source, repetitions=1000, rounds=5, **keys
        )
        study.set(regions=[study.add_region("empty")], threads=sorted({1, cores()}))
        (study.root / "regions/empty.c").write_text(SOURCE)
        rows = on_grid(study.collect()).assign(ns=lambda rows: rows["time_s"] * 1e9)
        shown = ["counter.Ir", "counter.Dr", "counter.Dw"]
        if source != "simulated":
            shown = ["ns", *rows.filter(like="counter.").columns]
        for threads, medians in rows.groupby("param.threads")[shown].median().iterrows():
            for name, value in medians.items():
                report(f"{source}, {threads} thread(s): {name.removeprefix('counter.')}", value)
