"""Each model's accuracy after 200 and after 2,000,000 SYNTHETIC signatures of 12 regions."""

import time
from pathlib import Path

import numpy as np

import hwsweep
from benchmarks.common import report

_REGIONS, _COUNTERS = 12, 50


def _signatures(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rates over nine orders of magnitude. One region is a hundred times rarer in a large set."""
    centres = np.random.default_rng(0).normal(0, 0.5, (_REGIONS, _COUNTERS))
    generator, shares = np.random.default_rng(seed), np.ones(_REGIONS)
    shares[0] = 0.01 if count > 100_000 else 1
    regions = generator.choice(_REGIONS, count, p=shares / shares.sum())
    logs = generator.standard_normal((count, _COUNTERS), np.float32) * np.float32(0.25)
    logs += (centres - np.linspace(0, 9, _COUNTERS)).astype(np.float32)[regions]
    return 10**logs, regions


def main(_: Path) -> None:
    rows, truth = _signatures(5000, seed=1)
    seconds = {}
    for count in (200, 20_000, 2_000_000):
        training, model = _signatures(count, seed=2), hwsweep.Ensemble()
        began = time.perf_counter()
        model.fit(*training)
        seconds[count] = time.perf_counter() - began
        for name, votes in model._votes(rows).items():
            report(
                f"{count:,} rows: {name}", np.mean(model.classes_[votes.argmax(axis=1)] == truth)
            )
    ratio = seconds[2_000_000] / seconds[20_000]
    report("time to fit 2,000,000 rows over 20,000", ratio, note=f"({seconds[2_000_000]:.0f} s)")
