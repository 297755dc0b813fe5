"""The jobs that draw a study's figures and tables: all of them, or one by name."""

import json
import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from hwsweep.analyses.registry import ANALYSES
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import digest, read_json, write_json
from hwsweep.freshness import code_digest
from hwsweep.jobs.own_files import has_checksum, read_checksums, write_own
from hwsweep.project.imports import all_platforms
from hwsweep.project.study import Study
from hwsweep.publish.figure_files import (
    INDEX,
    FigureFault,
    IndexEntry,
    files_in,
    files_of,
    float_file,
    is_a_users,
    name_is_taken,
    named,
    remove_all_but,
    require_no_faults,
)
from hwsweep.publish.figure_kinds import KINDS, choices
from hwsweep.publish.results import read_results
from hwsweep.report.rendering import RenderedFigure
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow
from hwsweep.store.lease import Lease
from hwsweep.study.figures import SELECTORS, Choice, matching

log = logging.getLogger(__name__)
_NOT_SELECTED = "It needs this platform among the `platforms` that `figures:` selects."


class _NameTaken(NothingToShow):
    def __init__(self, path: Path) -> None:
        super().__init__(name_is_taken(path))
        self.path = path


def write_figures(study: Study, analyses: Collection[str] = ANALYSES) -> None:
    layout = study.layout
    platforms = [read_results(study, name, analyses) for name in all_platforms(study)]
    for problem in _idle_patterns(study.config.figures, platforms):
        # What it means may yet be measured.
        if not any(each.dataset.incomplete for each in platforms):
            raise HwsweepError(problem)
        log.warning("%s", problem)
    record, known, index = study.layout.work / "figures.json", {}, []
    with suppress(OSError, ValueError):
        known = read_json(record)
    # If this job is cut short, no digest may vouch for a file that it has replaced.
    record.unlink(missing_ok=True)
    digests = {}
    for figure, platform in _figures(study, platforms):
        if KINDS[figure.spec.name].analysis not in (None, *analyses):
            continue
        entry = partial(_entry, figure, platform)
        try:
            digests[figure.name] = _write(study, figure, known.get(figure.name))
            index.append(_drawn_entry(study, figure, platform))
        except _NameTaken as taken:
            log.warning("%s is not drawn. %s", figure.name, taken)
            index.append(entry(str(taken), taken=str(taken.path.relative_to(layout.results))))
        except NothingToShow as lacking:
            index.append(entry(str(lacking)))
        except HwsweepError:
            raise
        except Exception as error:
            log.warning("%s could not be drawn.", figure.name, exc_info=True)
            reason = f"It could not be drawn, which is a fault of hwsweep's: {error!r}"
            index.append(entry(reason, is_our_fault=True))
    remove_all_but(layout, files_in(layout, index))
    write_json(record, digests)
    listing = json.dumps(INDEX.dump_python(index, exclude_defaults=True), indent=1)
    write_own(layout.figures, {layout.figure_index.name: listing.encode()})
    require_no_faults(layout)


def write_sound_figures(study: Study) -> None:
    """One figure's fault should not cost the whole report. The run fails once that is written."""
    with suppress(FigureFault):
        write_figures(study)


def write_figure(study: Study, name: str) -> None:
    if not (found := named(study, name)):
        raise HwsweepError(f"This study has no figure '{name}'. {suggestion(name, KINDS)}")
    _, kind, platform = found
    names = [platform] if platform else all_platforms(study)
    platforms = [read_results(study, each, kind.analyses) for each in names]
    figure = next((each for each, _ in _figures(study, platforms) if each.name == name), None)
    if not figure:
        raise HwsweepError(f"There is no {name} to draw. {_NOT_SELECTED}")
    own = {name.partition("-")[0]: figure.choice.model_copy(update={"platforms": None})}
    for problem in _idle_patterns(own, platforms):
        log.warning("%s", problem)
    (study.layout.work / "figures.json").unlink(missing_ok=True)
    try:
        _write(study, figure, None)
    except NothingToShow as lacking:
        raise HwsweepError(f"There is no {name} to draw. {lacking}") from None


