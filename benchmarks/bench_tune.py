"""`hwsweep tune` against an exhaustive search, on whole programs and on recorded curves.

It builds the example programs with gcc and clang. HWSWEEP_BENCH_PROGRAMS may name a YAML list of
more that are built already, each with `name`, `compiler`, `command`, `held_out`, and `verified`: a
pattern that the output of a right run holds. HWSWEEP_BENCH_ONLY is a pattern for NAME/COMPILER.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from itertools import product
from math import inf
from pathlib import Path
from random import Random
from statistics import geometric_mean, median
from tempfile import mkdtemp
from threading import Timer
from typing import NamedTuple

import pandas as pd
import yaml

from benchmarks.common import report
from hwsweep.advice.applying import local_node, place_of
from hwsweep.advice.document import Advice, read_advice
from hwsweep.advice.tuning.environments import Machine
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.preload.steering import Arm, Steering
from hwsweep.measure.topology import read_topology
from testbed.capabilities import REAL_DATA
from testbed.own_programs import built
from testbed.replayed_tuning import replayed
from testbed.studies import CHECKOUT, hwsweep

_COMPILERS = {"gcc": "gcc", "clang": shutil.which("clang") or "clang-15"}
_EXAMPLES = {"particles": ["300"], "mandelbrot": [], "stars": ["100"]}
_SCHEDULES = [("static", 0), ("static", 1), ("guided", 1), *(("dynamic", n) for n in (1, 8, 64))]
# Every mix of one thread and all is tried for so many of the dearest regions.
_MIXED_REGIONS = 3
_FINALISTS, _FINAL_ROUNDS = 4, 21
_STEERINGS = {
    "1 thread": Steering(1),
    "2 threads": Steering(2),
    "a schedule": Steering(0, None, "guided", 2),
    "2 threads and a schedule": Steering(2, None, "guided", 2),
}
# It prints the nanoseconds of one call. Those depend on where the runtime's data lies within cache
# lines, so each run shifts the heap by another amount.
_EMPTY = """int main(void) {
    void *volatile shift = malloc(1 + 16 * (getpid() * 2654435761u >> 26));
    double began = 0;
    for (int i = -1000; i < 20000; i++) {
        if (!i) began = omp_get_wtime();
        _Pragma("omp parallel") asm("");
    }
    printf("%f", (omp_get_wtime() - began) * 1e9 / 20000);
}"""


class Program(NamedTuple):
    name: str
    compiler: str
    command: list[str]
    verified: str
    held_out: bool = False


class Way(NamedTuple):
    """To run a program."""

    command: Sequence[str]
    env: Mapping[str, str]


def _run(way: Way, folder: Path, limit_s: float = 600) -> tuple[float, str]:
    began = time.perf_counter()
    with subprocess.Popen(
        way.command, env=way.env, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        (watchdog := Timer(limit_s, process.kill)).start()
        printed = process.communicate()[0]
        watchdog.cancel()
    return inf if process.returncode else time.perf_counter() - began, printed.decode()


def _rounds(ways: Mapping[str, Way], folder: Path, rounds: int) -> pd.DataFrame:
    order = Random(0)
    return pd.DataFrame(
        {name: _run(ways[name], folder)[0] for name in order.sample(list(ways), len(ways))}
        for _ in range(rounds)
    )


def _steered(steering: Arm, records: Path | None = None) -> Recording:
    return Recording(local_node(), records, steering=steering, markers=False)


def _environment(variables: Mapping[str, str], steering: Arm) -> dict[str, str]:
    env = {**os.environ, **variables}
    return _steered(steering).environment(env) if steering else env


def steering_cost(scratch: Path) -> None:
    """Against the same team from OMP_NUM_THREADS. A steered count is one below that variable's."""
    for (name, compiler), (what, to) in product(_COMPILERS.items(), _STEERINGS.items()):
        command = [str(built(scratch, _EMPTY, compiler=compiler))]
        recording = _steered({}, Path(mkdtemp(dir=scratch)))
        _run(Way(command, recording.environment(os.environ)), scratch)
        steering = dict.fromkeys(recording.read().regions, to)
        ways = [
            Way(command, _environment({"OMP_NUM_THREADS": str(n), "OMP_PROC_BIND": "close"}, each))
            for n, each in ((to.threads or 2, {}), (to.threads + 1 if to.threads else 2, steering))
        ]
        # Many short pairs, since the time that two cores take to meet wanders.
        pairs = [[float(_run(way, scratch)[1]) for way in ways] for _ in range(201)]
        added = median(steered - bare for bare, steered in pairs)
        note = f"(its own time is {median(bare for bare, _ in pairs):.0f} ns)"
        report(f"steering adds, ns a call: {name}, {what}", added, 100, note=note)


