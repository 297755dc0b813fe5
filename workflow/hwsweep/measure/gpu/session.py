"""Measuring configurations of one kernel at one size, whichever the back end."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu.bench import Bench
from hwsweep.measure.gpu.events import Floats, combine
from hwsweep.measure.gpu.failures import CountersUnavailable, Ended, KernelFailure
from hwsweep.measure.gpu.passes import CounterPasses
from hwsweep.measure.gpu.process import Worker
from hwsweep.measure.gpu.workers.ktt_causes import why_no_counters
from hwsweep.regions.computations import Computation
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.grid import Values

__all__ = ["CountersUnavailable", "KernelFailure", "Session"]

# Enough to notice steps that change nothing.
_SAMPLED_STEPS = 3


class Session:
    """Starts its worker when needed, and again after a failure that may have left its mark.

    `on_wait` is called about every second while waiting.
    """

    def __init__(
        self,
        platform: GpuPlatform,
        problem: Problem,
        timeout_s: float,
        on_wait: Callable[[], None] = lambda: None,
    ) -> None:
        self._bench = Bench(platform, problem, timeout_s, on_wait)
        # Of a computation, after `time`: the seconds to the device, and from it.
        self.transfer_s: list[float] | None = None
        self._passes = CounterPasses(self._bench, lambda each: self.time(each, 0, 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bench.close()

    def start(self) -> None:
        """Starts a fresh process now, rather than when it is needed."""
        try:
            self._bench.start()
        except BaseException as error:
            self._bench.dismiss()
            self._bench.raise_if_stopped()
            # One that was killed from outside is started again when it is needed.
            if not isinstance(error, Ended):
                raise

    def restart(self) -> None:
        """The next call gets a fresh process."""
        self._bench.dismiss()

    def stop(self) -> None:
        """Safe in a signal handler. The call in progress then raises Interrupted."""
        self._bench.stop()

    def time(
        self, configuration: Values, warmups: int, repetitions: int, check: bool = True
    ) -> Floats:
        """In seconds. Raises KernelFailure."""

        def measure(worker: Worker) -> Floats:
            if check:
                self._bench.check(worker)
            seconds = worker.ask("time", warmups=warmups, repetitions=repetitions)["seconds"]
            if check:
                worker.ask("verify")
            if isinstance(self._bench.problem.kernel, Computation):
                self.transfer_s = worker.ask("transfer")["seconds"]
            return np.array(seconds, float)

        return self._attempt(configuration, measure)

    def count(
        self,
        configurations: Sequence[Values],
        events: Sequence[str],
        repetitions: int,
        proven: bool = False,
    ) -> Iterator[tuple[Values, Floats | KernelFailure]]:
        """Repetitions × events, in base units, NaN where not read. Raises CountersUnavailable.

        Each configuration comes once, though not in order if one fails. `proven` says that an
        earlier job read these counters, so that a failure now is the configuration's."""
        if self._bench.platform.backend == "cuda":
            yield from self._passes.count(configurations, events, repetitions, proven)
            return

        def measure(worker: Worker) -> Floats:
            executions = self._bench.count(worker, events, repetitions)
            return np.array([combine(each.counts, events, each.weights) for each in executions])

        for configuration in configurations:
            try:
                yield configuration, self._attempt(configuration, measure)
            except KernelFailure as failure:
                # KTT throws CUPTI's errors from destructors and callbacks too, which aborts it.
                if cause := why_no_counters(str(failure)):
                    raise CountersUnavailable(cause) from None
                yield configuration, failure

    def counting_cost(
        self, configurations: Sequence[Values], events: Sequence[str]
    ) -> tuple[float, float] | None:
        """The seconds to start the profiler, and to count one execution. None if none was counted.

        Of a long execution only the first steps are counted, and so no counts are returned."""
        bench, began = self._bench, time.monotonic()
        bench.most_steps, bench.count_seconds = _SAMPLED_STEPS, []
        try:
            list(self.count(configurations, events, 1))
        finally:
            bench.most_steps = None
        if not bench.count_seconds:
            return None
        # The first also pays for setting the counters up.
        spent, whole = np.mean(bench.count_seconds[1:] or bench.count_seconds, axis=0)
        return max(0.0, time.monotonic() - began - spent * len(bench.count_seconds)), float(whole)

    def _attempt(self, configuration: Values, measure: Callable[[Worker], Floats]) -> Floats:
        """Tries again wherever the configuration may not be to blame."""
        bench, killed = self._bench, False
        while True:
            try:
                worker = bench.worker or bench.start()
                worker.paused = False
                bench.build(worker, configuration)
                return measure(worker)
            except KernelFailure as failure:
                if failure.harmless:
                    raise
                doubtful = self._is_doubtful(failure)
                bench.dismiss()
                bench.raise_if_stopped()
                if failure.from_outside:
                    if killed:
                        raise HwsweepError(
                            f"The worker was ended from outside twice ({failure}), as happens when "
                            "memory runs out. Free some or use a smaller size, then run again."
                        ) from None
                    killed = True
                elif not doubtful:
                    if failure.status != "wrong_result":
                        # A lost device looks like a failed launch, until it is opened again.
                        self.start()
                    raise
            except BaseException:
                bench.dismiss()
                raise

    def _is_doubtful(self, failure: KernelFailure) -> bool:
        if isinstance(failure, Ended):
            # A stray write by an earlier configuration can bring the process down much later.
            return self._bench.builds > 1
        worker = self._bench.worker
        return failure.status == "timeout" and bool(worker and worker.paused)
