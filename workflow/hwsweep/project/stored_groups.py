"""The PAPI groups that a platform's store has rows of. Other groups would mean other cells."""

from collections import Counter
from dataclasses import dataclass

from hwsweep.measure.papi.earlier_groups import EarlierGroups, Groups, holds_only
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState
from hwsweep.store.pins import pinned_regions, read_pin
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.store.shard import holdings, shard_folders
from hwsweep.study.grid import Group
from hwsweep.study.hardware import Device, Hardware


@dataclass(frozen=True)
class RegionGroups:
    pin: ActiveIdentity
    # Those of its pinned and retired groups that have rows from this hardware.
    stored: Groups

    @property
    def in_use(self) -> Groups:
        return tuple(group for group in _pinned(self.pin) if group in self.stored)

    def is_settled(self, request: ProbeSettings) -> bool:
        """Only `events` and `groups` ask for other groups. A newer PAPI, say, does not."""
        before = self.pin.request
        same = (before.events, before.groups) == (request.events, request.groups)
        return same and bool(self.in_use)

    def would_be_regrouped(self, new: ActiveIdentity) -> bool:
        """Whether the new pin counts again what it has, although the config allows its groups."""
        if self.is_settled(new.request):
            return not set(self.in_use) <= set(new.event_groups)
        events = new.request.events
        allowed = [group for group in self.in_use if not events or holds_only(group, events)]
        counted = {event for group in allowed for event in group}
        unmeasured = set(new.event_groups) - set(self.stored)
        return not new.request.groups and any(map(counted.issuperset, unmeasured))


def region_groups(
    study: Study,
    name: str,
    region: str,
    pin: ActiveIdentity,
    planned: list[ShardState],
    hardware: Hardware | Device,
) -> RegionGroups:
    known = (*pin.retired_groups, *_pinned(pin))
    names = _measured(study, name, region, planned, hardware) if known else set()
    return RegionGroups(pin, tuple(group for group in known if _name(group) in names))


def earlier_groups(
    study: Study, name: str, states: list[RegionState], hardware: Hardware
) -> EarlierGroups:
    """What a probe starts from. Regions that have left the config count, as they may come back."""
    # A complete region keeps its pin, so the others have the first say.
    known = {
        s.region.name: (s.pin, s.shards) for s in sorted(states, key=lambda s: not s.needs_node)
    }
    store = study.layout.store
    for region in pinned_regions(store, name):
        if region not in known:
            known[region] = read_pin(store, name, region), []
    regions = [
        region_groups(study, name, region, pin, planned, hardware)
        for region, (pin, planned) in known.items()
        if pin
    ]
    request, rows = ProbeSettings.of(study.config.platforms[name]), _rows_in_grid(states)
    settled = next((_pinned(each.pin) for each in regions if each.is_settled(request)), ())
    pinned = settled or next(filter(None, (_pinned(each.pin) for each in regions)), ())
    stored = dict.fromkeys(group for each in regions for group in each.stored)
    ranked = sorted(stored, key=lambda group: (-rows[_name(group)], group not in pinned))
    return EarlierGroups(pinned, tuple(ranked), bool(settled))


def _pinned(pin: ActiveIdentity) -> Groups:
    return pin.event_groups if pin.identity.counter_source == "papi" else ()


def _name(group: tuple[str, ...]) -> str:
    return Group.of("papi", group).name


def _measured(
    study: Study, name: str, region: str, planned: list[ShardState], hardware: Hardware | Device
) -> set[str]:
    """The names of the groups that have rows, at any size and under any compiler."""
    read = {each.held.parts[0].path.parent: each.held for each in planned if each.held.parts}
    folders = shard_folders(study.layout.store, name, region)
    return {
        group
        for held in (read.get(folder) or holdings(folder) for _, folder in folders)
        if held.parts and held.parts[0].footer.pin.identity.hardware == hardware
        for measurement in held.measurements
        for masks in measurement.coverage.measured.values()
        for group in masks
    }


def _rows_in_grid(states: list[RegionState]) -> Counter[str]:
    """By group's name, the stored rows that today's grid asks for."""
    rows: Counter[str] = Counter()
    for shard in (each for state in states for each in state.shards if each.held.parts):
        wanted, measured = (1 << shard.grid.repetitions) - 1, shard.held.coverage.measured
        for configuration in measured.keys() & shard.grid.configurations:
            for group, mask in measured[configuration].items():
                rows[group] += (mask & wanted).bit_count()
    return rows
