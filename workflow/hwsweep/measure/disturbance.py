"""Noticing that something other than the region was timed, and measuring that again."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from statistics import median
from typing import NamedTuple

from hwsweep.measure.conditions import LoadMeter
from hwsweep.store.rows import last_retakes, undisturbed_times
from hwsweep.store.schema import Block
from hwsweep.store.shard import read_measurement
from hwsweep.store.writer import ShardWriter
from hwsweep.study.config import Cleaning
from hwsweep.study.grid import Values

log = logging.getLogger(__name__)
# Before a retake, so that one burst of load does not use up all of them.
PATIENCE_S = 2.0
# Less may be the rounding of the kernel's ticks.
_SUSPICIOUS_CPU_S = 0.03


class LoadWatch:
    """Gives each timed block the other load of its window, which ends with a round or a flush."""

    def __init__(self, meter: LoadMeter, writers: Sequence[ShardWriter], limit: float) -> None:
        self._meter, self._writers, self._limit = meter, writers, limit
        # Of the window in which the block that is being measured may have begun.
        self._carried = 0.0
        for writer in writers:
            writer.before_flush = self._close

    def end_round(self) -> None:
        """Short rounds share a window."""
        if self._meter.seconds >= self._meter.window_s:
            self.end_pass()

    def end_pass(self) -> None:
        self._close()
        self._carried = 0

    def await_quiet(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            self._meter.restart()
            time.sleep(self._meter.window_s)
            self._meter.update()
            if self._meter.other_cpus <= self._limit:
                break
        self._meter.restart()

    def _close(self) -> None:
        meter = self._meter
        if not any(writer.awaiting_load for writer in self._writers):
            return
        meter.update()
        suspicious = max(_SUSPICIOUS_CPU_S, self._limit * meter.seconds)
        if (rest := meter.window_s - meter.seconds) > 0 and meter.other_cpu_s > suspicious:
            # Too short a window to tell.
            time.sleep(rest)
            meter.update()
        load = round(max(meter.other_cpus, 0), 2)
        for writer in self._writers:
            writer.note_load(chain([max(load, self._carried)], repeat(load)), self._limit)
        self._carried = load
        meter.restart()


class SlowRounds:
    """Rejects the rounds of a configuration that took many times as long as its fastest."""

    def __init__(self, writer: ShardWriter, settings: Cleaning) -> None:
        self._writer, self._settings = writer, settings
        # Reading the rows back would be much of a short shard's time, so it waits for a sign.
        self._may_differ = bool(writer.coverage.measured) or not writer.is_alone
        self._extremes: dict[Values, tuple[float, float]] = {}
        writer.on_block = self._note

    def _note(self, block: Block) -> None:
        if block.time_s is not None:
            middle = median(block.time_s.tolist())
            least, most = self._extremes.get(block.configuration, (middle, middle))
            least, most = self._extremes[block.configuration] = (
                min(least, middle),
                max(most, middle),
            )
            self._may_differ |= most > self._settings.max_round_ratio * least

    def reject(self) -> None:
        if not self._may_differ:
            return
        self._writer.flush()
        if not (stored := self._writer.stored()).parts:
            return
        table = last_retakes(read_measurement(stored, lean=True))
        rounds: dict[Values, dict[int, _Round]] = defaultdict(dict)
        for row in undisturbed_times(table, self._settings.max_other_load):
            configuration, number, group, repetition, retake, time_s = row
            if number not in rounds[configuration]:
                rounds[configuration][number] = _Round([], defaultdict(int))
            rounds[configuration][number].times.append(time_s)
            rounds[configuration][number].masks[group, retake] |= 1 << repetition
        for configuration, own in rounds.items():
            limit = self._settings.max_round_ratio * min(median(e.times) for e in own.values())
            for slow in (each for each in own.values() if median(each.times) > limit):
                for (group, retake), mask in slow.masks.items():
                    self._writer.reject(configuration, group, retake, mask)


class _Round(NamedTuple):
    times: list[float]
    # The repetitions, by group and retake number.
    masks: dict[tuple[str, int], int]


class Retaker:
    """For the writers that one sweep fills. A GPU times itself, and so has no `meter`."""

    def __init__(
        self, name: str, writers: Sequence[ShardWriter], settings: Cleaning, meter: LoadMeter | None
    ) -> None:
        self._name = name
        self._watch = LoadWatch(meter, writers, settings.max_other_load) if meter else None
        self._slow_rounds = [SlowRounds(writer, settings) for writer in writers]

    def end_round(self) -> None:
        if self._watch:
            self._watch.end_round()

    def until_undisturbed(self, measure: Callable[[], None], missing: Callable[[], bool]) -> None:
        """`measure` times what is `missing`. That ends, since no last retake is rejected."""
        while True:
            measure()
            if self._watch:
                self._watch.end_pass()
            for each in self._slow_rounds:
                each.reject()
            if not missing():
                return
            log.info("%s: measuring disturbed executions again", self._name)
            if self._watch:
                self._watch.await_quiet()
