"""Scoring advisors: their regret beside the baselines', and five scores for each parameter."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.advisors import TRIES, Advice, Advisor, BestFixed, joined_votes
from hwsweep.learn.results import (
    ALL_CORES,
    DEFAULT,
    FIXED,
    FIXED_ORDER,
    HINDSIGHT,
    Judgement,
    ParameterScores,
    PooledJudgement,
    Regret,
    Scores,
    ShardRegrets,
)
from hwsweep.learn.scores import mean_interval, scores_by_model
from hwsweep.learn.splits import FEWEST_ROWS_PER_CLASS, published_splits
from hwsweep.learn.sweeps import Floats, Indices, Split, Sweeps
from hwsweep.learn.ties import labels_to_learn, labels_to_score
from hwsweep.learn.voting import MAJORITY

log = logging.getLogger(__name__)

# Trains the advisors, by name.
Train = Callable[[Sweeps], dict[str, Advisor]]
_SHARD = ["region", "size"]


@dataclass(frozen=True)
class Trial:
    """Advice for signatures that its advisors never saw."""

    test: Sweeps
    advice: dict[str, Advice]
    # Signatures by tries.
    orders: dict[str, Indices] = field(default_factory=dict)

    @classmethod
    def of(
        cls, training: Sweeps, advisors: dict[str, Advisor], test: Sweeps, with_tries: bool = True
    ) -> "Trial":
        advice = {name: each.advise(test.features) for name, each in advisors.items()}
        commonest = {
            name: {MAJORITY: pd.DataFrame({_commonest(training, name): np.ones(len(test))})}
            for name in training.settings
        }
        fixed = BestFixed(training)
        advice[FIXED] = Advice(fixed.advise(test.features).setting, commonest)
        ordering = advisors | {FIXED_ORDER: fixed} if with_tries else {}
        orders = {name: each.to_try(test.features) for name, each in ordering.items()}
        return cls(test, advice, {name: each for name, each in orders.items() if each is not None})


def _commonest(training: Sweeps, parameter: str) -> str:
    labels, matters = labels_to_learn(training, parameter)
    return str(pd.Series(labels[matters] if matters.any() else labels).mode()[0])


def tried_on(
    title: str, sweeps: Sweeps, splits: Sequence[Split], train: Train, with_tries: bool = True
) -> list[Trial]:
    trials = []
    for number, (fit, test) in enumerate(splits, 1):
        log.info("%s: fold %d of %d", title, number, len(splits))
        training = sweeps.only(fit)
        trials.append(Trial.of(training, train(training), sweeps.only(test), with_tries))
    return trials


def published(
    sweeps: Sweeps, train: Train, seed: int, cross_validate: bool
) -> Judgement | Unavailable:
    classes = sweeps.shards.groupby(["region", "label"]).ngroup().to_numpy()[sweeps.shard]
    if (fewest := np.bincount(classes).min()) < FEWEST_ROWS_PER_CLASS:
        return Unavailable(
            reason=f"It needs {FEWEST_ROWS_PER_CLASS} signatures for each of a region's "
            f"best settings, and one has {fewest}. Add repetitions."
        )
    holdout, folds = published_splits(classes, seed)
    sweeps, folds = sweeps.as_published(), folds if cross_validate else []
    trials = tried_on("published holdout", sweeps, [holdout], train, with_tries=False)
    folded = tried_on("published 5-fold", sweeps, folds, train, with_tries=False)
    return judged(trials, seed, folded)


def judged(trials: Sequence[Trial], seed: int, cross_validation: Sequence[Trial] = ()) -> Judgement:
    """All the trials together. Each region and size weighs the same in a regret."""
    rows = pd.concat([_log_regrets(trial) for trial in trials])
    order = resampling_order(pd.concat(trial.test.shards for trial in trials))
    shards = order.merge(rows.groupby(_SHARD).mean().reset_index())
    regret = {n: _regret(shards, n, seed, *_mishaps(trials, n)) for n in trials[0].advice}
    # A baseline that some shards lack would be compared on other shards than the rest.
    for untuned in [name for name in (DEFAULT, ALL_CORES) if shards[name].notna().all()][:1]:
        regret[untuned] = _regret(shards, untuned, seed)
    by_shard = shards[["region", "size"]].join(np.exp(shards[list(regret)]))
    return Judgement(
        rows=len(rows),
        regret=regret | {HINDSIGHT: _regret(order.merge(_in_hindsight(trials)), HINDSIGHT, seed)},
        shards=[ShardRegrets(**each) for each in by_shard.to_dict("records")],
        parameters={name: _parameter(trials, name) for name in trials[0].test.settings},
        cross_validation=judged(cross_validation, seed) if cross_validation else None,
        tries={name: _after_tries(trials, name) for name in trials[0].orders},
    )


def resampling_order(shards: pd.DataFrame) -> pd.DataFrame:
    """A bootstrap's draws go by position. In this order, the same regrets get the same interval
    under every protocol, however it shuffled them."""
    return shards.sort_values("fold", kind="stable")[_SHARD].drop_duplicates()


def _after_tries(trials: Sequence[Trial], name: str) -> dict[str, float]:
    pieces = []
    for trial in trials:
        logs = trial.test.log_regret[trial.test.shard[:, None], trial.orders[name]]
        best = pd.DataFrame({str(count): logs[:, :count].min(axis=1) for count in TRIES})
        pieces.append(best.assign(**{key: trial.test.each(key) for key in ("region", "size")}))
    return dict(np.exp(pd.concat(pieces).groupby(["region", "size"]).mean().mean()))


def pooled(
    results: Sequence[Judgement], name: str, seed: int, order: pd.DataFrame
) -> PooledJudgement:
    """One advisor's results in several regions. Shards that `order` lacks come last."""
    shards = pd.DataFrame(dict(shard) for result in results for shard in result.shards)
    shards = pd.concat([order, shards[_SHARD]]).drop_duplicates().merge(shards)
    # The best fixed setting of each region's own job is that region's, and so another baseline.
    wanted = (name, DEFAULT, ALL_CORES)
    names = [each for each in wanted if each in shards and shards[each].notna().all()]
    logs = shards.assign(**np.log(shards[names]))
    folded = [each.cross_validation for each in results if each.cross_validation]
    return PooledJudgement(
        regret={each: _regret(logs, each, seed) for each in names},
        parameters={p: _mean([r.parameters[p] for r in results]) for p in results[0].parameters},
        cross_validation=pooled(folded, name, seed, order) if folded else None,
    )


