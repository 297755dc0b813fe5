"""rocprof's CSV, of versions 1 to 3: kernels' statistics, and dispatches with their counters."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import groupby

import pyarrow as pa

from hwsweep.formats.delimited import Row, filled_cells, lines_of
from hwsweep.formats.numbers import Numbers, is_number
from hwsweep.formats.profilers import rocprof_columns as columns
from hwsweep.formats.profilers.printout import (
    SUMMARY,
    Header,
    Printout,
    cut_off,
    launch_size,
    listed,
    plain_numbers,
)
from hwsweep.formats.profilers.units import in_seconds
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "rocprof"

_TEXT = re.compile(
    r"dispatch\[\d+\], (gpu-id|queue)|Dispatch_ID\(\d+\), GPU_ID|ROCPROFV3 [\w ]*SUMMARY"
)
_FILES = (
    "Import only results.csv or results.stats.csv of rocprof --stats, or kernel_stats.csv, "
    "kernel_trace.csv or counter_collection.csv of rocprofv3 --output-format csv with "
    "--kernel-trace --stats or --pmc."
)
# What tells one dispatch from another, where each counter has a row.
_DISPATCH = (("processid", "pid"), columns.GPU, ("dispatchid", "correlationid"), columns.START)


def recognises(source: InputFile) -> bool:
    if not (printout := _printout(source)):
        return bool(_TEXT.search(source.head))
    names = next((cells for _, cells in printout.rows() if columns.kind_of(cells)), [])
    is_dispatches = columns.kind_of(names) == columns.DISPATCHES
    return not (is_dispatches and columns.has_foreign_columns(Header(names)))


def read(source: InputFile) -> Iterator[pa.Table]:
    if not (printout := _printout(source)):
        raise source.error(f"it is rocprof's text, which hwsweep does not read. {_FILES}")
    source.check_fits_in_memory()
    texts = (cell for _, cells in printout.rows() for cell in cells)
    converter = _Converter(source, plain_numbers(source, texts, printout.separator))
    executions: list[Execution] = []
    for kind, header, rows in _tables(printout):
        if kind == columns.STATISTICS:
            executions += converter.averages(header, list(rows))
        elif kind == columns.DISPATCHES:
            executions += converter.dispatches(header, rows)
        else:
            source.note("tables of API calls, copies and agents are left out")
    if not executions:
        raise source.error(f"it is rocprof's, but lists no kernels. {_FILES}")
    if not any(each.time_s or each.counters for each in executions):
        raise source.error(
            "rocprof recorded neither times nor counters. Run it with --stats or --timestamp on."
        )
    if deque(lines_of(source), 1)[0][-1].isdigit():
        source.note("the last line has no newline, so check that its last number is whole")
    yield table_of(executions)


def _printout(source: InputFile) -> Printout | None:
    hint = r"kernel[\s_]*name|average[\s_]*ns|start_timestamp|agent_type"
    return Printout.find(source, hint, lambda cells: bool(columns.kind_of(cells)))


def _tables(printout: Printout) -> Iterator[tuple[str | None, Header, Iterator[Row]]]:
    """Runs appended to one file each have a header."""
    start: Row = (0, [])

    def header_above(row: Row) -> Row:
        nonlocal start
        start = row if columns.kind_of(row[1]) else start
        return start

    for (line, names), rows in groupby(printout.rows(), header_above):
        if line:
            header = Header(names)
            yield columns.kind_of(names), header, _whole(printout.source, header, rows)


def _whole(source: InputFile, header: Header, rows: Iterator[Row]) -> Iterator[Row]:
    next(rows)
    for line, cells in rows:
        # The rest is what the program printed.
        if filled_cells(cells) > 1 and any(map(is_number, cells[:4])):
            header.check(source, (line, cells), len(header.names))
            if not header.cell(cells, "kernelname", "name"):
                raise source.error("the row names no kernel. Fill it in, or delete the row.", line)
            yield line, cells
        elif filled_cells(cells) >= len(header.names) - 1:
            raise cut_off(source, line)


class _Converter:
    def __init__(self, source: InputFile, numbers: Numbers) -> None:
        self._source, self._numbers = source, numbers

    def averages(self, header: Header, rows: list[Row]) -> Iterator[Execution]:
        names = [header.cell(cells, "name") for _, cells in rows]
        others = {name for name in names if columns.NO_KERNEL.fullmatch(name)}
        are_calls = all(name in others or columns.API_CALL.fullmatch(name) for name in names)
        # A program names its own markers, so only the file's name tells them from kernels.
        if are_calls or "marker_api_stats" in self._source.stem:
            others = set(names)
        if others:
            self._source.note(f"left out, since they are no kernels: {listed(sorted(others))}")
        for name, (line, cells) in zip(names, rows, strict=True):
            if name not in others:
                self._source.note(SUMMARY)
                average = self._numbers.parse(header.cell(cells, "averagens"), line, "AverageNs")
                yield Execution(region=name, time_s=in_seconds(self._source, average, "ns", line))

    def dispatches(self, header: Header, rows: Iterable[Row]) -> list[Execution]:
        if left_out := [name for name in header.names if name and columns.is_left_out(name)]:
            self._source.note(f"left out, since they are no counters: {', '.join(left_out)}")
        executions, gpus = [], set()
        for row, counters in (self._long if header.has("countername") else self._wide)(
            header, rows
        ):
            gpus.add(header.cell(row[1], *columns.GPU))
            execution = Execution(
                region=header.cell(row[1], "kernelname"),
                size=self._size(header, row),
                time_s=self._time(header, row),
                counters=counters,
                counter_source=NAME if counters else None,
            )
            executions.append(execution)
        if len(gpus) > 1:
            self._source.note(f"the dispatches ran on different GPUs ({listed(sorted(gpus))})")
        return executions

    def _wide(
        self, header: Header, rows: Iterable[Row]
    ) -> Iterable[tuple[Row, dict[str, float | None]]]:
        names = columns.counter_columns(header)
        if len(set(names.values())) < len(names):
            self._source.note("of counters that have several columns, the last is kept")
        for line, cells in rows:
            yield (line, cells), {n: self._count(cells[at], line, n) for at, n in names.items()}

    def _long(
        self, header: Header, rows: Iterable[Row]
    ) -> Iterable[tuple[Row, dict[str, float | None]]]:
        dispatches: list[tuple[Row, dict[str, float | None]]] = []
        open_ones: dict[tuple[str, ...], dict[str, float | None]] = {}
        last = None
        for line, cells in rows:
            key = tuple(header.cell(cells, *keys) for keys in (*_DISPATCH, ("kernelname",)))
            if not (name := header.cell(cells, "countername")):
                raise self._source.error(
                    "the row names no counter. Fill it in, or delete it.", line
                )
            value = self._count(header.cell(cells, "countervalue"), line, name)
            # A counter that comes again, after other dispatches, belongs to a further run.
            if key not in open_ones or (name in open_ones[key] and key != last):
                open_ones[key] = {}
                dispatches.append(((line, cells), open_ones[key]))
            counters, last = open_ones[key], key
            if name in counters:
                self._source.note(f"'{name}' has a row for each instance, and is their sum")
                before = counters[name]
                value = None if value is None or before is None else before + value
            counters[name] = value
        return dispatches

    def _count(self, text: str, line: int, name: str) -> float | None:
        is_plain = text.isascii() and text.isdigit() and len(text) < 21
        return float(text) if is_plain else self._numbers.parse(text, line, name)

    def _size(self, header: Header, row: Row) -> str:
        """rocprof counts a grid in work-items. In workgroups, it compares with CUDA's."""
        line, cells = row

        def shape(keys: tuple[str, str]) -> list[int]:
            texts = [header.cell(cells, keys[1] + axis) for axis in "xyz"]
            texts = texts if all(texts) else [header.cell(cells, *keys)]
            return [int(size) for text in texts if (size := self._count(text, line, keys[1]))]

        items, block = shape(columns.GRID), shape(columns.WORKGROUP)
        grid = [math.ceil(size / each) for size, each in zip(items, block, strict=False)]
        return launch_size(map(str, grid), map(str, block))

    def _time(self, header: Header, row: Row) -> float | None:
        line, cells = row
        if not any(map(header.has, (*columns.START, "durationns"))):
            return None
        if text := header.cell(cells, "durationns"):
            duration = self._count(text, line, "DurationNs")
        else:
            start, end = header.cell(cells, *columns.START), header.cell(cells, *columns.END)
            duration = self._between(start, end, line)
        if not duration or duration < 0:
            self._source.note("dispatches that do not end after their start have no time")
            return None
        return in_seconds(self._source, duration, "ns", line)

    def _between(self, first: str, last: str, line: int) -> float | None:
        if not (self._count(first, line, "start") and self._count(last, line, "end")):
            return None
        # Timestamps have more digits than a float.
        start, end = (Decimal(self._numbers.plain(text)) for text in (first, last))
        step = 10 ** max(int(each.as_tuple().exponent) for each in (start, end))
        if step > 1 and abs(end - start) < 10 * step:
            raise self._source.error(
                f"the timestamp {first} was rounded, as by a spreadsheet, so the time is lost. "
                "Import the file as rocprof wrote it.",
                line,
            )
        return float(end - start)
