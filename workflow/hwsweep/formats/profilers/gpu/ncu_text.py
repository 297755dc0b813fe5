"""Nsight Compute's text: the details and raw pages, by launch or as a summary."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hwsweep.formats.numbers import is_missing, is_number
from hwsweep.formats.profilers.gpu.ncu_launches import COLUMNS, Launch, Metric, bare
from hwsweep.formats.profilers.printout import (
    SUMMARY,
    cut_off,
    key_of,
    listed,
    printed_lines,
)
from hwsweep.formats.source import InputFile

_SIGNS = re.compile(
    r", Context \d+, Stream \d+|, (Invocations \d+|\d+ invocations)\s+Section: "
    r"|Section: [^\n]{1,80}\n\s*-{5,} -{5,} -{5}"
    r"|Metric Name +Metric Unit +(Metric Value|Minimum +Maximum +Average)\s+-{5,} -{5}"
)
# These follow a kernel's name, each after a comma.
_DETAIL = re.compile(
    r"(?P<key>(Green )?Context|Stream|Device|CC|Invocations|Block Size|Grid Size) (?P<value>.+)"
    r"|\d+ invocations|\d{4}-\S+-\d\d \d\d:\d\d:\d\d"
)
_SHAPE = re.compile(r" ?(\(\d+, ?\d+, ?\d+\))x(\(\d+, ?\d+, ?\d+\))$")
_HEADER = re.compile(r"Metric Name\s+Metric Unit\s+(Metric Value|Minimum\s+Maximum\s+Average)")
_RULER = re.compile(r"-{3,}(\s+-{3,})+")
_PROCESS = re.compile(r"\[(?P<processid>\d+)\] (?P<processname>.*)@\S+")
# Advice, which may have tables of its own.
_ADVICE = re.compile(r"(OPT|INF|WRN|ERR)\s|Table Name")
_UNIT = re.compile(r"%|[a-z][a-z/]*|[KMGTP](byte|hz)\S*")


@dataclass
class _Table:
    ruler: str
    section: str
    has_header: bool
    rows: list[tuple[int, str]] = field(default_factory=list)


def recognises(source: InputFile) -> bool:
    return bool(_SIGNS.search(source.head))


def launches(source: InputFile) -> list[Launch]:
    page = _Page(source)
    for line, text in printed_lines(source):
        if text.strip() and not text.lstrip().startswith("=="):
            page.add(line, text)
    page.end()
    if page.strays:
        source.note(f"left out, since they are no metrics: line(s) {listed(page.strays)}")
    measured = [launch for launch in page.launches if launch.metrics]
    if empty := len(page.launches) - len(measured):
        source.note(f"{empty} launch(es) have no table of metrics, and are left out")
    return measured


class _Page:
    """Indentation is often lost, so only what a line says tells what it is."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self.launches: list[Launch] = []
        self.strays: list[int] = []
        self._sections: list[str] = []
        self._process: dict[str, str] = {}
        self._table: _Table | None = None
        self._has_header = self._expects_table = False
        # The last lines that meant nothing, which may start a wrapped name.
        self._loose: list[tuple[int, str]] = []

    def add(self, line: int, whole: str) -> None:
        text = whole.strip()
        if columns := _launch_columns(self._source, text):
            self._start_launch(line, columns)
        elif text.startswith("Section: "):
            self._start_section(line, text.removeprefix("Section: "))
        elif _HEADER.fullmatch(text):
            self._end_table()
            self._has_header = True
        elif _RULER.fullmatch(text):
            self._rule(text)
        elif (process := _PROCESS.fullmatch(text)) or _ADVICE.match(text):
            self._process = process.groupdict() if process else self._process
            self._end_table()
            self._expects_table = False
        elif self._table and self._continues(self._table, line, text):
            if not whole.endswith("\n") and len(whole.lstrip()) < len(self._table.ruler):
                raise cut_off(self._source, line)
            self._table.rows.append((line, text))
        else:
            self._end_table()
            adjoins = self._loose and self._loose[-1][0] == line - 1
            self._loose = [*(self._loose[-50:] if adjoins else []), (line, text)]

    def _start_launch(self, line: int, columns: dict[str, str]) -> None:
        self._end_table()
        if self.launches and not self.launches[0].columns["kernelname"]:
            raise self._nameless(next((each.line for each in self.launches[0].metrics), 1))
        name = columns["kernelname"]
        if name.count(")") > name.count("(") or not name:
            if not self._loose or self._loose[-1][0] != line - 1:
                raise self._nameless(line)
            columns["kernelname"] = "".join(text for _, text in self._loose) + name
        self.launches.append(Launch(columns | self._process))
        self._sections, self._expects_table = [], True

    def _start_section(self, line: int, name: str) -> None:
        self._end_table()
        if name in self._sections:
            if self.launches and self.launches[-1].columns["kernelname"]:
                raise self._nameless(line)
            self.launches.append(Launch(dict.fromkeys(COLUMNS, "")))
            self._sections = []
        self._sections.append(name)
        self._expects_table = True

    def _nameless(self, line: int) -> Exception:
        return self._source.error(
            "the line that names this kernel is missing or broken. "
            "Put it back, or import what ncu --csv prints.",
            line,
        )

    def _rule(self, ruler: str) -> None:
        if self._table:
            self._end_table()
        # Older versions print no header, and one table in a section.
        elif self._has_header or (self._expects_table and len(ruler.split()) == 3):
            self._table = _Table(ruler, "".join(self._sections[-1:]), self._has_header)
            self._has_header = self._expects_table = False

    @staticmethod
    def _continues(table: _Table, line: int, text: str) -> bool:
        """Some tables have no ruler below them, only an empty line."""
        if not (table.rows and table.has_header) or table.rows[-1][0] == line - 1:
            return True
        return "__" in text.split()[0] or bool(_under_ruler(table.ruler, text))

    def end(self) -> None:
        if self._table and self._table.section:
            self._source.note("the file ends within a table, so the last launch may lack metrics")
        self._end_table()

    def _end_table(self) -> None:
        table, self._table = self._table, None
        if table and table.rows:
            if not self.launches:
                self.launches.append(Launch(dict.fromkeys(COLUMNS, "")))
            self.launches[-1].metrics += self._metrics(table)

    def _metrics(self, table: _Table) -> Iterator[Metric]:
        aligned = any("  " in text for _, text in table.rows)
        for line, rest, text in _unwrapped(table):
            cells = _under_ruler(table.ruler, text) if aligned else None
            if cells := cells or _by_words(table.ruler, text, aligned):
                yield Metric(line, table.section, cells[0] + rest, cells[1], bare(cells[-1]))
            else:
                self.strays.append(line)


