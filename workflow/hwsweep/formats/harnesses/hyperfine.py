"""What hyperfine exports and prints. Only its JSON has each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from hwsweep.formats.harnesses.command_templates import templates_of
from hwsweep.formats.harnesses.output import documents
from hwsweep.formats.harnesses.settings import chosen_time, named_cells, size_and_parameters
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.captions import Printed, add_captions
from hwsweep.formats.profilers.printout import Header, Printout, key_of
from hwsweep.formats.records import Execution, Value, table_of
from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners.trials import Duration, checked
from hwsweep.formats.units import in_seconds

NAME = "hyperfine"

_JSON_KEYS = (r'"results"\s*:\s*\[', *(rf'"{key}"\s*:' for key in ("command", "mean", "system")))
_STATISTICS = ("mean", "stddev", "median", "user", "system", "min", "max")
_COMMAND = re.compile(r"\bBenchmark #?(\d{1,9}): +(\S.*)")
# The signs may have been lost to another encoding.
_TIME = re.compile(
    r"\bTime +\((?:mean|abs) [^)\n]{1,12}\): *(?:(?P<mean>\d[\d.,]*) +(?P<unit>\S{0,3}s)\s)?"
)
_COMPARISON = re.compile(r"times (?:faster|slower) than|^\s*\d+\.\d\d ± ")
# In Markdown, org and AsciiDoc, which has each cell on a line of its own.
_MARKUP_HEADER = re.compile(
    r"\|\s*(?:Command|Benchmark)\s*\|\s*Mean \[(\S{0,3}s)\]\s*\|\s*Min[^|]{0,20}\[\1\]"
)
_MARKUP_ROW = re.compile(r"^[ \t]*\|[ \t]*([`=])(.*)\1\s*\|\s*(\d[\d.,]*)(?=\s|\|)", re.MULTILINE)
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")


class _Result(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str
    mean: Duration
    times: list[Duration] | None = None
    # Null where a signal ended the run.
    exit_codes: list[int | None] = []
    memory_usage_byte: list[Duration] | None = None
    parameters: dict[str, str] = {}
    # Before version 1.11, there was only one, and its name was not kept.
    parameter: str | None = None
    failure: str | None = None
    # The columns of the CSV to which --column gave a role.
    settings: dict[str, Value] = {}
    measured: dict[str, float | None] = {}


class _Export(BaseModel):
    results: list[_Result]


@dataclass
class _Call:
    """Of hyperfine, from its first line to its last."""

    first: int
    last: int
    results: list[_Result] = field(default_factory=list)


def recognises(source: InputFile) -> bool:
    head = source.head
    if _is_json(head) or _printout(source) or _MARKUP_HEADER.search(head):
        return True
    return "User: " in head and bool(_TIME.search(head))


def read(source: InputFile) -> Iterator[pa.Table]:
    text = source.text()
    if _is_json(source.head):
        exports = documents(source, text, "results")
        calls = [_Call(0, 0, checked(source, _Export, each, "it").results) for each in exports]
    elif printout := _printout(source):
        calls = _from_csv(printout)
    else:
        source.note("this has rounded times and no parameters; --export-json has both in full")
        calls = _from_terminal(source, text) or _from_markup(source, text)
    if not _printout(source) and source.options.columns.time:
        raise source.error("--column time does not apply, since it has only one kind of time.")
    runs = [Printed(call.first, call.last, [*_executions(source, call.results)]) for call in calls]
    add_captions(source, runs)
    yield table_of([each for run in runs for each in run.executions])


def _is_json(head: str) -> bool:
    return all(re.search(key, head) for key in _JSON_KEYS)


def _printout(source: InputFile) -> Printout | None:
    return Printout.find(source, "stddev", _is_header)


def _is_header(cells: list[str]) -> bool:
    keys = [key_of(cell) for cell in cells if cell and not key_of(cell).startswith("parameter")]
    return keys[:1] == ["command"] and {*keys[1:], "median"} == set(_STATISTICS)


def _from_csv(printout: Printout) -> list[_Call]:
    source, rows = printout.source, list(printout.rows())
    cells_of_all = (cell for _, cells in rows for cell in cells[1:7])
    numbers = Numbers(source, cells_of_all, "point" if printout.separator == "," else None)
    time = chosen_time(source, "mean", "median", "user", "system", "min", "max")
    calls: list[_Call] = []
    for line, cells in rows:
        if _is_header(cells):
            header = Header(cells)
            calls.append(_Call(line, line))
        elif calls and any(cells[1:]):
            header.check(source, (line, cells), len(header.names))
            settings, measured = named_cells(source, header, numbers, (line, cells))
            named = (*settings, *source.options.columns.ignore)
            values = {
                name if name in named else re.sub(r"(?i)^parameter[_ ]", "", name): cell
                for name, cell in zip(header.names, cells, strict=False)
                if key_of(name).startswith("parameter") and (cell or name != "parameter")
            }
            mean = numbers.parse(header.cell(cells, time), line, time)
            fields = {"command": cells[0], "mean": mean, "parameters": values}
            result = checked(source, _Result, fields, f"line {line}")
            result.settings, result.measured = settings, measured
            calls[-1].results.append(result)
            calls[-1].last = line
        elif calls:
            source.note(f"line {line} holds no result, and is left out")
    return calls


def _from_terminal(source: InputFile, text: str) -> list[_Call]:
    numbers = Numbers(source, [], "point")
    calls: list[_Call] = []
    command, ordinal = None, 0
    for line, content in enumerate(text.split("\n"), 1):
        if found := _COMMAND.search(content):
            if command:
                source.note(f"'{command}' did not finish, and is left out")
            if not calls or int(found[1]) <= ordinal:
                calls.append(_Call(line, line))
            command, ordinal = found[2].rstrip(), int(found[1])
        elif found := _TIME.search(content):
            if not command or not found["unit"]:
                raise source.error("the result is cut off, or has no command above it.", line)
            mean = in_seconds(source, numbers.parse(found["mean"], line), found["unit"], line)
            calls[-1].results.append(_Result(command=command, mean=mean))
            command, calls[-1].last = None, line
        elif "Ignoring non-zero exit code" in content and calls and calls[-1].results:
            calls[-1].results[-1].failure = "a run had a non-zero exit code"
        elif calls and _COMPARISON.search(content):
            calls[-1].last = line
    if command:
        source.note(f"'{command}' did not finish, and is left out")
    return calls


def _from_markup(source: InputFile, text: str) -> list[_Call]:
    numbers = Numbers(source, [], "point")
    calls = []
    for header, following in pairwise([*_MARKUP_HEADER.finditer(text), None]):
        assert header
        table = text[header.start() : following and following.start()]
        rows = list(_MARKUP_ROW.finditer(table))
        begun = re.findall(r"(?m)^ *\| *[`=]\w", table)
        if table.count("±") > 2 * len(rows) or len(begun) > len(rows):
            raise source.error("a row is cut off or was edited. Import --export-json's file.")
        line = text.count("\n", 0, header.start()) + 1
        calls.append(
            call := _Call(line, line + table.count("\n", 0, rows[-1].end() if rows else 0))
        )
        for row in rows:
            mean = in_seconds(source, numbers.parse(row[3]), header[1], line)
            call.results.append(_Result(command=row[2].replace("\\|", "|"), mean=mean))
    return calls


def _executions(source: InputFile, results: list[_Result]) -> Iterator[Execution]:
    """Of one call of hyperfine."""
    source.note("left out: the user and system times, and the statistics of the runs")
    for result in results:
        if result.parameter is not None:
            result.parameters = {"parameter": result.parameter}
    templates = templates_of([(each.command, each.parameters) for each in results])
    if "command" in source.options.columns.region:
        templates = [each.command for each in results]
    typed, peak = _typed_values(results), 0.0
    earlier = Counter[tuple[str, frozenset[tuple[str, str]]]]()
    for result, region in zip(results, templates, strict=True):
        earlier[key := (region, frozenset(result.parameters.items()))] += 1
        if earlier[key] > 1:
            # Such as before and after a --prepare that empties the caches.
            source.note(f"'{region}' names several commands, so the later ones are numbered")
            region += f" #{earlier[key]}"
        settings = {name: typed[name][text] for name, text in result.parameters.items()}
        size, parameters = size_and_parameters(source, (result.settings | settings).items())
        region = "" if "command" in source.options.columns.ignore else region
        execution = Execution(region or None, None, size, parameters, metrics=result.measured)
        yield from _runs(source, result, execution, peak)
        peak = max([peak, *(result.memory_usage_byte or [])])


def _typed_values(results: list[_Result]) -> dict[str, dict[str, Value]]:
    """Numbers, unless that would make one value of two, such as versions 3.1 and 3.10."""
    typed = defaultdict[str, dict[str, Value]](dict)
    for result in results:
        for name, text in result.parameters.items():
            typed[name][text] = text
    for name, texts in typed.items():
        if all(map(_NUMBER.fullmatch, texts)) and len(set(map(float, texts))) == len(texts):
            typed[name] = {text: float(text) if "." in text else int(text) for text in texts}
    return typed


def _runs(source: InputFile, result: _Result, like: Execution, peak: float) -> Iterator[Execution]:
    failures = [_failure(code) for code in result.exit_codes]
    if not result.times:
        (statistic,) = source.options.columns.time or ("mean",)
        source.note(f"it lists no single runs, so each command's {statistic} is one execution")
        failure = next(filter(None, failures), result.failure)
        status = "run_failed" if failure else "ok"
        yield replace(like, time_s=result.mean, status=status, error=failure)
        return
    memory = result.memory_usage_byte or []
    if {len(failures), len(memory)} - {0, len(result.times)}:
        raise source.error(f"the lists of '{result.command}' differ in length. Export it again.")
    for at, time in enumerate(result.times):
        failure = failures[at] if failures else None
        status = "run_failed" if failure else "ok"
        run = replace(like, time_s=time, status=status, error=failure)
        if memory and "memory_usage_byte" not in source.options.columns.ignore:
            # hyperfine asks for the peak of all its children so far.
            if inherited := memory[at] == peak:
                source.note("memory_usage_byte is null where it repeats an earlier command's peak")
            run.metrics = {"memory_usage_byte": None if inherited else memory[at]}
        yield run


def _failure(code: int | None) -> str | None:
    return "killed by a signal" if code is None else f"exit code {code}" if code else None
