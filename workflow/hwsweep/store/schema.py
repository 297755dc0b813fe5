"""The executions table: one row per execution. docs/reference/store.md describes the columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hwsweep.study.grid import Configuration, Group, Shard

PARAM = "param."
COUNTER = "counter."
METRIC = "metric."
# The metrics that say what one execution does, on whichever platform, and not how well.
BYTES, OPERATIONS, LAUNCHES = WORK = ("bytes", "operations", "launches")
# How often a run called a program's region.
CALLS = "calls"
# Only in imports: the MPI rank that a row is of.
RANK = "rank"
PARAMETERS = [PARAM + name for name in Configuration._fields]
CYCLES = "PAPI_TOT_CYC"
STATUSES = ("ok", "compile_failed", "run_failed", "wrong_result", "timeout")
TRANSFERS = ("to_device_s", "from_device_s")
# Under SLURM: shared or exclusive.
NODE_SHARING = "node_sharing"
COLLECTOR, RETAKE, OTHER_LOAD_CPUS = "collector", "retake", "other_load"
# The columns beside those that every table of executions has.
OPTIONAL_COLUMNS = {
    **dict.fromkeys(("identity", "node", "chosen_by", "error", "dimensions", "cpus"), pa.string()),
    **dict.fromkeys((NODE_SHARING, COLLECTOR), pa.string()),
    **dict.fromkeys(("round", "working_set_bytes", RETAKE, RANK), pa.int64()),
    **dict.fromkeys(("timeout_s", "busiest_cycles", OTHER_LOAD_CPUS, *TRANSFERS), pa.float64()),
    **dict.fromkeys(("precision", "form"), pa.string()),
}
_ORDER = (
    *("platform", "region", "size", PARAM, "group", "repetition", "status", "time_s"),
    *(METRIC, "counter_source", "", COUNTER),
)


def parameters_of(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name.startswith(PARAM)]


def in_contract_order(names: Iterable[str]) -> list[str]:
    def place(name: str) -> int:
        kind = next((each for each in (PARAM, METRIC, COUNTER) if name.startswith(each)), name)
        return _ORDER.index(kind if kind in _ORDER else "")

    return sorted(names, key=place)


@dataclass(frozen=True)
class Block:
    """Consecutive executions of one configuration and group, or the one that failed."""

    # Made by `configuration_type`, so it knows its parameters' names.
    configuration: Any
    group: Group
    repetitions: Sequence[int]
    round: int
    chosen_by: str
    timeout_s: float
    status: str = "ok"
    error: str | None = None
    working_set_bytes: int | None = None
    dimensions: str | None = None
    cpus: str | None = None
    time_s: NDArray[np.float64] | None = None
    # One row per repetition, one column per event. NaN could not be read.
    counts: NDArray[np.float64] | None = None
    busiest_cycles: NDArray[np.float64] | None = None
    attempt: int = 1
    # Of a computation. Its TRANSFERS are timed once for the block, and stand in the first row.
    precision: str | None = None
    form: str | None = None
    transfer_s: Sequence[float] | None = None
    retake: int = 0
    # In CPUs, where it could have changed the time or caused the timeout.
    other_load: float | None = None
    # Of one run of a program.
    calls: int | None = None
    metrics: Mapping[str, float] | None = None

    @property
    def mask(self) -> int:
        return sum(1 << repetition for repetition in self.repetitions)

    @property
    def is_timed(self) -> bool:
        return not self.group.is_untimed and self.status in ("ok", "timeout")


def executions_table(shard: Shard, identity: str, node: str, blocks: Sequence[Block]) -> pa.Table:
    lengths = [len(block.repetitions) for block in blocks]
    rows = sum(lengths)

    def constant(value: str) -> pa.Array:
        return pa.repeat(value, rows)

    def per_block(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
        # Not Arrow's take, which would load pyarrow.compute. Parquet stores either as plain text.
        if kind != pa.string():
            numbers = np.array(
                [value or 0 for value in values], np.int64 if kind == pa.int64() else float
            )
            absent = np.repeat([value is None for value in values], lengths)
            return pa.array(np.repeat(numbers, lengths), mask=absent)
        texts = {text: at for at, text in enumerate(sorted({*values} - {None}))}
        places = np.repeat(np.array([texts.get(text, -1) for text in values], np.int32), lengths)
        indices = pa.array(places, mask=places < 0)
        return pa.DictionaryArray.from_arrays(indices, pa.array(list(texts), kind))

    def attribute(name: str, kind: pa.DataType) -> pa.Array:
        return per_block([getattr(block, name) for block in blocks], kind)

    columns = {name: constant(value) for name, value in shard._asdict().items()}
    for position, name in enumerate(blocks[0].configuration._fields):
        values = [block.configuration[position] for block in blocks]
        kind = _type_of(values)
        columns[PARAM + name] = per_block(
            list(map(str, values)) if kind == pa.string() else values, kind
        )
    columns |= {
        "group": per_block([block.group.name for block in blocks], pa.string()),
        "repetition": pa.array(np.concatenate([block.repetitions for block in blocks]), pa.int64()),
        "status": attribute("status", pa.string()),
        "counter_source": per_block([block.group.source for block in blocks], pa.string()),
        "identity": constant(identity),
        "node": constant(node),
        "round": attribute("round", pa.int64()),
        RETAKE: attribute("retake", pa.int64()),
        OTHER_LOAD_CPUS: attribute("other_load", pa.float64()),
        "chosen_by": attribute("chosen_by", pa.string()),
        "timeout_s": attribute("timeout_s", pa.float64()),
        "error": attribute("error", pa.string()),
        "working_set_bytes": attribute("working_set_bytes", pa.int64()),
        "dimensions": attribute("dimensions", pa.string()),
        "cpus": attribute("cpus", pa.string()),
    }
    if blocks[0].form:
        columns |= {name: attribute(name, pa.string()) for name in ("precision", "form")}
    if any(block.calls is not None for block in blocks):
        columns[CALLS] = attribute(CALLS, pa.int64())
    for name in sorted({name for block in blocks for name in block.metrics or ()}):
        values = [(block.metrics or {}).get(name) for block in blocks]
        columns[METRIC + name] = per_block(values, pa.float64())
    for name, measured in _measured_columns(blocks, rows).items():
        columns[name] = pa.array(measured, mask=np.isnan(measured))
    return pa.table(columns)


def _type_of(values: Sequence[Any]) -> pa.DataType:
    """A program's parameter may have numbers and words among its values."""
    kinds = set(map(type, values))
    return pa.string() if str in kinds else pa.float64() if float in kinds else pa.int64()


def _measured_columns(blocks: Sequence[Block], rows: int) -> dict[str, NDArray[np.float64]]:
    events = sorted({event for block in blocks for event in block.group.events})
    names = ["time_s", "busiest_cycles", *(COUNTER + event for event in events)]
    names += TRANSFERS * any(block.transfer_s for block in blocks)
    columns = {name: np.full(rows, np.nan) for name in names}
    start = 0
    for block in blocks:
        span = slice(start, start + len(block.repetitions))
        start = span.stop
        if block.time_s is not None:
            columns["time_s"][span] = block.time_s
        for name, seconds in zip(TRANSFERS, block.transfer_s or (), strict=False):
            columns[name][span.start] = seconds
        if block.busiest_cycles is not None:
            columns["busiest_cycles"][span] = block.busiest_cycles
        if block.counts is not None:
            for event, values in zip(block.group.events, block.counts.T, strict=True):
                columns[COUNTER + event][span] = values
    return columns
