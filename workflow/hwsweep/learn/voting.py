"""The ensemble's names and its vote, apart from it because its libraries are slow to import."""

import numpy as np

from hwsweep.learn.scaling import Floats

ENSEMBLE = "ensemble"
FOREST = "random forest"
MEMBERS = ("logistic regression", FOREST, "XGBoost", "TabNet")
PLAIN_VOTE = "plain vote"
MODELS = (ENSEMBLE, PLAIN_VOTE, *MEMBERS)
MAJORITY = "majority class"
# A forest's shares of trees are far less decided than the other members' probabilities. As they
# are, a member of little weight that is sure and wrong would outvote it.
_FOREST_POWER = 5


def plain_vote(members: dict[str, Floats]) -> Floats:
    return np.asarray(np.mean(list(members.values()), axis=0))


def weighted_vote(members: dict[str, Floats], weights: Floats) -> Floats:
    forest = members[FOREST] ** _FOREST_POWER
    votes = members | {FOREST: forest / forest.sum(axis=1, keepdims=True)}
    return np.asarray(np.average(list(votes.values()), axis=0, weights=weights))
