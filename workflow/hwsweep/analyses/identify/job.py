"""One identify job: train and score a platform's ensemble for region identification."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.analyses.checkpoints import new_card, save_checkpoint
from hwsweep.analyses.training import UNIT, ensemble_maker, strict_folds, training_set
from hwsweep.dataset.description import read_dataset
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.schema import COUNTER

log = logging.getLogger(__name__)


def identify(study: Study, platform: str, threads: int = 1) -> None:
    dataset = read_dataset(study.layout, platform)
    counters = dataset.usable_counters
    training, model = training_set(study, platform, counters), None
    card = new_card(study, platform, "identify") | {
        "counters": training.counters,
        "features": training.features,
        "left_out": training.left_out,
    }
    if not any(dataset.quality.rows.values()):
        card["unavailable"] = "Nothing is stored yet."
    elif not counters:
        card["unavailable"] = (
            "It needs counters that vary between measurements, and this platform has none."
        ) + ("" if dataset.imported else " `hwsweep doctor` says how to get counters.")
    elif training.rows["region"].nunique() < 2:
        card["unavailable"] = (
            f"It needs signatures of two or more regions outside {VALIDATION_SUITE}/, "
            "which is never trained on."
        )
    elif not (training.rows[[COUNTER + name for name in training.counters]].nunique() > 1).any():
        card["unavailable"] = "It needs a counter that varies and that every region has."
    else:
        scored, model = _train(study, platform, training.rows, training.features, threads)
        card |= {"signatures": training.available, "rows": len(training.rows)} | scored
    save_checkpoint(study.layout.model(platform, "identify"), card, model)


def _train(
    study: Study, platform: str, rows: pd.DataFrame, features: list[str], threads: int
) -> tuple[dict[str, Any], object]:
    # Imported late: it takes seconds, which a platform without counters need not spend.
    from hwsweep.learn.protocols import Examples, published, strict

    seed = study.config.seed
    configurations = pd.read_parquet(study.layout.dataset(platform) / "configurations.parquet")
    folds, held_out_by = strict_folds(rows, configurations)
    classes, regions = pd.factorize(rows["region"])
    examples = Examples(
        features=rows[features].to_numpy(np.float64),
        classes=classes,
        sizes=rows[UNIT].to_numpy(str),
        folds=np.array(folds),
        held_out_by=held_out_by,
    )
    make = ensemble_maker(study, threads)
    protocols = {
        "strict": strict(examples, make, seed),
        "published": published(examples, make, seed, study.config.models.cross_validation),
    }
    log.info("final model: %d signatures of %d regions", len(rows), len(regions))
    model = make().fit(rows[features], rows["region"].to_numpy(str))
    return {
        "regions": list(regions),
        "held_out_by": held_out_by,
        "never_seen": [
            r
            for r, n in rows.assign(fold=folds).groupby("region")["fold"].nunique().items()
            if n == 1
        ],
        "protocols": protocols,
    }, model
