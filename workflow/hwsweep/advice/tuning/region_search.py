"""The search for regions' own settings: within runs first, and then judged on whole runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

from hwsweep.advice.document import Region
from hwsweep.advice.evidence import bisect
from hwsweep.advice.tuning.arms import (
    best_plan,
    combinations,
    schedule_text,
    single_changes,
    steerable,
)
from hwsweep.advice.tuning.environments import Settings, ranked
from hwsweep.advice.tuning.experiments import Samples, distinct
from hwsweep.advice.tuning.process_search import ProcessSearch
from hwsweep.advice.tuning.runs import Candidate, Result
from hwsweep.measure.preload.recording import Recorded
from hwsweep.measure.preload.steering import Arm, Place, Steering

# A region that is called once meets one setting in a run, and has up to five schedules to try.
_MOST_EXPERIMENTS = 5
# Of the time in regions. A smaller one has no say in the process's thread count.
_LARGE_SHARE = 0.05
# Of the program's time. No final runs could confirm less.
_LEAST_SAVING = 0.01
# What libgomp takes to start one. Regions with these clauses would still start it.
_TEAM_OF_ONE_S, _KEEP_THEIR_TEAM = 0.3e-6, {"libomp", "num_threads"}
# How far the default budget may be stretched: for this search, to tell its finds apart, and to
# find what changes results.
_STRETCH, _STRETCH_FOR_RIVALS, _STRETCH_FOR_RESULTS = 1.2, 1.5, 2
# Three plain runs understate the noise, so rivals count as close within this factor of it.
_CLOSE, _MOST_REPEATS = 1.2, 2


class RegionSearch:
    def __init__(
        self, process: ProcessSearch, regions: Mapping[Place, Region], final_runs: int
    ) -> None:
        self._process, self._runs, self._final_runs = process, process.runs, final_runs
        self._base = self._base_settings(regions)
        by_count = {process.machine.threads(s): s for s in reversed(self._informative)}
        del by_count[process.machine.threads(self._base)]
        self._counts = set(by_count)
        others = [self._recorded(each) for each in by_count.values()]
        self._samples = Samples(self._runs.baseline.recorded, self._recorded(self._base), others)
        self._regions = steerable(regions, self._samples)
        self.results: dict[Candidate, Result] = {}
        # Regions whose settings changed the results: those settings, and how.
        self.offenders: dict[Place, tuple[Steering, str]] = {}
        # The budget ended before regions' settings had a whole run.
        self.ran_out = False

    @property
    def _informative(self) -> list[Settings]:
        """The best first. Even a run that was cut short shows the epochs that it reached."""
        sound, times = self._process.sound, self._process.times
        return [*sound, *(s for s in ranked(times) if s not in sound and times[s] < math.inf)]

    def _recorded(self, settings: Settings) -> Recorded:
        return min(self._process.results[settings], key=lambda each: each.seconds).recorded

    def _base_settings(self, regions: Mapping[Place, Region]) -> Settings:
        """The best with enough threads for every large region, since none can be given more."""
        machine, tried = self._process.machine, self._informative
        total_s, needed = sum(region.seconds or 0 for region in regions.values()), 2
        for place, region in regions.items():
            if (region.seconds or 0) <= _LARGE_SHARE * total_s:
                continue
            seen = {s: each for s in tried if (each := self._recorded(s).regions.get(place))}
            whole = {s: each.seconds for s, each in seen.items() if s in self._process.sound}
            # Under another schedule it may scale better.
            wanted = machine.threads(min(whole, key=whole.__getitem__))
            needed = max(needed, wanted, machine.cores * ("runtime" in (region.has or ())))
        return next((s for s in tried if machine.threads(s) >= needed), tried[0])

    def _has_room(self, later_runs: int, stretch: float = _STRETCH) -> bool:
        seconds = self._process.times[self._base]
        return self._process.has_room(self._final_runs + later_runs, seconds, stretch)

    @property
    def _limit_s(self) -> float:
        """An experiment tries poor settings too."""
        return self._process.limit_s(2 * self._process.times[self._base])

    def run(self) -> Candidate | None:
        """The best that left the results as they are."""
        found = filter(None, [self._mixed(), self._without_teams()])
        return quickest(
            {each: self.results[each].seconds for each in found},
            self._runs.noise,
            lambda each: self._runs.attempt(each, self._limit_s),
            lambda: self._has_room(1, _STRETCH_FOR_RIVALS),
        )

    def _without_teams(self) -> Candidate | None:
        """Where one thread is best, steering still saves libgomp's start of each team of one."""
        best = self._process.sound[0]
        own = {p: r for p, r in self._regions.items() if not _KEEP_THEIR_TEAM & {*(r.has or ())}}
        saved_s = _TEAM_OF_ONE_S * sum(region.calls for region in own.values())
        is_worth_it = saved_s > _LEAST_SAVING * self._process.times[best]
        if self._process.machine.threads(best) > 1 or not (is_worth_it and self._has_room(0)):
            return None
        tried = Candidate(best, tuple((place, Steering(1)) for place in own))
        self.results[tried] = self._runs.attempt(tried, self._limit_s)
        return tried if self.results[tried].is_sound else None

    def _mixed(self) -> Candidate | None:
        arms, samples = single_changes(self._regions, self._samples, self._counts), self._samples
        for number in range(_MOST_EXPERIMENTS * any(arms)):
            if not self._has_room(1) or (number and not samples.has_gaps(arms)):
                self.ran_out = not number
                break
            arms = self._sampled(arms)
        plans = [plan for plan in combinations(arms, samples) if self._saves_enough(plan)]
        self._try_one_schedule(plans)
        if len(plans) > 1 and self._has_room(1):
            experiment = samples.experiment(plans, is_fresh=True)
            result = self._runs.attempt(Candidate(self._base), self._limit_s, experiment)
            seconds = samples.seconds_by_arm(experiment, result.recorded)
            plans = [best_plan(plans, seconds, result.seconds)]
        if not plans or self._is_an_environment(plans[0]):
            return None
        self.ran_out = not self._has_room(0)
        return None if self.ran_out else self._checked(plans[0])

    def _sampled(self, arms: list[Arm]) -> list[Arm]:
        """One experiment. If it breaks off too soon, more of them find the settings to blame."""
        order = {place: number for number, place in enumerate(self._regions)}
        settings = sorted((s for arm in arms for s in arm.items()), key=lambda s: order[s[0]])
        faults: dict[frozenset[tuple[Place, Steering]], str | None] = {}

        def only(some: Sequence[tuple[Place, Steering]]) -> list[Arm]:
            return distinct([dict(arm.items() & some) for arm in arms])

        def fault(some: list[tuple[Place, Steering]]) -> str | None:
            if (key := frozenset(some)) not in faults:
                has_room = not faults or self._has_room(1, _STRETCH_FOR_RESULTS)
                faults[key] = self._experiment(only(some)) if has_room else None
            return faults[key]

        kept, reasons = bisect(settings, fault)
        self.offenders |= {s[0]: (s[1], reasons[id(s)]) for s in settings if id(s) in reasons}
        return only(kept)

    def _experiment(self, arms: list[Arm]) -> str | None:
        """Why it broke off with settings left untried, if it did. Wrong results do not matter."""
        experiment = self._samples.experiment(arms)
        result = self._runs.attempt(Candidate(self._base), self._limit_s, experiment)
        self._samples.add(experiment, result.recorded)
        is_whole = _ended_calls(result) >= _ended_calls(self._runs.baseline)
        return None if is_whole or not self._samples.has_gaps(arms) else _objection(result)

    def _saves_enough(self, plan: Arm) -> bool:
        saved_s = sum(self._samples.saved_s(*each) for each in plan.items())
        return saved_s > _LEAST_SAVING * self._process.times[self._base]

    def _try_one_schedule(self, plans: Sequence[Arm]) -> None:
        """The one that gains most may do for all loops, and then needs only a variable."""
        found = [(place, to) for plan in plans for place, to in plan.items() if to.schedule]
        if found and self._has_room(1):
            _, to = max(found, key=lambda each: self._samples.saved_s(*each))
            self._process.attempt(self._base._replace(schedule=schedule_text(to)))

    def _is_an_environment(self, plan: Arm) -> bool:
        """Whether the best settings for the whole process do the same."""
        (to, *others), best = set(plan.values()), self._process.challenger
        if others or not best:
            return False
        reached = [p for p, r in self._regions.items() if to.threads or "runtime" in (r.has or ())]
        is_same = best.schedule == schedule_text(to) if to.schedule else best.threads == to.threads
        return is_same and plan.keys() >= set(reached)

    def _checked(self, plan: Arm) -> Candidate | None:
        """Without the regions that change the results."""
        places = {id(region): place for place, region in self._regions.items() if place in plan}

        def candidate(regions: Sequence[Region]) -> Candidate:
            own = [places[id(region)] for region in regions]
            return Candidate(self._base, tuple((place, plan[place]) for place in own))

        def difference(regions: list[Region]) -> str | None:
            if (tried := candidate(regions)) not in self.results:
                if self.results and not self._has_room(0, _STRETCH_FOR_RESULTS):
                    return "the results could not be checked within the budget"
                self.results[tried] = self._runs.attempt(tried, self._limit_s)
            return _objection(self.results[tried])

        kept, reasons = bisect([self._regions[place] for place in places.values()], difference)
        self.offenders |= {places[at]: (plan[places[at]], why) for at, why in reasons.items()}
        return candidate(kept) if kept else None


def quickest(
    first_s: Mapping[Candidate, float],
    noise: float,
    attempt: Callable[[Candidate], Result],
    has_room: Callable[[], bool],
) -> Candidate | None:
    """Only one goes into the final runs, so rivals are run again while noise may decide."""
    times = {each: [seconds] for each, seconds in first_s.items()}
    for _ in range(_MOST_REPEATS):
        means = [geometric_mean(each) for each in times.values()]
        if len(means) < 2 or max(means) > _CLOSE * noise * min(means) or not has_room():
            break
        again = {each: attempt(each) for each in times}
        times = {each: [*times[each], run.seconds] for each, run in again.items() if run.is_sound}
    return min(times, key=lambda each: geometric_mean(times[each]), default=None)


def _ended_calls(result: Result) -> float:
    return sum(timeline.calls.sum() for timeline in result.recorded.timelines.values())


def _objection(result: Result) -> str | None:
    return "the program hangs, or is far slower" if result.is_cut_short else result.fault
