"""What each region was built from, and what it was seen to do with the sweep's settings.

The files are named by their content, so that copying stores together loses none.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from hwsweep.files import digest, write_json
from hwsweep.regions.builds import Build
from hwsweep.store.provenance import FORMAT_VERSION, Record
from hwsweep.store.versioned import read_versioned

_Kind = TypeVar("_Kind", bound=BaseModel)


class Observation(Record):
    """Of one untimed run of a user's region."""

    region_source: str
    # As a digest, since exports hold observations and flags may hold paths.
    flags: str
    size: str
    threads: int
    # Whether the schedule that is asked for reaches a loop. None if the run did not tell.
    takes_schedule: bool | None = None
    # How it overrides the thread count or the affinity.
    refusal: str | None = None


def read_builds(store: Path, platform: str, region: str) -> list[Build]:
    return _read(store / platform / region, "_build", Build)


def write_build(store: Path, platform: str, region: str, build: Build) -> None:
    _write(store / platform / region, "_build", [build])


def read_observations(store: Path, platform: str, region: str) -> list[Observation]:
    return _read(store / platform / region, "_observed", Observation)


def write_observations(
    store: Path, platform: str, region: str, observations: Sequence[Observation]
) -> None:
    _write(store / platform / region, "_observed", observations)


def _read(folder: Path, prefix: str, kind: type[_Kind]) -> list[_Kind]:
    def parse(stored: Any) -> list[_Kind]:
        return [kind.model_validate(each) for each in stored["records"]]

    paths = sorted(folder.glob(f"{prefix}-*.json"))
    if_deleted = "the next run writes it again, and keeps the rows"
    return [each for path in paths for each in read_versioned(path, parse, if_deleted) or ()]


def _write(folder: Path, prefix: str, records: Sequence[BaseModel]) -> None:
    if dumped := [each.model_dump() for each in records]:
        content = {"format_version": FORMAT_VERSION, "records": dumped}
        write_json(folder / f"{prefix}-{digest(dumped)}.json", content)
