"""Which settings to try for the whole process, and in which order. Nothing is run here."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

# Fewer threads than a count that was this much slower than more threads cannot win.
CLEARLY_SLOWER = 1.3
# Each variable has to gain this much, so that noise does not add one to the advice.
_PER_VARIABLE = 1.01
# Thread counts closer than this are not worth a run between them.
_FINEST_STEP = 1.15
_VARIABLES = ("OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES", "OMP_WAIT_POLICY", "OMP_SCHEDULE")


class Settings(NamedTuple):
    """None leaves a variable as the user has it."""

    threads: int | None = None
    binding: str | None = None
    places: str | None = None
    wait_policy: str | None = None
    schedule: str | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {name: str(value) for name, value in zip(_VARIABLES, self, strict=True) if value}


AS_IT_IS = Settings()
# Seconds. Those of a run that was cut short are a lower bound, and a faulty run's are infinite.
Times = Mapping[Settings, float]


class Machine(NamedTuple):
    """What one process of the program may use, and how it runs now."""

    cores: int
    cpus: int
    sockets: int
    present_threads: int
    may_bind: bool = True
    is_bound_now: bool = False

    def threads(self, settings: Settings) -> int:
        return settings.threads or self.present_threads

    def team(self, threads: int, binding: str | None = "spread") -> Settings:
        if threads > 1 and binding and self.may_bind:
            # Close and spread are the same once every core has a thread.
            binding = "close" if threads >= self.cores else binding
            return Settings(threads, binding, "cores" if threads <= self.cores else "threads")
        if self.is_bound_now and self.may_bind:
            return Settings(threads, "false")
        return AS_IT_IS if threads == self.present_threads else Settings(threads)


def ranked(times: Times) -> list[Settings]:
    """The best first."""
    return sorted(times, key=lambda each: times[each] * _PER_VARIABLE ** len(each.variables))


def usual_winners(machine: Machine) -> list[Settings]:
    """Compute-bound code wants every core, memory-bound code some on each socket, code that shares
    data one socket, and code with little work in a region few threads or one."""
    cores = machine.cores
    tries = [machine.team(cores), machine.team(max(cores // 2, 1))]
    if machine.sockets > 1:
        tries.append(machine.team(max(cores // machine.sockets, 1), "close"))
    return [*tries, machine.team(machine.cpus), machine.team(max(cores // 6, 1)), machine.team(1)]


def search(
    machine: Machine, first: Sequence[Settings], times: Times, schedules: Sequence[str] = ()
) -> Iterator[Settings]:
    """The caller enters each one's time in `times`, and stops when its budget is spent."""
    return (each for each in _proposals(machine, first, times, schedules) if each not in times)


def _proposals(
    machine: Machine, first: Sequence[Settings], times: Times, schedules: Sequence[str]
) -> Iterator[Settings]:
    for settings in (*first, *usual_winners(machine)):
        if not _has_too_few_threads(settings, machine, times):
            yield settings
    # A poor schedule can hide the gain of more threads, so the best is taken among teams.
    for schedule in schedules:
        if teams := [each for each in ranked(times) if machine.threads(each) > 1]:
            yield teams[0]._replace(schedule=schedule)
    # In turn, since the budget may end at any point.
    for change in ("active", "close", "unbound", "passive", "sockets"):
        yield from _between(machine, times)
        if machine.threads(best := ranked(times)[0]) > 1:
            yield _varied(best, change, machine)


def _varied(best: Settings, change: str, machine: Machine) -> Settings:
    if change in ("active", "passive"):
        return best._replace(wait_policy=change)
    if change == "sockets":
        has_use = machine.sockets > 1 and best.places
        return best._replace(places="sockets") if has_use else best
    other = "spread" if best.binding == "close" else "close"
    team = machine.team(machine.threads(best), None if change == "unbound" else other)
    return team._replace(wait_policy=best.wait_policy, schedule=best.schedule)


def _by_threads(machine: Machine, times: Times) -> dict[int, float]:
    found: dict[int, float] = {}
    for settings, seconds in times.items():
        count = machine.threads(settings)
        found[count] = min(seconds, found.get(count, math.inf))
    return found


def _has_too_few_threads(settings: Settings, machine: Machine, times: Times) -> bool:
    found = _by_threads(machine, times)
    best = min(found, key=found.__getitem__)
    return any(
        machine.threads(settings) < count < best and CLEARLY_SLOWER * found[best] < s < math.inf
        for count, s in found.items()
    )


def _between(machine: Machine, times: Times) -> Iterator[Settings]:
    """Halves the wider gap beside the best thread count, if that is wide enough."""
    best, counts = ranked(times)[0], sorted(_by_threads(machine, times))
    at = counts.index(own := machine.threads(best))
    neighbours = counts[max(at - 1, 0) : at + 2]
    gaps = {n: max(n / own, own / n) for n in neighbours if abs(n - own) > 1}
    if max(gaps.values(), default=0) >= _FINEST_STEP:
        threads = min(round(math.sqrt(own * max(gaps, key=gaps.__getitem__))), machine.cpus)
        team = machine.team(threads, best.binding if best.places else None)
        yield team._replace(wait_policy=best.wait_policy, schedule=best.schedule)
