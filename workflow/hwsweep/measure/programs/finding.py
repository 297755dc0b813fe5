"""Finding a program's parallel regions, by one run of each size."""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import chdir
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.measure.harness import RegionFailure
from hwsweep.measure.preload.binaries import find_program, origins, why_no_regions
from hwsweep.measure.preload.recording import Recorded
from hwsweep.measure.probe import Node
from hwsweep.measure.programs.inputs import Opened, hashed_inputs, watching_files
from hwsweep.measure.programs.runs import Runner, why_not_as_asked
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.programs import DiscoveryRun, Inventory, Site, SweptProgram
from hwsweep.study.grid import TIME_ONLY, Grid

log = logging.getLogger(__name__)


def find_regions(node: Node, source: SweptProgram, grid: Grid) -> SweptProgram:
    """Sizes that are known of this build are not run again."""
    if source.inventory and source.is_same_build and not source.changed_build_files():
        inventory = source.inventory.model_copy(deep=True)
    else:
        files = {name: _hash(source.root, name) for name in _named_files(source)}
        inventory = Inventory(
            invocation=source.invocation, files=files, modules={}, sites={}, sizes={}
        )
        inventory.adopted = deepcopy(source.inventory.adopted) if source.inventory else {}
    opened = {}
    for size, arguments in source.program.sizes.items():
        trial = inventory.sizes.get(size)
        is_watched = trial and trial.arguments == arguments and trial.writes is not None
        if not is_watched or source.changed_files(size):
            log.info("%s: running size %s once, to find its regions", source.name, size)
            # Built first, so that the compiler's files are not taken for the program's.
            node.builder.preload()
            with watching_files(node.builder, source, size) as opened[size]:
                inventory.sizes[size] = _trial(node, source, size, grid, inventory)
    _enter_files(source.root, inventory, opened)
    found = replace(source, inventory=inventory)
    if changed := found.changed_files():
        raise HwsweepError(f"{changed[0]} changed while the program ran. It must stay as it is.")
    if not found.regions():
        raise HwsweepError(f"None of its regions can be swept. {' '.join(found.omissions()[:3])}")
    return found


def _enter_files(root: Path, inventory: Inventory, opened: dict[str, Opened]) -> None:
    """What one size writes is no other's input."""
    for size, files in opened.items():
        inventory.sizes[size].writes = tuple(sorted(files.writes))
    trials = inventory.sizes.values()
    outputs = {(root / name).resolve() for trial in trials for name in trial.writes or ()}

    def inputs(names: Iterable[str]) -> list[str]:
        return [name for name in names if (root / name).resolve() not in outputs]

    for size, trial in inventory.sizes.items():
        if size in opened:
            trial.reads = hashed_inputs(root, inventory, inputs(opened[size].reads))
            if (key := inventory.key(trial.arguments)) in inventory.adopted:
                # Only a run shows the files that the command does not name.
                inventory.adopted[key] = trial.reads | inventory.adopted[key]
            trial.reads_digest = inventory.reads_digest(trial.arguments, trial.reads)
        elif trial.reads:
            trial.reads = {name: trial.reads[name] for name in inputs(trial.reads)}


def _named_files(source: SweptProgram) -> list[str]:
    """Those of every size. Other arguments may be outputs, which only a run can tell."""
    first, *rest = source.program.command
    with chdir(source.root):
        find_program(first)
        programs = [first] * ("/" in first) + [word for word in rest if _is_program(Path(word))]
    return [*programs, *filter(None, [source.program.stdin]), *source.program.inputs]


def _is_program(path: Path) -> bool:
    if not (os.access(path, os.R_OK | os.X_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x7fELF", b"#!"))


def _hash(root: Path, name: str) -> str:
    if (root / name).is_file() and (found := content_hash(root / name)):
        return found
    raise HwsweepError(f"Cannot read the file {name}. Paths start in the study folder.")


def _trial(
    node: Node, source: SweptProgram, size: str, grid: Grid, inventory: Inventory
) -> DiscoveryRun:
    runner = Runner(node, source, size, grid.timeout_s)
    threads, recorded = _first_that_works(runner, size, grid)
    if not recorded.regions:
        with chdir(source.root):
            raise HwsweepError(f"At size {size}: {why_no_regions(runner.command)}")
    calls, left_out = {}, {}
    for place, seen in sorted(recorded.regions.items()):
        name = _enter(inventory, source.root, seen.path, place.offset)
        if reason := why_not_as_asked(seen, threads):
            left_out[name] = reason
        else:
            calls[name] = seen.calls
    return DiscoveryRun(
        arguments=source.program.sizes[size],
        threads=threads,
        seconds=runner.seconds,
        seconds_in_regions=sum(seen.seconds for seen in recorded.regions.values()),
        calls=calls,
        left_out=left_out,
    )


def _first_that_works(runner: Runner, size: str, grid: Grid) -> tuple[int, Recorded]:
    """A run that failed may not have reached every region."""
    assert grid.default
    failures = []
    for configuration in (grid.default, min(grid.configurations)):
        try:
            return configuration.threads, runner.run(configuration, TIME_ONLY)
        except RegionFailure as failure:
            fix = " (raise its `timeout_s`)" * (failure.status == "timeout")
            failures.append(f"on {configuration.threads} thread(s), {failure}{fix}")
    raise HwsweepError(f"It fails at size {size}: {'; '.join(dict.fromkeys(failures))}.")


def _enter(inventory: Inventory, root: Path, path: Path, offset: int) -> str:
    """The region's name, such as accelerate.0, which it is given if it is new."""
    module = _from_study(inventory, root, path)
    for name, site in inventory.sites.items():
        if (site.module, site.offset) == (module, offset):
            return name
    inventory.modules.setdefault(module, _hash(root, module))
    (origin,) = origins(path, [offset])
    name = f"{_plain(path.name)}.{offset:x}"
    if origin.function and (number := re.search(r"_omp_fn\.(\d+)", origin.symbol or "")):
        name = f"{_plain(origin.function.partition('(')[0] or origin.function)}.{number[1]}"
    # Static functions and overloads share names, and some file systems ignore case.
    while name.lower() in map(str.lower, inventory.sites):
        name += f"-{offset:x}"
    line = f"{Path(origin.file).name}:{origin.line}" if origin.file else None
    inventory.sites[name] = Site(module=module, offset=offset, source=line)
    return name


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-_")[:60] or "region"


def _from_study(inventory: Inventory, root: Path, path: Path) -> str:
    """A name that still holds once the study has moved, where there is one."""
    root = root.resolve()
    named = (name for name in inventory.files if (root / name).resolve() == path)
    return next(named, str(path.relative_to(root) if path.is_relative_to(root) else path))
