"""One identify job: train and score a platform's ensemble for region identification."""

import logging

import numpy as np
import pandas as pd

from hwsweep.analyses.checkpoints import with_model
from hwsweep.analyses.identify.result import Identification, Identified, Protocols
from hwsweep.analyses.job import Job
from hwsweep.analyses.training import UNIT, TrainingSet, ensemble_maker, strict_folds, training_set
from hwsweep.dataset.description import Dataset
from hwsweep.dataset.records import Unavailable
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.schema import COUNTER

log = logging.getLogger(__name__)


def identify(job: Job) -> Identification:
    training = training_set(job.study, job.platform, job.dataset.usable_counters)
    reason = _objection(job.dataset, training)
    outcome, model = (Unavailable(reason=reason), None) if reason else _train(job, training)
    card = Identification(
        **dict(job.heading),
        counters=training.counters,
        features=training.features,
        left_out=training.left_out,
        outcome=outcome,
    )
    return with_model(job.folder, card, model)


def _objection(dataset: Dataset, training: TrainingSet) -> str | None:
    if not any(dataset.quality.rows.values()):
        return "Nothing is stored yet."
    if not dataset.usable_counters:
        fix = "" if dataset.imported else " `hwsweep doctor` says how to get counters."
        return f"It needs counters that vary between measurements, and this platform has none.{fix}"
    if training.rows["region"].nunique() < 2:
        return (
            f"It needs signatures of two or more regions outside {VALIDATION_SUITE}/, "
            "which is never trained on."
        )
    if not (training.rows[[COUNTER + name for name in training.counters]].nunique() > 1).any():
        return "It needs a counter that varies and that every region has."
    return None


def _train(job: Job, training: TrainingSet) -> tuple[Identified, object]:
    # Imported late: it takes seconds, which a platform without counters need not spend.
    from hwsweep.learn.protocols import Examples, published, strict

    study, rows, features = job.study, training.rows, training.features
    configurations = pd.read_parquet(study.layout.dataset(job.platform) / "configurations.parquet")
    folds, held_out_by = strict_folds(rows, configurations)
    classes, regions = pd.factorize(rows["region"])
    examples = Examples(
        features=rows[features].to_numpy(np.float64),
        classes=classes,
        sizes=rows[UNIT].to_numpy(str),
        folds=np.array(folds),
        held_out_by=held_out_by,
    )
    make, seed = ensemble_maker(study), study.config.seed
    protocols = Protocols(
        strict=strict(examples, make, seed),
        published=published(examples, make, seed, study.config.models.cross_validation),
    )
    log.info("final model: %d signatures of %d regions", len(rows), len(regions))
    model = make().fit(rows[features], rows["region"].to_numpy(str))
    fold_counts = rows.assign(fold=folds).groupby("region")["fold"].nunique()
    return Identified(
        signatures=training.available,
        rows=len(rows),
        regions=list(regions),
        held_out_by=held_out_by,
        never_seen=[region for region, count in fold_counts.items() if count == 1],
        protocols=protocols,
        weights=model.weights_,
    ), model
