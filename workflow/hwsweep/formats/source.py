"""One unpacked file to import."""

import json
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from hwsweep.errors import HwsweepError
from hwsweep.files import text_encoding
from hwsweep.study.imports import ReadOptions

_HEAD_BYTES = 1 << 20
# Parsed whole, a file takes about ten times its size in memory. Tables are streamed instead.
_WHOLE_TEXT_LIMIT = 512 << 20
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def uncoloured(text: str) -> str:
    """As a terminal would show it."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def stem_of(name: str) -> str:
    return re.sub(r"(\.[A-Za-z]\w{0,6})+$", "", name) or name


class Companion(HwsweepError):
    """A file that a tool writes beside its results. Among other files, it is passed over."""


@dataclass
class InputFile:
    # As the user knows it, such as runs.zip/a100.json.
    name: str
    path: Path
    # What the user said about how to read it.
    options: ReadOptions = field(default_factory=ReadOptions)
    # What the user should know about how it was read.
    notes: list[str] = field(default_factory=list)
    # For executions that name no region.
    default_region: str = ""
    names_its_regions: bool = True
    # A folder for copies of it, which is removed after the import.
    scratch: Path | None = None
    # The roles that columns' values decided. All the files of an import share it.
    guessed: dict[str, str] = field(default_factory=dict)
    # A table that hwsweep wrote, which comes back exactly.
    is_own: bool = False
    # The pattern that named it, its fields' values, and the name with the fields in their place.
    pattern: str = ""
    captured: dict[str, int | float | str] = field(default_factory=dict)
    template: str = ""
    # The one command that it is of, where it names that.
    command: str = ""
    # What its reader used: roles with the names that the user gave, and units of time.
    taken: set[tuple[str, str]] = field(default_factory=set)
    time_units: set[str] = field(default_factory=set)

    def set_options(self, options: ReadOptions) -> None:
        self.options = options

    @property
    def stem(self) -> str:
        return stem_of(Path(self.name).name)

    @cached_property
    def head_bytes(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        """By the head. In every encoding, four bytes of ASCII end with a whole character."""
        with self.path.open("rb") as file:
            sample, most = bytearray(file.read(_HEAD_BYTES)), 2 * _HEAD_BYTES
            while not sample[-4:].isascii() and len(sample) < most and (more := file.read(4)):
                sample += more
        return text_encoding(bytes(sample))

    @cached_property
    def head(self) -> str:
        """The start of the text, for recognising the format."""
        with self.open() as file:
            return uncoloured(file.read(_HEAD_BYTES))

    def tail(self) -> str:
        """As much of the end of the text, if the head does not reach it."""
        with self.path.open("rb") as file:
            if (size := file.seek(0, os.SEEK_END)) <= _HEAD_BYTES:
                return ""
            file.seek(size - _HEAD_BYTES)
            return uncoloured(file.read().decode(errors="replace")).replace("\r\n", "\n")

    def open(self) -> TextIO:
        """Every line ends in a plain newline, whichever editor saved the file."""
        return self.path.open(encoding=self.encoding, errors="replace")

    def check_fits_in_memory(self) -> None:
        if self.path.stat().st_size > _WHOLE_TEXT_LIMIT:
            raise self.error(f"it is past this format's limit of {_WHOLE_TEXT_LIMIT >> 20} MiB.")

    def text(self) -> str:
        self.check_fits_in_memory()
        with self.open() as file:
            return uncoloured(file.read()).rstrip("\x1a")

    def json(self, mended: str | None = None) -> Any:
        """`mended` stands in for the file's own text."""
        try:
            return json.loads(self.text() if mended is None else mended)
        except json.JSONDecodeError as error:
            raise self.error(
                f"the JSON is damaged or cut off at column {error.colno} ({error.msg.lower()}). "
                "Mend it there, or copy the file again.",
                error.lineno,
            ) from None
        except (RecursionError, ValueError):
            cause = "the JSON nests too deeply or has a number too long to read."
            raise self.error(cause) from None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, cause: str, line: int | None = None) -> HwsweepError:
        return HwsweepError(f"{self.name}{f', line {line}' if line else ''}: {cause}")

    def companion(self, cause: str) -> Companion:
        return Companion(str(self.error(cause)))
