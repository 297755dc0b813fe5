"""How well offloading is foreseen for unseen computations, and where it was measured to pay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from hwsweep.dataset.statistics import Flags
from hwsweep.learn.offload import OffloadModel
from hwsweep.regions.catalog import family

MODEL, ROOFLINE, INFORMED = "model", "roofline", "roofline, operations known"
WITH, WITHOUT = "with transfers", "without transfers"
# With fewer, a model that wins may as well have been lucky.
_FEWEST_FOLDS = 3
_RESAMPLES = 1000


def folds_of(cases: pd.DataFrame) -> tuple[pd.Series, str]:
    """Each case's fold, and what a fold holds whole."""
    families = cases["region"].map(family)
    return (families, "family") if families.nunique() > 1 else (cases["region"], "computation")


def held_out(cases: pd.DataFrame, counters: Sequence[str], seed: int) -> pd.DataFrame:
    """Each method's speed-ups over the CPU's fastest run. The ceilings are held out too."""
    folds, found = folds_of(cases)[0], []
    for (fold, precision), rows in cases[cases["is_fastest"]].groupby([folds, "precision"]):
        training = cases[(folds != fold) & (cases["precision"] == precision)]
        if training.empty:
            continue
        model = OffloadModel(training, counters, seed)
        roofline = model.roofline
        estimates = {MODEL: model.gpu_s(rows)} if counters else {}
        estimates[ROOFLINE] = roofline.gpu_s(rows)
        estimates[INFORMED] = roofline.gpu_s(rows, rows["operations"])
        for transfers, share in ((WITH, 1), (WITHOUT, 0)):
            for method, seconds in estimates.items():
                found.append(
                    rows[["region", "size", "cpu_s"]].assign(
                        fold=fold,
                        transfers=transfers,
                        method=method,
                        measured=rows["cpu_s"] / (rows["gpu_s"] + share * rows["transfer_s"]),
                        predicted=rows["cpu_s"] / (seconds + share * roofline.transfer_s(rows)),
                    )
                )
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame()


def scores(predictions: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    table = []
    for transfers, every in predictions.groupby("transfers", sort=False):
        for method, rows in every.groupby("method", sort=False):
            decided = _decision(rows, (rows["predicted"] > 1).to_numpy())
            table.append({"transfers": transfers, "method": method} | _error(rows, seed) | decided)
        for method, choice in (("always", True), ("never", False)):
            decided = _decision(rows, np.full(len(rows), choice))
            table.append({"transfers": transfers, "method": method} | decided)
    return table


def _error(rows: pd.DataFrame, seed: int) -> dict[str, float]:
    """Of max(predicted / measured, measured / predicted). The interval resamples computations."""
    # Not `scipy.stats.bootstrap`, which refuses a single computation.
    logs = np.log(rows["predicted"] / rows["measured"]).abs()
    sums = logs.groupby(rows["region"]).agg(["sum", "size"]).to_numpy()
    drawn = sums[np.random.default_rng(seed).integers(len(sums), size=(_RESAMPLES, len(sums)))]
    low, high = np.quantile(drawn[..., 0].sum(axis=1) / drawn[..., 1].sum(axis=1), [0.025, 0.975])
    found = {"error": logs.mean(), "low": low, "high": high, "p90_error": logs.quantile(0.9)}
    return {name: float(np.exp(value)) for name, value in found.items()}


def _decision(rows: pd.DataFrame, offloads: Flags) -> dict[str, float | None]:
    speedup, cpu_s = rows["measured"].to_numpy(), rows["cpu_s"].to_numpy()
    pays = speedup > 1
    taken, least = np.where(offloads, cpu_s / speedup, cpu_s), cpu_s / np.maximum(speedup, 1)
    return {
        "f1": float(f1_score(pays, offloads)) if pays.any() else None,
        "time_over_perfect": float(np.exp(np.log(taken / least).mean())),
        "seconds_lost": float((taken - least).sum()),
    }


def answer(predictions: pd.DataFrame, table: list[dict[str, Any]]) -> str:
    """The model, only if it is nearer both with and without transfers, and decides no worse."""
    found = {(each["transfers"], each["method"]): each for each in table}
    if (WITH, MODEL) not in found or predictions["fold"].nunique() < _FEWEST_FOLDS:
        return ROOFLINE
    pairs = [(found[each, MODEL], found[each, ROOFLINE]) for each in (WITH, WITHOUT)]
    wins = all(
        ours["error"] < other["error"] and ours["time_over_perfect"] <= other["time_over_perfect"]
        for ours, other in pairs
    )
    return MODEL if wins else ROOFLINE


def break_even(sides: Sequence[int], speedups: Sequence[float]) -> dict[str, Any]:
    """Of rising sides: the last at which the CPU wins, the next, and where they cross in between.

    The GPU has to win at every larger side, since one win among losses is no break-even.
    `also_wins_at` has such sides."""
    losses = [at for at, speedup in enumerate(speedups) if speedup <= 1]
    last = losses[-1] if losses else -1
    loses_at = int(sides[last]) if losses else None
    wins_from = int(sides[last + 1]) if last + 1 < len(sides) else None
    crossing = None
    if loses_at and wins_from:
        logs = np.log([speedups[last : last + 2], sides[last : last + 2]])
        crossing = round(float(np.exp(np.interp(0, *logs))))
    earlier = [int(sides[at]) for at in range(last) if at not in losses]
    return {"loses_at": loses_at, "wins_from": wins_from, "side": crossing, "also_wins_at": earlier}
