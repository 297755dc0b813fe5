"""CUPTI's counters through KTT, which needs a call repeated once for each pass."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Callable, Sequence  # noqa: UP035 (Python 3.8)

if TYPE_CHECKING:
    from hwsweep.measure.gpu.workers.ktt_calls import Launch
    from hwsweep.measure.gpu.workers.ktt_library import KttError, Library
else:
    from ktt_library import KttError

# By a counter's type. Any other getter raises.
_GETTERS = {
    "Int": "GetValueInt",
    "UnsignedInt": "GetValueUint",
    "Throughput": "GetValueUint",
    "UtilizationLevel": "GetValueUint",
    "Double": "GetValueDouble",
    "Percent": "GetValueDouble",
}
_COUNTS = ("Int", "UnsignedInt")


class _Reading:
    """One call's. Copied at once, since pyktt's objects point into the result."""

    def __init__(self, call: Any) -> None:
        self.nanoseconds = call.GetDuration()
        self.kinds: dict[str, str] = {}
        self.values: dict[str, float] = {}
        for counter in call.GetProfilingData().GetCounters():
            name, kind = counter.GetName(), counter.GetType().name
            if math.isfinite(value := float(getattr(counter, _GETTERS[kind])())):
                self.kinds[name], self.values[name] = kind, value


def as_counts(
    readings: Sequence[_Reading], weights: list[int]
) -> tuple[list[dict[str, float]], list[int]]:
    """Of an execution's calls, each of which stands for so many."""
    # The old names say nothing of how calls combine, and come without cycles to weigh by.
    if len(readings) > 1 and not any("__" in name for name in readings[0].values):
        return [_as_one(list(zip(readings, weights)))], [1]  # noqa: B905 (Python 3.8)
    return [each.values for each in readings], weights


def _as_one(weighted: Sequence[tuple[_Reading, int]]) -> dict[str, float]:
    """Counts are added, and rates are weighted by time."""
    total, combined = sum(each.nanoseconds * weight for each, weight in weighted), {}
    for name, kind in weighted[0][0].kinds.items():
        if all(name in each.values for each, _ in weighted):
            combined[name] = sum(
                each.values[name] * weight * (1 if kind in _COUNTS else each.nanoseconds / total)
                for each, weight in weighted
            )
    return combined


class Counters:
    def __init__(self, ktt: Library) -> None:
        self._ktt = ktt
        self._events: list[str] = []

    def have_old_names(self) -> bool:
        """Whether KTT was built with the legacy CUPTI, which alone takes any name unchecked."""
        self._events = []
        with suppress(KttError):
            self._ktt.call("SetProfilingCounters", ["no such counter"])
            return bool(self._ktt.is_cuda)
        return False

    def read(
        self,
        kernel: Any,
        calls: Sequence[Launch],
        counted: int,
        events: Sequence[str],
        restore: Callable[[], None],
    ) -> _Reading:
        """One of the calls, since CUPTI profiles one at a time. Each pass makes them all, after
        `restore`. KTT leaves out the events that the GPU lacks."""
        if list(events) != self._events:
            # Slow, since KTT lists every metric for it.
            self._ktt.call("SetProfilingCounters", list(events))
            self._events = list(events)

        def launch(device: Any) -> None:
            for at, call in enumerate(calls):
                run = device.RunKernelWithProfiling if at == counted else device.RunKernel
                run(*call.prepared(device))

        self._ktt.call("SetProfiledDefinitions", kernel, [calls[counted].definition])
        while True:
            restore()
            result = self._ktt.run(kernel, launch)
            if not result.HasRemainingProfilingRuns():
                return _Reading(result.GetResults()[counted])
