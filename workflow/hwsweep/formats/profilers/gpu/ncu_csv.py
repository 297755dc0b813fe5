"""Nsight Compute's CSV: the details and raw pages, by launch or as a per-kernel summary."""

import re
from collections.abc import Iterable, Iterator

from hwsweep.formats.delimited import Row
from hwsweep.formats.numbers import is_number
from hwsweep.formats.profilers.gpu.added_columns import added_among
from hwsweep.formats.profilers.gpu.ncu_launches import COLUMNS, Launch, Metric, bare
from hwsweep.formats.profilers.printout import SUMMARY, Header, Printout, key_of, too_long
from hwsweep.formats.source import InputFile

_VALUE = ("metricvalue", "average")
# By their keys: what belongs to a metric or a rule, and what else ncu says of a launch.
_OF_METRICS = re.compile(
    r"(section|metric)(name|unit|value|description)|bodyitemlabel|minimum|maximum|average"
    r"|rule(name|type|description)|estimatedspeedup.*|(thread)?instexecuted.*"
    r"|memory(access|l[12]|type|ideal).*"
)
_OF_LAUNCHES = re.compile(
    r"kerneltime|(green)?context|stream|invocations|apicallid|.*(mangled|function)name|.*(domain|range).*:.*"
)


def recognises(source: InputFile) -> bool:
    printout = find(source)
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


def find(source: InputFile) -> Printout | None:
    return Printout.find(source, r"kernel[\s_]*name", _is_header)


def _is_header(cells: list[str]) -> bool:
    if not any(cell[:6].lower() == "kernel" for cell in cells):
        return False
    header = Header(cells)
    long = header.has("metricname", "metricunit") and any(map(header.has, _VALUE))
    return header.has("kernelname") and (long or any("__" in name for name in cells))


def launches(printout: Printout) -> Iterator[Launch]:
    """Runs appended to one file each have a header, and count their launches from 0."""
    source, header, rows = printout.source, None, list[Row]()
    for row in printout.rows():
        if _is_header(row[1]):
            yield from _page(source, header, rows)
            header, rows = Header(row[1]), []
        elif header and not row[1][0].startswith("=="):
            rows.append(row)
    yield from _page(source, header, rows)


def _page(source: InputFile, header: Header | None, rows: list[Row]) -> Iterable[Launch]:
    if not header:
        return []
    if header.has("average"):
        source.note(SUMMARY)
    return (_long_page if header.has("metricname") else _wide_page)(source, header, rows)


def _long_page(source: InputFile, header: Header, rows: list[Row]) -> Iterable[Launch]:
    launches: dict[tuple[str, ...], Launch] = {}
    value_at = next(header.places[key] for key in _VALUE if header.has(key))
    process, further = None, _added_columns(source, header)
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
        added = header.cells_in(cells, further)
        key = (*columns.values(), *added.values())
        launch = launches.setdefault(key, Launch(columns, added=added))
        launch.metrics.append(Metric(line, section, name, unit, bare(cells[value_at])))
    return launches.values()


def _wide_page(source: InputFile, header: Header, rows: list[Row]) -> Iterator[Launch]:
    names = {
        at: name.lower() if name.isupper() or name.istitle() else name
        for at, name in enumerate(header.names)
        if "__" in name
    }
    units, further = dict[int, str](), _added_columns(source, header)
    if others := [n for n in header.names if "__" not in n and _OF_METRICS.fullmatch(key_of(n))]:
        source.note(f"left out, as metrics of single instructions: {', '.join(others)}")
    if rows and not header.cell(rows[0][1], "kernelname"):
        units, rows = dict(enumerate(rows[0][1])), rows[1:]
    else:
        source.note("there is no row of units, so the metrics are taken to be in base units")
    for line, cells in rows:
        if header.cell(cells, "kernelname") or any(cells[min(names) :]):
            header.check(source, (line, cells), max(names) + 1)
            metrics = [
                Metric(line, "", name, units.get(at, ""), bare(cells[at]))
                for at, name in names.items()
            ]
            columns = _launch_columns(source, header, (line, cells))
            yield Launch(columns, metrics, header.cells_in(cells, further))


def _added_columns(source: InputFile, header: Header) -> dict[int, str]:
    keys = list(map(key_of, header.names))
    names = {
        at: name
        for at, name in enumerate(header.names)
        if "__" not in name and not _OF_METRICS.fullmatch(keys[at])
    }
    return added_among(
        source, names, lambda at: keys[at] in COLUMNS or _OF_LAUNCHES.fullmatch(keys[at])
    )


def _launch_columns(source: InputFile, header: Header, row: Row) -> dict[str, str]:
    line, cells = row
    if not header.cell(cells, "kernelname"):
        raise source.error("the row names no kernel. Fill the name in, or delete the row.", line)
    if header.has("id") and not is_number(header.cell(cells, "id")):
        raise source.error("the launch's ID is not a number. Correct it, or delete the row.", line)
    return {key: header.cell(cells, key) for key in COLUMNS}
