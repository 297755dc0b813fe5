"""What a parameter's value does to the objective, with the other parameters held fixed.

Constraints and searches leave a design unbalanced, so that the mean of all configurations with a
value would credit it with the effects of the values that it happens to occur with.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

REFERENCE, PAIRS, ONE_PAIR = "reference", "pairs", "one pair"
MODEL, CONFOUNDED = "model", "confounded"
# With fewer degrees of freedom, a model's interval says next to nothing.
_LEAST_FREEDOM = 2
_MOST_TERMS = 300


class Contrast(NamedTuple):
    """A value's outcome less that of its factor's reference."""

    # Several, if each of them determines the others.
    parameters: tuple[str, ...]
    # The place of the first configuration that has the value.
    row: int
    method: str
    effect: float = np.nan
    low: float = np.nan
    high: float = np.nan
    pairs: int = 0


def contrasts(parameters: pd.DataFrame, outcomes: np.ndarray) -> Iterator[Contrast]:
    """The configurations come best first. A reference is the best value that has a pair."""
    factors = _factors(parameters)
    codes = pd.DataFrame(dict(enumerate(factors.values())))
    model = None
    for place, (names, levels) in enumerate(factors.items()):
        others = codes.drop(columns=place).assign(all=0)
        strata = others.groupby(list(others)).ngroup()
        paired = strata.duplicated(keep=False).to_numpy()
        reference = levels[paired.argmax()]
        is_reference = levels == reference
        partners = pd.Series(outcomes[is_reference]).groupby(strata[is_reference].to_numpy()).mean()
        differences = (outcomes - strata.map(partners)).groupby(levels)
        for level, found in differences:
            row, pairs = int(found.index[0]), found.dropna()
            if level == reference:
                yield Contrast(names, row, REFERENCE, 0, 0, 0)
            elif len(pairs):
                effect = pairs.median(), pairs.min(), pairs.max()
                yield Contrast(
                    names, row, PAIRS if len(pairs) > 1 else ONE_PAIR, *effect, len(pairs)
                )
            else:
                model = model or _AdditiveModel(list(factors.values()), outcomes)
                fitted = model.difference(place, level, reference)
                yield (
                    Contrast(names, row, MODEL, *fitted)
                    if fitted
                    else Contrast(names, row, CONFOUNDED)
                )


def _factors(parameters: pd.DataFrame) -> dict[tuple[str, ...], np.ndarray]:
    """Each configuration's level. Under `ranks * threads == 8` those two are one factor."""
    alike: dict[bytes, list[str]] = {}
    for name in parameters:
        levels, values = pd.factorize(parameters[name], use_na_sentinel=False)
        if len(values) > 1:
            alike.setdefault(levels.astype(np.int64).tobytes(), []).append(name)
    return {tuple(names): np.frombuffer(levels, np.int64) for levels, names in alike.items()}


class _AdditiveModel:
    """Least squares, with a term for each level of each factor."""

    def __init__(self, factors: Sequence[np.ndarray], outcomes: np.ndarray) -> None:
        self.starts = np.cumsum([0, *(levels.max() + 1 for levels in factors)])
        self.freedom = 0
        if self.starts[-1] > _MOST_TERMS:
            return
        design = np.hstack([np.eye(levels.max() + 1)[levels] for levels in factors])
        self.gram = design.T @ design
        self.inverse = np.linalg.pinv(self.gram, rcond=1e-10, hermitian=True)
        self.terms = self.inverse @ design.T @ outcomes
        self.freedom = len(design) - round(np.trace(self.inverse @ self.gram))
        self.squares = np.sum((outcomes - design @ self.terms) ** 2)

    def difference(
        self, factor: int, level: int, reference: int
    ) -> tuple[float, float, float] | None:
        """With its 95% interval. None if the data cannot tell it from other factors' effects."""
        if self.freedom < _LEAST_FREEDOM:
            return None
        weights = np.zeros(len(self.terms))
        weights[self.starts[factor] + np.array([level, reference])] = 1, -1
        if not np.allclose(weights @ self.inverse @ self.gram, weights, atol=1e-6):
            return None
        error = np.sqrt(self.squares / self.freedom * (weights @ self.inverse @ weights))
        effect, margin = weights @ self.terms, stdtrit(self.freedom, 0.975) * error
        return effect, effect - margin, effect + margin
