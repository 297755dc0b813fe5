"""Writing archives' members to disk, within the limits on what an archive may hold."""

import logging
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.formats.archives import names as archive_names
from hwsweep.formats.source import InputFile

log = logging.getLogger(__name__)

TOTAL_BYTES = 32 << 30
MEMBERS = 50_000
DEPTH = 5
INDEX_BYTES = 16 << 20
# So little is written in under a second, however well it was packed.
FREE_BYTES = 128 << 20
# Deflate shrinks a table of equal rows about 300 times and one repeated byte 1,030 times.
DEFLATE_RATIO = 500
# LZMA shrinks our own exports some hundred times, and one repeated byte 7,000 times.
RATIO = 2_000


def past_limit(name: str, what: str) -> HwsweepError:
    return HwsweepError(f"{name}: {what}. If you trust it, unpack it yourself and import that.")


@dataclass
class Scratch:
    """What one import has unpacked so far."""

    folder: Path
    verbatim: bool = False
    written: int = 0
    members: int = 0
    passed_over: list[str] = field(default_factory=list)


class Extraction:
    """One archive's members. They get names of ours on disk, so none can land elsewhere."""

    def __init__(self, name: str, size: int, scratch: Scratch, outer: "Extraction | None") -> None:
        self.name = name
        self.size = size
        self.ratio = RATIO
        self.sources: list[InputFile] = []
        self._scratch = scratch
        self._names: set[str] = set()
        self._declared = 0
        self._written = 0
        self._depth: int = outer._depth + 1 if outer else 1
        # Ratios multiply with nesting, so the outermost archive bounds all that is within it.
        self._ceiling: int = (
            outer._ceiling if outer else scratch.written + max(FREE_BYTES, RATIO * size)
        )
        if self._depth > DEPTH:
            raise past_limit(name, f"it is nested past the limit of {DEPTH} archives")

    def error(self, cause: str) -> HwsweepError:
        return HwsweepError(f"{self.name}: {cause}")

    def admits(self, member: str, size: int, is_file: bool, is_folder: bool) -> bool:
        """Judges a member by its header, before anything is written."""
        self._scratch.members += 1
        if self._scratch.members > MEMBERS:
            raise past_limit(self.name, f"it takes the import past the limit of {MEMBERS:,} files")
        if archive_names.leads_out(member):
            raise self.error(f"its member {member!r} points outside it. Pack it with plain names.")
        if is_folder:
            return False
        # To reach a member of a 7z, those before it are unpacked, wanted or not.
        self._declared += size
        if archive_names.is_passed_over(member) and not self._scratch.verbatim:
            self._scratch.passed_over.append(self.name_of(member))
            return False
        if not is_file:
            raise self.error(f"its member {member!r} is a link or a device. Pack the file itself.")
        if self.name_of(member) in self._names:
            raise self.error(f"it has two members named {member!r}. Pack it again with one.")
        self._names.add(self.name_of(member))
        return True

    def pass_over(self, member: str, reason: str) -> None:
        log.info("Passed over %s: %s.", self.name_of(member), reason)

    def declare(self, size: int) -> None:
        """For what is unpacked in memory."""
        self._declared += size
        self.check_headers()

    def check_headers(self) -> None:
        self._check(self._declared, self.size, more=self._declared)

    def create(self, member: str | None) -> Path:
        """A compressed stream has one member without a name, which keeps the archive's."""
        try:
            with tempfile.NamedTemporaryFile(dir=self._scratch.folder, delete=False) as file:
                path = Path(file.name)
        except OSError as error:
            raise self._unwritable(error) from error
        self.sources.append(InputFile(self.name if member is None else self.name_of(member), path))
        return path

    def append(self, path: Path, chunk: bytes, consumed: int | None = None) -> None:
        """Headers may lie and streams have none, so the limits hold for each chunk too."""
        self._written += len(chunk)
        self._check(self._written, consumed or self.size, more=len(chunk))
        self._scratch.written += len(chunk)
        try:
            with path.open("ab") as file:
                file.write(chunk)
        except OSError as error:
            raise self._unwritable(error) from error

    def copy(self, member: str, chunks: Iterable[bytes]) -> None:
        path = self.create(member)
        for chunk in chunks:
            self.append(path, chunk)

    def name_of(self, member: str) -> str:
        return f"{self.name}/{archive_names.shown(member)}"

    def _check(self, unpacked: int, packed: int, more: int) -> None:
        total = self._scratch.written + more
        if total > TOTAL_BYTES:
            limit = f"{TOTAL_BYTES >> 30} GiB unpacked"
        elif unpacked > max(FREE_BYTES, self.ratio * packed):
            limit = f"{self.ratio:,} times its packed size"
        elif total > self._ceiling:
            limit = f"{RATIO:,} times the size of the outermost archive"
        else:
            return
        raise past_limit(self.name, f"it expands past the limit of {limit}")

    def _unwritable(self, error: OSError) -> StorageError:
        return StorageError(
            f"Cannot unpack {self.name} into {self._scratch.folder}: {error.strerror}. "
            "Free some space there, or write to another place."
        )
