"""What preloading costs a region, and the advice's regret on three programs outside the regions.

The model is the demo's. HWSWEEP_BENCH_STUDY may name a finished study instead, to save training it.
"""

import os
import subprocess
import time
from itertools import product
from pathlib import Path
from random import Random
from statistics import geometric_mean, median
from tempfile import mkdtemp

import pandas as pd

from benchmarks.common import report
from hwsweep.advice.document import Advice, read_advice
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.preload.steering import Place, Steering
from hwsweep.measure.probe import Node, this_node
from hwsweep.project.study import open_study
from hwsweep.study.cpu import CpuPlatform
from testbed.own_programs import built, example
from testbed.studies import BIN, hwsweep

_CALLS, _ROUNDS = 500_000, 9
_EMPTY = f'int main(void) {{ for (int i = 0; i < {_CALLS}; i++) _Pragma("omp parallel") asm(""); }}'


def _seconds(command: list[str], env: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def interception(scratch: Path, node: Node) -> None:
    program, papi = [str(built(scratch, _EMPTY))], node.counting_with("papi", CpuPlatform())
    for threads in (1, 2):
        base = os.environ | {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "close"}
        folder = Path(mkdtemp(dir=scratch))
        envs = {
            "bare": base,
            "timed": Recording(node, folder).environment(base),
            "counted by PAPI": Recording(papi, folder, ["perf::TASK-CLOCK"]).environment(base),
        }
        trials = pd.DataFrame(
            {k: _seconds(program, e) for k, e in envs.items()} for _ in range(_ROUNDS)
        )
        for name in list(envs)[1:]:
            bare, added = (
                1e9 * s.median() / _CALLS for s in (trials["bare"], trials[name] - trials["bare"])
            )
            note = f"({added:.0f} ns more than its own {bare:.0f} ns)"
            report(
                f"an empty region on {threads}, {name}",
                median(trials[name] / trials["bare"]),
                note=note,
            )


def full_sweep(scratch: Path, node: Node, advice: Advice, settings: list[Steering]) -> pd.DataFrame:
    """Each region's median seconds under each setting, and as the program is. Schedules reach
    only runtime loops, so this is all that can be had without an edit."""
    names = {Place(r.module, r.module_bytes, r.offset): r.name for r in advice.regions}
    runs, rows = [*settings, None] * _ROUNDS, []
    Random(0).shuffle(runs)
    for setting in runs:
        steering = dict.fromkeys(names, setting) if setting else {}
        recording = Recording(node, Path(mkdtemp(dir=scratch)), steering=steering)
        bound = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"} if setting else {}
        _seconds(advice.command, recording.environment(os.environ | bound))
        seconds = {names[place]: seen.seconds for place, seen in recording.read().regions.items()}
        rows.append({**(setting or Steering(0, "", ""))._asdict(), **seconds})
    return pd.DataFrame(rows).groupby(list(Steering._fields)).median()


def regrets(scratch: Path, node: Node, study: Path) -> None:
    platform = next(iter(open_study(study).config.platforms.values()))
    swept = [(each.affinity, each.schedule, each.chunk) for each in platform.openmp]
    swept += [(affinity, "dynamic", 1) for affinity in ("close", "spread")]
    counts = range(1, min(node.hardware.cores, 8) + 1)
    settings = [Steering(threads, *each) for threads, each in product(counts, swept)]
    found = {"advice": [], "as it is": []}
    for name in ("particles", "mandelbrot", "waves"):
        saved = scratch / f"{name}.json"
        words = ("--json", saved, "--verify", "--runs", 15, "--", example(scratch, name))
        done = hwsweep("advise", "-C", study, *words, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr
        advice = read_advice(saved)
        if (timing := advice.verification).speedup:
            low, high = timing.interval
            note = (
                f"({low:.2f} to {high:.2f}, with {median(timing.launch_seconds):.2f} s to launch)"
            )
            report(f"{name}: verified speed-up", timing.speedup, note=note)
        else:
            print(f"{name}: no verified speed-up, since {timing.reason}")
        times = full_sweep(scratch, node, advice, settings)
        for region in advice.regions:
            to, seconds = region.applied, times[region.name]
            # One that is left as it is has libgomp's default.
            schedule = (to.schedule, to.chunk) if to.schedule else ("dynamic", 1)
            if "runtime" not in region.has:
                # Its schedule is its own under all of them, so they are repetitions.
                seconds = seconds.groupby(["threads", "affinity"]).transform("median")
            best = seconds.drop(0).min()
            found["advice"].append(seconds[to.threads, to.affinity, *schedule] / best)
            found["as it is"].append(seconds[0].item() / best)
            note = f"({region.clauses}; {found['as it is'][-1]:.2f} as it is)"
            report(f"  regret in {region.name}", found["advice"][-1], note=note)
    for name, each in found.items():
        report(f"mean regret, {name}", geometric_mean(each))


def main(scratch: Path) -> None:
    node = this_node(CpuPlatform(), scratch / "build")
    interception(scratch, node)
    study = Path(os.environ.get("HWSWEEP_BENCH_STUDY") or scratch / "study")
    if not study.exists():
        hwsweep("init", study)
        subprocess.run(
            [BIN / "hwsweep", "run", "-C", study, "models"], check=True, capture_output=True
        )
    regrets(scratch, node, study)
