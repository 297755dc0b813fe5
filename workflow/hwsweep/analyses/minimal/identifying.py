"""The minimal job's part for identification."""

import logging
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.minimal.folds import FoldSelections, Predict
from hwsweep.analyses.minimal.result import STAND_IN, CurvePoint, IdentifyingScores, IdentifyingSet
from hwsweep.analyses.training import UNIT, TrainingSet, ensemble_maker, strict_folds
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.scores import accuracy_interval, scores
from hwsweep.learn.subsets.identifying import IdentifyingSearch, held_out_votes, macro_f1
from hwsweep.learn.subsets.search import Columns, Selection, TooLittleData
from hwsweep.learn.sweeps import Indices
from hwsweep.project.study import Study
from hwsweep.store.schema import COUNTER

log = logging.getLogger(__name__)
_TREES = 50


def for_identification(
    study: Study, platform: str, training: TrainingSet, groups: CounterGroups
) -> tuple[IdentifyingSet | Unavailable, object]:
    """Its part of the card, and an ensemble trained on the chosen counters."""
    configurations = pd.read_parquet(study.layout.dataset(platform) / "configurations.parquet")
    folds, held_out_by = strict_folds(training.rows, configurations)
    job = _Identification(study, training, np.array(folds), groups)
    try:
        log.info("selecting counters on all %d signatures", len(folds))
        final = job.select(np.arange(len(folds)))
    except TooLittleData as error:
        return Unavailable(reason=str(error)), None
    try:
        if len(set(folds)) < 2:
            raise TooLittleData(f"It holds out a whole {held_out_by}, and there is only one.")
        strict: IdentifyingScores | Unavailable = job.scored(FoldSelections.of(folds, job.select))
    except TooLittleData as error:
        strict = Unavailable(reason=str(error))
    features = [training.features[column] for column in (*final.chosen.columns, *job.always)]
    model = job.make().fit(training.rows[features], training.rows["region"].to_numpy(str))
    return IdentifyingSet(
        **dict(groups.describe(job.counters(final.chosen.columns))),
        features=features,
        out_of=len(training.counters),
        held_out_by=held_out_by,
        strict=strict,
    ), model


class _Identification:
    def __init__(
        self, study: Study, training: TrainingSet, folds: np.ndarray, groups: CounterGroups
    ) -> None:
        self.always = tuple(n for n, name in enumerate(training.features) if name == THREADS)
        self.make = ensemble_maker(study)
        self._settings, self._seed = study.config.models, study.config.seed
        self._features, self._folds = training.features, folds
        self._rows = training.rows[training.features].to_numpy(np.float64)
        self._classes = pd.factorize(training.rows["region"])[0]
        self._units = training.rows[UNIT].to_numpy(str)
        self._pools = groups.pools(training.features, [])

    def counters(self, columns: Columns) -> list[str]:
        return [self._features[column].removeprefix(COUNTER) for column in columns]

    def select(self, rows: Indices) -> Selection:
        search = self._search(rows)
        return search.select(self._settings.tolerance, self._settings.n_counters, self._pools)

    def _search(self, rows: Indices) -> IdentifyingSearch:
        """It holds out the largest unit that these rows allow."""
        examples = (self._rows[rows], self._classes[rows])
        for groups in (self._folds, self._units):
            with suppress(TooLittleData):
                return IdentifyingSearch(*examples, groups[rows], self._seed, self.always)
        return IdentifyingSearch(*examples, None, self._seed, self.always)

    def _votes(self, model: object) -> Predict:
        return lambda columns, split: held_out_votes(
            model, self._rows[:, [*columns, *self.always]], self._classes, split
        )

    def scored(self, folds: FoldSelections) -> IdentifyingScores:
        truth, units = self._classes[folds.tested], self._units[folds.tested]
        truths = [self._classes[test] for _, test in folds.splits]
        log.info("scoring each fold's sets on the rows that it held out")
        votes = folds.on_chosen(self._votes(self.make()))
        forest = self._votes(RandomForestClassifier(_TREES, random_state=self._seed))
        return IdentifyingScores(
            folds=folds.sets(self.counters),
            curve=[
                CurvePoint(
                    counters=size,
                    score=macro_f1(truth, np.concatenate(each)),
                    by_fold=list(map(macro_f1, truths, each)),
                )
                for size, each in folds.by_size(forest).items()
            ],
            curve_model=STAND_IN,
            all_counters=macro_f1(truth, folds.on_all(forest)),
            chosen=macro_f1(truth, folds.on_chosen(forest)),
            ensemble=scores(truth, votes),
            accuracy_interval=accuracy_interval(truth, votes.argmax(axis=1), units, self._seed),
        )
