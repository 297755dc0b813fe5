"""The reports of nsys stats, from its CSV, its columns or its ruled tables."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hwsweep.formats.delimited import Row, filled_cells
from hwsweep.formats.profilers.gpu.added_columns import added_among
from hwsweep.formats.profilers.printout import (
    Header,
    cut_off,
    ends_within_a_name,
    key_of,
    printed_lines,
)
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.cell_units import is_quantity

_UNIT = re.compile(r"\(([A-Za-z/µμ]+)\)$")
_RENAMED = {"average": "avg", "minimum": "min", "maximum": "max", "time": "totaltime"}
_STATISTICS = {"time(%)", "totaltime", "instances", "avg", "med", "min", "max", "stddev"}
_LAUNCH = ("grdx", "grdy", "grdz", "blkx", "blky", "blkz")
_TRACE = {
    *("start", "duration", "corrid", *_LAUNCH, "reg/trd", "stcsmem", "dymsmem", "bytes"),
    *("throughput", "thru", "srcmemkd", "dstmemkd", "device", "ctx", "greenctx", "strm", "name"),
}
# Those with kernels, the most detailed first: the columns that each must have, and may have.
KINDS = {
    "cuda_gpu_trace": ({"duration", *_LAUNCH, "name"}, _TRACE),
    "cuda_gpu_kern_gb_sum": ({"instances", "avg", "gridxyz", "blockxyz", "name"}, _STATISTICS),
    "cuda_gpu_kern_sum": ({"totaltime", "instances", "avg", "name"}, _STATISTICS),
    "cuda_gpu_sum": ({"instances", "avg", "category", "operation"}, _STATISTICS),
}
# The reports of MPI and of ranges have a kernel summary's columns, and these.
_OF_OTHER_REPORTS = {"source", "range", "style"}

_HEADING = re.compile(r"(?:Total Time|[^\s|(]+)(?: ?\([^\s)]+\))?")
_ANY_HEADER = re.compile(r"Time ?\(%\)|(Total|Start|NVTX Range|PID)\b.*\b(Name|Operation)\b")
_GAP, _NUMBER = r"[ \t|]+", r"\d[^ \t|]*(?: [mnuµμ]?s\b)?"
_CELLS = {
    "gridxyz": r"\d+ +\d+ +\d+",
    "blockxyz": r"\d+ +\d+ +\d+",
    "category": r"[A-Z_]+",
    "device": r"[^\s|][^|]{0,80}?\(\d+\)",
    "name": r"[^\d\s|].*",
    "operation": r"[^\d\s|].*",
}
# Empty in a kernel's row of a trace, or only sometimes filled.
_SKIPPED = {"bytes", "throughput", "thru", "srcmemkd", "dstmemkd", "greenctx"}


@dataclass
class Report:
    kind: str
    header: Header
    # Of its times. Empty where the header states none.
    unit: str
    added: dict[int, str]
    rows: list[Row] = field(default_factory=list)


def _key(name: str) -> str:
    key = key_of(_UNIT.sub("", name))
    return _RENAMED.get(key, key)


def kind_of(names: list[str], may_have_more: bool = True) -> str | None:
    """With further columns, it takes more to tell a report from the user's own table."""
    if not any(name.lower() in ("name", "operation") for name in names):
        return None
    keys = set(map(_key, names)) - {""}
    is_sure = may_have_more and keys & {"time(%)", "grdx"} and not keys & _OF_OTHER_REPORTS
    fitting = (kind for kind, (must, _) in KINDS.items() if must <= keys)
    return next((kind for kind in fitting if is_sure or keys <= set.union(*KINDS[kind])), None)


def headings(text: str) -> list[str]:
    """Of a report of kernels, or else none."""
    names = _HEADING.findall(text) if "Instances" in text or "GrdX" in text else []
    return names if "," not in text and kind_of(names, may_have_more=False) else []


def reports_in(source: InputFile, rows: Iterable[Row]) -> list[Report]:
    reports: list[Report] = []
    report, last, others = None, 0, False
    for line, cells in rows:
        numbers = sum(map(is_quantity, cells[: 3 + len(report.added if report else ())]))
        if not numbers and (kind := kind_of(cells)):
            reports.append(report := _report(source, kind, cells))
        elif report and numbers > 1 and report.header.cell(cells, "name", "operation"):
            report.header.check(source, (line, cells), len(report.header.names))
            report.rows.append((line, cells))
        elif filled_cells(cells) > 3 and _ANY_HEADER.match(" ".join(cells).lstrip()):
            report, others = None, True
        elif report and report.rows and line > last + 1:
            report = None
        elif report and (numbers > 1 or re.match(rf"{_NUMBER}{_GAP}\d", cells[0])):
            raise cut_off(source, line)
        last = line
    if others and reports:
        source.note("reports of anything but kernels are left out")
    return reports


def _report(source: InputFile, kind: str, names: list[str]) -> Report:
    units = {_key(name): found[1] for name in names if (found := _UNIT.search(name))}
    # Some versions state the unit for the total only.
    unit = units.get("duration") or units.get("avg") or units.get("totaltime", "")
    header, own = Header([_key(name) for name in names]), set.union(*KINDS[kind])
    # In the GUI, the share is headed Time, and has the key of the total.
    firsts = {at for at, key in enumerate(header.names) if key == "totaltime"}
    firsts |= {at for key, at in header.places.items() if key in own}
    added = added_among(source, dict(enumerate(names)), firsts.__contains__)
    return Report(kind, header, unit, added)


def text_rows(source: InputFile) -> Iterator[Row]:
    """By their words, since indentation is often lost. Any other line is one cell."""
    row, width = None, 0
    for line, whole in printed_lines(source):
        text = whole.strip().strip("| ")
        if not text:
            continue
        if names := headings(text):
            names = [name for name in names if _key(name) not in _SKIPPED]
            row, width = _row_pattern(list(map(_key, names))), len(names)
            yield line, names
        elif _ANY_HEADER.match(text):
            row = None
            yield line, text.split()
        elif row and (cells := row.fullmatch(text)):
            if ends_within_a_name(whole):
                raise cut_off(source, line)
            yield line, list(cells.groups())
        elif row and (copy := re.search(r"\[CUDA [^\]]{1,80}\]$", text)):
            yield line, ["0", "0", *[""] * (width - 3), copy[0]]
        else:
            yield line, [text]


def _row_pattern(keys: list[str]) -> re.Pattern[str]:
    # A green context's number may follow the context's.
    more = {"ctx": rf"(?:{_GAP}\d+)??"}
    return re.compile(_GAP.join(f"({_CELLS.get(key, _NUMBER)}){more.get(key, '')}" for key in keys))
