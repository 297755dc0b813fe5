"""The index of a folder of imported files. Reading it loads none of the formats."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from hwsweep.files import read_json, write_json


@dataclass(frozen=True)
class Imported:
    """What became of one file."""

    name: str
    format: str
    notes: list[str]
    # The Parquet file with its executions.
    piece: str
    # Each platform and region in it, with their rows.
    regions: list[tuple[str, str, int]]
    names_its_regions: bool
    parameters: list[str]
    sha256: str | None = None
    # An index in an earlier export does not say.
    may_have_counters: bool = True
    # A digest of the values that a pattern took from its name.
    captured: str | None = None

    @property
    def rows(self) -> int:
        return sum(rows for _, _, rows in self.regions)


def read_index(path: Path) -> list[Imported]:
    return TypeAdapter(list[Imported]).validate_python(read_json(path))


def write_index(path: Path, files: list[Imported]) -> None:
    write_json(path, [asdict(each) for each in files])
