"""What a job's log prints above each run, which may be all that tells the runs apart.

A program's results stand there too. So only counts of threads and ranks are taken unasked.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from hwsweep.formats.naming.file_names import without_runs
from hwsweep.formats.naming.pooling import FAR
from hwsweep.formats.records import Execution, Value
from hwsweep.formats.source import InputFile

_CAPTION = "caption"
_SPLIT = "Keep one file for each run, and name them by a pattern"
# Repetitions that are shorter than this easily differ by a factor of two.
_NOISY_S = 0.1
_LONGEST_LINE = 300
_SET_BY_THE_JOB = re.compile(r"\bOMP_NUM_THREADS ?= ?['\"]?([1-9]\d*)\b")
_COUNTS = {
    "threads": re.compile(
        r"(?i)^(?!.*(?:max|avail| per |omp_num)).*?(?:threads(?: used| requested)? *[=:] *['\"]?"
        r"([1-9]\d*)\b|(?<![\w.])([1-9]\d*) (?:openmp |omp )?threads?\b(?! *[=:] *\d))"
    ),
    "ranks": re.compile(r"(?:mpirun|mpiexec|srun)\b.*? -np? ([1-9]\d*)\b"),
}
_OF_THE_TOOL = re.compile(
    r"==\d+==|==PROF|[-+|]{2}|\| |(Region .*, )?Group \d|TABLE,|STRUCT,|\W+$"
    r"|Range \(min|Benchmark #?\d|Generat(ed|ing)\b|\[\d/\d\]|\S+\.(nsys-rep|sqlite)$"
    r"|\[\d+\] \S+@"
)
# Lines of times, and numbers with more digits than anyone chooses.
_MEASURED = re.compile(
    r"(?i).*\b(time|took|elapsed|sec(ond)?s?)\b.*|\d+(?::\d+)+|[\d.]*\.\d{3,}(?:e[-+]?\d+)?"
)

# The lines above a run, or below the last, by their numbers.
Gap = dict[int, str]
# Of one setting in a gap, each with its line.
Values = dict[str, int]
Caption = tuple[str, ...]


@dataclass
class Printed:
    """What a tool printed of one run, from its first line to its last."""

    first: int
    last: int
    executions: list[Execution]


def add_captions(source: InputFile, runs: Sequence[Printed]) -> None:
    """Gives the executions the settings that keep them from being repetitions. In file order."""
    gaps = _gaps(source, runs)
    stated = {name for run in runs for each in run.executions for name in each.parameters}
    for name, pattern in _COUNTS.items():
        if name in source.options.columns.ignore:
            source.taken.add(("ignore", name))
        elif name not in stated and (counts := _counts(source, runs, gaps, name, pattern)):
            source.note(f"{name} is from the lines above each run; --column ignore={name} drops it")
            _give(runs, name, list(map(int, counts)))
    captions = _captions(gaps[:-1])
    roles = {role for role, names in source.options.columns if _CAPTION in names}
    if "ignore" in roles:
        source.taken.add(("ignore", _CAPTION))
    elif roles:
        if not _are_single(captions):
            raise source.error(f"no single line above each run tells them apart. {_SPLIT}.")
        _give(runs, _CAPTION, [line for (line,) in captions])
    for pool in _pools(runs):
        if not roles:
            _refuse_if_far_apart(source, [(runs[at], captions[at]) for at in pool])
        if len({tuple(runs[at].executions[0].counters) for at in pool}) < len(pool):
            source.note(
                "runs that are printed alike are repetitions; "
                "if a setting or the input differed, give each a file of its own"
            )


def distinct_commands(commands: Iterable[str | None]) -> dict[str, str]:
    """What each is called. Those that differ only in a run's number are called as the first."""
    firsts: dict[str, str] = {}
    return {c: firsts.setdefault(without_runs(c), c) for c in commands if c}


def _give(runs: Sequence[Printed], name: str, values: Sequence[Value]) -> None:
    for run, value in zip(runs, values, strict=True):
        for each in run.executions:
            each.parameters = {**each.parameters, name: value}


def _pools(runs: Sequence[Printed]) -> list[list[int]]:
    """The places of runs that share a configuration."""
    alike = defaultdict(list)
    for at, run in enumerate(runs):
        for key in {(each.region, each.size, *each.parameters.items()) for each in run.executions}:
            alike[key].append(at)
    return [pool for pool in alike.values() if len(pool) > 1]


