"""The store's JSON files, each of which states the version of its format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from hwsweep.errors import HwsweepError
from hwsweep.files import read_json
from hwsweep.store.provenance import FORMAT_VERSION

T = TypeVar("T")


def check_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise HwsweepError(
            f"{path} has format version {version}, and this hwsweep reads up to "
            f"{FORMAT_VERSION}. Upgrade hwsweep."
        )


def read_versioned(path: Path, parse: Callable[[Any], T], if_deleted: str) -> T | None:
    """None if there is no such file. `if_deleted` tells the user what deleting it would cost."""
    try:
        stored = read_json(path)
        check_format(path, stored["format_version"])
        return parse(stored)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise HwsweepError(f"{path} is damaged. Delete it: {if_deleted}.") from None
