"""The search of `hwsweep tune` on times that are looked up, for machines larger than this one."""

from hwsweep.advice.tuning.budget import Budget
from hwsweep.advice.tuning.environments import AS_IT_IS
from hwsweep.advice.tuning.process_search import ProcessSearch
from hwsweep.advice.tuning.runs import Result
from hwsweep.advice.tuning.tune import PAIRED_RUNS, REGION_RUNS
from hwsweep.measure.preload.recording import Recorded


class _LookedUpRuns:
    doubt, noise = "nothing is run", 1

    def __init__(self, seconds_of):
        self._seconds_of, plain_s = seconds_of, seconds_of(AS_IT_IS)
        self.budget = Budget(plain_s=plain_s, runs=3, program_s=3 * plain_s)
        self.baseline = Result(plain_s, Recorded())
        self.patience_s = 3 * plain_s

    def attempt(self, candidate, timeout_s):
        seconds = self._seconds_of(candidate.settings)
        self.budget.runs += 1
        self.budget.program_s += min(seconds, timeout_s)
        return Result(min(seconds, timeout_s), Recorded(), seconds > timeout_s)


def replayed(machine, seconds_of, first=()):
    """Within the default budget, less what regions and the final runs would take."""
    search = ProcessSearch(_LookedUpRuns(seconds_of), machine)
    search.explore(first, PAIRED_RUNS, REGION_RUNS)
    return search
