"""Which regions each program has. That lies in the store, so analysing needs no binary."""

from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.files import digest, read_json, write_json
from hwsweep.regions.programs import Inventory
from hwsweep.store.part import check_format
from hwsweep.store.provenance import FORMAT_VERSION


def inventory_path(store: Path, platform: str, program: str) -> Path:
    return store / platform / program / "_program.json"


def read_inventories(store: Path, platform: str, program: str) -> list[Inventory]:
    """The one in use, and after it the others that were ever written. None without the first."""
    path = inventory_path(store, platform, program)
    if not (in_use := _read(path)):
        return []
    others = filter(None, map(_read, sorted(path.parent.glob("_program-*.json"))))
    return [in_use, *(each for each in others if each != in_use)]


def _read(path: Path) -> Inventory | None:
    try:
        stored = read_json(path)
        check_format(path, stored["format_version"])
        return Inventory.model_validate(stored)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise HwsweepError(
            f"{path} is damaged. Delete it: the next run finds the regions again, and keeps "
            "their rows."
        ) from None


def write_inventory(store: Path, platform: str, program: str, inventory: Inventory) -> None:
    content = {"format_version": FORMAT_VERSION, **inventory.model_dump()}
    path = inventory_path(store, platform, program)
    # Under a name that no other site's can replace.
    write_json(path.with_stem(f"_program-{digest(content)}"), content)
    write_json(path, content)
