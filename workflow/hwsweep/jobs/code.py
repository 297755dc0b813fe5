"""The package's files that a job can run or read, found by following imports from its module.

Every command that loads the workflow asks, so import lines are matched, not parsed, which would
take a second. A test holds the result against import-linter's graph, and against real jobs.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import hwsweep

_PACKAGE = Path(hwsweep.__file__).parent
_IMPORT = re.compile(r"from (hwsweep[\w.]*) import (\([^)]*\)|.*)")
_FOR_TYPES = re.compile(r"\nif TYPE_CHECKING:\n(?: .*\n|\n)*")


@cache
def _path(module: str) -> Path | None:
    stem = os.path.join(_PACKAGE, *module.split(".")[1:])  # noqa: PTH118
    found = filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py"))
    return next(map(Path, found), None)


@cache
def _source(module: str) -> str:
    if not (path := _path(module)):
        raise ModuleNotFoundError(module)
    return path.read_text("utf-8")


@cache
def imported_by(module: str) -> frozenset[str]:
    """Also within functions, and with the package that it lies in."""
    found = {module.rpartition(".")[0] or module}
    for parent, names in _IMPORT.findall(_FOR_TYPES.sub("\n", _source(module))):
        found.add(parent)
        if (path := _path(parent)) and path.name == "__init__.py":
            found.update(filter(_path, (f"{parent}.{n}" for n in re.findall(r"\w+", names))))
    return frozenset(found)


def _data_in(folder: Path) -> Iterator[Path]:
    """What lies in a package and is neither one of its modules nor another package."""
    for parent, folders, names in os.walk(folder):
        if parent != str(folder) and "__init__.py" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name != "__pycache__"]
        data = (name for name in names if parent != str(folder) or not name.endswith(".py"))
        yield from (Path(parent, name) for name in data if not name.startswith("."))


@cache
def _own_files(module: str) -> tuple[Path, ...]:
    """A module that reads the package's data finds it from its own `__file__`."""
    path = _path(module)
    assert path
    return (path, *_data_in(path.parent)) if "Path(__file__)" in _source(module) else (path,)


def job_code(modules: Iterable[str]) -> set[Path]:
    reached, waiting = set(), set(modules)
    while waiting:
        reached.add(module := waiting.pop())
        waiting |= imported_by(module) - reached
    return {path for module in reached for path in _own_files(module)}


@cache
def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def code_checksum(modules: Iterable[str]) -> str:
    """Of the contents alone, so it is the same wherever the package is installed."""
    return hashlib.sha256(b"".join(sorted(map(_checksum, job_code(modules))))).hexdigest()


def modules_in(package: str) -> list[str]:
    """Also those of its packages."""
    paths = _PACKAGE.joinpath(*package.split(".")[1:]).rglob("[!_.]*.py")
    return [".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts) for path in paths]
