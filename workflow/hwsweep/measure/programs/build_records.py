"""What is known of a program's builds: above all, the files that each read."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from hwsweep.files import read_json
from hwsweep.measure.harness import RegionFailure
from hwsweep.regions.programs import BuildFiles


class BuildRecord(BaseModel):
    files: BuildFiles
    # What it wrote, if it has no folder of its own.
    products: dict[str, str]
    error: str | None
    attempt: int
    # Of the platform and the config's steps.
    recipe: str
    made_at: float


def records_in(folder: Path) -> dict[Path, BuildRecord]:
    records = {}
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError):
            records[path] = BuildRecord.model_validate(read_json(path))
    return records


def require_built(record: BuildRecord) -> None:
    if record.error:
        raise RegionFailure("compile_failed", record.error)
