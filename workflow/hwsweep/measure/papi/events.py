"""Finding by trial which PAPI events count on this node, and in which groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.measure.papi import native_events
from hwsweep.measure.papi.earlier_groups import NO_EARLIER_GROUPS, EarlierGroups, Groups, holds_only
from hwsweep.measure.papi.packing import pack
from hwsweep.measure.papi.trial import CYCLES_NAMES, EventTester
from hwsweep.measure.probe_clock import SCREENING_S, ProbeClock
from hwsweep.measure.topology import read_value
from hwsweep.store import uncounted
from hwsweep.store.counter_names import cycles_first, starts_with_cycles, thread_cycles_among
from hwsweep.store.schema import CYCLES
from hwsweep.study.cpu import CpuPlatform

# PAPI's words for a name that this CPU lacks, and for a group that Linux accepts and then cannot
# schedule. One that could never fit is refused at once, as an invalid argument.
_ABSENT = "Event does not exist"
_UNSCHEDULED = "hardware resource limits"


@dataclass
class EventChoice:
    groups: Groups
    # Each with its cause.
    left_out: dict[str, str] = field(default_factory=dict)
    # Stored groups that would have served, and that this node cannot count.
    unfit: Groups = ()


def choose_events(
    trial: EventTester,
    platform: CpuPlatform,
    earlier: EarlierGroups = NO_EARLIER_GROUPS,
    clock: ProbeClock | None = None,
) -> EventChoice:
    """Earlier groups that still serve are kept, since a new group means new cells."""
    if trial.disabled:
        raise HwsweepError(_why_disabled(trial))
    clock = clock or ProbeClock()
    named = [*(platform.events or ()), *(e for group in platform.groups or () for e in group)]
    cycles = thread_cycles_among(named) or next(
        (name for name in CYCLES_NAMES if _refusal(trial, (name,)) is None), None
    )
    pinned = _working(trial, earlier.pinned)
    settled = earlier.settled and pinned == earlier.pinned
    if named and settled:
        return EventChoice(pinned)
    working = EarlierGroups(pinned, () if settled else _working(trial, earlier.stored))
    if platform.groups:
        known = (*working.stored, *pinned)
        groups = [_as_given(trial, group, cycles, known, clock) for group in platform.groups]
        return EventChoice(tuple({frozenset(group): group for group in groups}.values()))

    if named:
        wanted, left_out = set(named), dict[str, str]()
        for event in named:
            _require(trial, _with_cycles((event,), cycles), clock)
    elif cycles:
        proven = {event for group in (*earlier.pinned, *working.stored) for event in group}
        wanted, left_out = _screen(trial, cycles, proven, clock)
        if settled:
            left_out |= dict.fromkeys(wanted - {cycles}, uncounted.NOT_PINNED)
            return EventChoice(pinned, {e: why for e, why in left_out.items() if e not in proven})
    else:
        raise HwsweepError(_why_no_cycles(trial))

    kept = working.reused(wanted)
    if rest := wanted.difference(*kept):
        kept += tuple(pack(sorted(rest), lambda g: _refusal(trial, g) is None, cycles, clock))
    return EventChoice(kept, left_out, earlier.unfit(working, {*wanted, *left_out}))


def _working(trial: EventTester, groups: Groups) -> Groups:
    return tuple(group for group in groups if _refusal(trial, cycles_first(group)) is None)


def _with_cycles(events: Sequence[str], cycles: str | None) -> tuple[str, ...]:
    added = [cycles] if cycles and not thread_cycles_among(events) else []
    return cycles_first(list(dict.fromkeys((*added, *events))))


def _as_given(
    trial: EventTester,
    events: tuple[str, ...],
    cycles: str | None,
    working: Groups,
    clock: ProbeClock,
) -> tuple[str, ...]:
    for group in working:
        if set(events) <= set(group) and holds_only(group, events):
            return group
    group = _with_cycles(events, cycles)
    _require(trial, group, clock)
    return group


def _screen(
    trial: EventTester, cycles: str, proven: Collection[str], clock: ProbeClock
) -> tuple[set[str], dict[str, str]]:
    """The default events that count, and why each of the others is left out."""
    presets = [(event,) for event in trial.presets if event != cycles]
    candidates = presets if cycles == CYCLES else native_events.QUANTITIES
    wanted, left_out = {cycles}, {}
    for done, names in enumerate(candidates):
        clock.report(f"{done} of {len(candidates)} events tried")
        if clock.is_past(SCREENING_S) and not any(name in proven for name in names):
            left_out[names[0]] = uncounted.NOT_TRIED
            continue
        for event in names:
            # A rare event may read 0 in one probe and not in the next. The grid must not change.
            may_read_zero = event in proven or event in native_events.WIDE_VECTORS
            why = _why_left_out(trial, cycles, event, may_read_zero)
            if not why:
                wanted.add(event)
            elif cycles != CYCLES and why == _ABSENT:
                continue
            else:
                left_out[event] = why
            break
    return wanted, left_out


def _refusal(trial: EventTester, events: tuple[str, ...]) -> str | None:
    counts = trial.count(events)
    if isinstance(counts, str):
        return uncounted.COUNTER_HELD if _UNSCHEDULED in counts else counts
    # A group that lacks a counter may also start, and then count nothing.
    return uncounted.COUNTER_HELD if starts_with_cycles(events[:1]) and counts[0] <= 0 else None


def _why_left_out(trial: EventTester, cycles: str, event: str, may_read_zero: bool) -> str | None:
    if refusal := _refusal(trial, (cycles, event)):
        if refusal == uncounted.COUNTER_HELD or _refusal(trial, (event,)):
            return refusal
        return uncounted.TOO_WIDE
    if may_read_zero:
        return None
    for _ in range(3):
        counts = trial.count((cycles, event), thorough=True)
        if not isinstance(counts, str) and counts[1]:
            return None
    return uncounted.READ_ZERO


def _require(trial: EventTester, events: tuple[str, ...], clock: ProbeClock) -> None:
    clock.report("trying the events that the config names")
    if clock.is_past(SCREENING_S):
        raise HwsweepError(
            f"Opening counters is so slow on this node that {SCREENING_S} s were too few to try "
            "those under `events:` or `groups:`. Name fewer, or use another node."
        )
    if refusal := _refusal(trial, events):
        fix = "Correct `events:` or `groups:`; `papi_avail` and `papi_native_avail` list the names."
        raise HwsweepError(
            f"PAPI cannot count {' with '.join(events)} on this node ({refusal}). "
            + (uncounted.FREE_THE_COUNTER if refusal == uncounted.COUNTER_HELD else fix)
        )


def _paranoia() -> str | None:
    level = read_value(Path("/proc/sys/kernel/perf_event_paranoid"))
    if level and int(level) > 2:
        return (
            f"kernel.perf_event_paranoid is {level}, which blocks all counters. "
            "Fix: `sysctl kernel.perf_event_paranoid=2`."
        )
    return None


def _why_disabled(trial: EventTester) -> str:
    if "PMU" in trial.disabled:
        return (
            f"PAPI {trial.version} does not know this CPU ({trial.disabled}). "
            "Install a newer PAPI (conda-forge: papi) and set `papi_prefix:`."
        )
    return _paranoia() or (
        f"PAPI {trial.version} is disabled ({trial.disabled}). "
        "In a container, allow the perf_event_open system call."
    )


def _why_no_cycles(trial: EventTester) -> str:
    if any(_refusal(trial, (name,)) == uncounted.COUNTER_HELD for name in CYCLES_NAMES):
        return (
            "PAPI can open the cycle counter here, but it counts nothing. On a hybrid CPU, run on "
            "its performance cores. Otherwise stop other profilers, and check kernel.nmi_watchdog."
        )
    devices = Path("/sys/bus/event_source/devices")
    if not any(devices.glob("cpu*")) and not any(devices.glob("arm*")):
        return (
            "This CPU exposes no hardware counters, as is usual on virtual machines. "
            "Use a bare node, or a virtual machine with a virtual PMU."
        )
    return _paranoia() or (
        "PAPI cannot count cycles here. Try a newer PAPI, stop other profilers, "
        "and in a container allow the perf_event_open system call."
    )
