"""Unpacking folders and archives."""

import gzip
import shutil
from collections.abc import Sequence
from pathlib import Path

from hwsweep.formats.source import Source


def unpack(paths: Sequence[Path], scratch: Path) -> list[Source]:
    sources = [Source(str(path), path) for path in paths]
    for at, source in enumerate(sources):
        if source.head_bytes.startswith(b"\x1f\x8b"):
            plain = scratch / f"unpacked-{at}"
            with gzip.open(source.path) as packed, plain.open("wb") as file:
                shutil.copyfileobj(packed, file)
            sources[at] = Source(source.name, plain)
    return sources


def parts_of(path: Path) -> list[Path]:
    return [path]
