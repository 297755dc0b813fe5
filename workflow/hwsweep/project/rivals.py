"""Choosing among a region's pins, where stores from several sites were copied together.

The copy that came last has replaced `_pin.json`, so that file alone must not decide.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hwsweep.project.standing import Standing, standing
from hwsweep.project.study import Study
from hwsweep.store.measurement import Measurement
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.store.shard import StoredShard, holdings, part_paths, shard_folders
from hwsweep.study.grid import Shard


class Candidate(NamedTuple):
    pin: ActiveIdentity
    lacks_rows: bool
    used: dict[Shard, list[Measurement]]


def rival_pins(
    study: Study, platform: str, region: str, pin: ActiveIdentity, read: Sequence[StoredShard]
) -> list[ActiveIdentity]:
    """Those of the region's other rows. `read` saves work."""
    known = {held.all_parts[0].path.parent: held for held in read if held.measurements}
    found: list[Measurement] = []
    for shard, folder in shard_folders(study.layout.store, platform, region):
        if held := known.get(folder):
            found += [each for each in held.measurements if each is not held.used]
        elif shard.size in study.sizes(platform, region):
            found += holdings(folder).measurements
    oldest_first = sorted(found, key=lambda each: each.newness)
    pins = {m.pin.name: m.pin.of_region for m in oldest_first}
    return [each for name, each in pins.items() if name != pin.name]


def best_pin(
    study: Study,
    platform: str,
    candidates: Sequence[Candidate],
    own: ActiveIdentity | None,
) -> ActiveIdentity:
    """They all fit the config. `own` is that of `_pin.json`, if this study may measure."""
    others = {each.pin.name for each in candidates if each.pin is not own}

    def rank(candidate: Candidate) -> tuple[Standing, str]:
        pin, lacks_rows, used = candidate
        is_under_way = pin is own and lacks_rows and others <= {*pin.supersedes}
        last_used = _last_used(study.layout.store, platform)[_dataset_of(pin)]
        return standing(study.config, used, lacks_rows, is_under_way, last_used), pin.name

    return max(candidates, key=rank).pin if candidates[1:] else candidates[0].pin


def _dataset_of(pin: ActiveIdentity) -> object:
    return pin.identity.hardware, pin.identity.counter_source


def _last_used(store: Path, platform: str) -> dict[object, float]:
    folders = (folder for _, folder in shard_folders(store, platform))
    return _last_used_in(tuple(path for folder in folders for path in part_paths(folder)))


@lru_cache(maxsize=1)
def _last_used_in(parts: tuple[Path, ...]) -> dict[object, float]:
    ends: dict[object, float] = defaultdict(float)
    for folder in {path.parent for path in parts}:
        for each in holdings(folder).measurements:
            key = _dataset_of(each.pin)
            ends[key] = max(ends[key], each.newness[0])
    return ends
