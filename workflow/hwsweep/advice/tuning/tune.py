"""A tuning from start to end. docs/reference/tune-and-advise.md describes its steps."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hwsweep.advice.conditions import STREAM, conditions_of, inputs_among
from hwsweep.advice.document import Advice, Tuning, Verification
from hwsweep.advice.launch import cache_folder, cpu_name, some_files
from hwsweep.advice.profile import regions_of
from hwsweep.advice.schedules import runtime_schedule
from hwsweep.advice.timing import verdict
from hwsweep.advice.trials import TrialRuns
from hwsweep.advice.tuning.budget import DEFAULT_RUNS, Budget
from hwsweep.advice.tuning.confirming import (
    LEAST_ROUNDS,
    PLAIN,
    Final,
    Side,
    choice,
    confirm,
    gain_of,
)
from hwsweep.advice.tuning.environments import Machine, Settings
from hwsweep.advice.tuning.findings import Findings
from hwsweep.advice.tuning.journal import Journal
from hwsweep.advice.tuning.launcher import write_launcher
from hwsweep.advice.tuning.machine import machine_for
from hwsweep.advice.tuning.process_search import ProcessSearch
from hwsweep.advice.tuning.region_search import RegionSearch
from hwsweep.advice.tuning.runs import Candidate, Result, Runs
from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.files import digest
from hwsweep.jobs.code import code_checksum
from hwsweep.measure.topology import read_topology
from hwsweep.measure.user_runs.running import Runner

if TYPE_CHECKING:
    from hwsweep.advice.tuning.history import History

log = logging.getLogger(__name__)
PLAIN_RUNS = 3
# Two experiments, and a whole run with what they found.
REGION_RUNS = 3
PAIRED_RUNS = 2 * LEAST_ROUNDS
# What goes into the final runs, each with its run of the search.
Sides = dict[Side, tuple[Candidate, Result]]


def journal_for(command: Sequence[str], stdin: str | None, check: Sequence[str]) -> Journal:
    conditions = conditions_of(command, (), stdin).model_dump()
    runtime = {k: v for k, v in os.environ.items() if k.startswith(("OMP_", "GOMP_", "KMP_"))}
    # A pipe that is still open may bring other input next time.
    once = os.urandom(8).hex() if stdin == STREAM else None
    place = [str(Path.cwd()), cpu_name(read_topology().hardware), code_checksum([__name__]), once]
    return Journal(cache_folder() / "tuning" / digest([command, conditions, runtime, check, place]))


def tune(
    command: Sequence[str],
    stdin: str | None,
    check: Sequence[str],
    budget: Budget,
    journal: Journal,
    history: "History | None",
) -> Advice:
    """`stdin` is its fingerprint. The caller removes the journal once the advice is saved."""
    log.info(
        "hwsweep: the program will run %s. Its output is not shown, and each run writes its files.",
        budget,
    )
    # Plain runs from before and after a stop would not show what is stable.
    if journal.runs < PLAIN_RUNS:
        journal.remove()
    else:
        log.info("hwsweep: going on after %d earlier run(s). --restart drops them.", journal.runs)
    runs = Runs(TrialRuns(command, Runner(repeats=True), check, 0), budget, journal)
    try:
        return _tune(runs, stdin, history, is_resumed=bool(journal.runs))
    except (Interrupted, KeyboardInterrupt):
        raise Interrupted("Stopped. The same command goes on from here.") from None
    except HwsweepError:
        # What is kept would only fail again.
        if len(runs.trials.references) < PLAIN_RUNS or runs.trials.carried_state():
            journal.remove()
        raise
    finally:
        if runs.trials.tainted:
            log.warning(
                "Runs that were cut short or went wrong wrote to %s. Do not rely on that part.",
                some_files(sorted(runs.trials.tainted)),
            )


def _first_tries(
    runs: Runs, machine: Machine, history: "History | None"
) -> tuple[list[Settings], str | None]:
    if not history:
        return [], None
    has_room = runs.budget.allows(PAIRED_RUNS + 4, (PAIRED_RUNS + 4) * runs.budget.plain_s)
    teams, source = history.propose(
        runs.baseline.recorded, machine.cpus, runs.counted if has_room else None
    )
    log.info("hwsweep: %s", source)
    return [machine.team(*each) for each in teams], source


def _tune(runs: Runs, stdin: str | None, history: "History | None", is_resumed: bool) -> Advice:
    trials, here = runs.trials, read_topology().hardware
    runs.take_references()
    if stdin == STREAM or (not stdin and trials.runner.has_piped_input):
        stdin, runs.doubt = STREAM, "its input comes from a pipe that is still open"
    if not stdin:
        trials.runner.give_no_input()
    if is_resumed:
        runs.renew_references()
    seen = runs.baseline.recorded
    regions = regions_of([seen], timed=True)
    for region in regions.values():
        region.schedule = runtime_schedule(region, os.environ.get("OMP_SCHEDULE"))
    process = ProcessSearch(runs, machine_for(trials.command, here, seen))
    first, ordered_by = _first_tries(runs, process.machine, history)
    # The default budget stretches to the third side of the final rounds.
    final_runs = PAIRED_RUNS + LEAST_ROUNDS * runs.budget.is_given
    may_steer = bool(regions and not runs.doubt)
    process.explore(first, PAIRED_RUNS, may_steer * (REGION_RUNS + final_runs - PAIRED_RUNS))
    process.settle(final_runs + LEAST_ROUNDS + may_steer * REGION_RUNS)
    sides: Sides = {}
    search = RegionSearch(process, regions, final_runs) if may_steer else None
    if search and (found := search.run()):
        sides["regions"] = found, search.results[found]
    if best := process.challenger:
        sides["environment"] = Candidate(best), process.results[best][0]
    read = {path for run in trials.references for path in run.files.read}
    conditions = conditions_of(trials.command, inputs_among(read), stdin)
    findings = Findings(
        runs, cpu_name(here), conditions, regions, search.offenders if search else {}
    )
    final = _confirmed(findings, sides, stdin)
    files = trials.references[0].files
    may_be_wrong = not runs.sees_all_results and (files.written or files.unwatched)
    if may_be_wrong or trials.tainted & files.written.keys():
        runs.plain("as it is, so that its files are right")
    advice = _concluded(findings, sides, final)
    assert advice.tuning
    advice.tuning.ordered_by = ordered_by
    if search and search.ran_out and "regions" not in sides:
        advice.notes.append(
            "The budget was too small to try settings for single regions. Raise it, as with "
            f"--budget {max(2 * runs.budget.runs, DEFAULT_RUNS)}."
        )
    return advice


def _confirmed(findings: Findings, sides: Sides, stdin: str | None) -> Final:
    with TemporaryDirectory(prefix="run-", dir=cache_folder()) as name:
        launchers = {side: Path(name) / side for side in sides}
        for side, path in launchers.items():
            write_launcher(
                path, findings.advice(sides[side][0]), findings.runs.trials.command, stdin
            )
        return confirm(findings.runs, {side: each[0] for side, each in sides.items()}, launchers)


def _concluded(findings: Findings, sides: Sides, final: Final) -> Advice:
    runs, rounds = findings.runs, final.rounds
    sound = [side for side in sides if side not in final.faults]
    chosen = choice(sound, rounds)
    advice = findings.advice(sides[chosen][0] if chosen in sides else Candidate())
    best = sides["environment"][0].settings.variables if "environment" in sound else {}
    if chosen == "regions" and best and choice(["environment"], rounds) != PLAIN:
        # For other inputs, with which the regions' settings are held back.
        advice.environment = best
    advice.tuning = Tuning(
        choice=chosen,
        cpus=len(os.sched_getaffinity(0)),
        runs=runs.budget.runs,
        seconds=runs.budget.wall_s,
        trials=runs.tried,
        best_environment=best,
        rounds=[{str(side): seconds for side, seconds in each.items()} for each in rounds],
        environment_gain=gain_of("environment", PLAIN, rounds),
        regions_gain=gain_of("regions", PLAIN, rounds),
        regions_gain_over_environment=gain_of("regions", "environment", rounds),
        other_cpus=final.other_cpus,
        reads_input=runs.trials.runner.may_read_input,
    )
    advice.verification = Verification(reason="no change was clearly faster")
    if chosen != PLAIN and (gain := gain_of(chosen, PLAIN, rounds)):
        findings.describe_regions(advice, *sides[chosen], gain.speedup)
        advice.verification = Verification(
            seconds_without=[each[PLAIN] for each in rounds if chosen in each],
            seconds_with=[each[chosen] for each in rounds if chosen in each],
            speedup=gain.speedup,
            interval=gain.interval,
            verdict=verdict(gain),
            same_output=(runs.sees_all_results and not runs.doubt) or None,
        )
    advice.notes += [
        f"{sides[side][0]} was dropped: in a final run, {fault}."
        for side, fault in final.faults.items()
    ]
    advice.notes += _limits(runs)
    return advice


def _limits(runs: Runs) -> list[str]:
    """What could not be tried or compared."""
    seen, notes = runs.baseline.recorded, sorted(runs.baseline.recorded.errors)
    if not seen.regions:
        notes.append("No parallel region could be seen, so only the environment was searched.")
    if runs.doubt:
        notes.append(
            f"Its results could not be shown to stay the same, since {runs.doubt}. So only the "
            "process's threads, binding and waiting were tried."
            + " --check COMMAND can judge the results."
            * ("pipe" not in runs.doubt)
        )
    elif (unwatched := runs.trials.references[0].files.unwatched) and not runs.trials.check:
        notes.append(
            f"Only what it prints was compared, since the files of {some_files(sorted(unwatched))} "
            "cannot be seen."
        )
    return notes
