"""The text or CSV of likwid-perfctr and likwid-mpirun: an execution for each region and group."""

import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from hwsweep.formats.delimited import Row
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.captions import Printed, add_captions
from hwsweep.formats.profilers.cpu import likwid_csv, likwid_text
from hwsweep.formats.profilers.cpu.likwid_groups import Group
from hwsweep.formats.profilers.cpu.sums import can_be_added
from hwsweep.formats.profilers.printout import key_of
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "LIKWID"

_RUNTIMES = ("runtime(rdtsc)[s]", "rdtscruntime[s]")
_CALLS = ("callcount", "regioncalls")
# The metrics' runtime has four decimals, and so is the coarser one, unless it is below this.
_PRINTED_IN_FULL_S = 5e-5
_HOST_RANK_CPU = re.compile(r"(.+:\d+):\d+")
_UNREADABLE = {
    re.compile(r"^(# )?GID\W(Metrics|Event)Count\W|^# CORES: \d+(\||$)", re.MULTILINE): (
        "this is a timeline of likwid-perfctr -t, which hwsweep does not read. "
        "Measure again without -t, and with -m for the parts of a run."
    ),
    re.compile(r"^Group,\d+,*\nEvent,Counter,[^,\n]+:\d+:\d+", re.MULTILINE): (
        "this is the CSV of likwid-mpirun before 4.3, which hwsweep does not read. "
        "Measure again without -O."
    ),
}


def recognises(source: InputFile) -> bool:
    return bool(
        likwid_csv.printout_of(source) or likwid_text.recognises(source) or _refusal(source)
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    printout, is_text = likwid_csv.printout_of(source), likwid_text.recognises(source)
    if printout and is_text:
        raise source.error("it holds LIKWID's text and its CSV. Put each in a file of its own.")
    if not printout and not is_text:
        raise source.error(str(_refusal(source)))
    groups = likwid_csv.groups_in(printout) if printout else likwid_text.groups_in(source)
    rows = (row for group in groups for row in group.info + group.events + group.metrics)
    texts = (cell for _, cells in rows for cell in cells)
    numbers = printout.numbers(texts) if printout else Numbers(source, texts, "point")
    executions = [_execution(source, numbers, group) for group in groups]
    pairs = zip(groups, executions, strict=True)
    add_captions(source, [Printed(group.line, group.events[-1][0], [one]) for group, one in pairs])
    _note_what_the_rows_are(source, groups, executions)
    yield table_of(executions)


def _refusal(source: InputFile) -> str | None:
    return next((cause for sign, cause in _UNREADABLE.items() if sign.search(source.head)), None)


def _execution(source: InputFile, numbers: Numbers, group: Group) -> Execution:
    times: list[float] = []
    for line, cells in group.info + group.events + group.metrics:
        if (label := key_of(cells[0])) in _RUNTIMES + _CALLS:
            texts = [cell for cell in cells[1:] if cell.upper() not in ("TSC", "CTR")]
            most = max(filter(None, (numbers.parse(text, line) for text in texts)), default=0)
            if label in _RUNTIMES and most:
                times.append(most)
            elif label in _CALLS and most > 1:
                source.note("a region that was entered several times gives one row, their total")
    if times and times[0] < _PRINTED_IN_FULL_S:
        times.reverse()
    events = [row for row in group.events if key_of(row[1][0]) not in _RUNTIMES + _CALLS]
    parameters = _parameters(source, group.columns)
    return Execution(
        region=group.region,
        platform=None if "gpus" in parameters else group.cpu,
        parameters=parameters,
        time_s=times[0] if times else None,
        counters=_counters(source, numbers, events),
        counter_source="likwid",
    )


def _parameters(source: InputFile, columns: list[str]) -> dict[str, int]:
    if all(column.startswith("GPU ") for column in columns):
        return {"gpus": len(columns)}
    ranks = Counter(match[1] for column in columns if (match := _HOST_RANK_CPU.fullmatch(column)))
    if not ranks:
        return {"threads": len(columns)}
    source.note("counters are summed over all ranks, and param.threads is those of one rank")
    if len(set(ranks.values())) > 1:
        source.note("the ranks have different numbers of threads; param.threads is the largest")
    return {"ranks": len(ranks), "threads": max(ranks.values())}


def _counters(source: InputFile, numbers: Numbers, events: list[Row]) -> dict[str, float | None]:
    boxes: dict[str, dict[str, list[float]]] = {}
    for line, (event, counter, *cells) in events:
        register, colon, settings = counter.partition(":")
        counted = boxes.setdefault(event + colon + settings, {})
        values = [numbers.parse(cell, line, event) for cell in cells]
        known = [value for value in values if value is not None]
        if len(known) == len(values):
            # Each memory channel or cache slice counts its share; two counters of a core, the same.
            box = re.match(r".*\d(?=C\d|FIX)|", register)
            is_reading = register.startswith(("TMP", "VTG"))
            counted.setdefault(box[0] if box else "", [max(known)] if is_reading else known)
        elif any(known):
            source.note(f"{event} is left empty where only some of the threads counted it")
    counters: dict[str, float | None] = {}
    for name, counted in boxes.items():
        parts = [part for each in counted.values() for part in each]
        is_sound = parts and can_be_added(source, name, parts)
        counters[name] = sum(map(sum, counted.values())) if is_sound else None
    return counters


def _note_what_the_rows_are(
    source: InputFile, groups: list[Group], executions: list[Execution]
) -> None:
    if any(not group.region and group.number != 1 for group in groups):
        source.note("the groups took turns, so each row covers only its share of the run")
    if any(group.metrics for group in groups):
        source.note("the metrics that LIKWID derives from the events and the time are left out")
    if any(execution.time_s is None for execution in executions):
        source.note("a group whose tables give no runtime has no time_s")
