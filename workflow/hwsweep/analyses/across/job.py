"""One across job: identify a platform's regions with a model that saw only the other platforms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hwsweep.analyses.across.result import HeldOutPlatform, Transfer
from hwsweep.analyses.job import Job
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.search_sweeps import other_code
from hwsweep.analyses.training import UNIT, TrainingSet, ensemble_maker, training_set
from hwsweep.dataset.description import Dataset, read_dataset
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.results import Evaluation
from hwsweep.project.study import Study
from hwsweep.store.schema import COUNTER


def hold_out_platform(job: Job) -> HeldOutPlatform:
    return HeldOutPlatform(**dict(job.heading), outcome=_transfer(job.study, job.platform))


def _transfer(study: Study, platform: str) -> Transfer | Unavailable:
    names = [platform, *Platforms(study).peers(platform)]
    datasets = {name: read_dataset(study.layout, name) for name in names}
    sets = {
        name: _signatures(study, name, each, datasets[platform]) for name, each in datasets.items()
    }
    test = sets.pop(platform)
    for name, each in sets.items():
        if unlike := other_code(study, platform, name):
            sets[name] = replace(each, rows=each.rows[~each.rows["region"].isin(unlike)])
    others = {name: each for name, each in sets.items() if each.counters and len(each.rows)}
    features = [name for name in test.features if all(name in e.features for e in others.values())]
    known = {region for each in others.values() for region in each.rows["region"]}
    counters = [name.removeprefix(COUNTER) for name in features if name.startswith(COUNTER)]
    if len(known.intersection(test.rows["region"])) < 2 or not counters:
        return Unavailable(
            reason="It needs another platform with two or more of these regions, and counters "
            "that have the same source, names and reference."
        )
    training = pd.concat([each.rows for each in others.values()])
    return Transfer(
        trained_on=[datasets[name].platform for name in others],
        counters=counters,
        unknown_regions=sorted(set(test.rows["region"]) - known),
        regions=list(training["region"].unique()),
        outcome=_scored(study, training, test.rows[test.rows["region"].isin(known)], features),
    )


def _signatures(study: Study, name: str, dataset: Dataset, held_out: Dataset) -> TrainingSet:
    """With the counters that mean the same there as on the held-out platform.

    One that is constant on a platform is kept: to drop it would be to look at the test rows.
    """

    def meanings(of: Dataset) -> set[tuple[str, str, str | None]]:
        return {
            (counter, of.counter_source, each.normalised_by)
            for counter, each in of.counters.items()
            if each.dropped in (None, "constant")
        }

    return training_set(study, name, sorted(c for c, *_ in meanings(dataset) & meanings(held_out)))


def _scored(
    study: Study, training: pd.DataFrame, test: pd.DataFrame, features: list[str]
) -> Evaluation | Unavailable:
    # Imported late: it takes seconds, which a platform without a peer need not spend.
    from hwsweep.learn.protocols import Examples, evaluate

    rows = pd.concat([training, test])
    classes = pd.factorize(rows["region"])[0]
    held = np.arange(len(rows)) >= len(training)
    examples = Examples(
        rows[features].to_numpy(np.float64), classes, rows[UNIT].to_numpy(str), held.astype(str)
    )
    splits = [(np.flatnonzero(~held), np.flatnonzero(held))]
    return evaluate("held out", examples, splits, ensemble_maker(study), study.config.seed)
