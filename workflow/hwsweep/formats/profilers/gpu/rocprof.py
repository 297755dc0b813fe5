"""rocprof's CSV, of versions 1 to 3: kernels' statistics, and dispatches with their counters."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import groupby, islice

import pyarrow as pa

from hwsweep.formats.delimited import Row, filled_cells, lines_of
from hwsweep.formats.numbers import Numbers, is_number
from hwsweep.formats.profilers.gpu import rocprof_columns as columns
from hwsweep.formats.profilers.gpu.added_columns import added_among
from hwsweep.formats.profilers.gpu.kernels import Kernel, table_of_kernels
from hwsweep.formats.profilers.printout import (
    SUMMARY,
    Header,
    Printout,
    cut_off,
    launch_size,
    listed,
    plain_numbers,
)
from hwsweep.formats.source import InputFile
from hwsweep.formats.units import in_seconds
from hwsweep.store.schema import COUNTER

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
    return bool(_printout(source) or _TEXT.search(source.head))


def read(source: InputFile) -> Iterator[pa.Table]:
    if not (printout := _printout(source)):
        raise source.error(f"it is rocprof's text, which hwsweep does not read. {_FILES}")
    source.check_fits_in_memory()
    texts = (cell for _, cells in printout.rows() for cell in cells)
    numbers = plain_numbers(source, texts, printout.separator)
    kernels: list[Kernel] = []
    for kind, header, rows in _tables(printout):
        if kind == columns.STATISTICS:
            kernels += _Converter(source, numbers, header).averages(rows)
        elif kind == columns.DISPATCHES:
            kernels += _Converter(source, numbers, header).dispatches(rows)
        else:
            source.note("tables of API calls, copies and agents are left out")
    if not kernels:
        raise source.companion(f"it is rocprof's, but lists no kernels. {_FILES}")
    table = table_of_kernels(source, kernels, numbers)
    has_counters = any(name.startswith(COUNTER) for name in table.column_names)
    if table["time_s"].null_count == len(table) and not has_counters:
        raise source.error(
            "rocprof recorded neither times nor counters. Run it with --stats or --timestamp on."
        )
    if deque(lines_of(source), 1)[0][-1].isdigit():
        source.note("the last line has no newline, so check that its last number is whole")
    yield table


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
            yield columns.kind_of(names), Header(names), islice(rows, 1, None)


class _Converter:
    """For the rows under one header."""

    def __init__(self, source: InputFile, numbers: Numbers, header: Header) -> None:
        self._source, self._numbers, self._header = source, numbers, header
        self._counters = columns.counter_columns(header)
        counted = {*self._counters, *map(header.places.get, ("countername", "countervalue"))}
        names = {at: name for at, name in enumerate(header.names) if at not in counted}
        self._added = added_among(source, names, partial(columns.is_own, header))

    def _whole(self, rows: Iterable[Row]) -> Iterator[Row]:
        source, header = self._source, self._header
        for line, cells in rows:
            # The rest is what the program printed.
            if filled_cells(cells) > 1 and any(map(is_number, cells[: 4 + len(self._added)])):
                header.check(source, (line, cells), len(header.names))
                if not header.cell(cells, "kernelname", "name"):
                    cause = "the row names no kernel. Fill it in, or delete the row."
                    raise source.error(cause, line)
                yield line, cells
            elif filled_cells(cells) >= len(header.names) - 1:
                raise cut_off(source, line)

    def _kernel(self, row: Row, name: str, time_s: float | None) -> Kernel:
        lines, added = (row[0], row[0]), self._header.cells_in(row[1], self._added)
        return Kernel(region=name, time_s=time_s, lines=lines, run=self._header, added=added)

    def averages(self, rows: Iterable[Row]) -> Iterator[Kernel]:
        header, rows = self._header, list(self._whole(rows))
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
                time_s = in_seconds(self._source, average, "ns", line)
                yield self._kernel((line, cells), name, time_s)

    def dispatches(self, rows: Iterable[Row]) -> list[Kernel]:
        header, kernels, gpus = self._header, [], set()
        others = (name for name in header.names if name and name not in self._added.values())
        if left_out := list(filter(columns.is_left_out, others)):
            self._source.note(f"left out, since they are no counters: {', '.join(left_out)}")
        form = self._long if header.has("countername") else self._wide
        for row, counters in form(self._whole(rows)):
            gpus.add(header.cell(row[1], *columns.GPU))
            kernel = self._kernel(row, header.cell(row[1], "kernelname"), self._time(header, row))
            kernel.size, kernel.counters = self._size(header, row), counters
            kernel.counter_source = NAME if counters else None
            kernels.append(kernel)
        if len(gpus) > 1:
            self._source.note(f"the dispatches ran on different GPUs ({listed(sorted(gpus))})")
        return kernels

    def _wide(self, rows: Iterable[Row]) -> Iterable[tuple[Row, dict[str, float | None]]]:
        names = self._counters
        if len(set(names.values())) < len(names):
            self._source.note("of counters that have several columns, the last is kept")
        for line, cells in rows:
            yield (line, cells), {n: self._count(cells[at], line, n) for at, n in names.items()}

    def _long(self, rows: Iterable[Row]) -> Iterable[tuple[Row, dict[str, float | None]]]:
        dispatches: list[tuple[Row, dict[str, float | None]]] = []
        open_ones: dict[tuple[str, ...], dict[str, float | None]] = {}
        header, last = self._header, None
        for line, cells in rows:
            key = tuple(header.cell(cells, *keys) for keys in (*_DISPATCH, ("kernelname",)))
            key += tuple(cells[at] for at in self._added)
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
