"""What a pair of markers costs each thread of a team, and what it records for no work at all."""

import os
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks.common import report, timed
from hwsweep.measure.preload.markers import MARKERS
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.probe import this_node
from hwsweep.study.cpu import CpuPlatform
from testbed.own_programs import built

_CALLS, _ROUNDS = 2_000_000, 5
_EMPTY = f"""#include <hwsweep_markers.h>
int main(void) {{
    _Pragma("omp parallel")
    for (int i = 0; i < {_CALLS}; i++) {{ hwsweep_begin("empty"); hwsweep_end("empty"); }}
}}"""


def main(scratch: Path) -> None:
    node = this_node(CpuPlatform(), scratch / "build")
    program = [built(scratch, _EMPTY, f"-I{MARKERS}")]
    ways = {
        "timed": (node, []),
        "counted by PAPI": (node.counting_with("papi", CpuPlatform()), ["perf::TASK-CLOCK"]),
    }
    for threads in (1, 2):
        base = os.environ | {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "close"}
        alone = median(timed(program, env=base) for _ in range(_ROUNDS))
        report(f"ns a pair on {threads}, without hwsweep", 1e9 * alone / _CALLS)
        for name, (counting, events) in ways.items():
            walls, recorded = [], []
            for _ in range(_ROUNDS):
                recording = Recording(counting, Path(mkdtemp(dir=scratch)), events)
                walls.append(timed(program, env=recording.environment(base)))
                recorded.append(recording.read().marked["empty"].seconds)
            note = f"({1e9 * median(recorded) / _CALLS:.0f} ns of it in the marker's time)"
            report(f"ns a pair on {threads}, {name}", 1e9 * median(walls) / _CALLS, note=note)
