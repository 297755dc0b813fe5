"""Telling the user that shards have several measurements, and which one is used."""

from collections.abc import Iterator, Sequence

from hwsweep.dataset.description import SeveralMeasurements, StoredMeasurement
from hwsweep.errors import HwsweepError
from hwsweep.project.measurement_choice import read_request
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState
from hwsweep.store.measurement import Measurement
from hwsweep.study.grid import Shard


def several_measurements(states: Sequence[RegionState]) -> list[SeveralMeasurements]:
    return [
        SeveralMeasurements(
            shard.region, shard.size, [_described(each, each is used) for each in found]
        )
        for shard, used, found in _with_several(states)
    ]


def require_choices(study: Study, states: Sequence[RegionState]) -> None:
    for shard, used, found in _with_several(states):
        name = study.config.measurement_of(shard.platform, shard.names)
        if name and not used.is_named(name) and not read_request(study.layout, shard):
            listed = "; ".join(str(_described(each, False)) for each in found)
            raise HwsweepError(
                f"platforms.{shard.platform}.measurement: '{name}' names no measurement of "
                f"{shard.region} at {shard.size} that fits the config. There are: {listed}. "
                "For a program, copy the store of that measurement's site again."
            )


def announcement(platform: str, several: Sequence[SeveralMeasurements]) -> str:
    first = several[0]
    return (
        f"Platform {platform}: {len(several)} shard(s) have several measurements, and the dataset "
        f"takes one of each. {first.region} at {first.size} has: "
        f"{'; '.join(map(str, first.measurements))}. `hwsweep status` lists them all, and the "
        "platform's `measurement:` chooses by date or node."
    )


def _with_several(
    states: Sequence[RegionState],
) -> Iterator[tuple[Shard, Measurement, list[Measurement]]]:
    for state in states:
        for each in state.shards:
            found = [*each.held.measurements, *state.others.get(each.shard, ())]
            if len(found) > 1:
                yield each.shard, each.held.used, sorted(found, key=lambda m: m.newness)[::-1]


def _described(measurement: Measurement, used: bool) -> StoredMeasurement:
    sittings = measurement.sittings
    return StoredMeasurement(
        started=sittings[0].started[:19],
        nodes=list(dict.fromkeys(each.node for each in sittings)),
        rows=sum(part.rows for part in measurement.parts),
        identity=measurement.parts[0].footer.pin.identity.name,
        used=used,
    )
