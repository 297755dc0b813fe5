"""Nsight Compute's CSV: the details and raw pages, by launch or as a per-kernel summary."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import pyarrow as pa

from hwsweep.formats.delimited import Row
from hwsweep.formats.numbers import Numbers, is_missing, is_number
from hwsweep.formats.profilers.printout import Header, Printout, device_name, launch_size, too_long
from hwsweep.formats.profilers.units import in_base_units, in_seconds
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "Nsight Compute CSV"

_DURATIONS = {"Duration", "gpu__time_duration.sum", "gpu__time_duration"}
_VALUE = ("metricvalue", "average")
# What tells one launch from another. A summary has no ID.
_LAUNCH = ("id", "processid", "hostname", "kernelname", "gridsize", "blocksize", "device", "cc")


class _Metric(NamedTuple):
    line: int
    section: str
    name: str
    unit: str
    text: str


@dataclass
class _Launch:
    columns: dict[str, str]
    metrics: list[_Metric] = field(default_factory=list)


def recognises(source: InputFile) -> bool:
    printout = _printout(source)
    if not printout:
        return False
    rows = (cells for _, cells in printout.rows())
    header = Header(next(filter(_is_header, rows), []))
    # A user's own table may have a kernel's name and these metrics too, but no row of units.
    return (
        header.has("metricunit")
        or header.has("processid", "processname", "hostname")
        or not header.cell(next(rows, header.names), "kernelname")
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    printout = _printout(source)
    assert printout
    texts = (metric.text for launch in _launches(printout) for metric in launch.metrics)
    converter = _Converter(source, printout.numbers(texts))
    executions = [converter.execution(launch) for launch in _launches(printout)]
    converter.note_what_is_left_out()
    yield table_of(executions)


def _printout(source: InputFile) -> Printout | None:
    return Printout.find(source, r"kernel[\s_]*name", _is_header)


def _is_header(cells: list[str]) -> bool:
    if not any(cell[:6].lower() == "kernel" for cell in cells):
        return False
    header = Header(cells)
    long = header.has("metricname", "metricunit") and any(map(header.has, _VALUE))
    return header.has("kernelname") and (long or any("__" in name for name in cells))


def _launches(printout: Printout) -> Iterator[_Launch]:
    """Runs appended to one file each have a header, and count their launches from 0."""
    source, header, rows = printout.source, None, list[Row]()
    for row in printout.rows():
        if _is_header(row[1]):
            yield from _page(source, header, rows)
            header, rows = Header(row[1]), []
        elif header and not row[1][0].startswith("=="):
            rows.append(row)
    yield from _page(source, header, rows)


def _page(source: InputFile, header: Header | None, rows: list[Row]) -> Iterable[_Launch]:
    if not header:
        return []
    if header.has("average"):
        source.note("a summary: each row holds the averages over a kernel's launches")
    return (_long_page if header.has("metricname") else _wide_page)(source, header, rows)


def _long_page(source: InputFile, header: Header, rows: list[Row]) -> Iterable[_Launch]:
    launches: dict[tuple[str, ...], _Launch] = {}
    value_at = next(header.places[key] for key in _VALUE if header.has(key))
    process = None
    for line, cells in rows:
        name = header.cell(cells, "metricname")
        cut = len(cells) <= header.places["metricname"] and cells[1:2] == process
        # The rest are advice, or the program's own output.
        if not name and not cut:
            continue
        header.check(source, (line, cells), value_at + 1)
        # Unquoted thousands would spill into the next column.
        if is_number(header.cell(cells, "rulename")):
            raise too_long(source, line)
        process, columns = cells[1:2], _launch_columns(source, header, (line, cells))
        section, unit = header.cell(cells, "sectionname"), header.cell(cells, "metricunit")
        launch = launches.setdefault(tuple(columns.values()), _Launch(columns))
        launch.metrics.append(_Metric(line, section, name, unit, _bare(cells[value_at])))
    return launches.values()


def _wide_page(source: InputFile, header: Header, rows: list[Row]) -> Iterator[_Launch]:
    names = {
        at: name.lower() if name.isupper() or name.istitle() else name
        for at, name in enumerate(header.names)
        if "__" in name
    }
    units: dict[int, str] = {}
    if rows and not header.cell(rows[0][1], "kernelname"):
        units, rows = dict(enumerate(rows[0][1])), rows[1:]
    else:
        source.note("there is no row of units, so the metrics are taken to be in base units")
    for line, cells in rows:
        if header.cell(cells, "kernelname") or any(cells[min(names) :]):
            header.check(source, (line, cells), max(names) + 1)
            metrics = [
                _Metric(line, "", name, units.get(at, ""), _bare(cells[at]))
                for at, name in names.items()
            ]
            yield _Launch(_launch_columns(source, header, (line, cells)), metrics)


def _launch_columns(source: InputFile, header: Header, row: Row) -> dict[str, str]:
    line, cells = row
    if not header.cell(cells, "kernelname"):
        raise source.error("the row names no kernel. Fill the name in, or delete the row.", line)
    if header.has("id") and not is_number(header.cell(cells, "id")):
        raise source.error("the launch's ID is not a number. Correct it, or delete the row.", line)
    return {key: header.cell(cells, key) for key in _LAUNCH}


def _bare(text: str) -> str:
    """Without the warning mark before a value and the list of its instances after it."""
    bare = re.sub(r"^\(!\)\s*|(?<=\d) [({].*[)}]$", "", text)
    return "" if bare == "no data" else bare


class _Converter:
    def __init__(self, source: InputFile, numbers: Numbers) -> None:
        self._source, self._numbers = source, numbers
        self._sections: dict[str, str] = {}
        self._texts: dict[str, None] = {}
        self._capabilities: set[str] = set()

    def execution(self, launch: _Launch) -> Execution:
        device, time_s = launch.columns["device"], None
        counters: dict[str, float | None] = {}
        for metric in launch.metrics:
            line, _, name, unit, text = metric
            if name == "device__attribute_display_name":
                device = text
            elif name in _DURATIONS:
                value = self._numbers.parse(text, line, name)
                seconds = in_seconds(self._source, value, unit, line)
                if time_s and seconds and abs(seconds / time_s - 1) > 0.01:
                    raise self._source.error(
                        "this launch already has another duration. "
                        "Keep the ID column, and a header above each run.",
                        line,
                    )
                time_s = time_s or seconds
            elif not (unit or is_number(text) or is_missing(text)):
                self._texts[name] = None
            elif not name.startswith("device__attribute_"):
                self._add(metric, counters)
        self._capabilities.add(launch.columns["cc"])
        return Execution(
            region=launch.columns["kernelname"],
            platform=device_name(device),
            size=launch_size(_shape(launch, counters, "grid"), _shape(launch, counters, "block")),
            time_s=time_s,
            counters=counters,
            counter_source="cupti",
        )

    def _add(self, metric: _Metric, counters: dict[str, float | None]) -> None:
        line, section, name, unit, text = metric
        value = self._numbers.parse(text, line, name)
        # Two sections use this label. Its columns must not depend on which of them a file has.
        if name == "Memory Throughput" and unit != "%":
            name += " [byte/s]"
        elif "__" not in name and self._sections.setdefault(name, section) != section:
            name += f" [{section}]"
        name, value = in_base_units(self._source, name, value, unit)
        if counters.setdefault(name, value) != value:
            numbered = next(each for n in count(2) if (each := f"{name} #{n}") not in counters)
            self._source.note(f"a launch gives '{name}' again, which is kept as '{numbered}'")
            counters[numbered] = value

    def note_what_is_left_out(self) -> None:
        if names := list(self._texts):
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            self._source.note(f"left out, since they hold text: {', '.join(names[:5])}{more}")
        if len(self._capabilities) > 1:
            kinds = ", ".join(sorted(self._capabilities))
            self._source.note(f"the launches ran on different GPUs (compute capability {kinds})")


def _shape(launch: _Launch, counters: dict[str, float | None], kind: str) -> list[str]:
    """Older versions give it only among the metrics."""
    if text := launch.columns[f"{kind}size"]:
        return re.findall(r"\d+", text)
    by_axis = [f"launch__{kind}_dim_{axis}" for axis in "xyz"]
    for names in (by_axis, [f"launch__{kind}_size"], [f"{kind.title()} Size"]):
        if all(sizes := [counters.get(name) for name in names]):
            return [f"{size:.0f}" for size in sizes]
    return []
