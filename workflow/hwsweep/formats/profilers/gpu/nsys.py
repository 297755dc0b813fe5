"""Nsight Systems' summaries and traces of kernels, as nsys stats prints them."""

import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from hwsweep.formats.delimited import Row
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.gpu.kernels import Kernel, table_of_kernels
from hwsweep.formats.profilers.gpu.nsys_reports import (
    KINDS,
    Report,
    headings,
    kind_of,
    reports_in,
    text_rows,
)
from hwsweep.formats.profilers.printout import (
    SUMMARY,
    Printout,
    device_name,
    launch_size,
    plain_numbers,
)
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.cell_units import split
from hwsweep.formats.units import in_seconds

NAME = "Nsight Systems"

_NO_KERNELS = "does not contain CUDA kernel data"
# The titles and headers of its other reports.
_OTHERS = re.compile(
    rf"{_NO_KERNELS}|\*\* [^\n*]{{1,80}} \(\w+(sum|trace)\):|Executing '\w+' stats report"
    r"|\n\W{0,9}Time ?\(%\)\W+Total Time( \(\w+\))?\W+"
    r"((Num Calls|Calls|Count|Operations)\W+(Avg|Average)|Instances.{1,200}\W(Range|Source)\b)"
    r"|StdDev \([KMG]?i?B\)\W+Operation|KStdDev \(|NVTX Inst\W+Kern Inst|Result\W+CorrID\W+Pid"
)
_OTHER_PROFILER = "== Profiling result:"


def recognises(source: InputFile) -> bool:
    head = source.head
    return (
        bool(_printout(source))
        or any(map(headings, head.split("\n")))
        or bool(_OTHER_PROFILER not in head and _OTHERS.search("\n" + head))
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    printout = _printout(source)
    reports = reports_in(source, printout.rows()) if printout else []
    # Both would find a table of tabs or bars.
    if not printout or printout.separator in ",;":
        reports += reports_in(source, text_rows(source))
    if not (reports := _once_each(source, _of_kernels(source, reports))):
        raise _without_kernels(source)
    texts = (split(cell)[0] for report in reports for _, cells in report.rows for cell in cells)
    numbers = plain_numbers(source, texts, printout.separator if printout else ",")
    if _OTHER_PROFILER in source.head:
        source.note("nvprof's results are left out; give them a file of their own")
    kernels = [each for report in reports for each in _executions(source, numbers, report)]
    yield table_of_kernels(source, kernels, numbers)


def _printout(source: InputFile) -> Printout | None:
    return Printout.find(source, "instances|grdx", lambda cells: bool(kind_of(cells)))


def _without_kernels(source: InputFile) -> Exception:
    if _NO_KERNELS in source.head:
        return source.companion(
            "Nsight Systems recorded no kernel. Profile with --trace cuda and a version that "
            "supports the driver, and import what nsys stats --report cuda_gpu_kern_sum prints."
        )
    return source.companion(
        "it holds reports of Nsight Systems, but no kernels. Import what nsys stats "
        "--report cuda_gpu_kern_sum prints (gpukernsum in older versions)."
    )


def _of_kernels(source: InputFile, reports: list[Report]) -> list[Report]:
    for report in reports:
        cell = report.header.cell
        kernels = [
            (line, cells)
            for line, cells in report.rows
            if cell(cells, "category").upper() in ("", "CUDA_KERNEL")
            and (cell(cells, "grdx") or not report.header.has("grdx"))
        ]
        if len(kernels) < len(report.rows):
            source.note("memory operations and API calls are left out")
        report.rows = kernels
    return [report for report in reports if report.rows]


def _once_each(source: InputFile, reports: list[Report]) -> list[Report]:
    """Several reports list the same launches, and one may be printed twice."""
    best = min((report.kind for report in reports), key=list(KINDS).index, default=None)
    kept: dict[tuple[str, ...], Report] = {}
    for report in reports:
        cell = report.header.cell
        times = tuple(cell(cells, "start", "totaltime", "avg") for _, cells in report.rows)
        if report.kind != best:
            source.note(f"{report.kind} is left out, since {best} has the kernels in more detail")
        elif kept.setdefault(times, report) is not report:
            source.note("a report that repeats another's times exactly is left out")
    return list(kept.values())


def _executions(source: InputFile, numbers: Numbers, report: Report) -> Iterator[Kernel]:
    cell, seen = report.header.cell, Counter[tuple[str, ...]]()
    if is_summary := report.header.has("avg"):
        source.note(SUMMARY)
    for row in report.rows:
        line, cells = row
        name, size = cell(cells, "name", "operation"), _size(numbers, report, row)
        if name.endswith(("…", "...")):
            source.note("long names are cut short; nsys stats --format csv keeps them whole")
        added = report.header.cells_in(cells, report.added)
        seen[key := (name, size, *added.values())] += 1
        if is_summary and seen[key] > 1:
            source.note("different kernels have one name here, so they are numbered, as in '#2'")
            name += f" #{seen[key]}"
        # What is copied from the GUI has a unit in each cell.
        text, unit = split(cell(cells, "duration", "avg"))
        if not (unit := unit or report.unit or source.options.time_unit or ""):
            source.note("the header has no unit, as in the versions that printed only ns")
        if not (value := numbers.parse(text, line)):
            raise source.error("the kernel has no time. Print it with --timeunit nsec.", line)
        yield Kernel(
            region=name,
            platform=device_name(cell(cells, "device")),
            size=size,
            time_s=in_seconds(source, value, unit or "ns", line),
            lines=(line, line),
            run=id(report),
            added=added,
        )


def _size(numbers: Numbers, report: Report, row: Row) -> str:
    (line, cells), cell = row, report.header.cell

    def shape(joined: str, apart: str) -> list[str]:
        texts = cell(cells, joined).split() or [cell(cells, apart + axis) for axis in "xyz"]
        return [f"{size:.0f}" for text in texts if (size := numbers.parse(text, line))]

    return launch_size(shape("gridxyz", "grd"), shape("blockxyz", "blk"))
