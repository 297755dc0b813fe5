"""The CSV that KTT 1 prints, and that KTT 2 has a script to write."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from hwsweep.formats.delimited import Row, filled_cells, rows_of, used_width
from hwsweep.formats.numbers import Numbers, is_number
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.names import folded
from hwsweep.formats.tuners.ktt_columns import TIME, Layout, layout_of
from hwsweep.formats.tuners.trials import TunerResult, seconds_per_unit, table_of_trials

NAME = "KTT CSV"

# What spreadsheets call an added row. A kernel's name in lower case, such as sum, is not one.
_SUMMARY = re.compile(r"(Grand )?(Total|TOTAL|Average|AVERAGE)s?:?")


def recognises(source: InputFile) -> bool:
    lines = map(folded, source.head.split("\n", 200)[:200])
    return any(
        "kernelname" in line and "globalsize" in line and TIME.search(line) for line in lines
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    source.check_fits_in_memory()
    sections = _sections(source)
    cells = (cell for _, rows in sections for _, row in rows for cell in row)
    numbers = Numbers(source, cells)
    trials = []
    for header, rows in sections:
        layout = layout_of(source, header, rows)
        trials += [_trial(source, numbers, layout, row) for row in rows]
    yield table_of_trials(source, trials)


def _sections(source: InputFile) -> list[tuple[Row, list[Row]]]:
    """KTT 1 lists failed configurations below the others, under a header of their own."""
    sections: list[tuple[Row, list[Row]]] = []
    for line, cells in rows_of(source):
        if "kernelname" in map(folded, cells) and filled_cells(cells) > 1:
            sections.append(((line, cells), []))
        elif sections and any(map(is_number, cells[1:])) and not _SUMMARY.fullmatch(cells[0]):
            sections[-1][1].append((line, cells))
        elif sections:
            source.note(f"line {line} is left out, as it is a remark or a total")
    return [(header, rows) for header, rows in sections if rows]


def _by_name(source: InputFile, layout: Layout, row: Row) -> dict[str, str]:
    line, cells = row
    names = layout.header
    filled = used_width(cells)
    uncounted = [name for name in names if name not in layout.profiled]
    # KTT writes no empty cells for a result without counters, so the later ones move up.
    if filled == len(uncounted):
        names = uncounted
    elif filled > len(names) or len(cells) < len(names):
        raise source.error(
            f"the row has {filled} cells, and its header {len(names)}. Mend or remove it.", line
        )
    return dict(zip(names, cells, strict=False))


def _trial(source: InputFile, numbers: Numbers, layout: Layout, row: Row) -> TunerResult:
    line, cells = row[0], _by_name(source, layout, row)

    def number(name: str) -> float | None:
        return numbers.parse(cells.get(name, ""), line, name)

    def joined(role: str) -> str:
        return "x".join(cells.get(name, "") for name in layout.roles[role])

    if empty := [name for name in layout.roles["param"] if not cells.get(name)]:
        raise source.error(f"the parameter '{empty[0]}' is empty. Fill it in, or ignore it.", line)
    parameters: Mapping[str, Any] = {
        name: number(name) if is_number(cells[name]) else cells[name]
        for name in layout.roles["param"]
    }
    trial = TunerResult(joined("region"), joined("platform"), joined("size"), parameters)
    if layout.roles["error"]:
        trial.error = joined("error") or "failed, with no reason recorded"
        trial.status = _status(trial.error)
        return trial
    trial.counters = {name: number(name) for name in layout.roles["counter"]}
    trial.others = {
        name: number(name) for name in (*layout.roles["metric"], *layout.roles["energy"])
    }
    name = layout.roles["time"][0]
    if (time := number(name)) is not None:
        if time < 0:
            raise source.error(f"the time {cells[name]} is negative. Correct it.", line)
        unit = re.search(r"[(\[](.*)[)\]]|duration[\W_]+([^\W_]+)", name, re.IGNORECASE)
        # KTT's script does not convert times, so here the user knows better than the header.
        stated = source.options.time_unit or (unit and (unit[1] or unit[2]))
        trial.times_s = [time * seconds_per_unit(source, stated)]
    return trial


def _status(message: str) -> str:
    if re.search(r"compil|build", message, re.IGNORECASE):
        return "compile_failed"
    return "wrong_result" if "differ" in message.lower() else "run_failed"
