"""`hwsweep export`: a study's dataset in the form that a data repository wants."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hwsweep.commands.run import run
from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.quality import Quality
from hwsweep.errors import HwsweepError
from hwsweep.files import TEMPORARY_PREFIX, write_json, writing_to
from hwsweep.formats.archives.packing import pack
from hwsweep.formats.export import bundle
from hwsweep.formats.tuners.t4 import write_t4
from hwsweep.formats.writing import joined_schema, write_csv
from hwsweep.freshness import all_versions
from hwsweep.jobs.own_files import make_way, remove_empty
from hwsweep.project.imports import (
    ImportedPlatform,
    folder_name,
    imported_platforms,
    summary_folders,
)
from hwsweep.project.method import config_as_measured
from hwsweep.project.shard_rows import rows_in_use
from hwsweep.project.study import Study, not_yet_known, open_study
from hwsweep.project.survey import pending_shards, survey
from hwsweep.publish.dictionary import write_dictionary
from hwsweep.publish.export_scope import SCOPE_KEY, current_scope
from hwsweep.publish.pinned_study import has_figures, pin_study
from hwsweep.publish.privacy import Anonymiser
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.provenance import Identity
from hwsweep.store.schema import PARAM
from hwsweep.summarising.summarise_imports import region_rows

log = logging.getLogger(__name__)
_ARCHIVES = (".zip", ".7z")


def export(root: Path, output: Path | None, part_bytes: int | None, partial: bool) -> list[Path]:
    study = open_study(root, partial=partial)
    if output and (os.path.lexists(output) or os.path.lexists(f"{output}.001")):
        raise HwsweepError(f"{output} exists already. Remove it, or choose another name.")
    output = output or study.layout.results / "export"
    packed = output.suffix.lower() in _ARCHIVES
    if part_bytes and not packed:
        raise HwsweepError("--part-size needs an archive. Name one with -o NAME.zip or -o NAME.7z.")
    _update_results(study)
    with (
        writing_to(output.parent),
        TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=output.parent) as scratch,
    ):
        folder = Path(scratch) / (output.stem if packed else output.name)
        _write_export(study, folder)
        if packed:
            log.info("Packing %s", output)
            return pack(folder, output, part_bytes)
        if not os.path.lexists(output):
            return [folder.rename(output)]
        _replace(output, folder)
        return [output]


def _replace(output: Path, folder: Path) -> None:
    """Of what is in `output`, only the earlier export's own files go."""
    earlier = bundle.sealed_files(output)
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    with writing_to(output):
        # The checksums go last and come first, so that an interruption disowns no file.
        for name in sorted({*earlier, *names}, key=lambda name: name == bundle.CHECKSUMS):
            make_way(output / name, earlier.get(name))
        remove_empty(output, [output / name for name in earlier])
        for name in sorted(names, key=lambda name: name != bundle.CHECKSUMS):
            (output / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, output / name)
    present = (path.relative_to(output).as_posix() for path in output.rglob("*") if path.is_file())
    if others := sorted({*present} - {*names}):
        log.warning(
            "%s also holds %d file(s) that are no part of the export, such as %s.",
            output,
            len(others),
            others[0],
        )


def _update_results(study: Study) -> None:
    """So that the signatures, labels and any figures are those of the executions beside them."""
    pending = [
        shard
        for name in study.config.platforms
        for shard in pending_shards(study, name, survey(study, name))
    ]
    for name, unknown in study.programs_to_find().items():
        raise HwsweepError(
            f"{not_yet_known(name, unknown)} Measure them with `hwsweep run`, or export what is "
            "there with --partial."
        )
    if pending:
        raise HwsweepError(
            f"{len(pending)} shard(s) are not fully measured, such as {pending[0]}. Finish them "
            "with `hwsweep run`, or export what is there with --partial."
        )
    run(
        study.layout.root,
        ["figures" if has_figures(study) else "dataset"],
        partial=study.layout.partial,
    )


