"""From the files that a user names to one table of executions."""

import filecmp
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.errors import HwsweepError
from hwsweep.files import TEMPORARY_PREFIX, atomic_path, file_sha256, writing_to
from hwsweep.formats.archives.unpacking import unpack
from hwsweep.formats.completion import Completer, Tally
from hwsweep.formats.export.bundle import measurements_among
from hwsweep.formats.index import Imported
from hwsweep.formats.recognition import format_of
from hwsweep.formats.source import InputFile
from hwsweep.formats.writing import joined_schema, write_csv, write_parquet
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.imports import ReadOptions

log = logging.getLogger(__name__)


def read_files(
    paths: Sequence[Path], options: ReadOptions, folder: Path, fingerprints: bool = False
) -> list[Imported]:
    """Writes each file's executions into `folder`."""
    with writing_to(folder):
        scratch = TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=folder)
    with scratch:
        sources = _distinct(measurements_among(unpack(paths, Path(scratch.name))))
        if not sources:
            raise HwsweepError(f"There is no file to import in {', '.join(map(str, paths))}.")
        _tell_namesakes_apart(sources)
        tally, parameters, imported = Tally(), _Parameters(), []
        guessed: dict[str, str] = {}
        for at, source in enumerate(sources):
            source.options, source.scratch, source.guessed = options, Path(scratch.name), guessed
            one = _import_one(source, tally, parameters, folder / f"file-{at}.parquet")
            imported.append(replace(one, sha256=file_sha256(source.path)) if fingerprints else one)
    return imported


def import_files(paths: Sequence[Path], options: ReadOptions, output: Path) -> list[Imported]:
    """Writes CSV if `output` is named so, and else Parquet. It appears whole or not at all."""
    with (
        atomic_path(output) as path,
        TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=output.parent) as folder,
    ):
        imported = read_files(paths, options, Path(folder))
        pieces = [Path(folder) / each.piece for each in imported]
        _join(pieces, path, as_csv=output.suffix.lower() == ".csv")
    return imported


def _distinct(sources: list[InputFile]) -> list[InputFile]:
    kept: dict[int, list[InputFile]] = {}
    distinct = []
    for source in sources:
        alike = kept.setdefault(source.path.stat().st_size, [])
        if twin := next((s for s in alike if filecmp.cmp(s.path, source.path, False)), None):
            log.info("%s is the same as %s, and adds nothing.", source.name, twin.name)
        else:
            alike.append(source)
            distinct.append(source)
    return distinct


def _tell_namesakes_apart(sources: list[InputFile]) -> None:
    folders = defaultdict(list)
    for source in sources:
        folders[source.stem].append(Path(source.name).absolute().parent)
    for source in sources:
        own, common = Path(source.name).absolute().parent, commonpath(folders[source.stem])
        source.folder = "/".join(own.relative_to(common).parts)


class _Parameters:
    """A region's executions can be compared only if they all give the same parameters."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], tuple[set[str], str]] = {}

    def check(self, source: InputFile, rows: pa.Table) -> Counter[tuple[str, str]]:
        """Returns the rows of each platform and region."""
        sizes: Counter[tuple[str, str]] = Counter()
        names = [name for name in rows.column_names if name.startswith(PARAM)]
        counts: list[tuple[object, str]] = [([], "count_all"), *((name, "count") for name in names)]
        # With threads the regions would come in any order, and the models' samples follow it.
        regions = rows.group_by(["platform", "region"], use_threads=False)
        for region in regions.aggregate(counts).to_pylist():
            given = {name for name in names if region[f"{name}_count"]}
            key = (region["platform"], region["region"])
            before, where = self._seen.setdefault(key, (given, source.name))
            sizes[key] = region["count_all"]
            gaps = {name for name in given if region[f"{name}_count"] < region["count_all"]}
            if odd := sorted(name.removeprefix(PARAM) for name in gaps | (given ^ before)):
                other = "" if where == source.name else f" (compare {where})"
                raise source.error(
                    f"only some executions of region '{region['region']}' give the parameter "
                    f"'{odd[0]}'{other}. Fill it in, ignore it, or import them as separate regions."
                )
        return sizes


def _import_one(source: InputFile, tally: Tally, parameters: _Parameters, piece: Path) -> Imported:
    module, completer = format_of(source), Completer(source, tally)
    sizes: Counter[tuple[str, str]] = Counter()

    def tables() -> Iterator[pa.Table]:
        for part in module.read(source):
            if len(part):
                completed = completer.complete(part)
                sizes.update(parameters.check(source, completed))
                yield completed

    with writing_to(piece.parent):
        rows = write_parquet(tables(), piece)
    if not rows:
        raise source.error(f"it looks like {module.NAME}, but holds no measurement.")
    log.info("%s: %s, %s execution(s)", source.name, module.NAME, f"{rows:,}")
    for note in source.notes:
        log.info("  %s", note)
    columns = pq.read_schema(arrow_file(piece)).names
    return Imported(
        name=source.name,
        format=module.NAME,
        notes=source.notes,
        piece=piece.name,
        regions=[(*key, count) for key, count in sizes.items()],
        names_its_regions=source.names_its_regions,
        parameters=[name for name in columns if name.startswith(PARAM)],
        may_have_counters=any(name.startswith(COUNTER) for name in columns),
    )


def _join(pieces: list[Path], path: Path, as_csv: bool) -> None:
    if len(pieces) == 1 and not as_csv:
        pieces[0].replace(path)
        return
    schema = joined_schema([pq.read_schema(arrow_file(piece)) for piece in pieces])
    tables = (
        pa.table(batch)
        for piece in pieces
        for batch in pq.ParquetFile(arrow_file(piece)).iter_batches()
    )
    (write_csv if as_csv else write_parquet)(tables, path, schema)
