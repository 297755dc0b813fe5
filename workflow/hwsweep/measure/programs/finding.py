"""Finding a program's regions and the files that it reads, by one run of each size."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from copy import deepcopy
from dataclasses import replace
from operator import call
from pathlib import Path
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.files import digest
from hwsweep.measure.harness import RegionFailure
from hwsweep.measure.preload.binaries import Origin, find_program, origins, why_unwatchable
from hwsweep.measure.preload.names import short_name
from hwsweep.measure.preload.recording import Recorded, Seen
from hwsweep.measure.probe import Node
from hwsweep.measure.programs.inputs import (
    Opened,
    hashed_inputs,
    named_at,
    watching_files,
)
from hwsweep.measure.programs.runs import Outcome, Place, Runner, Watch, why_not_as_asked
from hwsweep.measure.programs.used_files import UsedFiles
from hwsweep.regions.builds import contents_digest
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.program_space import cores_of, named
from hwsweep.regions.programs import RUN, DiscoveryRun, Inventory, Site, SweptProgram, marked_name
from hwsweep.study.grid import TIME_ONLY, Values
from hwsweep.study.placeholders import names_in

log = logging.getLogger(__name__)

_HAS_IF = "it sets its own thread count, with an if clause"
_MAY_HAVE_IF = "a region of its function has an if clause; build with -g to tell which"


class Trials(NamedTuple):
    """How a program is tried."""

    # In turn, until one works.
    configurations: Sequence[Values]
    cap_s: float
    # Without its size.
    place: Place
    # Records that the stored rows are of other files.
    on_outdated: Callable[[], None] | None


def find_regions(
    node: Node, source: SweptProgram, trials: Trials, earlier: Sequence[Inventory]
) -> SweptProgram:
    """Sizes that are known of this build are not run again. The store has the `earlier` ones."""
    is_same = source.inventory and source.is_same_build and not source.changed_build_files()
    if source.inventory and is_same:
        inventory = source.inventory.model_copy(deep=True)
    else:
        inventory, trials = _new_inventory(source), trials._replace(on_outdated=None)
    opened: dict[str, Opened] = {}
    for size, arguments in source.program.sizes.items():
        trial = inventory.sizes.get(size)
        is_unchanged = trial and trial.arguments == arguments and not source.changed_files(size)
        if trial and is_unchanged and trial.writes is not None:
            continue
        log.info("%s: running size %s once, to find its regions", source.name, size)
        inventory.sizes[size], files = _trial(node, source, size, trials, inventory)
        opened |= {size: files} if files else {}
        if trial and is_unchanged and RUN not in trial.calls:
            # Its stored runs would all have to be made again.
            del inventory.sizes[size].calls[RUN]
    _enter_files(source.root, inventory, opened)
    if not is_same:
        _name_used_files(source.root, inventory, earlier)
    found = replace(source, inventory=inventory)
    if changed := found.changed_files():
        raise HwsweepError(f"{changed[0]} changed while the program ran. It must stay as it is.")
    return found


def _new_inventory(source: SweptProgram) -> Inventory:
    files = {name: _hash(source.root, name) for name in _named_files(source)}
    inventory = Inventory(invocation=source.invocation, files=files, modules={}, sites={}, sizes={})
    inventory.adopted = deepcopy(source.inventory.adopted) if source.inventory else {}
    return inventory


def _name_used_files(root: Path, inventory: Inventory, earlier: Sequence[Inventory]) -> None:
    """They keep an earlier digest while none that was recorded under it has changed."""
    alike = [each for each in earlier if each.invocation == inventory.invocation]
    now = {name: content_hash(root / name) for each in alike for name in each.used}
    for each in alike:
        if not each.is_outdated and all(now[n] in (None, was) for n, was in each.used.items()):
            inventory.used, inventory.used_digest = each.used | inventory.used, each.used_digest
            return
    inventory.used |= {name: found for name, found in now.items() if found}
    inventory.used_digest = contents_digest(inventory.used)
    while any(each.used_digest == inventory.used_digest for each in alike):
        inventory.used_digest = digest(inventory.used_digest)


def _enter_files(root: Path, inventory: Inventory, opened: dict[str, Opened]) -> None:
    """What one size writes is no other's input."""
    for size, files in opened.items():
        inventory.sizes[size].writes = tuple(sorted(files.writes))
        inventory.sizes[size].updates = tuple(sorted(files.writes & files.looked_at))
    trials = inventory.sizes.values()
    outputs = {(root / name).resolve() for trial in trials for name in trial.writes or ()}

    def inputs(names: Iterable[str]) -> list[str]:
        return [name for name in names if (root / name).resolve() not in outputs]

    inventory.used = {name: inventory.used[name] for name in inputs(inventory.used)}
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
    """Those of every size and run. Other arguments may be outputs, which only a run can tell."""
    program, programs = source.program, []
    first, *rest = program.command
    # A build's sources stand for what it makes.
    if not program.build:
        with chdir(source.root):
            if not names_in([first]):
                find_program(first)
                programs += [first] * ("/" in first)
            programs += [word for word in rest if _is_program(Path(word))]
    stdin = [program.stdin] if program.stdin and not names_in([program.stdin]) else []
    return [*programs, *stdin, *program.inputs]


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
    node: Node, source: SweptProgram, size: str, trials: Trials, inventory: Inventory
) -> tuple[DiscoveryRun, Opened | None]:
    """A run that failed may not have reached every region, nor opened every file."""
    used = UsedFiles(source, size, inventory.used, on_outdated=trials.on_outdated)
    program, failures = source.program, []
    runner = Runner(node, source, trials.place._replace(size=size), trials.cap_s, used)
    trial = DiscoveryRun(
        arguments=program.sizes[size],
        threads=1,
        seconds=0,
        seconds_in_regions=0,
        calls={RUN: 1},
        left_out={},
    )
    for configuration in trials.configurations:
        try:
            outcome, opened = _watched(node, source, size, runner, configuration)
        except RegionFailure as failure:
            failures.append(_failure(source, configuration, failure))
            continue
        if not inventory.first_build and (build := runner.build(configuration)):
            inventory.first_build = build.files
        # A file that this configuration's values name goes when those are dropped.
        opened.reads -= used.hashes.keys()
        trial.threads = cores_of(configuration)
        trial.seconds = outcome.whole.seconds
        _enter_regions(source, inventory, trial, outcome.recorded)
        if outcome.objection:
            log.warning("%s at size %s: %s", source.name, size, outcome.objection)
        return trial, opened
    if not program.has_own_space:
        raise HwsweepError(f"It fails at size {size}: {'; '.join(dict.fromkeys(failures))}.")
    # Others may work, and a failure is a result.
    log.warning("%s fails at size %s: %s.", source.name, size, "; ".join(failures[:2]))
    trial.reads = hashed_inputs(source.root, inventory, named_at(source, size))
    trial.reads_digest = inventory.reads_digest(trial.arguments, trial.reads)
    return trial, None


