"""Google Benchmark's runs, from what it prints by default."""

import re
from collections.abc import Iterator
from decimal import Decimal

from hwsweep.formats.harnesses.google_benchmark_runs import Run, failure, times_in_seconds
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.printout import cut_off
from hwsweep.formats.source import InputFile

_NUMBER = r"-?\d+(?:[.,]\d+)?(?:e[-+]\d{1,3})?"
_HEADER = re.compile(r"\bBenchmark\s+Time(?:\((?P<unit>ns)\))?\s+CPU(?:\(ns\))?\s+Iterations\b")
_TIMES = rf"\s(?P<real>{_NUMBER})\s+(?P<unit>[num]?s)\s+(?P<cpu>{_NUMBER})\s+(?P=unit)"
_ROW = re.compile(rf"{_TIMES}\s+(?P<iterations>\d+)(?=\s|$)")
# Version 1.0 has the unit in the header.
_BARE_ROW = re.compile(r"\s(?P<real>\d+)(?P<unit>)\s+(?P<cpu>\d+)\s+(?P<iterations>\d+)(?=\s|$)")
_STATISTIC = re.compile(rf"_(?:BigO|RMS)\s|\s{_NUMBER}\s+%\s+{_NUMBER}\s+%")
_FAILED = re.compile(r"\s(?P<kind>ERROR OCCURRED|SKIPPED): '(?P<message>.*)")
_AMOUNT = rf"(?:(?P<number>{_NUMBER})(?P<prefix>[kKMGTPEZY]i?|[munpfazy]|)|-?nan|-?inf)"
_VALUE = re.compile(rf"\s+{_AMOUNT}(?:/s|s)?(?=\s|$)")
_COUNTER = re.compile(rf"\s+(?P<name>[^\s=,][^=,]{{0,99}})={_AMOUNT}(?:/s|s)?(?=\s|$)")
_OLD_RATE = re.compile(rf"\s{_AMOUNT}(?P<what>B| items)/s")


def is_console(source: InputFile) -> bool:
    head = source.head
    if "Iterations" in head and (header := _HEADER.search(head)):
        return bool(header["unit"] or _ROW.search(head) or _FAILED.search(head))
    # Rows that were picked out of it.
    first = head[:1000].lstrip().partition("\n")[0]
    return bool(re.match(r"BM_|\S+/\d", first) and _ROW.search(first))


def from_console(source: InputFile) -> Iterator[Run]:
    source.note("the console rounds its numbers; --benchmark_out=FILE writes them in full")
    lines = source.text().rstrip().split("\n")
    rows = filter(None, map(_ROW.search, lines))
    numbers = Numbers(source, (cell for row in rows for cell in row.group("real", "cpu")))
    # A job's log may put words, such as the time, before every line.
    margin, unit, columns = 0, "", ""
    for line, text in enumerate(lines, 1):
        if header := _HEADER.search(text):
            margin, unit = len(text[: header.start()].split()), header["unit"] or ""
            columns = text[header.end() :].rstrip().removesuffix("UserCounters...").rstrip()
        elif failed := _FAILED.search(text):
            message = failed["message"].rstrip().removesuffix("'")
            name = _name(text[: failed.start()], margin)
            yield Run(name, error=failure(failed["kind"] == "SKIPPED", message))
        elif row := (_BARE_ROW if unit else _ROW).search(text):
            real, cpu = (numbers.parse(row[key], line) for key in ("real", "cpu"))
            run = Run(_name(text[: row.start()], margin), float(row["iterations"]))
            if not run.name:
                raise source.error("the row has no name. Join it to the line that has.", line)
            run.times = times_in_seconds(source, real, cpu, row["unit"] or unit, line)
            _add_counters(source, run, text[row.end() :], columns)
            yield run
        elif re.search(rf"\s\s{_NUMBER} [num]?s\s\s", text) and not _STATISTIC.search(text):
            if line == len(lines):
                raise cut_off(source, line)
            source.note(f"line {line} holds no whole result, and is left out")


def _name(text: str, margin: int) -> str:
    return " ".join(text.split()[margin:]).removeprefix("DEBUG: ")


def _add_counters(source: InputFile, run: Run, text: str, columns: str) -> None:
    for rate in _OLD_RATE.finditer(text):
        name = "bytes_per_second" if rate["what"] == "B" else "items_per_second"
        run.counters[name] = _amount(rate, binary=True)
    text, found = _OLD_RATE.sub("", text), []
    while cell := (_VALUE if columns else _COUNTER).match(text):
        found.append(cell)
        text = text[cell.end() :]
    run.label = text.strip()
    names = [cell["name"] for cell in found] if not columns else columns.split()
    if len(names) != len(found):
        # A name with a space in it shows only by its column's width.
        names = [name.strip() for name in re.findall(r" (.{10}\S*)", columns)]
    if len(names) != len(found):
        source.note("counters that do not match their header are left out")
        return
    for name, cell in zip(names, found, strict=True):
        # Before version 1.8.3, its Gi was printed as G.
        run.counters[name] = _amount(cell, binary=name == "bytes_per_second")


def _amount(found: re.Match[str], binary: bool) -> float | None:
    if not found["number"]:
        return None
    number = Decimal(found["number"].replace(",", "."))
    if not (prefix := found["prefix"].replace("K", "k")):
        return float(number)
    power = "yzafpnum kMGTPEZY".index(prefix[0]) - 8
    return float(number * Decimal(1024 if binary or prefix.endswith("i") else 1000) ** power)
