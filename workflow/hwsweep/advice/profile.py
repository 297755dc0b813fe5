"""Running a program to see its regions: once for each group of counters, and natively for times."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from hwsweep.advice.document import Region
from hwsweep.advice.launch import cache_folder, some_files
from hwsweep.advice.model import AnyModel
from hwsweep.analyses.cards import ModelInputs
from hwsweep.dataset.counters import TIME
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.files import file_sha256
from hwsweep.measure import callgrind
from hwsweep.measure.harness import WAIT_POLICY
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.papi.earlier_groups import Groups
from hwsweep.measure.papi.events import choose_events
from hwsweep.measure.papi.trial import papi_trial
from hwsweep.measure.preload.binaries import origins, traits
from hwsweep.measure.preload.recording import Recorded, Recording, Seen
from hwsweep.measure.preload.steering import Place
from hwsweep.measure.probe import Node, this_node
from hwsweep.measure.user_runs.file_use import FileUse, FileWatch, watching_library
from hwsweep.measure.user_runs.running import Outcome, Runner
from hwsweep.store.schema import COUNTER

log = logging.getLogger(__name__)
# A call this long that runs fewer instructions a second did other work when it was counted.
_LONG_CALL_S, _FEWEST_INSTRUCTIONS_PER_S = 200e-6, 5e6
# Of a thread, for a region that was timed and not counted.
_TYPICAL_INSTRUCTIONS_PER_S = 2e9
# Whether the program may run again, given what it did, as in "wrote out.dat".
Consent = Callable[[str], bool]


def never(_: str) -> bool:
    return False


@dataclass
class Profile:
    regions: list[Region]
    # A row for each region.
    signatures: pd.DataFrame
    outcome: Outcome | None = None
    side_by_side: int = 1
    notes: list[str] = field(default_factory=list)
    peak_bytes: int = 0
    # Some counters were not read, since the program was not to run again.
    is_partial: bool = False


def counting_node(model: AnyModel) -> tuple[Node, Groups]:
    """This node set up to read the model's counters, and the fewest groups that hold them."""
    source, events = model.card.counter_source, tuple(model.trained.counters)
    source = source if events else "none"
    needs = f"The model needs the {source} counters {', '.join(events)}"
    if source not in ("papi", "simulated", "none"):
        raise HwsweepError(
            f"{needs}, which hwsweep cannot read from a program. Name a file of them."
        )
    platform = model.platform.model_copy(update={"events": events, "groups": None})
    with modules_loaded(platform.modules):
        try:
            node = this_node(platform, cache_folder() / "build").counting_with(source, platform)
        except HwsweepError as error:
            raise HwsweepError(f"{needs}. {error}" if events else str(error)) from None
        node.builder.preload()
        if not events:
            return node, ((),)
        if source == "simulated":
            return node, (callgrind.EVENTS,)
        with papi_trial(node.builder.papi_trial()) as trial:
            if missing := [
                e for e in events if trial.disabled or isinstance(trial.count((e,)), str)
            ]:
                raise HwsweepError(
                    f"{needs}, and this machine cannot count {', '.join(missing)}. "
                    "`hwsweep doctor` says what it can."
                )
            return node, choose_events(trial, platform).groups


def planned_runs(node: Node, groups: Groups, only_one: bool) -> Groups:
    """The events of each run. The simulator's times mean nothing, so a native run comes first."""
    if only_one and len(groups) > 1:
        raise HwsweepError(
            f"The counters need {len(groups)} runs. Leave out --once, and put any MPI launcher "
            "last, since a rank cannot start twice: hwsweep advise -- mpirun ..."
        )
    return ((), *groups) if node.source == "simulated" and not only_one else groups


def _run_all(
    command: Sequence[str], node: Node, runs: Groups, runner: Runner, consent: Consent
) -> tuple[list[Recorded], list[Outcome], str | None]:
    """And what the program did, if for that it was not run again."""
    found: list[Recorded] = []
    outcomes: list[Outcome] = []
    effect, is_agreed = None, False
    for number, events in enumerate(runs, 1):
        if outcomes:
            if outcomes[-1].interrupted or not found[0].regions:
                break
            if effect and not (is_agreed := consent(effect)):
                return found, outcomes, effect
            how = "under the simulator" if node.source == "simulated" else "for more counters"
            log.info("hwsweep: running it again %s, with its output discarded.", how)
        with TemporaryDirectory(prefix="run-", dir=cache_folder()) as name:
            folder = Path(name)
            recording = Recording(node, folder, events, markers=False)
            # Waiting threads are counted, so they have to wait as they did in training.
            policy = {"OMP_WAIT_POLICY": "passive" if recording.is_simulated else WAIT_POLICY}
            env, watch = recording.environment(os.environ | (policy if events else {})), None
            if number < len(runs) and not is_agreed:
                watch = FileWatch(watching_library(node.builder), folder)
                env = watch.environment(env)
            words = recording.command(command)
            outcomes.append(
                runner.again(words, env, folder) if outcomes else runner.first(words, env)
            )
            if reason := recording.why_not_simulated(outcomes[-1].status):
                raise HwsweepError(reason)
            found.append(recording.read())
            effect = _effect(watch.read(command)) if watch else None
    return found, outcomes, None


def _effect(files: FileUse) -> str | None:
    if files.changed:
        return f"{'wrote' if files.written else 'removed'} {some_files(files.changed)}"
    if files.unwatched:
        return f"started {some_files(sorted(files.unwatched))}, whose files cannot be seen"
    return None