def _watched(
    node: Node, source: SweptProgram, size: str, runner: Runner, configuration: Values
) -> tuple[Outcome, Opened]:
    with runner.working():
        # Built first, so that the compiler's files are not taken for the program's.
        builder = node.builder
        with ThreadPoolExecutor() as pool:
            tools = [builder.preload, builder.file_observer, lambda: builder.whole_run(False)]
            tools += [builder.write_guard] * source.program.runs_in_scratch
            list(pool.map(call, tools))
        build = runner.build(configuration)
        root, names = source.root, named_at(source, size)
        with watching_files(builder, root, names, runner.scratch) as opened:
            outcome = runner.run(configuration, TIME_ONLY, Watch.TRIAL)
    opened.writes |= outcome.written
    opened.reads -= opened.writes | set(build.products if build else ())
    return outcome, opened


def _failure(source: SweptProgram, configuration: Values, failure: RegionFailure) -> str:
    where = f"on {named(configuration)['threads']} thread(s)"
    where = f"with {configuration}" if source.program.has_own_space else where
    fix = " (raise its `timeout_s`)" * (failure.status == "timeout")
    if status := re.match(r"exit status (\d+)", str(failure)):
        fix = f" (if that is how it ends normally, set `exit_status: [0, {status[1]}]`)"
    return f"{where}, {failure}{fix}"


def _enter_regions(
    source: SweptProgram, inventory: Inventory, trial: DiscoveryRun, recorded: Recorded
) -> None:
    for marker, seen in sorted(recorded.marked.items()):
        if seen.fault:
            trial.left_out[marked_name(marker)] = seen.fault
        else:
            trial.calls[marked_name(marker)] = seen.calls
    if source.program.has_own_space:
        trial.seconds_in_regions = trial.seconds
        return
    places = sorted(recorded.regions.items())
    found: dict[tuple[Path, int], Origin] = {}
    for path in {seen.path for _, seen in places}:
        offsets = [place.offset for place, seen in places if seen.path == path]
        found |= {
            (path, at): each for at, each in zip(offsets, origins(path, offsets), strict=True)
        }
    directives = {place: _directive(s.path, found[s.path, place.offset]) for place, s in places}
    with_if = {directives[place] for place, seen in places if "serialized" in seen.clauses} - {None}
    for place, seen in places:
        origin = found[seen.path, place.offset]
        name = _enter(inventory, source.root, seen, place.offset, origin)
        trial.seconds_in_regions += seen.seconds
        if reason := why_not_as_asked(seen, trial.threads):
            trial.left_out[name] = reason
        elif directives[place] in with_if:
            trial.left_out[name] = _HAS_IF if origin.line else _MAY_HAVE_IF
        else:
            trial.calls[name] = seen.calls
    first = source.program.command[0]
    if not places and "/" in first and (reason := why_unwatchable(source.root / first)):
        log.info("%s: its parallel regions cannot be seen, as %s", source.name, reason)


def _directive(path: Path, origin: Origin) -> object:
    """Equal for a region and its serialized calls. Without -g, only their function is known."""
    if origin.line:
        return path, origin.file, origin.line
    return (path, origin.function) if origin.function else None


def _enter(inventory: Inventory, root: Path, seen: Seen, offset: int, origin: Origin) -> str:
    """The region's name, such as accelerate.0, which it is given if it is new."""
    path = seen.path
    module = _from_study(inventory, root, path)
    for name, site in inventory.sites.items():
        if (site.module, site.offset) == (module, offset):
            return name
    inventory.modules.setdefault(module, _hash(root, module))
    name = f"{_plain(path.name)}.{offset:x}"
    if origin.function and (number := re.search(r"_omp_fn\.(\d+)", origin.symbol or "")):
        name = f"{_plain(origin.function.partition('(')[0] or origin.function)}.{number[1]}"
    elif origin.function and "libomp" in seen.clauses:
        number = re.search(r"(?:omp_outlined|omp_par)\D*(\d*)", origin.symbol or "")
        suffix = (number[1] or "0") if number else f"{offset:x}"
        suffix = "serial" if "serialized" in seen.clauses else suffix
        name = f"{_plain(short_name(origin.function))}.{suffix}"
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
