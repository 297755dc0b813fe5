"""The models that turn a signature into a joint setting, and the baseline that ignores it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import normalize

from hwsweep.dataset.statistics import Flags
from hwsweep.learn.covering import covering_order
from hwsweep.learn.scaling import CounterScaler
from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Floats, Indices, Sweeps, log_instructions
from hwsweep.learn.ties import without_chance_winners
from hwsweep.learn.trust import Trust, earned_trust

# By parameter and then by model: a signature's score for each of the parameter's values.
Votes = dict[str, dict[str, pd.DataFrame]]
# The forest splits on so many principal components of the regrets, which keeps it small.
_COMPONENTS = 12
# After so many measured settings, the best of them is scored.
TRIES = (1, 3, 5)
_CASES = 64
# Smaller forests find the trust.
_TRIAL_TREES = 24


@dataclass(frozen=True)
class Advice:
    # For each signature, a row of the settings.
    setting: Indices
    votes: Votes = field(default_factory=dict)
    # Where the parameters' best values, taken one by one, made a setting that nobody measured.
    replaced: Any = None


class Advisor(ABC):
    def __init__(self, sweeps: Sweeps) -> None:
        self.features = list(sweeps.features)
        self.settings, self._measured = sweeps.settings, sweeps.measured

    @abstractmethod
    def advise(self, features: pd.DataFrame) -> Advice: ...

    def to_try(self, features: pd.DataFrame) -> Indices | None:
        """For each signature, the settings to measure in turn. None if it has only one answer."""
        return None

    def predict(self, signatures: pd.DataFrame) -> pd.DataFrame:
        """One advised setting for each signature, with a column for each parameter."""
        if LOG_INSTRUCTIONS not in signatures and "instructions" in signatures:
            signatures = signatures.assign(**{LOG_INSTRUCTIONS: log_instructions(signatures)})
        if missing := [name for name in self.features if name not in signatures]:
            raise ValueError(f"The signatures lack the columns {', '.join(missing)}.")
        rows = signatures[self.features]
        counters = rows.filter(like="counter.")
        if counters.shape[1] and counters.isna().all(axis=1).any():
            raise ValueError("A signature has no value for any of the model's counters.")
        return self.settings.apply(_typed).iloc[self.advise(rows).setting].set_axis(rows.index)

    def _least(self, costs: Floats) -> Indices:
        return np.asarray(np.where(self._measured, costs, np.inf).argmin(axis=-1))


def _typed(values: pd.Series) -> pd.Series:
    if values.isin(["True", "False"]).all():
        return values == "True"
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.notna().all() else values


class BestFixed(Advisor):
    """The one setting with the least regret over all the training sweeps."""

    def __init__(self, sweeps: Sweeps) -> None:
        super().__init__(sweeps)
        # Each further setting makes up for those before it.
        self.order = _covering(sweeps.log_regret, self._measured)
        self.setting = int(self.order[0])

    def advise(self, features: pd.DataFrame) -> Advice:
        return Advice(np.full(len(features), self.setting))

    def to_try(self, features: pd.DataFrame) -> Indices:
        return np.tile(self.order, (len(features), 1))


class RegretModel(Advisor):
    """A forest that predicts each measured setting's regret, and picks the least.

    Its predictions are drawn towards the settings' mean regrets, and a setting must beat the best
    fixed one by a margin. Both are as `earned_trust` finds, unless the forest is to decide `alone`.
    """

    NAME = "regret model"
    # As for the forest alone, and for a pickle of 0.1.0.
    _trust: Trust | None = None
    _departures: Floats | None = None

    def __init__(self, sweeps: Sweeps, seed: int, alone: bool = False, trees: int = 100) -> None:
        super().__init__(sweeps)

        def departures(training: Sweeps, features: pd.DataFrame) -> Floats:
            model = RegretModel(training, seed, alone=True, trees=_TRIAL_TREES)
            return np.asarray(model._shares(features) @ model._departures)

        if not alone:
            self._trust = earned_trust(sweeps, departures, seed)
        self._log_regret, levelled = sweeps.log_regret, without_chance_winners(sweeps)
        # Among settings that are tied in a shard, only the mean over all shards decides.
        self._departures = levelled - levelled.mean(axis=0)
        centred = self._departures[:, self._measured]
        components, strengths, _ = np.linalg.svd(centred, full_matrices=False)
        targets = (components * strengths)[sweeps.shard, :_COMPONENTS]
        self._scaler = CounterScaler().fit(sweeps.features.to_numpy(np.float64))
        self._forest = ExtraTreesRegressor(
            n_estimators=trees,
            # A leaf of repetitions of one run would only remember that run's noise.
            min_samples_leaf=max(1, min(5, len(sweeps) // len(sweeps.shards) // 2)),
            max_features=0.5,
            random_state=seed,
        ).fit(self._scaled(sweeps.features), targets if targets.shape[1] > 1 else targets.ravel())
        in_shard = _indicators(sweeps.shard[:, None], len(sweeps.shards))
        self._shards_in_leaf = normalize(self._leaves(sweeps.features).T @ in_shard, "l1")

    @property
    def margins(self) -> Floats:
        return self._trust.margins if self._trust else np.zeros(len(self.settings))

    @property
    def _reliance(self) -> float:
        """On the shards that are alike, and not on all."""
        if not self._trust:
            return 1.0
        others = self._measured & (np.arange(len(self._measured)) != self._trust.fixed)
        return float(self._trust.shares[others].mean()) if others.any() else 0.0

    def _scaled(self, features: pd.DataFrame) -> Any:
        scaled = self._scaler.transform(features[self.features].to_numpy(np.float64))
        # With nothing that varies, the forest is one leaf: the best fixed setting.
        return scaled if scaled.shape[1] else np.zeros((len(scaled), 1))

    def _leaves(self, features: pd.DataFrame) -> Any:
        nodes = np.array([tree.tree_.node_count for tree in self._forest.estimators_])
        leaves = self._forest.apply(self._scaled(features)) + nodes.cumsum() - nodes
        return _indicators(leaves, nodes.sum())

    def _shares(self, features: pd.DataFrame) -> Any:
        """Signatures by training shards: how much of their leaves they share."""
        return normalize(self._leaves(features) @ self._shards_in_leaf, "l1")

    def predict_log_regret(self, features: pd.DataFrame) -> Floats:
        """Signatures by settings, from the training signatures that share a leaf. It includes the
        `margins`, so that the least is the advice."""
        return self._predicted(self._shares(features))

    def _predicted(self, shares: Any) -> Floats:
        typical = self._log_regret.mean(axis=0)
        departures = self._log_regret - typical if self._departures is None else self._departures
        predicted = shares @ departures
        predicted = typical + (self._trust.tempered(predicted) if self._trust else predicted)
        return np.where(self._measured, predicted, np.inf)

    def chance_near_best(self, features: pd.DataFrame) -> Floats:
        """Likewise, the share in which each setting came within 10% of the best."""
        near = self._log_regret <= np.log(1.1)
        alike = self._shares(features) @ near
        return np.asarray(self._reliance * alike + (1 - self._reliance) * near.mean(axis=0))

    def to_try(self, features: pd.DataFrame) -> Indices:
        """The advice, and then the settings that make up for it in the shards that are alike."""
        if not (reliance := self._reliance):
            return np.tile(_covering(self._log_regret, self._measured), (len(features), 1))
        shares, orders = self._shares(features), []
        firsts = self._least(self._predicted(shares))
        weights = reliance * shares.toarray() + (1 - reliance) / shares.shape[1]
        # Evenly spaced draws, so that the cost does not grow with the study.
        draws = (np.arange(_CASES) + 0.5) / _CASES
        for first, each in zip(firsts, weights.cumsum(axis=1), strict=True):
            cases = self._log_regret[np.searchsorted(each, draws)]
            orders.append(_covering(cases, self._measured, [first]))
        return np.array(orders)

    def advise(self, features: pd.DataFrame) -> Advice:
        predicted = self.predict_log_regret(features)
        # A value scores as its best setting does, against the best of all.
        merit = pd.DataFrame(np.exp(predicted.min(axis=1, keepdims=True) - predicted).T)
        votes = {
            parameter: {self.NAME: merit.groupby(values.to_numpy()).max().T}
            for parameter, values in self.settings.items()
        }
        return Advice(self._least(predicted), votes)


def _covering(log_regret: Floats, measured: Flags, first: Sequence[int] = ()) -> Indices:
    offered = np.flatnonzero(measured)
    begun = np.searchsorted(offered, first).tolist()
    return offered[covering_order(log_regret[:, offered], max(TRIES), begun)]


def _indicators(columns: Indices, width: int) -> Any:
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return csr_array((np.ones(columns.size), (rows, columns.ravel())), (len(columns), width))


def joined_votes(pieces: list[Votes]) -> Votes:
    """One below the other. A value that a piece never saw scores 0 there."""
    return {
        parameter: {
            name: pd.concat([each[parameter][name] for each in pieces]).fillna(0) for name in models
        }
        for parameter, models in pieces[0].items()
    }
