"""How much repeated measurements differ."""

import pandas as pd

from hwsweep.dataset.description import Noise, RoundAgreement
from hwsweep.dataset.summary import CV

# Weaver and McKee's coefficient of variation for hardware counters, to compare with.
PUBLISHED_COUNTER_CV = 0.0107
# Rounds whose medians are further apart than this ratio are said to disagree.
AGREEMENT = 1.1


def noise(configurations: pd.DataFrame) -> dict[str, Noise]:
    """Of the time, and of each counter."""
    columns = configurations[[name for name in configurations if name.startswith(CV)]]
    return {
        name.removeprefix(CV): Noise() if pd.isna(median) else Noise(cv_median=median, cv_p90=p90)
        for name, median, p90 in zip(columns, columns.median(), columns.quantile(0.9), strict=True)
    }


def round_agreement(configurations: pd.DataFrame) -> RoundAgreement | None:
    """None with one round."""
    spread = configurations["round_spread"].dropna()
    if spread.empty:
        return None
    return RoundAgreement(
        median=spread.median(),
        p90=spread.quantile(0.9),
        share_disagreeing=(spread > AGREEMENT).mean(),
    )
