"""The user's files that a program reads, told from those that it writes."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile

from hwsweep.measure.build import Builder
from hwsweep.measure.compiler_inputs import loaded_libraries
from hwsweep.measure.processes import environment_replaced
from hwsweep.regions.own_files import content_hash, is_file, is_installed, name_in_study
from hwsweep.regions.programs import Inventory, SweptProgram
from hwsweep.study.layout import Layout

# The inode, the bytes and the time of the last write.
_Stamp = tuple[int, ...]
_MOST_SEARCHED_BYTES, _MOST_SEARCHED_NAMES = 16 << 20, 1000
_SOURCE = re.compile(r"\.([ch](pp|xx)?|cc|f(\d\d)?|o)$", re.IGNORECASE)


@dataclass
class Opened:
    """By name in the study."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    # Those that were opened for reading, whether or not they were then written.
    looked_at: set[str] = field(default_factory=set)


@contextmanager
def watching_files(
    builder: Builder, root: Path, named: Iterable[str], scratch: Path | None = None
) -> Iterator[Opened]:
    """Of the runs that are started meanwhile. It is filled once they have ended.

    The `named` files count even if nothing is seen to open them. `scratch` stands for the study.
    """
    opened, library = Opened(), builder.file_observer()
    # Built first, so that the compiler's files are not taken for the user's.
    builder.whole_run(False)
    first = {name: stamp_of(root / name) for name in named}
    with NamedTemporaryFile(prefix="hwsweep-") as log:
        # By its name alone, since LD_PRELOAD would split a path at a space.
        added = {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent)}
        env = dict(os.environ)
        for name, ours in (added | {"HWSWEEP_OPENED": log.name}).items():
            env[name] = ":".join(filter(None, (env.get(name), ours)))
        with environment_replaced(env):
            yield opened
        notes = [os.fsdecode(each).split(" ", 4) for each in set(log.read().split(b"\0")[:-1])]
    outputs = {int(inode) for use, inode, *_ in notes if use == "w"}
    stamps = {name: {stamp} for name, stamp in first.items()}
    for use, inode, count, modified, path in notes:
        name = name_in_study(Path(path), root)
        stamp: _Stamp = int(inode), int(count), int(modified)
        if scratch and not Path(copied := name_in_study(Path(path), scratch)).is_absolute():
            # A copy has the bytes and the time of the study's file.
            name, stamp = copied, (*stamp_of(root / copied)[:1], *stamp[1:])
        if name in stamps or _is_users(root, name):
            stamps.setdefault(name, set()).add(stamp)
            opened.looked_at |= {name} if use == "r" else set()
    for name, before in stamps.items():
        # One that is gone was a scratch file.
        if now := stamp_of(root / name):
            is_input = before == {now} and now[0] not in outputs
            (opened.reads if is_input else opened.writes).add(name)
    if not scratch:
        written = {Path(path): int(inode) for use, inode, _, _, path in notes if use == "w"}
        opened.writes |= {name for name in _renamed(root, written) if _is_users(root, name)}


def _renamed(root: Path, inodes: dict[Path, int]) -> Iterator[str]:
    """cmake writes each file under another name first."""
    gone = {(path.parent, inode) for path, inode in inodes.items() if not path.exists()}
    for folder in {folder for folder, _ in gone}:
        with suppress(OSError), os.scandir(folder) as entries:
            found = (each for each in entries if (folder, each.inode()) in gone)
            yield from (name_in_study(Path(each), root) for each in found)


def stamp_of(path: Path) -> _Stamp:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return ()


def named_files(root: Path, words: Iterable[str]) -> list[str]:
    """The files in a command: as a word, after = or a short option, or in a list."""
    names = []
    for word in words:
        names += [word, word.partition("=")[2], re.sub(r"^-\w", "", word)]
        names += re.split("[=,:@]", word)
    return [
        name_in_study(Path(name), root)
        for name in dict.fromkeys(names)
        if is_file(root / name) and not (is_installed(root / name, root) or _is_ours(root, name))
    ]


