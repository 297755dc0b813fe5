"""Packing and choosing events, against MODELLED CPUs with 4 general and 3 fixed counters."""

import logging
import random
from functools import cache

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.papi.earlier_groups import EarlierGroups
from hwsweep.measure.papi.events import choose_events
from hwsweep.measure.papi.packing import pack
from hwsweep.measure.probe_clock import FIRST_PACKING_S, SCREENING_S, SEARCH_S, ProbeClock
from hwsweep.store.uncounted import NOT_TRIED
from hwsweep.study.cpu import CpuPlatform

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
    choice = choose_events(cpu, CpuPlatform())
    assert choice.groups == ((CYCLES, "E0", "E2", "PAPI_REF_CYC", "PAPI_TOT_INS"),)
    assert choice.left_out == {"E1": "it read 0 in every trial", "LISTED": "Event does not exist"}


def test_groups_leave_room_for_the_watchdog():
    cpu = ModelledCpu(simple(12), watchdog=True)
    groups = choose_events(cpu, CpuPlatform()).groups
    assert len(groups) == 4
    assert all(min(cpu.count(group)) > 0 for group in groups)


def test_adding_an_event_keeps_the_earlier_groups():
    cpu = ModelledCpu(simple(7))
    earlier = choose_events(cpu, CpuPlatform(events=["E1", "E2", "E3", "E4", "E5"])).groups
    later = choose_events(cpu, CpuPlatform(events=list(simple(6))), EarlierGroups(earlier))
    assert later.groups == (*earlier, (CYCLES, "E0"))


def test_a_group_that_does_not_fit_is_named():
    with pytest.raises(HwsweepError, match="cannot count PAPI_TOT_CYC with E0 with E1"):
        choose_events(ModelledCpu(simple(5)), CpuPlatform(groups=[list(simple(5))]))


def test_a_papi_older_than_the_cpu_has_its_own_diagnosis():
    cpu = ModelledCpu({})
    cpu.version, cpu.disabled = "7.0.0", "Error libpfm4 no default PMU found"
    with pytest.raises(HwsweepError, match=r"PAPI 7\.0\.0 does not know this CPU.*newer PAPI"):
        choose_events(cpu, CpuPlatform())


class SlowCpu(ModelledCpu):
    """Each trial takes `trial_s` on a MODELLED clock."""

    def __init__(self, events, trial_s, most_s=SCREENING_S):
        super().__init__(events)
        self.seconds, self._trial_s = 0, trial_s
        self.clock = ProbeClock(most_s, lambda: self.seconds)

    def count(self, events, thorough=False):
        self.seconds += self._trial_s
        return super().count(events, thorough)


@pytest.mark.parametrize(
    ("trial_s", "limit_s", "fewest", "most", "said"),
    [
        (0.05, SEARCH_S, 12, 12, "s: 12 groups so far"),
        (1, FIRST_PACKING_S, 13, 40, "s: packing 50 events into groups"),
    ],
)
def test_a_probe_out_of_time_keeps_its_best_packing(trial_s, limit_s, fewest, most, said, caplog):
    cpu = SlowCpu(simple(48), trial_s)
    logger = logging.getLogger("hwsweep.measure.probe_clock")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, logger.name):
        choice = choose_events(cpu, CpuPlatform(), clock=cpu.clock)
    logger.removeHandler(caplog.handler)
    assert cpu.clock.ran_out and cpu.seconds <= limit_s + 2 * trial_s
    assert fewest <= len(choice.groups) <= most
    assert {event for group in choice.groups for event in group} == set(cpu.events)
    assert all(group[0] == CYCLES and cpu.fits(group) for group in choice.groups)
    assert said in caplog.text


def test_a_probe_with_less_time_in_all_still_packs_every_event():
    cpu = SlowCpu(simple(48), 0.05, most_s=20)
    choice = choose_events(cpu, CpuPlatform(), clock=cpu.clock)
    assert cpu.seconds < 21
    assert {event for group in choice.groups for event in group} == set(cpu.events)


def test_a_probe_too_slow_to_try_every_event_ends_and_names_the_rest():
    cpu = SlowCpu(simple(48), 20)
    choice = choose_events(cpu, CpuPlatform(), clock=cpu.clock)
    assert cpu.seconds <= SCREENING_S + 40 and set(choice.left_out.values()) == {NOT_TRIED}
    counted = {event for group in choice.groups for event in group}
    assert len(counted) > 5 and counted == set(cpu.events) - set(choice.left_out)


@pytest.mark.parametrize("keys", [{"events": ["E0", "E1"]}, {"groups": [["E0"], ["E1"]]}])
def test_a_stored_group_without_cycles_is_kept_and_a_new_one_has_them(keys):
    earlier = EarlierGroups((("E0",),))
    groups = choose_events(ModelledCpu(simple(2)), CpuPlatform(**keys), earlier).groups
    assert groups == (("E0",), (CYCLES, "E1"))
