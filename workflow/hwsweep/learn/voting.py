"""The ensemble's names and its vote, apart from it because its libraries are slow to import."""

import numpy as np

from hwsweep.learn.scaling import Floats

ENSEMBLE = "ensemble"
MEMBERS = ("logistic regression", "random forest", "XGBoost", "TabNet")
PLAIN_VOTE = "plain vote"
MODELS = (ENSEMBLE, PLAIN_VOTE, *MEMBERS)
MAJORITY = "majority class"


def soft_vote(members: dict[str, Floats]) -> Floats:
    return np.asarray(np.mean(list(members.values()), axis=0))
