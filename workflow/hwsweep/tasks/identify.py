"""One identify job: train and score a platform's ensemble for region identification."""

import hashlib
import logging
import pickle
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.dataset.labels import THREADS
from hwsweep.files import read_json, write_bytes, write_json
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.schema import COUNTER
from hwsweep.study.sizes import size_level
from hwsweep.tasks.freshness import versions
from hwsweep.tasks.study import Study

log = logging.getLogger(__name__)
CARD_FORMAT_VERSION = 1


def identify(study: Study, platform: str, threads: int = 1) -> None:
    dataset = read_json(study.layout.dataset(platform) / "dataset.json")
    counters = [name for name, counter in dataset["counters"].items() if not counter["dropped"]]
    # What one profiled run of an unknown program would give, and nothing else.
    features = [*(COUNTER + name for name in counters), THREADS]
    card = {
        "format_version": CARD_FORMAT_VERSION,
        "platform": platform,
        "hardware": dataset["hardware"],
        "counter_source": dataset["counter_source"],
        "counters": counters,
        "features": features,
        "seed": study.config.seed,
    }
    if not counters:
        card["unavailable"] = (
            "It needs counters that vary between measurements, and this platform has none. "
            "`hwsweep doctor` says how to get counters."
        )
    else:
        rows, available = training_rows(study, platform, features)
        if rows["region"].nunique() < 2:
            card["unavailable"] = (
                f"It needs signatures of two or more regions outside {VALIDATION_SUITE}/, "
                "which is never trained on."
            )
        else:
            card |= {"signatures": available, "rows": len(rows)}
            card |= _train(study, platform, rows, features, threads)
    write_json(study.layout.identifier(platform) / "card.json", card)


def training_rows(study: Study, platform: str, features: list[str]) -> tuple[pd.DataFrame, int]:
    """At most `models.max_rows` signatures, shared equally among regions and sizes, and how many
    there were to choose from."""
    paths = [
        path
        for region in study.regions[platform]
        if not region.startswith(VALIDATION_SUITE + "/")
        if (path := study.layout.summary(platform, region) / "signatures.parquet").exists()
    ]
    if not paths:
        return pd.DataFrame(columns=["region"]), 0
    shards = len(paths) * len(study.config.platforms[platform].sizes)
    quota = max(1, study.config.models.max_rows // shards)
    generator = np.random.default_rng(study.config.seed)
    samples, available = [], 0
    for path in paths:
        table = pd.read_parquet(path)
        available += len(table)
        for positions in table.groupby("size").indices.values():
            drawn = np.sort(generator.permutation(positions)[:quota])
            samples.append(table.iloc[drawn].reindex(columns=["region", "size", *features]))
    return pd.concat(samples or [pd.DataFrame(columns=["region"])], ignore_index=True), available


def level_folds(configurations: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Each region and size's cache level. Sizes that come to the same dimensions share one."""
    shards = configurations.drop_duplicates(["region", "size"]).sort_values("size")
    first_level: dict[tuple[object, ...], str] = {}
    folds = {}
    columns = ["region", "size", "dimensions", "working_set_bytes"]
    for region, size, dimensions, working_set in shards[columns].itertuples(index=False):
        shape = (region, dimensions, working_set) if dimensions or working_set else (region, size)
        folds[region, size] = first_level.setdefault(shape, size_level(size))
    return folds


def _train(
    study: Study, platform: str, rows: pd.DataFrame, features: list[str], threads: int
) -> dict[str, Any]:
    # Imported late: it takes seconds, which a platform without counters need not spend.
    from hwsweep.learn.ensemble import Ensemble
    from hwsweep.learn.protocols import Examples, published, strict

    seed = study.config.seed
    folds = level_folds(pd.read_parquet(study.layout.dataset(platform) / "configurations.parquet"))
    classes, regions = pd.factorize(rows["region"])
    examples = Examples(
        features=rows[features].to_numpy(np.float64),
        classes=classes,
        sizes=rows["size"].to_numpy(str),
        folds=np.array([folds[key] for key in zip(rows["region"], rows["size"], strict=True)]),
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
        "protocols": protocols,
        "model_sha256": hashlib.sha256(model).hexdigest(),
        "versions": versions("identify"),
    }
