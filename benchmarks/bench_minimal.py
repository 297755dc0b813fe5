"""The minimal counter set on Nyx, chosen without the rank counts that it is then scored on."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold

from benchmarks.common import recorded_example, report
from hwsweep import Ensemble, MinimalCounterSet
from testbed.capabilities import REAL_DATA

KEYS = ["region", "ranks", "rank"]
F1, MOST_COUNTERS, SECONDS = 0.98, 5, 30


def uncleaned() -> pd.DataFrame:
    """Counts per second with the groups merged. Only `transz` goes: it is all zeros."""
    rows = pd.read_csv(REAL_DATA / "nyx-haswell/nyx_haswell.csv.gz", index_col=KEYS)
    rates = rows.drop(columns=["group", "runtime_s"]).div(rows["runtime_s"], axis=0)
    return rates.groupby(KEYS).first().drop("transz")


def by_hand(rates: pd.DataFrame, n_counters: int | None) -> None:
    regions, ranks = (rates.index.get_level_values(key).to_numpy() for key in KEYS[:2])
    models = {"ensemble": Ensemble(), "random forest": RandomForestClassifier(random_state=0)}
    predicted, sizes, seconds = {name: regions.copy() for name in models}, [], []
    for train, test in GroupKFold(5).split(rates, groups=ranks):
        began = time.perf_counter()
        selector = MinimalCounterSet(n_counters=n_counters)
        selector.fit(rates.iloc[train], regions[train], groups=ranks[train])
        seconds.append(time.perf_counter() - began)
        few = selector.transform(rates)
        sizes.append(few.shape[1])
        for name, model in models.items():
            predicted[name][test] = model.fit(few[train], regions[train]).predict(few[test])
    title = f"uncleaned, {n_counters} counters" if n_counters else "uncleaned, default tolerance"
    for name, each in predicted.items():
        report(f"{title}: {name}'s F1", f1_score(regions, each, average="macro"), at_least=F1)
    if not n_counters:
        report(f"{title}: largest set", max(sizes), at_most=MOST_COUNTERS, note=str(sizes))
    report(f"{title}: slowest selection, s", np.max(seconds), at_most=SECONDS)


def through_the_pipeline(scratch: Path) -> None:
    study = recorded_example(scratch, "nyx-haswell")
    (platform,) = study.build_imports()
    for n_counters, title in ((5, "cleaned, 5 counters"), (None, "cleaned, one group preferred")):
        study.set(models=study.config["models"] | {"n_counters": n_counters})
        strict = study.analyse("minimal", platform)["strict"]
        sizes = [len(fold["counters"]) for fold in strict["folds"]]
        report(f"{title}: ensemble's F1", strict["ensemble"]["f1"], at_least=F1)
        report(f"{title}: random forest's F1", strict["chosen"], at_least=F1)
        if not n_counters:
            report(f"{title}: largest set", max(sizes), at_most=MOST_COUNTERS, note=str(sizes))


def main(scratch: Path) -> None:
    if not REAL_DATA.is_dir():
        print("  Skipped: HWSWEEP_TEST_DATA names no folder.")
        return
    rates = uncleaned()
    for n_counters in (5, 4, None):
        by_hand(rates, n_counters)
    through_the_pipeline(scratch)
