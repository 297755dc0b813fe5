"""Which of a folder's files hwsweep wrote, and whether they are still as it wrote them."""

import hashlib
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from hwsweep.files import file_sha256, read_json, write_bytes, write_json, writing_to
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)

# Not hidden, so that it is copied with the files. Parquet readers pass over the underscore.
CHECKSUMS = "_checksums.json"


def read_checksums(folder: Path) -> dict[str, str] | None:
    """By the files' names in the folder. None if there is no sound record."""
    with suppress(OSError, ValueError):
        recorded = read_json(folder / CHECKSUMS)
        if isinstance(recorded, dict):
            return recorded
    return None


def write_checksums(folder: Path, checksums: Mapping[str, str]) -> None:
    write_json(folder / CHECKSUMS, dict(sorted(checksums.items())))


def has_checksum(path: Path, checksum: str | None) -> bool:
    return checksum is not None and path.is_file() and file_sha256(path) == checksum


def is_no_newer(path: Path, marker: Path) -> bool:
    """For results without checksums. The extra second is for a copy that kept no times."""
    return path.is_file() and marker.exists() and path.stat().st_mtime <= marker.stat().st_mtime + 1


def keep_aside(path: Path) -> None:
    """Damage cannot be told from a user's edit, so neither is deleted."""
    names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    with writing_to(path.parent):
        path.rename(aside)
    log.warning("%s is not as hwsweep wrote it, and is kept as %s.", path, aside.name)


def make_way(path: Path, checksum: str | None) -> None:
    """Frees the name. Only a file that has the checksum is deleted."""
    if has_checksum(path, checksum):
        with writing_to(path.parent):
            path.unlink()
    elif os.path.lexists(path):
        keep_aside(path)


def write_own(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Recorded first, so that an interruption leaves no file of ours that passes for a user's."""
    recorded = read_checksums(folder) or {}
    for name, content in contents.items():
        checksum = hashlib.sha256(content).hexdigest()
        if not has_checksum(folder / name, checksum):
            make_way(folder / name, recorded.get(name))
        recorded[name] = checksum
    write_checksums(folder, recorded)
    for name, content in contents.items():
        write_bytes(folder / name, content)


def remove_empty(folder: Path, paths: Iterable[Path]) -> None:
    """The folders below `folder` that these files' removal has left empty."""
    parents = {each for path in paths for each in path.parents if folder in each.parents}
    for each in sorted(parents, reverse=True):
        with suppress(OSError):
            each.rmdir()


class Verifier:
    """Reads a file once for each time that it changes, so a run with nothing to do reads none."""

    def __init__(self, layout: Layout) -> None:
        self._record = layout.work / "intact.json"
        self._known: dict[str, object] = {}
        self._verified: dict[str, object] = {}
        with suppress(OSError, ValueError, TypeError):
            self._known = dict(read_json(self._record))

    def is_intact(self, path: Path, checksum: str | None) -> bool:
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        stamp = [checksum, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self._known.get(str(path)) != stamp and not has_checksum(path, checksum):
            return False
        self._verified[str(path)] = stamp
        return True

    def save(self) -> None:
        write_json(self._record, self._verified)
