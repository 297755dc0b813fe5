"""nvprof's text and CSV: summaries and traces, of times or of metrics and events."""

import re
from collections.abc import Iterator

import pyarrow as pa

from hwsweep.formats.delimited import Row, filled_cells
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.gpu import nvprof_text
from hwsweep.formats.profilers.gpu.failures import NO_PERMISSION, explained
from hwsweep.formats.profilers.gpu.kernels import Kernel, table_of_kernels
from hwsweep.formats.profilers.gpu.nvprof_tables import (
    KINDS,
    SUMMARIES,
    Table,
    find_csv,
    is_csv,
    tables_in,
)
from hwsweep.formats.profilers.printout import (
    SUMMARY,
    Printout,
    device_name,
    is_past_the_head,
    key_of,
    launch_size,
    plain_numbers,
    printed_lines,
)
from hwsweep.formats.source import InputFile
from hwsweep.formats.units import in_base_units, in_seconds

NAME = "nvprof"

# Its KB and GB/s are binary: it prints 20 bytes in 0.992 us as 0.018777 GB/s.
_KILO = 1024
_NOT_COUNTERS = {*KINDS["counter trace"], "correlationid", ""}
_OF_SUMMARIES = re.compile(
    r"type|time(\(%\))?|calls|avg|min|max|total|name|device|kernel|invocations"
    r"|(metric|event)(name|description)|unnamed:0|"
)
_OF_TRACES = re.compile(
    r"start|duration|(grid|block)[xyz]|registersperthread|(static|dynamic)smem|size|throughput"
    r"|(src|dst)(memtype|dev|ctx)|device|context|stream|name|(correlation|parent)?id"
    r"|unifiedmemory|virtualaddress|unnamed:0|"
)
_RESOURCES = ("Registers Per Thread", "Static SMem", "Dynamic SMem")
# Copies are in brackets. Before CUDA 9, no column told API calls from kernels.
_NO_KERNEL = re.compile(r"\[.*\]|cu(da)?[A-Z]\w*(?: \(.*\))?")
_LOG = re.compile(
    r"== (Profiling result:|Generated result file|(Warning|Error): (nvprof |ERR_NVGPUCTRPERM"
    r"|Skipping profiling|No profile data|No CUDA application|The user does not have perm))"
)
_COMPLAINT = re.compile(r"== ((?:Warning|Error): .*)")
_CAUSES = {
    "ERR_NVGPUCTRPERM|not have permission": NO_PERMISSION,
    "not supported on devices with compute capability": (
        "The GPU is too new for it. Measure times with nsys profile --stats=true, "
        "and counters with ncu."
    ),
    "Generated result file": "Import what nvprof --import-profile FILE --csv prints.",
    "== Error: |No kernels were|No events/metrics were|No profile data|No CUDA application": (
        "Check that the program launches a kernel and ends normally, then profile it again."
    ),
}


