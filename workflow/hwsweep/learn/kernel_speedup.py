"""A kernel's speed-up on a GPU, without transfers, from its run on a CPU.

A table of cases has `cpu_s` and what else that run gave. Only training reads `gpu_s` and `family`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GroupKFold

from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.dataset.statistics import Floats, Indices
from hwsweep.store.schema import BYTES, LAUNCHES, OPERATIONS

CONSTANT, FOREST, ROOFLINE, BLEND = "constant", "plain forest", "roofline", "roofline and forest"
_INNER_FOLDS = 5


def family_folds(cases: pd.DataFrame, most: int) -> Iterator[tuple[Indices, Indices]]:
    """The rows to train on and those held out. A single family gives none."""
    if (count := min(cases["family"].nunique(), most)) > 1:
        yield from GroupKFold(count).split(cases, groups=cases["family"])


class FittedRoofline:
    """The GPU's time as a cost for each byte, operation and launch."""

    def __init__(self, cases: pd.DataFrame, work: Sequence[str]) -> None:
        self._work = list(work)
        shares = self._amounts(cases) / cases[["gpu_s"]].to_numpy()
        # The search starts where each cost explains an equal part of a typical kernel's time.
        typical = [np.median(each[each > 0]) if each.any() else np.inf for each in shares.T]
        start = 1 / np.array(typical) / len(typical)
        fit = least_squares(
            lambda logs: np.log(shares @ (start * np.exp(logs))),
            np.zeros(len(start)),
            bounds=(-20, 20),
            # Nearly the absolute error, so that a kernel far from any roof cannot set the costs.
            loss="soft_l1",
            f_scale=0.1,
        )
        self._costs = start * np.exp(fit.x)

    def gpu_s(self, cases: pd.DataFrame) -> Floats:
        return np.asarray(self._amounts(cases) @ self._costs, float)

    def _amounts(self, cases: pd.DataFrame) -> Floats:
        launches = cases[LAUNCHES].clip(lower=1) if LAUNCHES in self._work else np.ones(len(cases))
        return np.column_stack([launches, *(cases[n] for n in self._work if n != LAUNCHES)])


class Estimates:
    """Every method, fitted to the same cases."""

    def __init__(
        self, cases: pd.DataFrame, counters: Sequence[str], work: Sequence[str], seed: int
    ) -> None:
        self._counters, self._work = list(counters), list(work)
        logs = np.log(cases["cpu_s"] / cases["gpu_s"])
        self._constant = float(logs.mean())
        self._forest = RandomForestRegressor(random_state=seed).fit(self._features(cases), logs)
        self._roofline = FittedRoofline(cases, work) if {BYTES, OPERATIONS} & {*work} else None

    def speedups(self, cases: pd.DataFrame) -> dict[str, Floats]:
        """By method. The first is the one to take where nothing shows which is best."""
        found = {
            FOREST: np.exp(self._forest.predict(self._features(cases))),
            CONSTANT: np.full(len(cases), np.exp(self._constant)),
        }
        if not self._roofline:
            return found
        roofline = cases["cpu_s"].to_numpy() / self._roofline.gpu_s(cases)
        # They err apart: the roofline knows only the work, and the forest how the CPU fared.
        return {BLEND: np.sqrt(roofline * found[FOREST]), ROOFLINE: roofline} | found

    def _features(self, cases: pd.DataFrame) -> Floats:
        """Never the kernel's name or size. The forest copes with gaps."""
        known = cases.reindex(columns=[*self._counters, THREADS, INSTRUCTIONS, *self._work])
        # Trees tell values apart only to 1e-7, and a short time is less.
        return np.column_stack([known.astype(float), np.log(cases["cpu_s"])])


class KernelSpeedupModel:
    """It answers by the method that does best on its own training families, each held out."""

    def __init__(
        self, cases: pd.DataFrame, counters: Sequence[str], work: Sequence[str], seed: int
    ) -> None:
        self.estimates, self.work = Estimates(cases, counters, work, seed), list(work)
        self.cpu_s = float(cases["cpu_s"].min()), float(cases["cpu_s"].max())
        self.threads = set(cases[THREADS].dropna())
        errors = dict.fromkeys(self.estimates.speedups(cases[:1]), 0.0)
        for training, held in family_folds(cases, _INNER_FOLDS):
            rows, inner = cases.iloc[held], Estimates(cases.iloc[training], counters, work, seed)
            for method, speedups in inner.speedups(rows).items():
                errors[method] += np.log(speedups * rows["gpu_s"] / rows["cpu_s"]).abs().sum()
        self.method = min(errors, key=errors.__getitem__)

    def speedups(self, cases: pd.DataFrame) -> Floats:
        return self.estimates.speedups(cases)[self.method]
