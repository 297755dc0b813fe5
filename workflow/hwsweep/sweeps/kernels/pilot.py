"""A few configurations of each kernel and size, to estimate a GPU's sweep. It saves as it goes."""

import logging
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import fmean

from hwsweep.errors import Interrupted
from hwsweep.measure.gpu.session import CountersUnavailable, KernelFailure, Session
from hwsweep.measure.gpu.workers.serving import seconds_of
from hwsweep.project.study import Study
from hwsweep.project.survey import pending_shards, survey
from hwsweep.regions.problems import Problem
from hwsweep.study.grid import Shard, Values
from hwsweep.sweeps.kernels.placement_choice import best_untried
from hwsweep.sweeps.kernels.probe import probed
from hwsweep.sweeps.kernels.samples import KernelPilot, Sample, sample_key
from hwsweep.sweeps.pilot_record import PilotRecord

log = logging.getLogger(__name__)
_TIMED, _COUNTED = 4, 2
# After these, no further configuration of a shard is begun, and no further shard.
_ENOUGH_S, _PILOT_S = 30.0, 20 * 60.0
# A shard is stopped wherever it is.
_MOST_SHARD_S = 5 * 60.0


def sample_kernels(study: Study, name: str) -> None:
    deadline = time.monotonic() + _PILOT_S
    probe = probed(study, name, study.config.gpu(name).counters != "none")
    events, record = (
        () if probe.no_counters else probe.events,
        PilotRecord(study, name, KernelPilot),
    )
    # An earlier pilot's samples stand until this one replaces them.
    if record.content.hardware != probe.device:
        record.content = KernelPilot(hardware=probe.device)
    if not record.is_unfinished:
        record.content.done = []
    shards = [
        shard
        for shard in pending_shards(study, name, survey(study, name))
        if sample_key(study, shard, counting=bool(events)) not in record.content.done
    ]
    # Small ones first, so that a pilot that is cut short has seen every kernel.
    shards.sort(key=lambda each: study.kernel(name, each.region).working_set_bytes(each.size))
    for at, shard in enumerate(shards):
        if at and time.monotonic() > deadline:
            log.warning(
                "%s: the pilot's time is up, and %d shard(s) keep their rough estimate. Another "
                "`hwsweep plan --pilot` goes on with them.",
                name,
                len(shards) - at,
            )
            # The rule needs its output, and the next pilot the unfinished record.
            record.finish()
            record.save()
            return
        log.info("pilot of %s (%d of %d)", shard, at + 1, len(shards))
        _sample_shard(study, shard, events, record)
    record.finish()


def _sample_shard(
    study: Study, shard: Shard, events: Sequence[str], record: PilotRecord[KernelPilot]
) -> None:
    platform, kernel = study.config.gpu(shard.platform), study.kernel(shard.platform, shard.region)
    timing, counting = (sample_key(study, shard, each) for each in (False, True))
    space, problem = kernel.space(shard.size), Problem(kernel, shard.size)
    chosen = random.Random(study.config.seed).sample(space, min(_TIMED, len(space)))
    if platform.search == "placement":
        # A kernel that cannot be traced should show now, and not in the sweep.
        next(best_untried(study, shard, problem, ()), None)
    deadline = time.monotonic() + _MOST_SHARD_S

    def save(key: str, sample: Sample | None = None) -> None:
        """Without a sample, nothing more of it is to come."""
        if sample is None:
            record.content.done.append(key)
        else:
            record.content.samples[key] = sample
        record.save()

    def stop_if_late() -> None:
        if time.monotonic() > deadline:
            session.stop()

    with Session(platform, problem, study.config.timeout_s, stop_if_late) as session:
        try:
            if timing not in record.content.done:
                for sample in _timings(session, problem, chosen):
                    save(timing, sample)
                save(timing)
            if events and (cost := session.counting_cost(chosen[:_COUNTED], events)):
                save(counting, {"profiler": cost[0], "counting": cost[1]})
        except CountersUnavailable as error:
            log.warning("%s: its counter pass keeps a rough estimate. %s", shard, error)
        except Interrupted:
            if time.monotonic() <= deadline:
                raise
            log.warning("%s: the pilot gives up on it, and keeps what it has timed.", shard)
    save(counting if events else timing)


def _timings(session: Session, problem: Problem, chosen: Sequence[Values]) -> Iterator[Sample]:
    """Two short rounds. Each sample is better than the one before."""
    began = time.monotonic()
    job_s = seconds_of(lambda: problem.expected) + seconds_of(session.start)
    sample, first_round = {"job": job_s}, {}
    for configuration in chosen:
        if visit := _visit(session, configuration, check=True):
            first_round[configuration] = visit
            overheads, executions = zip(*first_round.values(), strict=True)
            sample |= {"first_visit": fmean(overheads), "execution": fmean(executions)}
            yield sample
        if first_round and time.monotonic() - began > _ENOUGH_S:
            break
    if first_round:
        sample["worker"] = seconds_of(session.start)
        fastest = sorted(first_round, key=lambda each: first_round[each][1])[:2]
        if again := [v[0] for each in fastest if (v := _visit(session, each, check=False))]:
            yield sample | {"later_visit": fmean(again)}


def _visit(session: Session, configuration: Values, check: bool) -> tuple[float, float] | None:
    """Its seconds without the executions, and those of one. None if it failed."""
    began = time.monotonic()
    with suppress(KernelFailure):
        (execution_s,) = session.time(configuration, 0, 1, check).tolist()
        return max(0.0, time.monotonic() - began - (1 + check) * execution_s), execution_s
    return None
