"""The search among settings for the whole process."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

from hwsweep.advice.tuning.environments import AS_IT_IS, Machine, Settings, ranked, search
from hwsweep.advice.tuning.runs import Candidate, Result, Runs

# A try is stopped at this many times the best so far. The slack is for a short run's start.
_CUT_AT, _SLACK_S = 1.5, 0.05
# For a program whose loops cannot be seen. They differ as much as schedules can.
_BLIND_SCHEDULES = ("guided", "static,1", "dynamic,16")
# One run cannot tell rivals this close apart.
_CLOSE, _MOST_REPEATS = 1.1, 4


class ProcessSearch:
    def __init__(self, runs: Runs, machine: Machine) -> None:
        self.runs, self.machine = runs, machine
        self.results: dict[Settings, list[Result]] = {AS_IT_IS: [runs.baseline]}
        self.times = {AS_IT_IS: runs.baseline.seconds}

    @property
    def best_s(self) -> float:
        return min(self.times.values())

    @property
    def sound(self) -> list[Settings]:
        """Those whose runs all ended with the right results, the best first."""
        return [s for s in ranked(self.times) if all(r.is_sound for r in self.results[s])]

    @property
    def challenger(self) -> Settings | None:
        return next((each for each in self.sound if each != AS_IT_IS), None)

    def limit_s(self, best_s: float) -> float:
        return _CUT_AT * best_s * self.runs.noise + _SLACK_S

    def has_room(self, later_runs: int, seconds: float | None = None, stretch: float = 1) -> bool:
        """For a run of these seconds, and others after it."""
        budget = self.runs.budget
        later_s = later_runs * (budget.plain_s + min(self.best_s, budget.plain_s)) / 2
        return budget.allows(1 + later_runs, (seconds or self.best_s) + later_s, stretch)

    def attempt(self, settings: Settings) -> None:
        results = self.results.setdefault(settings, [])
        limit_s = self.runs.patience_s if results else self.limit_s(self.best_s)
        results.append(self.runs.attempt(Candidate(settings), limit_s))
        is_faulty = any(each.fault for each in results)
        self.times[settings] = math.inf if is_faulty else geometric_mean(r.seconds for r in results)

    def explore(self, first: Sequence[Settings], final_runs: int, region_runs: int) -> None:
        """It leaves so many runs for later, but takes two tries before the regions get theirs."""
        is_blind = not (self.runs.baseline.recorded.regions or self.runs.doubt)
        proposals = search(self.machine, first, self.times, _BLIND_SCHEDULES if is_blind else ())
        for number, settings in enumerate(proposals):
            if number and not self.has_room(final_runs + region_runs * (number > 1)):
                return
            self.attempt(settings)

    def settle(self, final_runs: int) -> None:
        """Runs the two best again while they are close, since only one goes on."""
        for _ in range(_MOST_REPEATS):
            rivals = [each for each in self.sound if each != AS_IT_IS][:2]
            is_close = len(rivals) == 2 and self.times[rivals[1]] < _CLOSE * self.times[rivals[0]]
            if not (is_close and self.has_room(final_runs)):
                return
            self.attempt(min(rivals, key=lambda each: len(self.results[each])))
