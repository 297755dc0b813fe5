"""The final runs, and what they allow to be advised.

The search's own times flatter its winner, so only these count. A round runs every side once, in
an order that rotates, so that drift favours none.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from math import log
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Literal, NamedTuple

from hwsweep.advice.document import Gain
from hwsweep.advice.timing import paired_gain, verdict
from hwsweep.advice.tuning.runs import Candidate, Runs
from hwsweep.advice.tuning.wrappers import mpi_launchers
from hwsweep.measure.conditions import LoadMeter
from hwsweep.study.config import QUIET_CPUS

Side = Literal["as it is", "environment", "regions"]
PLAIN: Side = "as it is"
LEAST_ROUNDS, _MOST_ROUNDS, _MOST_RETAKEN = 3, 50, 3
# A smaller gain is not worth a change.
_WORTH_IT = 1.02
# How far the default budget may be stretched for a gain that is likely and not yet clear.
_STRETCH, _LIKELY = 2, 1.04
Round = dict[Side, float]


class Final(NamedTuple):
    rounds: list[Round]
    # Sides that crashed or changed the results after all, and how.
    faults: dict[Side, str]
    # How many CPUs other programs kept busy, in the worst round.
    other_cpus: float = 0


def gain_of(side: Side, over: Side, rounds: Sequence[Round]) -> Gain | None:
    pairs = [(each[over], each[side]) for each in rounds if side in each and over in each]
    return paired_gain(*zip(*pairs, strict=True)) if len(pairs) >= LEAST_ROUNDS else None


def _leader(sides: Collection[Side], rounds: Sequence[Round]) -> Side:
    """Variables alone are simpler, and hold for other inputs, so regions have to beat them."""
    if len(sides) == 1:
        return next(iter(sides))
    gain = gain_of("regions", "environment", rounds)
    return "regions" if gain and gain.speedup >= _WORTH_IT else "environment"


def _is_clear(gain: Gain | None) -> bool:
    return bool(gain and verdict(gain) == "gain" and gain.speedup >= _WORTH_IT)


def choice(sides: Collection[Side], rounds: Sequence[Round]) -> Side:
    """Of the `sides` besides the program as it is."""
    clear = [side for side in sides if _is_clear(gain_of(side, PLAIN, rounds))]
    return _leader(clear, rounds) if clear else PLAIN


def take_rounds(
    sides: Collection[Side],
    take: Callable[[list[Side]], Final],
    allows: Callable[[int, float, float], bool],
) -> Final:
    """Until the answer is clear, or the budget `allows` no more runs, seconds and stretch."""
    rounds: list[Round] = []
    faults: dict[Side, str] = {}
    running, retaken, other_cpus = list(sides), 0, 0.0
    while running and len(rounds) < _MOST_ROUNDS:
        if len(rounds) >= LEAST_ROUNDS:
            running = _contenders(running, rounds)
            leader = _leader(running, rounds)
            gain = gain_of(leader, PLAIN, rounds)
            assert gain
            if gain.interval[1] < _WORTH_IT or (len(running) == 1 and gain.interval[0] > _WORTH_IT):
                break
            stretch = _STRETCH if gain.speedup > _LIKELY and not _is_clear(gain) else 1
            next_s = sum(geometric_mean(r[side] for r in rounds) for side in (PLAIN, *running))
            if not allows(len(running) + 1, next_s, stretch):
                break
        order = [PLAIN, *running]
        first = len(rounds) % len(order)
        done = take(order[first:] + order[:first])
        faults |= done.faults
        running = [side for side in running if side not in faults]
        due, round_s = max(LEAST_ROUNDS - len(rounds), 1), sum(done.rounds[0].values())
        may_retake = retaken < _MOST_RETAKEN and allows(due * len(order), due * round_s, _STRETCH)
        if done.other_cpus >= QUIET_CPUS and may_retake:
            retaken += 1
        else:
            rounds += done.rounds
            other_cpus = max(other_cpus, done.other_cpus)
    return Final(rounds, faults, other_cpus)


def _contenders(sides: list[Side], rounds: Sequence[Round]) -> list[Side]:
    """The budget does more good in the leader's pairs than on a side that is probably behind."""
    gain = gain_of("regions", "environment", rounds) if len(sides) > 1 else None
    # The distance from a tie, against half of the interval's margin.
    if gain and 2 * abs(log(gain.speedup / _WORTH_IT)) > log(gain.interval[1] / gain.speedup):
        return [_leader(sides, rounds)]
    return sides


def confirm(
    runs: Runs, candidates: Mapping[Side, Candidate], launchers: Mapping[Side, Path]
) -> Final:
    """Each candidate is started by its launcher, as it will be from now on."""
    taken, plain_s = 0, list(runs.plain_times)
    # Its tasks are not our children, and would count as other programs.
    has_srun = "srun" in mpi_launchers(runs.trials.command)

    def measure(order: list[Side]) -> Final:
        done, load = {}, LoadMeter(sorted(os.sched_getaffinity(0)))
        for side in order:
            what = f"final round {taken}, {candidates.get(side, PLAIN)}"
            done[side] = runs.plain(what) if side == PLAIN else runs.launched(what, launchers[side])
        load.update()
        faults: dict[Side, str] = {}
        for side in (each for each in order if each != PLAIN):
            if fault := runs.final_fault(done[side], done[PLAIN], candidates[side]):
                faults[side] = fault
        seconds = {side: run.outcome.seconds for side, run in done.items() if side not in faults}
        return Final([seconds], faults, 0 if has_srun else load.other_cpus)

    def take(order: list[Side]) -> Final:
        nonlocal taken
        taken += 1
        done = runs.step([(side, candidates.get(side)) for side in order], lambda: measure(order))
        # A program that is slow only now and then has most to gain, and needs most rounds.
        plain_s.append(done.rounds[0][PLAIN])
        runs.budget.plain_s = max(runs.budget.plain_s, mean(plain_s))
        return done

    return take_rounds(list(candidates), take, runs.budget.allows)
