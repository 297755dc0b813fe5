"""How often `hwsweep compare` finds a difference between like sweeps, simulated and real."""

import shutil
import time
from itertools import combinations, product
from pathlib import Path

import numpy as np

from benchmarks.common import report
from hwsweep.commands.compare.run import compare_sides
from hwsweep.comparing.result import DRIFT, Compared
from hwsweep.study.config import Cleaning
from testbed.noise import SHAPES, any_verdict, simulated
from testbed.studies import CHECKOUT, DYNAMIC, STATIC, StudyFolder

TRIALS = 300
LEAST_SWEEPS, MOST_SWEEPS, SWEEPING_S = 4, 12, 140
REGIONS = ["stream/triad", "polybench/gemm", "nas/cg-spmv", "custom/collatz"]
# Sizes, and configurations at each.
EXTENTS = ((1, 1), (10, 8))


def simulated_noise(trials: int = TRIALS) -> None:
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        shares = [
            np.mean(
                [any_verdict(simulated(shape, rng, n, *extent, drift=0)) for _ in range(trials)]
            )
            for n, extent in product((2, 3, 5), EXTENTS)
        ]
        note = f"(--drift 0; from {min(shares):.3f} to {max(shares):.3f} by rounds and extent)"
        report(f"{shape}: like pairs with any verdict", np.mean(shares), at_most=0.05, note=note)
        found = [simulated(shape, rng, 5, 1, 8, factor=1.1)[0].verdict for _ in range(trials)]
        report("  a slowdown of 10% is found in 5 rounds", found.count("slower") / trials)


def repeated_sweeps(scratch: Path) -> list[str]:
    folders, began = [], time.monotonic()
    for number in range(MOST_SWEEPS):
        if number >= LEAST_SWEEPS and time.monotonic() - began > SWEEPING_S:
            break
        study = StudyFolder(scratch / str(number)).set(
            regions=REGIONS,
            sizes=["L1x0.5", "L2x2"],
            threads="few",
            openmp=[STATIC, DYNAMIC | {"chunk": 64}],
            repetitions=25,
            rounds=5,
            seed=number,
            cleaning=Cleaning().model_dump(),
        )
        study.collect()
        folders.append(str(study.root))
    return folders


def drift_for_same(compared: Compared) -> float:
    """From its interval without any drift."""
    if compared.verdict == "same":
        return 0
    low, high = np.log(compared.interval)
    return np.expm1(np.sqrt(low * high))


def real_noise(folders: list[str]) -> None:
    pairs, count = list(combinations(folders, 2)), len(folders)
    usual = [compare_sides(*pair).regions for pair in pairs]
    bare = [compare_sides(*pair, drift=0).regions for pair in pairs]
    for drift, found in ((DRIFT, usual), (0, bare)):
        verdicts = [each.verdict != "same" for regions in found for each in regions]
        note = f"({len(pairs)} pairs of {count} sweeps, with {len(verdicts)} regions and sizes)"
        share, target = np.mean(list(map(any_verdict, found))), 0.05 if drift else None
        report(f"real, --drift {100 * drift:g}: pairs with any verdict", share, target, note=note)
        report("  regions and sizes with a verdict", np.mean(verdicts))
    needed = [max(map(drift_for_same, regions), default=0) for regions in bare]
    least = 100 * np.quantile(needed, 0.95)
    report("the --drift at which 95% of pairs have every region same", least)
    ratios = np.abs(np.log([each.ratio for regions in usual for each in regions]))
    report("the median difference between like sweeps, in %", 100 * np.expm1(np.median(ratios)))
    intervals = [each.interval for regions in usual for each in regions if each.interval]
    widths = [np.sqrt(high / low) - 1 for low, high in intervals]
    report("the median interval reaches each way, in %", 100 * np.median(widths))


def within_one_sweep(root: Path) -> None:
    """Of the example application, with a parameter that changes nothing."""
    keys = {
        "build": "gcc -O2 -fopenmp heat.c -lm -o {build}/heat",
        "command": "{build}/heat",
        "env": {"VERSION": "{version}"},
        "sizes": {"small": "300 1000", "large": "1200 40"},
        "parameters": {"version": list(range(MOST_SWEEPS))},
    }
    study = StudyFolder(root).set(
        regions=[], threads="few", rounds=5, cleaning=Cleaning().model_dump(), programs={"a": keys}
    )
    shutil.copy(CHECKOUT / "examples/application/heat.c", root)
    study.collect()
    pairs = list(combinations((f"version={n}" for n in range(MOST_SWEEPS)), 2))
    found = [compare_sides(*pair, root, drift=0).regions for pair in pairs]
    share, note = np.mean(list(map(any_verdict, found))), f"({len(pairs)} pairs)"
    report("real, in one sweep, --drift 0: pairs with any verdict", share, 0.05, note=note)
    verdicts = [each.verdict != "same" for regions in found for each in regions]
    report("  regions and sizes with a verdict", np.mean(verdicts))


def main(scratch: Path) -> None:
    simulated_noise()
    real_noise(repeated_sweeps(scratch))
    within_one_sweep(scratch / "values")
