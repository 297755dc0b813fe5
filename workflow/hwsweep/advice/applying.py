"""Running a program with as much of the advice as is safe.

No look at a binary shows that a region may have its own team, schedule or binding. So it gets them
only on evidence from runs, and without that the program gets only settings for its whole process.
"""

import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from hwsweep.advice.conditions import named_programs, what_changed
from hwsweep.advice.document import Advice, Region
from hwsweep.advice.launch import cache_folder, own_rank
from hwsweep.errors import HwsweepError
from hwsweep.files import file_sha256
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.preload.steering import Place, Steering
from hwsweep.measure.probe import Node, this_node
from hwsweep.study.cpu import CpuPlatform

# A loop may rest on its schedule, as with nowait after a static one, so that too needs evidence.
_NEEDS_EVIDENCE = "OMP_SCHEDULE"


@dataclass(frozen=True)
class Plan:
    """Regions that get their own settings, and the variables for the process."""

    regions: Sequence[Region] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.regions or self.variables)

    def recording(self, node: Node, folder: Path | None) -> Recording:
        steering = {
            place_of(region): Steering(**region.applied.model_dump(exclude_none=True))
            for region in self.regions
            if region.applied
        }
        return Recording(node, folder, steering=steering, markers=False)


@dataclass(frozen=True)
class Offer:
    """What the advice has for a command, before any evidence is asked for."""

    by_region: Plan
    whole_process: Plan
    warnings: list[str]


@dataclass(frozen=True)
class Decision:
    plan: Plan
    # Regions by the reason, as the end of a sentence.
    held_back: dict[str, list[Region]]
    # A check of this command could release some of them.
    needs_check: bool
    warnings: list[str]


def place_of(region: Region) -> Place:
    return Place(region.module or "", region.module_bytes, region.offset)


def local_node() -> Node:
    compiler = next(filter(shutil.which, ("gcc", "cc", "clang", "icx")), "gcc")
    return this_node(CpuPlatform(compiler=compiler), cache_folder() / "build")


def offer_for(advice: Advice, command: Sequence[str]) -> Offer:
    named = {path.name: path for path in named_programs(command).values()}
    changed, warnings = set(), []
    for module, recorded, sha256 in {(r.module, r.path, r.sha256) for r in advice.regions}:
        path = named.get(module or "", Path(recorded or ""))
        if sha256 and path.is_file() and file_sha256(path) != sha256:
            warnings.append(f"{path} has changed since this advice, so it is left alone.")
            warnings[-1] += " Advise again."
            changed.add(module)
    modules = {region.module for region in advice.regions}
    is_same = Path(command[0]).name in {*modules, Path((advice.command or [""])[0]).name}
    if not (is_same or modules & named.keys()):
        names = ", ".join(sorted(map(str, modules))) or (advice.command or ["no program"])[0]
        warnings.append(f"This advice is for {names}, which the command does not name.")
    if not (advice.tuning or any(region.applied for region in advice.regions)):
        warnings.append("This advice has no setting for any region.")
    if advice.tuning and advice.tuning.cpus != len(os.sched_getaffinity(0)):
        warnings.append(f"It was tuned on {advice.tuning.cpus} CPU(s), so it is left alone here.")
        return Offer(Plan(), Plan(), warnings)
    # Behind another launcher there may be several ranks, which would all be bound to one core.
    keeps = is_same and not changed and not own_rank()
    beside = advice.preload_environment if keeps else {}
    whole = {k: v for k, v in advice.environment.items() if keeps and k != _NEEDS_EVIDENCE}
    if advice.tuning and _NEEDS_EVIDENCE in advice.environment:
        # They were timed only together with it.
        whole = {}
    regions = [r for r in advice.regions if r.module not in changed and _changes(r, beside)]
    return Offer(Plan(regions, beside), Plan((), whole), warnings)


def _changes(region: Region, variables: Mapping[str, str]) -> bool:
    """Whether its settings differ from what it would have anyway."""
    if not (to := region.applied):
        return False
    env = {**os.environ, **variables}
    most = env.get("OMP_NUM_THREADS") or str(len(os.sched_getaffinity(0)))
    has_own_team = to.threads and (to.threads != region.threads or str(to.threads) != most)
    has_own_binding = to.affinity and to.affinity != env.get("OMP_PROC_BIND", to.affinity)
    return bool(to.schedule or has_own_team or (has_own_binding and to.threads != 1))


def decide(advice: Advice, command: Sequence[str], stdin: str | None) -> Decision:
    offer, checked = offer_for(advice, command), advice.checked
    passed = [r for r in advice.regions if r.evidence and r.evidence.same_results]
    lapse = "the results have not been checked"
    if own_rank():
        lapse = "the results cannot be checked inside a launcher, so put hwsweep before it"
    elif checked:
        change = what_changed(checked.conditions, command, stdin)
        lapse = f"the results were checked {change}" if change else ""
    # Settings that passed together may fail apart, as when one region notes another's team size.
    offered = offer.by_region
    is_edited = any(r not in offered.regions or _is_edited(r) for r in passed)
    if (
        checked
        and not lapse
        and (is_edited or checked.preload_environment not in ({}, offered.variables))
    ):
        lapse = "the settings are no longer those that were checked"
    held: dict[str, list[Region]] = {}
    needs_check = False
    for region in offered.regions:
        evidence = region.evidence
        if lapse or not evidence or _is_edited(region):
            held.setdefault(lapse or "these settings have not been checked", []).append(region)
            needs_check = True
        elif not evidence.same_results:
            held.setdefault(str(evidence.reason), []).append(region)
    # Tuning may find a schedule for the whole process, and nothing for single regions.
    has_schedule = _NEEDS_EVIDENCE in offered.variables
    if checked and not lapse and (passed or (has_schedule and checked.preload_environment)):
        return Decision(
            Plan(passed, checked.preload_environment), held, needs_check, offer.warnings
        )
    if has_schedule:
        reason = lapse or "it was not found to leave the results as they are"
        offer.warnings.append(f"{_NEEDS_EVIDENCE} is held back: {reason}.")
        needs_check |= bool(lapse)
    if checked and checked.environment_difference:
        warning = (
            f"The settings for the whole process are held back: {checked.environment_difference}."
        )
        return Decision(Plan(), held, needs_check, [*offer.warnings, warning])
    return Decision(offer.whole_process, held, needs_check, offer.warnings)


def _is_edited(region: Region) -> bool:
    return bool(region.evidence and region.evidence.applied != region.applied)


def environment_for(plan: Plan) -> dict[str, str]:
    env = {**os.environ, **plan.variables}
    return plan.recording(local_node(), None).environment(env) if plan.regions else env


def run_with(env: Mapping[str, str], command: Sequence[str]) -> NoReturn:
    """The program takes this process's place, so that all its signals and streams are its own."""
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), env)
    except OSError as error:
        raise HwsweepError(f"Cannot run {command[0]}: {error.strerror}.") from None
