"""Tries that the Tuner, random search and OpenTuner need on recorded spaces, and the Tuner's speed.

OpenTuner's runs take a quarter of an hour. They are kept if HWSWEEP_BENCH_CACHE names a folder.
"""

import gzip
import json
import os
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.common import report
from hwsweep import Tuner
from hwsweep.analyses.search import opentuner_search
from hwsweep.analyses.search.replay import (
    SEEDS,
    Needed,
    Recording,
    Search,
    Tries,
    median_needed,
    needed,
    random_search,
    replay,
    tuner_search,
)
from hwsweep.files import digest, file_sha256, read_json, write_json
from testbed.capabilities import REAL_DATA

MOST_TRIES = 600
# From an earlier replay of OpenTuner, which the target was set against. The last is a lower bound.
QUOTED = {"A4000": 102, "MI250X": 58, "W6600": 341, "A100": 600}


def stated_times(name: str) -> pd.DataFrame:
    """The files' own means, where an import would take each configuration's median."""
    content = json.loads(
        gzip.decompress((REAL_DATA / f"tuning-spaces/{name}.json.gz").read_bytes())
    )
    if "results" in content:
        rows = [
            each["configuration"] | {"ms": each["measurements"][0]["value"]}
            for each in content["results"]
        ]
    else:
        rows = [
            {key: each[key] for key in content["tune_params_keys"]} | {"ms": each["time"]}
            for each in content["cache"].values()
        ]
    table = pd.DataFrame(rows)
    table["time_s"] = pd.to_numeric(table.pop("ms"), errors="coerce") / 1000
    return table


def recording(sweep: pd.DataFrame) -> Recording:
    return Recording(sweep.drop(columns="time_s"), sweep["time_s"].to_numpy())


def by_seed(search: Search, space: Recording) -> list[Needed]:
    return [needed(replay(search, space, seed, MOST_TRIES)) for seed in range(SEEDS)]


def tuner(sweeps: dict[str, pd.DataFrame], target: str, sources: list[str]) -> Needed:
    tables = [sweeps[name].assign(platform=name) for name in sources]
    search = partial(tuner_search, history=pd.concat(tables) if tables else None)
    return median_needed(by_seed(search, recording(sweeps[target])))


def opentuner(space: Recording, scratch: Path) -> Needed:
    code = file_sha256(Path(opentuner_search.__file__))
    key = digest([version("opentuner"), code, SEEDS, MOST_TRIES, space.times.tobytes().hex()])
    path = Path(os.environ.get("HWSWEEP_BENCH_CACHE") or scratch) / f"opentuner-{key}.json"
    if not path.exists():
        write_json(path, by_seed(opentuner_search.opentuner_search, space))
    return median_needed([Needed(*run) for run in read_json(path)])


def ratio(name: str, above: list[Needed], below: list[Needed], **target: float) -> None:
    exact = all(each.reached for each in above)
    if all(each.reached for each in below) and (exact or "at_least" in target):
        value = geometric_mean(a.tries / b.tries for a, b in zip(above, below, strict=True))
        report(name, value, **target, note="" if exact else "a lower bound")
    else:
        print(f"  {name}: MISSED, since the Tuner was cut short")


def convolution(scratch: Path) -> None:
    sweeps = {gpu: stated_times(f"convolution/{gpu}") for gpu in QUOTED}
    found: dict[str, dict[str, Needed]] = {}
    for gpu, sweep in sweeps.items():
        found[gpu] = {
            "with history": tuner(sweeps, gpu, [other for other in sweeps if other != gpu]),
            "alone": tuner(sweeps, gpu, []),
            "random": median_needed(by_seed(random_search, recording(sweep))),
            "OpenTuner as quoted": Needed(QUOTED[gpu], QUOTED[gpu] < MOST_TRIES),
        }
        if opentuner_search.is_installed():
            found[gpu]["OpenTuner"] = opentuner(recording(sweep), scratch)
        print(f"  {gpu}:", ", ".join(f"{k} {v}" for k, v in found[gpu].items()), flush=True)
    columns = {name: [each[name] for each in found.values()] for name in found["A100"]}
    for rival in ("OpenTuner", "OpenTuner as quoted"):
        if rival not in columns:
            print("  OpenTuner is not installed: pip install opentuner")
            continue
        ratio(f"{rival} / Tuner with history", columns[rival], columns["with history"], at_least=35)
        ratio(f"{rival} / Tuner alone", columns[rival], columns["alone"], at_least=1)


def misleading_history() -> None:
    faulty = ["RTX_2080_Ti", "RTX_Titan"]
    sweeps = {gpu: stated_times(f"pnpoly/{gpu}") for gpu in ("RTX_3090", *faulty)}
    # The faulty sweeps happen to order the configurations fairly well. These two do not.
    true = sweeps["RTX_3090"]
    shuffled = np.random.default_rng(0).permutation(true["time_s"])
    sweeps |= {"shuffled": true.assign(time_s=shuffled)}
    sweeps |= {"reversed": true.assign(time_s=1 / true["time_s"])}
    alone = tuner(sweeps, "RTX_3090", [])
    cases = {"two faulty sweeps": faulty, "one shuffle": ["shuffled"]}
    for name, sources in (cases | {"reversed times": ["reversed"]}).items():
        misled = tuner(sweeps, "RTX_3090", sources)
        ratio(f"pnpoly, {name} ({misled}) / alone ({alone})", [misled], [alone], at_most=1.5)

    # With history the seed changes little, so one shuffle is in effect a single run.
    def freshly_shuffled(space: Recording, seed: int) -> Tries:
        times = np.random.default_rng(seed).permutation(space.times)
        return tuner_search(space, seed, true.assign(platform="shuffled", time_s=times))

    misled = median_needed(by_seed(freshly_shuffled, recording(true)))
    ratio(f"pnpoly, a shuffle a seed ({misled}) / alone ({alone})", [misled], [alone], at_most=1.5)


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
    if not REAL_DATA.is_dir():
        print("  The replays are skipped: HWSWEEP_TEST_DATA names no folder.")
        return
    convolution(scratch)
    misleading_history()
