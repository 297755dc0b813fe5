"""What tuning learns from: profiled runs, each with what the sweep of its region and size found."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hwsweep.dataset.statistics import Flags

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Split = tuple[Indices, Indices]
LOG_INSTRUCTIONS = "log_instructions"
# A setting without a time counts as so many times as bad as the worst that has one.
FAILURE_PENALTY = 2


@dataclass(frozen=True)
class Sweeps:
    # One row a signature: what one profiled run of an unknown program would give.
    features: pd.DataFrame
    # Each signature's row in `shards` and `regret`.
    shard: Indices
    # region, size; fold, which the strict protocol holds out whole; kin, which a model holds out
    # whole to test itself; label, the reference study's row of `settings`; and default and
    # all_cores, the regrets of not tuning, which are NaN where that was not measured.
    shards: pd.DataFrame
    # One row a joint setting, and one column a parameter. The values are text.
    settings: pd.DataFrame
    # Shards by settings: the objective over the shard's best. NaN failed or timed out.
    regret: Floats
    # Shards by settings: the best and those that cannot be told from it. None goes by the labels.
    tied: Flags | None = None
    # The parameters that have no best value on one thread, such as the affinity.
    team_parameters: tuple[str, ...] = ()
    # How many further settings only some shards have.
    off_grid: int = 0

    def __len__(self) -> int:
        return len(self.shard)

    def each(self, column: str) -> NDArray[np.generic]:
        """A column of `shards`, for each signature."""
        return np.asarray(self.shards[column].to_numpy()[self.shard])

    def only(self, rows: Indices) -> "Sweeps":
        """These signatures. Other shards' sweeps go too, so that no fit can look at them."""
        kept, shard = np.unique(self.shard[rows], return_inverse=True)
        features = self.features.iloc[rows].reset_index(drop=True)
        shards = self.shards.iloc[kept].reset_index(drop=True)
        tied = None if self.tied is None else self.tied[kept]
        return replace(
            self, features=features, shard=shard, shards=shards, regret=self.regret[kept], tied=tied
        )

    def as_published(self) -> "Sweeps":
        """As the reference study has them: each shard's label has won, however narrowly."""
        return replace(self, tied=None, team_parameters=())

    @cached_property
    def log_regret(self) -> Floats:
        penalty = FAILURE_PENALTY * np.nanmax(self.regret, axis=1, keepdims=True)
        return np.log(np.where(np.isnan(self.regret), penalty, self.regret))

    @cached_property
    def measured(self) -> Flags:
        """The settings that have a time in some shard, and so may be advised."""
        return np.asarray(~np.isnan(self.regret).all(axis=0))

    def strict_splits(self) -> list[Split]:
        folds = self.each("fold")
        return [
            (np.flatnonzero(folds != name), np.flatnonzero(folds == name))
            for name in np.unique(folds)
        ]


def log_instructions(signatures: pd.DataFrame) -> pd.Series:
    work = signatures["instructions"].astype(float)
    return np.log(work.where(work > 0))
