"""The seconds of a GPU shard's steps, as a pilot or a job's counter pass has measured them."""

from pathlib import Path

from pydantic import Field

from hwsweep.files import digest, read_json, write_json
from hwsweep.project.study import Study
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.grid import Shard
from hwsweep.study.hardware import Device
from hwsweep.sweeps.pilot_record import Pilot

# Seconds, by the names of `Steps`.
Sample = dict[str, float]


class KernelPilot(Pilot):
    hardware: Device | None = None
    # Both by `sample_key`. Of those that are `done`, nothing more is to come.
    samples: dict[str, Sample] = Field({})
    done: list[str] = Field([])


def sample_key(study: Study, shard: Shard, counting: bool) -> str:
    """A sample holds only while all this is the same."""
    platform = study.config.gpu(shard.platform)
    source = study.kernel(shard.platform, shard.region).source_digest
    how = [source, platform.backend, platform.device, platform.flags, counting and platform.events]
    return f"{shard.region} {shard.size} {'counting' if counting else 'timing'} {digest(how)}"


def _passes_path(study: Study, shard: Shard, pin: ActiveIdentity) -> Path:
    return study.layout.work / "counter-passes" / f"{shard}-{pin.identity.name}.json"


def counter_passes(study: Study, shard: Shard, pin: ActiveIdentity) -> dict[str, tuple[float, int]]:
    """By `sample_key`, their seconds and the executions that they counted."""
    path = _passes_path(study, shard, pin)
    return dict(read_json(path)) if path.exists() else {}


def note_counter_pass(
    study: Study, shard: Shard, pin: ActiveIdentity, seconds: float, rows: int
) -> None:
    """The store has only a job's seconds in all, of which this was a part."""
    noted, key = counter_passes(study, shard, pin), sample_key(study, shard, counting=True)
    spent, counted = noted.get(key, (0, 0))
    write_json(_passes_path(study, shard, pin), noted | {key: (spent + seconds, counted + rows)})
