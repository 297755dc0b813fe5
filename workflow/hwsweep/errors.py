"""Errors that the commands show as one message, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from pathlib import Path

# The exit status of a command that was stopped.
INTERRUPTED = 130


class HwsweepError(Exception):
    """Something the user can fix. The message names the cause and the fix."""


class StorageError(HwsweepError):
    """Results cannot be kept, so measuring on would waste node-hours."""


class Interrupted(HwsweepError):
    """The job was told to stop. What it had measured is stored."""


@contextmanager
def blamed(path: Path, key: str) -> Iterator[None]:
    """Turns a ValueError into a message that names the key of a user's file."""
    try:
        yield
    except ValueError as error:
        raise HwsweepError(f"{path}: {key}: {str(error).rstrip('.')}.") from None


def and_more(names: Sized, shown: int) -> str:
    """The end of a list in a message, of which only the first names are shown."""
    return f" and {len(names) - shown:,} more" if len(names) > shown else ""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the likeliest meaning of a misspelt name, or else lists them all."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.7)
    if close:
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values())}."
