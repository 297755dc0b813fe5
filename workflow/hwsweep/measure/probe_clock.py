"""The probe's time budget, and its signs of life."""

import logging
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

# Seconds from the start at which each stage gives up. A stage gets longer the more is lost without
# it: a group or two, then many groups, then counters. All end well within the probe job's limit.
SEARCH_S, FIRST_PACKING_S, SCREENING_S = 60, 240, 600
_REPORT_EVERY_S = 10


class ProbeClock:
    """`most_s` cuts every stage short, for a caller that has less time than that in all."""

    def __init__(
        self, most_s: float = SCREENING_S, now: Callable[[], float] = time.monotonic
    ) -> None:
        self._most_s, self._now = most_s, now
        self._started = self._reported = now()
        self.ran_out = False

    def is_past(self, seconds: float) -> bool:
        past = self._now() - self._started > min(seconds, self._most_s)
        self.ran_out |= past
        return past

    def report(self, progress: str) -> None:
        if (now := self._now()) - self._reported >= _REPORT_EVERY_S:
            self._reported = now
            log.info("Probing counters for %.0f s: %s.", now - self._started, progress)
