"""Runs in which regions go through several settings, and what all runs show of each setting."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from hwsweep.advice.tuning.estimates import Floats, Work, per_call
from hwsweep.measure.preload.epochs import MAX_EPOCHS, Epochs
from hwsweep.measure.preload.recording import Recorded
from hwsweep.measure.preload.steering import Arm, Place, Steering

UNSTEERED = Steering()
# A stratum with less of all regions' time is not worth another run.
_WORTH_A_RUN = 0.03


class Samples:
    """Each region's epochs under each setting. Unsteered, it has its team of the `base` run."""

    def __init__(self, as_it_is: Recorded, base: Recorded, whole_runs: Sequence[Recorded]) -> None:
        """`whole_runs` differ from `base` in their thread count."""
        self._first_calls, runs = as_it_is.first_calls, (base, *whole_runs)
        self.work = {
            place: Work(timeline, [run.timelines[place] for run in runs if place in run.timelines])
            for place, timeline in as_it_is.timelines.items()
            if timeline.seconds.any()
        }
        self.total_s = sum(float(work.weights.sum()) for work in self.work.values())
        regions = as_it_is.regions | base.regions
        self.threads = {place: regions[place].threads for place in self.work}
        self._whole: dict[tuple[Place, Steering], list[Floats]] = defaultdict(list)
        self._mixed: dict[tuple[Place, Steering], list[Floats]] = defaultdict(list)
        for run in runs:
            for place in self.work.keys() & run.timelines.keys():
                threads = run.regions[place].threads
                to = UNSTEERED if threads == self.threads[place] else Steering(threads)
                self._whole[place, to].append(per_call(run.timelines[place]))

    def add(self, experiment: Epochs, recorded: Recorded) -> None:
        for place in self.work:
            for number, arm in enumerate(experiment.arms):
                sample = _under(number, place, experiment, recorded)
                self._mixed[place, arm.get(place, UNSTEERED)] += sample

    def _ratios(self, place: Place, to: Steering) -> Floats:
        """Times from within one run come first, since the machine's speed drifts between runs."""
        mixed, whole = (self.work[place].ratios(s[place, to]) for s in (self._mixed, self._whole))
        return np.where(np.isnan(mixed), whole, mixed)

    def speedup(self, place: Place, to: Steering) -> float | None:
        """Over the region unsteered. None if nothing shows it."""
        work, now = self.work[place], self._ratios(place, UNSTEERED)
        fewer = self.threads[place] / (to.threads or self.threads[place] or 1)
        now_s = work.total(now, np.ones(len(now)))
        then_s = work.total(self._ratios(place, to), np.nan_to_num(now, nan=1) * fewer)
        return now_s / then_s if now_s and then_s else None

    def saved_s(self, place: Place, to: Steering) -> float:
        now = np.nan_to_num(self._ratios(place, UNSTEERED), nan=1)
        return float(now @ self.work[place].weights) * (1 - 1 / (self.speedup(place, to) or 1))

    def has_gaps(self, arms: Sequence[Arm]) -> bool:
        """Whether calls that matter have yet to meet a setting, as when they are few."""
        return any(
            self.work[place].weights[np.isnan(self._ratios(place, to))].sum()
            > _WORTH_A_RUN * self.total_s
            for arm in arms
            for place, to in arm.items()
        )

    def experiment(self, arms: Sequence[Arm], is_fresh: bool = False) -> Epochs:
        """Deals the epochs out so that each stratum of each region meets all its settings alike.

        The first arms come first where epochs are few. A `fresh` one balances whole arms instead.
        """
        load: dict[int, list[tuple[Place, int, float]]] = defaultdict(list)
        for place, work in self.work.items():
            for epoch, stratum in zip(work.epochs.tolist(), work.strata.tolist(), strict=True):
                load[epoch].append((place, stratum, work.seconds[epoch]))

        def cell(place: Place, stratum: int, number: int) -> tuple[Place, int, object]:
            return place, stratum, number if is_fresh else arms[number].get(place, UNSTEERED)

        met: Counter[tuple[Place, int, object]] = Counter()
        for place, to in {(p, arm.get(p, UNSTEERED)) for arm in arms for p in self.work}:
            met.update((place, int(s), to) for s in np.flatnonzero(self._ratios(place, to) > 0))
        turns, chance = [0] * len(self._first_calls), Random(len(self._mixed))
        # In order of time, so that the arms are neighbours and meet the machine in the same state.
        for epoch in sorted(load.keys() & range(len(turns))):
            # Ties are broken at random, so that no arm falls in step with a cycle of the program.
            order = chance.sample(range(len(arms)), len(arms)) if any(turns) else range(len(arms))
            turns[epoch] = turn = min(
                order,
                key=lambda n: sum(s * met[cell(p, stratum, n)] for p, stratum, s in load[epoch]),
            )
            met.update(cell(place, stratum, turn) for place, stratum, _ in load[epoch])
        return Epochs(first_calls=self._first_calls, arms=arms, turns=turns)

    def seconds_by_arm(self, experiment: Epochs, recorded: Recorded) -> list[float]:
        """Up to a constant. These hold what the regions' settings do to one another."""
        seconds = np.zeros(len(experiment.arms))
        for place, work in self.work.items():
            samples = (_under(n, place, experiment, recorded) for n in range(len(seconds)))
            ratios = np.array([work.ratios(each) for each in samples])
            is_shared = ~np.isnan(ratios).any(axis=0)
            seconds += ratios[:, is_shared] @ work.weights[is_shared]
            rest = work.weights[~is_shared].sum() / work.weights.sum()
            seconds -= [
                rest * self.saved_s(place, a.get(place, UNSTEERED)) for a in experiment.arms
            ]
        return list(seconds)


def _under(arm: int, place: Place, experiment: Epochs, recorded: Recorded) -> list[Floats]:
    if place not in recorded.timelines:
        return []
    is_its_turn = np.zeros(MAX_EPOCHS, bool)
    is_its_turn[: len(experiment.turns)] = np.equal(experiment.turns, arm)
    return [np.where(is_its_turn, per_call(recorded.timelines[place]), np.nan)]


def distinct(arms: Sequence[Mapping[Place, Steering]]) -> list[Arm]:
    return [dict(each) for each in dict.fromkeys(tuple(sorted(arm.items())) for arm in arms)]
