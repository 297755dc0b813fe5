"""Tuning as the reference study does it: identify the region, then classify each parameter."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hwsweep.learn.advisors import Advice, Advisor, Votes, joined_votes
from hwsweep.learn.scaling import varies
from hwsweep.learn.sweeps import Indices, Sweeps
from hwsweep.learn.ties import labels_to_learn, usual_twins
from hwsweep.learn.voting import ENSEMBLE, MODELS

if TYPE_CHECKING:
    from hwsweep.learn.ensemble import Ensemble

MakeEnsemble = Callable[[], "Ensemble"]
# So that a product of votes still ranks the settings when one factor is 0 for all of them.
_FAINT = 1e-9


class _Classifier:
    """An ensemble; or the classes' shares, where there is one class or nothing to tell them by."""

    def __init__(self, features: pd.DataFrame, classes: np.ndarray, make: MakeEnsemble) -> None:
        self._shares = np.bincount(classes) / len(classes)
        can_learn = len(self._shares) > 1 and any(map(varies, features.to_numpy(float).T))
        self._ensemble = make().fit(features, classes) if can_learn else None

    def votes(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        if self._ensemble is None:
            return dict.fromkeys(MODELS, np.tile(self._shares, (len(features), 1)))
        return self._ensemble._votes(features)


class _ByVotes(Advisor):
    # A pickle of 0.1.0 has none.
    _usual: Indices | None = None

    def __init__(self, sweeps: Sweeps) -> None:
        super().__init__(sweeps)
        self._usual = usual_twins(sweeps)

    def _advice(self, votes: Votes) -> Advice:
        """Each parameter's likeliest value; or, if nobody measured those together, the likeliest
        setting that somebody did."""
        costs, is_likeliest = 0.0, True
        for parameter, values in self.settings.items():
            vote = votes[parameter][ENSEMBLE]
            shares = vote.reindex(columns=values, fill_value=0).to_numpy()
            costs -= np.log(shares + _FAINT)
            is_likeliest &= shares == vote.to_numpy().max(axis=1, keepdims=True)
        setting = self._least(np.asarray(costs))
        replaced = ~np.asarray(is_likeliest)[np.arange(len(setting)), setting]
        return Advice(setting if self._usual is None else self._usual[setting], votes, replaced)


class RegionClassifiers(_ByVotes):
    """For one region, an ensemble for each parameter."""

    NAME = "classifiers"

    def __init__(self, sweeps: Sweeps, make: MakeEnsemble) -> None:
        super().__init__(sweeps)
        # Parameters that change together, as schedule and chunk often do, share one fit.
        fitted: dict[bytes, _Classifier] = {}
        self._classifiers = {}
        for parameter in self.settings:
            labels, matters = labels_to_learn(sweeps, parameter)
            # Where it never matters, any one value will do.
            rows = np.flatnonzero(matters if matters.any() else labels == labels[0])
            classes, values = pd.factorize(labels[rows])
            if (key := rows.tobytes() + classes.tobytes()) not in fitted:
                fitted[key] = _Classifier(sweeps.features.iloc[rows], classes, make)
            self._classifiers[parameter] = fitted[key], values

    def advise(self, features: pd.DataFrame) -> Advice:
        rows = features[self.features]
        cast = {each: each.votes(rows) for each in {c for c, _ in self._classifiers.values()}}
        return self._advice(
            {
                parameter: {
                    name: pd.DataFrame(vote, rows.index, values)
                    for name, vote in cast[classifier].items()
                }
                for parameter, (classifier, values) in self._classifiers.items()
            }
        )


class ByResemblance(_ByVotes):
    """A signature gets the classifiers of the known region that it resembles."""

    NAME = RegionClassifiers.NAME

    def __init__(
        self,
        sweeps: Sweeps,
        known: Mapping[str, RegionClassifiers],
        make: MakeEnsemble,
        identified_by: list[str],
    ) -> None:
        """Of `known`, only the regions that are in `sweeps` are kept."""
        super().__init__(sweeps)
        classes, regions = pd.factorize(sweeps.each("region"))
        self._known, self._identified_by = [known[each] for each in regions], identified_by
        self._identifier = _Classifier(sweeps.features[identified_by], classes, make)

    def advise(self, features: pd.DataFrame) -> Advice:
        rows = features.reset_index(drop=True)
        region = self._identifier.votes(rows[self._identified_by])[ENSEMBLE].argmax(axis=1)
        pieces = [self._known[each].advise(some).votes for each, some in rows.groupby(region)]
        return self._advice(
            {
                parameter: {name: vote.sort_index() for name, vote in models.items()}
                for parameter, models in joined_votes(pieces).items()
            }
        )
