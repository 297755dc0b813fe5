"""Which of a platform's earlier PAPI groups serve again, since a new group means new cells."""

from collections.abc import Collection
from typing import NamedTuple

from hwsweep.store.counter_names import starts_with_cycles

Groups = tuple[tuple[str, ...], ...]


class EarlierGroups(NamedTuple):
    pinned: Groups = ()
    # Those that have rows in the store, the most useful first.
    stored: Groups = ()
    # Whether `pinned` have rows for these very events. If all of them count, none is then added.
    settled: bool = False

    def reused(self, wanted: set[str]) -> Groups:
        kept = _covering(self.stored, wanted)
        lacking = wanted.difference(*kept)
        # Groups without rows save nothing, but keeping them makes one probe agree with the last.
        return kept + tuple(g for g in self.pinned if g not in kept and holds_only(g, lacking))

    def unfit(self, working: "EarlierGroups", wanted: set[str]) -> Groups:
        """Stored groups that would have served, and are not among those that count here."""
        lost = [g for g in self.stored if g not in working.stored and holds_only(g, wanted)]
        if self.settled:
            return tuple(group for group in lost if group in self.pinned)
        counted = {event for group in _covering(working.stored, wanted) for event in group}
        return tuple(group for group in lost if not counted.issuperset(group))


NO_EARLIER_GROUPS = EarlierGroups()


def holds_only(group: tuple[str, ...], wanted: Collection[str]) -> bool:
    """Apart from cycles, which it may have under any name or not at all."""
    return all(event in wanted or starts_with_cycles((event,)) for event in group)


def _covering(groups: Groups, wanted: set[str]) -> Groups:
    """A group is taken for an event that is lacking, and replaces any that it makes needless."""
    kept: list[tuple[str, ...]] = []
    for group in groups:
        if holds_only(group, wanted) and wanted.intersection(group).difference(*kept):
            kept.append(group)
            for other in kept[:-1]:
                rest = [each for each in kept if each != other]
                if not wanted.intersection(other).difference(*rest):
                    kept = rest
    return tuple(kept)
