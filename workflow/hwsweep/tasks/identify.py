"""One identify job: train and score a platform's ensemble for region identification."""

import hashlib
import logging
import pickle
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.files import read_json, write_bytes, write_json
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.schema import COUNTER
from hwsweep.tasks.freshness import versions
from hwsweep.tasks.study import Study
from hwsweep.tasks.training import UNIT, strict_folds, training_set

log = logging.getLogger(__name__)
CARD_FORMAT_VERSION = 1


def identify(study: Study, platform: str, threads: int = 1) -> None:
    dataset = read_json(study.layout.dataset(platform) / "dataset.json")
    counters = [name for name, counter in dataset["counters"].items() if not counter["dropped"]]
    training = training_set(study, platform, counters)
    card = {
        "format_version": CARD_FORMAT_VERSION,
        "platform": dataset["platform"],
        "hardware": dataset["hardware"],
        "counter_source": dataset["counter_source"],
        "counters": training.counters,
        "features": training.features,
        "left_out": training.left_out,
        "seed": study.config.seed,
    }
    if not counters:
        card["unavailable"] = (
            "It needs counters that vary between measurements, and this platform has none."
        ) + ("" if dataset["imported"] else " `hwsweep doctor` says how to get counters.")
    elif training.rows["region"].nunique() < 2:
        card["unavailable"] = (
            f"It needs signatures of two or more regions outside {VALIDATION_SUITE}/, "
            "which is never trained on."
        )
    elif not (training.rows[[COUNTER + name for name in training.counters]].nunique() > 1).any():
        card["unavailable"] = "It needs a counter that varies and that every region has."
    else:
        card |= {"signatures": training.available, "rows": len(training.rows)}
        card |= _train(study, platform, training.rows, training.features, threads)
    write_json(study.layout.identifier(platform) / "card.json", card)


def _train(
    study: Study, platform: str, rows: pd.DataFrame, features: list[str], threads: int
) -> dict[str, Any]:
    # Imported late: it takes seconds, which a platform without counters need not spend.
    from hwsweep.learn.ensemble import Ensemble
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

    def make() -> Ensemble:
        return Ensemble(random_state=seed, n_jobs=threads)

    protocols = {
        "strict": strict(examples, make, seed),
        "published": published(examples, make, seed),
    }
    log.info("final model: %d signatures of %d regions", len(rows), len(regions))
    model = pickle.dumps(make().fit(rows[features], rows["region"].to_numpy(str)))
    write_bytes(study.layout.identifier(platform) / "model.pkl", model)
    return {
        "regions": list(regions),
        "held_out_by": held_out_by,
        "never_seen": [
            r
            for r, n in rows.assign(fold=folds).groupby("region")["fold"].nunique().items()
            if n == 1
        ],
        "protocols": protocols,
        "model_sha256": hashlib.sha256(model).hexdigest(),
        "versions": versions("identify"),
    }
