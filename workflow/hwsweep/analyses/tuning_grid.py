"""Bringing shards onto one grid of settings, on which regrets can be compared."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Sweeps, log_instructions
from hwsweep.store.schema import PARAM

SHARD = ["region", "size"]


def on_one_grid(
    signatures: pd.DataFrame,
    features: list[str],
    shards: pd.DataFrame,
    table: pd.DataFrame,
    parameters: list[str],
    left_out: Counter[str],
    like: Sweeps | None = None,
) -> Sweeps | None:
    """`table` has each configuration's cost, and `shards` each label. The grid is that of `like`,
    if given. Shards that cannot be used are counted in `left_out`, by reason."""
    keys = pd.MultiIndex.from_frame(shards[SHARD].astype(str))
    signatures, table = (each[_numbers(keys, each) >= 0] for each in (signatures, table))
    settings = table[parameters].drop_duplicates().sort_values(parameters).astype(str)
    settings = settings if like is None else like.settings.add_prefix(PARAM)
    joint = pd.MultiIndex.from_frame(settings)
    table = table[_numbers(joint, table) >= 0]
    cells = _numbers(keys, table), _numbers(joint, table)
    costs, tried = np.full((len(keys), len(joint)), np.nan), np.zeros((len(keys), len(joint)), bool)
    costs[cells] = table["cost"].where(table["status"] == "ok")
    tried[cells] = (table["status"] != "ok") | table["cost"].notna()

    usable = np.ones(len(keys), bool)

    def require(holds: NDArray[np.bool_], lack: str) -> None:
        left_out[lack] += int((usable & ~holds).sum())
        usable[~holds] = False

    require(np.isin(np.arange(len(keys)), _numbers(keys, signatures)), "without the counters")
    grid = np.ones(len(joint), bool) if like is not None else _widest_grid(tried[usable])
    covered = tried[:, grid].all(axis=1) & ~np.isnan(costs[:, grid]).all(axis=1)
    require(covered & (grid.sum() > 1), "not swept over the same two or more settings as the rest")
    if not usable.any():
        return None

    costs, shards, keys, joint = costs[usable][:, grid], shards[usable], keys[usable], joint[grid]
    signatures = signatures[_numbers(keys, signatures) >= 0]
    best, labels = np.nanmin(costs, axis=1), _numbers(joint, shards)
    rows = signatures.reindex(columns=features).astype(float)
    rows[LOG_INSTRUCTIONS] = log_instructions(signatures).to_numpy()
    described = shards[[*SHARD, "fold"]].assign(
        # A shard that was swept further may have its label beyond the grid.
        label=np.where(labels >= 0, labels, np.nanargmin(costs, axis=1)),
        default=shards["default"].to_numpy(float) / best,
    )
    return Sweeps(
        features=rows.reset_index(drop=True),
        shard=_numbers(keys, signatures),
        shards=described.reset_index(drop=True),
        settings=joint.to_frame(index=False).rename(columns=lambda name: name.removeprefix(PARAM)),
        regret=costs / best[:, None],
    )


def _numbers(index: pd.MultiIndex, rows: pd.DataFrame) -> Any:
    return index.get_indexer(pd.MultiIndex.from_frame(rows[index.names].astype(str)))


def _widest_grid(tried: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of the sets of settings that shards were swept over, the one that keeps most choices."""
    return max(
        np.unique(tried, axis=0),
        key=lambda grid: (grid.sum() - 1) * tried[:, grid].all(axis=1).sum(),
        default=np.zeros(tried.shape[1], bool),
    )
