"""The parts of one shard under one identity: list, read, compact."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from hwsweep.files import writing_to
from hwsweep.store.coverage import Coverage
from hwsweep.store.part import DamagedPart, Footer, Part, open_part, read_rows, write_part
from hwsweep.store.provenance import Sitting
from hwsweep.store.schema import parameters_of
from hwsweep.study.grid import Shard

log = logging.getLogger(__name__)
# Parquet readers pass over names that start with _ or a dot.
DAMAGED_PREFIX = "_damaged-"


@dataclass
class Holdings:
    """What a shard's folder holds, going by the footers."""

    parts: list[Part] = field(default_factory=list)
    damaged: list[DamagedPart] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)

    @property
    def sittings(self) -> list[Sitting]:
        every = [sitting for part in self.parts for sitting in part.footer.sittings]
        latest = {each.id: each for each in sorted(every, key=lambda each: each.seconds)}
        return sorted(latest.values(), key=lambda each: (each.started, each.id))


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


def holdings(folder: Path) -> Holdings:
    held = Holdings()
    for path in part_paths(folder):
        try:
            held.parts.append(open_part(path))
        except DamagedPart as damage:
            held.damaged.append(damage)
        except FileNotFoundError:
            if path in part_paths(folder):
                raise
            # A collector compacted it away just now, into a part that was not listed.
            return holdings(folder)
        else:
            held.coverage.update(held.parts[-1].footer.coverage)
    return held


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


def read_executions(paths: Sequence[Path], lean: bool = False) -> pa.Table:
    """Each row once, although an interrupted compaction or merged stores may hold it twice."""
    if len(paths) == 1:
        return read_rows(paths[0], lean)
    # Imported late: it is slow to load, and a short shard is written as one part.
    import pyarrow.compute as pc

    table = pa.concat_tables([read_rows(path) for path in paths], promote_options="default")
    # A failure is not the same row as a later success, or as a failure under a longer cap.
    cap = pc.if_else(pc.equal(table["status"], "ok"), 0.0, table["timeout_s"])
    keys = table.select([*parameters_of(table), "group", "repetition", "status"]).append_column(
        "cap", cap
    )
    numbered = keys.append_column("row", pa.array(np.arange(len(table))))
    first = numbered.group_by(keys.column_names).aggregate([("row", "min")])["row_min"]
    return table.take(np.sort(first.to_numpy()))


def read_parts(paths: Sequence[Path], lean: bool = False) -> pa.Table:
    """For a reader without the lease, under which a collector may compact the parts away."""
    while True:
        try:
            return read_executions(paths, lean)
        except FileNotFoundError:
            before, paths = paths, part_paths(paths[0].parent)
            if not paths or paths == before:
                raise


def compact(folder: Path, settled: Coverage | None = None) -> None:
    """Merge the parts into one. It is on disk before any source is deleted."""
    held = holdings(folder)
    if len(held.parts) < (1 if settled else 2):
        return
    sources = [part.path for part in held.parts]
    try:
        table = read_executions(sources)
    except DamagedPart as damage:
        set_aside(damage)
        compact(folder, settled)
        return
    if settled:
        held.coverage.update(settled)
    order = [(name, "ascending") for name in ("group", *parameters_of(table), "repetition")]
    newest = max(held.parts, key=lambda part: part.started)
    footer = Footer(newest.footer.pin, held.coverage, held.sittings)
    merged = write_part(folder, table.sort_by(order), footer)
    with writing_to(folder):
        for path in sources:
            if path != merged:
                path.unlink(missing_ok=True)
