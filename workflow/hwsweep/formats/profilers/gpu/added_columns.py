"""Columns that a user added to a profiler's CSV, or gave a role. They are read as a table's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from hwsweep.formats.named_roles import with_named_roles
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.bad_cells import BadCell
from hwsweep.formats.tables.columns.names import folded, role_of, time_unit_in
from hwsweep.formats.tables.columns.roles import Roles
from hwsweep.formats.tables.conversion import Converter
from hwsweep.store.schema import PARAM
from hwsweep.study.imports import LABELS, Columns

# What the reader found, against which the other columns are judged.
_KERNEL, _TIME, _COUNT = "profiled kernel", "profiled time (ns)", "profiled count"
_SAMPLE_ROWS = 5000

# A line's number, and its cells in the added columns.
Added = tuple[int, Mapping[str, str]]


def added_among(
    source: InputFile, names: Mapping[int, str], is_own: Callable[[int], object]
) -> dict[int, str]:
    """Of these columns, by position. The index that pandas writes is nobody's."""
    chosen = [name for _, names in source.options.columns for name in names]
    added = {
        at: name
        for at, name in names.items()
        if any(_is_called(name, each) for each in chosen)
        or not (is_own(at) or name in ("", "Unnamed: 0"))
    }
    if twice := [name for name in added.values() if list(added.values()).count(name) > 1]:
        raise source.error(f"several columns are '{twice[0]}'. Rename or remove one.")
    return added


def with_added_columns(source: InputFile, table: pa.Table, rows: Sequence[Added]) -> pa.Table:
    if not (names := list(dict.fromkeys(name for _, cells in rows for name in cells))):
        return table
    cells = {name: [each.get(name, "") for _, each in rows] for name in names}
    chosen = {
        role: tuple(each for each in given if any(_is_called(name, each) for name in names))
        for role, given in source.options.columns
    }
    source.taken.update((role, name) for role in chosen for name in chosen[role])
    roles = _roles(source, table, cells, chosen)
    converter, texts = Converter(source, roles, commas=True), pa.table(cells)
    try:
        added = converter.convert(texts)
    except BadCell as bad:
        raise source.error(bad.cause, rows[bad.row][0]) from None
    columns = dict(zip(table.column_names, table, strict=True))
    for name, values in zip(added.column_names, added, strict=True):
        columns[PARAM + name if name in LABELS else name] = values
    labels = Columns(**{role: (role,) for role in LABELS if role in added.column_names})
    table = with_named_roles(replace(source, taken=set()), pa.table(columns), labels)
    return converter.executions(table, texts)


def _is_called(column: str, name: str) -> bool:
    return folded(name) in (folded(column), time_unit_in(column)[0])


def _roles(
    source: InputFile,
    table: pa.Table,
    cells: dict[str, list[str]],
    chosen: dict[str, tuple[str, ...]],
) -> Roles:
    times, unit = table["time_s"].to_pylist(), source.options.time_unit
    known = {_KERNEL: table["region"].fill_null("").to_pylist()}
    chosen["region"] += (_KERNEL,)
    if any(times) and not chosen["time"]:
        known[_TIME] = [f"{each * 1e9:.0f}" if each else "" for each in times]
        chosen["time"], unit = (_TIME,), None
    else:
        known[_COUNT] = [""] * len(table)
        chosen["counter"] += (_COUNT,)
        source.time_units.update(filter(None, [unit]))
    options = source.options.model_copy(update={"columns": Columns(**chosen), "time_unit": unit})
    step, all_cells = len(table) // _SAMPLE_ROWS + 1, cells | known
    sample = [each[::step] for each in all_cells.values()]
    roles = Roles(replace(source, options=options, notes=[]), list(all_cells), sample)
    del roles.columns[len(cells) :]
    for column in roles.columns:
        # It lost its role to another column, and may still tell configurations apart.
        is_rival = column.rival_for or role_of(column.name) in LABELS
        if column.role == "ignore" and is_rival and not column.chosen:
            column.role = "param"
    source.note("further columns: " + ", ".join(f"'{c.name}' as {c.role}" for c in roles.columns))
    return roles