def _all_environments(advice: Advice) -> list[dict[str, str]]:
    has_loops = any("runtime" in region.has for region in advice.regions)
    schedules = [f"{kind},{n}" if n else kind for kind, n in _SCHEDULES] * has_loops
    found = [{"OMP_NUM_THREADS": "1"}]
    here = read_topology().hardware
    for threads, binding, policy, schedule in product(
        range(2, here.cpus + 1),
        (None, "close", "spread"),
        (None, "active", "passive"),
        (None, *schedules),
    ):
        places = binding and ("cores" if threads <= here.cores else "threads")
        values = (str(threads), binding, places, policy, schedule)
        names = ("NUM_THREADS", "PROC_BIND", "PLACES", "WAIT_POLICY", "SCHEDULE")
        if binding != "spread" or threads < here.cores:
            found.append(
                {f"OMP_{n}": value for n, value in zip(names, values, strict=True) if value}
            )
    return found


def _all_steerings(advice: Advice, program: Program, folder: Path, limit_s: float) -> list[Arm]:
    """Each region's best from a sweep, with every mix of settings for the dearest regions.

    A region is left out if its best setting alone makes the result wrong.
    """
    command = program.command
    cpus, regions = read_topology().hardware.cpus, [r for r in advice.regions if r.calls]
    teams = [Steering(threads) for threads in range(1, cpus + 1)]
    loops = [Steering(cpus, None, *each) for each in _SCHEDULES]
    choices = {place_of(r): teams + loops * ("runtime" in r.has) for r in regions}
    seconds = {place: dict.fromkeys(each, inf) for place, each in choices.items()}
    for to in [*dict.fromkeys(to for each in choices.values() for to in each)] * 3:
        recording = _steered(dict.fromkeys(choices, to), Path(mkdtemp(dir=folder)))
        _run(Way(command, recording.environment(os.environ)), folder, 10 * limit_s)
        for place, seen in recording.read().regions.items():
            if to in seconds.get(place, ()):
                seconds[place][to] = min(seconds[place][to], seen.seconds)
    best = {place: min(each, key=each.get) for place, each in seconds.items()}
    for place, to in list(best.items()):
        printed = _run(Way(command, _environment({}, {place: to})), folder, 10 * limit_s)[1]
        if not re.search(program.verified, printed):
            del best[place]
    dearest = list(best)[:_MIXED_REGIONS]
    mixes = product(*(choices[place] for place in dearest))
    return [best | dict(zip(dearest, mix, strict=True)) for mix in mixes]


def exhaustive_best(program: Program, advice: Advice, folder: Path) -> Way:
    """Every setting once, the best twelve again, and the best few often, if they are right."""
    limit_s = 2 * _run(Way(program.command, os.environ), folder)[0]
    bound = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"}
    steerings = _all_steerings(advice, program, folder, limit_s)
    settings = [(variables, {}) for variables in _all_environments(advice)]
    settings += product(({}, bound, bound | {"OMP_WAIT_POLICY": "active"}), steerings)
    alone = dict.fromkeys(map(place_of, advice.regions), Steering(1))
    settings.append(({"OMP_NUM_THREADS": "1"}, alone))
    ways = {str(n): Way(program.command, _environment(*s)) for n, s in enumerate(settings)}
    least: dict[str, float] = {}
    for _ in range(2):
        for name in list(least or ways):
            seconds, printed = _run(ways[name], folder, limit_s)
            if re.search(program.verified, printed):
                least[name] = min(seconds, least.get(name, seconds))
                limit_s = min(limit_s, 2 * seconds)
        least = {name: least[name] for name in sorted(least, key=least.get)[:12]}
    finalists = {name: ways[name] for name in sorted(least, key=least.get)[:_FINALISTS]}
    return ways[_rounds(finalists, folder, 5).median().idxmin()]


def one_program(program: Program, scratch: Path) -> dict[str, object]:
    folder = Path(mkdtemp(dir=scratch))
    options = {"cwd": folder, "stdin": subprocess.DEVNULL}
    done = hwsweep("tune", "--json", "a.json", "--", *program.command, **options)
    assert done.returncode == 0, done.stderr
    advice, cpus = read_advice(folder / "a.json"), read_topology().hardware.cpus
    ways = {
        "plain": Way(program.command, os.environ),
        "tuned": Way([advice.tuning.launcher, *program.command], os.environ),
        "best": exhaustive_best(program, advice, folder),
    }
    counts = {f"on {n}": {"OMP_NUM_THREADS": str(n)} for n in range(1, cpus)}
    ways |= {name: Way(program.command, os.environ | each) for name, each in counts.items()}
    times = _rounds(ways, folder, _FINAL_ROUNDS)
    over = times.rdiv(times.tuned, axis=0).median()
    spent_s = sum(trial.seconds for trial in advice.tuning.trials) + 3 * times.plain.median()
    spent_s += sum(sum(each.values()) for each in advice.tuning.rounds)
    return {
        "program": f"{program.name}/{program.compiler}",
        "held out": program.held_out,
        "plain s": times.plain.median(),
        "choice": advice.tuning.choice,
        "runs": advice.tuning.runs,
        "worth": spent_s / times.plain.median(),
        "over plain": over.plain,
        "over threads": over[["plain", *counts]].max(),
        # The exhaustive search is noisy too, and beating it must not offset another's regret.
        "regret": max(over.best, 1),
        "over best": over.best,
        "plain's regret": max((times.plain / times.best).median(), 1),
        "threads' regret": max(times[["plain", *counts]].div(times.best, axis=0).median().min(), 1),
        "verified": bool(re.search(program.verified, _run(ways["tuned"], folder)[1])),
    }


