"""The names of a study's figures and tables, where their files lie, and which are hwsweep's."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from hwsweep.errors import HwsweepError
from hwsweep.files import file_sha256
from hwsweep.jobs.own_files import (
    Verifier,
    has_checksum,
    is_no_newer,
    read_checksums,
    write_checksums,
)
from hwsweep.project.imports import all_platforms
from hwsweep.project.study import Study
from hwsweep.publish.figure_kinds import KINDS, Kind, choices
from hwsweep.report.declarations import FIGURE_FLOAT, TABLE_FLOAT
from hwsweep.study.figures import Choice
from hwsweep.study.layout import Layout

FIGURE_SUFFIXES, TABLE_SUFFIXES = (".pdf", ".png", ".csv"), (".tex", ".csv")
_REPORTS_TITLE = b"<title>hwsweep report</title>"


class FigureFault(HwsweepError):
    pass


class IndexEntry(BaseModel, frozen=True):
    name: str
    kind: str
    # None if it compares platforms.
    platform: str | None
    title: str
    caption: str
    selected: dict[str, list[str | int]]
    # Why it has no files.
    lacking: str | None
    # The user's file that has its name, or the name of its LaTeX float.
    taken: str | None = None
    has_float: bool = False
    is_our_fault: bool = False


INDEX = TypeAdapter(list[IndexEntry])


def named(study: Study, name: str) -> tuple[Choice, Kind, str] | None:
    """What a name such as speedup-local stands for, with its platform if it gives one."""
    entry, _, platform = name.partition("-")
    choice = choices(study.config.figures).get(entry)
    return (choice, KINDS[str(choice.kind)], platform) if choice else None


def files_of(layout: Layout, name: str, kind: str) -> list[Path]:
    if KINDS[kind].spec.is_table:
        return [layout.tables / (name + suffix) for suffix in TABLE_SUFFIXES]
    return [layout.figures / (name + suffix) for suffix in FIGURE_SUFFIXES]


def float_file(layout: Layout, name: str, kind: str) -> Path:
    """LaTeX with its caption. Users write such files too, so a figure does not depend on it."""
    if KINDS[kind].spec.is_table:
        return layout.tables / (name + TABLE_FLOAT)
    return layout.figures / (name + FIGURE_FLOAT)


def files_in(layout: Layout, index: Iterable[IndexEntry]) -> list[Path]:
    paths = []
    for each in (entry for entry in index if not entry.lacking):
        paths += files_of(layout, each.name, each.kind)
        paths += [float_file(layout, each.name, each.kind)] * each.has_float
    return paths


def _index(layout: Layout) -> list[IndexEntry]:
    """Empty if it is damaged, or a user's file of that name."""
    with suppress(OSError, ValueError):
        index = INDEX.validate_json(layout.figure_index.read_bytes())
        if all(each.kind in KINDS for each in index):
            return index
    return []


def drawn(layout: Layout) -> list[IndexEntry]:
    """The index's entries that have files."""
    return [entry for entry in _index(layout) if not entry.lacking]


def require_no_faults(layout: Layout) -> None:
    if names := [entry.name for entry in _index(layout) if entry.is_our_fault]:
        raise FigureFault(
            f"{', '.join(names)} could not be drawn, by a fault of hwsweep's. The other figures "
            f"are there, and {layout.log('report', 'figures')} has the cause."
        )


def drawn_files(layout: Layout) -> list[Path]:
    return files_in(layout, _index(layout))


def is_a_users(path: Path) -> bool:
    """Whether something that hwsweep never wrote has that name."""
    return os.path.lexists(path) and path.name not in (read_checksums(path.parent) or {})


def name_is_taken(path: Path) -> str:
    return f"It needs the name {path.parent.name}/{path.name}, which a file of yours has. Move it."


def refuse_users_files(paths: Collection[Path]) -> None:
    for path in filter(is_a_users, paths):
        raise HwsweepError(f"{path.stem} is not drawn. {name_is_taken(path)}")


def is_edited(path: Path) -> bool:
    checksum = (read_checksums(path.parent) or {}).get(path.name)
    return checksum is not None and os.path.lexists(path) and not has_checksum(path, checksum)


