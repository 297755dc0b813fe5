"""Trying PAPI events for real, in a process of their own: c/papi_trial.c."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.measure.papi import native_events
from hwsweep.store.schema import CYCLES

# Every name under which cycles are tried, the preferred first.
CYCLES_NAMES = (CYCLES, *native_events.CYCLES)


class EventTester:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._pid, self._requests, self._replies = process.pid, process.stdin, process.stdout
        self.version = self._reply("starting")[1]
        word, rest = self._reply("starting")
        self.presets = rest.split() if word == "presets" else []
        self.disabled = rest if word == "disabled" else ""
        # Those on which cycles read 0 while others count them, as on a hybrid CPU.
        self.blind_cpus = [] if self.disabled else self._leave_blind_cpus()

    def _reply(self, action: str) -> tuple[str, str]:
        word, _, rest = self._replies.readline().strip().partition(" ")
        if not word:
            raise HwsweepError(
                f"PAPI crashed while {action}. Try another build of it with `papi_prefix:`."
            )
        return word, rest

    def count(self, events: Sequence[str], thorough: bool = False) -> list[int] | str:
        """The events' counts over some work, or why they cannot be counted together."""
        print("count" if thorough else "fit", ",".join(events), file=self._requests, flush=True)
        word, rest = self._reply(f"trying {', '.join(events)}")
        return [int(value) for value in rest.split()] if word == "ok" else rest

    def _leave_blind_cpus(self) -> list[int]:
        """A trial that strayed onto one would take good events and groups for bad ones."""
        cycles = next((n for n in CYCLES_NAMES if not isinstance(self.count((n,)), str)), None)
        if not cycles:
            return []
        allowed, counting = os.sched_getaffinity(self._pid), set()
        for cpu in allowed:
            os.sched_setaffinity(self._pid, {cpu})
            counts = self.count((cycles,))
            if not isinstance(counts, str) and counts[0] > 0:
                counting.add(cpu)
        os.sched_setaffinity(self._pid, counting or allowed)
        return sorted(allowed - counting) if counting else []


@contextmanager
def papi_trial(program: Path) -> Iterator[EventTester]:
    pipe = subprocess.PIPE
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(
            [program], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
        ) as process,
    ):
        yield EventTester(process)
