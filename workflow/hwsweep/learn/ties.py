"""What there is to learn from sweeps in which several settings are as good as the best."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hwsweep.dataset.statistics import Flags
from hwsweep.learn.sweeps import Floats, Indices, Sweeps


def without_chance_winners(sweeps: Sweeps) -> Floats:
    """The log regrets, with one value for a shard's tied settings, and for those on one thread."""
    logs = sweeps.log_regret.copy()
    if sweeps.tied is not None:
        level = logs.mean(axis=1, where=sweeps.tied, keepdims=True)
        logs = np.where(sweeps.tied, level, logs)
    for twins in _serial_twins(sweeps):
        logs[:, twins] = np.median(logs[:, twins], axis=1, keepdims=True)
    return logs


def labels_to_learn(sweeps: Sweeps, parameter: str) -> tuple[NDArray[np.str_], Flags]:
    """For each signature a best value, and whether it matters which value is taken."""
    values = sweeps.settings[parameter].to_numpy(str)
    chosen = _fewest_settings(sweeps)
    matters = (_tied_values(sweeps, parameter) < len(set(values))) & ~_moot(
        sweeps, parameter, chosen
    )
    return values[chosen][sweeps.shard], matters[sweeps.shard]


def labels_to_score(sweeps: Sweeps, parameter: str) -> tuple[NDArray[np.str_], Flags]:
    """For each signature a best value, and whether every other value is worse."""
    best = _best(sweeps).argmax(axis=1)
    is_sole = (_tied_values(sweeps, parameter) == 1) & ~_moot(sweeps, parameter, best)
    return sweeps.settings[parameter].to_numpy(str)[best][sweeps.shard], is_sole[sweeps.shard]


def usual_twins(sweeps: Sweeps) -> Indices:
    """For each setting itself; but on one thread, the one of its kind that is usually best."""
    usual, typical = np.arange(len(sweeps.settings)), sweeps.log_regret.mean(axis=0)
    for twins in _serial_twins(sweeps):
        usual[twins] = twins[typical[twins].argmin()]
    return usual


def _best(sweeps: Sweeps) -> Flags:
    if sweeps.tied is not None:
        return sweeps.tied
    return np.asarray(sweeps.shards["label"].to_numpy()[:, None] == np.arange(len(sweeps.settings)))


def _tied_values(sweeps: Sweeps, parameter: str) -> Indices:
    """How many of its values each shard's best settings have."""
    has_value = pd.get_dummies(sweeps.settings[parameter]).to_numpy(bool)
    return np.asarray((_best(sweeps) @ has_value).sum(axis=1))


def _fewest_settings(sweeps: Sweeps) -> Indices:
    """One of each shard's best settings, so that shards differ only where they must."""
    best, typical = _best(sweeps), sweeps.log_regret.mean(axis=0)
    chosen = np.full(len(best), -1)
    while (left := chosen < 0).any():
        setting = np.lexsort((typical, -best[left].sum(axis=0)))[0]
        chosen[left & best[:, setting]] = setting
    return chosen


def _on_one_thread(sweeps: Sweeps) -> Flags:
    if not sweeps.team_parameters or "threads" not in sweeps.settings:
        return np.zeros(len(sweeps.settings), bool)
    return np.asarray(pd.to_numeric(sweeps.settings["threads"], errors="coerce") == 1)


def _moot(sweeps: Sweeps, parameter: str, settings: Indices) -> Flags:
    return _on_one_thread(sweeps)[settings] & (parameter in sweeps.team_parameters)


def _serial_twins(sweeps: Sweeps) -> list[Indices]:
    """Each set of settings that differ only in what means nothing on one thread."""
    serial = np.flatnonzero(_on_one_thread(sweeps) & sweeps.measured)
    if not len(serial):
        return []
    rest = sweeps.settings.iloc[serial].drop(columns=list(sweeps.team_parameters))
    return [serial[each] for each in rest.groupby(list(rest)).indices.values()]
