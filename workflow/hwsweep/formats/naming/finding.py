"""From the paths and patterns that a user gives to the files to read, with their names' values."""

import filecmp
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hwsweep.errors import HwsweepError, and_more
from hwsweep.formats.archives.unpacking import unpack
from hwsweep.formats.export.bundle import measurements_among
from hwsweep.formats.naming.file_names import name_regions, short_names
from hwsweep.formats.naming.patterns import (
    COMPRESSED,
    NamePattern,
    is_pattern,
    values_in,
    with_fields,
)
from hwsweep.formats.source import InputFile
from hwsweep.study.imports import LABELS, ReadOptions, typed_values

log = logging.getLogger(__name__)


def find_files(paths: Sequence[Path], options: ReadOptions, scratch: Path) -> list[InputFile]:
    patterns = {path: NamePattern(path) for path in paths if is_pattern(path)}
    for pattern in patterns.values():
        _check(pattern, options)
    named = {path: patterns[path].paths if path in patterns else [path] for path in paths}
    sources = measurements_among(unpack([p for some in named.values() for p in some], scratch))
    missed = _match(list(patterns.values()), sources)
    # What only a pattern's archive brought along must match it.
    whole = {
        p
        for path, some in named.items()
        if path not in patterns or patterns[path].takes_all
        for p in some
    }
    if any(not each.takes_all for each in patterns.values()):
        unmatched = {s.name for s in sources if not s.pattern and not _is_within(s.name, whole)}
        missed += sorted(unmatched)
        sources = [each for each in sources if each.name not in unmatched]
    if not sources:
        raise HwsweepError(f"There is no file to import in {', '.join(map(str, paths))}.")
    _note_missed(missed, sources)
    _give_options(sources, options)
    sources = _distinct(sources)
    name_regions(sources)
    return sources


def _check(pattern: NamePattern, options: ReadOptions) -> None:
    if not pattern.paths:
        raise HwsweepError(f"No file matches '{pattern.typed}'.{pattern.hint()}")
    for field in pattern.fields:
        if (field in LABELS and getattr(options, field)) or field in options.parameters:
            option = (
                f"--{field}" if field in LABELS else f"--param {field}={options.parameters[field]}"
            )
            raise HwsweepError(
                f"Both the pattern '{pattern.text}' and {option} give the {field}. Keep one."
            )


def _is_within(name: str, paths: set[Path]) -> bool:
    return any(
        each in paths or Path(f"{each}.001") in paths for each in (Path(name), *Path(name).parents)
    )


def _match(patterns: list[NamePattern], sources: list[InputFile]) -> list[str]:
    """Returns the files that were near a pattern's, and did not match."""
    # A workbook's only table goes by the workbook's name, unless the pattern goes on to the sheet.
    in_full = [(each, getattr(each, "full_name", each.name)) for each in sources]
    for pattern in patterns:
        by_name = {s.name if n == s.name or pattern.splits(s.name) else n: s for s, n in in_full}
        splits = pattern.best_splits(by_name)
        if not splits and not pattern.takes_all:
            pattern.missed += by_name
            raise HwsweepError(f"No file matches '{pattern.typed}'.{pattern.hint()}")
        for name, split in splits.items():
            source, values = by_name[name], values_in(name, split)
            if source.captured and values and source.captured != values:
                raise source.error(
                    f"the patterns '{source.pattern}' and '{pattern.text}' give it different "
                    "values. Make one of them narrower."
                )
            if not source.captured:
                source.pattern, source.captured = pattern.text, dict(values)
                source.template = with_fields(name, split)
    return [name for pattern in patterns for name in pattern.missed]


def _note_missed(missed: list[str], sources: list[InputFile]) -> None:
    def kind(name: str) -> str:
        suffix = Path(COMPRESSED.sub("", name)).suffix.lower()
        return suffix if suffix[1:].isalpha() else ""

    if not missed:
        return
    read = {str(path) for each in sources for path in (Path(each.name), *Path(each.name).parents)}
    kinds = {kind(each.name) for each in sources}
    names = [
        name
        for name in dict.fromkeys(missed)
        if name not in read and (kind(name) in kinds or Path(name).is_dir())
    ]
    if names:
        shown = ", ".join(short_names([sources[0].name, *names[:10]])[1:])
        sources[0].note(f"not read, as the pattern does not match: {shown}{and_more(names, 10)}")


def _give_options(sources: list[InputFile], options: ReadOptions) -> None:
    """A field has one type in all the files."""
    texts = defaultdict(set)
    for source in sources:
        for field, text in source.captured.items():
            texts[field].add(str(text))
    typed = {field: typed_values(some) for field, some in texts.items() if field not in LABELS}
    for source in sources:
        for field, text in source.captured.items():
            value = typed[field][str(text)] if field in typed else text
            # A file's name may be in any encoding.
            source.captured[field] = (
                value.encode(errors="replace").decode() if isinstance(value, str) else value
            )
        given = {k: v for k, v in source.captured.items() if k not in (*LABELS, "repetition")}
        source.set_options(options.model_copy(update={"parameters": options.parameters | given}))


def _distinct(sources: list[InputFile]) -> list[InputFile]:
    kept: dict[object, list[InputFile]] = {}
    distinct = []
    for source in sources:
        alike = kept.setdefault((source.path.stat().st_size, *sorted(source.captured.items())), [])
        if twin := next((s for s in alike if filecmp.cmp(s.path, source.path, False)), None):
            log.info("%s is the same as %s, and adds nothing.", source.name, twin.name)
        else:
            alike.append(source)
            distinct.append(source)
    return distinct
