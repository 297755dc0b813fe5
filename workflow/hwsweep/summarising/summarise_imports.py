"""One job for an imported platform: each region in turn, to configurations and signatures."""

import logging

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hwsweep.dataset.description import FailedConfiguration
from hwsweep.dataset.imported import configuration_names, summarise_region
from hwsweep.dataset.quality import Quality
from hwsweep.errors import HwsweepError
from hwsweep.files import write_json
from hwsweep.formats.writing import conformed, joined_schema
from hwsweep.project.imports import ImportedPlatform, imported_platforms, imported_region_folder
from hwsweep.project.study import Study
from hwsweep.store.schema import PARAM
from hwsweep.summarising.region_summary import ImportedSummary
from hwsweep.summarising.summarise import write_tables

log = logging.getLogger(__name__)


def region_rows(platform: ImportedPlatform, region: str) -> pa.Table:
    wanted = (pc.field("platform") == platform.name) & (pc.field("region") == region)
    tables = [pq.read_table(path, filters=wanted) for path in platform.regions[region]]
    schema = joined_schema([table.schema for table in tables])
    table = pa.concat_tables([conformed(each, schema) for each in tables])
    for name in [each for each in table.column_names if each.startswith(PARAM)]:
        if table[name].null_count == len(table):
            table = table.drop_columns(name)
        elif table[name].null_count:
            raise HwsweepError(
                f"Only some imports of region '{region}' on '{platform.name}' give the parameter "
                f"'{name.removeprefix(PARAM)}'. Give the others a `region:` of their own."
            )
    return with_rounds(table) if region in platform.of_separate_runs else table


def with_rounds(table: pa.Table) -> pa.Table:
    if "round" not in table.column_names:
        return table.append_column("round", table["repetition"])
    rounds = pc.coalesce(table["round"], table["repetition"])
    return table.set_column(table.column_names.index("round"), "round", rounds)


def summarise_imports(study: Study, name: str) -> None:
    platform, folder = imported_platforms(study)[name], study.layout.imported_summaries(name)
    folders = {region: imported_region_folder(region) for region in platform.regions}
    for number, region in enumerate(platform.regions, 1):
        if number % 50 == 0:
            log.info("%s: region %d of %d", name, number, len(folders))
        table = region_rows(platform, region)
        sources = sorted(set(pc.unique(table["counter_source"]).to_pylist()) - {"none"})
        names = {"platform": platform.name, "region": region}
        quality, output = Quality(), folder / folders[region]
        named = ((names, each) for each in summarise_region(table, study.config.cleaning, quality))
        references = write_tables(output, named, "+".join(sources) or "none", quality)
        ImportedSummary(
            counter_sources=sources,
            groups=sorted(set(pc.unique(table["group"]).to_pylist()) - {"time"}),
            region=region,
            incomplete=[],
            failures=_failures(table),
            quality=quality.totals(),
            references=references,
            disturbed=sorted(quality.disturbed_sizes),
        ).write(output)
    write_json(folder / "regions.json", folders)


def _failures(table: pa.Table) -> list[FailedConfiguration]:
    parameters = [name for name in table.column_names if name.startswith(PARAM)]
    rows = table.filter(pc.field("status") != "ok").to_pandas()
    rows = rows.drop_duplicates(["size", *parameters])
    described = rows[["region", "size", "status"]].assign(
        configuration=configuration_names(rows[parameters]),
        simulated=rows["counter_source"] == "simulated",
        error=rows.get("error", pd.Series("", rows.index)).fillna(""),
    )
    return [FailedConfiguration(**each) for each in described.to_dict("records")]
