"""Unpacking folders and archives."""

import logging
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hwsweep.errors import HwsweepError, and_more
from hwsweep.formats.archives.kinds import Packed, extractor_of
from hwsweep.formats.archives.limits import Extraction, Scratch
from hwsweep.formats.archives.names import is_hidden, is_lock, is_passed_over, order, shown
from hwsweep.formats.archives.parts import Joined, in_sequence, parts_of, whole_name, why_incomplete
from hwsweep.formats.source import InputFile

log = logging.getLogger(__name__)


def unpack(paths: Sequence[Path], scratch: Path, verbatim: bool = False) -> list[InputFile]:
    """The plain files: in the order of `paths`, and by name within a folder or an archive.

    `verbatim` passes nothing over, and opens no archive within a folder or another archive.
    """
    space, sources = Scratch(scratch, verbatim), []
    seen: set[Path] = set()
    for path in paths:
        # A pattern such as *.xlsx finds these too.
        if is_lock(path.name) and len(paths) > 1:
            space.passed_over.append(str(path))
            continue
        try:
            path.stat()
            if path.resolve() in seen:
                continue
            files = list(_files_at(path, space))
            seen.update(file.path.resolve() for file in files)
            found = files if verbatim and path.is_dir() else list(_plain(files, space, None))
        except OSError as error:
            raise HwsweepError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
        if not found:
            raise HwsweepError(f"{path}: it holds no file that could be a measurement.")
        sources += found
    if names := sorted(space.passed_over):
        log.info(
            "Passed over, as not measurements: %s%s.", ", ".join(names[:5]), and_more(names, 5)
        )
    return sources


def named_files(path: Path) -> list[Path]:
    """Those that `unpack` would open."""
    return [file.path for file in _files_at(path, Scratch(Path()))]


def _files_at(path: Path, space: Scratch) -> Iterable[InputFile]:
    if path.is_dir():
        return _walk(path, path, space, {path.resolve()})
    return [_regular(str(part), part) for part in parts_of(path)]


def _walk(top: Path, folder: Path, space: Scratch, walked: set[Path]) -> Iterator[InputFile]:
    """Links are followed, since the user made them."""
    for path in sorted(folder.iterdir()):
        name = str(top / shown(str(path.relative_to(top))))
        unwanted = is_hidden(path.name) or (is_passed_over(path.name) and not path.is_dir())
        if unwanted and not space.verbatim:
            space.passed_over.append(name)
        elif not path.is_dir():
            yield _regular(name, path)
        elif path.resolve() not in walked:
            walked.add(path.resolve())
            yield from _walk(top, path, space, walked)


def _regular(name: str, path: Path) -> InputFile:
    if not stat.S_ISREG(path.stat().st_mode):
        raise HwsweepError(f"{name}: it is a pipe or a device. Save its content to a file.")
    return InputFile(name, path)


def _plain(files: list[InputFile], space: Scratch, outer: Extraction | None) -> Iterator[InputFile]:
    sets: dict[str, list[InputFile]] = {}
    wholes = []
    for file in files:
        if whole := whole_name(file.name):
            sets.setdefault(whole, []).append(file)
        else:
            wholes.append((file.name, [file]))
    wholes += [(name, in_sequence(name, parts)) for name, parts in sets.items()]
    for name, parts in sorted(wholes, key=lambda whole: order(whole[0])):
        if extraction := _extract(name, parts, space, outer):
            if outer:
                for part in parts:
                    part.path.unlink()
            inner = extraction.sources
            yield from inner if space.verbatim else _plain(inner, space, extraction)
        else:
            yield from parts


def _extract(
    name: str, parts: list[InputFile], space: Scratch, outer: Extraction | None
) -> Extraction | None:
    is_split = name != parts[0].name
    joined = Joined([part.path for part in parts])
    with Packed(joined, name) as file:
        extract = extractor_of(file, parts[0].path)
        if not extract and not is_split:
            return None
        if not extract:
            raise parts[0].error("it is not the start of an archive. Copy or download it again.")
        extraction = Extraction(name, joined.size, space, outer)
        try:
            extract(file, extraction)
        except HwsweepError:
            raise
        # On damaged input, the libraries raise errors of almost every type.
        except Exception as error:
            if isinstance(error, OSError) and error.filename:
                raise
            if isinstance(error, EOFError) and is_split:
                raise extraction.error(why_incomplete(name, parts)) from None
            cause = "it is damaged or cut short. Copy or download it again."
            raise extraction.error(cause) from error
    return extraction
