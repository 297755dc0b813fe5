"""From a program or files to advice."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hwsweep.advice.choosing import Room, add_advice
from hwsweep.advice.document import FORMAT_VERSION, Advice
from hwsweep.advice.from_files import counters_in, profile_files, read_table
from hwsweep.advice.launch import own_rank, require_same_cpu
from hwsweep.advice.model import AnyModel, Model, find_model
from hwsweep.advice.profile import (
    Consent,
    Profile,
    counting_node,
    never,
    planned_runs,
    profile_program,
)
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.errors import HwsweepError
from hwsweep.measure.preload.binaries import require_watchable, why_no_regions
from hwsweep.measure.topology import read_topology
from hwsweep.measure.user_runs.running import Runner
from hwsweep.study.imports import ReadOptions


def _new_advice(model: Model[AdvisorCard], objective: str, profile: Profile) -> Advice:
    regret = model.trained.strict_regret.get(objective)
    return Advice(
        format_version=FORMAT_VERSION,
        platform=model.card.platform,
        counter_source=model.card.counter_source,
        counters=model.trained.counters,
        cpu=model.cpu,
        objective=objective,
        strict_regret=dict(regret) if regret else None,
        regions=profile.regions,
        notes=profile.notes,
    )


def files_for(model: AnyModel, paths: Sequence[Path], options: ReadOptions) -> tuple[Any, Profile]:
    """The opened model too, since it refuses files that lack its counters."""
    table, source = read_table(paths, options), model.card.counter_source
    given = counters_in(table, source) if model.trained.counters else (None, None)
    return model.open(*given), profile_files(table, model)


def program_for(
    model: AnyModel,
    command: Sequence[str],
    any_cpu: bool,
    will_repeat: bool,
    once: bool,
    consent: Consent,
) -> tuple[Profile, Runner]:
    notes = require_same_cpu("The model", model.cpu, read_topology().hardware, any_cpu)
    node, groups = counting_node(model)
    runs = planned_runs(node, groups, only_one=once or own_rank() is not None)
    runner = Runner(repeats=will_repeat or len(runs) > 1)
    profile = profile_program(
        command, node, runs, runner, model.trained, model.card.job == "offload", consent
    )
    profile.notes += notes
    if not profile.regions:
        profile.notes.insert(0, why_no_regions(command))
    return profile, runner


def advise_on_files(
    root: Path, platform: str | None, paths: Sequence[Path], options: ReadOptions, objective: str
) -> Advice:
    model = find_model(root, platform, None)
    fitted, profile = files_for(model, paths, options)
    advice = _new_advice(model, objective, profile)
    add_advice(advice, profile, fitted, Room(threads=2**31))
    return advice


def advise_on_program(
    root: Path,
    platform: str | None,
    command: Sequence[str],
    objective: str,
    source: str | None,
    any_cpu: bool,
    will_verify: bool,
    once: bool = False,
    consent: Consent = never,
) -> tuple[Advice, Runner]:
    """Whatever can be refused is refused before the program runs."""
    require_watchable(command[0])
    here, rank = read_topology().hardware, own_rank()
    try:
        model = find_model(root, platform, here)
    except HwsweepError as error:
        raise HwsweepError(f"{error} `hwsweep tune` needs no study.") from None
    fitted = model.open(source)
    profile, runner = program_for(model, command, any_cpu, will_verify, once, consent)
    assert profile.outcome
    advice = _new_advice(model, objective, profile)
    advice.command, advice.exit_status = list(command), profile.outcome.exit_status
    advice.interrupted = profile.outcome.interrupted
    if not profile.regions:
        return advice, runner
    room = Room(here.cpus)
    if rank or profile.side_by_side > 1:
        # A rank's own CPU mask may be its share already.
        cpus = (
            (os.cpu_count() or 1) // rank.on_this_node
            if rank
            else here.cpus // profile.side_by_side
        )
        room = Room(max(1, min(cpus, here.cpus)), may_bind=False)
        advice.notes.append(
            f"Several processes share the node, so each is advised at most {room.threads} "
            "thread(s), and binding is left to their launcher."
        )
    if any("side_by_side" in (region.has or ()) for region in profile.regions):
        room = replace(room, may_bind=False)
        advice.notes.append(
            "The program's own threads run regions side by side. Each is advised as if it ran "
            "alone, with no binding, and its share of the time is not known."
        )
    add_advice(advice, profile, fitted, room)
    return advice, runner
