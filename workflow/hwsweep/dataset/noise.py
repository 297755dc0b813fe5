"""How much repeated measurements differ."""

import pandas as pd

from hwsweep.dataset.summary import CV

# Weaver and McKee's coefficient of variation for hardware counters, to compare with.
PUBLISHED_COUNTER_CV = 0.0107
# Rounds whose medians are further apart than this ratio are said to disagree.
AGREEMENT = 1.1


def noise_table(configurations: pd.DataFrame) -> pd.DataFrame:
    """Over the configurations: the median and 90th percentile of each quantity's variation."""
    columns = configurations[[name for name in configurations if name.startswith(CV)]]
    table = pd.DataFrame({"cv_median": columns.median(), "cv_p90": columns.quantile(0.9)})
    return table.rename(index=lambda name: name.removeprefix(CV))


def round_agreement(configurations: pd.DataFrame) -> dict[str, float] | None:
    """Of the ratio between a configuration's slowest and fastest round. None with one round."""
    spread = configurations["round_spread"].dropna()
    if spread.empty:
        return None
    return {
        "median": float(spread.median()),
        "p90": float(spread.quantile(0.9)),
        "share_disagreeing": float((spread > AGREEMENT).mean()),
    }
