"""The one order among measurements that could serve a study: named, complete, newest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hwsweep.store.measurement import Measurement
from hwsweep.study.config import Config
from hwsweep.study.grid import Shard


class Standing(NamedTuple):
    """The greatest is used."""

    # By the platform's `measurement:`.
    is_named: bool
    # As after --remeasure: it was chosen here, with the others in view, and is still to finish.
    is_under_way: bool
    completeness: int
    # When the platform last measured on its hardware, which all of its regions must share.
    last_used: float
    newness: tuple[object, ...]


def standing(
    config: Config,
    measurements: Mapping[Shard, Sequence[Measurement]],
    lacking: int,
    is_under_way: bool = False,
    last_used: float = 0,
) -> Standing:
    names = {shard: config.measurement_of(shard.platform, shard.names) for shard in measurements}
    every = [(each, names[shard]) for shard, some in measurements.items() for each in some]
    is_named = any(name and each.is_named(name) for each, name in every)
    newness = max((each.newness for each, _ in every), default=())
    return Standing(is_named, is_under_way, -lacking, last_used, newness)
