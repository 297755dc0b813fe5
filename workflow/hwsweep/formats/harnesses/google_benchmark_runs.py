"""Google Benchmark's runs, from its JSON and its CSV."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

from hwsweep.formats.harnesses.output import documents
from hwsweep.formats.harnesses.settings import named_cells
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.printout import Header, Printout, key_of
from hwsweep.formats.records import Value
from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners.trials import checked
from hwsweep.formats.units import in_seconds

_JSON_KEYS = (r'"benchmarks"\s*:\s*\[', r'"(?:mhz_per_cpu|real_time)"\s*:')
_COLUMNS = ["name", "iterations", "realtime", "cputime"]
_NOT_COUNTERS = {*_COLUMNS, "timeunit", "label", "erroroccurred", "errormessage"}
_BOOKKEEPING = {"family_index", "per_family_instance_index", "repetitions", "repetition_index"}
# Versions have written these in ways that are not JSON.
_NOT_FINITE = re.compile(r'(?<=": )-?(?:nan(?:\(ind\))?|inf|NaN|Infinity)(?=,?$)', re.MULTILINE)
_EXECUTABLE = re.compile(r'(?<="executable": ")[^"\n]*\\[^"\n]*(?=",$)', re.MULTILINE)


@dataclass(slots=True)
class Run:
    name: str
    iterations: float | None = None
    # In seconds, under real_time and cpu_time.
    times: dict[str, float | None] = field(default_factory=dict)
    counters: dict[str, float | None] = field(default_factory=dict)
    settings: dict[str, Value] = field(default_factory=dict)
    label: str = ""
    error: str | None = None
    host: str | None = None
    # Such as mean, or empty for a repetition. None where the file does not say.
    aggregate: str | None = None


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    run_type: str | None = None
    aggregate_name: str | None = None
    iterations: float | None = None
    real_time: float | None = None
    cpu_time: float | None = None
    # Version 1.0 had no other.
    time_unit: str = "ns"
    label: str = ""
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class _Context(BaseModel):
    host_name: str | None = None


class _Report(BaseModel):
    context: _Context = _Context()
    benchmarks: list[_Entry]


def is_json(source: InputFile) -> bool:
    return all(re.search(key, source.head) for key in _JSON_KEYS)


def csv_in(source: InputFile) -> Printout | None:
    return Printout.find(source, r"real.?time", _is_header)


def from_json(source: InputFile) -> Iterator[Run]:
    text = _NOT_FINITE.sub("null", _EXECUTABLE.sub("", source.text()))
    for document in documents(source, text, "benchmarks"):
        report = checked(source, _Report, document, "it")
        for entry in report.benchmarks:
            run = Run(entry.name, entry.iterations, label=entry.label)
            run.host = report.context.host_name or None
            run.aggregate = "" if entry.run_type == "iteration" else entry.aggregate_name
            if entry.error_occurred or entry.skipped:
                run.error = failure(entry.skipped, entry.error_message or entry.skip_message)
            elif entry.real_time is not None:
                run.times = times_in_seconds(
                    source, entry.real_time, entry.cpu_time, entry.time_unit, 0
                )
                extra = (entry.model_extra or {}).items()
                run.counters = {name: value for name, value in extra if _is_counter(name, value)}
            yield run


def _is_counter(name: str, value: Any) -> bool:
    # A user's counter may replace the entry's threads, and is never written as an integer.
    if name in _BOOKKEEPING or (name == "threads" and isinstance(value, int)):
        return False
    return value is None or type(value) in (int, float)


def _is_header(cells: list[str]) -> bool:
    keys = [key_of(cell) for cell in cells]
    return keys[:4] == _COLUMNS and bool({"timeunit", "bytespersecond"} & {*keys})


def from_csv(printout: Printout) -> Iterator[Run]:
    source, rows = printout.source, list(printout.rows())
    times = (cell for _, cells in rows for cell in cells[2:4])
    numbers = Numbers(source, times, "point" if printout.separator == "," else None)
    header = None
    for line, cells in rows:
        if _is_header(cells):
            header = Header(cells)
        elif header and len(cells) > 1 and re.fullmatch(r"[\d.,]*", cells[1]) and any(cells[1:]):
            # The load average, above a later run's header, has three cells.
            if not cells[0].startswith("Load Average:"):
                yield _csv_run(source, header, numbers, line, cells)
        elif header and len(cells) >= len(header.names) and any(cells[1:]):
            raise source.error(numbers.complaint(cells[1], "iterations"), line)


def _csv_run(
    source: InputFile, header: Header, numbers: Numbers, line: int, cells: list[str]
) -> Run:
    def number(at: int) -> float | None:
        return numbers.parse(cells[at], line, header.names[at])

    run = Run(cells[0], label=header.cell(cells, "label"))
    run.settings, measured = named_cells(source, header, numbers, (line, cells))
    if failed := header.cell(cells, "erroroccurred").lower():
        run.error = failure(failed == "false", header.cell(cells, "errormessage"))
        return run
    header.check(source, (line, cells), len(header.names))
    unit = header.cell(cells, "timeunit") if header.has("timeunit") else "ns"
    # A complexity has no iterations, and a percentage no unit.
    if cells[1] and unit:
        source.taken.add(("unit", "time_unit"))
        run.iterations = numbers.value(cells[1])
        run.times = times_in_seconds(source, number(2), number(3), unit, line)
        run.counters = {name: run.times.get(name, value) for name, value in measured.items()}
        left_out = (*source.options.columns.ignore, *run.settings)
        for at, name in enumerate(header.names):
            if key_of(name) not in _NOT_COUNTERS and cells[at] and name not in left_out:
                run.counters[name] = number(at)
    return run


def times_in_seconds(
    source: InputFile, real: float | None, cpu: float | None, unit: str, line: int
) -> dict[str, float | None]:
    pairs = (("real_time", real), ("cpu_time", cpu))
    return {name: in_seconds(source, value, unit, line) for name, value in pairs}


def failure(skipped: bool, message: str) -> str:
    return f"skipped: {message}" if skipped else message or "an error occurred"