def _write_export(study: Study, folder: Path) -> None:
    imported, datasets, described = imported_platforms(study), {}, {}
    anonymiser = Anonymiser(study)
    pinned = pin_study(study, folder, anonymiser)
    for name in [*study.platforms, *imported]:
        log.info("export %s", name)
        dataset = datasets[name] = anonymiser.record(read_dataset(study.layout, name))
        described[name] = dataset.model_dump()
        with writing_to(folder / name):
            if name in imported:
                _write_imported(imported[name], folder / name, dataset.openmp_regions, anonymiser)
            else:
                identities = _write_measured(pinned, name, folder / name).items()
                described[name]["identities"] = {r: each.model_dump() for r, each in identities}
            paths = [each / "signatures.parquet" for each in summary_folders(study, name).values()]
            _write_rows(folder / name / "signatures.csv", [each for each in paths if each.exists()])
            shutil.copyfile(study.layout.dataset(name) / "labels.csv", folder / name / "labels.csv")
    if not any(folder.glob(f"*/{bundle.EXECUTIONS}")):
        raise HwsweepError("Nothing is stored yet, so there is nothing to export.")
    config = open_study(study.layout.root).config.model_dump(mode="json")
    write_json(
        folder / "config.json", config_as_measured(study, anonymiser.json(config), as_lists=True)
    )
    provenance = {
        "exported": datetime.now(UTC).isoformat(timespec="seconds"),
        "partial": any(dataset.incomplete for dataset in datasets.values()),
        "versions": all_versions(),
        "platforms": described,
    }
    write_dictionary(folder, datasets, all_versions()["hwsweep"])
    bundle.seal(folder, provenance | {SCOPE_KEY: current_scope().model_dump()})


def _write_rows(
    output: Path, paths: list[Path], tables: Callable[[], Iterator[pa.Table]] | None = None
) -> None:
    """With the columns of the Parquet files at `paths`, and by default with their rows."""
    if paths:
        batches = (
            pa.table(each)
            for path in paths
            for each in pq.ParquetFile(arrow_file(path)).iter_batches()
        )
        schema = joined_schema([pq.read_schema(arrow_file(path)) for path in paths])
        write_csv(tables() if tables else batches, output, schema)


def _write_measured(study: Study, name: str, folder: Path) -> dict[str, Identity]:
    """The rows that the dataset is made from. Returns each region's identity."""
    states = survey(study, name)
    shards = [shard for state in states for shard in state.shards if shard.held.parts]

    def tables() -> Iterator[pa.Table]:
        for number, shard in enumerate(shards, 1):
            if number % 50 == 0:
                log.info("export %s: shard %d of %d", name, number, len(shards))
            if not len(table := rows_in_use(shard, study.config.cleaning, Quality())):
                continue
            table = table.filter(Executions(table).within(shard.grid))
            target = study.target(name, shard.shard.region)
            if not target.sweeps_openmp and table["time_s"].null_count < len(table):
                _write_sweeps(table, shard.shard.region, folder / "t4")
            yield table

    paths = [part.path for shard in shards for part in shard.held.parts]
    _write_rows(folder / bundle.EXECUTIONS, paths, tables)
    return {s.region.name: s.pin.identity for s in states if s.pin}


def _write_imported(
    platform: ImportedPlatform, folder: Path, openmp_regions: list[str], anonymiser: Anonymiser
) -> None:
    def tables() -> Iterator[pa.Table]:
        for region in platform.regions:
            table = anonymiser.rows(region_rows(platform, region))
            tuned = any(name.startswith(PARAM) for name in table.column_names)
            if region not in openmp_regions and tuned and table["time_s"].null_count < len(table):
                _write_sweeps(table, region, folder / "t4")
            yield table

    _write_rows(folder / bundle.EXECUTIONS, platform.pieces, tables)


def _write_sweeps(table: pa.Table, region: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for size in pc.unique(table["size"]).to_pylist():
        path = folder / f"{folder_name(f'{region} {size}')}.json"
        while path.exists():
            path = path.with_stem(path.stem + "_")
        write_t4(table.filter(pc.field("size") == size), path)
