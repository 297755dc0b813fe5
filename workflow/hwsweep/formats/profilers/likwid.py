"""The CSV of likwid-perfctr, with or without marker regions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from hwsweep.formats.delimited import Row
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.printout import Header, Printout, key_of, without_padding
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "LIKWID CSV"

_TITLE = re.compile(
    r"TABLE,(?:Region (?P<region>.*),)?Group (?P<group>\d+) (?P<kind>Raw|Metric)(?P<stat> STAT)?"
    r",[^,]*,(?P<length>\d{1,9})",
    re.IGNORECASE,
)
_RUNTIMES = ("runtime(rdtsc)[s]", "rdtscruntime[s]")
# The metrics' runtime has four decimals, and so is the coarser one, unless it is below this.
_PRINTED_IN_FULL_S = 5e-5


@dataclass
class _Group:
    """What was printed for one group of events in one region."""

    line: int
    title: re.Match[str]
    cpu: str | None
    raw: list[Row] = field(default_factory=list)
    derived: list[Row] = field(default_factory=list)


def recognises(source: InputFile) -> bool:
    return bool(_printout(source))


def read(source: InputFile) -> Iterator[pa.Table]:
    printout = _printout(source)
    assert printout
    groups = _groups(printout)
    texts = (cell for group in groups for _, cells in group.raw + group.derived for cell in cells)
    numbers = printout.numbers(texts)
    if any(not group.title["region"] and group.title["group"] != "1" for group in groups):
        source.note("the groups took turns, so each row covers only its share of the run")
    yield table_of([_execution(source, numbers, group) for group in groups])


def _printout(source: InputFile) -> Printout | None:
    return Printout.find(source, r"^\W*table\W", lambda cells: bool(_title(cells)))


def _title(cells: list[str]) -> re.Match[str] | None:
    titled = cells[0].upper() == "TABLE"
    return _TITLE.fullmatch(",".join(without_padding(cells))) if titled else None


def _groups(printout: Printout) -> list[_Group]:
    groups: list[_Group] = []
    cpu = None
    rows: list[Row] = []
    for line, cells in printout.rows():
        if title := _title(cells):
            # The STAT tables only repeat the others.
            rows = []
            if not title["stat"] and title["kind"].lower() == "raw":
                groups.append(_Group(line, title, cpu, rows))
            elif not title["stat"] and groups and _subject(title) == _subject(groups[-1].title):
                groups[-1].derived = rows
        elif cells[0] == "TABLE" and groups:
            raise printout.source.error(
                "the title is not like TABLE,Region NAME,Group 1 Raw,MEM,6. Correct it.", line
            )
        elif key_of(cells[0]) == "cpuname:":
            cpu = ", ".join(without_padding(cells[1:])) or None
        elif key_of(cells[0]) == "struct":
            rows = []
        elif key_of(cells[0]) == "regioninfo" and not (groups and rows is groups[-1].raw):
            raise printout.source.error(
                "no title such as TABLE,Region NAME,Group 1 Raw,MEM,6 stands above this region. "
                "Restore it, or measure with LIKWID 4.1 or later.",
                line,
            )
        else:
            rows.append((line, without_padding(cells)))
    return groups


def _subject(title: re.Match[str]) -> tuple[str, ...]:
    return title.group("region", "group")


def _execution(source: InputFile, numbers: Numbers, group: _Group) -> Execution:
    times: list[float] = []
    for line, cells in group.raw + group.derived:
        label = key_of(cells[0])
        if label in _RUNTIMES:
            values = [numbers.parse(cell, line) for cell in cells[1:] if cell.upper() != "TSC"]
            times += [max(filter(None, values))] if any(values) else []
        elif label == "callcount" and set(cells[1:]) - {"0", "1"}:
            source.note("a region that was entered several times gives one row, their total")
    if times and times[0] < _PRINTED_IN_FULL_S:
        times.reverse()
    events = _events(source, group)
    return Execution(
        region=group.title["region"],
        platform=group.cpu,
        # After the event and its register, each measured thread has a column.
        parameters={"threads": max((len(cells) for _, cells in events), default=3) - 2},
        time_s=times[0] if times else None,
        counters=_counters(source, numbers, events),
        counter_source="likwid",
    )


def _events(source: InputFile, group: _Group) -> list[Row]:
    labels = [key_of(cells[0]) for _, cells in group.raw]
    start = labels.index("event") if "event" in labels else len(labels)
    length = int(group.title["length"])
    # The program's own output may follow.
    rows, rest = group.raw[start + 1 :][:length], group.raw[start + 1 + length :]
    if not rows or len(rows) < length:
        raise source.error(
            f"the table should have {length} rows of events, but has {len(rows)}. "
            "Copy the file again, or correct the number.",
            group.line,
        )
    header = Header(group.raw[start][1])
    for line, cells in rest:
        if len(cells) == len(header.names) and re.fullmatch(r"[A-Z]+\d\S*", cells[1]):
            raise source.error(f"the table should end after {length} events. Correct that.", line)
    for row in rows:
        header.check(source, row, max(3, len(header.names)))
    return [row for row in rows if key_of(row[1][0]) not in _RUNTIMES]


def _counters(source: InputFile, numbers: Numbers, events: list[Row]) -> dict[str, float | None]:
    boxes: dict[str, dict[str, float]] = {}
    for line, (event, counter, *cells) in events:
        register, colon, settings = counter.partition(":")
        counted = boxes.setdefault(event + colon + settings, {})
        values = [numbers.parse(cell, line, event) for cell in cells]
        known = [value for value in values if value is not None]
        if len(known) == len(values):
            # Each memory channel or cache slice counts its share; two counters of a core, the same.
            box = re.match(r".*\d(?=C\d|FIX)|", register)
            combine = max if register.startswith(("TMP", "VTG")) else sum
            counted.setdefault(box[0] if box else "", combine(known))
        elif any(known):
            source.note(f"{event} is left empty where only some of the threads counted it")
    return {name: sum(counted.values()) if counted else None for name, counted in boxes.items()}
