"""The files that programs' builds have left in the user's tree, told from sources."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hwsweep.files import read_json, write_json

_LINKED = re.compile(r".*\.(o|a|so(\.\d+)*)")
# Build tools rewrite their other files whenever the user builds by hand.
_EDITABLE = re.compile(r".*\.([ch](pp|xx)?|cc|hh|f(\d\d)?|inc|mk|def)", re.IGNORECASE)


class _Written(NamedTuple):
    program: str
    content: str


class GeneratedFiles:
    """For the holder of the study's build lease. Files are given by name, with their hashes."""

    def __init__(self, path: Path) -> None:
        self._path, self._last, self.is_known = path, dict[str, _Written](), False
        with suppress(OSError, ValueError, TypeError):
            self._last = {name: _Written(*each) for name, each in dict(read_json(path)).items()}
            self.is_known = True

    def __contains__(self, name: str) -> bool:
        return name in self._last

    def note(self, program: str, written: Mapping[str, str]) -> None:
        self._last |= {name: _Written(program, content) for name, content in written.items()}
        write_json(self._path, self._last)

    def is_as_written(self, name: str, content: str) -> bool:
        return name in self and self._last[name].content == content

    def is_source(self, program: str, name: str, content: str) -> bool:
        """Of a file that the program's build read, and did not write."""
        # A Fortran compiler leaves a module's file alone if it would write the same.
        if name not in self:
            return not name.endswith((".mod", ".smod"))
        if _LINKED.fullmatch(name):
            return self._last[name].program != program
        return bool(_EDITABLE.fullmatch(name)) and not self.is_as_written(name, content)
