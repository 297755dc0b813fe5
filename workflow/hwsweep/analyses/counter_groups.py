"""What it takes to collect a set of counters: its events, and the groups that they lay in."""

import json
from dataclasses import dataclass

from hwsweep.analyses.cards import CounterSet
from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.nvidia import SHARED_NAMES, under_shared_names
from hwsweep.project.imports import imported_platforms
from hwsweep.project.study import Study
from hwsweep.store.pins import read_pin
from hwsweep.store.schema import COUNTER
from hwsweep.summarising.summarise_imports import region_rows


@dataclass(frozen=True)
class CounterGroups:
    # What each counter is divided by, where that is a counter too.
    references: dict[str, str]
    groups: list[set[str]]
    # How the config spells a counter, where that differs; None if it cannot ask for them.
    spellings: dict[str, str] | None = None

    @classmethod
    def of(cls, study: Study, platform: str) -> "CounterGroups":
        dataset = read_dataset(study.layout, platform)
        counters, on_gpu = dataset.counters, platform in study.config.gpus
        if dataset.imported:
            groups = _recorded_together(study, platform, set(dataset.groups))
        elif on_gpu:
            # The profiler replays a launch until it has them all.
            groups = [set(counters)]
        else:
            groups = [{n for n in counters if f"+{n}+" in f"+{g}+"} for g in dataset.groups]
        references = {name: by for name, by in dataset.references.items() if by and by in counters}
        spellings: dict[str, str] | None = {} if dataset.counter_source == "papi" else None
        if on_gpu:
            pins = (read_pin(study.layout.store, platform, r) for r in study.regions[platform])
            read = {name for pin in pins if pin for name in pin.counters}
            spellings = {old: new for new, (old, _) in SHARED_NAMES.items() if new in read}
        return cls(references, groups, spellings)

    def pools(self, features: list[str], needed: list[str]) -> list[tuple[int, ...]]:
        """For each group that holds the needed counters, which of the features it holds."""
        counters = [name.removeprefix(COUNTER) for name in features]
        return [
            tuple(column for column, name in enumerate(counters) if name in group)
            for group in self.groups
            if group.issuperset(needed)
        ]

    def describe(self, counters: list[str]) -> CounterSet:
        references = sorted({self.references[n] for n in counters if n in self.references})
        events = list(dict.fromkeys([*references, *counters]))
        left, spread = set(events).intersection(set().union(*self.groups)), 0
        while left:
            left -= max(self.groups, key=lambda group: len(left.intersection(group)))
            spread += 1
        # JSON's list is YAML too, and its quotes keep a name's colons harmless.
        spelt = json.dumps([(self.spellings or {}).get(name, name) for name in events])
        return CounterSet(
            counters=counters,
            references=[name for name in references if name not in counters],
            events=events,
            groups=spread,
            config=f"events: {spelt}" if events and self.spellings is not None else None,
        )


def _recorded_together(study: Study, platform: str, names: set[str]) -> list[set[str]]:
    """A long group's name does not list its counters, so the rows have to say."""
    imported, groups = imported_platforms(study)[platform], dict[str, set[str]]()
    for region in imported.regions:
        if names <= groups.keys():
            break
        table = under_shared_names(region_rows(imported, region))
        columns = [name for name in table.column_names if name.startswith(COUNTER)]
        for row in table.group_by("group").aggregate([(c, "count") for c in columns]).to_pylist():
            if held := {c.removeprefix(COUNTER) for c in columns if row[f"{c}_count"]}:
                groups.setdefault(row["group"], held)
    return [groups[name] for name in sorted(groups)]
