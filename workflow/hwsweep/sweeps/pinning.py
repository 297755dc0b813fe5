"""Moving regions to the identity that a node would give them, with the user's consent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hwsweep.errors import HwsweepError
from hwsweep.files import side_by_side
from hwsweep.measure.papi.earlier_groups import Groups
from hwsweep.project.stored_groups import RegionGroups, region_groups
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState, shard_states, survey
from hwsweep.project.targets import Target
from hwsweep.store.pins import write_pin
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.store.uncounted import FREE_THE_COUNTER
from hwsweep.sweeps.estimate import node_hours_text
from hwsweep.sweeps.sweeper import sweeper


@dataclass(frozen=True)
class Change:
    """A region's move from its pin to the one that this node would give it."""

    state: RegionState
    pin: ActiveIdentity
    shards: list[ShardState]
    # Why stored counter groups would be given up, although the config allows them.
    regrouping: str | None

    @property
    def missing(self) -> int:
        return sum(shard.missing for shard in self.shards)

    @property
    def differences(self) -> list[str]:
        """Those that need the user's consent. Editing one's own region needs none."""
        found = [self.regrouping] if self.regrouping and self.missing else []
        if not self.state.pin or not self.state.has_rows or not self.missing:
            return found
        # This site's own rows, beside another's that were copied in.
        is_own_again = self.pin.name in (each.name for each in self.state.rivals)
        if is_own_again and self.missing <= self.state.missing:
            return found
        before, after = self.state.pin.identity, self.pin.identity
        edited = self.state.region.is_editable and before.region_source != after.region_source
        is_free = edited and before.shares_dataset_with(after)
        return found if is_free else found + before.differences(after)


def _regrouping(
    region: str, own: RegionGroups | None, new: ActiveIdentity, unfit: Groups
) -> str | None:
    if unfit:
        return (
            f"{len(unfit)} stored counter group(s) no longer fit this node, most likely "
            f"because something else holds a counter. {FREE_THE_COUNTER}"
        )
    if own and new.identity.counter_source == "papi" and own.would_be_regrouped(new):
        return (
            f"{region} was measured in other counter groups than the platform's other regions. "
            "To keep them, finish it first, with no other region under `regions:`."
        )
    return None


def changes(
    study: Study,
    name: str,
    states: list[RegionState],
    pin_for: Callable[[Target], ActiveIdentity],
    unfit: Groups = (),
) -> list[Change]:
    """Complete regions keep their pins, unless they could not share a dataset with the rest."""
    found = []
    for state in states:
        region, pin = state.region.name, pin_for(study.target(name, state.region.name))
        apart = state.pin and not state.pin.identity.shares_dataset_with(pin.identity)
        if not (state.needs_node or apart):
            continue
        own = None
        if state.pin:
            own = region_groups(study, name, region, state.pin, state.shards, pin.identity.hardware)
            retired = tuple(group for group in own.stored if group not in pin.event_groups)
            pin = pin.model_copy(update={"attempt": own.pin.attempt, "retired_groups": retired})
        shards = shard_states(study, name, region, pin)
        found.append(Change(state, pin, shards, _regrouping(region, own, pin, unfit)))
    return found


def objection(study: Study, name: str, proposed: list[Change]) -> str | None:
    costly = [change for change in proposed if change.differences]
    if not costly:
        return None
    differences = dict.fromkeys(line for change in costly for line in change.differences)
    shards = [shard for change in costly for shard in change.shards]
    regions = [replace(each.state, pin=each.state.pin or each.pin) for each in costly]
    cost = sweeper(study, name).estimate(study, name, regions, shards)
    return (
        f"Platform {name}: new measurements would not be comparable with those stored for "
        f"{len(costly)} region(s), such as {regions[0].region.name}:\n  "
        + "\n  ".join(list(differences)[:6])
        + f"\nRestore that, or run with --remeasure to measure "
        f"{sum(shard.missing for shard in shards):,} executions "
        f"({node_hours_text(cost.node_hours)}). The old rows stay in the store. "
        "To use what is stored as it is, set `frozen: true` on the platform."
    )


def require_consent(study: Study, name: str, proposed: list[Change], remeasure: bool) -> None:
    if not remeasure and (reason := objection(study, name, proposed)):
        raise HwsweepError(reason)


def write_pins(study: Study, name: str, proposed: list[Change]) -> None:
    store = study.layout.store
    side_by_side(lambda each: write_pin(store, name, each.state.region.name, each.pin), proposed)


def reopen_failures(study: Study) -> int:
    """Returns how many failed configurations now count as missing."""
    count = 0
    for name, platform in study.config.platforms.items():
        for state in [] if platform.frozen else survey(study, name):
            if state.pin and (failed := sum(len(shard.failures) for shard in state.shards)):
                pin = state.pin.model_copy(update={"attempt": state.pin.attempt + 1})
                write_pin(study.layout.store, name, state.region.name, pin)
                count += failed
    return count
