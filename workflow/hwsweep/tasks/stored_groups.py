"""The PAPI groups that a platform's store already has. Other groups would mean other cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from hwsweep.measure.papi import EarlierGroups, Groups, holds_only
from hwsweep.store.pins import has_parts, pinned_regions, read_pin
from hwsweep.store.provenance import Pin, Request
from hwsweep.study.hardware import Hardware
from hwsweep.tasks.study import Study
from hwsweep.tasks.survey import RegionState


@dataclass(frozen=True)
class StoredGroups:
    request: Request
    # By region. Those that have left the config count too, since they may come back.
    pins: dict[str, Pin]
    measured: set[str]

    @classmethod
    def of(cls, study: Study, name: str, states: list[RegionState]) -> Self:
        store = study.layout.store
        # A complete region keeps its pin, so the others have the first say.
        pins = {s.region.name: s.pin for s in sorted(states, key=lambda s: not s.needs_node)}
        pins |= {r: read_pin(store, name, r) for r in pinned_regions(store, name) if r not in pins}
        return cls(
            Request.of(study.config.platforms[name]),
            {region: pin for region, pin in pins.items() if pin},
            {region for region in pins if has_parts(store, name, region)},
        )

    def measured_on(self, region: str, hardware: Hardware) -> Groups:
        """Until a row is stored, other groups cost nothing."""
        pin = self.pins.get(region)
        has_rows = pin and region in self.measured and pin.identity.hardware == hardware
        return _papi_groups(pin) if pin and has_rows else ()

    def settled(self, region: str, hardware: Hardware) -> Groups:
        """Only `events` and `groups` ask for other groups. A newer PAPI, say, does not."""
        if not (groups := self.measured_on(region, hardware)):
            return ()
        before, now = self.pins[region].request, self.request
        return groups if (before.events, before.groups) == (now.events, now.groups) else ()

    def replaced(self, region: str, new: Pin, among: Iterable[str]) -> set[tuple[str, ...]]:
        """Its groups that `events` still asks for, and that give way to groups new to `among`."""
        stored = {group for each in among for group in self.ever_measured(each)}
        reused = {event for group in stored.intersection(new.event_groups) for event in group}
        return {
            group
            for group in self.measured_on(region, new.identity.cpu)
            if self.request.events and holds_only(group, self.request.events)
            if not reused.issuperset(group)
        }

    def ever_measured(self, region: str) -> Groups:
        if region not in self.measured or not (pin := self.pins.get(region)):
            return ()
        return (*pin.retired_groups, *_papi_groups(pin))

    def earlier(self, hardware: Hardware) -> EarlierGroups:
        """What a probe of that hardware starts from."""
        settled = next(filter(None, (self.settled(region, hardware) for region in self.pins)), ())
        pinned = settled or next(filter(None, map(_papi_groups, self.pins.values())), ())
        ever = dict.fromkeys(group for region in self.pins for group in self.ever_measured(region))
        return EarlierGroups(pinned, tuple(g for g in ever if g not in pinned), bool(settled))


def _papi_groups(pin: Pin) -> Groups:
    return pin.event_groups if pin.identity.counter_source == "papi" else ()
