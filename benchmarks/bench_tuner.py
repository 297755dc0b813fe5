"""Tries that the Tuner and its rivals need on recorded spaces, and the Tuner's speed.

The rivals come with the extras `opentuner` and `bench`. Their runs take about an hour, and are kept
if HWSWEEP_BENCH_CACHE names a folder.
"""

import os
import time
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.common import report
from benchmarks.recorded_spaces import KTT, core_sweeps, history_of, recorded_spaces
from benchmarks.tuner_rivals import median_tries, rival_tries, rivals
from hwsweep import Tuner
from hwsweep.analyses.search.replay import (
    Needed,
    Recording,
    Search,
    Tries,
    random_search,
    replay,
    sorted_search,
    tuner_search,
)
from hwsweep.learn.covering import covering_order
from testbed.capabilities import REAL_DATA
from testbed.synthetic_openmp import synthetic_sweeps

MOST_TRIES, SHUFFLES, BATCH = 600, 41, 8
# The released Tuner's geometric mean with history: 63, 1, 1 and 6 tries.
CONVOLUTION_BEFORE = 4.41
Spaces = dict[str, pd.DataFrame]


def recording(sweep: pd.DataFrame) -> Recording:
    return Recording(sweep.drop(columns="time_s"), sweep["time_s"].to_numpy())


def tries_by_search(name: str, spaces: Spaces, cache: Path) -> dict[str, Needed]:
    space, history = recording(spaces[name]), history_of(name, spaces)
    ours = {
        "with history": partial(tuner_search, history=history),
        "sorted": sorted_search(space, history),
        "alone": tuner_search,
        "random": random_search,
    }
    found = {label: median_tries(search, space, MOST_TRIES) for label, search in ours.items()}
    return found | {
        each: rival_tries(each, space, MOST_TRIES, cache) for each in rivals(MOST_TRIES)
    }


def recorded(spaces: Spaces, cache: Path) -> None:
    found = {}
    for name in spaces:
        found[name] = tries_by_search(name, spaces, cache)
        print(f"  {name}:", ", ".join(f"{k} {v}" for k, v in found[name].items()), flush=True)
    table = pd.DataFrame({name: pd.Series(each) for name, each in found.items()}).T
    if not table[["with history", "alone"]].map(lambda each: each.reached).all(axis=None):
        print("  MISSED: the Tuner was cut short, so the ratios below flatter it.")
    # A search that was cut short counts as the cap, so that its figure is a lower bound.
    logs = np.log(table.map(lambda each: each.tries))
    for kernel, at_most in (("gemm/", 5), ("convolution/", CONVOLUTION_BEFORE)):
        mean = logs.loc[logs.index.str.startswith(kernel), "with history"].mean()
        report(f"{kernel}*: tries with history", np.exp(mean), at_most)
    blind = logs.index.isin(KTT)
    for title, rows in (("all", logs), ("design", logs[~blind]), ("blind", logs[blind])):
        _compared(f"{title} ({len(rows)})", rows)


def _compared(title: str, logs: pd.DataFrame) -> None:
    means = np.exp(logs.mean())
    print(f"  {title}:", ", ".join(f"{name} {mean:.3g}" for name, mean in means.items()))
    report(f"{title}: sorted / with history", means["sorted"] / means["with history"], at_least=1)
    for rival in ("OpenTuner", "Optuna", "Kernel Tuner"):
        if (own := means[means.index.str.startswith(rival)]).empty:
            print(f"  {rival} is not installed.")
            continue
        if rival == "OpenTuner":
            ratio = own.min() / means["with history"]
            report(f"{title}: {rival} / with history", ratio, at_least=15)
        report(f"{title}: {own.idxmin()} / alone", own.min() / means["alone"], at_least=1)
        if len(own) > 1:
            each_best = np.exp(logs[own.index].min(axis=1).mean())
            report(f"{title}: each space's best strategy / alone", each_best / means["alone"])


def _mean_tries(search: Search, space: Recording) -> float:
    return geometric_mean(len(replay(search, space, seed, MOST_TRIES)) for seed in range(SHUFFLES))


