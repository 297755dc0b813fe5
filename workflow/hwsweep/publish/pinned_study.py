"""The part of an export from which its figures can be drawn again: a frozen copy of the study."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.analyses.planning import planned_results
from hwsweep.analyses.platforms import Platforms
from hwsweep.files import digest, write_bytes, write_json, writing_to, yaml_files
from hwsweep.formats.archives.names import is_hidden
from hwsweep.formats.export import bundle
from hwsweep.formats.index import read_index
from hwsweep.formats.writing import write_parquet
from hwsweep.freshness import all_versions
from hwsweep.jobs.own_files import read_checksums
from hwsweep.project.imports import INDEX, PINNED_INDEX, entries
from hwsweep.project.method import config_as_measured
from hwsweep.project.overrides import observations
from hwsweep.project.study import Study, open_study
from hwsweep.project.survey import RegionState, survey
from hwsweep.publish.figure_files import drawn, drawn_files
from hwsweep.publish.privacy import Anonymiser, with_column
from hwsweep.regions.catalog import OWN_SUITE
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.builds import write_observations
from hwsweep.store.inventories import write_inventory
from hwsweep.store.part import read_rows, write_part
from hwsweep.store.pins import write_pin
from hwsweep.store.shard import shard_folder
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)

# Apart from results/models/, where Snakemake would take them for trained models.
MODEL_RESULTS = "model-results"
_COMPILED = (b"\x7fELF", b"!<arch>", b"gpch")


def has_figures(study: Study) -> bool:
    """A study that has only a dataset is not made to train its models for an export."""
    return bool(read_checksums(study.layout.figures) or drawn(study.layout))


def pin_study(study: Study, export: Path, anonymiser: Anonymiser | None = None) -> Study:
    """Returns the copy, which holds nothing private."""
    layout, anonymiser = Layout(export / bundle.STUDY), anonymiser or Anonymiser(study)
    config = anonymiser.json(study.config.model_dump(mode="json"))
    config = config_as_measured(study, config, as_lists=False)
    for name, platform in config["platforms"].items():
        # Only the chosen measurement of each shard is copied.
        platform |= {"frozen": True, "measurement": {}}
        for source in study.programs.get(name, ()):
            if source.inventory:
                # A frozen platform builds nothing.
                inventory = source.inventory.model_copy(update={"first_build": None})
                write_inventory(layout.store, name, source.name, anonymiser.record(inventory))
    config["imports"] = []
    for key, entry in entries(study).items():
        _pin_entry(study, key, layout.root / "imported" / key, anonymiser)
        config["imports"].append(entry.model_dump(mode="json") | {"files": f"imported/{key}"})
    write_json(layout.root / "config/config.json", config)
    for path in _declarations(study):
        content = anonymiser.source(path.read_bytes())
        write_bytes(layout.root / path.relative_to(study.layout.root), content)
    copy = open_study(layout.root)
    for name in study.config.platforms:
        for state in survey(study, name):
            _pin_region(study, copy, name, state, anonymiser)
    if has_figures(study):
        _pin_figures(study, export)
    libraries = {name: version for name, version in all_versions().items() if name != "hwsweep"}
    # A local part, such as +cpu, names a build and not a release.
    lines = [f"{name}=={version.partition('+')[0]}\n" for name, version in libraries.items()]
    write_bytes(export / "requirements.txt", "".join(lines).encode())
    return copy


def _declarations(study: Study) -> list[Path]:
    """The user's sources, patterns and memory specifications."""
    layout = study.layout
    paths = [
        p for each in (layout.specifications, layout.patterns) for p in yaml_files(each).values()
    ]
    if any(name.startswith(f"{OWN_SUITE}/") for each in study.regions.values() for name in each):
        paths += [path for path in layout.own_regions.rglob("*") if _is_source(path, layout)]
    return paths


def _is_source(path: Path, layout: Layout) -> bool:
    """What compilers and version control leave names paths and people."""
    if not path.is_file() or is_hidden(str(path.relative_to(layout.own_regions))):
        return False
    with path.open("rb") as file:
        return path.suffix != ".pyc" and not file.read(8).startswith(_COMPILED)


def _pin_region(
    study: Study, copy: Study, platform: str, state: RegionState, anonymiser: Anonymiser
) -> None:
    """Flags and arguments are part of an identity, so the copy's may have another name."""
    if not state.pin:
        return
    pin = anonymiser.record(state.pin)
    for shard in state.shards:
        identity = (
            copy.target(platform, state.region.name).identity_at(shard.shard.size, pin).identity
        )
        for part in shard.held.parts:
            rows, footer = anonymiser.rows(read_rows(part.path)), anonymiser.footer(part.footer)
            write_part(
                shard_folder(copy.layout.store, shard.shard, identity.name),
                with_column(rows, "identity", pa.repeat(identity.name, len(rows))),
                replace(footer, pin=footer.pin.model_copy(update={"identity": identity})),
            )
    write_pin(copy.layout.store, platform, state.region.name, pin)
    seen = observations(study.layout.store, platform, state.region.name, state.pin.identity)
    seen = [each.model_copy(update={"flags": digest(pin.identity.flags)}) for each in seen]
    write_observations(copy.layout.store, platform, state.region.name, seen)
    log.info("export %s/%s", platform, state.region.name)


def _pin_entry(study: Study, key: str, folder: Path, anonymiser: Anonymiser) -> None:
    """As a folder that an entry can name, and that gives the same rows whatever the readers do."""
    index = read_index(study.layout.imported(key) / INDEX)
    write_json(folder / PINNED_INDEX, anonymiser.json(list(map(asdict, index)), "imported"))
    for name in (file.piece for file in index):
        batches = pq.ParquetFile(arrow_file(study.layout.imported(key) / name)).iter_batches()
        write_parquet((anonymiser.rows(pa.table(each)) for each in batches), folder / name)


def _pin_figures(study: Study, export: Path) -> None:
    layout = study.layout
    # No pickle: whoever opens an export should not have to trust it.
    cards = (folder / each.result_file for each, folder in planned_results(Platforms(study)))
    _copy(filter(Path.exists, cards), layout.models, export / bundle.STUDY / MODEL_RESULTS)
    paths = drawn_files(layout)
    for source, name in ((layout.figures, bundle.FIGURES), (layout.tables, bundle.TABLES)):
        _copy((path for path in paths if path.parent == source), source, export / name)


def _copy(paths: Iterable[Path], source: Path, target: Path) -> None:
    for path in paths:
        copy = target / path.relative_to(source)
        with writing_to(copy.parent):
            shutil.copyfile(path, copy)
