"""What the words of a file's name say: a setting, a repetition, or the region."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from os.path import commonpath
from pathlib import Path

from hwsweep.formats.naming.patterns import FIELD
from hwsweep.formats.source import InputFile, stem_of

# By the field that each would be. Before its number, a singular is an ID, as in gpu0 and rank3.
_SETTINGS = {
    "threads": r"(omp_?)?(num_?|n)?(threads?|thr|th|t)|omp|(num_?|n)?(cores|cpus)",
    "ranks": r"np|p|mpi|(num_?|n)?(ranks|procs|processes|tasks)|nproc",
    "nodes": r"(num_?|n)?nodes",
    "gpus": r"(num_?|n)?gpus",
    "size": r"n|size|sz|dim|len|length",
    "block": r"block(_?size)?|blk|bs",
    "tile": r"tile(_?size)?",
    "batch": r"batch_?size",
    "chunk": r"chunk(_?size)?",
    "unroll": r"unroll",
    "workers": r"workers",
    "ppn": r"ppn",
    "opt": r"opt|(?-i:O)(?=[0-3](?!\d))",
}
_WORD = "|".join(_SETTINGS.values())
_VALUE = r"\d+(?:x\d+)*(?:[kmg]i?b?(?![a-z]))?"
_STARTS = r"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z][a-z]))|(?=threads|size))"
_RUN = r"run|rep|repeat|repetition|trial|try|iter|sample|rank|job|slurm|seed|r"
_NUMBERED = re.compile(
    # The first three are no settings, and keep their numbers from being taken for one.
    rf"{FIELD.pattern}|(?<![a-z\d])(?:19|20)\d\d-?[01]\d-?[0-3]\d(?:t[\d:-]+)?(?!\d)"
    rf"|(?<![a-z])(?:{_RUN})[-_=]?\d+(?!\d|threads)"
    rf"|{_STARTS}(?P<before>{_WORD})[-_= ]?(?P<value>{_VALUE})"
    rf"|(?<!\d)(?P<count>\d+)(?P<gap>[-_ ])?(?P<after>{_WORD}|core|cpu|rank|proc|task|node|gpu)"
    r"(?![a-z\d])(?(gap)(?![-_= ]\d))",
    re.IGNORECASE,
)
_OF_A_RUN = re.compile(
    r"(?<!\d)(?:20\d\d[-_.]?[01]\d[-_.]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.]20\d\d)"
    r"(?:[t_ -]?[0-2]\d(?:[-:_.]?[0-5]\d){1,2})?(?!\d)"
    rf"|(?<![a-z])(?:{_RUN}|pid|jobid)[-_=. ]?(?P<number>\d+)",
    re.IGNORECASE,
)


def without_runs(text: str) -> str:
    """Without the dates and runs' numbers, which differ between repetitions."""
    return blanked_runs(text).replace("\0", "")


def blanked_runs(text: str) -> str:
    """Of the same length, with a NUL for each character of a date or of a run's number."""

    def blanked(match: re.Match[str]) -> str:
        kept = match[0].removesuffix(match["number"] or match[0])
        return kept.ljust(len(match[0]), "\0")

    return _OF_A_RUN.sub(blanked, text)


def settings_in(name: str) -> dict[tuple[str, int], re.Match[str]]:
    """By their field and its count so far, as the same word may occur twice."""
    found: dict[tuple[str, int], re.Match[str]] = {}
    for match in _NUMBERED.finditer(name):
        if word := match["before"] or match["after"]:
            field = next(
                (f for f, words in _SETTINGS.items() if re.fullmatch(f"(?i){words}", word)), None
            ) or next(
                (f for f, words in _SETTINGS.items() if re.fullmatch(f"(?i){words}", word + "s")),
                "opt",
            )
            found[field, sum(each == field for each, _ in found)] = match
    return found


def value_of(setting: re.Match[str]) -> str:
    return (setting["value"] or setting["count"]).lstrip("0")


