"""The folders that import, summarise, dataset and model jobs fill.

Snakemake would wipe a folder that is a rule's output, with whatever a user keeps there, and would
miss no file of it. So the output is a stamp in the folder, which stays while its files are intact.
"""

import glob
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from hwsweep.files import TEMPORARY_PREFIX, file_sha256, write_bytes, writing_to
from hwsweep.jobs.own_files import (
    CHECKSUMS,
    Verifier,
    is_no_newer,
    make_way,
    read_checksums,
    remove_empty,
    write_checksums,
)
from hwsweep.study.layout import Layout

_STAMP = "_complete"
# While it is there, the files with a job's names are those of a job that has not ended.
_BEGUN = "_begun"
# Stands in for checksums in the results of a version that kept none.
_SNAKEMAKES_STAMP = ".snakemake_timestamp"
# What import, summarise and dataset jobs write. Any other file is a user's.
SUMMARY_FILES = ("summary.json", "signatures.parquet", "configurations.parquet")
_DATA_FILES = re.compile(
    r"(index|regions|dataset)\.json|(labels|scaling)\.csv"
    r"|(file-\d+|openmp|fastest|scaling)\.parquet"
    r"|([^/]+-[0-9a-f]{6}/)?(summary\.json|signatures\.parquet|configurations\.parquet)"
)


def stamp(folder: Path) -> Path:
    return folder / _STAMP


def job_files(folder: Path, patterns: Sequence[str] = ()) -> list[str]:
    """By their names in the folder. An analysis gives the patterns of its files."""
    paths = {path for pattern in patterns or ("*", "*/*") for path in folder.glob(pattern)}
    names = (path.relative_to(folder).as_posix() for path in paths)
    return sorted(names if patterns else filter(_DATA_FILES.fullmatch, names))


def clear(folder: Path, patterns: Sequence[str] = ()) -> None:
    """Removes what a job wrote there, and the folder if that is all."""
    stamp(folder).unlink(missing_ok=True)
    recorded, names = read_checksums(folder) or {}, job_files(folder, patterns)
    for name in names:
        if (folder / _BEGUN).exists() or is_no_newer(folder / name, folder / _SNAKEMAKES_STAMP):
            (folder / name).unlink()
        else:
            make_way(folder / name, recorded.get(name))
    leftovers = [*folder.glob(f"{TEMPORARY_PREFIX}*"), *folder.glob(f"*/{TEMPORARY_PREFIX}*")]
    for path in leftovers:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for name in (CHECKSUMS, _SNAKEMAKES_STAMP, _BEGUN):
        (folder / name).unlink(missing_ok=True)
    remove_empty(folder, [*leftovers, *(folder / name for name in names)])
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def building(output: Path, patterns: Sequence[str] = ()) -> Iterator[None]:
    """Around a job. `output` is its folder's stamp."""
    folder = output.parent
    with writing_to(folder):
        clear(folder, patterns)
    write_bytes(folder / _BEGUN, b"")
    try:
        yield
    except BaseException:
        clear(folder, patterns)
        raise
    write_checksums(
        folder, {name: file_sha256(folder / name) for name in job_files(folder, patterns)}
    )
    (folder / _BEGUN).unlink()
    # Never the same twice: Snakemake takes a small input with the same content to be unchanged.
    write_bytes(output, f"{_place(folder)}\n{datetime.now(UTC).isoformat()}\n".encode())


def in_region_folders(folder: Path, regions: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The patterns of a program's job, which has a folder for each of its regions.

    They cover the regions that it had the last time too, but no folder that a user has added.
    """
    names = {region.partition("/")[2] for region in regions}
    # Each may have had a job of its own, whose files the program's would take for a user's.
    for each in (folder / name for name in names):
        if (each / CHECKSUMS).exists() or (each / _SNAKEMAKES_STAMP).exists():
            with writing_to(folder):
                clear(each, patterns)
    names |= {name.partition("/")[0] for name in read_checksums(folder) or {}}
    return [f"{glob.escape(name)}/{pattern}" for name in sorted(names) for pattern in patterns]


def job_folders(below: Path) -> list[Path]:
    """Whether or not the config still has their jobs."""
    markers = (CHECKSUMS, _STAMP, _BEGUN, _SNAKEMAKES_STAMP)
    folders = {path.parent for path in below.rglob("[_.]*") if path.name in markers}
    return sorted(folder for folder in folders if not _is_a_copy(folder))


def _place(folder: Path) -> str:
    return "/".join(folder.parts[-2:])


def _is_a_copy(folder: Path) -> bool:
    """As a user makes to keep a model. Its stamp names the folder that it came from."""
    with suppress(FileNotFoundError):
        place, _, time = stamp(folder).read_text("utf-8", "replace").partition("\n")
        return bool(time) and place != _place(folder)
    return False


def damaged_folders(layout: Layout, verifier: Verifier) -> list[Path]:
    """Those whose stamp should go, so that they are built again."""

    def is_intact(folder: Path) -> bool:
        recorded = (read_checksums(folder) or {}).items()
        return bool(recorded) and all(verifier.is_intact(folder / n, c) for n, c in recorded)

    stages = (layout.imported(""), layout.summary("", ""), layout.dataset(""), layout.models)
    folders = (folder for stage in stages for folder in job_folders(stage))
    return [folder for folder in folders if stamp(folder).exists() and not is_intact(folder)]
