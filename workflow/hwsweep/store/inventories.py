"""Which regions each program has. That lies in the store, so analysing needs no binary."""

from collections import defaultdict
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
    every = [in_use, *filter(None, map(_read, sorted(path.parent.glob("_program-*.json"))))]
    # Each collector records the files that its own builds and runs have used.
    used: dict[str, dict[str, str]] = defaultdict(dict)
    for each in every:
        used[str(each.lineage)] |= each.used
    for each in every:
        each.used = used[str(each.lineage)]
    return list({each.model_dump_json(): each for each in every}.values())


def _read(path: Path) -> Inventory | None:
    if_deleted = "the next run finds the regions again, and keeps their rows"
    return read_versioned(path, Inventory.model_validate, if_deleted)


def write_inventory(
    store: Path, platform: str, program: str, inventory: Inventory, in_use: bool = True
) -> None:
    content = {"format_version": FORMAT_VERSION, **inventory.model_dump()}
    path = _path(store, platform, program)
    # Under a name that no other site's can replace.
    write_json(path.with_stem(f"_program-{digest(content)}"), content)
    if in_use:
        write_json(path, content)
