"""A study's `imports:`: the files that the entries name, and the platforms that they hold."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from hwsweep.cluster.output import logged_error
from hwsweep.dataset.description import ImportedFile
from hwsweep.errors import HwsweepError
from hwsweep.files import digest, read_json, yaml_files
from hwsweep.formats.archives.parts import parts_of
from hwsweep.formats.index import Imported, read_index
from hwsweep.formats.naming.patterns import NamePattern, is_pattern
from hwsweep.project.platforms import StudyPlatform
from hwsweep.project.study import Study
from hwsweep.study.imports import Import
from hwsweep.study.layout import Layout
from hwsweep.study.objectives import Objective, objective_named

log = logging.getLogger(__name__)

INDEX = "index.json"
# The index's name in an export, which marks a folder of files that have been read already.
PINNED_INDEX = "hwsweep-import.json"


def entries(study: Study) -> dict[str, Import]:
    """By a key of their settings, so that reordering them rebuilds nothing. Another objective
    reads nothing again."""
    found: dict[str, Import] = {}
    for each in study.config.imports:
        key = digest(each.model_dump(exclude_defaults=True, exclude={"objective"}))
        if found.setdefault(key, each).objective != each.objective:
            raise HwsweepError(
                f"Two entries of `imports` read {each.files[0]} with different objectives. "
                "Keep one."
            )
    return found


def typed_paths(study: Study, entry: Import) -> list[Path]:
    """Patterns stay as they are."""
    return [study.layout.root / Path(name).expanduser() for name in entry.files]


def named_paths(study: Study, entry: Import) -> list[Path]:
    found = []
    for name, path in zip(entry.files, typed_paths(study, entry), strict=True):
        pattern = NamePattern(path) if is_pattern(path) else None
        if not (matches := pattern.paths if pattern else [path] * path.exists()):
            raise HwsweepError(
                f"imports: no file matches '{name}'.{pattern.hint() if pattern else ''} Paths "
                f"start from the study folder, {study.layout.root.absolute()}."
            )
        found += matches
    results = (study.layout.root / "results").resolve()
    for path in found:
        if results.is_relative_to(path.resolve()):
            raise HwsweepError(f"imports: '{path}' holds the study's own results. Name less.")
    return found


def file_stamps(study: Study, entry: Import) -> list[tuple[str, int, int]]:
    """Snakemake would miss a file that was replaced by an older one, or taken from a folder."""
    files = {
        file
        for path in named_paths(study, entry)
        for file in (path.rglob("*") if path.is_dir() else parts_of(path))
        if file.is_file()
    }
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(files)]


@dataclass
class ImportState:
    files: tuple[str, ...]
    # None until a run has read the files.
    executions: int | None = None
    platforms: list[str] = field(default_factory=list)
    error: str | None = None


def import_states(study: Study) -> list[ImportState]:
    states = []
    for key, entry in entries(study).items():
        states.append(state := ImportState(entry.files))
        index, log_file = study.layout.imported(key) / INDEX, study.layout.log("import", key)
        try:
            regions = [region for file in read_index(index) for region in file.regions]
            state.executions = sum(rows for _, _, rows in regions)
            state.platforms = sorted({name for name, _, _ in regions})
        except (FileNotFoundError, ValueError):
            state.error = logged_error(log_file)
        try:
            named_paths(study, entry)
        except HwsweepError as error:
            state.error = str(error)
    return states


def folder_name(name: str) -> str:
    """For a name from a user's file, which may hold anything."""
    return re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-._")[:64] or digest(name)


def platform_folder(study: Study, name: str) -> str:
    """A user may call an imported platform as its files do."""
    return name if name in study.platforms else folder_name(name)


def imported_region_folder(region: str) -> str:
    return f"{folder_name(region)}-{digest(region)[:6]}"


@dataclass
class ImportedPlatform(StudyPlatform):
    is_imported = True
    may_sweep_openmp = True

    layout: Layout
    # As its files have it. The study calls it by its `folder_name`.
    name: str
    # The Parquet files that hold each region's executions.
    regions: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    files: list[ImportedFile] = field(default_factory=list)
    largest_region_rows: int = 0
    # The regions whose executions give parameters.
    tunable: set[str] = field(default_factory=set)
    # Of the files that hold it.
    parameters: set[str] = field(default_factory=set)
    # The regions whose repetitions are rounds.
    of_separate_runs: set[str] = field(default_factory=set)
    # Of the regions whose entries give one.
    objectives: dict[str, str] = field(default_factory=dict)
    has_counter_columns: bool = False

    @property
    def may_have_counters(self) -> bool:
        return self.has_counter_columns

    def own_objectives(self) -> dict[str, Objective]:
        return {region: objective_named(name) for region, name in self.objectives.items()}

    def summary_jobs(self) -> list[Path]:
        return [self.layout.imported_summaries(folder_name(self.name))]

    def swept_regions(self, configurations: int = 2) -> list[str]:
        return sorted(self.tunable)

    def placed_regions(self) -> list[str]:
        patterns = yaml_files(self.layout.patterns)
        return [region for region in self.regions if region in patterns]

    @property
    def pieces(self) -> list[Path]:
        return sorted({path for paths in self.regions.values() for path in paths})

    @property
    def folders(self) -> list[Path]:
        return sorted({path.parent for path in self.pieces})


