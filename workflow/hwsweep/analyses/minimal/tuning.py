"""The minimal job's part for tuning OpenMP's settings."""

import logging
import math

import numpy as np
import pandas as pd

from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.job import Job
from hwsweep.analyses.minimal.folds import FoldSelections, Predict
from hwsweep.analyses.minimal.result import CurvePoint, ModelRegrets, TuningScores, TuningSet
from hwsweep.analyses.tuning_set import openmp_sweeps
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.advisors import BestFixed, RegretModel
from hwsweep.learn.subsets.search import Columns, Selection, TooLittleData
from hwsweep.learn.subsets.tuning import (
    Advise,
    TuningSearch,
    shard_log_regrets,
    with_columns,
)
from hwsweep.learn.sweeps import Floats, Indices, Sweeps
from hwsweep.project.study import Study
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER

log = logging.getLogger(__name__)


def for_tuning(job: Job, groups: CounterGroups) -> tuple[TuningSet | Unavailable, object]:
    """Its part of the card, and a regret model trained on the chosen counters."""
    sweeps = openmp_sweeps(job.study, job.platform)
    if isinstance(sweeps, Unavailable):
        return sweeps, None
    if sweeps.shards["label"].nunique() < 2:
        reason = "One setting is the best everywhere, so no counter is needed to find it."
        return Unavailable(reason=reason), None
    search = _Tuning(job.study, sweeps, groups, instructions_among(job.dataset.counters))
    try:
        log.info("selecting counters for tuning on all %d signatures", len(sweeps))
        final = search.select(np.arange(len(sweeps)))
    except TooLittleData as error:
        return Unavailable(reason=str(error)), None
    try:
        if sweeps.shards["fold"].nunique() < 2:
            raise TooLittleData("It holds out a whole family of regions, and there is only one.")
        folds = FoldSelections.of(sweeps.each("fold"), search.select)
        strict: TuningScores | Unavailable = search.scored(folds)
    except TooLittleData as error:
        strict = Unavailable(reason=str(error))
    model = RegretModel(search.seen_through(final.chosen.columns), job.study.config.seed)
    return TuningSet(
        **dict(groups.describe(search.counters(final.chosen.columns))),
        features=model.features,
        out_of=search.counter_count,
        strict=strict,
    ), model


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

    def scored(self, folds: FoldSelections) -> TuningScores:
        log.info("scoring each fold's sets on the family that it held out")
        model = self._regrets(_regret_model)
        all_counters = _mean_regret(folds.on_all(model))
        return TuningScores(
            folds=folds.sets(self.counters),
            curve=[
                CurvePoint(
                    counters=size + len(self._needed),
                    score=_mean_regret(np.concatenate(each)),
                    by_fold=list(map(_mean_regret, each)),
                )
                for size, each in folds.by_size(model).items()
            ],
            curve_model=RegretModel.NAME,
            all_counters=all_counters,
            regret_model=ModelRegrets(
                all_counters=all_counters, chosen=_mean_regret(folds.on_chosen(model))
            ),
            best_fixed=_mean_regret(folds.on_all(self._regrets(_best_fixed))),
        )


def _regret_model(training: Sweeps, features: pd.DataFrame, seed: int) -> Indices:
    return RegretModel(training, seed).advise(features).setting


def _best_fixed(training: Sweeps, features: pd.DataFrame, _: int) -> Indices:
    return BestFixed(training).advise(features).setting


def _mean_regret(logs: Floats) -> float:
    return float(np.exp(logs.mean()))
