"""Unpacking folders and archives."""

from collections.abc import Sequence
from pathlib import Path

from hwsweep.formats.source import Source


def unpack(paths: Sequence[Path], scratch: Path) -> list[Source]:
    return [Source(str(path), path) for path in paths]
