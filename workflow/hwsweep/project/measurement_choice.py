"""Which of a shard's measurements a study uses."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from hwsweep.files import read_json, write_json
from hwsweep.project.standing import standing
from hwsweep.project.study import Study
from hwsweep.store.measurement import Measurement
from hwsweep.store.shard import StoredShard
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout


class AgainRequest(BaseModel):
    """It lies outside the store, so that a copy of the store asks nothing of another machine."""

    series: str
    patterns: tuple[str, ...]


def read_request(layout: Layout, shard: Shard) -> AgainRequest | None:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return AgainRequest.model_validate(read_json(layout.again(shard)))
    return None


def write_request(layout: Layout, shard: Shard, request: AgainRequest) -> None:
    write_json(layout.again(shard), request.model_dump())


def with_choice(
    study: Study, shard: Shard, held: StoredShard, missing: Callable[[Measurement], int]
) -> StoredShard:
    """The newest complete one, or else the one that lacks least, unless the user chooses."""
    if not study.config.platforms[shard.platform].frozen and (
        request := read_request(study.layout, shard)
    ):
        begun = held.going_on_from(Measurement(series=request.series))
        if not begun.parts or missing(begun):
            return replace(held, used=begun)
    if len(held.measurements) < 2:
        return held
    best = max(held.measurements, key=lambda m: standing(study.config, {shard: [m]}, missing(m)))
    return replace(held, used=best)
