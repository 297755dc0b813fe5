"""Which function a region of LLVM's or Intel's runtime belongs to.

Clang before 17 names every region `.omp_outlined.` and a number, so other signs have to tell.
"""

import re
import struct
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hwsweep.measure.processes import output_of

# What Clang, Flang and Intel's compilers put after the function's name, if they give that.
_SUFFIX = re.compile(r"( \[clone )?\.+(omp_outlined|omp_par|omp_task_entry|DIR\.OMP|extracted).*")
# The runtime gets ";file;function;line;column;;" for each directive that was compiled with -g.
_DIRECTIVE = re.compile(rb";([^;\0]{1,4096});([^;\0]{1,4096});(\d+);\d+;;\0")
_MOST_LINES_OF_DIRECTIVE = 4
_X86_64, _EXECUTABLE = 62, 2
_LEA, _RIP_RELATIVE, _MOV_TO_EDX = 0x8D, 0x05, 0xBA


class _Function(NamedTuple):
    start: int
    size: int
    name: str


class Outlined:
    """Reads no more of a module than its regions' names need."""

    def __init__(self, module: Path) -> None:
        self._module = module

    def symbol(self, offset: int) -> str | None:
        function = self._function_at(offset)
        return function.name if function else None

    def is_inside_function(self, offset: int) -> bool:
        """So it is the place of a serialized call, and no region's body."""
        function = self._function_at(offset)
        return bool(function and function.start != offset)

    def directive(self, file: str, line: int) -> tuple[str | None, int]:
        """Its function and line. A body's first instruction may belong to the loop below it."""
        places = ((Path(file).name, line - back) for back in range(_MOST_LINES_OF_DIRECTIVE))
        return next(
            ((self._directives[at], at[1]) for at in places if at in self._directives), (None, line)
        )

    def enclosing_function(self, offset: int) -> str | None:
        """By the symbols, so it is the outermost of those that were inlined into one another."""
        function, seen = self._function_at(offset), set()
        # A nested region is started from its outer region's body.
        while function and function not in seen:
            if name := _SUFFIX.sub("", function.name):
                return name
            seen.add(function)
            function = self._first_user(function.start)
        return None

    def _function_at(self, offset: int) -> _Function | None:
        before = bisect_right(self._functions, offset, key=lambda each: each.start)
        function = self._functions[before - 1] if before else None
        return function if function and offset < function.start + function.size else None

    @cached_property
    def _uses_runtime(self) -> bool:
        imports = output_of("nm", "--dynamic", "--undefined-only", str(self._module))
        return " __kmpc_" in imports

    @cached_property
    def _functions(self) -> list[_Function]:
        if not self._uses_runtime:
            return []
        listing = output_of("nm", "--print-size", "--demangle", str(self._module))
        found = re.findall(r"(?m)^([0-9a-f]+) ([0-9a-f]+) [TtWw] (.+)", listing)
        return sorted(_Function(int(at, 16), int(size, 16), name) for at, size, name in found)

    @cached_property
    def _content(self) -> np.ndarray:
        return np.memmap(self._module, np.uint8, "r")

    @cached_property
    def _directives(self) -> dict[tuple[str, int], str | None]:
        """Each one's function, by its file's name and line."""
        found: dict[tuple[str, int], set[str]] = {}
        for file, name, line in (
            _DIRECTIVE.findall(self._content.data) if self._uses_runtime else ()
        ):
            place = Path(file.decode(errors="replace")).name, int(line)
            found.setdefault(place, set()).add(name.decode(errors="replace"))
        # A macro may put several functions on one line.
        return {at: names.pop() if len(names) == 1 else None for at, names in found.items()}

    def _first_user(self, address: int) -> _Function | None:
        places, targets = self._addresses_taken
        users = (self._function_at(int(place)) for place in places[targets == address])
        return next(filter(None, users), None)

    @cached_property
    def _addresses_taken(self) -> tuple[np.ndarray, np.ndarray]:
        """Where x86-64 code may load an address, and that address. Other code gives none."""
        places, targets = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        kind, machine = struct.unpack_from("<HH", self._content.data, 16)
        for address, code in self._code() if machine == _X86_64 else ():
            # Each is the place of an instruction's last four bytes.
            is_lea = (code[:-5] == _LEA) & (code[1:-4] & 0xC7 == _RIP_RELATIVE)
            at = np.flatnonzero(is_lea) + 2
            places.append(address + at)
            targets.append(address + at + 4 + _numbers_at(code, at))
            if kind == _EXECUTABLE:
                at = np.flatnonzero(code[:-4] == _MOV_TO_EDX) + 1
                places.append(address + at)
                targets.append(_numbers_at(code, at))
        return np.concatenate(places), np.concatenate(targets)

    def _code(self) -> list[tuple[int, np.ndarray]]:
        """Each executable segment, with its address."""
        listing = output_of("readelf", "--wide", "--program-headers", str(self._module))
        segments = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R[ W]E", listing)
        numbers = [[int(field, 16) for field in segment] for segment in segments]
        return [(address, self._content[at : at + size]) for at, address, size in numbers]


def _numbers_at(code: np.ndarray, places: np.ndarray) -> np.ndarray:
    four_bytes = np.ascontiguousarray(code[places[:, None] + np.arange(4)])
    return four_bytes.view("<i4")[:, 0].astype(np.int64)
