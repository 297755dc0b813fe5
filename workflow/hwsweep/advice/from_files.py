"""Regions and their signatures from files that `hwsweep import` can read."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hwsweep.advice.document import Region
from hwsweep.advice.model import AnyModel
from hwsweep.advice.profile import Profile
from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.imported import summarise_region
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.errors import HwsweepError
from hwsweep.formats.reading import import_files
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.config import Cleaning
from hwsweep.study.imports import ReadOptions

_MOST_REGIONS = 2000


def read_table(paths: Sequence[Path], options: ReadOptions) -> pa.Table:
    with TemporaryDirectory(prefix="hwsweep-") as folder:
        import_files(paths, options, output := Path(folder) / "executions.parquet")
        return pq.read_table(arrow_file(output))


def counters_in(table: pa.Table, wanted_source: str) -> tuple[str, list[str]]:
    """Their source, and their names."""
    sources = sorted(set(pc.unique(table["counter_source"]).to_pylist()) - {"none"})
    if sources == ["unknown"] and wanted_source != "unknown":
        raise HwsweepError(
            f"The model learnt from {wanted_source} counters, and the files do not name their "
            f"source. If it is the same, add --counter-source {wanted_source}."
        )
    names = [
        n for n in table.column_names if n.startswith(COUNTER) and table[n].null_count < len(table)
    ]
    return "+".join(sources) or "none", [name.removeprefix(COUNTER) for name in names]


def profile_files(table: pa.Table, model: AnyModel) -> Profile:
    """One entry for each region and size, from its runs on the most threads."""
    keys = table.select(["platform", "region"]).to_pandas().drop_duplicates()
    if len(keys) > _MOST_REGIONS:
        raise HwsweepError(f"The files hold {len(keys):,} regions; the limit is {_MOST_REGIONS:,}.")
    regions, rows = [], []
    for platform, name in keys.to_numpy():
        own = table.filter((pc.field("platform") == platform) & (pc.field("region") == name))
        own = own.drop_columns(
            [n for n in own.column_names if n.startswith(PARAM) and own[n].null_count]
        )
        summaries = list(summarise_region(own, Cleaning()))
        _require_same_references(name, set().union(*(each.references for each in summaries)), model)
        signatures = _on_most_threads(pd.concat(each.signatures.to_pandas() for each in summaries))
        configurations = _on_most_threads(pd.concat(each.configurations for each in summaries))
        for size, runs in configurations.groupby("size", sort=False):
            features = [
                n for n in signatures if n.startswith(COUNTER) or n in (INSTRUCTIONS, THREADS)
            ]
            counted = signatures.loc[signatures["size"] == size, features].astype(float).median()
            # Models pick their own columns, and only that of an imported pair takes metrics.
            metrics = runs[[name for name in runs if name.startswith(METRIC)]].median()
            rows.append(pd.concat([counted, metrics]))
            title = " ".join([*[f"{platform}:"] * (keys["platform"].nunique() > 1), name, size])
            seconds, threads = (runs["time_s"] * runs["executions"]).sum(), runs[THREADS].max()
            regions.append(
                Region(
                    name=title.strip(),
                    calls=int(runs["executions"].sum()),
                    seconds=seconds or None,
                    threads=None if pd.isna(threads) else int(threads),
                )
            )
    total = sum(region.seconds or 0 for region in regions)
    for region in regions:
        region.share = region.seconds and region.seconds / total
    notes = ["The files do not say which CPU they are from. The advice is for the model's."]
    if any(region.threads is None for region in regions):
        notes.append("The files give no thread count, so the model takes a typical one.")
    return Profile(regions, pd.DataFrame(rows).reset_index(drop=True), notes=notes)


def _on_most_threads(rows: pd.DataFrame) -> pd.DataFrame:
    given = [name for name in rows if name.startswith(PARAM) and openmp_name(name) == THREADS]
    threads = pd.to_numeric(rows[given[0]], errors="coerce") if given else float("nan")
    rows = rows.copy().assign(**{THREADS: threads}).reset_index(drop=True)
    return rows[~(rows[THREADS] < rows.groupby("size")[THREADS].transform("max"))]


def _require_same_references(
    region: str, references: set[tuple[str, str]], model: AnyModel
) -> None:
    for counter, reference in sorted(references):
        wanted = model.trained.references.get(counter) or ""
        if counter in model.trained.counters and reference != wanted:
            raise HwsweepError(
                f"The model takes {counter} divided by {wanted or 'nothing'}, and in {region} it "
                f"would be divided by {reference or 'nothing'}. Record it as the study did."
            )
