"""`--verify`: first whether the advice changes the program's results, and then what it gains."""

import logging
import os
import random
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.advice.applying import Offer, Plan, decide, offer_for, place_of
from hwsweep.advice.conditions import STREAM, conditions_of, inputs_among
from hwsweep.advice.document import FORMAT_VERSION, Advice, Checked, Verification
from hwsweep.advice.evidence import Search, hold_back
from hwsweep.advice.launch import cache_folder, some_files
from hwsweep.advice.timing import Pair, timed
from hwsweep.advice.trials import Run, TrialRuns
from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.files import write_json
from hwsweep.measure.conditions import LoadMeter
from hwsweep.measure.preload.recording import Recorded
from hwsweep.measure.user_runs.running import Runner

log = logging.getLogger(__name__)
# Two could agree on a time by chance, and give no idea of a result's noise.
_PLAIN_RUNS = 3


class _DifferenceError(Exception):
    """A timed run gave other results, although an earlier one with the same settings did not."""


def verify(
    advice: Advice,
    command: Sequence[str],
    runner: Runner,
    stdin: str | None,
    pairs: int,
    check: Sequence[str] = (),
) -> None:
    """Puts the evidence and the verdict into the advice. `stdin` is its fingerprint."""
    offer = offer_for(advice, command)
    if not (offer.by_region or offer.whole_process):
        raise HwsweepError(" ".join([*offer.warnings, "There is nothing to verify."]))
    trials = TrialRuns(command, runner, check, advice.exit_status or 0)
    try:
        found = _verification(advice, offer, trials, stdin, pairs)
        if trials.tainted & trials.references[0].files.written.keys():
            log.info("hwsweep: running it without the advice, so that its files are right.")
            trials.plain()
    finally:
        if trials.tainted:
            log.warning(
                "Runs with settings that were not found safe wrote to %s. Do not rely on what "
                "they wrote.",
                some_files(sorted(trials.tainted)),
            )
    advice.format_version, advice.verification = FORMAT_VERSION, found
    if advice.tuning:
        advice.tuning.reads_input = runner.may_read_input


def _verification(
    advice: Advice, offer: Offer, trials: TrialRuns, stdin: str | None, pairs: int
) -> Verification:
    while len(trials.references) < _PLAIN_RUNS and not trials.carried_state():
        number = len(trials.references) + 1
        log.info("hwsweep: running it without the advice, %d of %d.", number, _PLAIN_RUNS)
        trials.references.append(trials.plain())
    # A slow writer had sent nothing when the fingerprint was taken.
    stdin = stdin or (STREAM if trials.runner.has_piped_input else None)
    if advice.tuning and not stdin:
        trials.runner.give_no_input()
    read = {path for run in trials.references for path in run.files.read}
    advice.checked = checked = Checked(
        conditions=conditions_of(trials.command, inputs_among(read), stdin),
        check=shlex.join(trials.check) or None,
    )
    for region in advice.regions:
        region.evidence = None
    if carried := trials.carried_state():
        # No trial is made, since a wrong result would stay in the checkpoint.
        reason = f"each run takes up {some_files(carried)} from the run before"
        hold_back(offer.by_region.regions, reason)
        return Verification(
            reason=f"{reason}. Verify a command that always starts from the same files"
        )
    why = trials.why_no_evidence()
    why = why and f"{why}; --check COMMAND can judge the results"
    if stdin == STREAM:
        why = "its input comes from a pipe that is still open, so give it a file with <"
    same, search = None, Search(trials)
    if why:
        hold_back(offer.by_region.regions, why)
    else:
        same = not search.difference(offer.by_region)
        is_same_command = advice.command == list(trials.command)
        passed = search.sift(offer.by_region, advice.regions if is_same_command else ())
        checked.preload_environment = dict(passed.variables)
        if difference := search.difference(offer.whole_process):
            checked.environment_difference = f"with them, {difference}"
    found = _timing(advice, trials, stdin, pairs, compares=not why)
    found.same_output = same if found.same_output is None else found.same_output
    found.not_applied = _not_applied(advice, search.recorded)
    return found


def _timing(
    advice: Advice, trials: TrialRuns, stdin: str | None, pairs: int, compares: bool
) -> Verification:
    """Of just what `--apply` would do. Each pair is in random order, so drift favours no side."""
    assert advice.checked
    plan, order = decide(advice, trials.command, stdin).plan, random.Random(0)
    if not plan:
        return Verification(reason="none of the advice is applied, so there is nothing to time")

    def take_pair() -> Pair:
        sides = {"without": trials.plain, "with": lambda: trials.run(plan)}
        runs = {side: _metered(sides[side]) for side in order.sample(list(sides), 2)}
        (without, load), (with_, load_with) = runs["without"], runs["with"]
        _require_same(trials, plan, without, with_, compares)
        # A tuning has a launcher, which takes a few milliseconds.
        launch_s, load_launch = (0, 0) if advice.tuning else _launch(advice, trials)
        seconds = without.outcome.seconds, with_.outcome.seconds, launch_s
        return Pair(*seconds, max(load, load_with, load_launch))

    try:
        return timed(take_pair, pairs)
    except _DifferenceError as difference:
        reason = f"in a later run with them, {difference}"
        hold_back(plan.regions, reason)
        if not plan.regions:
            advice.checked.environment_difference = reason
        return Verification(reason="the results differed in a timed run", same_output=False)


def _require_same(trials: TrialRuns, plan: Plan, without: Run, with_: Run, compares: bool) -> None:
    if not compares and with_.outcome.exit_status == trials.exit_status:
        return
    if trials.difference(with_, plan):
        # The plain run beside it may show that what differs is not stable after all.
        trials.references.append(without)
        if difference := trials.difference(with_, plan):
            trials.tainted |= with_.files.written.keys()
            raise _DifferenceError(difference)


def _metered(run: Callable[[], Run]) -> tuple[Run, float]:
    meter = LoadMeter(sorted(os.sched_getaffinity(0)))
    done = run()
    meter.update()
    return done, meter.other_cpus


def _launch(advice: Advice, trials: TrialRuns) -> tuple[float, float]:
    """The seconds that `--apply` takes before the program starts, and the load meanwhile."""
    with TemporaryDirectory(prefix="run-", dir=cache_folder()) as name:
        write_json(saved := Path(name) / "advice.json", advice.model_dump(mode="json"))
        ours = [sys.executable, "-P", "-m", "hwsweep.cli.main", "advise", "--apply", str(saved)]
        meter = LoadMeter(sorted(os.sched_getaffinity(0)))
        words = [*ours, "--any-cpu", "--dry-run", "--", *trials.command]
        outcome = trials.runner.again(words, os.environ, Path(name))
        meter.update()
        if outcome.interrupted:
            raise Interrupted("Stopped while verifying.")
        if outcome.status:
            said = (Path(name) / "stderr").read_text(errors="replace").strip()
            raise HwsweepError(f"A launch with --apply {outcome}: {said}")
    return outcome.seconds, meter.other_cpus


def _not_applied(advice: Advice, recorded: Recorded) -> list[str]:
    found = []
    for region in advice.regions:
        seen, reasons = recorded.regions.get(place_of(region)), list(region.needs_edit)
        if not region.applied:
            reasons.append("there is no advice for it")
        elif seen and seen.capped_calls:
            reasons.append(f"{region.applied.threads} threads: the program allows fewer")
        found += [f"{region.title}: {reason}" for reason in reasons]
    if others := recorded.regions.keys() - set(map(place_of, advice.regions)):
        found.append(f"{len(others)} region(s) that the advice does not know")
    return found
