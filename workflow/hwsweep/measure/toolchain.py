"""Finding the compiler, PAPI and Valgrind on this node."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.measure.languages import cxx_commands

# `make` installs PAPI and Valgrind here.
BUNDLED = Path(sys.prefix) / "tools"
_PAPI_VARIABLES = ("PAPI_DIR", "PAPI_ROOT", "PAPI_HOME", "EBROOTPAPI")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Papi:
    include: Path
    library: Path


@dataclass(frozen=True)
class Valgrind:
    program: Path
    include: Path
    version: str


def find_compiler(name: str, flags: tuple[str, ...]) -> Compiler:
    try:
        command = tuple(shlex.split(name))
        answer = subprocess.run(
            [*command, "--version"],
            capture_output=True,
            text=True,
            check=True,
            env=os.environ | {"LC_ALL": "C"},
        ).stdout
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise HwsweepError(
            f"The C compiler '{name}' cannot be run. Install one with OpenMP (Debian: "
            "`apt install gcc`), load its module, or name another with `compiler:`."
        ) from None
    version = answer.strip().partition("\n")[0]
    if "Free Software Foundation" in answer:
        # GCC starts with the name that it was called by, which changes no measurement.
        version = "gcc " + version.partition(" ")[2]
    return Compiler(command, version, flags)


def find_cxx_compiler(compiler: Compiler) -> Compiler:
    """The one that goes with this C compiler."""
    return _cxx_compiler(compiler, os.environ.get("PATH"))


@cache
def _cxx_compiler(compiler: Compiler, _path: str | None) -> Compiler:
    names = [shlex.join(command) for command in cxx_commands(compiler.command)]
    for name in names:
        with suppress(HwsweepError):
            return find_compiler(name, compiler.flags)
    cause = f"'{names[-1]}' cannot be run" if names else "none is known"
    raise HwsweepError(
        f"C++ needs the compiler that goes with '{shlex.join(compiler.command)}', and {cause}. "
        "Install it (Debian: `apt install g++`), load its module, or name a C++ compiler with "
        "`compiler:`."
    )


def find_papi(prefix: str | None) -> Papi:
    if prefix:
        prefixes = [Path(prefix).expanduser()]
    else:
        prefixes = [Path(os.environ[name]) for name in _PAPI_VARIABLES if os.environ.get(name)]
        on_path = shutil.which("papi_avail")
        system = [Path("/usr/local"), Path("/usr")]
        found = [Path(on_path).resolve().parents[1]] if on_path else []
        # A module that the user loaded comes before ours, and ours before the system's older one.
        prefixes += [each for each in found if each not in system]
        prefixes += [BUNDLED, Path(sys.prefix), *system]
    for each in prefixes:
        libraries = [*each.glob("lib*/libpapi.so"), *each.glob("lib/*-linux-*/libpapi.so")]
        if libraries and (each / "include/papi.h").is_file():
            return Papi((each / "include").absolute(), libraries[0].absolute())
    if prefix:
        raise HwsweepError(
            f"`papi_prefix: {prefix}` holds no include/papi.h and lib/libpapi.so. Correct it."
        )
    raise HwsweepError(
        "PAPI is not installed. Install 7.2 or newer (conda-forge: papi), load its module, "
        "or set `papi_prefix:`."
    )


def find_valgrind() -> Valgrind:
    for folder in (BUNDLED / "bin", Path(sys.prefix) / "bin", None):
        found = shutil.which("valgrind", path=folder)
        if not found:
            continue
        include = Path(found).resolve().parents[1] / "include"
        answer = subprocess.run([found, "--version"], capture_output=True, text=True, check=False)
        if answer.returncode == 0 and (include / "valgrind/callgrind.h").is_file():
            return Valgrind(Path(found), include, answer.stdout.strip().removeprefix("valgrind-"))
    raise HwsweepError(
        "Valgrind and its headers are not installed. Install them (conda-forge or Debian: "
        "valgrind; Fedora: valgrind-devel)."
    )
