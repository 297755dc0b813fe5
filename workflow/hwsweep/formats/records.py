"""Executions one at a time, for formats that are not tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from hwsweep.store.schema import COUNTER, METRIC, PARAM, RANK

Value = int | float | str


@dataclass(slots=True)
class Execution:
    """What the file does not give stays None, and `completion` settles it."""

    region: str | None = None
    platform: str | None = None
    size: str = ""
    parameters: Mapping[str, Value] = field(default_factory=dict)
    status: str = "ok"
    error: str | None = None
    time_s: float | None = None
    # Under the tool's own names, in base units. None was not counted.
    counters: Mapping[str, float | None] = field(default_factory=dict)
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    counter_source: str | None = None
    group: str | None = None
    repetition: int | None = None
    rank: int | None = None


def table_of(executions: Sequence[Execution]) -> pa.Table:
    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array([getattr(each, name) for each in executions], kind)

    texts = ("platform", "region", "size", "status", "error", "counter_source", "group")
    columns = {name: column(name, pa.string()) for name in texts}
    columns["time_s"] = column("time_s", pa.float64())
    for name in ("repetition", RANK):
        if any(getattr(each, name) is not None for each in executions):
            columns[name] = column(name, pa.int64())
    for name in _names(each.parameters for each in executions):
        columns[PARAM + name] = _of_one_type([each.parameters.get(name) for each in executions])
    for prefix, measured in (
        (METRIC, [each.metrics for each in executions]),
        (COUNTER, [each.counters for each in executions]),
    ):
        for name in _names(measured):
            values = [each.get(name) for each in measured]
            floats = [None if value is None else float(value) for value in values]
            columns[prefix + name] = pa.array(floats, pa.float64(), from_pandas=True)
    return pa.table(columns)


def _names(mappings: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(name for mapping in mappings for name in mapping))


def _of_one_type(values: list[Value | None]) -> pa.Array:
    known = [value for value in values if value is not None]
    if all(isinstance(value, int) and abs(value) < 2**63 for value in known):
        return pa.array([None if value is None else int(value) for value in values], pa.int64())
    if all(isinstance(value, int | float) and abs(value) < 2**53 for value in known):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
