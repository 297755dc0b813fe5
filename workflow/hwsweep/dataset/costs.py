"""An objective's values as costs above 0, whose ratios the Tuner, regrets and "within 5%" go by."""

import numpy as np

from hwsweep.dataset.statistics import Floats
from hwsweep.study.objectives import Objective


def positive_costs(objective: Objective, values: Floats) -> Floats:
    """Of one sweep's configurations. The least is the best, and NaN stays NaN.

    Ratios say nothing of values that reach 0 or below. Those cost from 1 at the best to 2 at the
    worst, so that "within 5%" is within 5% of their range.
    """
    if not (values <= 0).any():
        return 1 / values if objective.is_max else values
    excess = np.nanmax(values) - values if objective.is_max else values - np.nanmin(values)
    return np.asarray(1 + excess / (np.nanmax(excess) or 1))
