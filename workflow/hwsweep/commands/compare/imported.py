"""An imported platform as one side of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hwsweep.commands.compare.source import Loaded, Source
from hwsweep.comparing.matching import Side
from hwsweep.dataset.imported import summarise_region
from hwsweep.dataset.quality import Quality
from hwsweep.errors import HwsweepError
from hwsweep.project.imports import (
    INDEX,
    ImportedPlatform,
    entries,
    imported_platforms,
    named_paths,
)
from hwsweep.project.study import Study
from hwsweep.study.config import Cleaning
from hwsweep.study.layout import Layout
from hwsweep.summarising.read_import import read_entry
from hwsweep.summarising.summarise_imports import region_rows, with_rounds


@dataclass(frozen=True)
class _ImportsElsewhere(Layout):
    folders: tuple[tuple[str, Path], ...] = ()

    def imported(self, entry: str) -> Path:
        return dict(self.folders)[entry]


def read_imports(study: Study, scratch: Path) -> dict[str, ImportedPlatform]:
    """From the files as they are now, or as a run last read them if they are gone."""
    folders, to_read = {}, []
    for key, entry in entries(study).items():
        try:
            named_paths(study, entry)
        except HwsweepError:
            folders[key] = Layout(study.layout.root).imported(key)
            if not (folders[key] / INDEX).is_file():
                raise
        else:
            folders[key] = scratch / key
            to_read.append(key)
    study = replace(study, layout=_ImportsElsewhere(study.layout.root, folders=(*folders.items(),)))
    for key in to_read:
        folders[key].mkdir(parents=True)
        read_entry(study, key)
    return imported_platforms(study)


@dataclass
class ImportedSource(Source):
    platform: ImportedPlatform
    cleaning: Cleaning
    # Whether each repetition was a process of its own, which only the user can know.
    separate_runs: bool

    @cached_property
    def sizes(self) -> dict[str, list[str]]:
        found: dict[str, dict[str, None]] = {region: {} for region in self.platform.regions}
        own = pc.field("platform") == self.platform.name
        for path in self.platform.pieces:
            rows = pq.read_table(path, columns=["region", "size"], filters=own).to_pandas()
            for region, size in rows.drop_duplicates().itertuples(index=False):
                found[region][size] = None
        return {region: list(sizes) for region, sizes in found.items()}

    def load(self, region: str, sizes: Sequence[str]) -> Loaded:
        table, quality = region_rows(self.platform, region), Quality()
        table = table.filter(pc.field("size").isin(pa.array(sizes, pa.string())))
        if self.separate_runs:
            table = with_rounds(table)
        simulated = "simulated" in pc.unique(table["counter_source"]).to_pylist()
        tables = [each.configurations for each in summarise_region(table, self.cleaning, quality)]
        side = Side(pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(), simulated)
        return Loaded(side, dict.fromkeys(quality.disturbed_sizes, "was disturbed by other load"))
