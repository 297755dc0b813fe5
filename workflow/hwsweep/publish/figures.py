"""The jobs that draw a study's figures and tables: all of them, or one by name."""

import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import digest, read_json, write_json
from hwsweep.jobs.freshness import code_digest
from hwsweep.jobs.own_files import has_checksum, read_checksums, write_own
from hwsweep.project.imports import all_platforms
from hwsweep.project.study import Study
from hwsweep.publish.figure_files import files_of, is_a_users, name_is_taken, named, remove_all_but
from hwsweep.publish.results import read_results
from hwsweep.report.exhibits import Exhibit
from hwsweep.report.results import PlatformResults
from hwsweep.report.subjects import Lacking
from hwsweep.store.lease import Lease
from hwsweep.study.figure_kinds import KINDS, choices
from hwsweep.study.figures import SELECTORS, Choice, matching

log = logging.getLogger(__name__)
_NOT_SELECTED = "It needs this platform among the `platforms` that `figures:` selects."


class _NameTaken(Lacking):
    def __init__(self, path: Path) -> None:
        super().__init__(name_is_taken(path))
        self.path = path


def write_figures(study: Study) -> None:
    layout = study.layout
    platforms = [read_results(study, name) for name in all_platforms(study)]
    for problem in _idle_patterns(study.config.figures, platforms):
        # What it means may yet be measured.
        if not any(each.dataset["incomplete"] for each in platforms):
            raise HwsweepError(problem)
        log.warning("%s", problem)
    record, known, index = study.layout.work / "figures.json", {}, []
    with suppress(OSError, ValueError):
        known = read_json(record)
    # If this job is cut short, no digest may vouch for a file that it has replaced.
    record.unlink(missing_ok=True)
    for exhibit, platform in _exhibits(study, platforms):
        entry = _described(exhibit, platform)
        try:
            entry["digest"] = _write(study, exhibit, known.get(exhibit.name))
        except _NameTaken as taken:
            log.warning("%s is not drawn. %s", exhibit.name, taken)
            entry |= {"lacking": str(taken), "taken": str(taken.path.relative_to(layout.results))}
        except Lacking as lacking:
            entry["lacking"] = str(lacking)
        except HwsweepError:
            raise
        # Data that one figure cannot cope with should not cost the whole report.
        except Exception as error:
            log.warning("%s could not be drawn.", exhibit.name, exc_info=True)
            entry["lacking"] = f"It could not be drawn, which is a fault of hwsweep's: {error!r}"
        index.append(entry)
    done = (entry for entry in index if not entry["lacking"])
    remove_all_but(layout, [path for e in done for path in files_of(layout, e["name"], e["kind"])])
    write_json(record, {entry["name"]: entry.pop("digest", None) for entry in index})
    write_own(layout.figures, {layout.figure_index.name: json.dumps(index, indent=1).encode()})


def write_figure(study: Study, name: str) -> None:
    found = named(study, name)
    assert found
    _, kind, platform = found
    names = [platform] if platform else all_platforms(study)
    platforms = [read_results(study, each, [kind.stage]) for each in names]
    exhibit = next((each for each, _ in _exhibits(study, platforms) if each.name == name), None)
    if not exhibit:
        raise HwsweepError(f"There is no {name} to draw. {_NOT_SELECTED}")
    own = {name.partition("-")[0]: exhibit.choice.model_copy(update={"platforms": None})}
    for problem in _idle_patterns(own, platforms):
        log.warning("%s", problem)
    (study.layout.work / "figures.json").unlink(missing_ok=True)
    try:
        _write(study, exhibit, None)
    except Lacking as lacking:
        raise HwsweepError(f"There is no {name} to draw. {lacking}") from None


def _exhibits(
    study: Study, platforms: Sequence[PlatformResults]
) -> Iterator[tuple[Exhibit, str | None]]:
    """Each with its platform, or with None if it compares them. A platform's come together."""
    entries = choices(study.config.figures)
    for one in (*platforms, None):
        for name, choice in entries.items():
            if KINDS[str(choice.kind)].compares_platforms == (one is None):
                some = [one] if one else platforms
                chosen = [
                    each for each in some if choice.admits("platforms", each.name, each.title)
                ]
                if chosen or name == choice.kind:
                    full_name = f"{name}-{one.name}" if one else name
                    yield Exhibit(full_name, choice, chosen), one.name if one else None


def _described(exhibit: Exhibit, platform: str | None) -> dict[str, Any]:
    return {
        "name": exhibit.name,
        "kind": exhibit.choice.kind,
        "platform": platform,
        "title": exhibit.subject.title,
        "caption": exhibit.subject.caption,
        "selected": exhibit.choice.model_dump(include=set(SELECTORS), exclude_none=True),
        "lacking": None,
    }


def _write(study: Study, exhibit: Exhibit, known: str | None) -> str:
    """Returns a digest of all that decides the files. If it is the known one, they stay."""
    if not exhibit.platforms:
        raise Lacking(_NOT_SELECTED)
    numbers, paths = exhibit.csv(), files_of(study.layout, exhibit.name, str(exhibit.choice.kind))
    decisive = [code_digest("report"), exhibit.choice.kind, exhibit.choice.width, numbers.decode()]
    folder = paths[0].parent
    recorded = read_checksums(folder) or {}
    intact = (has_checksum(path, recorded.get(path.name)) for path in paths)
    if (found := digest(decisive)) != known or not all(intact):
        if exhibit.subject.draw:
            log.info("  drawing %s", exhibit.name)
        contents = exhibit.rendered() | {".csv": numbers}
        for path in filter(is_a_users, paths):
            if not (path.is_file() and path.read_bytes() == contents[path.suffix]):
                raise _NameTaken(path)
        with _alone(study):
            write_own(folder, {path.name: contents[path.suffix] for path in paths})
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
        "counters": {name for each in platforms for name in each.dataset["counters"]},
    }
    for entry, choice in entries.items():
        for key, names in known.items():
            for pattern in getattr(choice, key) or ():
                if not matching(pattern, names):
                    where = platforms[0].title if len(platforms) == 1 else "this study"
                    hint = suggestion(str(pattern), sorted(names)[:200]) if names else ""
                    yield f"figures.{entry}.{key}: '{pattern}' matches nothing in {where}. {hint}"
