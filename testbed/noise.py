"""SYNTHETIC sweeps with noise of several shapes, for tests and benchmarks of comparing."""

import numpy as np
import pandas as pd

from hwsweep.comparing.estimates import Estimate, estimates
from hwsweep.comparing.matching import Side
from hwsweep.comparing.result import DRIFT
from hwsweep.comparing.verdicts import judged

# Each gives logarithms, by configuration and round.
SHAPES = {
    "log-normal": lambda rng, c, r: rng.normal(0, 0.03, (c, r)),
    "heavy tails": lambda rng, c, r: 0.03 * rng.standard_t(2, (c, r)),
    "slow spikes": lambda rng, c, r: rng.normal(0, 0.01, (c, r)) + 0.7 * (rng.random((c, r)) < 0.1),
    "shared by a round": lambda rng, c, r: rng.normal(0, 0.01, (c, r)) + rng.normal(0, 0.03, r),
    "unequal": lambda rng, c, r: rng.normal(0, 1, (c, r)) * rng.choice([0.005, 0.1], (c, 1)),
}


def side(times, sizes=1, **columns):
    """From times by configuration and round. Each size has as many configurations."""
    number = np.arange(len(times))
    within = number % (len(times) // sizes)
    table = {
        "size": [f"s{each}" for each in number // (len(times) // sizes)],
        "param.threads": 1 + within % 2,
        "param.block": within // 2,
        "status": "ok",
        "round_times_s": [np.asarray(each, float) for each in times],
    }
    return Side(pd.DataFrame(table | columns))


def compared(a, b, drift=DRIFT):
    found = estimates("synthetic", a, b)
    return judged([each for each in found if isinstance(each, Estimate)], drift)


def simulated(shape, rng, rounds, sizes, configurations, factor=1, drift=DRIFT):
    """One comparison of two sweeps, of which B takes `factor` times as long."""

    def times():
        return np.exp([row for _ in range(sizes) for row in SHAPES[shape](rng, *extent)])

    extent = configurations, rounds
    return compared(side(times(), sizes), side(factor * times(), sizes), drift)


def any_verdict(regions):
    return any(each.verdict != "same" or each.parts for each in regions)
