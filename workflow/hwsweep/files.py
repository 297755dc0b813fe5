"""Reading users' text files, and writing ours so that no reader meets half of one."""

import errno
import hashlib
import json
import math
import os
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from hwsweep.errors import HwsweepError, StorageError

T = TypeVar("T")
_WRITERS = 4
TEXT_LIMIT = 1 << 20
# With or without a byte-order mark.
UTF_8 = "utf-8-sig"
TEMPORARY_PREFIX = ".tmp-"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# By preference. Given every encoding, the library takes "µs" for Big5, and by looks alone it takes
# some sound UTF-8 for cp1252. It reports Latin-1 for cp1252 with one of its five unused bytes.
ASCII_BASED = {"utf_8": 0, "cp1252": 1, "latin_1": 2}
_ENCODINGS = ASCII_BASED | dict.fromkeys(("utf_16", "utf_16_le", "utf_16_be", "utf_32"), 3)
# Sources' identities rest on their text, so these must stay.
_CODECS = {"utf_8": UTF_8, "latin_1": "cp1252"}


def read_user_text(path: Path, limit: int = TEXT_LIMIT) -> str:
    """The text of a file, whichever editor saved it."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise HwsweepError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > limit:
        raise HwsweepError(
            f"{path} is larger than the limit of {limit >> 20} MiB. Is it the right file?"
        )
    text = raw.decode(text_encoding(raw), errors="replace")
    # Text copied from a web page has no-break spaces.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a")


def text_encoding(raw: bytes, among: dict[str, int] = _ENCODINGS) -> str:
    """The codec for bytes that end with a whole character."""
    # Imported late, since `--help` reads no file.
    from charset_normalizer import from_bytes

    # Code and tables are no prose, so no reading is too untidy. An XML file that was saved again
    # still declares the encoding that it had before.
    found = from_bytes(raw, threshold=math.inf, cp_isolation=[*among], preemptive_behaviour=False)
    # UTF-16 that is read byte by byte begins with a NUL.
    best = min(found, key=lambda each: ("\0" in str(each)[:2], among[each.encoding]))
    return _CODECS.get(best.encoding, best.encoding)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Create the folder, and explain any failure to write there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if error.errno in DISK_FULL:
            fix = "Free some space or raise the quota, then run again; what is stored is intact."
        else:
            fix = "Make it a writable folder, or move the study to a place where you may write."
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise StorageError(f"Cannot write to {folder}: {reason}. {fix}") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` once it is whole and on disk."""
    temporary = path.with_name(TEMPORARY_PREFIX + uuid.uuid4().hex)
    try:
        with writing_to(path.parent):
            yield temporary
            _sync(temporary)
            temporary.replace(path)
            # Some network file systems cannot sync a folder.
            with suppress(OSError):
                _sync(path.parent)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def side_by_side(write: Callable[[T], object], items: Collection[T]) -> None:
    """For many small files, whose time goes in waiting for the disk. It tries every item."""
    if len(items) < 2:
        for item in items:
            write(item)
        return
    # Imported late, since most jobs write one shard's files.
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_WRITERS) as pool:
        outcomes = [pool.submit(write, item) for item in items]
    for outcome in outcomes:
        outcome.result()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def check_writable(folder: Path) -> None:
    with writing_to(folder), tempfile.TemporaryFile(dir=folder, prefix=TEMPORARY_PREFIX):
        pass


def json_bytes(value: object) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode() + b"\n"


def write_json(path: Path, value: Any) -> None:
    """An unchanged file is left alone, because Snakemake goes by modification times."""
    content = json_bytes(value)
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    write_bytes(path, content)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def yaml_files(folder: Path) -> dict[str, Path]:
    """By name, without the hidden ones that editors and archivers leave."""
    paths = sorted(path for end in ("yaml", "yml") for path in folder.glob(f"[!.]*.{end}"))
    return {path.stem: path for path in paths}


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