def _programs(scratch: Path) -> list[Program]:
    found = []
    for (name, words), (kind, compiler) in product(_EXAMPLES.items(), _COMPILERS.items()):
        source = (CHECKOUT / f"examples/programs/{name}.c").read_text()
        command = [str(built(scratch, source, "-lm", compiler=compiler)), *words]
        serial = _run(Way(command, os.environ | {"OMP_NUM_THREADS": "1"}), scratch)[1]
        found.append(Program(name, kind, command, re.escape(serial)))
    if listed := os.environ.get("HWSWEEP_BENCH_PROGRAMS"):
        found += [Program(**each) for each in yaml.safe_load(Path(listed).read_text())]
    wanted = os.environ.get("HWSWEEP_BENCH_ONLY", "")
    return [each for each in found if re.search(wanted, f"{each.name}/{each.compiler}")]


def programs(scratch: Path) -> None:
    rows = []
    for program in _programs(scratch):
        rows.append(one_program(program, scratch))
        print(pd.DataFrame(rows).round(3).to_string(index=False).split("\n")[-1], flush=True)
    table = pd.DataFrame(rows).set_index("program")
    print(table.round(3).to_string())
    for title, part in (("all", table), ("held out", table[table["held out"]])):
        if len(part):
            plain, threads = (geometric_mean(part[f"{k} regret"]) for k in ("plain's", "threads'"))
            note = f"(as it is {plain:.3f}, best OMP_NUM_THREADS {threads:.3f})"
            report(f"mean regret, {title}", geometric_mean(part.regret), 1.05, note=note)
    report("worst regret", table.regret.max(), 1.05, note=table.regret.idxmax())
    slowest = table["over plain"]
    report("worst time over the program's as it is", slowest.max(), 1.02, note=slowest.idxmax())
    for name, ratio in table["over threads"].filter(like="stars/").items():
        report(f"{name}: gain over the best OMP_NUM_THREADS", 1 / ratio, at_least=1.2)
    report("share that pass their own verification", table.verified.mean(), at_least=1)


def launch_cost(scratch: Path) -> None:
    """With a tuning whose launcher steers regions, and so makes every test that it has."""
    folder, source = Path(mkdtemp(dir=scratch)), CHECKOUT / "examples/programs/stars.c"
    # With LEAVE set it ends at once, so that only its start is timed.
    leave = '__attribute__((constructor)) static void leave() { if (getenv("LEAVE")) _exit(0); }\n'
    command = [str(built(scratch, leave + source.read_text(), "-lm"))]
    hwsweep("tune", "--json", "a.json", "--", *command, cwd=folder, stdin=subprocess.DEVNULL)
    tuning, env = read_advice(folder / "a.json").tuning, os.environ | {"LEAVE": "1"}
    assert tuning.choice == "regions"
    ways = {"bare": Way(command, env), "launched": Way([tuning.launcher, *command], env)}
    times = _rounds(ways, folder, 101)
    added_ms = 1e3 * (times.launched - times.bare).median()
    report("the launcher, ms", added_ms, 10)


def recorded_curves() -> None:
    """A replay: each run takes the time that was recorded for its thread count."""
    rows = []
    for path in sorted(REAL_DATA.glob("cores-energy/*/*.csv")):
        seconds = pd.read_csv(path, sep=";").groupby("Cores")["Time[s]"].median()
        cores = int(seconds.index.max())
        machine = Machine(cores, cores, 1, cores, may_bind=False)
        search = replayed(machine, lambda s, m=machine, t=seconds: t[m.threads(s)])
        tried = {machine.threads(each) for each in search.times}
        found = {"tuned": machine.threads(search.sound[0]), "all cores": cores}
        regrets = {name: seconds[count] / seconds.min() for name, count in found.items()}
        rows.append({"curve": f"{path.parent.name}/{path.stem}", "counts": len(tried), **regrets})
    if not rows:
        print("  There are no recorded curves: HWSWEEP_TEST_DATA names no folder with them.")
        return
    table = pd.DataFrame(rows).set_index("curve")
    for name, summary in (("mean", geometric_mean), ("worst", max)):
        note = f"(all cores {summary(table['all cores']):.3f})"
        report(
            f"{name} regret on {len(table)} recorded curves", summary(table.tuned), 1.05, note=note
        )
    report(
        "thread counts tried, at the median",
        median(table.counts),
        note=f"(most {table.counts.max()})",
    )


def main(scratch: Path) -> None:
    recorded_curves()
    steering_cost(scratch)
    launch_cost(scratch)
    programs(scratch)
