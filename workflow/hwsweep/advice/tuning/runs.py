"""Every run of a tuning: charged to the budget, kept in the journal, and judged by its results."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from hwsweep.advice.applying import Plan
from hwsweep.advice.conditions import fingerprint
from hwsweep.advice.document import Trial, variables_text
from hwsweep.advice.launch import some_files
from hwsweep.advice.trials import Run, TrialRuns
from hwsweep.advice.tuning.budget import LEAST_RUNS, Budget
from hwsweep.advice.tuning.environments import AS_IT_IS, Settings
from hwsweep.advice.tuning.journal import Entry, Journal
from hwsweep.errors import HwsweepError
from hwsweep.measure.harness import WAIT_POLICY
from hwsweep.measure.preload.epochs import MAX_EPOCHS, Epochs
from hwsweep.measure.preload.recording import Recorded, Recording
from hwsweep.measure.preload.steering import Arm, Place, Steering
from hwsweep.measure.probe import Node

log = logging.getLogger(__name__)
T = TypeVar("T")
# A change of team or schedule upsets the caches and the thread pool for less than this.
_SHORTEST_EPOCH_S = 1e-3
# In plain runs, however little of the budget is left.
_LEAST_PATIENCE = 5
# With other output too, a time this far off is not the same work on another day.
_OTHER_WORK = 1.5


class Candidate(NamedTuple):
    settings: Settings = AS_IT_IS
    steering: tuple[tuple[Place, Steering], ...] = ()

    def __str__(self) -> str:
        variables = variables_text(self.settings.variables)
        own = f"own settings for {len(self.steering)} region(s)" * bool(self.steering)
        return ", ".join(filter(None, (own, variables))) or "as it is"


@dataclass(frozen=True)
class Result:
    seconds: float
    recorded: Recorded
    is_cut_short: bool = False
    # How it crashed or changed the results, as a clause.
    fault: str | None = None

    @property
    def is_sound(self) -> bool:
        return not (self.is_cut_short or self.fault)


class Runs:
    def __init__(self, trials: TrialRuns, budget: Budget, journal: Journal) -> None:
        self.trials, self.budget, self._journal = trials, budget, journal
        # The program as it is, with its regions and epochs if they can be seen.
        self.baseline: Result
        # The first plain runs' times. A resume may renew the references, but must keep its path.
        self.plain_times: list[float] = []
        # Why the results cannot be shown to be the same, if they cannot.
        self.doubt: str | None = None
        self.tried: list[Trial] = []
        self._charged_at = time.monotonic()

    @property
    def patience_s(self) -> float:
        """For a run that is expected to end. One that hangs must not use up a time budget twice."""
        most_s = max(self.budget.left_s or math.inf, _LEAST_PATIENCE * self.budget.plain_s)
        return min(self.trials.patience_s, most_s)

    @property
    def noise(self) -> float:
        """The factor by which even the plain runs differ."""
        return min(max(self.plain_times) / min(self.plain_times), 2)

    @property
    def sees_all_results(self) -> bool:
        unwatched = self.trials.references[0].files.unwatched
        return bool(self.trials.check) or not (self.doubt or unwatched)

    def step(self, request: object, action: Callable[[], T]) -> T:
        """The action's runs are kept, or made again, all together."""
        key, budget = self._journal.key(request), self.budget
        if entry := self._journal.get(key):
            budget.runs += entry.runs
            budget.program_s += entry.program_s
            self.trials.tainted = set(entry.tainted)
        else:
            runs, program_s, value = budget.runs, budget.program_s, action()
            entry = Entry(
                value,
                budget.runs - runs,
                budget.program_s - program_s,
                time.monotonic() - self._charged_at,
                _inputs(value) if isinstance(value, Run) else {},
                set(self.trials.tainted),
            )
            self._journal.add(key, entry)
            self._charged_at += entry.wall_s
        budget.wall_s += entry.wall_s
        found: T = entry.value
        return found

    def _launch(
        self,
        what: str,
        variables: Mapping[str, str],
        recording: Recording | None,
        timeout_s: float | None,
        launcher: Path | None = None,
    ) -> Run:
        log.info("hwsweep: run %d: %s", self.budget.runs + 1, what)
        run = self.trials.launch(variables, recording, True, timeout_s, launcher)
        self.budget.runs += 1
        self.budget.program_s += run.outcome.seconds
        return run

    def _recording(self, epochs: Epochs, steering: Arm) -> Recording:
        return Recording(self.trials.node, None, steering=steering, markers=False, epochs=epochs)

    def take_references(self) -> None:
        """Three runs as it is, which show what is stable in its results."""
        first_s = self._reference(None).outcome.seconds
        if not self.budget.allows(LEAST_RUNS - 1, (LEAST_RUNS - 1) * first_s):
            raise HwsweepError(
                f"One run takes {first_s:.3g} s, and the budget has to hold {LEAST_RUNS}. Raise "
                "--budget, or give the program less work."
            )
        epochs = Epochs(length_s=max(2 * first_s / MAX_EPOCHS, _SHORTEST_EPOCH_S))
        seen = self._reference(self._recording(epochs, {}))
        last = self._reference(None)
        if len(self.trials.references) < 3:
            seen = self._reference(None)
            log.warning("It fails while its regions are watched, so they are left alone.")
        self.plain_times = [run.outcome.seconds for run in self.trials.references]
        self.budget.plain_s = median(self.plain_times)
        # Recording takes time, so a recorded try is compared with the recorded run.
        has_regions = bool(seen.recorded.regions)
        seconds = seen.outcome.seconds if has_regions else min(first_s, last.outcome.seconds)
        self.baseline = Result(seconds, seen.recorded)
        self.doubt = self.trials.why_no_evidence(needs_files=has_regions)

    def renew_references(self) -> None:
        """After a stop it may print another job's number, or a variable may give it other work.

        These runs are free, so that the search keeps its path.
        """
        spent, what = (self.budget.runs, self.budget.program_s), "as it is, to see what has changed"
        fresh = [self._fresh(what, {}, None, None)]
        if fault := self._fault(fresh[0], {}):
            self._require_sound(fresh[0])
            fresh += [self.plain(what), self.plain(what)]
            ratio = median(run.outcome.seconds for run in fresh) / self.budget.plain_s
            if max(ratio, 1 / ratio) > _OTHER_WORK:
                raise HwsweepError(
                    f"The program takes {ratio:.2g} times as long as before the tuning was "
                    f"stopped, and {fault}. Run it as it was then, or start anew with --restart."
                )
            self.trials.references[:] = fresh
        self.budget.runs, self.budget.program_s = spent

    def _reference(self, recording: Recording | None) -> Run:
        trials, what = self.trials, "as it is" + ", to see its regions" * bool(recording)
        timeout_s = self.patience_s if recording else self.budget.left_s
        run = self.step(what, lambda: self._launch(what, {}, recording, timeout_s))
        if not trials.references and trials.check and run.outcome.status > 0:
            # The check says whether that is a failure.
            trials.exit_status = run.outcome.status
        if recording and (run.outcome.exit_status != trials.exit_status or run.complaint):
            return run
        self._require_sound(run)
        trials.references.append(run)
        self.budget.plain_s = run.outcome.seconds
        if carried := trials.carried_state():
            raise _takes_up(carried)
        return run

    def _require_sound(self, run: Run) -> None:
        if run.outcome.timed_out:
            raise HwsweepError("A run of the program as it is took too long for the budget.")
        if run.outcome.exit_status != self.trials.exit_status:
            said = f" It said: {run.last_words}" * bool(run.last_words)
            is_allowed = run.outcome.status > 0 and not self.trials.check
            fix = (
                " If that is how it ends normally, give --check to judge its results." * is_allowed
            )
            raise HwsweepError(
                f"As it is, the program {run.outcome}, so it was not tuned.{fix}{said}"
            )
        if run.complaint:
            raise HwsweepError(f"With the program as it is, {run.complaint}.")

    def attempt(
        self, candidate: Candidate, timeout_s: float, experiment: Epochs | None = None
    ) -> Result:
        """A run of the search. An experiment has arms in place of the candidate's steering."""
        seen, steering = self.baseline.recorded, dict(candidate.steering)
        epochs, what = experiment or Epochs(first_calls=seen.first_calls), str(candidate)
        recording = self._recording(epochs, steering) if seen.regions else None
        regions = len({place for arm in (steering, *epochs.arms) for place in arm})
        if experiment:
            what = f"{len(epochs.arms)} sets of settings in turn, for {regions} region(s)"
        variables = candidate.settings.variables
        result = self.step(
            (candidate, experiment),
            lambda: self._judged(self._fresh(what, variables, recording, timeout_s), variables),
        )
        self.tried.append(
            Trial(
                environment=variables,
                regions=regions,
                arms=len(epochs.arms) or 1,
                seconds=result.seconds,
                cut_short=result.is_cut_short,
                fault=result.fault,
            )
        )
        return result

    def counted(self, node: Node, events: tuple[str, ...]) -> Recorded:
        """Waiting threads are counted, so they wait as they did in training."""
        recording = Recording(node, None, events, markers=False)
        variables, limit_s = {"OMP_WAIT_POLICY": WAIT_POLICY}, self.patience_s
        return self.step(
            events,
            lambda: self._judged(self._fresh("for counters", variables, recording, limit_s), {}),
        ).recorded

    def plain(self, what: str) -> Run:
        run = self._fresh(what, {}, None, None)
        self._require_sound(run)
        return run

    def launched(self, what: str, launcher: Path) -> Run:
        return self._fresh(what, {}, None, self.patience_s, launcher)

    def _fresh(
        self,
        what: str,
        variables: Mapping[str, str],
        recording: Recording | None,
        timeout_s: float | None,
        launcher: Path | None = None,
    ) -> Run:
        """A run that was cut short may have left a checkpoint, which makes the next look fast."""
        run = self._launch(what, variables, recording, timeout_s, launcher)
        if _taken_up(run):
            self._require_sound(self._launch("as it is, to use up a checkpoint", {}, None, None))
            run = self._launch(what, variables, recording, timeout_s, launcher)
        if carried := _taken_up(run):
            raise _takes_up(carried)
        return run

    def final_fault(self, run: Run, plain: Run, candidate: Candidate) -> str | None:
        if self._fault(run, variables := candidate.settings.variables):
            # The plain run beside it may show that what differs is not stable after all.
            self.trials.references.append(plain)
        if fault := self._fault(run, variables):
            self.trials.tainted |= run.files.written.keys()
        return fault

    def _fault(self, run: Run, variables: Mapping[str, str]) -> str | None:
        trials = self.trials
        compare = trials.sure_difference if self.doubt and not trials.check else trials.difference
        return compare(run, Plan((), variables))

    def _judged(self, run: Run, variables: Mapping[str, str]) -> Result:
        result = Result(run.outcome.seconds, run.recorded, run.outcome.timed_out)
        if not result.is_cut_short:
            result = replace(result, fault=self._fault(run, variables))
        if not result.is_sound:
            self.trials.tainted |= run.files.written.keys()
        return result


def _inputs(run: Run) -> dict[Path, str | None]:
    modules = {seen.path for seen in run.recorded.regions.values()}
    return {path: fingerprint(path) for path in run.files.read | modules}


def _taken_up(run: Run) -> list[Path]:
    return sorted(run.files.read.intersection(run.files.changed))


def _takes_up(files: list[Path]) -> HwsweepError:
    return HwsweepError(
        f"Each run takes up {some_files(files)} from the run before, so no two do the same work. "
        "Tune a script that starts the program from the same files each time."
    )
