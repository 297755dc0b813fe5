"""Which files a run read and wrote, in any folder and through any of its processes."""

import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.files import atomic_path, digest
from hwsweep.measure.build import INTERPOSING, Builder
from hwsweep.measure.processes import preloading

_SOURCE = Path(__file__).with_suffix(".c")
# As in file_use.c.
_READ, _REPLACE, _APPEND, _WRITE, _MAY_WRITE, _REMOVE, _START, _START_UNWATCHED = "rtawmdxX"
_WRITE_AT_START = "s"
_TICK_S = 0.011
# Streams, the kernel's settings, and Python's compiled modules are no data of the user's.
_NO_DATA = re.compile(r"/(proc|sys|dev(?!/shm/))/|.*/__pycache__/")


class _Event(NamedTuple):
    at_ns: int
    kind: str
    # Of the file just before. The size is -1 if there was none.
    size: int
    mtime_ns: int


@dataclass
class FileUse:
    # Each file that the run left changed, and where in it this run's part starts.
    written: dict[Path, int] = field(default_factory=dict)
    # Files from before the run that it read, and that it removed.
    read: set[Path] = field(default_factory=set)
    removed: set[Path] = field(default_factory=set)
    # Programs that it started, whose files cannot be seen.
    unwatched: set[Path] = field(default_factory=set)

    @property
    def changed(self) -> list[Path]:
        return sorted(self.written.keys() | self.removed)


def watching_library(builder: Builder) -> Path:
    version = digest([_SOURCE.read_text(), INTERPOSING.read_text(), repr(builder.compiler)])
    library = builder.folder.absolute() / version / "libhwsweep-files.so"
    if not library.exists():
        with atomic_path(library) as output:
            options = ["-O2", "-shared", "-fPIC", str(_SOURCE), "-ldl", "-o", str(output)]
            done = subprocess.run(
                [*builder.compiler.command, *options], capture_output=True, check=False
            )
            if done.returncode:
                said = done.stderr.decode(errors="replace")
                raise HwsweepError(f"The library that watches files does not compile: {said}")
    return library


class FileWatch:
    """For one run. `folder` is a new one that every process can write to."""

    def __init__(self, library: Path, folder: Path) -> None:
        self._library, self._folder = library, folder.resolve()
        # Files are dated in the kernel's ticks, and one from just before must count as older.
        time.sleep(_TICK_S)
        folder.touch()
        self._began_ns = folder.stat().st_mtime_ns
        self._inherited = _inherited_files()

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        return preloading(self._library, base) | {"HWSWEEP_FILE_LOG": str(self._folder)}

    def read(self, command: Sequence[str]) -> FileUse:
        """Once the program has ended."""
        use, events = FileUse(), defaultdict(list)
        started = {Path(shutil.which(command[0]) or command[0])}
        for log in self._folder.glob("*.files"):
            for entry in log.read_bytes().split(b"\0")[:-1]:
                kind, at_ns, size, mtime_ns, name = os.fsdecode(entry).split(" ", 4)
                if kind in (_START, _START_UNWATCHED):
                    (started if kind == _START else use.unwatched).add(Path(name))
                elif not _NO_DATA.match(name):
                    events[name].append(_Event(int(at_ns), kind, int(size), int(mtime_ns)))
        by_file = defaultdict(list, {path: [event] for path, event in self._inherited.items()})
        for name, each in events.items():
            by_file[Path(os.path.realpath(name))] += each
        for path, each in by_file.items():
            # Our other library keeps its records beside the log.
            if path.parent != self._folder:
                self._add(use, path, sorted(each))
        use.unwatched |= set(filter(_is_static, started))
        return use

    def _add(self, use: FileUse, path: Path, events: list[_Event]) -> None:
        first, kinds = events[0], [event.kind for event in events]
        # Some are made out of sight, as by shm_open, and then removed.
        is_older = first.size >= 0 and not (
            first.kind == _REMOVE and first.mtime_ns >= self._began_ns
        )
        starts_anew = [at for at, kind in enumerate(kinds) if kind in (_REPLACE, _REMOVE)]
        if first.size > 0 and _READ in kinds[: min(starts_anew, default=None)]:
            use.read.add(path)
        changes = [kind for kind in kinds if kind != _READ]
        if not changes:
            return
        try:
            now = path.stat()
        except OSError:
            if is_older and changes[-1] == _REMOVE:
                use.removed.add(path)
            elif changes[-1] != _REMOVE:
                # It is on another node's own disk, or its folder has moved.
                use.written[path] = 0
            return
        if set(changes) != {_MAY_WRITE} or (now.st_size, now.st_mtime_ns) != first[2:]:
            # Fortran appends by seeking to the end.
            has_grown = now.st_size > first.size and _WRITE_AT_START not in kinds
            has_appended = not starts_anew and (_APPEND in kinds or has_grown)
            use.written[path] = first.size if has_appended else 0


def _inherited_files() -> dict[Path, _Event]:
    """Those that the shell opened for the program beyond its three streams, as with 3>>log."""
    found = {}
    for link in Path("/proc/self/fd").iterdir():
        if int(link.name) > 2 and link.is_file() and os.get_inheritable(int(link.name)):
            now = link.stat()
            if not any(os.path.samestat(now, os.fstat(stream)) for stream in (1, 2)):
                found[link.resolve()] = _Event(0, _MAY_WRITE, now.st_size, now.st_mtime_ns)
    return found


@cache
def _is_static(program: Path) -> bool:
    """A binary that names no dynamic loader near its start, and so preloads nothing."""
    try:
        with program.open("rb") as file:
            start = file.read(1 << 16)
    except OSError:
        return False
    return start.startswith(b"\x7fELF") and not re.search(rb"/ld[-\w.]*\.so[.\d]*\0", start)
