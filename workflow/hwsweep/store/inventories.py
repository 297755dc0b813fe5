"""Which regions each program has. That lies in the store, so analysing needs no binary."""

from pathlib import Path

from hwsweep.files import digest, write_json
from hwsweep.regions.programs import Inventory
from hwsweep.store.provenance import FORMAT_VERSION
from hwsweep.store.versioned import read_versioned


def _path(store: Path, platform: str, program: str) -> Path:
    return store / platform / program / "_program.json"


def read_inventories(store: Path, platform: str, program: str) -> list[Inventory]:
    """The one in use, and after it the others that were ever written. None without the first."""
    path = _path(store, platform, program)
    if not (in_use := _read(path)):
        return []
    others = filter(None, map(_read, sorted(path.parent.glob("_program-*.json"))))
    return [in_use, *(each for each in others if each != in_use)]


def _read(path: Path) -> Inventory | None:
    if_deleted = "the next run finds the regions again, and keeps their rows"
    return read_versioned(path, Inventory.model_validate, if_deleted)


def write_inventory(store: Path, platform: str, program: str, inventory: Inventory) -> None:
    content = {"format_version": FORMAT_VERSION, **inventory.model_dump()}
    path = _path(store, platform, program)
    # Under a name that no other site's can replace.
    write_json(path.with_stem(f"_program-{digest(content)}"), content)
    write_json(path, content)
