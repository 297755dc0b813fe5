"""From the files that a user names to one table of executions."""

import logging
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.files import TEMPORARY_PREFIX, atomic_path, digest, file_sha256, writing_to
from hwsweep.formats.completion import Completer, Tally
from hwsweep.formats.index import Imported
from hwsweep.formats.named_roles import with_named_roles
from hwsweep.formats.naming.file_names import pattern_joining
from hwsweep.formats.naming.finding import find_files
from hwsweep.formats.naming.given import Given
from hwsweep.formats.naming.pooling import Pooling
from hwsweep.formats.option_use import File, OptionUse, narrow_columns
from hwsweep.formats.recognition import TOOLS, format_of
from hwsweep.formats.source import Companion, InputFile
from hwsweep.formats.twins import Twins
from hwsweep.formats.unsettled import Unsettled
from hwsweep.formats.writing import joined_schema, write_csv, write_parquet
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.imports import LABELS, ReadOptions

log = logging.getLogger(__name__)

# A larger file is read a second time, and not kept in memory, while the others are surveyed.
_KEPT_BYTES = 1 << 20


def read_files(
    paths: Sequence[Path], options: ReadOptions, folder: Path, fingerprints: bool = False
) -> list[Imported]:
    """Writes each file's executions into `folder`."""
    with writing_to(folder):
        scratch = TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=folder)
    with scratch:
        sources = find_files(paths, options, Path(scratch.name))
        guessed: dict[str, str] = {}
        for source in sources:
            source.scratch, source.guessed = Path(scratch.name), guessed
        try:
            written = _Import(options, [(each, format_of(each)) for each in sources]).write(folder)
        except Unsettled as error:
            raise error.advising(options) from None
        return [
            replace(one, sha256=file_sha256(sources[at].path)) if fingerprints else one
            for at, one in written.items()
        ]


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


class _Import:
    def __init__(self, options: ReadOptions, files: list[File]) -> None:
        narrow_columns(files)
        self._options, self._files = options, files
        self._tally, self._parameters, self._twins = Tally(), _Parameters(), Twins()
        self._given, self._use = Given(), OptionUse(options, files)
        self._pooling = Pooling([source for source, _ in files])

    def write(self, folder: Path) -> dict[int, Imported]:
        """By each file's position."""
        kept: dict[int, list[pa.Table]] = {}
        for at, (source, module) in enumerate(self._files):
            if source.captured.keys() & LABELS:
                with suppress(Companion):
                    tables: Iterable[pa.Table] = self._read(source, module)
                    if source.path.stat().st_size <= _KEPT_BYTES:
                        tables = kept[at] = list(tables)
                    self._given.survey(source, tables)
        imported, companions = {}, []
        for at, file in enumerate(self._files):
            try:
                tables = kept.pop(at, []) or self._read(*file)
                imported[at] = self._write_one(at, tables, folder / f"file-{at}.parquet")
            except Companion as companion:
                companions.append(companion)
        if not imported:
            raise companions[0]
        for each in companions:
            log.info("Passed over %s", each)
        self._use.check()
        if note := self._pooling.check():
            next(iter(imported.values())).notes.append(note)
            log.info("%s.", note)
        unnamed = [s.name for s, _ in self._files if not (s.names_its_regions or s.captured)]
        if pattern := pattern_joining(unnamed):
            log.info(
                "Each file became a region of its own. If their names hold a setting, name the "
                "files by the pattern %s.",
                shlex.quote(pattern),
            )
        return imported

    def _read(self, source: InputFile, module: ModuleType) -> Iterator[pa.Table]:
        for table in filter(len, module.read(source)):
            if module in TOOLS:
                self._use.see_read(table)
                yield with_named_roles(source, table, self._options.columns)
            else:
                # A table's columns have their roles already.
                yield table

    def _write_one(self, at: int, tables: Iterable[pa.Table], piece: Path) -> Imported:
        source, module = self._files[at]
        completer = Completer(source, self._tally, self._twins)
        sizes: Counter[tuple[str, str]] = Counter()

        def completed() -> Iterator[pa.Table]:
            for table in tables:
                rows = completer.complete(self._given.added(source, table))
                sizes.update(self._parameters.check(source, rows))
                self._use.see_completed(rows)
                self._pooling.add(at, rows)
                yield rows

        if source.captured:
            values = ", ".join(f"{field}={value}" for field, value in source.captured.items())
            source.note(f"from its name: {values}")
        with writing_to(piece.parent):
            rows = write_parquet(completed(), piece)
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
            captured=digest(source.captured) if source.captured else None,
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