def is_wildcard_for(setting: re.Match[str], pattern: str) -> bool:
    """As in solve_t*.txt, where the user has seen the word and lets its number be anything."""
    wild = r"[-_= ]?[*?[]" if setting["before"] else r"[*?\]][-_ ]?"
    typed = (
        rf"(?<![a-z]){setting['before']}{wild}"
        if setting["before"]
        else rf"{wild}{setting['after']}(?![a-z])"
    )
    return bool(re.search(typed, pattern))


def pattern_for(example: str, names: Sequence[str], fields: dict[tuple[str, int], str]) -> str:
    """For all the names that are built like the example, with a field for each of the settings."""

    def steps(name: str) -> list[list[str]]:
        for key, match in reversed(settings_in(name).items()):
            if key in fields:
                start, end = match.span("value" if match["value"] else "count")
                name = f"{name[:start]}{{{fields[key]}}}{name[end:]}"
        return [FIELD.split(step) for step in name.split("/")]

    def shape(parts: list[list[str]]) -> list[list[str]]:
        return [step[1::2] for step in parts]

    own = steps(example)
    alike = [parts for parts in map(steps, names) if shape(parts) == shape(own)]
    return "/".join(
        "".join(
            f"{{{pieces[0]}}}" if at % 2 else _covering(pieces)
            for at, pieces in enumerate(zip(*step, strict=True))
        )
        for step in zip(*alike, strict=True)
    )


def pattern_joining(names: Sequence[str]) -> str | None:
    """For the first names that differ only in their settings' numbers, if any do."""
    alike = defaultdict(list)
    for name in names:
        fields = {key: key[0] for key in settings_in(name) if not key[1]}
        alike[pattern_for(name, [name], fields)].append(name)
    for some in (some for some in alike.values() if len(some) > 1):
        settings = list(map(settings_in, some))
        shared = set(settings[0]).intersection(*settings)
        varied = [key for key in shared if len({value_of(e[key]) for e in settings}) > 1]
        if varied:
            return pattern_for(some[0], names, {key: key[0] for key in varied})
    return None


def _covering(pieces: Sequence[str]) -> str:
    if len(set(pieces)) == 1:
        return pieces[0]
    words = [re.findall(r"\d+|[^\W\d_]+|.", piece) for piece in pieces]
    start = _common_start(words)
    end = _common_start([each[len(start) :][::-1] for each in words])[::-1]
    return f"{''.join(start)}*{''.join(end)}"


def _common_start(lists: list[list[str]]) -> list[str]:
    columns = zip(*lists, strict=False)
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]


def short_names(names: Sequence[str]) -> list[str]:
    """From the folder that they share, since notes are published with an export."""
    paths = [Path(name).absolute() for name in names]
    common = commonpath([path.parent for path in paths])
    return [str(path.relative_to(common)) for path in paths]


def name_regions(sources: Sequence[InputFile]) -> None:
    """For files that name none: the file's name, with its folder where names repeat."""
    paths = [_without_fields(source) for source in sources]
    folders = defaultdict(list)
    for path in paths:
        folders[path.name].append(path.parent)
    common = {name: commonpath(some) for name, some in folders.items()}
    for source, path in zip(sources, paths, strict=True):
        source.default_region = str(path.relative_to(common[path.name]))


def _without_fields(source: InputFile) -> Path:
    """So solve_t{threads}.txt is of region solve, and runs/t{threads}.txt of runs."""
    if not source.captured:
        return Path(source.name).absolute().with_name(source.stem)
    path = Path(source.template).absolute()
    fields = "|".join(map(re.escape, source.captured))
    label = rf"(?:(?<![a-z])(?:{_WORD}|{_RUN}|{fields})[-_=]?)?"
    unit = rf"(?:(?:{_WORD}|{fields})(?![a-z]))?"
    given = rf"(?i)[-_. ]?{label}{FIELD.pattern}{unit}"
    if "*" in source.pattern or "?" in source.pattern:
        given += rf"|[-_. ]?(?<![a-z\d])(?:{_RUN})[-_]?\d+(?![a-z\d])"
    steps = (
        re.sub(given, "", step).strip("-_. ")
        for step in (*path.parent.parts[1:], stem_of(path.name))
    )
    return Path(path.anchor, *(list(filter(None, steps)) or ["region"]))
