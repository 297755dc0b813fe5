"""A platform's dataset, as the tuning models learn from it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from hwsweep.analyses.cards import TrainedOnSweeps
from hwsweep.analyses.platforms import modelled_regions
from hwsweep.analyses.training import dealt_into_folds, sample_by_size
from hwsweep.analyses.tuning_grid import SHARD, on_one_grid
from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.costs import positive_costs
from hwsweep.dataset.description import Dataset, read_dataset
from hwsweep.dataset.fastest import as_openmp
from hwsweep.dataset.imported import PARTIAL
from hwsweep.dataset.labels import AFFINITY, SCHEDULE, THREADS
from hwsweep.dataset.programs import (
    program_regions,
    swept_settings,
    under_schedules,
    without_applications,
)
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.learn.sweeps import Sweeps
from hwsweep.project.imports import find_platform, summary_folders
from hwsweep.project.study import Study
from hwsweep.regions.catalog import family, is_validation
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER, PARAM, PARAMETERS
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import Objective, objective_named

# With more families than this, several are held out together.
_MOST_FAMILIES = 8


@dataclass(frozen=True)
class TuningData:
    study: Study
    platform: str
    # In place of the regions' own.
    objective: Objective | None = None
    # The shards that could not be used, by reason.
    left_out: Counter[str] = field(default_factory=Counter)

    @cached_property
    def _dataset(self) -> Dataset:
        return read_dataset(self.study.layout, self.platform)

    def _labels(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.study.layout.dataset(self.platform) / f"{name}.parquet")

    def _summary(self, region: str, name: str) -> pd.DataFrame:
        path = summary_folders(self.study, self.platform)[region] / f"{name}.parquet"
        return pd.read_parquet(path) if path.exists() else pd.DataFrame()

    def training(self) -> Sweeps | None:
        return self.openmp([each for each in self._modelled if not is_validation(each)])

    @cached_property
    def _modelled(self) -> list[str]:
        modelled = modelled_regions(self.study, self.platform, self._dataset)
        return [each for each in self.openmp_regions if each in modelled]

    def objective_of(self, region: str) -> Objective:
        return self.objective or self._dataset.objective_of(region, self.study.config.objective)

    @cached_property
    def shared_objective(self) -> Objective:
        """That of most OpenMP regions. A model of several regions is for one objective."""
        names = Counter(self.objective_of(region).name for region in self.openmp_regions)
        return objective_named(names.most_common()[0][0] if names else self.study.config.objective)

    @property
    def openmp_regions(self) -> list[str]:
        return self._dataset.openmp_regions

    @cached_property
    def counters(self) -> list[str]:
        return self._dataset.usable_counters

    @cached_property
    def _shared_counters(self) -> list[str]:
        """Those that every training region has: that one is missing would give a region away."""
        path = self.study.layout.dataset(self.platform) / "configurations.parquet"
        table = pd.read_parquet(path, columns=["region", *(COUNTER + c for c in self.counters)])
        training = [each for each in self.openmp_regions if not is_validation(each)]
        held = table[table["region"].isin(training)].groupby("region").count() > 0
        return [name for name in held if held[name][held.any(axis=1)].all()]

    @cached_property
    def _swept_settings(self) -> pd.DataFrame:
        """Of the whole platform, so that a region's own models name the same settings."""
        path = self.study.layout.dataset(self.platform) / "configurations.parquet"
        table = pd.read_parquet(path, columns=["region", *PARAMETERS])
        return swept_settings(without_applications(table, self._dataset))

    def openmp(self, regions: list[str], like: Sweeps | None = None) -> Sweeps | None:
        """Folds are families. With `like`, they have its settings and must have its counters."""
        labels, objective = self._labels("openmp"), self.shared_objective
        labels = labels[labels["region"].isin(regions)]
        alike = labels["region"].isin(
            [each for each in regions if self.objective_of(each).name == objective.name]
        )
        self.left_out["with another objective than most regions"] += int((~alike).sum())
        labels = labels[alike]
        unknown = (labels["partial"] | labels["capped"]).astype(bool)
        self.left_out["unfinished, or with a timeout that might have won"] += int(unknown.sum())
        labels = labels[~unknown].rename(columns={n.removeprefix(PARAM): n for n in PARAMETERS})
        if labels.empty or not self._shared_counters:
            return None
        regions = list(labels["region"].unique())
        quota = self.study.config.models.max_rows // max(1, len(self._modelled))
        signatures = pd.concat([self._signatures(each, max(1, quota)) for each in regions])
        counts = signatures.reindex(columns=self._shared_counters).notna()
        has_all = counts.groupby(signatures["region"].to_numpy()).transform("any").all(axis=1)
        signatures = signatures[has_all.to_numpy()]
        tables = [self._in_our_terms(self._summary(each, "configurations")) for each in regions]
        table = pd.concat(tables, ignore_index=True)
        table["cost"] = _costs(objective, table)
        untuned = table[AFFINITY] == UNBOUND
        default = (
            table[untuned & (table["status"] == "ok")]
            .groupby(SHARD)["cost"]
            .min()
            .rename("default")
        )
        programs = program_regions(table)
        shards = labels.assign(fold=_folds(labels["region"], programs)).join(default, on=SHARD)
        features = [*self._shared_counters, THREADS]
        grid = table[~untuned]
        if (table[SCHEDULE] == OWN_SCHEDULE).any():
            # No schedule that is asked for changes a region's own, so all cost the same.
            grid = under_schedules(grid, self._swept_settings)
            shards = under_schedules(shards, self._swept_settings.drop_duplicates(AFFINITY))
        return on_one_grid(signatures, features, shards, grid, PARAMETERS, self.left_out, like)

    def other(self, region: str) -> Sweeps | None:
        """Of a region with parameters of its own, such as a GPU kernel. Folds are sizes."""
        labels = self._labels("fastest")
        labels = labels[(labels["region"] == region) & ~labels[PARTIAL].astype(bool)]
        if labels.empty or not self.counters:
            return None
        table = self._summary(region, "configurations")
        parameters = [n for n in table if n.startswith(PARAM) and table[n].nunique() > 1]
        table = table.assign(cost=_costs(self.objective_of(region), table))
        best = table.merge(labels[[*SHARD, "configuration"]])
        shards = best.assign(fold=best["size"].map(dealt_into_folds(best["size"])), default=np.nan)
        signatures = self._signatures(region, self.study.config.models.max_rows)
        features = [name for c in self.counters if (name := COUNTER + c) in signatures]
        return on_one_grid(signatures, features, shards, table, parameters, self.left_out)

    def described(self, sweeps: Sweeps, advice: str) -> TrainedOnSweeps:
        """For a card. Its counters include what the features are made with."""
        features, known = list(sweeps.features), self._dataset.references
        counters = [name.removeprefix(COUNTER) for name in features if name.startswith(COUNTER)]
        needed = [*(known[name] for name in counters), instructions_among(known)]
        return TrainedOnSweeps(
            counters=[*dict.fromkeys([*counters, *(name for name in needed if name in known)])],
            features=features,
            rows=len(sweeps),
            settings=int(sweeps.measured.sum()),
            left_out=dict(+self.left_out),
            advice=advice,
        )

    def _signatures(self, region: str, quota: int) -> pd.DataFrame:
        table = self._summary(region, "signatures")
        if table.empty:
            return pd.DataFrame(columns=[*SHARD, INSTRUCTIONS])
        table = self._in_our_terms(table) if region in self.openmp_regions else table
        return sample_by_size(table, quota, np.random.default_rng(self.study.config.seed))

    @cached_property
    def _is_imported(self) -> bool:
        return find_platform(self.study, self.platform).is_imported

    def _in_our_terms(self, table: pd.DataFrame) -> pd.DataFrame:
        """An import may call the thread count something else."""
        if not self._is_imported:
            return table
        ours = as_openmp(table)
        return table if ours is None else ours


def _costs(objective: Objective, table: pd.DataFrame) -> pd.Series:
    values = objective.value(in_all_calls(table))
    if not objective.metric:
        return values
    shards = values.where(table["status"] == "ok").groupby([table[key] for key in SHARD])
    return shards.transform(lambda each: positive_costs(objective, each.to_numpy(float)))


def _folds(regions: pd.Series, programs: set[str]) -> pd.Series:
    """A program is one family. Programs are dealt apart, so that they move no other family."""
    own = regions.isin(programs)
    folds = regions.map(family).mask(own, regions.str.partition("/")[0] + "/*")
    crowded = False
    for kind in (~own, own):
        if crowded := crowded or folds[kind].nunique() > _MOST_FAMILIES:
            folds = folds.mask(kind, folds.map(dealt_into_folds(folds[kind])))
    return folds


def openmp_sweeps(study: Study, platform: str, objective: Objective | None = None) -> Sweeps | None:
    """The regions that may be trained on. None if none has both signatures and labels."""
    return TuningData(study, platform, objective).training()