def _gaps(source: InputFile, runs: Sequence[Printed]) -> list[Gap]:
    lines = source.text().split("\n")
    starts = [0, *(run.last for run in runs)]
    ends = [*(run.first - 1 for run in runs), len(lines)]
    return [
        {at + 1: text for at in range(start, end) if (text := lines[at][:_LONGEST_LINE].strip())}
        for start, end in zip(starts, ends, strict=True)
    ]


def _counts(
    source: InputFile, runs: Sequence[Printed], gaps: list[Gap], name: str, pattern: re.Pattern[str]
) -> list[str] | None:
    def found(pattern: re.Pattern[str]) -> list[Values]:
        matches = (((n, pattern.search(text)) for n, text in gap.items()) for gap in gaps)
        return [{m[m.lastindex or 0]: line for line, m in each if m} for each in matches]

    values, pools = found(pattern), _pools(runs)
    differs = any(_differ(values, pool) for pool in pools)
    # This holds even if it is the same throughout, so that other files' runs stay apart.
    if name == "threads" and any(set_by_job := found(_SET_BY_THE_JOB)):
        if len(set().union(*set_by_job)) > 1:
            values, differs = set_by_job, any(_differ(set_by_job, pool) for pool in pools)
            if not differs:
                return _of_each_run(values)
        elif not differs:
            return [*set_by_job[0]] * len(runs)
    if not differs:
        return None
    if counts := _of_each_run(values):
        return counts
    raise source.error(
        f"its runs seem to differ in {name}, but it is unclear which run had which value. "
        f"{_SPLIT} such as 'run_{{{name}}}.txt'. "
        f"If they are repetitions, give --column ignore={name}.",
        max(line for gap in values for line in gap.values()),
    )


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


def _captions(gaps: list[Gap]) -> list[Caption]:
    """The lines above each run that are not above all. A run with none is like the one before."""
    plain = [[line for text in gap.values() if (line := _plain(text))] for gap in gaps]
    some = [set(lines) for lines in plain if lines]
    common = set.intersection(*some) if some else set()
    captions: list[Caption] = [()]
    for lines in plain:
        captions.append(tuple(line for line in lines if line not in common) or captions[-1])
    return captions[1:]


def _plain(text: str) -> str:
    """Without what is measured, numbers a run, or has been taken as a count."""
    if _OF_THE_TOOL.match(text):
        return ""
    for pattern in (_SET_BY_THE_JOB, *_COUNTS.values()):
        if found := pattern.search(text):
            start, end = found.span(found.lastindex or 0)
            text = text[:start] + text[end:]
    if re.fullmatch(r"(export )?OMP_NUM_THREADS\W*", text):
        return ""
    return " ".join(without_runs(_MEASURED.sub("", text)).split())[:100]


def _are_single(captions: Iterable[Caption]) -> bool:
    """Of several lines, some may be results, and some of an outer loop."""
    return all(len(caption) == 1 for caption in captions)


def _refuse_if_far_apart(source: InputFile, runs: list[tuple[Printed, Caption]]) -> None:
    by_caption, region = defaultdict(list), runs[0][0].executions[0].region
    for run, caption in runs:
        if time := next((each.time_s for each in run.executions if each.region == region), None):
            by_caption[caption].append((time, " / ".join(caption[:2]), run.first))
    # Among many runs, a few are slow.
    times = sorted(map(min, by_caption.values()))
    times = times[len(times) // 5 : len(times) - len(times) // 5]
    far = FAR if times and times[-1][0] > _NOISY_S else 2 * FAR
    if times and (ratio := times[-1][0] / times[0][0]) >= far:
        advice = f"Give --column size={_CAPTION} or --column param={_CAPTION} to take those lines"
        raise source.error(
            f"its runs would count as repetitions, but the one below '{times[-1][1]}' takes "
            f"{ratio:,.1f} times as long as the one below '{times[0][1]}'. "
            f"{advice if _are_single(caption for _, caption in runs) else _SPLIT}. "
            f"If they are repetitions, give --column ignore={_CAPTION}.",
            times[-1][2],
        )
