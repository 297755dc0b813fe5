"""What can go wrong with a kernel. A fault that is not the configuration's is a HwsweepError."""

from hwsweep.errors import HwsweepError

# How the cause starts where a configuration is beyond the device's limits.
REFUSED = "the device refused the launch"


class KernelFailure(Exception):
    """One configuration failed. This becomes a row, and the sweep goes on."""

    def __init__(
        self, status: str, detail: str, *, harmless: bool = False, from_outside: bool = False
    ) -> None:
        super().__init__(detail)
        self.status = status
        # Nothing ran, so the worker can go on.
        self.harmless = harmless
        self.from_outside = from_outside


class Ended(KernelFailure):
    """The worker died."""


class CountersUnavailable(HwsweepError):
    """Times can be measured all the same."""


class EventsRefused(CountersUnavailable):
    """The profiler would count without these."""

    def __init__(self, events: list[str], said: str) -> None:
        super().__init__(
            f"Nsight Compute cannot read {', '.join(events)} here. Take them out of `events:`. "
            f"It said: {said[:300]}"
        )
        self.events = events
