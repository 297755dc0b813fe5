"""nvprof's text, as the rows that its CSV would have."""

import re
from collections.abc import Iterator

from hwsweep.formats.delimited import Row
from hwsweep.formats.profilers.gpu.nvprof_tables import STATUS
from hwsweep.formats.profilers.printout import (
    cut_off,
    ends_within_a_name,
    listed,
    printed_lines,
)
from hwsweep.formats.source import InputFile

_TIMES = re.compile(r"Time\(%\)\s+Time\s+Calls\s+Avg\s+Min\s+Max\s+Name")
_AVERAGES = re.compile(
    r"Invocations\s+(Metric|Event) Name\s+(Metric Description\s+)?Min\s+Max\s+Avg"
)
_TIME_TRACE = re.compile(r"Start\s+Duration\s+Grid Size\s+Block Size\s+Regs\*")
_COUNTER_TRACE = re.compile(r"Device\s+Context\s+Stream\s+Kernel\s")

_TIME = r"\d[\d.,]*(?:e[-+]\d+)?(?:[mun]?s)?"
_TIMES_START = re.compile(r"(?:([A-Za-z][A-Za-z ()]{0,30}):\s*)?(\d+[.,]\d+)%?\s+(?=\d)")
_TIMES_REST = re.compile(rf"{_TIME}\s+(\d+)\s+({_TIME})\s+{_TIME}\s+{_TIME}\s+(\S.*)")
_LAUNCH = (
    rf"({_TIME})\s+({_TIME})\s+\((\d+) (\d+) (\d+)\)\s+\((\d+) (\d+) (\d+)\)"
    r"\s+(\d+)\s+(\S+)\s+(\S+)(?:\s+-)*\s+([^\s-].{0,60}?)"
)
_TRACE_COLUMNS = [
    *("Start", "Duration", "Grid X", "Grid Y", "Grid Z", "Block X", "Block Y", "Block Z"),
    *("Registers Per Thread", "Static SMem", "Dynamic SMem", "Device", "Name"),
]
_TWO_WORDS = re.compile(r"(Src|Dst|Unified|Virtual|Parent) ")
_UNITS = re.compile(r"%?(\s*\b([mun]?s|[KMGT]?B(/s)?)\b){2,6}")
_VALUE = re.compile(
    r"-?\d[\d.,]*(e[-+]\d+)?(%|[KMGT]?B(/s)?)?|[A-Z][a-z]+\(\d+\)|<\w+>|-?(nan|inf)\S*"
)
_GAP = re.compile(r"\s{2,}|\t")


def recognises(source: InputFile) -> bool:
    head = source.head
    return any(header.search(head) for header in (_TIMES, _AVERAGES, _TIME_TRACE))


def rows(source: InputFile) -> Iterator[Row]:
    table: _Table | None = None
    damaged, is_nvprof = [], False
    for line, whole in printed_lines(source):
        text = whole.strip()
        if STATUS.match(text):
            is_nvprof = True
            table = None if text.endswith(":") else table
            yield line, [text]
        elif started := _table_under(source, line, text, is_nvprof):
            table = started
            yield line, table.columns
        elif table and text:
            cells = table.cells(line, whole)
            if cells is None and not whole.endswith("\n"):
                raise cut_off(source, line)
            if cells is None:
                damaged.append(line)
            elif cells:
                yield line, cells
    if damaged:
        source.note(f"left out, since they are no whole rows: line(s) {listed(damaged)}")


class _Table:
    columns: list[str]

    def cells(self, line: int, whole: str) -> list[str] | None:
        """None if the line only starts like a row, and no cells if it is something else."""
        raise NotImplementedError


def _table_under(source: InputFile, line: int, header: str, is_nvprof: bool) -> _Table | None:
    if _TIMES.search(header):
        return _Times(source, header)
    if _AVERAGES.match(header):
        return _Averages(source, header)
    if _TIME_TRACE.match(header):
        return _TimeTrace(source, header)
    if is_nvprof and _COUNTER_TRACE.match(header):
        return _CounterTrace(source, line, header)
    return None


