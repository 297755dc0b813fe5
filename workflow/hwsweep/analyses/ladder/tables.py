"""The baseline ladder's tables, from its predictions."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from hwsweep.analyses.ladder.result import Application, CyclesAndTime, Gain, Rung
from hwsweep.analyses.ladder.rungs import Runs
from hwsweep.dataset.statistics import Floats

# Each rung's prediction, and what it needs.
RUNGS = (
    ("median training time", "nothing"),
    ("random forest on the configuration", "metadata"),
    ("t = cycles / peak frequency", "one counter"),
    ("t / one constant η", "one counter"),
    ("t / η from a random forest on counters", "all groups"),
)
# Differences below this are the arithmetic's, and not the rungs'.
_DIGITS = 9


def errors(predicted: pd.DataFrame, time_s: Floats) -> pd.DataFrame:
    ratios = predicted.div(time_s, axis=0)
    return ratios.where(ratios >= 1, 1 / ratios)


def rung_table(error: pd.DataFrame) -> list[Rung]:
    return [
        Rung(
            rung=rung,
            prediction=prediction,
            needs=needs,
            median_error=float(error[rung].median()) if rung in error else None,
            p90_error=float(error[rung].quantile(0.9)) if rung in error else None,
        )
        for rung, (prediction, needs) in enumerate(RUNGS)
    ]


def gain_table(error: pd.DataFrame, applications: pd.Series) -> list[Gain]:
    """Each rung against the nearest lower one that there is."""
    medians = error.median()
    # A rung earns only what it takes off the least error so far, so shares lie in [0, 1].
    earned = -np.log(medians.cummin()).diff().round(_DIGITS)
    by_application = error.groupby(applications.to_numpy()).median()
    table = []
    for before, rung in pairwise(error.columns):
        each, medians_only = (_paired(e[before], e[rung]) for e in (error, by_application))
        table.append(
            Gain(
                rung=int(rung),
                over_rung=int(before),
                gain=medians[before] / medians[rung],
                share=abs(earned[rung] / earned.sum()) if earned.sum() else None,
                better_configurations=each.better,
                worse_configurations=each.worse,
                p_configurations=each.p,
                better_applications=medians_only.better,
                worse_applications=medians_only.worse,
                p_applications=medians_only.p,
            )
        )
    return table


class _Test(NamedTuple):
    better: int
    worse: int
    p: float


def _paired(before: pd.Series, after: pd.Series) -> _Test:
    """Wilcoxon's two-sided signed-rank test, on the errors' logarithms."""
    differences = np.log(before / after).round(_DIGITS)
    unequal = differences[differences != 0].to_numpy()
    p = wilcoxon(unequal).pvalue if len(unequal) > 1 else 1.0
    return _Test(int((unequal > 0).sum()), int((unequal < 0).sum()), p)


def application_table(error: pd.DataFrame, runs: Runs) -> list[Application]:
    table = []
    for name, rows in error.groupby(runs.applications.to_numpy()).indices.items():
        described = cycles_and_time(runs.cycles[rows], runs.time_s[rows], runs.peak_hz)
        table.append(
            Application(
                application=name,
                configurations=len(rows),
                trained_on=bool(runs.trainable[rows[0]]),
                **error.iloc[rows].median().add_prefix("rung_"),
                correlation=described.correlation,
                eta_median=described.eta_median,
            )
        )
    return table


def cycles_and_time(cycles: Floats, time_s: Floats, peak_hz: float | None) -> CyclesAndTime:
    """Pearson's correlation of their logarithms, and eta's quartiles."""
    logs = np.log([cycles, time_s])
    # Two points always lie on a line.
    meaningful = len(cycles) > 2 and np.ptp(logs, axis=1).all()
    q1 = median = q3 = None
    if peak_hz:
        q1, median, q3 = np.quantile(cycles / peak_hz / time_s, [0.25, 0.5, 0.75])
    correlation = np.corrcoef(logs)[0, 1] if meaningful else None
    return CyclesAndTime(correlation=correlation, eta_q1=q1, eta_median=median, eta_q3=q3)
