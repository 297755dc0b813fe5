"""Recognising and reading each kind of archive."""

import bz2
import gzip
import io
import lzma
import re
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import IO, Any

from hwsweep.formats.archives.limits import DEFLATE_RATIO, INDEX_BYTES, Extraction, past_limit
from hwsweep.formats.archives.parts import Joined

_CHUNK = 1 << 20
# Windows leaves the type out, and a packer that read standard input records the pipe.
_FILE_TYPES = (0, stat.S_IFREG, stat.S_IFIFO)
_ZIP_SPLIT = "a zip with parts named .z01, .z02 and so on"
_ENCRYPTED = "it is encrypted. Unpack it with its password, and import the files."
_UNSUPPORTED = "hwsweep cannot read {}. Unpack it yourself, and import the files."


class Packed(io.BufferedReader):
    """An archive's bytes. The libraries read an index whole, so its size is bounded here."""

    def __init__(self, joined: Joined, name: str) -> None:
        super().__init__(joined, buffer_size=1 << 16)
        self._shown = name

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > INDEX_BYTES:
            limit = f"{INDEX_BYTES >> 20} MiB"
            raise past_limit(self._shown, f"its list of members is past the limit of {limit}")
        return super().read(size)


Extractor = Callable[[Packed, Extraction], None]


def _chunks(file: IO[bytes] | io.BufferedIOBase, size: int = _CHUNK) -> Iterator[bytes]:
    with file:
        while chunk := file.read(size):
            yield chunk


def _stream(opener: Callable[[Packed], Any], file: Packed, out: Extraction) -> None:
    path = out.create(None)
    # A stream does not state its size. Judged by what was read so far, a bomb shows at once.
    for chunk in _chunks(opener(file)):
        out.append(path, chunk, consumed=file.tell())
    # bz2 and lzma take a damaged later stream for the end of the file.
    if file.read(_CHUNK).strip(b"\0"):
        raise ValueError("bytes after the end")


def _gzip(file: Packed, out: Extraction) -> None:
    out.ratio = DEFLATE_RATIO
    _stream(gzip.open, file, out)


def _tar(file: Packed, out: Extraction) -> None:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        wanted = [m for m in archive if out.admits(m.name, m.size, m.isfile(), m.isdir())]
        # tarfile takes a damaged or missing header for the end.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise ValueError("no end mark")
        out.check_headers()
        for member in wanted:
            out.copy(member.name, _chunks(archive.extractfile(member) or io.BytesIO()))


def _zip(file: Packed, out: Extraction) -> None:
    with _open_zip(file) as archive:
        names = set(archive.namelist())
        if "xl/workbook.xml" in names:
            # Imported late, since its library is slow to load.
            from hwsweep.formats.archives import workbook

            workbook.extract(file, archive, out)
            return
        if "xl/workbook.bin" in names or names >= {"mimetype", "content.xml"}:
            raise out.error("it is a spreadsheet. Open it and save it as CSV or .xlsx.")
        wanted = [member for member in archive.infolist() if _zip_admits(member, out)]
        if all(m.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in wanted):
            out.ratio = DEFLATE_RATIO
        out.check_headers()
        for member in wanted:
            try:
                out.copy(member.filename, _zip_chunks(archive, member))
            except NotImplementedError:
                method = "Deflate64" if member.compress_type == 9 else member.compress_type
                raise out.error(_UNSUPPORTED.format(f"its compression method ({method})")) from None


def _open_zip(file: Packed) -> zipfile.ZipFile:
    if not zipfile.is_zipfile(file):
        raise EOFError
    archive = zipfile.ZipFile(file)
    # Without its own index, a zip would be taken for one that is stored within it.
    if min((member.header_offset for member in archive.infolist()), default=0) != 0:
        raise EOFError
    # A damaged length turns the rest of the index into a comment, and members would go unread.
    if any(b"PK\x01\x02" in member.comment for member in archive.infolist()):
        raise ValueError("damaged index")
    return archive


def _zip_admits(member: zipfile.ZipInfo, out: Extraction) -> bool:
    is_file = stat.S_IFMT(member.external_attr >> 16) in _FILE_TYPES
    is_folder = member.filename.endswith(("/", "\\"))
    admitted = out.admits(member.filename, member.file_size, is_file, is_folder)
    if admitted and member.flag_bits & 1:
        raise out.error(_ENCRYPTED)
    return admitted


def _zip_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Except with deflate, zipfile expands all that it reads in memory."""
    if member.compress_type == zipfile.ZIP_BZIP2:
        # No read is small enough for bzip2, which has checksums of its own.
        raw: Any = copy(member)
        raw.compress_type, raw.file_size, raw.CRC = zipfile.ZIP_STORED, member.compress_size, None
        return _chunks(bz2.open(archive.open(raw)))
    size = 1 << 13 if member.compress_type == zipfile.ZIP_LZMA else _CHUNK
    return _chunks(archive.open(member), size)


def _seven_zip(file: Packed, out: Extraction) -> None:
    import py7zr

    class Writer(py7zr.io.NullIO):
        def __init__(self, path: Path) -> None:
            self._path = path

        def write(self, data: bytes) -> int:  # type: ignore[override]
            out.append(self._path, data)
            return len(data)

    class Writers(py7zr.io.WriterFactory):
        def create(self, filename: str) -> Writer:
            return Writer(out.create(filename))

    start = file.read(32)
    if len(start) < 32 or 32 + sum(struct.unpack_from("<QQ", start, 12)) > out.size:
        raise EOFError
    file.seek(0)
    try:
        with py7zr.SevenZipFile(file) as archive:
            if archive.needs_password():
                raise out.error(_ENCRYPTED)
            wanted = [
                m.filename
                for m in archive.files
                if out.admits(
                    m.filename, m.uncompressed, m.is_file or m.st_fmt in _FILE_TYPES, m.is_directory
                )
            ]
            out.check_headers()
            archive.extract(targets=wanted, factory=Writers())
    except py7zr.PasswordRequired:
        raise out.error(_ENCRYPTED) from None
    except py7zr.UnsupportedCompressionMethodError:
        raise out.error(_UNSUPPORTED.format("its compression method")) from None
    if len(out.sources) != len(wanted):
        raise ValueError("members without content")


def _unsupported(kind: str, file: Packed, out: Extraction) -> None:
    raise out.error(_UNSUPPORTED.format(kind))


_SIGNATURES: dict[bytes, Extractor] = {
    rb"\x1f\x8b": _gzip,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": partial(_stream, bz2.open),
    rb"\xfd7zXZ\x00": partial(_stream, lzma.open),
    rb"PK(\x03\x04|\x05\x06)": _zip,
    rb"7z\xbc\xaf\x27\x1c": _seven_zip,
    rb".{257}ustar(\x00|  \x00)": _tar,
    rb"PK\x07\x08": partial(_unsupported, _ZIP_SPLIT),
    rb"Rar!\x1a\x07": partial(_unsupported, "RAR"),
    rb"\x28\xb5\x2f\xfd": partial(_unsupported, "Zstandard"),
}


def extractor_of(file: Packed, path: Path) -> Extractor | None:
    """None for a plain file. An extractor raises EOFError if the archive's end is missing."""
    # The last part of such a set is the one called .zip, and starts with any bytes.
    if path.suffix == ".zip" and path.with_suffix(".z01").exists():
        return partial(_unsupported, _ZIP_SPLIT)
    head = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    matches = (kind for start, kind in _SIGNATURES.items() if re.match(start, head, re.DOTALL))
    return next(matches, None)
