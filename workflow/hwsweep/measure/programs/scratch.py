"""A folder for one run, in which the study's files have their usual names."""

import os
import re
import shutil
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from hwsweep.files import writing_to
from hwsweep.study.layout import Layout

# Of what is copied in case a run writes it. The rest is linked.
_MOST_ENTRIES, _MOST_BYTES = 2000, 256 << 20
LARGE_BYTES = _MOST_BYTES // 2
_NEVER_COPIED = re.compile(r"results|\..*")


def scratch_root(root: Path) -> Path:
    """In the study, so that every node sees it and writing costs what it would there."""
    return Layout(root.absolute()).work / "scratch"


def rooted(study: Path, cwd: Path, word: str) -> str:
    """A path that leaves the study folder would leave the scratch folder elsewhere."""
    leaving = re.fullmatch(r"((?:[\w.-]+=|-\w)?)(\.\./.*)", word)
    if leaving and cwd != study and (study / leaving[2]).parent.exists():
        return f"{leaving[1]}{study}/{leaving[2]}"
    return word


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with writing_to(folder):
        pass


@contextmanager
def emptied(folder: Path) -> Iterator[None]:
    """Before, of what a killed job left, and after."""
    empty(folder)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def link_study(
    study: Path, folder: Path, writes: Collection[str], updates: Collection[str]
) -> None:
    """But for the files that the program `writes`, of which it gets copies if it `updates` them.

    Of what the last run left, links and unchanged copies stay, since making them anew is slow.
    """
    study, holding = study.resolve(), {*_folders_of([*writes, *updates]), *updates}

    def is_ready(name: str, entry: os.DirEntry[str], original: os.DirEntry[str]) -> bool:
        if entry.is_symlink():
            is_right = os.readlink(entry) == _target(study, name, original)  # noqa: PTH115
            return is_right and name not in writes and name not in holding
        is_copy = name in updates and entry.is_file()
        return is_copy and _version(folder / name) == _version(study / name)

    def fill(below: str) -> None:
        wanted = {below + entry.name: entry for entry in _entries(study / below)}
        for entry in _entries(folder / below):
            name = below + entry.name
            if name in wanted and is_ready(name, entry, wanted[name]):
                del wanted[name]
            elif not entry.is_dir(follow_symlinks=False):
                (folder / name).unlink()
            elif not (name in holding and name in wanted and wanted[name].is_dir()):
                shutil.rmtree(entry)
        for name, entry in wanted.items():
            if name in updates and entry.is_file():
                _copy(entry, folder / name)
            elif name in holding and entry.is_dir():
                (folder / name).mkdir(exist_ok=True)
                fill(f"{name}/")
            elif name not in writes:
                (folder / name).symlink_to(_target(study, name, entry))

    with writing_to(folder):
        fill("")


def _target(study: Path, name: str, entry: os.DirEntry[str]) -> str:
    """The write guard knows our links by this spelling. A device or a pipe has nothing to lose."""
    return f"{study}/.//./{name}" if entry.is_file() or entry.is_dir() else f"{study}/{name}"


def _copy(entry: os.DirEntry[str], copy: Path) -> None:
    shutil.copy2(entry, copy)
    if entry.stat().st_size > LARGE_BYTES:
        # Else the disk would still be writing it during the run.
        with copy.open("rb") as file:
            os.fsync(file)


def _folders_of(names: Collection[str]) -> set[str]:
    return {str(parent) for name in names for parent in PurePath(name).parents}


def copy_study(study: Path, folder: Path, outputs: Collection[str]) -> None:
    """For a trial, which must not replace the user's files. It may write more than `outputs`."""
    empty(folder)
    link_study(study, folder, (), {*outputs, *small_entries(study, ["."])})


def small_entries(study: Path, folders: Collection[str]) -> Iterator[str]:
    """The files and folders below these that are cheap and safe to copy, the nearest first."""
    pending, entries, room = deque(map(PurePath, folders)), 0, _MOST_BYTES
    while pending:
        below = pending.popleft()
        for entry in _entries(study / below):
            name, entries = below / entry.name, entries + 1
            if entries >= _MOST_ENTRIES:
                return
            if entry.is_symlink() or _NEVER_COPIED.fullmatch(name.parts[0]):
                continue
            if entry.is_dir():
                pending.append(name)
                yield str(name)
            elif _is_data(entry, room):
                room -= entry.stat().st_size
                yield str(name)


def _is_data(entry: os.DirEntry[str], room: int) -> bool:
    """A program finds its libraries from where it really lies."""
    is_code = os.access(entry, os.X_OK) or re.search(r"\.so(\.|$)", entry.name)
    is_small = entry.is_file() and entry.stat().st_size <= room // 2
    return is_small and not is_code and os.access(entry, os.R_OK)


def written(study: Path, folder: Path) -> set[str]:
    """What a run has made or changed in its copy. A new folder stands for all that it holds."""
    found, pending = set(), [PurePath()]
    while pending:
        below = pending.pop()
        for entry in _entries(folder / below):
            name = below / entry.name
            # Later runs may share Python's cache.
            if entry.is_symlink() or entry.name == "__pycache__":
                continue
            if entry.is_dir() and (study / name).is_dir():
                pending.append(name)
            elif _version(folder / name) != _version(study / name):
                found.add(str(name))
    return found


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()

        return status.st_size, status.st_mtime_ns
    return None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []
