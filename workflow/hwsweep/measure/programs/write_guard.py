"""Keeps a run from changing the user's files through the links in its scratch folder.

No trial can foresee every write, so observers/write_guard.c stops the run just before one.
"""

import glob
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePath

from hwsweep.errors import HwsweepError
from hwsweep.files import writing_to
from hwsweep.measure.build import Builder
from hwsweep.measure.processes import preloading
from hwsweep.measure.programs.scratch import LARGE_BYTES, small_entries
from hwsweep.regions.programs import SweptProgram
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)

# Of one run. From the third, the program is taken to write its files' neighbours too.
_FEW_STOPS, _MOST_STOPS = 3, 30
_MOST_SCRIPT_BYTES = 1 << 20
# The kinds of note: a linked folder that the run went into, a link that it resolved, a write
# through a link, and one by the study's own path, which it may have from a resolved link.
_KINDS = _ENTERED, _RESOLVED, _STOPPED, _DOUBTED = "e", "r", "s", "d"


class Stopped(Exception):
    """The run must start again, with what is `unshared` now."""


class WriteGuard:
    """It does nothing for a program that runs in the study folder."""

    def __init__(self, builder: Builder, source: SweptProgram, scratch: Path) -> None:
        self._builder, self._study, self._scratch = builder, source.root.absolute(), scratch
        self._is_needed = source.program.runs_in_scratch
        self._notes = scratch.with_name("guard-notes")
        # The files and folders of which runs need their own.
        self.unshared: set[str] = set()
        # Once only: if a run on copies still writes there, it means to.
        self._doubts = True
        # Where the current run was stopped.
        self._stops: list[set[PurePath]] = []

    def environment(self, base: dict[str, str]) -> dict[str, str]:
        if not self._is_needed:
            return base
        doubt = {"HWSWEEP_DOUBT": "1"} if self._doubts else {}
        return preloading(self._library, base) | self._variables | doubt

    @cached_property
    def _library(self) -> Path:
        return self._builder.write_guard()

    @cached_property
    def _variables(self) -> dict[str, str]:
        paths = {
            "HWSWEEP_STUDY": self._study,
            "HWSWEEP_WORK": Layout(self._study).work,
            "HWSWEEP_RUNNER": self._scratch.parent,
            "HWSWEEP_SCRATCH": self._scratch,
            "HWSWEEP_NOTES": self._notes,
        }
        return {name: str(path.resolve()) for name, path in paths.items()}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Round a run and its check. However a stopped run ends, that says nothing about it."""
        if not self._is_needed:
            yield
            return
        # NFS would remember that it was missing.
        with writing_to(self._notes.parent):
            self._notes.write_bytes(b"")
        try:
            yield
        except Exception:
            self._heed_notes()
            raise
        self._heed_notes()

    def _read_notes(self) -> dict[str, set[PurePath]]:
        noted: dict[str, set[PurePath]] = {kind: set() for kind in _KINDS}
        for note in set(os.fsdecode(self._notes.read_bytes()).split("\0")[:-1]):
            # Where ".." leads depends on the links before it, so the next run must show that.
            path = PurePath(*takewhile("..".__ne__, PurePath(note[1:].rpartition("\1")[0]).parts))
            # On NFS, two nodes' notes may garble each other. The next run repeats them.
            noted.get(note[:1], set()).add(path)
        return noted

    def _heed_notes(self) -> None:
        noted = self._read_notes()
        if not (paths := noted[_STOPPED] | noted[_DOUBTED]):
            self._stops.clear()
            return
        shown = ", ".join(sorted(map(str, paths)))
        if len(self._stops) == _MOST_STOPS:
            raise HwsweepError(
                f"The program was stopped {_MOST_STOPS} times before it changed a file in the "
                f"study, last at {shown}. List such files under `output_files`, or set "
                "`scratch: false` to let it change them."
            ) from None
        log.info("The run would change %s in the study, and starts again with a copy.", shown)
        folders = sorted(map(str, noted[_ENTERED]))
        self._unshare({*map(str, paths), *folders, *small_entries(self._study, folders)})
        if noted[_DOUBTED]:
            # Among them is any script that writes beside itself.
            self._unshare({str(each) for each in noted[_RESOLVED] if self._is_script(each)})
        self._unshare({name for path in paths for name in self._alike(path)})
        self._doubts &= not noted[_DOUBTED]
        self._stops.append(paths)
        raise Stopped from None

    def _is_script(self, path: PurePath) -> bool:
        """A binary finds its libraries from where it really lies."""
        with suppress(OSError), (self._study / path).open("rb") as file:
            return b"\0" not in file.read(_MOST_SCRIPT_BYTES) and not file.read(1)
        return False

    def _alike(self, path: PurePath) -> Iterator[str]:
        """Else each of a solver's fields, dumps or folders for ranks would take a start."""
        earlier = {_series_of(e) for stop in self._stops for at in stop for e in (at, at.parent)}
        patterns = earlier & {_series_of(path), _series_of(path.parent)}
        if len(self._stops) + 1 >= _FEW_STOPS:
            near = map(PurePath, small_entries(self._study, [str(path.parent)]))
            yield from (str(each) for each in near if each.parent == path.parent)
            if path.parent.parts:
                patterns.add(f"{glob.escape(str(path.parent.parent))}/*/")
        for pattern in patterns:
            found = glob.glob(pattern, root_dir=self._study)  # noqa: PTH207
            yield from (str(PurePath(name)) for name in found)

    def _unshare(self, names: set[str]) -> None:
        for path in (self._study / name for name in sorted(names - self.unshared)):
            # Root may open any file for writing.
            if os.geteuid() and path.is_file() and path.stat().st_size > LARGE_BYTES:
                log.info("If the program only reads %s, make it read-only to save the copy.", path)
        self.unshared |= names


def _series_of(path: PurePath) -> str:
    return re.sub(r"\d+", "[0-9]*", glob.escape(str(path)))
