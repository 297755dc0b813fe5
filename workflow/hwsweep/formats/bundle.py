"""An export's folder: sealing it with checksums, and finding its executions on the way back in."""

import re
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.files import file_sha256, write_bytes, write_json
from hwsweep.formats.source import Source

EXECUTIONS = "executions.csv"
_DERIVED = ("signatures.csv", "labels.csv", "t4/")
_CHECKSUMS = "SHA256SUMS"
_PROVENANCE = "provenance.json"
_VERSION_KEY = "hwsweep_export_format"
_VERSION = 1


def seal(folder: Path, provenance: dict[str, Any]) -> None:
    write_json(folder / _PROVENANCE, {_VERSION_KEY: _VERSION, **provenance})
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lines = [f"{file_sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in files]
    write_bytes(folder / _CHECKSUMS, "".join(lines).encode())


def measurements_among(sources: list[Source]) -> list[Source]:
    """Of an export only the executions, since all else in it is derived from them."""
    for source in list(sources):
        version = re.match(rf'\s*\{{\s*"{_VERSION_KEY}": (\d+)', source.head)
        if version and source.name.endswith(_PROVENANCE):
            if int(version[1]) > _VERSION:
                raise source.error("a newer hwsweep wrote this export. Upgrade hwsweep.")
            root = source.name.removesuffix(_PROVENANCE)
            inside = {s.name.removeprefix(root): s for s in sources if s.name.startswith(root)}
            kept = _verified_executions(root, inside)
            sources = [each for each in sources if each in kept or not each.name.startswith(root)]
    # Likewise for one platform's folder of an export.
    folders = [
        s.name.removesuffix(EXECUTIONS) for s in sources if s.name.endswith(f"/{EXECUTIONS}")
    ]
    derived = tuple(folder + name for folder in folders for name in _DERIVED)
    return [each for each in sources if not each.name.startswith(derived)]


def _verified_executions(root: str, inside: dict[str, Source]) -> list[Source]:
    if _CHECKSUMS not in inside:
        raise HwsweepError(
            f"The export {root or '.'} lacks its {_CHECKSUMS}. Name its whole folder, or only "
            f"its {EXECUTIONS} files."
        )
    kept = []
    for checksum, name in re.findall(r"^(\w{64})  (.+)$", inside[_CHECKSUMS].text(), re.MULTILINE):
        if name.endswith(f"/{EXECUTIONS}"):
            if name not in inside:
                raise HwsweepError(f"The export {root or '.'} lacks its file {name}.")
            if file_sha256(inside[name].path) != checksum:
                raise inside[name].error(
                    "it does not match the export's checksum. If you changed it on purpose, "
                    "import that file alone."
                )
            kept.append(inside[name])
    return kept