class _Times(_Table):
    def __init__(self, source: InputFile, header: str) -> None:
        self._source, self._type, self._share = source, "GPU activities", 0.0
        self._has_types = header.startswith("Type")
        self.columns = ["Time(%)", "Calls", "Avg", "Name", "Type" if self._has_types else ""]

    def cells(self, line: int, whole: str) -> list[str] | None:
        text = whole.strip()
        if text.startswith("%") and _UNITS.fullmatch(text):
            return ["%", "", text.split()[2], ""]
        if not (start := _TIMES_START.match(text)):
            return []
        rest = _TIMES_REST.fullmatch(text, start.end())
        if not rest or ends_within_a_name(whole):
            return None
        # Only the first row of a type names it.
        if start[1]:
            self._type, self._share = start[1], 0
        self._share += float(start[2].replace(",", "."))
        if self._share > 110 and self._has_types and self._type == "GPU activities":
            raise self._source.error(
                "the shares add up to more than 100%, as when several processes print at once. "
                "Give each its own file, with nvprof --log-file NAME.%p.",
                line,
            )
        return [start[2], *rest.groups(), self._type if self._has_types else ""]


class _Averages(_Table):
    def __init__(self, source: InputFile, header: str) -> None:
        self._source, self._device, self._kernel, self._width = source, "", "", 0
        self._values = 4 if header.endswith("Total") else 3
        name = "Metric Name" if "Metric" in header else "Event Name"
        self.columns = ["Device", "Kernel", "Invocations", name, "Avg"]

    def cells(self, line: int, whole: str) -> list[str] | None:
        text = whole.strip()
        if device := re.fullmatch(r'Device "(.*)"', text):
            self._device = device[1]
        elif text.startswith("Kernel:"):
            self._kernel = text.removeprefix("Kernel:").strip()
        elif re.match(r"\d+\s+[A-Za-z_]", text):
            words = re.sub(r" (?=\(\d+\))", "", text).split()
            values = words[2:][-self._values :]
            # The values are aligned on the right, so a shorter last line has lost digits.
            short = not whole.endswith("\n") and "  " in text and len(text) < self._width
            self._width = len(text)
            if short or len(values) < self._values or not all(map(_VALUE.fullmatch, values)):
                return None
            return [self._device, self._kernel, words[0], words[1], values[2]]
        return []


class _TimeTrace(_Table):
    columns = _TRACE_COLUMNS

    def __init__(self, source: InputFile, header: str) -> None:
        self._source = source
        # The context, the stream and others lie between the device and the name.
        between = len(_TWO_WORDS.sub("", header.partition("Device")[2]).split()) - 1
        self._launch = re.compile(rf"{_LAUNCH}(?:\s+(?:\d+|-)){{{max(between, 0)}}}\s+([^\d\s-].*)")

    def cells(self, line: int, whole: str) -> list[str] | None:
        text = whole.strip()
        if _UNITS.fullmatch(text):
            start, duration, *sizes = text.split()
            return [start, duration, *[""] * 7, *sizes[:2]]
        if not re.match(rf"{_TIME}\s+(-|{_TIME})(\s+[-(]|$)", text):
            return []
        if text.endswith("]") and re.match(r"\S+\s+\S+\s+-", text):
            return [*text.split()[:2], *[""] * 10, text[text.rfind("[") :]]
        launch = self._launch.fullmatch(text)
        if not launch or ends_within_a_name(whole):
            return None
        *cells, device, name = launch.groups()
        return [*cells, _device(self._source, device), name]


class _CounterTrace(_Table):
    def __init__(self, source: InputFile, line: int, header: str) -> None:
        self._source, self.columns = source, _GAP.split(header)
        if self.columns[3:4] != ["Kernel"] or len(set(self.columns)) < len(self.columns):
            raise source.error(
                "the trace's columns cannot be told apart. Profile again with nvprof --csv.", line
            )
        source.note(
            "this text cuts long names short, so kernels that start alike are one region; "
            "nvprof --csv keeps them whole"
        )

    def cells(self, line: int, whole: str) -> list[str] | None:
        cells = _GAP.split(whole.strip())
        if len(cells) < 3 or not cells[1].isdigit():
            return []
        if len(cells) != len(self.columns):
            return None
        return [_device(self._source, cells[0]), *cells[1:]]


def _device(source: InputFile, text: str) -> str:
    """A trace has room for 15 characters of it."""
    if not re.search(r"\(\d+\)$", text):
        text = re.sub(r" ?\(\d*$", "", text)
        source.note(f"the GPU's name may be cut short, as '{text}'; --platform sets it")
    return text
