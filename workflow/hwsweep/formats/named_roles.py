"""--column for the tools' formats: a counter, metric or parameter takes another role."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.metrics import in_joules, joules_per
from hwsweep.formats.source import InputFile
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.imports import LABELS, Columns
from hwsweep.study.objectives import ENERGY

# In the order in which they are applied, each with the kinds of column that can take it.
ROLES = {
    "ignore": (COUNTER, METRIC, PARAM),
    "platform": (PARAM,),
    "region": (PARAM,),
    "size": (PARAM, METRIC, COUNTER),
    "threads": (PARAM, METRIC, COUNTER),
    "param": (PARAM, METRIC, COUNTER),
    "energy": (COUNTER, METRIC),
    "metric": (COUNTER, METRIC),
    "counter": (COUNTER, METRIC),
}

Values = dict[str, pa.ChunkedArray]


def with_named_roles(source: InputFile, table: pa.Table, chosen: Columns) -> pa.Table:
    columns: Values = dict(zip(table.column_names, table, strict=True))
    for role in ROLES:
        names = getattr(chosen, role)
        found = {name: old for name in names if (old := column_for(columns, name, role))}
        if role in LABELS:
            # A reader may have given the role itself, to what is a parameter as well.
            left = dict.fromkeys(o for name, o in found.items() if (role, name) not in source.taken)
            if parts := [columns.pop(old) for old in left]:
                columns[role] = _label(columns, role, parts)
        else:
            for old in dict.fromkeys(found.values()):
                _move(source, columns, old, role)
    had_counters = any(name.startswith(COUNTER) for name in table.column_names)
    if had_counters and not any(name.startswith(COUNTER) for name in columns):
        # The tool counted nothing that is left.
        columns = {k: v for k, v in columns.items() if k not in ("counter_source", "group")}
    return pa.table(columns)


def column_for(columns: Collection[str], name: str, role: str) -> str | None:
    kinds = ROLES.get(role, ())
    spellings = [name if name.startswith(kind) else kind + name for kind in kinds]
    if exact := next((each for each in spellings if each in columns), None):
        return exact
    alike = [each for each in columns if each.lower() in map(str.lower, spellings)]
    return alike[0] if len(alike) == 1 else None


def _move(source: InputFile, columns: Values, old: str, role: str) -> None:
    name = old.partition(".")[2]
    if role == "ignore":
        del columns[old]
        return
    new = {"threads": PARAM + "threads", "energy": METRIC + ENERGY}.get(role, f"{role}.{name}")
    if new == old:
        return
    if new in columns:
        raise source.error(f"it has {new} already, beside {old}. Ignore one of them.")
    values = columns.pop(old)
    if role == "energy":
        # Profilers and tuners give joules unless the name says otherwise.
        values = in_joules(values, joules_per(name) or 1)
    columns[new] = (
        _as_setting(values) if new.startswith(PARAM) and not old.startswith(PARAM) else values
    )


def _as_setting(values: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return values.cast(pa.int64()) if pa.types.is_floating(values.type) else values
    except pa.ArrowInvalid:
        return values


def _label(columns: Values, role: str, parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The file's own name stays in front where it tells apart what the parts do not."""
    texts = [_as_setting(part).cast(pa.string()) for part in parts]
    label = pc.binary_join_element_wise(*texts, "x" if role == "size" else "/")
    if (own := columns.get(role)) is None:
        return label
    others = {"region": columns["region"]} if role == "size" and "region" in columns else {}
    rows = pa.table({"own": own, "new": label, **others}).filter(label.is_valid())
    names = rows.group_by(["new", *others]).aggregate([("own", "count_distinct")])
    if (pc.max(names["own_count_distinct"]).as_py() or 0) > 1:
        return pc.coalesce(pc.binary_join_element_wise(own, label, "/"), label, own)
    return pc.coalesce(label, own)
