"""Google Benchmark's results. An execution is one repetition's mean iteration."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from hwsweep.formats.harnesses.google_benchmark_console import from_console, is_console
from hwsweep.formats.harnesses.google_benchmark_runs import (
    Run,
    csv_in,
    from_csv,
    from_json,
    is_json,
)
from hwsweep.formats.harnesses.settings import (
    chosen_time,
    plain,
    setting_names,
    size_and_parameters,
)
from hwsweep.formats.records import Execution, Value, table_of
from hwsweep.formats.source import InputFile

NAME = "Google Benchmark"

# How it was timed, which the library puts between the arguments and the threads.
_TIMING = r"(?:min_time|min_warmup_time|iterations|repeats):[\d.]+|(?:real|manual|process)_time"
# Early versions shortened 8192 to 8k.
_ARGUMENT = re.compile(r"(?:(?P<name>[^:<>]+):)?(?P<value>-?\d{1,19}|\d[\d.]*[kMG])")
_USUAL_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv)")
# libpfm's names. A user's own counter may be called cycles, but hardly CYCLES.
_HARDWARE_EVENT = re.compile(
    r"(?:[a-z]\w*::)?(?:(?:CPU-|REF-|BUS-)?CYCLES|INSTRUCTIONS|BRANCHES|PERF_COUNT_HW_\w+"
    r"|(?i:(?:BRANCH|CACHE|L1-[DI]CACHE|LLC|[DI]TLB|STALLED-CYCLES)-[A-Z-]+)"
    r"|[A-Z0-9_]*(?:UNHALTED|RETIRED)[A-Z0-9_]*)(?:[:.][\w:.=]+)?"
)


@dataclass(frozen=True)
class _Name:
    family: str
    arguments: tuple[tuple[str, Value], ...]
    timing: str


def recognises(source: InputFile) -> bool:
    return is_json(source) or bool(csv_in(source)) or is_console(source)


def read(source: InputFile) -> Iterator[pa.Table]:
    if is_json(source):
        runs = list(from_json(source))
    elif printout := csv_in(source):
        runs = list(from_csv(printout))
    else:
        runs = list(from_console(source))
    _mark_aggregates(runs)
    runs = list(_repetitions(source, runs))
    names = [_name_of(source, run) for run in runs]
    executions = [_execution(source, run, name) for run, name in zip(runs, names, strict=True)]
    _tell_timings_apart(executions, names)
    _give_the_same_parameters(executions)
    if metrics := dict.fromkeys(name for each in executions for name in each.metrics):
        source.note(f"metrics: {', '.join(metrics)}; --column counter=NAME makes one a counter")
    yield table_of(executions)


def _mark_aggregates(runs: list[Run]) -> None:
    """By names and order, where the file does not say. A benchmark may be called BM_mean."""
    first: Run | None = None
    for at, run in enumerate(runs):
        if run.aggregate is not None:
            continue
        usual, benchmark = _USUAL_AGGREGATE.fullmatch(run.name), _benchmark_of(first or run)
        own = first and run.name.startswith(benchmark + "_") and run.name[len(benchmark) + 1 :]
        if usual and (usual[1] == benchmark or _starts_aggregates(runs, at, usual[1])):
            run.aggregate = usual[2]
            first = first if first and usual[1] == benchmark else run
        elif first and own and _is_users_statistic(runs, at, own, first):
            run.aggregate = own
        else:
            run.aggregate, first = "", None


def _starts_aggregates(runs: list[Run], at: int, benchmark: str) -> bool:
    # The library puts nothing else after an argument.
    if _parsed(benchmark).family != benchmark:
        return True
    if at >= 2 and runs[at - 2].name == runs[at - 1].name == benchmark:
        return True
    # Aggregates have the number of repetitions for their iterations, or else 0.
    spreads = (run for run in runs[at + 1 : at + 3] if run.name == benchmark + "_stddev")
    return any(run.iterations in (0, runs[at].iterations) for run in spreads)


def _is_users_statistic(runs: list[Run], at: int, name: str, first: Run) -> bool:
    is_repeated = any(run.name == runs[at].name for run in runs[at + 1 : at + 2])
    return "/" not in name and runs[at].iterations == first.iterations and not is_repeated


def _benchmark_of(run: Run) -> str:
    return run.name.removesuffix(f"_{run.aggregate}") if run.aggregate else run.name


def _repetitions(source: InputFile, runs: list[Run]) -> Iterator[Run]:
    """A median or mean stands in for repetitions that were not reported."""
    repeated = {(run.host, run.name) for run in runs if not run.aggregate}
    names = {(run.host, run.name) for run in runs}
    for run in runs:
        benchmark = _benchmark_of(run)
        stand_in = "median" if (run.host, f"{benchmark}_median") in names else "mean"
        if not run.aggregate and (run.times or run.error):
            yield run
        elif run.aggregate == stand_in and run.times and (run.host, benchmark) not in repeated:
            source.note(f"where there are only aggregates, the {stand_in} is one execution")
            yield replace(run, name=benchmark)
        elif run.aggregate or run.name.endswith(("_BigO", "_RMS")):
            source.note("aggregates, such as _stddev, are no executions")
        else:
            source.note(f"'{run.name}' has no time with a unit, and is left out")


def _name_of(source: InputFile, run: Run) -> _Name:
    if "name" in source.options.columns.ignore:
        return _Name("", (), "")
    return _Name(run.name, (), "") if "name" in source.options.columns.region else _parsed(run.name)


def _parsed(name: str) -> _Name:
    steps, arguments, timing = name.split("/"), list[tuple[str, Value]](), list[str]()
    while len(steps) > 1:
        if re.fullmatch(_TIMING, steps[-1]):
            timing.append(steps.pop())
        elif found := _ARGUMENT.fullmatch(steps[-1]):
            value = found["value"]
            arguments.append((found["name"] or "", int(value) if value[-1].isdigit() else value))
            steps.pop()
        else:
            break
    return _Name("/".join(steps), tuple(arguments[::-1]), "/".join(timing[::-1]))


def _execution(source: InputFile, run: Run, name: _Name) -> Execution:
    named, settings = source.options.columns, setting_names(source)
    counted = {
        key: plain(v) for key, v in run.counters.items() if key in settings and v is not None
    }
    chosen = {"label": run.label} if "label" in settings else {}
    size, parameters = size_and_parameters(
        source, [*name.arguments, *{**chosen, **counted, **run.settings}.items()]
    )
    execution = Execution(name.family or None, run.host, size, parameters)
    if run.error:
        return replace(execution, status="run_failed", error=run.error)
    if run.label and not chosen:
        source.note("labels are left out")
    if name.arguments and name.arguments[-1][0] == "threads" and name.arguments[-1][1] != 1:
        source.note(
            "times are as stated: on the library's threads, version 1.9 and later give one "
            "thread's time for an iteration, and earlier versions divide that by the threads"
        )
    time = run.times[chosen_time(source, "real_time", "cpu_time")]
    if time is None or not 0 < time < math.inf:
        source.note("a time that is not above 0, as rounding can leave it, is null")
        time = None
    metrics, counters = {}, {}
    for key, value in {"cpu_time": run.times["cpu_time"], **run.counters}.items():
        if key in (*named.ignore, *settings):
            continue
        if key in (*named.counter, *named.energy) or _HARDWARE_EVENT.fullmatch(key):
            counters[key] = value
        else:
            metrics[key] = value
    tool = "perf" if any(map(_HARDWARE_EVENT.fullmatch, counters)) else None
    return replace(execution, time_s=time, metrics=metrics, counters=counters, counter_source=tool)


def _tell_timings_apart(executions: list[Execution], names: list[_Name]) -> None:
    """Benchmarks that differ only in how they were timed are not repetitions of one."""
    timings = defaultdict(set)
    for name in names:
        timings[name.family, name.arguments].add(name.timing)
    mixed = {family for (family, _), each in timings.items() if len(each) > 1}
    for execution, name in zip(executions, names, strict=True):
        if name.family in mixed and name.timing:
            execution.region = f"{name.family}/{name.timing}"


def _give_the_same_parameters(executions: list[Execution]) -> None:
    """A family that was registered with several sets of arguments is a region for each."""
    families = defaultdict(list)
    for execution in executions:
        families[execution.region].append(execution)
    for family, members in families.items():
        threads = {"threads": 1} if any("threads" in each.parameters for each in members) else {}
        for each in members:
            each.parameters = {**threads, **each.parameters}
        shared = set.intersection(*(set(each.parameters) for each in members))
        for each in members:
            if own := [name for name in each.parameters if name not in shared]:
                each.region = "/".join([family or "", *own])
