"""Which settings are worth trying for each region, and which sets of them for the program."""

from collections.abc import Collection, Mapping, Sequence

from hwsweep.advice.document import Region
from hwsweep.advice.tuning.environments import CLEARLY_SLOWER
from hwsweep.advice.tuning.experiments import UNSTEERED, Samples, distinct
from hwsweep.measure.preload.steering import Arm, Place, Steering

# The settings reach the program in one variable, which holds 128 KiB.
_MOST_REGIONS = 200
# The smallest regions, up to this share together, could gain little and still change the results.
_NEGLIGIBLE = 0.02
# Handing out a chunk takes up to 0.1 µs, so one should hold this much work.
_CHUNK_S = 4e-6
_CHUNKS_PER_THREAD = 8
# Starting a team is nothing beside such a call, so only whole runs can suggest fewer threads.
_LONG_CALL_S = 2e-3
# Such a call may be mostly its team's start, whatever a noisy whole run seemed to show.
_SHORT_CALL_S = 30e-6
# A smaller gain in a region is not worth a setting of its own.
_WORTH_IT = 1.05
# Of a region alone. Its neighbours may lose what it gains, or gain if they follow it to one thread.
_LEAST_SPEEDUPS = (_WORTH_IT, 1.5, 0.9, 0.75)
# Of a run's time. One experiment cannot rank plans that are closer.
_TIE = 0.03


def steerable(regions: Mapping[Place, Region], samples: Samples) -> dict[Place, Region]:
    """The dearest come first, there and here."""
    found, left_s = {}, sum(region.seconds or 0 for region in regions.values())
    least_s = _NEGLIGIBLE * left_s
    for place, region in regions.items():
        is_alone = "side_by_side" not in (region.has or ())
        if is_alone and samples.threads.get(place, 0) > 1 and left_s > least_s:
            found[place] = region
        left_s -= region.seconds or 0
    return dict(list(found.items())[:_MOST_REGIONS])


def _schedules(region: Region, threads: int) -> list[Steering]:
    """The likeliest first. One that the region has now is left out."""
    if "runtime" not in (region.has or ()):
        return []
    iterations = max(region.iterations / region.calls, 1)
    iteration_s = (region.seconds or 0) * (region.threads or 1) / max(region.iterations, 1)
    coarse = _power_of_two(iterations / threads / _CHUNKS_PER_THREAD)
    fine = min(_power_of_two(_CHUNK_S / max(iteration_s, 1e-10)), coarse)
    kinds = [("dynamic", fine), ("static", 0), ("guided", fine), ("static", fine)]
    settings = [Steering(0, None, *each) for each in (*kinds, ("dynamic", coarse))]
    return [each for each in dict.fromkeys(settings) if schedule_text(each) != region.schedule]


def schedule_text(to: Steering) -> str:
    return f"{to.schedule},{to.chunk}" if to.chunk else str(to.schedule)


def _power_of_two(at_most: float) -> int:
    return 1 << min(max(int(at_most), 1).bit_length() - 1, 30)


def _may_want(place: Place, threads: int, samples: Samples, counts: Collection[int]) -> bool:
    """`counts` are those of the whole runs. A region that scales would only slow the experiment."""
    if (call_s := samples.work[place].mean_call_s) < _SHORT_CALL_S:
        return True
    known = {n: samples.speedup(place, Steering(n)) for n in counts if n < samples.threads[place]}
    if any(n >= threads and each and each * CLEARLY_SLOWER < 1 for n, each in known.items()):
        return False
    return call_s < _LONG_CALL_S or any(n <= threads and each for n, each in known.items())


def single_changes(
    regions: Mapping[Place, Region], samples: Samples, counts: Collection[int]
) -> list[Arm]:
    """An arm gives all its regions one team size, since a change of size is dear in itself."""
    schedules = {place: _schedules(r, samples.threads[place]) for place, r in regions.items()}
    arms = [
        {place: each[number] for place, each in schedules.items() if number < len(each)}
        for number in range(max(map(len, schedules.values()), default=0))
    ]
    most = max((samples.threads[place] for place in regions), default=1)
    halves = {most >> n for n in range(most.bit_length())}
    for threads in sorted(n for n in halves | {*counts} if n < most):
        arms.append(
            {
                place: Steering(threads)
                for place, region in regions.items()
                # Such data is one for each thread, and a smaller team would miss some.
                if "threadprivate" not in (region.has or ())
                and threads < samples.threads[place]
                and _may_want(place, threads, samples, counts)
            }
        )
    return distinct([*filter(None, arms), {}])


def combinations(arms: Sequence[Arm], samples: Samples) -> list[Arm]:
    """The regions' best settings together, from the boldest to the most careful."""
    speedups: dict[Place, dict[Steering, float]] = {}
    for place, to in {each for arm in arms for each in arm.items()}:
        speedups.setdefault(place, {})[to] = samples.speedup(place, to) or 0

    def best(place: Place, least: float, any_team: bool) -> Steering:
        found = speedups[place]
        schedules = {to: each for to, each in found.items() if to.schedule and each >= _WORTH_IT}
        to_beat = least * max(schedules.values(), default=1)
        teams = {
            to: each
            for to, each in found.items()
            if (to.threads == 1 or (to.threads and any_team)) and each >= to_beat
        }
        return max(sorted(teams or schedules), key=found.__getitem__, default=UNSTEERED)

    # libgomp ends and starts threads between teams of different sizes, unless one is of size 1.
    choices = [(_WORTH_IT, True), *((least, False) for least in _LEAST_SPEEDUPS)]
    plans = [{place: best(place, *choice) for place in speedups} for choice in choices]
    plans = [{place: to for place, to in plan.items() if to != UNSTEERED} for plan in plans]
    return distinct([*filter(None, plans)]) if plans[0] else []


def best_plan(plans: Sequence[Arm], seconds: Sequence[float], run_s: float) -> Arm:
    """A tie goes to the plan with most regions on one thread.

    It loses least when threads take longer to meet, as they do once they land on distant cores.
    """
    tied = [n for n, each in enumerate(seconds) if each <= min(seconds) + _TIE * run_s]
    alone = [sum(to.threads == 1 for to in plan.values()) for plan in plans]
    return plans[min(tied, key=lambda n: (-alone[n], seconds[n]))]
