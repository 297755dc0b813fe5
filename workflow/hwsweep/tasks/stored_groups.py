"""The PAPI groups that a platform's store already has. Other groups would mean other cells."""

from dataclasses import dataclass
from typing import Self

from hwsweep.measure.papi import EarlierGroups, Groups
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

    def settled(self, region: str, hardware: Hardware) -> Groups:
        """Until a row is stored, a counter that has become available costs nothing to take in."""
        if region not in self.measured or not (pin := self.pins.get(region)):
            return ()
        same = (pin.request, pin.identity.hardware) == (self.request, hardware)
        return _papi_groups(pin) if same else ()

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
