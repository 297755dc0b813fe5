"""What follows for a shard from a user's region that overrides the sweep's settings."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hwsweep.files import digest
from hwsweep.store.builds import Observation, read_observations
from hwsweep.store.coverage import Coverage
from hwsweep.store.provenance import Identity
from hwsweep.store.schema import PARAMETERS
from hwsweep.study.grid import OWN_SCHEDULE, Configuration, Grid, Shard

# Why such a shard's rows are not in the dataset.
OVERRIDDEN = "the region overrides the thread count or affinity"


class Overrides(NamedTuple):
    own_schedule: bool = False
    # How it overrides the thread count or the affinity.
    refusal: str | None = None

    def planned(self, grid: Grid, coverage: Coverage) -> Grid:
        """With one schedule, where none has an effect. Rows stored under any of them serve."""
        if not self.own_schedule:
            return grid
        # The last one stands, and plain static comes last.
        tried = sorted(coverage.tried, key=lambda each: (each[2:] == ("static", 0), each))
        stored = {each[:2]: each for each in tried}

        def own(asked: Configuration) -> Configuration:
            return stored.get(asked[:2]) or asked._replace(schedule=OWN_SCHEDULE, chunk=0)

        assert grid.default
        configurations = tuple(dict.fromkeys(map(own, grid.configurations)))
        return replace(grid, configurations=configurations, default=own(grid.default))

    @property
    def ran_as(self) -> dict[str, object]:
        """By column, the schedule that its rows ran under, whichever was asked for."""
        own = dict(zip(PARAMETERS[2:], (OWN_SCHEDULE, 0), strict=True))
        return own if self.own_schedule else {}


NO_OVERRIDES = Overrides()


def observations(store: Path, platform: str, region: str, of: Identity) -> list[Observation]:
    return [
        each
        for each in read_observations(store, platform, region)
        if (each.region_source, each.flags) == (of.region_source, digest(of.flags))
    ]


def refusal_message(shard: Shard, refusal: str) -> str:
    return (
        f"{shard.region} cannot be swept at size {shard.size} on platform {shard.platform}: "
        f"{refusal}. Remove that from the region, or leave the region out of `regions:`."
    )
