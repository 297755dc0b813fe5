"""The baseline of an import, which seldom holds a run with OpenMP's defaults."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hwsweep.analyses.setting_names import is_team_parameter
from hwsweep.dataset.labels import UNTOUCHED
from hwsweep.learn.sweeps import Sweeps


def all_cores(settings: pd.DataFrame) -> dict[str, str]:
    """The most threads, and whichever of OpenMP's defaults were swept with them."""
    threads = pd.to_numeric(settings.reindex(columns=["threads"])["threads"], errors="coerce")
    if threads.isna().any():
        return {}
    # The most threads of a hybrid program may have the fewest ranks.
    ranks = pd.to_numeric(settings.reindex(columns=["ranks"])["ranks"], errors="coerce").fillna(1)
    most = np.lexsort((threads, threads * ranks))[-1]
    fixed = {name: settings[name].iloc[most] for name in ("ranks", "threads") if name in settings}
    for name in sorted(filter(is_team_parameter, settings), key=lambda name: name != "schedule"):
        values = settings.loc[_having(settings, fixed), name]
        untouched = values[values.str.lower().isin(UNTOUCHED)]
        if len(untouched) and settings[name].nunique() > 1:
            fixed[name] = untouched.iloc[0]
    return fixed


def with_all_cores(sweeps: Sweeps) -> Sweeps:
    """Its regret is a mean over the other parameters' values. To pick one would be tuning."""
    if not (fixed := all_cores(sweeps.settings)):
        return sweeps
    regret = np.exp(sweeps.log_regret[:, _having(sweeps.settings, fixed)].mean(axis=1))
    return replace(sweeps, shards=sweeps.shards.assign(all_cores=regret))


def _having(settings: pd.DataFrame, values: dict[str, str]) -> pd.Series:
    return settings[list(values)].eq(pd.Series(values)).all(axis=1)
