"""Settings that a job's log prints above its runs, such as OMP_NUM_THREADS=4 or N = 1000."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from hwsweep.formats.naming.file_names import settings_in
from hwsweep.formats.records import Execution
from hwsweep.formats.source import InputFile

_LONGEST_CAPTION = 300
# From the wording of a sentence to that of a file's name.
_REWORDED = (
    (re.compile(r"\s+"), " "),
    (re.compile(r"(?i)(?:[ _](?:used|requested|counted|count))? ?[=:] ?['\"]?"), "="),
    (re.compile(r"(?i)(?<=\d) (?:openmp|omp|worker|cpu|software) (?=thread)"), " "),
    (re.compile(r"(?i)(?<=\d)(?:,(?=\d{3}\b)| (?=[kmg]i?b\b))"), ""),
    (re.compile(r"(?<=\d) [x×] (?=\d)"), "x"),
    # What a program found, and one thread's or GPU's own number.
    (re.compile(r"(?i)\b(?:result|output|set|heap|compressed|path|tour)[ _](?:size|length)"), ""),
    (re.compile(r"(?i)\b(?:thread|block|tile|chunk) (?=\d)"), ""),
)
_WHOLE_NUMBER = re.compile(r"(?i)(?<![\d.])\d+(?:x\d+)*(?:e\d+|[kmg]i?b?)?(?![\d%]|[.,]\d| ?m?s\b)")

# Of one setting between two runs, each with its line.
Values = dict[str, int]


@dataclass
class Printed:
    """What a tool printed of one run, from its first line to its last."""

    first: int
    last: int
    executions: list[Execution]


def add_captions(source: InputFile, runs: Sequence[Printed]) -> None:
    """Gives the executions the settings that keep them from being repetitions. In file order."""
    if not (pools := _pools(runs)):
        return
    executions = [each for run in runs for each in run.executions]
    stated = {name for each in executions for name in each.parameters}
    has_sizes = any(each.size for each in executions)
    found: dict[str, list[str]] = {}
    for (name, _), gaps in _captions(source, runs).items():
        name = "problem_size" if name == "size" and has_sizes else name
        if name in source.options.columns.ignore:
            source.taken.add(("ignore", name))
        elif name not in stated and any(_differ(gaps, pool) for pool in pools):
            values = _of_each_run(gaps)
            if not values or found.setdefault(name, values) != values:
                raise _unclear(source, name, gaps)
    for name, values in found.items():
        source.note(f"{name} is from the lines above each run; --column ignore={name} drops it")
        for run, value in zip(runs, values, strict=True):
            for each in run.executions:
                if name == "size":
                    each.size = value
                else:
                    typed = int(value) if value.isdigit() else value
                    each.parameters = {**each.parameters, name: typed}
    for pool in _pools(runs):
        if len({tuple(runs[at].executions[0].counters) for at in pool}) < len(pool):
            source.note(
                "runs that are printed alike are repetitions; "
                "if a setting or the input differed, give each a file of its own"
            )


def _pools(runs: Sequence[Printed]) -> list[list[int]]:
    """The places of runs that share a configuration."""
    alike = defaultdict(list)
    for at, run in enumerate(runs):
        for key in {(each.region, each.size, *each.parameters.items()) for each in run.executions}:
            alike[key].append(at)
    return [pool for pool in alike.values() if len(pool) > 1]


def _captions(source: InputFile, runs: Sequence[Printed]) -> dict[tuple[str, str], list[Values]]:
    """By setting and word, as a job's 16 cores are not its 4 threads. Above each run, and below."""
    lines = source.text().split("\n")
    captions = defaultdict[tuple[str, str], list[Values]](
        lambda: [{} for _ in range(len(runs) + 1)]
    )
    starts = [0, *(run.last for run in runs)]
    ends = [*(run.first - 1 for run in runs), len(lines)]
    for gap, (start, end) in enumerate(zip(starts, ends, strict=True)):
        for at in range(start, end):
            for name, word, value in _settings(lines[at][:_LONGEST_CAPTION]):
                captions[name, word][gap].setdefault(value, at + 1)
    return captions


def _settings(text: str) -> Iterator[tuple[str, str, str]]:
    for wording, plain in _REWORDED:
        text = wording.sub(plain, text)
    for (name, _), match in settings_in(text).items():
        word = (match["before"] or match["after"]).lower()
        value = _WHOLE_NUMBER.match(text, match.start("value" if match["value"] else "count"))
        if word in ("n", "t", "p", "th"):
            # As an option, the letter means something else to each program. Alone, it is a result.
            if re.search(r"\s-$", text[: match.start()]):
                name = word
            elif not match[0].lower().startswith("n="):
                continue
        if value:
            yield name, word.removesuffix("s"), value[0]


def _differ(gaps: list[Values], pool: list[int]) -> bool:
    """A run without a caption is like the one before it, or after it if captions stand below."""
    below = bool(gaps[-1]) and not gaps[0]
    captions = [gaps[at + 1] for at in reversed(pool)] if below else [gaps[at] for at in pool]
    return any(each and each.keys() != captions[0].keys() for each in captions)


def _of_each_run(gaps: list[Values]) -> list[str] | None:
    """One caption may stand above several runs, if every caption stands above as many."""
    starts = [at for at, gap in enumerate(gaps) if gap]
    lengths = {end - start for start, end in pairwise([*starts, len(gaps) - 1])}
    if not gaps[0] or len(lengths) > 1 or any(len(gap) > 1 for gap in gaps):
        return None
    return [value for gap in gaps for value in [*gap] * max(lengths)]


def _unclear(source: InputFile, name: str, gaps: list[Values]) -> Exception:
    return source.error(
        f"its runs seem to differ in {name}, but it is unclear which run had which value. "
        f"Keep one file for each run, and name them by a pattern such as 'run_{{{name}}}.txt'. "
        f"If they are repetitions, give --column ignore={name}.",
        max(line for gap in gaps for line in gap.values()),
    )