def _figures(
    study: Study, platforms: Sequence[PlatformResults]
) -> Iterator[tuple[RenderedFigure, str | None]]:
    """Each with its platform, or with None if it compares them. A platform's come together."""
    entries = choices(study.config.figures)
    for one in (*platforms, None):
        for name, choice in entries.items():
            spec, section, _ = KINDS[str(choice.kind)]
            if spec.compares_platforms == (one is None):
                some = [one] if one else platforms
                chosen = [
                    each for each in some if choice.admits("platforms", each.name, each.title)
                ]
                if chosen or name == choice.kind:
                    full_name = f"{name}-{one.name}" if one else name
                    yield (
                        RenderedFigure(full_name, spec, section, choice, chosen),
                        one.name if one else None,
                    )


def _entry(
    figure: RenderedFigure,
    platform: str | None,
    lacking: str | None,
    taken: str | None = None,
    is_our_fault: bool = False,
) -> IndexEntry:
    return IndexEntry(
        name=figure.name,
        kind=figure.spec.name,
        platform=platform,
        title=figure.spec.title,
        caption=figure.spec.caption,
        selected=figure.choice.model_dump(include=set(SELECTORS), exclude_none=True),
        lacking=lacking,
        taken=taken,
        is_our_fault=is_our_fault,
    )


def _drawn_entry(study: Study, figure: RenderedFigure, platform: str | None) -> IndexEntry:
    path = float_file(study.layout, figure.name, figure.spec.name)
    taken = str(path.relative_to(study.layout.results)) if is_a_users(path) else None
    entry = _entry(figure, platform, None, taken)
    return entry.model_copy(update={"caption": figure.caption, "has_float": not taken})


def _write(study: Study, figure: RenderedFigure, known: str | None) -> str:
    """Returns a digest of all that decides the files. If it is the known one, they stay."""
    if not figure.platforms:
        raise NothingToShow(_NOT_SELECTED)
    numbers, paths = figure.csv(), files_of(study.layout, figure.name, figure.spec.name)
    latex = float_file(study.layout, figure.name, figure.spec.name)
    decisive = [code_digest("report"), figure.choice.kind, figure.choice.width, numbers.decode()]
    # The caption has all that the figure's footer says.
    decisive.append(figure.full_caption)
    folder = paths[0].parent
    recorded = read_checksums(folder) or {}
    ours = paths + [latex] * (not is_a_users(latex))
    intact = (has_checksum(path, recorded.get(path.name)) for path in ours)
    if (found := digest(decisive)) != known or not all(intact):
        if figure.spec.draw:
            log.info("  drawing %s", figure.name)
        by_suffix = figure.rendered() | {".csv": numbers}
        contents = {figure.name + suffix: content for suffix, content in by_suffix.items()}
        for path in filter(is_a_users, [*paths, latex]):
            if not (path.is_file() and path.read_bytes() == contents[path.name]):
                if path != latex:
                    raise _NameTaken(path)
                log.warning("%s is a file of yours, so no caption is written there.", path)
                del contents[path.name]
        with _alone(study):
            write_own(folder, contents)
    return found


@contextmanager
def _alone(study: Study) -> Iterator[None]:
    """Figures that are asked for by name are drawn side by side, and share their checksums."""
    lease = Lease(study.layout.work / "checksums")
    lease.acquire_within(math.inf)
    try:
        yield
    finally:
        lease.release()


def _idle_patterns(
    entries: Mapping[str, Choice], platforms: Sequence[PlatformResults]
) -> Iterator[str]:
    """A misspelt name would leave a region out of a figure, and nobody might notice."""
    if not entries:
        return
    shards = [each.configurations() for each in platforms]
    known = {
        "platforms": {name for each in platforms for name in (each.name, each.title)},
        "regions": {name for each in shards for name in each["region"].unique()},
        "sizes": {name for each in shards for name in each["size"].unique()},
        "threads": {str(count) for each in platforms for count in each.scaling["threads"].unique()},
        "counters": {name for each in platforms for name in each.dataset.counters},
    }
    for entry, choice in entries.items():
        for key, names in known.items():
            for pattern in getattr(choice, key) or ():
                if not matching(pattern, names):
                    where = platforms[0].title if len(platforms) == 1 else "this study"
                    hint = suggestion(str(pattern), sorted(names)[:200]) if names else ""
                    yield f"figures.{entry}.{key}: '{pattern}' matches nothing in {where}. {hint}"
