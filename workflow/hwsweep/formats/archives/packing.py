"""Packing a folder as zip or 7z, whole or in parts."""

import os
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from hwsweep.errors import HwsweepError
from hwsweep.files import TEMPORARY_PREFIX, atomic_path, writing_to
from hwsweep.formats.archives.parts import existing_parts, part_name

# More is surely a size given in the wrong unit.
MOST_PARTS = 9_999


def pack(folder: Path, output: Path, part_bytes: int | None = None) -> list[Path]:
    """The files written: `output`, or else OUTPUT.001, OUTPUT.002, ... All appear, or none."""
    write = {".zip": _write_zip, ".7z": _write_7z}.get(output.suffix.lower())
    if not write:
        raise HwsweepError(f"{output}: an archive's name must end in .zip or .7z.")
    if part_bytes is not None and part_bytes < 1:
        raise HwsweepError(f"{output}: the size of a part must be above zero.")
    top = folder.resolve().name
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    members = {path: f"{top}/{path.relative_to(folder).as_posix()}" for path in files}
    if not members:
        raise HwsweepError(f"{folder}: there is no file to pack.")
    with writing_to(output.parent):
        _refuse_existing(output)
        with TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=output.parent) as scratch:
            whole = Path(scratch) / output.name
            with whole.open("w+b") as file:
                write(file, members)
            pieces = _split(whole, part_bytes) if part_bytes else [whole]
            _refuse_existing(output)
            return _publish(pieces, output.parent)


def _refuse_existing(output: Path) -> None:
    # A part left from a longer archive would be read as the end of this one.
    for path in (output, *existing_parts(output)):
        if os.path.lexists(path):
            raise HwsweepError(f"{path} exists already. Remove it, or choose another name.")


def _write_zip(file: BinaryIO, members: dict[Path, str]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path, name in members.items():
            archive.write(path, name)


def _write_7z(file: BinaryIO, members: dict[Path, str]) -> None:
    import py7zr

    # Higher presets take several times as long and as much memory.
    filters = [{"id": py7zr.FILTER_LZMA2, "preset": 3}]
    with py7zr.SevenZipFile(file, "w", filters=filters, dereference=True) as archive:
        for path, name in members.items():
            archive.write(path, name)


def _split(whole: Path, part_bytes: int) -> list[Path]:
    starts = range(0, whole.stat().st_size, part_bytes)
    if len(starts) > MOST_PARTS:
        raise HwsweepError(
            f"{whole.name} would have {len(starts):,} parts, past the limit of {MOST_PARTS:,}. "
            "Choose larger parts."
        )
    parts = [whole.with_name(part_name(whole.name, at + 1)) for at in range(len(starts))]
    # Cut from the end, the archive is never on disk twice.
    with whole.open("r+b") as file:
        for start, part in zip(reversed(starts), reversed(parts), strict=True):
            file.seek(start)
            with part.open("wb") as piece:
                shutil.copyfileobj(file, piece)
            file.truncate(start)
    return parts


def _publish(pieces: list[Path], folder: Path) -> list[Path]:
    outputs = [folder / piece.name for piece in pieces]
    try:
        # The first part comes last, so that a set left by a killed process shows as incomplete.
        for piece in reversed(pieces):
            with atomic_path(folder / piece.name) as path:
                piece.replace(path)
    except BaseException:
        for output in outputs:
            output.unlink(missing_ok=True)
        raise
    return outputs