def _mean(regions: Sequence[ParameterScores]) -> ParameterScores:
    """Over those in which the parameter varies."""
    varying = [each.scores for each in regions if each.scores]
    rows = pd.DataFrame(dict(s, model=model) for each in varying for model, s in each.items())
    means = rows.groupby("model", sort=False).mean().iterrows() if varying else ()
    scores = {model: Scores(**mean) for model, mean in means}
    return ParameterScores(regions=len(varying), of=len(regions), scores=scores or None)


def _log_regrets(trial: Trial) -> pd.DataFrame:
    test = trial.test
    found = {name: test.log_regret[test.shard, each.setting] for name, each in trial.advice.items()}
    described = {name: test.each(name) for name in ("region", "size")}
    untuned = {DEFAULT: np.log(test.each("default")), ALL_CORES: np.log(test.each("all_cores"))}
    return pd.DataFrame(described | found | untuned)


def _in_hindsight(trials: Sequence[Trial]) -> pd.DataFrame:
    shards = pd.concat([trial.test.shards for trial in trials], ignore_index=True)
    first = ~shards.duplicated(["region", "size"])
    logs = np.concatenate([trial.test.log_regret for trial in trials])[first]
    return shards[first].assign(**{HINDSIGHT: logs[:, logs.mean(axis=0).argmin()]})


def _regret(
    shards: pd.DataFrame,
    name: str,
    seed: int,
    untimed: float | None = None,
    replaced: float | None = None,
) -> Regret:
    logs: Floats = shards[name].to_numpy()
    interval = mean_interval(logs, shards["region"].to_numpy(), shards["size"].to_numpy(), seed)
    return Regret(
        mean=np.exp(logs.mean()),
        interval=np.exp(interval).tolist() if len(logs) > 1 else None,
        median=np.exp(np.median(logs)),
        worst=np.exp(logs.max()),
        near_best=np.mean(logs <= np.log(NEAR_BEST)),
        untimed=untimed,
        replaced=replaced,
    )


def _mishaps(trials: Sequence[Trial], name: str) -> tuple[float, float | None]:
    """The shares of advice that has no time to be judged by, and that had to be replaced."""
    advice = [trial.advice[name] for trial in trials]
    regrets = [t.test.regret[t.test.shard, a.setting] for t, a in zip(trials, advice, strict=True)]
    untimed = float(np.isnan(np.concatenate(regrets)).mean())
    replaced = [each.replaced for each in advice if each.replaced is not None]
    return untimed, float(np.concatenate(replaced).mean()) if replaced else None


def _parameter(trials: Sequence[Trial], parameter: str) -> ParameterScores:
    if len(offered := trials[0].test.settings[parameter].unique()) == 1:
        return ParameterScores(constant=str(offered[0]))
    labelled = [labels_to_score(trial.test, parameter) for trial in trials]
    truth, decided = map(np.concatenate, zip(*labelled, strict=True))
    truth, undecided = truth[decided], float(np.mean(~decided))
    if len(set(truth)) < 2:
        return ParameterScores(constant=next(map(str, truth), None), undecided=undecided)
    votes: dict[str, pd.DataFrame] = {}
    for name in trials[0].advice:
        votes |= joined_votes([trial.advice[name].votes for trial in trials])[parameter]
    values = pd.Index(sorted(set(truth).union(*votes.values())))
    aligned = {
        name: each.reindex(columns=values, fill_value=0).to_numpy()[decided]
        for name, each in votes.items()
    }
    scores = scores_by_model(values.get_indexer(truth), aligned)
    return ParameterScores(scores=scores, undecided=undecided)