def _indexed(study: Study) -> Iterator[tuple[Import, Path, Imported]]:
    for key, entry in entries(study).items():
        folder = study.layout.imported(key)
        for file in read_index(folder / INDEX):
            yield entry, folder / file.piece, file


def imported_platforms(study: Study) -> dict[str, ImportedPlatform]:
    """By the names of their folders. A file that two entries name counts once."""
    platforms: dict[str, ImportedPlatform] = {}
    seen: dict[tuple[object, ...], Import] = {}
    named_after: dict[tuple[str, str], tuple[Import, Imported]] = {}
    spellings: dict[tuple[str, ...], tuple[Import, str]] = {}
    for entry, piece, file in _indexed(study):
        notes = [*file.notes, *dict.fromkeys(_twin_notes(spellings, entry, file))]
        described = ImportedFile(
            name=file.name, format=file.format, sha256=file.sha256, notes=notes
        )
        for name, region, rows in file.regions:
            platform = platforms.setdefault(folder_name(name), ImportedPlatform(study.layout, name))
            if platform.name != name or folder_name(name) in study.config.platforms:
                raise HwsweepError(
                    f"{file.name} is of platform '{name}', and another platform of this study "
                    "has that name or one too like it. Give the import a `platform:` of its own."
                )
            if (own := entry.objective) and platform.objectives.setdefault(region, own) != own:
                raise HwsweepError(
                    f"Two entries of `imports` give region '{region}' on '{name}' different "
                    f"objectives, {platform.objectives[region]} and {own}. Keep one."
                )
            if not file.names_its_regions:
                first_entry, first = named_after.setdefault((name, region), (entry, file))
                if first_entry is not entry:
                    _refuse_namesake(first, file, region)
            given = (entry.size, file.captured, *sorted(entry.parameters.items()))
            if earlier := seen.get(key := (file.sha256, name, region, given)):
                if earlier.model_dump(exclude={"files"}) != entry.model_dump(exclude={"files"}):
                    raise HwsweepError(
                        f"Two entries of `imports` read {file.name} with different settings. "
                        "Keep it in one."
                    )
            else:
                seen[key] = entry
                platform.regions[region].append(piece)
                platform.tunable |= {region} if file.parameters else set()
                platform.parameters.update(file.parameters)
                platform.has_counter_columns |= file.may_have_counters
                platform.of_separate_runs |= {region} if entry.separate_runs else set()
                platform.largest_region_rows = max(platform.largest_region_rows, rows)
                platform.files += [] if described in platform.files else [described]
    return platforms


def _twin_notes(
    spellings: dict[tuple[str, ...], tuple[Import, str]], entry: Import, file: Imported
) -> Iterator[str]:
    """Within an entry, reading has told of them."""
    for platform, region, _ in file.regions:
        for kind, name, within in (("platform", platform, ""), ("region", region, platform)):
            other, first = spellings.setdefault((kind, within, name.casefold()), (entry, name))
            if first != name and other is not entry:
                yield _warn_of_twins(kind, first, name)


@cache
def _warn_of_twins(kind: str, first: str, second: str) -> str:
    """Once in a process. Returns a note."""
    note = (
        f"the {kind}s '{first}' and '{second}' of two entries differ only in case, and stay "
        f"apart; if they are one, give them one `{kind}:`"
    )
    log.warning("imports: %s.", note)
    return note


def _refuse_namesake(first: Imported, second: Imported, region: str) -> None:
    if first.sha256 != second.sha256 and Path(first.name).parent != Path(second.name).parent:
        raise HwsweepError(
            f"{first.name} and {second.name} name no region, and would both become "
            f"'{region}'. Give each a `region:`."
        )


def all_platforms(study: Study) -> dict[str, StudyPlatform]:
    return {**study.platforms, **imported_platforms(study)}


def find_platform(study: Study, name: str) -> StudyPlatform:
    """A measured platform's jobs may run before the imports are read."""
    if not (found := study.platforms.get(name) or imported_platforms(study).get(name)):
        raise HwsweepError(f"This study has no platform '{name}'.")
    return found


def summary_folders(study: Study, platform: str) -> dict[str, Path]:
    """Each region's. Jobs ask for one region after another, so it reads no import's index."""
    if platform in study.platforms:
        return {each: study.layout.summary(platform, each) for each in study.regions[platform]}
    folder = study.layout.imported_summaries(platform)
    return {region: folder / name for region, name in read_json(folder / "regions.json").items()}
