"""Archives cut into NAME.zip.001, NAME.zip.002, ..., as 7-Zip writes them."""

import io
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.formats.source import InputFile

_PART = re.compile(r"(.+\.(?:zip|7z))\.([0-9]{3,})", re.IGNORECASE)
_FIX = "Put all the parts in one folder."


def part_name(whole: str, number: int) -> str:
    return f"{whole}.{number:03}"


def whole_name(name: str) -> str | None:
    """The archive's name, if `name` is that of a part."""
    match = _PART.fullmatch(name)
    return match[1] if match else None


def existing_parts(whole: Path) -> list[Path]:
    parts = [path for path in whole.parent.glob("*") if whole_name(path.name) == whole.name]
    return sorted(parts, key=lambda path: _number(path.name))


def parts_of(path: Path) -> list[Path]:
    """All the parts that exist beside `path`, or else itself."""
    whole = whole_name(path.name)
    return (existing_parts(path.with_name(whole)) if whole else []) or [path]


def _number(name: str) -> int:
    return int(name.rpartition(".")[2])


def in_sequence(whole: str, parts: Sequence[InputFile]) -> list[InputFile]:
    """Refuses a gap. Only the archive's content can tell that the last part is missing."""
    parts = sorted(parts, key=lambda part: _number(part.name))
    # `split -d` counts from 000.
    for number, part in enumerate(parts, start=min(1, _number(parts[0].name))):
        if _number(part.name) != number:
            raise HwsweepError(f"{whole}: the part {part_name(whole, number)} is missing. {_FIX}")
    return parts


def why_incomplete(whole: str, parts: Sequence[InputFile]) -> str:
    """All the parts but the last have one size, so the sizes show where bytes were lost."""
    sizes = [part.path.stat().st_size for part in parts]
    full = max(sizes)
    short = next((part for part, size in zip(parts, sizes, strict=True) if size < full), None)
    if short:
        return f"the part {short.name} is cut short. Copy or download it again."
    following = part_name(whole, _number(parts[-1].name) + 1)
    return f"the part {following} is missing, with any that follow it. {_FIX}"


class Joined(io.RawIOBase):
    """The parts as one file. There may be thousands, so none is kept open."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._starts = [0, *accumulate(path.stat().st_size for path in paths)]
        self._position = 0
        self.size = self._starts[-1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self.size:
            return 0
        at = bisect_right(self._starts, self._position) - 1
        with self._paths[at].open("rb", buffering=0) as file:
            file.seek(self._position - self._starts[at])
            count = file.readinto(buffer)
        self._position += count
        return count
