"""The minimal job's part for tuning OpenMP's settings."""

import logging
import math
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.minimal.folds import FoldSelections, Predict
from hwsweep.analyses.tuning_set import openmp_sweeps
from hwsweep.dataset.description import read_dataset
from hwsweep.learn.advisors import BestFixed, RegretModel
from hwsweep.learn.subsets import Columns, Selection, TooLittleData
from hwsweep.learn.subsets_tuning import (
    Advise,
    TuningSearch,
    shard_log_regrets,
    small_forest,
    with_columns,
)
from hwsweep.learn.sweeps import Floats, Indices, Sweeps
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER

log = logging.getLogger(__name__)


def for_tuning(
    study: Study, platform: str, groups: CounterGroups
) -> tuple[dict[str, Any], object | None]:
    """Its part of the card, and a regret model trained on the chosen counters."""
    sweeps = openmp_sweeps(study, platform)
    if sweeps is None:
        reason = f"It needs a complete sweep, with counters, outside {VALIDATION_SUITE}/."
        return {"unavailable": reason}, None
    if sweeps.shards["label"].nunique() < 2:
        reason = "One setting is the best everywhere, so no counter is needed to find it."
        return {"unavailable": reason}, None
    dataset = read_dataset(study.layout, platform)
    job = _Tuning(study, sweeps, groups, instructions_among(dataset.counters))
    try:
        log.info("selecting counters for tuning on all %d signatures", len(sweeps))
        final = job.select(np.arange(len(sweeps)))
    except TooLittleData as error:
        return {"unavailable": str(error)}, None
    try:
        if sweeps.shards["fold"].nunique() < 2:
            raise TooLittleData("It holds out a whole family of regions, and there is only one.")
        strict = job.scored(FoldSelections.of(sweeps.each("fold"), job.select))
    except TooLittleData as error:
        strict = {"unavailable": str(error)}
    model = RegretModel(job.seen_through(final.chosen.columns), study.config.seed)
    return groups.describe(job.counters(final.chosen.columns)) | {
        "features": model.features,
        "out_of": job.counter_count,
        "strict": strict,
    }, model


class _Tuning:
    def __init__(
        self, study: Study, sweeps: Sweeps, groups: CounterGroups, instructions: str | None
    ) -> None:
        self._settings, self._seed, self._sweeps = study.config.models, study.config.seed, sweeps
        self._features = list(sweeps.features)
        # The instructions per call are always a feature, so their counter is in every set.
        self._needed = [instructions] if instructions else []
        self._always = tuple(
            column
            for column, name in enumerate(self._features)
            if not name.startswith(COUNTER) or name.removeprefix(COUNTER) in self._needed
        )
        self._pools = groups.pools(self._features, self._needed)
        self.counter_count = len(self._needed) + len(self._features) - len(self._always)

    def counters(self, columns: Columns) -> list[str]:
        return [*self._needed, *(self._features[c].removeprefix(COUNTER) for c in columns)]

    def seen_through(self, columns: Columns) -> Sweeps:
        return with_columns(self._sweeps, [*columns, *self._always])

    def select(self, rows: Indices) -> Selection:
        search = TuningSearch(self._sweeps.only(rows), self._seed, self._always)
        size = self._settings.n_counters
        size = None if size is None else size - len(self._needed)
        return search.select(math.log1p(self._settings.tolerance), size, self._pools)

    def _regrets(self, advise: Advise) -> Predict:
        return lambda columns, split: shard_log_regrets(
            self.seen_through(columns), split, self._seed, advise
        )

    def scored(self, folds: FoldSelections) -> dict[str, Any]:
        small, model = self._regrets(small_forest), self._regrets(_regret_model)
        return {
            "folds": [
                {"held_out": name, "counters": self.counters(each.chosen.columns)}
                for name, each in zip(folds.names, folds.selections, strict=True)
            ],
            "curve": [
                {
                    "counters": size + len(self._needed),
                    "score": _mean_regret(np.concatenate(each)),
                    "by_fold": list(map(_mean_regret, each)),
                }
                for size, each in folds.by_size(small).items()
            ],
            "all_counters": _mean_regret(folds.on_all(small)),
            "regret_model": {
                "all_counters": _mean_regret(folds.on_all(model)),
                "chosen": _mean_regret(folds.on_chosen(model)),
            },
            "best_fixed": _mean_regret(folds.on_all(self._regrets(_best_fixed))),
        }


def _regret_model(training: Sweeps, features: pd.DataFrame, seed: int) -> Indices:
    return RegretModel(training, seed).advise(features).setting


def _best_fixed(training: Sweeps, features: pd.DataFrame, _: int) -> Indices:
    return BestFixed(training).advise(features).setting


def _mean_regret(logs: Floats) -> float:
    return float(np.exp(logs.mean()))
