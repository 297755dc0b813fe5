"""A platform's dataset, as the tuning models learn from it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from hwsweep.analyses.all_cores import with_all_cores
from hwsweep.analyses.cards import TrainedOnSweeps
from hwsweep.analyses.families import region_families
from hwsweep.analyses.other_settings import SharedSettings, shared_settings
from hwsweep.analyses.platforms import modelled_regions
from hwsweep.analyses.training import dealt_into_folds, sample_by_size, with_our_threads
from hwsweep.analyses.tuning_grid import SHARD, on_one_grid, with_costs
from hwsweep.dataset.description import Dataset, read_dataset
from hwsweep.dataset.fastest import as_openmp
from hwsweep.dataset.imported import CONFIGURATION, PARTIAL
from hwsweep.dataset.labels import AFFINITY, SCHEDULE, THREADS
from hwsweep.dataset.programs import (
    program_regions,
    swept_settings,
    under_schedules,
    without_applications,
)
from hwsweep.dataset.records import Unavailable
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.learn.sweeps import Sweeps
from hwsweep.project.imports import find_platform, summary_folders
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE, is_validation
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER, PARAM, PARAMETERS
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import Objective, objective_named

_NO_COUNTERS = Unavailable(reason="This platform has no counter that varies between its runs.")
_UNFINISHED = "unfinished, or with a timeout that might have won"
# With more families than this, several are held out together.
_MOST_FAMILIES = 8


@dataclass(frozen=True)
class TuningData:
    study: Study
    platform: str
    # In place of the regions' own.
    objective: Objective | None = None
    # Takes an import's regions with other settings than our four, if those are the most.
    any_settings: bool = False
    # Without them the sweeps have no features, and serve only to find fixed settings.
    with_counters: bool = True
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

    def training(self) -> Sweeps | Unavailable:
        """Of the regions that may be trained on."""
        if regions := [each for each in self._modelled if not is_validation(each)]:
            return self.openmp(regions)
        if self.openmp_regions:
            return Unavailable(
                reason=f"Its OpenMP regions are all {VALIDATION_SUITE}/*, which reach no fit."
            )
        if self.is_imported and isinstance(self._shared_settings, Unavailable):
            return self._shared_settings
        return Unavailable(reason="None of its regions has a time on OpenMP's grid of settings.")

    def without_counters(self) -> "TuningData":
        return replace(self, with_counters=False, left_out=Counter())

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
        return (
            self._other_settings.regions if self._other_settings else self._dataset.openmp_regions
        )

    @cached_property
    def _other_settings(self) -> SharedSettings | None:
        found = self._shared_settings if self.any_settings and self.is_imported else None
        if isinstance(found, SharedSettings):
            return found if len(found.regions) > len(self._dataset.openmp_regions) else None
        return None

    @cached_property
    def _shared_settings(self) -> SharedSettings | Unavailable:
        path = self.study.layout.dataset(self.platform) / "configurations.parquet"
        names = [name for name in pq.read_schema(path).names if name.startswith(PARAM)]
        table = pd.read_parquet(path, columns=["region", *names])
        apart = [*self._dataset.openmp_regions, *self._dataset.application_regions]
        return shared_settings(table[~table["region"].isin(apart)])

    @cached_property
    def counters(self) -> list[str]:
        return self._dataset.usable_counters

    @cached_property
    def _held_counters(self) -> pd.DataFrame:
        """For the training regions that have any, whether they have each."""
        path = self.study.layout.dataset(self.platform) / "configurations.parquet"
        table = pd.read_parquet(path, columns=["region", *(COUNTER + c for c in self.counters)])
        training = [each for each in self.openmp_regions if not is_validation(each)]
        held = table[table["region"].isin(training)].groupby("region").count() > 0
        return held[held.any(axis=1)]

    @cached_property
    def _shared_counters(self) -> list[str]:
        """Those that every training region has: that one is missing would give a region away."""
        return [name for name, held in self._held_counters.items() if held.all()]

    def _why_no_counters(self) -> Unavailable:
        if not self.counters:
            return _NO_COUNTERS
        commonest = self._held_counters.sum().idxmax()
        lacking = self._held_counters.index[~self._held_counters[commonest]]
        return Unavailable(
            reason="The regions have no counter in common. The commonest is "
            f"{commonest.removeprefix(COUNTER)}, and {len(lacking)} lack it, such as {lacking[0]}."
        )

    @cached_property
    def _swept_settings(self) -> pd.DataFrame:
        """Of the whole platform, so that a region's own models name the same settings."""
        path = self.study.layout.dataset(self.platform) / "configurations.parquet"
        table = pd.read_parquet(path, columns=["region", *PARAMETERS])
        return swept_settings(without_applications(table, self._dataset))

    def openmp(self, regions: list[str], like: Sweeps | None = None) -> Sweeps | Unavailable:
        """Folds are families. With `like`, they have its settings and must have its counters."""
        if self.with_counters and not self._shared_counters:
            return self._why_no_counters()
        if (labels := self._finished_labels(regions)).empty:
            return self._nothing_left()
        regions, objective = list(labels["region"].unique()), self.shared_objective
        tables = [self._summary(each, "configurations") for each in regions]
        if self._other_settings:
            table = self._other_settings.in_our_terms(pd.concat(tables, ignore_index=True))
            table, programs = with_costs(table, objective), set[str]()
            shards, parameters = _labelled(table, labels), self._other_settings.varied
        else:
            table = pd.concat(map(self._in_our_terms, tables), ignore_index=True)
            programs, parameters = program_regions(table), PARAMETERS
            table, shards = self._on_our_grid(with_costs(table, objective), labels)
        families = shards["region"].map(self._families)
        shards = shards.assign(
            family=families, fold=_folds(families, shards["region"].isin(programs))
        )
        signatures = self._with_shared_counters(regions) if self.with_counters else None
        features = [*self._shared_counters, *[THREADS] * (THREADS in table)] * self.with_counters
        level = self.study.config.significance
        sweeps = on_one_grid(
            signatures, features, shards, table, parameters, objective, level, self.left_out, like
        )
        if sweeps is None:
            return self._nothing_left()
        return with_all_cores(sweeps) if self.is_imported else sweeps

    @cached_property
    def _families(self) -> dict[str, str]:
        return region_families(self.study, self.platform)

    def _finished_labels(self, regions: list[str]) -> pd.DataFrame:
        labels = self._labels("fastest" if self._other_settings else "openmp")
        labels = labels[labels["region"].isin(regions)]
        alike = labels["region"].isin(
            [each for each in regions if self.objective_of(each).name == self.shared_objective.name]
        )
        self.left_out["with another objective than most regions"] += int((~alike).sum())
        labels = labels[alike]
        unknown = labels.filter([PARTIAL, "capped"]).astype(bool).any(axis=1)
        self.left_out[_UNFINISHED] += int(unknown.sum())
        return labels[~unknown]

    def _on_our_grid(
        self, table: pd.DataFrame, labels: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The configurations without the defaults, and the labels with the defaults' cost."""
        untuned = table[AFFINITY] == UNBOUND
        default = table[untuned & (table["status"] == "ok")].groupby(SHARD)["cost"].min()
        shards = labels.rename(columns={name.removeprefix(PARAM): name for name in PARAMETERS})
        grid, shards = table[~untuned], shards.join(default.rename("default"), on=SHARD)
        if (table[SCHEDULE] == OWN_SCHEDULE).any():
            # No schedule that is asked for changes a region's own, so all cost the same.
            grid = under_schedules(grid, self._swept_settings)
            shards = under_schedules(shards, self._swept_settings.drop_duplicates(AFFINITY))
        return grid, shards

    def _with_shared_counters(self, regions: list[str]) -> pd.DataFrame:
        quota = self.study.config.models.max_rows // max(1, len(self._modelled))
        signatures = pd.concat([self._signatures(each, max(1, quota)) for each in regions])
        counts = signatures.reindex(columns=self._shared_counters).notna()
        has_all = counts.groupby(signatures["region"].to_numpy()).transform("any").all(axis=1)
        return signatures[has_all.to_numpy()]

    def _nothing_left(self) -> Unavailable:
        if not (counts := +self.left_out):
            return Unavailable(reason="No size has a result under two or more settings.")
        causes = "; ".join(f"{count:,} {reason}" for reason, count in counts.items())
        return Unavailable(reason=f"Every sweep was left out: {causes}.")

    def other(self, region: str) -> Sweeps | Unavailable:
        """Of a region with parameters of its own, such as a GPU kernel. Folds are sizes."""
        if not self.counters:
            return _NO_COUNTERS
        labels = self._labels("fastest")
        labels = labels[labels["region"] == region]
        self.left_out["searched only in part"] += int(
            (partial := labels[PARTIAL].astype(bool)).sum()
        )
        if partial.all():
            return self._nothing_left()
        objective, config = self.objective_of(region), self.study.config
        table = with_costs(self._summary(region, "configurations"), objective)
        shards = _labelled(table, labels[~partial])
        shards = shards.assign(
            family=region, fold=shards["size"].map(dealt_into_folds(shards["size"]))
        )
        signatures = self._signatures(region, config.models.max_rows)
        features = [name for c in self.counters if (name := COUNTER + c) in signatures]
        sweeps = on_one_grid(
            signatures,
            features,
            shards,
            table,
            _varied(table),
            objective,
            config.significance,
            self.left_out,
        )
        return self._nothing_left() if sweeps is None else sweeps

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
            settings_left_out=sweeps.off_grid,
        )

    def _signatures(self, region: str, quota: int) -> pd.DataFrame:
        table = self._summary(region, "signatures")
        if table.empty:
            return pd.DataFrame(columns=[*SHARD, INSTRUCTIONS])
        if self._other_settings and region in self.openmp_regions:
            table = self._other_settings.in_our_terms(table)
        elif region in self.openmp_regions:
            table = with_our_threads(table)
        return sample_by_size(table, quota, np.random.default_rng(self.study.config.seed))

    @cached_property
    def is_imported(self) -> bool:
        return find_platform(self.study, self.platform).is_imported

    def _in_our_terms(self, table: pd.DataFrame) -> pd.DataFrame:
        """An import may call the thread count something else."""
        if not self.is_imported:
            return table
        ours = as_openmp(table)
        return table if ours is None else ours


def _varied(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name.startswith(PARAM) and table[name].nunique() > 1]


def _labelled(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Each shard's best row, by the labels of regions with parameters of their own."""
    return table.merge(labels[[*SHARD, CONFIGURATION]]).assign(default=np.nan)


def _folds(families: pd.Series, is_program: pd.Series) -> pd.Series:
    """Programs are dealt apart, so that they move no other family."""
    # The config may have put a program in one family with other regions.
    own = is_program.groupby(families).transform("all")
    folds, crowded = families, False
    for kind in (~own, own):
        if crowded := crowded or folds[kind].nunique() > _MOST_FAMILIES:
            folds = folds.mask(kind, folds.map(dealt_into_folds(folds[kind])))
    return folds


def openmp_sweeps(
    study: Study, platform: str, objective: Objective | None = None
) -> Sweeps | Unavailable:
    """The regions on our grid of settings that may be trained on."""
    return TuningData(study, platform, objective).training()