def profile_program(
    command: Sequence[str],
    node: Node,
    runs: Groups,
    runner: Runner,
    inputs: ModelInputs,
    to_offload: bool,
    consent: Consent,
) -> Profile:
    found, outcomes, effect = _run_all(command, node, runs, runner, consent)
    if any(later.interrupted for later in outcomes[1:]):
        raise Interrupted("Stopped.")
    timed = not (runs[0] and node.source == "simulated")
    regions = regions_of(found, timed)
    signatures = signatures_of(regions, found, inputs, bool(effect) and not to_offload)
    notes = sorted({error for run in found for error in run.errors | run.uncounted})
    if effect:
        may_skip_times = node.source == "simulated" and not to_offload
        notes.append(
            f"The program {effect}, so it was not run again to read "
            f"{'more' if runs[0] else 'its'} counters, and this rests mostly on its times. If it "
            "may run again, add --rerun."
            + " --once counts in a single run, under the simulator."
            * may_skip_times
        )
    if len(outcomes) < len(runs) and outcomes[0].interrupted:
        notes.append(
            "It was stopped before the run that reads its counters, so this has times only."
        )
    elif outcomes[0].status:
        notes.append(f"The program {outcomes[0]}. This covers the calls that had ended by then.")
    notes += [
        f"A later run {o}, unlike the first."
        for o in outcomes[1:]
        if o.status != outcomes[0].status
    ]
    if not timed:
        notes.append("It ran only once, under the simulator, so there are no times.")
    first = found[0]
    profile = Profile(list(regions.values()), signatures, outcomes[0], first.side_by_side, notes)
    profile.peak_bytes, profile.is_partial = first.peak_bytes, bool(effect)
    return profile


def signatures_of(
    regions: dict[Place, Region], runs: list[Recorded], inputs: ModelInputs, guess_work: bool
) -> pd.DataFrame:
    """A row for each region. One whose counts cannot be trusted gets a note instead.

    With `guess_work`, instructions that were not counted are estimated from the first run's times.
    """
    rows = [_signature([run.regions.get(place) for run in runs], inputs) for place in regions]
    for (place, region), row in zip(regions.items(), rows, strict=True):
        if _did_other_work([run.regions.get(place) for run in runs], row[INSTRUCTIONS]):
            region.notes.append(
                "Its counts do not fit its first run: it mostly waits, or did other work when run "
                "again, as after a checkpoint or with input that can be read only once."
            )
            row |= dict.fromkeys(row, np.nan)
        elif guess_work and np.isnan(row[INSTRUCTIONS]):
            thread_s = runs[0].regions[place].quickest_call_s * row[THREADS]
            row[INSTRUCTIONS] = thread_s * _TYPICAL_INSTRUCTIONS_PER_S
    return pd.DataFrame(rows)


def _did_other_work(runs: list[Seen | None], instructions: float) -> bool:
    """By the quickest call, since other load may have held up the rest."""
    if len(runs) < 2 or not runs[0]:
        return False
    each_s = runs[0].quickest_call_s
    return not all(runs) or (
        each_s > _LONG_CALL_S and instructions < _FEWEST_INSTRUCTIONS_PER_S * each_s
    )


def regions_of(runs: list[Recorded], timed: bool) -> dict[Place, Region]:
    """The first run's regions, the dearest first, with the counts of all the runs."""
    first, regions = runs[0], {}
    for module in {seen.path for seen in first.regions.values()}:
        places = [place for place, seen in first.regions.items() if seen.path == module]
        # A program may remove its own file.
        own, sha256 = traits(module), file_sha256(module) if module.is_file() else None
        for place, origin in zip(places, origins(module, [p.offset for p in places]), strict=True):
            seen, counted = first.regions[place], [run.regions.get(place) for run in runs]
            has_time, alone = timed and seen.seconds > 0, "side_by_side" not in seen.clauses
            regions[place] = Region(
                name=origin.function or f"{place.module}+{place.offset:#x}",
                file=origin.file,
                line=origin.line,
                **place._asdict(),
                path=str(module),
                sha256=sha256,
                calls=seen.calls,
                nested_calls=seen.nested_calls,
                seconds=seen.seconds if has_time else None,
                share=seen.seconds / first.process_seconds if has_time and alone else None,
                threads=seen.threads or None,
                idle=round(seen.idle, 3) if timed else 0,
                iterations=seen.iterations,
                chunks=sorted(seen.chunks),
                has=sorted(seen.clauses | own),
                counts={name: n for each in counted if each for name, n in each.counts.items()},
            )
    return dict(sorted(regions.items(), key=lambda each: (-(each[1].seconds or 0), each[0])))


def _signature(runs: list[Seen | None], inputs: ModelInputs) -> dict[str, float]:
    """Each count over the reference of its own run, as in the dataset."""
    seen, row = [each for each in runs if each], {}
    everything = {name: count for each in seen for name, count in each.counts.items()}
    for each in seen:
        divisors = everything | each.counts | {TIME: each.seconds / max(each.calls, 1), None: 1}
        for name in each.counts.keys() & inputs.references.keys():
            divisor = divisors.get(inputs.references[name])
            # A derived preset may come out negative.
            is_sound = divisor and divisor > 0 and each.counts[name] >= 0
            row[COUNTER + name] = each.counts[name] / divisor if divisor and is_sound else np.nan
    return row | {
        THREADS: seen[0].threads,
        INSTRUCTIONS: everything.get(inputs.instructions or "", np.nan),
    }
