"""Counter passes under Nsight Compute, with many configurations for each start of it."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from hwsweep.errors import HwsweepError, Interrupted, StorageError
from hwsweep.measure.gpu import ncu
from hwsweep.measure.gpu.bench import Bench
from hwsweep.measure.gpu.events import REFERENCE, Floats, combine
from hwsweep.measure.gpu.failures import CountersUnavailable, EventsRefused, KernelFailure
from hwsweep.measure.gpu.obstacles import obstacle
from hwsweep.study.grid import Values

# The profiler prints only when it ends, so these bound what a stopped job loses.
_BATCH, _BATCH_S = 64, 120
# After this many in a row that fail only when profiled, it is the profiler that is broken.
_MOST_UNEXPLAINED = 3


@dataclass
class _Batch:
    """What one start of the profiler gave."""

    settled: dict[Values, Floats | KernelFailure] = field(default_factory=dict)
    # By configuration and execution, what the profiler should report: each call's function, and
    # for how many calls it stands.
    launched: dict[Values, list[list[tuple[str, int]]]] = field(default_factory=dict)
    ended_at: Values | None = None
    said: str = ""


class CounterPasses:
    """`run_plainly` executes a configuration without the profiler, and raises its failure."""

    def __init__(self, bench: Bench, run_plainly: Callable[[Values], object]) -> None:
        self._bench, self._run_plainly = bench, run_plainly
        self._ncu: ncu.Ncu | None = None
        self._has_worked = False

    def count(
        self,
        configurations: Sequence[Values],
        events: Sequence[str],
        repetitions: int,
        proven: bool,
    ) -> Iterator[tuple[Values, Floats | KernelFailure]]:
        self._has_worked |= proven
        waiting, alone = list(dict.fromkeys(configurations)), list[Values]()
        unexplained: dict[Values, KernelFailure] = {}
        while (waiting or alone) and len(unexplained) < _MOST_UNEXPLAINED:
            given = [alone.pop(0)] if alone else waiting[:_BATCH]
            batch = self._profile(given, events, repetitions)
            if any(isinstance(each, np.ndarray) for each in batch.settled.values()):
                self._has_worked = True
                batch.settled |= unexplained
                unexplained = {}
            # Those before one that ended the profiler have lost their counts through no fault.
            suspects = batch.launched if batch.ended_at is None else [batch.ended_at]
            suspects = [each for each in suspects if each not in batch.settled]
            waiting = [each for each in waiting if not (each in batch.settled or each in suspects)]
            if suspects and len(given) == 1:
                try:
                    self._run_plainly(given[0])
                    detail = f"it runs, but not under Nsight Compute: {batch.said[:300]}"
                    unexplained[given[0]] = KernelFailure("run_failed", detail)
                except KernelFailure as failure:
                    batch.settled[given[0]] = failure
            else:
                alone += suspects
            yield from batch.settled.items()
        # Few that fail where others were counted are to blame themselves.
        if unexplained and (not self._has_worked or waiting or alone):
            cause = str(next(iter(unexplained.values()))).rstrip(".")
            raise CountersUnavailable(
                f"Nsight Compute gave no counts for a kernel: {cause}. "
                "Try `events: short`, a smaller size or another version of it."
            )
        yield from unexplained.items()

    def _profile(self, given: Sequence[Values], events: Sequence[str], repetitions: int) -> _Batch:
        self._ncu = self._ncu or ncu.Ncu.find()
        bench, batch, path = self._bench, _Batch(), self._bench.scratch / "ncu.csv"
        asked = list(dict.fromkeys([REFERENCE, *events]))
        path.unlink(missing_ok=True)
        fault, output = None, ""
        try:
            self._launch(batch, given, self._ncu.launcher(asked, path), asked, repetitions)
        except (Interrupted, StorageError):
            raise
        except HwsweepError as error:
            fault = error
            self._let_it_print()
        finally:
            output = bench.worker.output() if bench.worker else ""
            bench.dismiss()
        bench.raise_if_stopped()
        log = path.read_text(errors="replace") if path.exists() else ""
        # Its first errors, such as one about an option, come before it opens its log.
        said = " ".join(filter(None, map(ncu.errors, (log, output))))
        if message := obstacle(said):
            raise CountersUnavailable(message)
        if refused := ncu.refused_events(said, asked):
            raise EventsRefused(refused, said)
        if fault:
            # If the device is at fault, this says so.
            bench.start()
            raise CountersUnavailable(f"Under Nsight Compute: {fault} {said[:300]}".strip())
        batch.said = said or batch.said or "it printed no counts"
        _match(batch, ncu.launches(log), events)
        return batch

    def _launch(
        self,
        batch: _Batch,
        given: Sequence[Values],
        launcher: Sequence[str],
        events: Sequence[str],
        repetitions: int,
    ) -> None:
        configuration = given[0]
        try:
            worker, began = self._bench.start(launcher), time.monotonic()
            for configuration in given:
                try:
                    # The very source that was timed, so that CuPy finds it built.
                    functions = self._bench.build(worker, configuration)
                except KernelFailure as failure:
                    if not failure.harmless:
                        raise
                    batch.settled[configuration] = failure
                    continue
                executions = self._bench.count(worker, events, repetitions)
                worker.ask("verify")
                batch.launched[configuration] = [
                    list(zip(functions, each.weights, strict=False)) for each in executions
                ]
                if time.monotonic() - began > _BATCH_S:
                    break
        except KernelFailure as failure:
            batch.ended_at, batch.said = configuration, str(failure)
            if failure.status == "timeout":
                return
        self._let_it_print()

    def _let_it_print(self) -> None:
        with suppress(KernelFailure):
            if self._bench.worker:
                self._bench.worker.finish()


def _match(batch: _Batch, launches: list[ncu.Launch], events: Sequence[str]) -> None:
    """Rows come in the order of the launches. Unless all are there, none can be attributed."""
    due = [name for own in batch.launched.values() for calls in own for name, _ in calls]
    if batch.ended_at is not None or [name for name, _ in launches] != due:
        return
    rows = (counts for _, counts in launches)
    for configuration, own in batch.launched.items():
        executions = [(list(itertools.islice(rows, len(c))), [n for _, n in c]) for c in own]
        # A pass that lost its counters reads 0 throughout, and that is not a count.
        if all(row.get(REFERENCE, 0) > 0 for counts, _ in executions for row in counts):
            combined = [combine(counts, events, weights) for counts, weights in executions]
            batch.settled[configuration] = np.array(combined)