def _launch_columns(source: InputFile, text: str) -> dict[str, str] | None:
    if ", Stream " not in text and "nvocations" not in text:
        return None
    parts, details = text.split(", "), {}
    while len(parts) > 1 and (detail := _DETAIL.fullmatch(parts[-1])):
        key = key_of(detail["key"] or parts[-1].split()[-1])
        details[key] = re.sub(r"(?<=\d)\W(?=\d{3})", "", detail["value"] or "")
        parts.pop()
    if "invocations" in details:
        source.note(SUMMARY)
    elif not {"context", "stream"} <= details.keys():
        return None
    name = ", ".join(parts)
    if shape := _SHAPE.search(name):
        name, details["gridsize"], details["blocksize"] = name[: shape.start()], *shape.groups()
    return {key: details.get(key, "") for key in COLUMNS} | {"kernelname": name}


def _unwrapped(table: _Table) -> list[tuple[int, str, str]]:
    """Each row's line, the rest of a name that filled its column, and its text.

    A list of instances that goes on below its row is dropped.
    """
    rows: list[tuple[int, str, str]] = []
    width, in_list = len(table.ruler.split()[0]), False
    for line, text in table.rows:
        is_rest = " " not in text and not (table.has_header and "__" in text)
        if (in_list or text.startswith(("(", "{"))) and "  " not in text:
            in_list = not text.endswith((")", "}"))
        elif is_rest and rows and len(rows[-1][2].split()[0]) == width:
            rows[-1] = (rows[-1][0], rows[-1][1] + text, rows[-1][2])
        else:
            rows.append((line, "", text))
            in_list = text.count("(") + text.count("{") > text.count(")") + text.count("}")
    return rows


def _under_ruler(ruler: str, text: str) -> list[str] | None:
    """The cells of a row that has a value and keeps to the ruler's columns."""
    spans = [dashes.span() for dashes in re.finditer("-+", ruler)]
    cells = [text[start:end].strip() for start, end in spans]
    crosses = any(text[end : end + 1].strip() for _, end in spans) or len(text) > len(ruler)
    return None if crosses or not cells[-1] or "  " in cells[0] or " " in cells[1] else cells


def _by_words(ruler: str, text: str, aligned: bool) -> list[str] | None:
    """The name, unit and last value of a row whose spaces were changed, or that has no value."""
    words, values = re.split(r"[ \t]+", text.replace("(!) ", "")), len(ruler.split()) - 2
    if words[0].startswith("device__"):
        return [words[0], "", " ".join(words[1:])]
    if "__" in words[0] and not any(map(is_number, words[1:])):
        return [words[0], "", ""]
    label, last = words[:-values], words[-values:]
    spaced = "  " in text or "\t" in text or "__" in words[0]
    if not label or (aligned and not spaced):
        return None
    if not all(is_number(word) or is_missing(word) for word in last):
        return None
    apart = re.search(rf"(  |\t){re.escape(label[-1])}\s", text) or "__" in label[0]
    unit = label.pop() if len(label) > 1 and (apart or _UNIT.fullmatch(label[-1])) else ""
    return [" ".join(label), unit, last[-1]]
