"""Bringing shards onto one grid of settings, on which regrets can be compared."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.analyses.setting_names import is_team_parameter
from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.costs import positive_costs, round_values
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.significance import tied_with
from hwsweep.dataset.statistics import Flags
from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Floats, Sweeps, log_instructions
from hwsweep.store.schema import PARAM
from hwsweep.study.objectives import Objective

SHARD = ["region", "size"]
# With few rounds a test finds hardly anything worse than the best. Beyond this regret it is.
_WORST_TIE = 1.25


def with_costs(table: pd.DataFrame, objective: Objective) -> pd.DataFrame:
    table = in_all_calls(table)
    values = objective.value(table)
    if objective.metric:
        shards = values.where(table["status"] == "ok").groupby([table[key] for key in SHARD])
        values = shards.transform(lambda each: positive_costs(objective, each.to_numpy(float)))
    return table.assign(cost=values)


def on_one_grid(
    signatures: pd.DataFrame | None,
    features: list[str],
    shards: pd.DataFrame,
    table: pd.DataFrame,
    parameters: list[str],
    objective: Objective,
    significance: float,
    left_out: Counter[str],
    like: Sweeps | None = None,
) -> Sweeps | None:
    """`table` is `with_costs`, and `shards` has each label. The grid is that of `like`, if given.
    Shards that cannot be used are counted in `left_out`, by reason. Without signatures, each shard
    gets one that has no features."""
    has_features, signatures = (
        signatures is not None,
        shards[SHARD] if signatures is None else signatures,
    )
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
    places = np.zeros(costs.shape, np.intp)
    places[cells] = np.arange(len(table))

    usable = np.ones(len(keys), bool)

    def require(holds: Flags, lack: str) -> None:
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
    rows = signatures.reindex(columns=features).apply(pd.to_numeric, errors="coerce").astype(float)
    if has_features:
        rows[LOG_INSTRUCTIONS] = log_instructions(signatures).to_numpy()
    regret = costs / best[:, None]
    tied = [
        _ties(table, *each, objective, significance)
        for each in zip(places[usable][:, grid], regret, strict=True)
    ]
    # A study of one family can still show what holds for its other regions, or else other sizes.
    kin = next((each for each in ("family", "region") if shards[each].nunique() > 1), "size")
    described = shards[[*SHARD, "family"]].assign(
        fold=shards["fold"],
        kin=shards[kin],
        all_cores=np.nan,
        # A shard that was swept further may have its label beyond the grid.
        label=np.where(labels >= 0, labels, np.nanargmin(costs, axis=1)),
        default=shards["default"].to_numpy(float) / best,
    )
    return Sweeps(
        features=rows.reset_index(drop=True),
        shard=_numbers(keys, signatures),
        shards=described.reset_index(drop=True),
        settings=joint.to_frame(index=False).rename(columns=lambda name: name.removeprefix(PARAM)),
        regret=regret,
        tied=np.array(tied),
        off_grid=int(tried[usable][:, ~grid].any(axis=0).sum()),
        team_parameters=tuple(n.removeprefix(PARAM) for n in joint.names if is_team_parameter(n)),
    )


def _ties(
    table: pd.DataFrame, places: Any, regret: Floats, objective: Objective, level: float
) -> Flags:
    """One shard's settings that are not significantly worse than its best. Where there are no
    rounds to test that, those that are near it."""
    tied, close = regret <= NEAR_BEST, np.flatnonzero(regret <= _WORST_TIE)
    rounds = round_values(objective, table.iloc[places[close]])
    best = int(regret[close].argmin())
    if len(rounds[best]) > 1:
        tested = np.array([len(each) > 1 for each in rounds])
        tied[close[tested]] = tied_with(best, rounds, level, objective.is_max)[tested]
    return tied


def _numbers(index: pd.MultiIndex, rows: pd.DataFrame) -> Any:
    return index.get_indexer(pd.MultiIndex.from_frame(rows[index.names].astype(str)))


def _widest_grid(tried: Flags) -> Flags:
    """The set of settings that keeps most choices: one that a shard was swept over, or, since each
    may lack a few of its own, what the fullest have in common."""
    swept = np.unique(tried, axis=0)
    common = np.logical_and.accumulate(swept[np.argsort(-swept.sum(axis=1), kind="stable")])
    return max(
        [*swept, *common],
        key=lambda grid: (grid.sum() - 1) * tried[:, grid].all(axis=1).sum(),
        default=np.zeros(tried.shape[1], bool),
    )
