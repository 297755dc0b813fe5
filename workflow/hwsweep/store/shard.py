"""The parts of one shard under one identity: list, read, compact."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from hwsweep.files import writing_to
from hwsweep.store.coverage import Coverage
from hwsweep.store.measurement import Measurement, measurements
from hwsweep.store.part import DamagedPart, Footer, Part, open_part, write_part
from hwsweep.store.provenance import CollectorRecord
from hwsweep.store.rows import read_executions
from hwsweep.store.schema import COLLECTOR, RETAKE, parameters_of
from hwsweep.study.grid import Shard

log = logging.getLogger(__name__)
# Parquet readers pass over names that start with _ or a dot.
DAMAGED_PREFIX = "_damaged-"


@dataclass
class StoredShard:
    """What a shard's folder holds, going by the footers."""

    # The newest first.
    measurements: list[Measurement] = field(default_factory=list)
    # The one that the dataset takes, and that a collector goes on with.
    used: Measurement = field(default_factory=Measurement)
    damaged: list[DamagedPart] = field(default_factory=list)

    @property
    def parts(self) -> list[Part]:
        return self.used.parts

    @property
    def coverage(self) -> Coverage:
        return self.used.coverage

    @property
    def sittings(self) -> list[CollectorRecord]:
        return self.used.sittings

    @property
    def all_parts(self) -> list[Part]:
        return list({part.path: part for m in self.measurements for part in m.parts}.values())

    def going_on_from(self, earlier: Measurement) -> Measurement:
        """That measurement as it is now."""
        later = (each for each in self.measurements if each.goes_on_from(earlier))
        return next(later, Measurement(series=earlier.series))


def shard_folder(store: Path, shard: Shard, identity: str) -> Path:
    return store / str(shard) / identity


def shard_folders(store: Path, platform: str, region: str = "") -> Iterator[tuple[Shard, Path]]:
    """Those of every identity, whether or not the config still has their region and size."""
    below = store / platform / region
    for folder in sorted(below.glob("*/*" if region else "*/*/*/*")):
        yield Shard.parse(folder.parent.relative_to(store).as_posix()), folder


def part_paths(folder: Path) -> list[Path]:
    # Not glob, which takes a folder that may not be read for an empty one.
    try:
        paths = list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(path for path in paths if path.suffix == ".parquet" and path.name[0] not in "._")


def holdings(folder: Path) -> StoredShard:
    """With the newest measurement as the one that is used."""
    paths, parts, damaged = part_paths(folder), [], []
    try:
        for path in paths:
            try:
                parts.append(open_part(path))
            except DamagedPart as damage:
                damaged.append(damage)
        found = measurements(parts)
    except FileNotFoundError:
        if paths == part_paths(folder):
            raise
        # A collector compacted it away just now, into a part that was not listed.
        return holdings(folder)
    return StoredShard(found, found[0] if found else Measurement(), damaged)


def set_aside(damage: DamagedPart) -> None:
    aside = damage.path.with_name(DAMAGED_PREFIX + damage.path.stem)
    with writing_to(aside.parent):
        damage.path.replace(aside)
    log.warning(
        "%s is damaged (%s). It is set aside as %s, and its rows count as missing.",
        damage.path,
        damage.reason,
        aside.name,
    )


def read_measurement(measurement: Measurement, lean: bool = False) -> pa.Table:
    """For a reader without the lease, under which a collector may compact the parts away."""
    while True:
        paths = [part.path for part in measurement.parts]
        try:
            return read_executions(paths, lean)
        except FileNotFoundError:
            measurement = holdings(paths[0].parent).going_on_from(measurement)
            if [part.path for part in measurement.parts] in ([], paths):
                raise


def compact(folder: Path, decided: Measurement | None = None) -> None:
    """Merge each measurement's parts into one. All are on disk before any source is deleted.

    The coverage of `decided` goes into the footer of the measurement that goes on from it.
    """
    held, kept = holdings(folder), set()
    amended = held.going_on_from(decided) if decided else None
    try:
        for measurement in held.measurements:
            if decided and measurement is amended:
                measurement.coverage.update(decided.coverage)
            is_whole = len(measurement.parts) == 1 and measurement is not amended
            kept.add(measurement.parts[0].path if is_whole else _merged(folder, measurement))
    except DamagedPart as damage:
        set_aside(damage)
        compact(folder, decided)
        return
    with writing_to(folder):
        for part in held.all_parts:
            if part.path not in kept:
                part.path.unlink(missing_ok=True)


def _merged(folder: Path, measurement: Measurement) -> Path:
    table = read_executions([part.path for part in measurement.parts])
    keys = ("group", *parameters_of(table), "repetition", RETAKE, COLLECTOR)
    newest = max(measurement.parts, key=lambda part: part.started)
    footer = Footer(
        newest.footer.pin,
        measurement.coverage,
        measurement.sittings,
        measurement.series,
        measurement.history,
    )
    return write_part(folder, table.sort_by([(name, "ascending") for name in keys]), footer)
