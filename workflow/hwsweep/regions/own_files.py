"""Telling the user's files from the system's, naming them, and hashing what they hold."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.files import digest, file_sha256, read_user_text
from hwsweep.regions.catalog import bare_code
from hwsweep.regions.cxx import bare_cxx

_SYSTEM = ("usr", "lib", "lib32", "lib64", "bin", "sbin", "etc", "proc", "sys", "dev")
# These mark a folder that a package manager fills.
_ENVIRONMENTS = ("conda-meta/history", "pyvenv.cfg")
_PACKAGE = Path(__file__).resolve().parents[1]
# A generated header may hold a large table.
MOST_SOURCE_BYTES = 1 << 30


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, it raises nothing for a word that is too long or a closed folder."""
    return os.path.isfile(path)  # noqa: PTH113


def is_installed(path: Path, root: Path) -> bool:
    """Whether it comes with the system, an environment or hwsweep, and not from the user."""
    path, root = path.resolve(), root.resolve()
    folders = (folder for folder in path.parents if not root.is_relative_to(folder))
    if any(is_file(folder / mark) for folder in folders for mark in _ENVIRONMENTS):
        return True
    return is_systems(path, root)


def is_systems(path: Path, root: Path) -> bool:
    """Whether it comes with the system or hwsweep."""
    path = path.resolve()
    if path.is_relative_to(root.resolve()):
        return False
    return path.parts[1] in _SYSTEM or path.is_relative_to(_PACKAGE)


def name_in_study(path: Path, root: Path) -> str:
    """Relative where it can be, so that it holds once the study has moved."""
    for folder in (root.absolute(), root.resolve()):
        if path.is_relative_to(folder):
            return str(path.relative_to(folder))
    return str(path)


def content_hash(path: Path) -> str | None:
    """None if it cannot be read here."""
    return _hash(path, file_sha256)


def code_hash(path: Path, is_cxx: bool = False) -> str | None:
    """As `content_hash`, without comments and layout."""
    return _hash(path, _cxx_digest if is_cxx else _code_digest)


def _code_digest(path: Path) -> str:
    return digest(bare_code(read_user_text(path, MOST_SOURCE_BYTES)))


def _cxx_digest(path: Path) -> str:
    return digest(bare_cxx(read_user_text(path, MOST_SOURCE_BYTES)))


def _hash(path: Path, how: Callable[[Path], str]) -> str | None:
    try:
        status = path.stat()
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return _hashed(path.absolute(), how, stamp)
    except (OSError, HwsweepError):
        return None


@cache
def _hashed(path: Path, how: Callable[[Path], str], _stamp: tuple[int, ...]) -> str:
    return how(path)
