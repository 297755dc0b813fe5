"""The CSV of likwid-perfctr and likwid-mpirun, in which a title gives each table's length."""

import re

from hwsweep.formats.delimited import Row
from hwsweep.formats.profilers.cpu.likwid_groups import Group
from hwsweep.formats.profilers.printout import Header, Printout, key_of, without_padding
from hwsweep.formats.source import InputFile

_TITLE = re.compile(
    r"TABLE,(?:Region (?P<region>.*),)?Group (?P<group>\d{1,9}) (?P<kind>Raw|Metric)"
    r"(?P<stat> STAT)?,.*,(?P<length>\d{1,9})",
    re.IGNORECASE,
)


def printout_of(source: InputFile) -> Printout | None:
    return Printout.find(source, r"^\W*table\W", lambda cells: bool(_title(cells)))


def groups_in(printout: Printout) -> list[Group]:
    raw: list[tuple[Group, int, list[Row]]] = []
    cpu = None
    rows: list[Row] = []
    for line, cells in printout.rows():
        if title := _title(cells):
            # The STAT tables only repeat the others.
            rows = []
            if not title["stat"] and title["kind"].lower() == "raw":
                group = Group(line, title["region"], int(title["group"]), cpu)
                raw.append((group, int(title["length"]), rows))
            elif not title["stat"] and raw and _is_about(title, raw[-1][0]):
                raw[-1][0].metrics = rows
        elif cells[0] == "TABLE" and raw:
            raise printout.source.error(
                "the title is not like TABLE,Region NAME,Group 1 Raw,MEM,6. Correct it.", line
            )
        elif key_of(cells[0]) == "cpuname:":
            cpu = ", ".join(without_padding(cells[1:])) or None
        elif key_of(cells[0]) == "struct":
            rows = []
        elif key_of(cells[0]) == "regioninfo" and not (raw and rows is raw[-1][2]):
            raise printout.source.error(
                "no title such as TABLE,Region NAME,Group 1 Raw,MEM,6 stands above this region. "
                "Restore it, or measure with LIKWID 4.1 or later.",
                line,
            )
        else:
            rows.append((line, without_padding(cells)))
    return [_filled(printout.source, *each) for each in raw]


def _title(cells: list[str]) -> re.Match[str] | None:
    titled = cells[0].upper() == "TABLE"
    return _TITLE.fullmatch(",".join(without_padding(cells))) if titled else None


def _is_about(title: re.Match[str], group: Group) -> bool:
    """Older versions of likwid-mpirun name the region only in its first title."""
    return int(title["group"]) == group.number and title["region"] in (group.region, "nil")


def _filled(source: InputFile, group: Group, length: int, raw: list[Row]) -> Group:
    labels = [key_of(cells[0]) for _, cells in raw]
    start = labels.index("event") if "event" in labels else len(labels)
    # The program's own output may follow.
    rows, rest = raw[start + 1 :][:length], raw[start + 1 + length :]
    if not rows or len(rows) < length:
        raise source.error(
            f"the table should have {length} rows of events, but has {len(rows)}. "
            "Copy the file again, or correct the number.",
            group.line,
        )
    header = Header(raw[start][1])
    for line, cells in rest:
        if len(cells) == len(header.names) and re.fullmatch(r"[A-Z]+\d\S*", cells[1]):
            raise source.error(f"the table should end after {length} events. Correct that.", line)
    for row in rows:
        header.check(source, row, max(3, len(header.names)))
    group.columns, group.info, group.events = header.names[2:], raw[:start], rows
    return group