def recognises(source: InputFile) -> bool:
    return (
        is_csv(source)
        or nvprof_text.recognises(source)
        or bool(_LOG.search(source.head) and "Performance counter stats" not in source.head)
        or ("== NVPROF is profiling" in source.head and is_past_the_head(source))
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    printout = find_csv(source)
    tables = [] if printout else tables_in(nvprof_text.rows(source))
    if not tables:
        printout = printout or Printout(source, ",")
        tables = tables_in(printout.rows())
    texts = (_split(cell)[0] for table in tables for _, cells in table.rows for cell in cells)
    numbers = printout.numbers(texts) if printout else plain_numbers(source, texts)
    converter = _Converter(source, numbers)
    traced = {table.run for table in tables if table.kind == "time trace" and table.run}
    for table in tables:
        if table.kind == "times" and table.run in traced:
            source.note("the summary is left out, since the trace has the same launches")
        else:
            converter.add(table)
    if not converter.executions:
        raise explained(source, "nvprof printed no kernel", _CAUSES) or source.error(
            "it looks like nvprof, but holds no measurement of a kernel. "
            "Import what nvprof --csv --log-file FILE writes."
        )
    for line, text in printed_lines(source):
        if said := _COMPLAINT.search(text):
            source.note(f"nvprof complained, first on line {line}: {said[1].strip()[:200]}")
            break
    # A summary of times names no device.
    if len(devices := {each.platform for each in converter.executions} - {None}) == 1:
        for each in converter.executions:
            (each.platform,) = devices
    yield table_of_kernels(source, converter.executions, numbers)


def _split(cell: str) -> tuple[str, str]:
    """The number and the unit of 12.5GB/s, 50% or Low (2)."""
    if level := re.fullmatch(r"[A-Za-z]+ ?\((\d+)\)", cell):
        return level[1], ""
    if scaled := re.fullmatch(r"(.*\d) ?(%|[KMGT]?B(?:/s)?|[mun]?s)", cell):
        return scaled[1], scaled[2]
    return "" if cell.upper() == "<INVALID>" else cell, ""


class _Converter:
    def __init__(self, source: InputFile, numbers: Numbers) -> None:
        self._source, self._numbers = source, numbers
        self.executions: list[Kernel] = []
        # By run, device and kernel: the counters so far, and the rows that gave them.
        self._summaries: dict[object, tuple[dict[str, float | None], set[object]]] = {}

    def add(self, table: Table) -> None:
        header, rows, units = table.header, table.rows, list[str]()
        if table.kind not in SUMMARIES and rows and not header.cell(rows[0][1], "kernel", "name"):
            units, rows = rows[0][1], rows[1:]
        if "trace" not in table.kind:
            self._source.note(SUMMARY)
        needed = max(header.places[key] for key in KINDS[table.kind]) + 1
        for line, cells in rows:
            # What the program printed, or a remark such as "No kernels were profiled."
            if filled_cells(cells) < 3:
                continue
            whole = len(header.names) if table.kind == "counter trace" else needed
            header.check(self._source, (line, cells), whole)
            if table.kind in SUMMARIES:
                self._add_average(table, (line, cells))
            elif _is_kernel(table, cells):
                self._add_row(table, units, (line, cells))
            else:
                self._source.note("copies and API calls are left out")

    def _add_average(self, table: Table, row: Row) -> None:
        line, cells = row
        name = table.header.cell(cells, "metricname", "eventname")
        if not name:
            raise self._incomplete("the row names no metric", line)
        kernel = (table.header.cell(cells, each) for each in ("device", "kernel"))
        key = (table.run, *kernel, *_added(table, cells).values())
        # A metric that comes again belongs to a further run.
        if key not in self._summaries or (table.kind, name) in self._summaries[key][1]:
            self._summaries[key] = ({}, set())
            self._start(table, row).counters = self._summaries[key][0]
        counters, seen = self._summaries[key]
        seen.add((table.kind, name))
        counters.update([self._counter(name, table.header.cell(cells, "avg"), "", line)])

    def _add_row(self, table: Table, units: list[str], row: Row) -> None:
        (line, cells), cell = row, table.header.cell
        execution = self._start(table, row)
        if table.kind == "counter trace":
            names = [n.lower() for n in table.header.names if key_of(n) not in _NOT_COUNTERS]
        else:
            names = [name for name in _RESOURCES if table.header.has(key_of(name))]
            text, unit = _split(cell(cells, "duration", "avg"))
            value, unit = self._numbers.parse(text, line), unit or cell(units, "duration", "avg")
            execution.time_s = in_seconds(self._source, value, unit, line)
        execution.counters = dict(
            self._counter(name, cell(cells, key_of(name)), cell(units, key_of(name)), line)
            for name in names
        )
        execution.counter_source = "cupti" if names else None

    def _start(self, table: Table, row: Row) -> Kernel:
        (line, cells), cell = row, table.header.cell
        # Traces of older versions put each launch's number after the name.
        kernel = re.sub(r" \[\d+\]$", "", cell(cells, "kernel", "name"))
        if not kernel:
            raise self._incomplete("the row names no kernel", line)
        execution = Kernel(
            region=kernel,
            platform=device_name(cell(cells, "device") or table.device),
            size=launch_size(self._shape(table, row, "grid"), self._shape(table, row, "block")),
            counter_source="cupti",
            lines=(table.rows[0][0], table.rows[-1][0]),
            run=table.run,
            command=table.command,
            added=_added(table, cells),
        )
        self.executions.append(execution)
        return execution

    def _shape(self, table: Table, row: Row, kind: str) -> list[str]:
        line, cells = row
        keys = filter(table.header.has, (kind + axis for axis in "xyz"))
        sizes = [self._numbers.parse(table.header.cell(cells, key), line) for key in keys]
        if not all(sizes):
            raise self._incomplete(f"the {kind} lacks a size", line)
        return [f"{size:.0f}" for size in sizes]

    def _incomplete(self, cause: str, line: int) -> Exception:
        return self._source.error(f"{cause}. Fill it in, or delete the row.", line)

    def _counter(self, name: str, cell: str, unit: str, line: int) -> tuple[str, float | None]:
        text, own_unit = _split(cell)
        value = self._numbers.parse(text, line, name)
        return in_base_units(self._source, name, value, own_unit or unit, _KILO)


def _added(table: Table, cells: list[str]) -> dict[str, str]:
    """The cells in columns that a user added. In a trace of counters, any may be one."""
    names = [] if table.kind == "counter trace" else table.header.names
    own = _OF_TRACES if table.kind == "time trace" else _OF_SUMMARIES
    added = {at: name for at, name in enumerate(names) if not own.fullmatch(key_of(name))}
    return table.header.cells_in(cells, added)


def _is_kernel(table: Table, cells: list[str]) -> bool:
    header = table.header
    if table.kind != "times":
        launched = any(header.cell(cells, key) for key in ("gridx", "blockx"))
        return table.kind == "counter trace" or launched
    name = header.cell(cells, "name")
    if header.has("type"):
        return key_of(header.cell(cells, "type")) == "gpuactivities" and not name.startswith("[")
    return not _NO_KERNEL.fullmatch(name)
