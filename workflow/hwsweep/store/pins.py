"""Which identity a study uses for each region. Pins lie in the store and travel with it."""

from collections import Counter
from pathlib import Path

from hwsweep.files import write_json
from hwsweep.store.part import Part
from hwsweep.store.provenance import FORMAT_VERSION, ActiveIdentity, Identity
from hwsweep.store.shard import holdings, shard_folders
from hwsweep.store.versioned import read_versioned


def _pin_path(store: Path, platform: str, region: str) -> Path:
    return store / platform / region / "_pin.json"


def read_pin(store: Path, platform: str, region: str) -> ActiveIdentity | None:
    path = _pin_path(store, platform, region)
    if_deleted = "the identity with the most rows is then used"
    pin = read_versioned(path, ActiveIdentity.model_validate, if_deleted)
    return pin or _pin_from_parts(store, platform, region)


def _pin_from_parts(store: Path, platform: str, region: str) -> ActiveIdentity | None:
    """For a store of which only the Parquet files were copied."""
    parts = _parts(store, platform, region)
    rows: Counter[Identity] = Counter()
    for part in parts:
        rows[part.footer.pin.identity] += part.rows
    ranked = sorted(parts, key=lambda part: (rows[part.footer.pin.identity], part.started))
    return ranked[-1].footer.pin if ranked else None


def _parts(store: Path, platform: str, region: str) -> list[Part]:
    folders = shard_folders(store, platform, region)
    return [part for _, folder in folders for part in holdings(folder).all_parts]


def pinned_regions(store: Path, platform: str) -> list[str]:
    """Whether or not the config still has them."""
    below = store / platform
    return sorted(path.parent.relative_to(below).as_posix() for path in below.glob("*/*/_pin.json"))


def write_pin(store: Path, platform: str, region: str, pin: ActiveIdentity) -> None:
    """Until its rows are complete, it takes precedence over the pins of those that are stored."""
    others = {part.footer.pin.name for part in _parts(store, platform, region)} - {pin.name}
    pin = pin.model_copy(update={"supersedes": tuple(sorted(others))})
    content = {"format_version": FORMAT_VERSION, **pin.model_dump(mode="json")}
    write_json(_pin_path(store, platform, region), content)
