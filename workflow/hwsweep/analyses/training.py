"""The signatures that a platform's models learn from, and the strict protocol's folds."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.imported import configuration_names
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.programs import program_regions
from hwsweep.project.imports import find_platform, summary_folders
from hwsweep.project.study import Study
from hwsweep.regions.catalog import is_validation
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.sizes import is_cache_size, size_level
from hwsweep.study.suite import in_suite, without_precision

if TYPE_CHECKING:
    from hwsweep.learn.ensemble import Ensemble

# What is held out whole: the size, or the configuration in a region that has only one size.
UNIT = "unit"
_FOLDS = ("1", "2", "3", "4", "5")
# As many as the published protocol needs.
_FEWEST_IMPORTED_SIGNATURES = 8


@dataclass
class TrainingSet:
    rows: pd.DataFrame
    # What one profiled run of an unknown program would give, and nothing else.
    features: list[str]
    # The signatures that there were to choose from.
    available: int
    # Imported regions with too few signatures, and regions with none of the counters.
    left_out: list[str] = field(default_factory=list)

    @property
    def counters(self) -> list[str]:
        return [name.removeprefix(COUNTER) for name in self.features if name != THREADS]


def ensemble_maker(study: Study) -> Callable[[], "Ensemble"]:
    def make() -> "Ensemble":
        # Imported late: it takes seconds, which a job with nothing to learn need not spend.
        from hwsweep.learn.ensemble import Ensemble

        return Ensemble(study.config.seed, max_rows=study.config.models.max_rows)

    return make


def training_set(study: Study, platform: str, counters: list[str]) -> TrainingSet:
    """At most `models.max_rows` signatures, shared equally among regions and then sizes."""
    applications = set(read_dataset(study.layout, platform).application_regions)
    paths = {
        region: path
        for region, folder in summary_folders(study, platform).items()
        if not is_validation(region) and region not in applications
        if (path := folder / "signatures.parquet").exists()
    }
    wanted = [*(COUNTER + name for name in counters), THREADS]
    quota = max(1, study.config.models.max_rows // max(len(paths), 1))
    generator = np.random.default_rng(study.config.seed)
    samples, available, left_out = [], 0, []
    is_imported = find_platform(study, platform).is_imported
    for region, path in paths.items():
        table = with_our_threads(pd.read_parquet(path))
        if is_imported and len(table) < _FEWEST_IMPORTED_SIGNATURES:
            left_out.append(region)
        elif len(table):
            available += len(table)
            sample = sample_by_size(table, quota, generator)
            parameters = sample[[name for name in sample if name.startswith(PARAM)]]
            if program_regions(sample):
                # Its affinities share one simulation, so holding out only one would hide nothing.
                parameters = parameters[[THREADS]]
            # A size in float would give away the same one in double.
            sizes = sample["size"].map(without_precision)
            several = len(set(map(without_precision, table["size"].unique()))) > 1
            units = sizes if several else configuration_names(parameters)
            samples.append(sample.reindex(columns=["region", "size", *wanted]).assign(unit=units))
    if not samples:
        return TrainingSet(pd.DataFrame(columns=["region"]), wanted, 0, left_out)
    rows = pd.concat(samples, ignore_index=True)
    rows[THREADS] = pd.to_numeric(rows[THREADS], errors="coerce")
    held = rows.groupby("region")[wanted].count() > 0
    # A region without any counter would cost all the others theirs.
    if (counted := held.drop(columns=THREADS).any(axis=1)).any():
        left_out += list(counted.index[~counted])
        rows, held = rows[rows["region"].map(counted)].reset_index(drop=True), held[counted]
    # That a counter is missing would give a region away.
    everywhere = held.all()
    return TrainingSet(rows, [name for name in wanted if everywhere[name]], available, left_out)


def with_our_threads(table: pd.DataFrame) -> pd.DataFrame:
    """An import may call the thread count something else."""
    threads = [name for name in table if name.startswith(PARAM) and openmp_name(name) == THREADS]
    return table if THREADS in table else table.rename(columns=dict.fromkeys(threads[:1], THREADS))


def sample_by_size(table: pd.DataFrame, quota: int, generator: np.random.Generator) -> pd.DataFrame:
    """Each size gives one more row in turn, until there are enough."""
    shuffled = pd.Series(generator.permutation(len(table)))
    turn = shuffled.groupby(table["size"].to_numpy()[shuffled]).cumcount()
    return table.iloc[np.sort(shuffled[np.argsort(turn, kind="stable")[:quota]])]


def strict_folds(rows: pd.DataFrame, configurations: pd.DataFrame) -> tuple[list[str], str]:
    """Each row's fold, and what a fold holds whole.

    Programs and computations have sizes of their own, and join the other regions' folds."""
    programs = program_regions(configurations)
    own = rows["region"].isin([*programs, *filter(in_suite, rows["region"].unique())]).to_numpy()
    if not own.any():
        return _folds(rows, configurations)
    folds, kinds = np.empty(len(rows), object), []
    names: Sequence[str] = _FOLDS
    if not own.all():
        folds[~own], kind = _folds(rows[~own], configurations)
        names, kinds = sorted(set(folds[~own])), kind.split(" or ")
    for region in rows.loc[own, "region"].unique():
        here = (rows["region"] == region).to_numpy()
        units = rows.loc[here, UNIT]
        folds[here] = units.map(dealt_into_folds(units, names))
        by_size = (units == rows.loc[here, "size"].map(without_precision)).all()
        kinds.append(
            "size" if by_size else "thread count" if region in programs else "configuration"
        )
    return list(folds), " or ".join(dict.fromkeys(kinds))


def _folds(rows: pd.DataFrame, configurations: pd.DataFrame) -> tuple[list[str], str]:
    if all(map(is_cache_size, rows["size"].unique())):
        levels = level_folds(configurations)
        return [
            levels[key] for key in zip(rows["region"], rows["size"], strict=True)
        ], "cache level"
    fold = dealt_into_folds(rows[UNIT].unique())
    kinds = {"size" if same else "configuration" for same in (rows[UNIT] == rows["size"]).unique()}
    return [fold[unit] for unit in rows[UNIT]], " or ".join(sorted(kinds, reverse=True))


def dealt_into_folds(units: Iterable[str], folds: Sequence[str] = _FOLDS) -> dict[str, str]:
    """In turn by rising value, so that each fold has small and large ones."""
    ordered = sorted(set(units), key=lambda unit: (_by_value(unit), unit))
    return {unit: folds[position % len(folds)] for position, unit in enumerate(ordered)}


def _by_value(text: str) -> list[tuple[str, int]]:
    return [(word, int(number or 0)) for word, number in re.findall(r"(\D*)(\d{0,18})", text)]


def level_folds(configurations: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Each region and size's cache level. Sizes that come to the same dimensions share one."""
    shards = configurations.drop_duplicates(["region", "size"]).sort_values("size")
    first_level: dict[tuple[object, ...], str] = {}
    folds = {}
    columns = ["region", "size", "dimensions", "working_set_bytes"]
    for region, size, dimensions, working_set in shards[columns].itertuples(index=False):
        shape = (region, dimensions, working_set) if dimensions or working_set else (region, size)
        folds[region, size] = first_level.setdefault(shape, size_level(size))
    return folds
