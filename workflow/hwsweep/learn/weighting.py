"""How far to trust each member of the ensemble, judged within its training rows.

On shuffled rows every member is perfect, since repetitions of one configuration fall on both
sides. So each class is cut in two across the direction in which its rows differ most, which is
mostly the size, and the members must recognise each half from the other.
"""

import numpy as np
from numpy.typing import NDArray

from hwsweep.learn.members import fit_members, probabilities
from hwsweep.learn.scaling import Floats, Scaled

# Fewer rows cannot tell the members apart.
_FEWEST_ROWS = 100
_SAMPLE, _FEWEST_SAMPLED_PER_CLASS = 400, 10
# Twice the errors give a quarter of the weight, but errors below about 2% hardly count.
_POWER, _NEGLIGIBLE_ERROR = 2, 0.02


def member_weights(
    rows: Scaled, classes: NDArray[np.intp], seed: int, n_jobs: int
) -> Floats | None:
    """They add up to 1. None where there is too little to judge by."""
    counts = np.bincount(classes)
    divisible = np.flatnonzero(counts > 1)
    if counts[divisible].sum() < _FEWEST_ROWS or len(divisible) < 2:
        return None
    generator = np.random.default_rng(seed)
    quota = max(_FEWEST_SAMPLED_PER_CLASS, _SAMPLE // len(divisible))
    halved = [_halves(generator.permutation(rows[classes == k])[:quota]) for k in divisible]
    sides = [
        (np.concatenate(halves), np.repeat(np.arange(len(halves)), list(map(len, halves))))
        for halves in zip(*halved, strict=True)
    ]
    errors = []
    for train, (tested, truth) in (sides, sides[::-1]):
        votes = probabilities(fit_members(*train, seed, n_jobs, quick=True), tested)
        # Every class counts alike.
        shares = 1 / np.bincount(truth)[truth]
        errors.append(np.average(np.argmax(votes, axis=2) != truth, axis=1, weights=shares))
    weights = (np.mean(errors, axis=0) + _NEGLIGIBLE_ERROR) ** -_POWER
    return np.asarray(weights / weights.sum())


def _halves(rows: Scaled) -> list[Scaled]:
    """The low and the high rows along their first principal component."""
    centred = rows - rows.mean(axis=0)
    component = np.linalg.svd(centred, full_matrices=False)[2][0]
    return np.array_split(rows[np.argsort(centred @ component, kind="stable")], 2)
