"""What the missing measurements of GPU kernels cost: each step's count times its seconds."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState
from hwsweep.store.coverage import repetitions_in
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.config import Config
from hwsweep.study.grid import TIME_ONLY, Shard
from hwsweep.study.hardware import Device
from hwsweep.sweeps.estimate import FOOTER_BYTES, Estimate
from hwsweep.sweeps.kernels.rates import (
    COUNTING,
    OVERHEADS,
    Steps,
    execution_seconds,
    rough_seconds,
    speeds_of,
)
from hwsweep.sweeps.kernels.samples import KernelPilot, counter_passes, sample_key
from hwsweep.sweeps.pilot_record import PilotRecord

_ROW_BYTES = 10
# Where executions take nearly all of a job, what is left of its seconds is mostly their noise.
_LEAST_FACTOR = 0.05
# A shard's seconds are rough while one of these has not been measured in it.
_TELLING = ("execution", "counting")


def estimate_kernels(
    study: Study, platform: str, states: Sequence[RegionState], shards: Sequence[ShardState]
) -> Estimate:
    shards = [shard for shard in shards if shard.missing]
    if not shards:
        return Estimate({}, 0, [])
    events = max(len(each.grid.untimed.events) if each.grid.untimed else 0 for each in shards)
    prices, seconds, rough = _Prices(study, platform, states, events), {}, set()
    for each in shards:
        work = missing_steps(study.config, each)
        seconds[each.shard] = work.total(prices.of(each.shard))
        if any(getattr(work, n) and not prices.has(each.shard, n) for n in _TELLING):
            rough.add(each.shard.region)
    values = sum(
        e.grid.untimed_executions * len(e.grid.untimed.events) for e in shards if e.grid.untimed
    )
    disk = _ROW_BYTES * sum(e.missing for e in shards) + 8 * values + len(shards) * FOOTER_BYTES
    return Estimate(seconds, disk, sorted(rough))


def missing_steps(config: Config, state: ShardState) -> Steps:
    grid, coverage = state.grid, state.held.coverage
    untouched = grid.unchosen if coverage.tried else grid.settings
    timed = Counter({(1 << grid.repetitions) - 1: untouched})
    counted = untouched * grid.untimed_repetitions * bool(grid.untimed)
    for _, group, wanted in coverage.missing(grid) if coverage.tried else ():
        if group.is_untimed:
            counted += wanted.bit_count()
        else:
            timed[wanted] += 1
    return _steps(config, +timed, counted)


def _stored_steps(config: Config, state: ShardState) -> Steps:
    coverage, timed, counted = state.held.coverage, Counter[int](), 0
    for configuration in coverage.tried:
        held = coverage.measured.get(configuration, {})
        # One that failed was built and checked once.
        timed[held.get(TIME_ONLY.name, 1)] += 1
        counted += sum(mask.bit_count() for name, mask in held.items() if name != TIME_ONLY.name)
    return _steps(config, timed, counted)._replace(job=len(state.held.sittings))


def _steps(config: Config, timed: Counter[int], counted: int) -> Steps:
    """`timed` has the number of configurations for each set of repetitions."""
    rounds = {mask: len({at % config.rounds for at in repetitions_in(mask)}) for mask in timed}
    visits = sum(rounds[mask] * count for mask, count in timed.items())
    repetitions = sum(mask.bit_count() * count for mask, count in timed.items())
    return Steps(
        job=1,
        worker=max(rounds.values(), default=0),
        first_visit=timed.total(),
        later_visit=visits - timed.total(),
        # Each first visit has one more, for the check.
        execution=repetitions + visits * config.warmup + timed.total(),
        profiler=bool(counted),
        counting=counted,
    )


class _Prices:
    """A step's seconds in a shard: from its stored rows, or else from a pilot, or else the rough
    figure, corrected by as much as that was off where the step was measured."""

    def __init__(
        self, study: Study, platform: str, states: Sequence[RegionState], events: int
    ) -> None:
        self._study, self._events = study, events
        pilot = PilotRecord(study, platform, KernelPilot).content
        devices = [*(s.pin.identity.hardware for s in states if s.pin), pilot.hardware]
        self._speeds = speeds_of(next((d for d in devices if isinstance(d, Device)), None))
        self._measured: dict[Shard, dict[str, float]] = {}
        samples = pilot.samples
        for shard in study.shards(platform) if samples else ():
            timing, counting = (samples.get(sample_key(study, shard, c), {}) for c in (False, True))
            self._measured[shard] = timing | counting
        for state in states:
            for each in state.shards:
                if state.pin and each.held.coverage.seconds:
                    self._learn(each, state.pin)
        self._errors = {name: self._errors_of(name) for name in Steps._fields}

    def has(self, shard: Shard, step: str) -> bool:
        return step in self._measured.get(shard, ())

    def of(self, shard: Shard) -> Steps:
        own = self._measured.get(shard, {})
        guess = self._rough(shard).execution * self._correction(shard, "execution")
        rough = self._rough(shard, own.get("execution", guess))._asdict()
        corrected = {n: rough[n] * self._correction(shard, n) for n in (*OVERHEADS, *COUNTING)}
        return Steps(**rough | corrected | own)

    def _rough(self, shard: Shard, execution: float | None = None, events: int = 0) -> Steps:
        kernel, speeds = self._study.kernel(shard.platform, shard.region), self._speeds
        execution = execution or execution_seconds(kernel, shard.size, speeds)
        platform, events = self._study.config.gpu(shard.platform), events or self._events
        return rough_seconds(platform, kernel, shard.size, speeds, events, execution)

    def _errors_of(self, step: str) -> dict[Shard, float]:
        """The measured seconds over the rough ones."""
        errors = {}
        for shard, own in self._measured.items():
            if step in own:
                rough = self._rough(shard, None if step == "execution" else own.get("execution"))
                errors[shard] = own[step] / getattr(rough, step)
        return errors

    def _correction(self, shard: Shard, step: str) -> float:
        """The error at the kernel's nearest size, or else the median one."""
        errors = self._errors[step]
        if not (sizes := [each for each in errors if each.region == shard.region]):
            return median(errors.values()) if errors else 1
        bytes_at = self._study.kernel(shard.platform, shard.region).working_set_bytes
        own = bytes_at(shard.size)
        return errors[min(sizes, key=lambda each: abs(math.log(bytes_at(each.size) / own)))]

    def _learn(self, state: ShardState, pin: ActiveIdentity) -> None:
        """What the executions and the counter passes leave of the jobs' seconds is overhead."""
        shard, done = state.shard, _stored_steps(self._study.config, state)
        own = self._measured.setdefault(shard, {})
        own["execution"] = fmean(state.held.coverage.seconds.values())
        prices = self._rough(shard, own["execution"])._replace(**own)
        left = sum(each.seconds for each in state.held.sittings) - done.execution * prices.execution
        unknown: tuple[str, ...] = OVERHEADS
        if passes := counter_passes(self._study, shard, pin):
            left -= sum(seconds for seconds, _ in passes.values())
            if same := passes.get(sample_key(self._study, shard, counting=True)):
                counted = Steps(profiler=1, counting=same[1])
                own |= _scaled(prices, COUNTING, same[0] / counted.total(prices))
        elif done.counting:
            # In a store from elsewhere, the two share the seconds as their prices suggest.
            stored = self._rough(shard, own["execution"], len(pin.counters))
            prices = prices._replace(counting=own.get("counting", stored.counting))
            unknown += COUNTING
        found = _scaled(prices, unknown, left / done.total(prices, unknown))
        held = set[str]().union(*state.held.coverage.measured.values())
        is_wanted = len(pin.counters) == self._events and any(g.name in held for g in pin.groups)
        own |= {n: seconds for n, seconds in found.items() if is_wanted or n not in COUNTING}


def _scaled(prices: Steps, steps: Iterable[str], factor: float) -> dict[str, float]:
    return {name: getattr(prices, name) * max(factor, _LEAST_FACTOR) for name in steps}
