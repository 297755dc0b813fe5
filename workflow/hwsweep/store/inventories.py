"""Which regions each program has. That lies in the store, so analysing needs no binary."""

from collections import defaultdict
from pathlib import Path

from hwsweep.files import digest, write_json
from hwsweep.regions.programs import Inventory, SweptProgram
from hwsweep.store.provenance import FORMAT_VERSION
from hwsweep.store.versioned import read_versioned


def _path(store: Path, platform: str, program: str) -> Path:
    return store / platform / program / "_program.json"


def read_inventories(store: Path, platform: str, program: str) -> list[Inventory]:
    """The one in use, and after it the others that were ever written. None without the first."""
    return (
        every_inventory(store, platform, program)
        if _path(store, platform, program).exists()
        else []
    )


def every_inventory(store: Path, platform: str, program: str) -> list[Inventory]:
    path = _path(store, platform, program)
    every = list(filter(None, map(_read, [path, *sorted(path.parent.glob("_program-*.json"))])))
    # Each collector records the files that its own builds and runs have used.
    used: dict[str, dict[str, str]] = defaultdict(dict)
    for each in every:
        used[str(each.lineage)] |= each.used
    outdated = {str(each.lineage) for each in every if each.is_outdated}
    for each in every:
        each.used, each.is_outdated = used[str(each.lineage)], str(each.lineage) in outdated
    return list({each.model_dump_json(): each for each in every}.values())


def _read(path: Path) -> Inventory | None:
    if_deleted = "the next run finds the regions again, and keeps their rows"
    return read_versioned(path, Inventory.model_validate, if_deleted)


def write_inventory(store: Path, platform: str, program: str, inventory: Inventory) -> None:
    path = _path(store, platform, program)
    write_json(path, _write_beside(path, inventory))


def amend_inventory(store: Path, platform: str, source: SweptProgram, **update: object) -> None:
    """Adds to what is known of its files, and leaves the inventory in use as it is."""
    assert source.inventory
    _write_beside(_path(store, platform, source.name), source.inventory.model_copy(update=update))


def _write_beside(path: Path, inventory: Inventory) -> dict[str, object]:
    """Under a name that no other site's can replace."""
    content = {"format_version": FORMAT_VERSION, **inventory.model_dump()}
    write_json(path.with_stem(f"_program-{digest(content)}"), content)
    return content
