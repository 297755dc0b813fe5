"""Packing and choosing events, against MODELLED CPUs with 4 general and 3 fixed counters."""

import random
from functools import cache

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.packing import pack
from hwsweep.measure.papi import choose_events
from hwsweep.study.config import Platform

CYCLES = "PAPI_TOT_CYC"
GENERAL = (0, 1, 2, 3)


class ModelledCpu:
    """Each event is made of native events, and each of those needs one of certain counters."""

    version, disabled = "7.2.0", ""

    def __init__(self, events, tied=(), watchdog=False, silent=(), unaddable=()):
        fixed = {CYCLES: ["cycles"], "PAPI_TOT_INS": ["instructions"], "PAPI_REF_CYC": ["ref"]}
        self.events = fixed | events
        self.counters = {
            "cycles": (*GENERAL, "fixed 1"),
            "instructions": (*GENERAL, "fixed 0"),
            "ref": ("fixed 2",),
            "watchdog": (*GENERAL, "fixed 1"),
            **dict(tied),
        }
        self.presets = [*self.events, *unaddable]
        self.watchdog, self.silent = watchdog, silent

    def _placeable(self, natives):
        taken = {}

        def place(native, tried):
            for counter in self.counters.get(native, GENERAL):
                if counter not in tried:
                    tried.add(counter)
                    if counter not in taken or place(taken[counter], tried):
                        taken[counter] = native
                        return True
            return False

        return all(place(native, set()) for native in natives)

    def count(self, events, thorough=False):
        if not set(events) <= set(self.events):
            return "Event does not exist"
        natives = {native for event in events for native in self.events[event]}
        if not self._placeable(natives):
            return "Event exists, but cannot be counted due to hardware resource limits"
        # The watchdog's counter is missed only once the group is running.
        starved = self.watchdog and not self._placeable(natives | {"watchdog"})
        return [0 if starved or event in self.silent else 1000 for event in events]

    def fits(self, events):
        return not isinstance(self.count(events), str)


def simple(count, prefix="E"):
    return {f"{prefix}{number}": [f"{prefix}-native{number}"] for number in range(count)}


def packed(cpu):
    groups = pack(list(cpu.events), cpu.fits, CYCLES)
    assert all(group[0] == CYCLES and cpu.fits(group) for group in groups)
    assert sorted(e for group in groups for e in group[1:]) == sorted(set(cpu.events) - {CYCLES})
    return groups


def fewest_groups(cpu):
    """By exhaustive search."""
    events = [event for event in cpu.events if event != CYCLES]
    fits = cache(lambda group: cpu.fits((CYCLES, *group)))

    def fill(groups, rest):
        if not rest:
            return True
        options = {group: at for at, group in enumerate(groups)}
        return any(
            fits((*group, rest[0]))
            and fill([*groups[:at], (*group, rest[0]), *groups[at + 1 :]], rest[1:])
            for group, at in options.items()
        )

    return next(count for count in range(1, len(events) + 1) if fill([()] * count, events))


def test_fixed_counters_ride_along():
    assert len(packed(ModelledCpu(simple(48)))) == 12


def test_events_tied_to_one_counter_are_spread_out():
    # In name order, first-fit would fill three groups with the free ones and need seven.
    tied = simple(4, "Z")
    cpu = ModelledCpu(simple(12) | tied, tied={natives[0]: (2,) for natives in tied.values()})
    assert len(packed(cpu)) == 4


def test_derived_events_join_the_events_that_they_are_made_of():
    events = {}
    for family in range(12):
        a, b, c, d = (f"{letter}{family}" for letter in "abcd")
        events |= {name.upper(): [name] for name in (a, b, c, d)}
        events |= {f"SUM{family}": [a, b], f"DIFFERENCE{family}": [c, d], f"ALL{family}": [a, c, d]}
    assert len(packed(ModelledCpu(events))) == 12


@pytest.mark.parametrize("seed", range(25))
def test_packing_matches_an_exhaustive_search(seed):
    chance = random.Random(seed)
    natives = [f"native{number}" for number in range(14)]
    events = {f"E{n}": chance.sample(natives, chance.choice([1, 1, 1, 2, 2, 3])) for n in range(13)}
    tied = {natives[0]: (2,), natives[1]: (0, 1), natives[2]: (0, 1), natives[3]: (3,)}
    cpu = ModelledCpu(events, tied)
    assert len(packed(cpu)) == fewest_groups(cpu)


def test_only_events_that_really_count_are_kept():
    cpu = ModelledCpu(simple(3), silent=["E1"], unaddable=["LISTED"])
    choice = choose_events(cpu, Platform())
    assert choice.groups == ((CYCLES, "E0", "E2", "PAPI_REF_CYC", "PAPI_TOT_INS"),)
    assert choice.left_out == {"E1": "it read 0 in every trial", "LISTED": "Event does not exist"}


def test_groups_leave_room_for_the_watchdog():
    cpu = ModelledCpu(simple(12), watchdog=True)
    groups = choose_events(cpu, Platform()).groups
    assert len(groups) == 4
    assert all(min(cpu.count(group)) > 0 for group in groups)


def test_adding_an_event_keeps_the_earlier_groups():
    cpu = ModelledCpu(simple(7))
    earlier = choose_events(cpu, Platform(events=["E1", "E2", "E3", "E4", "E5"])).groups
    later = choose_events(cpu, Platform(events=["E0", "E1", "E2", "E3", "E4", "E5"]), earlier)
    assert later.groups == (*earlier, (CYCLES, "E0"))


def test_a_group_that_does_not_fit_is_named():
    with pytest.raises(HwsweepError, match="cannot count PAPI_TOT_CYC with E0 with E1"):
        choose_events(ModelledCpu(simple(5)), Platform(groups=[list(simple(5))]))


def test_a_papi_older_than_the_cpu_has_its_own_diagnosis():
    cpu = ModelledCpu({})
    cpu.version, cpu.disabled = "7.0.0", "Error libpfm4 no default PMU found"
    with pytest.raises(HwsweepError, match=r"PAPI 7\.0\.0 does not know this CPU.*newer PAPI"):
        choose_events(cpu, Platform())
