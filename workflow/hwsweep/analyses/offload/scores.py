"""How well offloading is foreseen for unseen computations, and where it was measured to pay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from hwsweep.analyses.offload.result import WITH, WITHOUT, Crossing, Decisions, Forecasts
from hwsweep.dataset.statistics import Flags
from hwsweep.learn.offload import OffloadModel
from hwsweep.regions.catalog import family

MODEL, ROOFLINE, INFORMED = "model", "roofline", "roofline, operations known"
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


def scores(predictions: pd.DataFrame, seed: int) -> list[Decisions]:
    table: list[Decisions] = []
    for _, every in predictions.groupby("transfers", sort=False):
        for _, rows in every.groupby("method", sort=False):
            table.append(_forecasts(rows, seed))
        for method, choice in (("always", True), ("never", False)):
            table.append(_decisions(rows.assign(method=method), np.full(len(rows), choice)))
    return table


def _forecasts(rows: pd.DataFrame, seed: int) -> Forecasts:
    decisions = _decisions(rows, (rows["predicted"] > 1).to_numpy())
    return Forecasts(**dict(decisions), **error_factors(rows, seed))


def log_errors(rows: pd.DataFrame) -> pd.Series:
    """Of max(predicted / measured, measured / predicted), by region."""
    return np.log(rows["predicted"] / rows["measured"]).abs().set_axis(rows["region"])


def error_factors(rows: pd.DataFrame, seed: int) -> dict[str, Any]:
    logs = log_errors(rows)
    low, high = factor_interval(logs, seed)
    error, p90_error = np.exp([logs.mean(), logs.quantile(0.9)])
    return {"error": error, "low": low, "high": high, "p90_error": p90_error}


def factor_interval(logs: pd.Series, seed: int) -> tuple[float, float]:
    """Of the factor whose logarithm is their mean. It resamples their regions."""
    # Not `scipy.stats.bootstrap`, which refuses a single computation.
    sums = logs.groupby(level=0).agg(["sum", "size"]).to_numpy()
    drawn = sums[np.random.default_rng(seed).integers(len(sums), size=(_RESAMPLES, len(sums)))]
    low, high = np.quantile(drawn[..., 0].sum(axis=1) / drawn[..., 1].sum(axis=1), [0.025, 0.975])
    return float(np.exp(low)), float(np.exp(high))


def _decisions(rows: pd.DataFrame, offloads: Flags) -> Decisions:
    speedup, cpu_s = rows["measured"].to_numpy(), rows["cpu_s"].to_numpy()
    pays = speedup > 1
    taken, least = np.where(offloads, cpu_s / speedup, cpu_s), cpu_s / np.maximum(speedup, 1)
    return Decisions(
        transfers=rows["transfers"].iloc[0],
        method=rows["method"].iloc[0],
        f1=float(f1_score(pays, offloads)) if pays.any() else None,
        time_over_perfect=float(np.exp(np.log(taken / least).mean())),
        seconds_lost=float((taken - least).sum()),
    )


def answer(predictions: pd.DataFrame, table: list[Decisions]) -> str:
    """The model, only if it is nearer both with and without transfers, and decides no worse."""
    found = {(each.transfers, each.method): each for each in table if isinstance(each, Forecasts)}
    if (WITH, MODEL) not in found or predictions["fold"].nunique() < _FEWEST_FOLDS:
        return ROOFLINE
    pairs = [(found[each, MODEL], found[each, ROOFLINE]) for each in (WITH, WITHOUT)]
    wins = all(
        ours.error < other.error and ours.time_over_perfect <= other.time_over_perfect
        for ours, other in pairs
    )
    return MODEL if wins else ROOFLINE


def break_even(sides: Sequence[int], speedups: Sequence[float]) -> Crossing:
    """Of rising sides."""
    losses = [at for at, speedup in enumerate(speedups) if speedup <= 1]
    last = losses[-1] if losses else -1
    loses_at = int(sides[last]) if losses else None
    wins_from = int(sides[last + 1]) if last + 1 < len(sides) else None
    crossing = None
    if loses_at and wins_from:
        logs = np.log([speedups[last : last + 2], sides[last : last + 2]])
        crossing = round(float(np.exp(np.interp(0, *logs))))
    earlier = [int(sides[at]) for at in range(last) if at not in losses]
    return Crossing(loses_at=loses_at, wins_from=wins_from, side=crossing, also_wins_at=earlier)