def named_at(source: SweptProgram, size: str) -> list[str]:
    """In the command of every run of that size."""
    first, *rest = source.program.command
    # A static binary tells nothing of itself.
    on_path = [] if "/" in first else [shutil.which(first) or ""]
    found = named_files(source.root, [*rest, *source.program.sizes[size]])
    return found + [
        name for name in named_files(source.root, on_path) if _is_users(source.root, name)
    ]


def _is_ours(root: Path, name: str) -> bool:
    work = Layout(root).work
    folders = (work / "build", work / "scratch")
    return any((root / name).resolve().is_relative_to(each.resolve()) for each in folders)


def _is_users(root: Path, name: str) -> bool:
    """Of a file that the command does not name. Libraries keep caches in hidden folders."""
    path = root / name
    hidden = r"\.[^.].*" if Path(name).is_absolute() else r"\.(cache|git|local|snakemake)"
    if any(re.fullmatch(f"{hidden}|__pycache__", part) for part in Path(name).parts):
        return False
    if not is_file(path) or is_installed(path, root) or _is_ours(root, name):
        return False
    if name == os.environ.get("SLURM_CONF"):
        return False
    # A site's own software lies outside the study, and belongs to others.
    return not Path(name).is_absolute() or path.stat().st_uid == os.getuid()


def hashed_inputs(root: Path, inventory: Inventory, names: Iterable[str]) -> dict[str, str]:
    """Each file once, and none that every region's identity covers already."""
    covered = [*inventory.files, *(inventory.modules if len(inventory.modules) == 1 else ())]
    taken, found = {(root / name).resolve() for name in covered}, {}
    for name in sorted(names):
        path = (root / name).resolve()
        if path not in taken and (content := content_hash(path)):
            taken.add(path)
            found[name] = content
    return found


def _mentioned(root: Path, files: Iterable[str], words: Sequence[str]) -> list[str]:
    """The study's files whose names stand in these, as in a binary or an input deck.

    A program may put a name together, so digits and the command's `words` are left out of it."""
    contents = []
    parts = re.compile("|".join([*map(re.escape, filter(None, words)), r"[\d._-]"]))
    for name in files:
        with suppress(OSError), (root / name).open("rb") as file:
            contents.append(file.read(_MOST_SEARCHED_BYTES))
    return [
        name
        for name in islice(_data_files(root), _MOST_SEARCHED_NAMES)
        if all(
            any(os.fsencode(part) in content for content in contents)
            for part in parts.split(Path(name).name)
        )
    ]


def _data_files(root: Path) -> Iterator[str]:
    for folder, below, names in os.walk(root):
        below[:] = sorted(name for name in below if name != "results" and name[0] != ".")
        for name in sorted(names):
            # A binary also names the sources that it was built from.
            if not _SOURCE.search(name):
                found = name_in_study(Path(folder, name), root)
                yield from [found] * _is_users(root, found)


def with_adopted_inputs(source: SweptProgram) -> Inventory | None:
    """For sizes whose files were never watched: all that they may read, as they are now.

    The program is not run, so some may be no inputs. Its next trial tells, and drops those."""
    sizes = [size for size, trial in source.trials.items() if trial.reads is None]
    if not (source.inventory and sizes) or source.changed_build_files():
        return None
    root, inventory = source.root, source.inventory.model_copy(deep=True)
    linked = [
        name
        for module in inventory.modules
        for library in loaded_libraries(root / module, root)
        if _is_users(root, name := name_in_study(Path(library), root))
    ]
    for size in sizes:
        trial = inventory.sizes[size]
        if trial.arguments == source.program.sizes[size] and source.is_same_build:
            named = named_at(source, size)
            mentioned = _mentioned(root, [*source.recorded_hashes, *named], trial.arguments)
            trial.reads = hashed_inputs(root, inventory, [*named, *linked, *mentioned])
            inventory.adopted[inventory.key(trial.arguments)] = trial.reads
    return inventory
