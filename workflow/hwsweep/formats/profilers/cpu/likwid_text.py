"""The ruled tables that likwid-perfctr and likwid-mpirun print by default."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hwsweep.formats.delimited import Row
from hwsweep.formats.profilers.cpu.likwid_groups import Group
from hwsweep.formats.profilers.printout import Header, cut_off, key_of
from hwsweep.formats.source import InputFile

_HEADER = re.compile(
    r"\| *(?P<kind>Region Info|Metric|Event(?: *\| *Counter)?) *\| *"
    r"(?:(?:HWThread|[Cc]ore|GPU) \d+|[^\s|]+:\d+:\d+|Sum *\| *M(?:in|ax)) *\|"
    # LIKWID's rules begin with a plus, and Markdown's do not.
    r"(?!.{0,4000}\n *\|[ :]*-)"
)
_RULE = re.compile(r"\+[-+]+")
_TITLES = (
    re.compile(r"Region (?P<region>.*), Group (?P<number>\d{1,9}): .*"),
    # LIKWID 4.0.
    re.compile(r"Group (?P<number>\d{1,9}) \S+: Region (?P<region>.*)"),
    re.compile(r"Group (?P<number>\d{1,9}): \S+"),
    # likwid-mpirun gives the region a line of its own, above this.
    re.compile(r"Group: (?P<number>\d{1,9})"),
)
_LONGEST_TITLE = 2000


@dataclass
class _Table:
    header: Row
    # The lines since the table before it.
    above: list[str]
    rows: list[Row] = field(default_factory=list)


def recognises(source: InputFile) -> bool:
    """A user's own table may well have a column Metric beside "Core 0" or "Sum"."""
    kinds = {match["kind"] for match in _HEADER.finditer(source.head)}
    return bool(kinds - {"Metric"}) or (bool(kinds) and "(RDTSC)" in source.head)


def groups_in(source: InputFile) -> list[Group]:
    groups: list[Group] = []
    cpu = None
    for table in _tables(source):
        line, names = table.header
        kind = key_of(names[0])
        cpus = [text.partition(":")[2] for text in table.above if text.startswith("CPU name:")]
        cpu = cpus[-1].strip() if cpus else cpu
        title = _title(table.above)
        is_stat = "Sum" in names[1:3]
        if title or not groups or (kind != "metric" and not is_stat and groups[-1].events):
            region, number = title or (None, 1)
            groups.append(Group(line, region, number, cpu))
        # The STAT tables only repeat the others.
        if not is_stat:
            _add(source, groups[-1], kind, table)
    for group in groups:
        if not group.events:
            raise source.error(
                "LIKWID's table of each thread's events is missing here. Import its whole output.",
                group.line,
            )
    return groups


def _add(source: InputFile, group: Group, kind: str, table: _Table) -> None:
    line, names = table.header
    if kind == "regioninfo" and group.region is None:
        raise source.error(
            "no title such as 'Region NAME, Group 1: MEM' stands above this region. "
            "Restore it, or measure with LIKWID 4 or later.",
            line,
        )
    if kind == "event" and names[1] != "Counter":
        raise source.error(
            "the events have no column Counter. Measure with LIKWID 4 or later.", line
        )
    if kind == "event":
        group.columns, group.events = names[2:], table.rows
    elif kind == "metric":
        group.metrics = group.metrics or table.rows
    else:
        group.info = table.rows


def _title(lines: list[str]) -> tuple[str | None, int] | None:
    """The region and the group's number."""
    for at in reversed(range(len(lines))):
        if match := next(filter(None, (title.fullmatch(lines[at]) for title in _TITLES)), None):
            region = match.groupdict().get("region")
            if at and lines[at].startswith("Group:") and lines[at - 1].startswith("Region: "):
                region = lines[at - 1].removeprefix("Region: ")
            return region, int(match["number"])
    return None


def _tables(source: InputFile) -> Iterator[_Table]:
    """A table has a rule below its header, and another below its rows."""
    table = None
    above: list[str] = []
    for line, text in _lines(source):
        if table and _RULE.fullmatch(text):
            if table.rows:
                yield table
                table = None
        elif table and text.startswith("|") and not _HEADER.match(text):
            if not text.endswith("|"):
                raise cut_off(source, line)
            table.rows.append(row := (line, _cells(text)))
            Header(table.header[1]).check(source, row, len(table.header[1]))
        elif header := _HEADER.search(text):
            _check_start(source, table, text[: header.start()], line)
            table, above = _Table((line, _cells(text)), above), []
        elif not _RULE.fullmatch(text):
            above.append(text[:_LONGEST_TITLE])
    if table:
        raise _unfinished(source, table)
    if (title := _title(above)) and title[0]:
        source.note(f"the file ends before the tables of region '{title[0]}'")


def _check_start(source: InputFile, before: _Table | None, prefix: str, line: int) -> None:
    if before:
        raise _unfinished(source, before)
    if prefix:
        raise source.error(
            f"LIKWID's lines begin with '{prefix.strip()[:60]}'. "
            "Remove that, or let LIKWID write the file, with -o FILE.csv.",
            line,
        )


def _unfinished(source: InputFile, table: _Table) -> Exception:
    return source.error(
        "the table has no rule below it, so it is cut off or runs into another process's. "
        "Copy the file again, or give each process a file of its own, with -o.",
        table.header[0],
    )


def _lines(source: InputFile) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(source.text().split("\n"), 1):
        if text := text.replace("\ufeff", "").replace("\xa0", " ").strip():
            yield line, text


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in text.removeprefix("|").removesuffix("|").split("|")]
