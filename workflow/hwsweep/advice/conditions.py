"""The conditions under which a command's results were checked, and whether they still hold."""

import ctypes
import fcntl
import hashlib
import os
import select
import shutil
import stat
import sys
import termios
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hwsweep.advice.document import Conditions
from hwsweep.files import file_sha256

# Input from a pipe that had not ended, which can therefore not be recognised.
STREAM = "stream"
# Every launch reads these again, so a larger file is known by its size and time.
_MOST_HASHED_BYTES = 16 << 20
_SYSTEM_FOLDERS = ("/etc/", "/usr/", "/lib/", "/lib64/", "/run/")
# These change how threads wait or what is shown, and not which thread does what.
_HARMLESS = ("OMP_WAIT_POLICY", "OMP_DISPLAY_", "OMP_AFFINITY_FORMAT", "OMP_STACKSIZE")


def fingerprint(path: Path) -> str | None:
    with suppress(OSError):
        state = path.stat()
        if stat.S_ISREG(state.st_mode):
            is_small = state.st_size <= _MOST_HASHED_BYTES
            return file_sha256(path) if is_small else f"{state.st_size} {state.st_mtime_ns}"
    return None


def standard_input() -> str | None:
    """Its fingerprint, or None if it holds nothing. It is left whole for the program."""
    with suppress(OSError):
        state = os.fstat(0)
        if stat.S_ISFIFO(state.st_mode) or stat.S_ISSOCK(state.st_mode):
            return _piped_input()
        if stat.S_ISREG(state.st_mode) and (rest := state.st_size - os.lseek(0, 0, os.SEEK_CUR)):
            if rest > _MOST_HASHED_BYTES:
                return f"{rest} {state.st_mtime_ns}"
            return hashlib.sha256(os.pread(0, rest, state.st_size - rest)).hexdigest()
    return None


def _piped_input() -> str | None:
    """Without taking anything from the pipe, which a shell's loop may go on reading."""
    (poll := select.poll()).register(0, select.POLLHUP)
    has_ended = bool(poll.poll(0))
    if not (size := int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), sys.byteorder)):
        return None
    source, sink = os.pipe()
    with os.fdopen(source, "rb") as copy, os.fdopen(sink, "wb"):
        is_whole = has_ended and ctypes.CDLL(None).tee(0, sink, size, os.SPLICE_F_NONBLOCK) == size
        return hashlib.sha256(copy.read(size)).hexdigest() if is_whole else STREAM


def inputs_among(read: Iterable[Path]) -> list[str]:
    """Those in this folder by their relative names, since a run elsewhere reads others."""
    here = Path.cwd()
    return sorted(
        str(path.relative_to(here) if path.is_relative_to(here) else path)
        for path in read
        if path.is_relative_to(here) or not str(path).startswith(_SYSTEM_FOLDERS)
    )


def named_programs(command: Sequence[str]) -> dict[str, Path]:
    return {word: Path(found).resolve() for word in command if (found := shutil.which(word))}


def conditions_of(command: Sequence[str], files: Iterable[str], stdin: str | None) -> Conditions:
    programs = named_programs(command)
    return Conditions(
        command=[programs[word].name if word in programs else word for word in command],
        programs={path.name: fingerprint(path) for path in programs.values()},
        files={name: fingerprint(Path(name)) for name in files},
        standard_input=stdin,
        cpus=len(os.sched_getaffinity(0)),
        openmp={
            name: value
            for name, value in os.environ.items()
            if name.startswith("OMP_") and not name.startswith(_HARMLESS)
        },
    )


def what_changed(then: Conditions, command: Sequence[str], stdin: str | None) -> str | None:
    """As the end of "the results were checked ..."."""
    now = conditions_of(command, then.files, stdin)
    if now.command != then.command:
        return f"for another command ({' '.join(then.command)})"
    for name, was in (then.programs | then.files).items():
        if (now.programs | now.files).get(name) != was:
            return f"before {name} changed"
    if stdin != then.standard_input or stdin == STREAM:
        return "with other standard input"
    if now.cpus != then.cpus:
        return f"on {then.cpus} CPU(s)"
    for name in sorted(then.openmp | now.openmp):
        if (was := then.openmp.get(name)) != now.openmp.get(name):
            return f"with {name}={was}" if was is not None else f"without {name}"
    return None
