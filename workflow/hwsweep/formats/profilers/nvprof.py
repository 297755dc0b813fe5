"""nvprof's CSV: summaries and traces, of times or of metrics and events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from hwsweep.formats.delimited import Row, filled_cells
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.printout import Header, Printout, device_name, key_of, launch_size
from hwsweep.formats.profilers.units import in_base_units, in_seconds
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "nvprof CSV"

# Its KB and GB/s are binary: it prints 20 bytes in 0.992 us as 0.018777 GB/s.
_KILO = 1024
_KINDS = {
    "metrics": ("device", "kernel", "invocations", "metricname", "avg"),
    "events": ("device", "kernel", "invocations", "eventname", "avg"),
    "times": ("time(%)", "calls", "avg", "name"),
    "time trace": ("start", "duration", "gridx", "blockx", "name"),
    "counter trace": ("device", "context", "stream", "kernel"),
}
_SUMMARIES = ("metrics", "events")
_NOT_COUNTERS = {*_KINDS["counter trace"], "correlationid", ""}
_RESOURCES = ("Registers Per Thread", "Static SMem", "Dynamic SMem")
_STATUS = re.compile(r"==(?:\d+|====)==\s*(.*)")
# Copies are in brackets. Before CUDA 9, no column told API calls from kernels.
_NO_KERNEL = re.compile(r"\[.*\]|cu(da)?[A-Z]\w*(?: \(.*\))?")


@dataclass
class _Table:
    kind: str
    header: Header
    # Which of the runs in the file, and the device where only a heading names it.
    run: int
    device: str
    rows: list[Row] = field(default_factory=list)


def recognises(source: InputFile) -> bool:
    printout = _printout(source)
    if not printout:
        return False
    rows = (cells for _, cells in printout.rows())
    header = Header(next(filter(_kind_of, rows), []))
    # A user's own table may have a trace's columns, but has no row of units.
    return (
        _kind_of(header.names) in _SUMMARIES
        or "Profiling result:" in source.head
        or not header.cell(next(rows, header.names), "kernel", "name")
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    printout = _printout(source)
    assert printout
    tables = _tables(printout)
    texts = (_split(cell)[0] for table in tables for _, cells in table.rows for cell in cells)
    converter = _Converter(source, printout.numbers(texts))
    for table in tables:
        converter.add(table)
    yield table_of(converter.executions)


def _printout(source: InputFile) -> Printout | None:
    hint = r"invocations|time ?\(%\)|grid[\s_]*x|context\W+stream"
    return Printout.find(source, hint, lambda cells: bool(_kind_of(cells)))


def _kind_of(cells: list[str]) -> str | None:
    if not any(cell.lower() in ("kernel", "name") for cell in cells):
        return None
    header = Header(cells)
    return next((kind for kind, keys in _KINDS.items() if header.has(*keys)), None)


def _tables(printout: Printout) -> list[_Table]:
    tables: list[_Table] = []
    run, device, wanted, inside = 0, "", True, False
    for line, cells in printout.rows():
        if status := _STATUS.match(cells[0]):
            text = status[1]
            if text == "Profiling result:":
                run, device, wanted, inside = run + 1, "", True, False
            elif named := re.fullmatch(r'Device "(.*)"', text):
                device = named[1]
            elif text.endswith(("result:", "API calls:")):
                # NVTX ranges list the same kernels again.
                wanted, inside = text.startswith(("Event", "Metric")), False
        elif kind := _kind_of(cells):
            tables.append(_Table(kind, Header(cells), run, device))
            inside = wanted
        elif inside:
            tables[-1].rows.append((line, cells))
    return tables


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
        self.executions: list[Execution] = []
        # By run, device and kernel: the counters so far, and the rows that gave them.
        self._summaries: dict[object, tuple[dict[str, float | None], set[object]]] = {}

    def add(self, table: _Table) -> None:
        header, rows, units = table.header, table.rows, list[str]()
        if table.kind not in _SUMMARIES and rows and not header.cell(rows[0][1], "kernel", "name"):
            units, rows = rows[0][1], rows[1:]
        if "trace" not in table.kind:
            self._source.note("a summary: each row holds the averages over a kernel's launches")
        needed = max(header.places[key] for key in _KINDS[table.kind]) + 1
        for line, cells in rows:
            # What the program printed, or a remark such as "No kernels were profiled."
            if filled_cells(cells) < 3:
                continue
            whole = len(header.names) if table.kind == "counter trace" else needed
            header.check(self._source, (line, cells), whole)
            if table.kind in _SUMMARIES:
                self._add_average(table, (line, cells))
            elif _is_kernel(table, cells):
                self._add_row(table, units, (line, cells))

    def _add_average(self, table: _Table, row: Row) -> None:
        line, cells = row
        name = table.header.cell(cells, "metricname", "eventname")
        if not name:
            raise self._incomplete("the row names no metric", line)
        key = (table.run, table.header.cell(cells, "device"), table.header.cell(cells, "kernel"))
        # A metric that comes again belongs to a further run.
        if key not in self._summaries or (table.kind, name) in self._summaries[key][1]:
            self._summaries[key] = ({}, set())
            self._start(table, row).counters = self._summaries[key][0]
        counters, seen = self._summaries[key]
        seen.add((table.kind, name))
        counters.update([self._counter(name, table.header.cell(cells, "avg"), "", line)])

    def _add_row(self, table: _Table, units: list[str], row: Row) -> None:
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

    def _start(self, table: _Table, row: Row) -> Execution:
        (line, cells), cell = row, table.header.cell
        # Traces of older versions put each launch's number after the name.
        kernel = re.sub(r" \[\d+\]$", "", cell(cells, "kernel", "name"))
        if not kernel:
            raise self._incomplete("the row names no kernel", line)
        execution = Execution(
            region=kernel,
            platform=device_name(cell(cells, "device") or table.device),
            size=launch_size(self._shape(table, row, "grid"), self._shape(table, row, "block")),
            counter_source="cupti",
        )
        self.executions.append(execution)
        return execution

    def _shape(self, table: _Table, row: Row, kind: str) -> list[str]:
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


def _is_kernel(table: _Table, cells: list[str]) -> bool:
    header = table.header
    if table.kind != "times":
        launched = any(header.cell(cells, key) for key in ("gridx", "blockx"))
        return table.kind == "counter trace" or launched
    name = header.cell(cells, "name")
    if header.has("type"):
        return key_of(header.cell(cells, "type")) == "gpuactivities" and not name.startswith("[")
    return not _NO_KERNEL.fullmatch(name)
