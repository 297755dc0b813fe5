"""Scoring advisors: their regret beside the baselines', and five scores for each parameter."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.learn.advisors import Advice, Advisor, BestFixed, joined_votes
from hwsweep.learn.scores import mean_interval, scores_by_model
from hwsweep.learn.splits import FEWEST_ROWS_PER_CLASS, published_splits
from hwsweep.learn.sweeps import Floats, Split, Sweeps
from hwsweep.learn.voting import MAJORITY

log = logging.getLogger(__name__)

DEFAULT = "OpenMP's defaults"
FIXED = "best fixed setting"
# No method, since it is chosen on the test regions, but the most that any one setting could give.
HINDSIGHT = "best fixed setting in hindsight"

# Trains the advisors, by name.
Train = Callable[[Sweeps], dict[str, Advisor]]


@dataclass(frozen=True)
class Trial:
    """Advice for signatures that its advisors never saw."""

    test: Sweeps
    advice: dict[str, Advice]

    @classmethod
    def of(cls, training: Sweeps, advisors: dict[str, Advisor], test: Sweeps) -> "Trial":
        advice = {name: each.advise(test.features) for name, each in advisors.items()}
        commonest = {
            name: {MAJORITY: pd.DataFrame({_commonest(training.labels(name)): np.ones(len(test))})}
            for name in training.settings
        }
        fixed = BestFixed(training).advise(test.features).setting
        return cls(test, advice | {FIXED: Advice(fixed, commonest)})


def _commonest(labels: np.ndarray) -> str:
    return str(pd.Series(labels).mode()[0])


def tried_on(title: str, sweeps: Sweeps, splits: Sequence[Split], train: Train) -> list[Trial]:
    trials = []
    for number, (fit, test) in enumerate(splits, 1):
        log.info("%s: fold %d of %d", title, number, len(splits))
        training = sweeps.only(fit)
        trials.append(Trial.of(training, train(training), sweeps.only(test)))
    return trials


def published(sweeps: Sweeps, train: Train, seed: int, cross_validate: bool) -> dict[str, Any]:
    classes = sweeps.shards.groupby(["region", "label"]).ngroup().to_numpy()[sweeps.shard]
    if (fewest := np.bincount(classes).min()) < FEWEST_ROWS_PER_CLASS:
        return {
            "unavailable": f"It needs {FEWEST_ROWS_PER_CLASS} signatures for each of a region's "
            f"best settings, and one has {fewest}. Add repetitions."
        }
    holdout, folds = published_splits(classes, seed)
    result = judged(tried_on("published holdout", sweeps, [holdout], train), seed)
    if cross_validate:
        result["cross_validation"] = judged(
            tried_on("published 5-fold", sweeps, folds, train), seed
        )
    return result


def judged(trials: Sequence[Trial], seed: int) -> dict[str, Any]:
    """All the trials together. Each region and size weighs the same in a regret."""
    names = list(trials[0].advice)
    rows = pd.concat([_log_regrets(trial) for trial in trials])
    shards = rows.groupby(["region", "size"], sort=False).mean().reset_index()
    # A baseline that some shards lack would be compared on other shards than the rest.
    compared = [*names, DEFAULT] if shards[DEFAULT].notna().all() else names
    regret = {name: _regret(shards, name, seed) for name in compared}
    for name in names:
        regret[name] |= _mishaps(trials, name)
    regret[HINDSIGHT] = _regret(_in_hindsight(trials), HINDSIGHT, seed)
    return {
        "rows": len(rows),
        "regret": regret,
        "shards": shards[["region", "size"]].join(np.exp(shards[compared])).to_dict("records"),
        "parameters": {name: _parameter(trials, name) for name in trials[0].test.settings},
    }


def pooled(results: Sequence[dict[str, Any]], name: str, seed: int) -> dict[str, Any]:
    """One advisor's results in several regions. A score is a mean over those where it varies."""
    shards = pd.DataFrame([shard for result in results for shard in result["shards"]])
    parameters: dict[str, dict[str, Any]] = {}
    for parameter in results[0]["parameters"]:
        found = [result["parameters"][parameter] for result in results]
        varying = [pd.DataFrame(each["scores"]) for each in found if "scores" in each]
        parameters[parameter] = {"regions": len(varying), "of": len(found)}
        if varying:
            parameters[parameter]["scores"] = pd.concat(varying).groupby(level=0).mean().to_dict()
    # The best fixed setting of each region's own job is that region's, and so another baseline.
    names = [each for each in (name, DEFAULT) if each in shards and shards[each].notna().all()]
    logs = shards.assign(**np.log(shards[names]))
    return {"regret": {each: _regret(logs, each, seed) for each in names}, "parameters": parameters}


def _log_regrets(trial: Trial) -> pd.DataFrame:
    test = trial.test
    found = {name: test.log_regret[test.shard, each.setting] for name, each in trial.advice.items()}
    described = {name: test.each(name) for name in ("region", "size")}
    return pd.DataFrame(described | found | {DEFAULT: np.log(test.each("default"))})


def _in_hindsight(trials: Sequence[Trial]) -> pd.DataFrame:
    shards = pd.concat([trial.test.shards for trial in trials], ignore_index=True)
    first = ~shards.duplicated(["region", "size"])
    logs = np.concatenate([trial.test.log_regret for trial in trials])[first]
    return shards[first].assign(**{HINDSIGHT: logs[:, logs.mean(axis=0).argmin()]})


def _regret(shards: pd.DataFrame, name: str, seed: int) -> dict[str, Any]:
    logs: Floats = shards[name].to_numpy()
    interval = mean_interval(logs, shards["region"].to_numpy(), shards["size"].to_numpy(), seed)
    return {
        "mean": float(np.exp(logs.mean())),
        "interval": np.exp(interval).tolist() if len(logs) > 1 else None,
        "median": float(np.exp(np.median(logs))),
        "worst": float(np.exp(logs.max())),
        "near_best": float(np.mean(logs <= np.log(NEAR_BEST))),
    }


def _mishaps(trials: Sequence[Trial], name: str) -> dict[str, float]:
    """The shares of advice that has no time to be judged by, and that had to be replaced."""
    advice = [trial.advice[name] for trial in trials]
    regrets = [t.test.regret[t.test.shard, a.setting] for t, a in zip(trials, advice, strict=True)]
    found = {"untimed": float(np.isnan(np.concatenate(regrets)).mean())}
    if advice[0].replaced is not None:
        found["replaced"] = float(np.concatenate([each.replaced for each in advice]).mean())
    return found


def _parameter(trials: Sequence[Trial], parameter: str) -> dict[str, Any]:
    truth = np.concatenate([trial.test.labels(parameter) for trial in trials])
    if len(set(truth)) == 1:
        return {"constant": str(truth[0])}
    votes: dict[str, pd.DataFrame] = {}
    for name in trials[0].advice:
        votes |= joined_votes([trial.advice[name].votes for trial in trials])[parameter]
    values = pd.Index(sorted(set(truth).union(*votes.values())))
    aligned = {
        name: v.reindex(columns=values, fill_value=0).to_numpy() for name, v in votes.items()
    }
    return {"scores": scores_by_model(values.get_indexer(truth), aligned)}