def remove_all_but(layout: Layout, current: Collection[Path]) -> None:
    """A figure that the study no longer has data for would otherwise pass for current."""
    # By name, since both folders may be links to one.
    names = {path.name for path in (*current, layout.figure_index)}
    for folder in (layout.figures, layout.tables):
        recorded = read_checksums(folder) or {}
        for name in recorded.keys() - names:
            if has_checksum(folder / name, recorded[name]) and "/" not in name:
                (folder / name).unlink()
        write_checksums(folder, {name: recorded[name] for name in recorded.keys() & names})


def unrecorded_checksums(layout: Layout) -> dict[Path, dict[str, str]]:
    """Where there are no checksums, as from an earlier version, the index says what was drawn."""
    listed = [layout.figure_index, *drawn_files(layout)] if _index(layout) else []
    # Those that were drawn by name have only their logs to show for it.
    for log in layout.log("report", "").parent.glob("*.log"):
        if (kind := log.stem.partition("-")[0]) in KINDS:
            listed += files_of(layout, log.stem, kind)
    found = {}
    for folder in (layout.figures, layout.tables):
        if read_checksums(folder) is not None:
            continue
        if paths := [folder / path.name for path in listed if (folder / path.name).is_file()]:
            # One that may have been edited since gets a checksum that it cannot have.
            found[folder] = {
                path.name: file_sha256(path) if is_no_newer(path, layout.figure_index) else ""
                for path in paths
            }
    if layout.report.is_file() and read_checksums(layout.results) is None:
        with layout.report.open("rb") as file:
            if _REPORTS_TITLE in file.read(1000):
                found[layout.results] = {layout.report.name: file_sha256(layout.report)}
    return found


def damaged_figures(layout: Layout, verifier: Verifier) -> dict[Path, str | None]:
    """Which of the index and the report should go, with the checksums that they should have.

    Snakemake knows only these two, and deletes them before it makes them.
    """
    folders = (layout.figures, layout.tables, layout.results)
    recorded = {each: read_checksums(each) or {} for each in folders} | unrecorded_checksums(layout)

    def checksum(path: Path) -> str | None:
        return recorded[path.parent].get(path.name)

    index, files = _index(layout), [layout.figure_index, *drawn_files(layout)]
    intact = [verifier.is_intact(path, checksum(path)) for path in files]
    # So that every run tries such a figure again, and none passes without it.
    intact += [not entry.is_our_fault for entry in index]
    taken = [layout.results / entry.taken for entry in index if entry.taken]
    damaged = [] if all([*intact, *map(os.path.lexists, taken)]) else [layout.figure_index]
    if not verifier.is_intact(layout.report, checksum(layout.report)):
        damaged.append(layout.report)
    return {path: checksum(path) for path in damaged}


def as_targets(study: Study, name: str) -> list[str]:
    """A figure's file as Snakemake knows it. Without a platform, those of all that have one."""
    if not (found := named(study, name)):
        return []
    choice, kind, platform = found
    names = [name]
    if not (platform or kind.spec.compares_platforms):
        names = _on_every_platform(study, name)
    layout = Layout(Path(), study.layout.partial)
    return [str(files_of(layout, each, str(choice.kind))[0]) for each in names]


def _on_every_platform(study: Study, name: str) -> list[str]:
    """Which platforms have data for it is known only once all figures have been drawn."""
    known = [entry for entry in _index(study.layout) if entry.name.partition("-")[0] == name]
    if names := [entry.name for entry in known if not entry.lacking]:
        return names
    platforms = []
    # Until the imports are read, their platforms have no names.
    with suppress(FileNotFoundError, ValueError):
        platforms = list(all_platforms(study))
    if len(platforms) == 1:
        return [f"{name}-{platforms[0]}"]
    if known:
        raise HwsweepError(f"No platform had a {name} to draw. {known[0].lacking}")
    examples = ", ".join(f"{name}-{each}" for each in platforms or ["PLATFORM"])
    raise HwsweepError(
        f"Name its platform too ({examples}), or draw all with `hwsweep run figures`."
    )
