"""Keeps a run from changing the user's files through the links in its scratch folder.

No trial can foresee every write, so observers/write_guard.c stops the run just before one.
"""

import glob
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePath

from hwsweep.errors import HwsweepError
from hwsweep.files import writing_to
from hwsweep.measure.build import Builder
from hwsweep.measure.processes import preloading
from hwsweep.measure.programs.scratch import LARGE_BYTES, is_changeable
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)


class Stopped(Exception):
    """The run must start again, with what is `unshared` now."""


class WriteGuard:
    def __init__(self, builder: Builder, study: Path, scratch: Path) -> None:
        self._builder, self._study, self._scratch = builder, study, scratch
        self._notes = scratch.with_name("stopped-at")
        # The files and folders of which runs need their own.
        self.unshared: set[str] = set()
        # As patterns, the numbered files at which the current run was stopped.
        self._series: set[str] = set()

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        return preloading(self._library, base) | self._variables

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
            "HWSWEEP_STOPPED_AT": self._notes,
        }
        return {name: str(path.resolve()) for name, path in paths.items()}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Round a run and its check. However a stopped run ends, that says nothing about it."""
        # NFS would remember that it was missing.
        with writing_to(self._notes.parent):
            self._notes.touch()
        try:
            yield
        except Exception:
            self._heed_notes()
            raise
        self._heed_notes()

    def _heed_notes(self) -> None:
        noted = os.fsdecode(self._notes.read_bytes()).split("\0")[:-1]
        if not noted:
            self._series.clear()
            return
        self._notes.unlink()
        # The walk past ".." depends on where it starts, so the next run must show it.
        paths = {PurePath(*takewhile("..".__ne__, PurePath(name).parts)) for name in noted}
        new = {name for path in paths for name in self._needed_for(path)} - self.unshared
        if not new:
            raise HwsweepError(
                f"The program would change {', '.join(sorted(set(noted)))} in the "
                "study folder, and cannot be given a copy. To let it, set `scratch: false`."
            ) from None
        self._series |= set(map(_series_of, paths))
        self.unshared |= new
        for path in (self._study / name for name in sorted(new)):
            if path.is_file() and path.stat().st_size > LARGE_BYTES:
                log.info(
                    "Copying %s, which the program opens for writing. If it only reads that file, "
                    "make it read-only to save the copy.",
                    path,
                )
        raise Stopped from None

    def _needed_for(self, path: PurePath) -> Iterator[str]:
        names = [str(path)]
        if (series := _series_of(path)) in self._series:
            # Else each of a thousand dumps would take a start of its own.
            names += glob.glob(series, root_dir=self._study)  # noqa: PTH207
        for name in names:
            yield from map(str, PurePath(name).parents[:-1])
            if is_changeable(self._study / name):
                yield name


def _series_of(path: PurePath) -> str:
    return re.sub(r"\d+", "[0-9]*", glob.escape(str(path)))
