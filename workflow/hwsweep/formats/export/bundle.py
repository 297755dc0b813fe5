"""An export's folder: sealing it with checksums, and finding its executions on the way back in."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.files import file_sha256, write_bytes, write_json
from hwsweep.formats.archives.names import leads_out, shown
from hwsweep.formats.source import InputFile

EXECUTIONS = "executions.csv"
# No platform's folder starts with an underscore.
STUDY, FIGURES, TABLES = "_study", "_figures", "_tables"
_DERIVED = ("signatures.csv", "labels.csv", "t4/")
CHECKSUMS = "SHA256SUMS"
PROVENANCE = "provenance.json"
_VERSION_KEY = "hwsweep_export_format"
_VERSION = 1
_LINE = re.compile(r"^([0-9a-f]{64})  (.+)$", re.MULTILINE)
_OF_A_PLATFORM = re.compile(r"[^_/][^/]*/((executions|signatures|labels)\.csv|t4/[^/]+\.json)")
_ALWAYS = ("README.md", "config.json", "dictionary.csv", PROVENANCE)


def seal(folder: Path, provenance: dict[str, Any]) -> None:
    write_json(folder / PROVENANCE, {_VERSION_KEY: _VERSION, **provenance})
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lines = [f"{file_sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in files]
    write_bytes(folder / CHECKSUMS, "".join(lines).encode())


def sealed_files(folder: Path) -> dict[str, str]:
    """The checksums of what hwsweep wrote there, although a user may have listed more since."""
    if not (folder / CHECKSUMS).is_file():
        return {}
    listed = _listed((folder / CHECKSUMS).read_text("utf-8", "replace"))
    if not listed.keys() >= set(_ALWAYS):
        return {}
    folders = tuple(f"{each}/" for each in (STUDY, FIGURES, TABLES))
    own = {
        name: checksum
        for name, checksum in listed.items()
        if name in (*_ALWAYS, "requirements.txt")
        or name.startswith(folders)
        or _OF_A_PLATFORM.fullmatch(name)
    }
    own = {name: checksum for name, checksum in own.items() if not leads_out(name)}
    return own | {CHECKSUMS: file_sha256(folder / CHECKSUMS)}


def _listed(text: str) -> dict[str, str]:
    return {name: checksum for checksum, name in _LINE.findall(text)}


def _roots(sources: list[InputFile]) -> Iterator[str]:
    """Of each export, what its files' names start with."""
    for source in sources:
        if source.name.endswith(PROVENANCE):
            version = re.match(rf'\s*\{{\s*"{_VERSION_KEY}": (\d+)', source.head)
            if version and int(version[1]) > _VERSION:
                raise source.error("a newer hwsweep wrote this export. Upgrade hwsweep.")
            if version:
                yield source.name.removesuffix(PROVENANCE)


def measurements_among(sources: list[InputFile]) -> list[InputFile]:
    """Of an export only the executions, since all else in it is derived from them."""
    for root in list(_roots(sources)):
        advice = "If you changed it on purpose, import that file alone."
        kept = _verified(root, sources, lambda name: name.endswith(f"/{EXECUTIONS}"), advice)
        sources = [s for s in sources if s in kept.values() or not s.name.startswith(root)]
    # Likewise for one platform's folder of an export.
    folders = [
        s.name.removesuffix(EXECUTIONS) for s in sources if s.name.endswith(f"/{EXECUTIONS}")
    ]
    derived = tuple(folder + name for folder in folders for name in _DERIVED)
    return [each for each in sources if not each.name.startswith(derived)]


def pinned_files(export: Path, sources: list[InputFile]) -> dict[str, InputFile]:
    """Every file, checked, by its name in the export."""
    roots = list(_roots(sources))
    if len(roots) != 1:
        raise HwsweepError(
            f"{export} is not one export, or its {PROVENANCE} is damaged. Name what "
            "`hwsweep export` wrote."
        )
    return _verified(roots[0], sources, lambda _: True, "Copy or download the export again.")


def _verified(
    root: str, sources: list[InputFile], is_needed: Callable[[str], bool], advice: str
) -> dict[str, InputFile]:
    inside = {s.name.removeprefix(root): s for s in sources if s.name.startswith(root)}
    if CHECKSUMS not in inside:
        raise HwsweepError(
            f"The export {root or '.'} lacks its {CHECKSUMS}. Name its whole folder, or import "
            f"only its {EXECUTIONS} files."
        )
    text, kept = inside[CHECKSUMS].text(), {}
    listed = _listed(text)
    # What a list that was cut short has lost would be taken as never exported.
    expected = {*_ALWAYS, *filter(_OF_A_PLATFORM.fullmatch, inside)}
    if len(listed) != len(text.strip().splitlines()) or not listed.keys() >= expected:
        raise inside[CHECKSUMS].error(f"it is damaged, or does not list every file. {advice}")
    for name in filter(is_needed, listed):
        if leads_out(name) or not (source := inside.get(shown(name))):
            raise HwsweepError(f"The export {root or '.'} lacks its file {name}. {advice}")
        if file_sha256(source.path) != listed[name]:
            raise source.error(f"it does not match the export's checksum. {advice}")
        kept[name] = source
    return kept
