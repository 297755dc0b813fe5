"""nvprof's tables, among its lines of status. The rows are those of its CSV."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hwsweep.formats.delimited import Row
from hwsweep.formats.profilers.printout import Header, Printout
from hwsweep.formats.source import InputFile

KINDS = {
    "metrics": ("device", "kernel", "invocations", "metricname", "avg"),
    "events": ("device", "kernel", "invocations", "eventname", "avg"),
    "times": ("time(%)", "calls", "avg", "name"),
    "time trace": ("start", "duration", "gridx", "blockx", "name"),
    "counter trace": ("device", "context", "stream", "kernel"),
}
SUMMARIES = ("metrics", "events")
STATUS = re.compile(r"==(?:\d+|====)==\s*(.*)")


@dataclass
class Table:
    kind: str
    header: Header
    # Which of the runs in the file, and the device where only a heading names it.
    run: int
    device: str
    command: str
    rows: list[Row] = field(default_factory=list)


def is_csv(source: InputFile) -> bool:
    printout = find_csv(source)
    if not printout:
        return False
    rows = (cells for _, cells in printout.rows())
    header = Header(next(filter(_kind_of, rows), []))
    # A user's own table may have a trace's columns, but has no row of units.
    return (
        _kind_of(header.names) in SUMMARIES
        or "Profiling result:" in source.head
        or not header.cell(next(rows, header.names), "kernel", "name")
    )


def find_csv(source: InputFile) -> Printout | None:
    hint = r"invocations|time ?\(%\)|grid[\s_]*x|context\W+stream"
    return Printout.find(source, hint, lambda cells: bool(_kind_of(cells)))


def _kind_of(cells: list[str]) -> str | None:
    if not any(cell.lower() in ("kernel", "name") for cell in cells):
        return None
    header = Header(cells)
    return next((kind for kind, keys in KINDS.items() if header.has(*keys)), None)


def tables_in(rows: Iterable[Row]) -> list[Table]:
    tables: list[Table] = []
    run, device, wanted, inside = 0, "", True, False
    command = announced = ""
    for line, cells in rows:
        if status := STATUS.match(cells[0]):
            text = status[1]
            if text == "Profiling result:":
                run, device, wanted, inside = run + 1, "", True, False
                command, announced = announced, ""
            elif text.startswith("Profiling application:"):
                announced = ",".join([text, *cells[1:]]).partition(":")[2].strip(" ,")
            elif named := re.fullmatch(r'Device "(.*)"', text):
                device = named[1]
            elif text.endswith(("result:", "API calls:")):
                # NVTX ranges list the same kernels again.
                wanted, inside = text.startswith(("Event", "Metric", "Trace")), False
        elif kind := _kind_of(cells):
            tables.append(Table(kind, Header(cells), run, device, command))
            inside = wanted
        elif inside:
            tables[-1].rows.append((line, cells))
    return tables