def misleading_history(name: str, space: Recording) -> None:
    def shuffled(space: Recording, seed: int, platforms: int) -> Tries:
        generator = np.random.default_rng([seed, platforms])
        history = pd.concat(
            space.candidates.assign(platform=each, time_s=generator.permutation(space.times))
            for each in range(platforms)
        )
        return tuner_search(space, seed, history)

    reverse = space.candidates.assign(platform="reversed", time_s=1 / space.times)
    alone = _mean_tries(tuner_search, space)
    for title, search in {
        "one shuffled sweep": partial(shuffled, platforms=1),
        "three shuffled sweeps": partial(shuffled, platforms=3),
        "reversed times": partial(tuner_search, history=reverse),
    }.items():
        report(f"{name}, {title} / alone ({alone:.0f})", _mean_tries(search, space) / alone, 1.5)


def batches(spaces: Iterable[Recording]) -> None:
    in_batches = partial(tuner_search, batch=BATCH)
    ratios = [
        median_tries(in_batches, each, MOST_TRIES).tries
        / median_tries(tuner_search, each, MOST_TRIES).tries
        for each in spaces
    ]
    report(f"tries alone, {BATCH} at a time over one at a time", geometric_mean(ratios))


def other_programs(title: str, machines: Iterable[pd.DataFrame], targets: dict[int, float]) -> None:
    """Each machine's sweeps have `program`, `platform` and the same configurations in one order."""
    regrets: dict[str, list[np.ndarray]] = {"Tuner": [], "sorted": [], "greedy cover": []}
    for sweeps in machines:
        for _, sweep in sweeps.groupby("platform"):
            space = recording(sweep.drop(columns=["program", "platform"]))
            history = sweeps[sweeps["program"] != sweep["program"].iloc[0]]
            logs = np.log(history["time_s"].to_numpy().reshape(-1, len(sweep)))
            for name, tries in {
                "Tuner": tuner_search(space, 0, history),
                "sorted": sorted_search(space, history)(space, 0),
                "greedy cover": space.times[covering_order(logs - logs.min(axis=1)[:, None], 20)],
            }.items():
                regrets[name].append(np.minimum.accumulate([*islice(tries, 20)]) / space.best)
    for name, each in regrets.items():
        for runs in (1, 3, 5, 20):
            mean = geometric_mean(curve[:runs][-1] for curve in each)
            at_most = targets.get(runs) if name == "Tuner" else None
            report(f"{title}, {name}: regret after {runs}", mean, at_most)


def speed(count: int, results: int, at_most: float | None) -> None:
    """On a SYNTHETIC space of 17 parameters, with six platforms as history."""
    generator = np.random.default_rng(0)
    candidates = pd.DataFrame(2 ** generator.integers(5, size=(count, 17))).add_prefix("p")
    times = np.exp(np.sin(np.log(candidates)) @ generator.normal(0.3, 0.2, size=(17, 7)))
    history = pd.concat(candidates.assign(platform=n, time_s=times[n]) for n in range(1, 7))
    time_of = dict(zip(candidates.itertuples(index=False, name=None), times[0], strict=True))
    began = time.perf_counter()
    searcher = Tuner(candidates, history)
    report(f"{count:,} candidates: seconds to set up", time.perf_counter() - began)
    asks, tells = [], []
    for _ in range(results):
        began = time.perf_counter()
        configuration = searcher.ask()
        asked = time.perf_counter()
        searcher.tell(configuration, time_of[tuple(configuration.values())])
        asks.append(1000 * (asked - began))
        tells.append(1000 * (time.perf_counter() - asked))
    for name, each in (("ask", asks), ("tell", tells)):
        note = f"median {np.median(each):.2g}"
        report(f"  ms for the slowest {name}() of {results}", max(each), at_most, note=note)


def main(scratch: Path) -> None:
    speed(10_000, 600, at_most=50)
    speed(300_000, 300, at_most=None)
    # These seeds played no part in the design.
    synthetic = (synthetic_sweeps(6, seed) for seed in range(100, 110))
    other_programs("SYNTHETIC OpenMP", synthetic, {5: 1.05, 20: 1.02})
    if not REAL_DATA.is_dir():
        print("  The replays are skipped: HWSWEEP_TEST_DATA names no folder.")
        return
    other_programs("Pi by cores", map(core_sweeps, ("amd", "arm", "xeon")), {})
    spaces = recorded_spaces()
    recorded(spaces, Path(os.environ.get("HWSWEEP_BENCH_CACHE") or scratch))
    for name in ("convolution/A4000", "gemm/RTX_3090", "pnpoly/RTX_3090"):
        misleading_history(name, recording(spaces[name]))
    batches(map(recording, spaces.values()))
