"""Finding by trial which PAPI events count on this node, and in which groups."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

from hwsweep.errors import HwsweepError
from hwsweep.measure.packing import pack
from hwsweep.measure.topology import read_value
from hwsweep.store.schema import CYCLES
from hwsweep.study.config import Platform

Groups = tuple[tuple[str, ...], ...]


class Trial(Protocol):
    version: str
    presets: list[str]
    disabled: str

    def count(self, events: Sequence[str], thorough: bool = False) -> list[int] | str:
        """The events' counts over some work, or why they cannot be counted together."""


class _TrialProcess:
    """Speaks to papi_trial.c."""

    def __init__(self, requests: IO[str], replies: IO[str]) -> None:
        self._requests, self._replies = requests, replies
        self.version = self._reply("starting")[1]
        word, rest = self._reply("starting")
        self.presets = rest.split() if word == "presets" else []
        self.disabled = rest if word == "disabled" else ""

    def _reply(self, action: str) -> tuple[str, str]:
        word, _, rest = self._replies.readline().strip().partition(" ")
        if not word:
            raise HwsweepError(
                f"PAPI crashed while {action}. Try another build of it with `papi_prefix:`."
            )
        return word, rest

    def count(self, events: Sequence[str], thorough: bool = False) -> list[int] | str:
        print("count" if thorough else "fit", ",".join(events), file=self._requests, flush=True)
        word, rest = self._reply(f"trying {', '.join(events)}")
        return [int(value) for value in rest.split()] if word == "ok" else rest


@contextmanager
def papi_trial(program: Path) -> Iterator[Trial]:
    pipe = subprocess.PIPE
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(
            [program], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
        ) as process,
    ):
        assert process.stdin and process.stdout
        yield _TrialProcess(process.stdin, process.stdout)


@dataclass
class EventChoice:
    groups: Groups
    left_out: dict[str, str] = field(default_factory=dict)


def choose_events(trial: Trial, platform: Platform, earlier: Groups = ()) -> EventChoice:
    """Groups of `earlier` that still serve are kept, since a new group means new cells."""
    if trial.disabled:
        raise HwsweepError(_why_disabled(trial))
    reference = CYCLES if _refusal(trial, (CYCLES,)) is None else None
    head = (reference,) if reference else ()
    if platform.groups:
        groups = tuple(tuple(dict.fromkeys(head + group)) for group in platform.groups)
        for group in groups:
            _require(trial, group)
        return EventChoice(tuple({frozenset(group): group for group in groups}.values()))

    left_out = {}
    if platform.events:
        wanted = set(platform.events)
        for event in platform.events:
            _require(trial, tuple(dict.fromkeys((*head, event))))
    elif reference:
        # A rare event may read 0 in one trial and not in the next; that must not change the grid.
        proven = {event for group in earlier for event in group}
        for event in trial.presets:
            if event != reference and (why := _idle(trial, event, event in proven)):
                left_out[event] = why
        wanted = set(trial.presets) - set(left_out)
    else:
        raise HwsweepError(_why_no_cycles())

    kept = tuple(
        group
        for group in earlier
        if set(head) <= set(group) <= wanted | set(head) and _refusal(trial, group) is None
    )
    rest = wanted.difference(head, *kept)
    if kept and not rest:
        return EventChoice(kept, left_out)
    packed = pack(sorted(rest), lambda group: _refusal(trial, group) is None, reference)
    return EventChoice((*kept, *packed), left_out)


def _refusal(trial: Trial, events: tuple[str, ...]) -> str | None:
    counts = trial.count(events)
    if isinstance(counts, str):
        return counts
    # A group that lacks a counter, as beside the NMI watchdog, may start and then count nothing.
    return "it starts but counts nothing" if events[0] == CYCLES and counts[0] <= 0 else None


def _idle(trial: Trial, event: str, proven: bool) -> str | None:
    if refusal := _refusal(trial, (CYCLES, event)):
        return refusal
    for _ in range(0 if proven else 3):
        counts = trial.count((CYCLES, event), thorough=True)
        if not isinstance(counts, str) and counts[1]:
            return None
    return None if proven else "it read 0 in every trial"


def _require(trial: Trial, events: tuple[str, ...]) -> None:
    if refusal := _refusal(trial, events):
        raise HwsweepError(
            f"PAPI cannot count {' with '.join(events)} on this node ({refusal}). Correct "
            "`events:` or `groups:`; `papi_avail` and `papi_native_avail` list the names."
        )


def _paranoia() -> str | None:
    level = read_value(Path("/proc/sys/kernel/perf_event_paranoid"))
    if level and int(level) > 2:
        return (
            f"kernel.perf_event_paranoid is {level}, which blocks all counters. "
            "Fix: `sysctl kernel.perf_event_paranoid=2`."
        )
    return None


def _why_disabled(trial: Trial) -> str:
    if "PMU" in trial.disabled:
        return (
            f"PAPI {trial.version} does not know this CPU ({trial.disabled}). "
            "Install a newer PAPI (conda-forge: papi) and set `papi_prefix:`."
        )
    return _paranoia() or (
        f"PAPI {trial.version} is disabled ({trial.disabled}). "
        "In a container, allow the perf_event_open system call."
    )


def _why_no_cycles() -> str:
    devices = Path("/sys/bus/event_source/devices")
    if not any(devices.glob("cpu*")) and not any(devices.glob("arm*")):
        return (
            "This CPU exposes no hardware counters, as is usual on virtual machines. "
            "Use a bare node, or a virtual machine with a virtual PMU."
        )
    return _paranoia() or (
        f"PAPI cannot count {CYCLES} here. Try a newer PAPI, stop other profilers, "
        "and in a container allow the perf_event_open system call."
    )
