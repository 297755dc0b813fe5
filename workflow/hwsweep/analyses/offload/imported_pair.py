"""What a GPU gains over a CPU where one of the two is imported: kernels' speed-ups alone."""

import pandas as pd

from hwsweep.analyses.job import Job
from hwsweep.analyses.offload.imported_cases import imported_cases
from hwsweep.analyses.offload.result import KernelGains, KernelPrediction, KernelScore, KernelTimes
from hwsweep.analyses.offload.scores import MODEL, error_factors, factor_interval, log_errors
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.kernel_speedup import BLEND, FOREST, KernelSpeedupModel, family_folds
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER, WORK

_FOLDS = 10


def imported_pair(host: Job, gpu: str) -> tuple[KernelGains | Unavailable, object, list[str]]:
    """With its model, and the shards that lack a partner."""
    seed, counters = host.study.config.seed, host.dataset.usable_counters
    features = [COUNTER + name for name in counters]
    cases, unpaired = imported_cases(host.study, host.platform, gpu, features)
    if cases.empty:
        reason = (
            f"No region has times for the same problem on both {host.platform} and {gpu}. Its "
            "name and size must be the same, and its dimensions, bytes and operations where both "
            "give them."
        )
        return Unavailable(reason=reason), None, unpaired
    work = [name for name in WORK if cases[name].notna().all()]
    predictions, chosen = held_out(cases, features, work, seed)
    by_method = dict(list(predictions.groupby("method", sort=False))) if chosen else {}
    model = KernelSpeedupModel(cases, features, work, seed)
    measured = cases.rename(columns={THREADS: "threads"})[list(KernelTimes.model_fields)]
    measured = measured.round({"threads": 0}).astype(object).where(measured.notna(), None)
    gains = KernelGains(
        counters=counters if model.method in (FOREST, BLEND) else [],
        instructions=instructions_among(host.dataset.counters),
        references=host.dataset.references,
        no_verdict=_no_verdict(cases, gpu),
        work=work,
        answer=model.method,
        chosen=chosen,
        scores=[
            KernelScore(method=m, **error_factors(rows, seed)) for m, rows in by_method.items()
        ],
        over_forest=_over_forest(by_method, seed) if chosen else None,
        measured=[KernelTimes(**row) for row in measured.to_dict("records")],
        predictions=[KernelPrediction(**row) for row in predictions.to_dict("records")],
    )
    return gains, model, unpaired


def held_out(
    cases: pd.DataFrame, counters: list[str], work: list[str], seed: int
) -> tuple[pd.DataFrame, list[str]]:
    """Each method's speed-ups for the families that it never saw, and each fold's choice."""
    found, chosen = [], []
    for training, held in family_folds(cases, _FOLDS):
        model, rows = (
            KernelSpeedupModel(cases.iloc[training], counters, work, seed),
            cases.iloc[held],
        )
        speedups = model.estimates.speedups(rows)
        named = rows[["region", "size", "family"]].assign(measured=rows["cpu_s"] / rows["gpu_s"])
        for method, predicted in ({MODEL: speedups[model.method]} | speedups).items():
            found.append(named.assign(method=method, predicted=predicted))
        chosen.append(model.method)
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame(), chosen


def _over_forest(by_method: dict[str, pd.DataFrame], seed: int) -> tuple[float, float]:
    differences = log_errors(by_method[MODEL]) - log_errors(by_method[FOREST]).to_numpy()
    return factor_interval(differences, seed)


def _no_verdict(cases: pd.DataFrame, gpu: str) -> str:
    cause = f"{gpu} has no transfer times, and moving the data may cost more than a kernel gains."
    if cases["transfer_s"].notna().any():
        cause = (
            f"{gpu} has transfer times, but a run on the CPU does not show what an unseen kernel "
            "would have to move."
        )
    return f"No verdict on whether to offload is given or scored: {cause}"
