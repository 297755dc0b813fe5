"""Normalising counts, and merging the groups into one row per configuration and repetition."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hwsweep.dataset.cleaning import Cleaned, CountedGroup
from hwsweep.dataset.counters import TIME, is_rate
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.statistics import Floats, medians
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER

# Per call and not normalised: normalising erases the amount of work.
INSTRUCTIONS = "instructions"


def normalised(group: CountedGroup, time_s: Floats) -> dict[str, Floats]:
    """Each count over the reference of its own execution."""
    if not group.reference:
        return dict(group.counters)
    divisor = time_s[group.rows] if group.reference == TIME else group.counters[group.reference]
    divisor = np.where(divisor > 0, divisor, np.nan)
    return {
        name: values if is_rate(name) else values / divisor
        for name, values in group.counters.items()
    }


def signatures(executions: Executions, cleaned: Cleaned, counters: Sequence[str]) -> pa.Table:
    """A gap takes its configuration's median, and `filled` counts a row's gaps.

    With many groups most signatures have one, since each group has its own outliers.
    """
    repetitions = 1 + max(
        (executions.repetition[group.rows].max(initial=0) for group in cleaned.groups), default=0
    )
    shape = (executions.count, repetitions)
    columns = {name: np.full(shape, np.nan) for name in (INSTRUCTIONS, *counters)}
    present, written = np.zeros(shape, bool), set[str]()
    for group in cleaned.groups:
        slots = executions.configuration[group.rows] * shape[1] + executions.repetition[group.rows]
        values = normalised(group, executions.time_s)
        if instructions := instructions_among(group.counters):
            values[INSTRUCTIONS] = group.counters[instructions]
        counted = np.zeros(len(slots), bool)
        for name, column in values.items():
            gaps = np.isnan(column)
            cells = columns[name].ravel()
            cells[slots] = np.where(gaps, cells[slots], column) if name in written else column
            counted |= ~gaps
        written |= set(values)
        present.ravel()[slots[counted]] = True

    configuration, repetition = np.nonzero(present)
    filled = np.zeros(len(configuration), np.int32)
    merged = {}
    for name, matrix in columns.items():
        column = matrix[present]
        gaps = np.isnan(column)
        if gaps.any():
            column[gaps] = medians(matrix)[configuration[gaps]]
        unknown = np.isnan(column)
        if name != INSTRUCTIONS:
            filled += gaps & ~unknown
        merged[name if name == INSTRUCTIONS else COUNTER + name] = pa.array(
            column.astype(np.float32), mask=unknown if unknown.any() else None
        )
    cleaned.quality.filled = int(filled.sum())
    parameters = {
        name: pa.array(values).take(configuration) for name, values in executions.parameters.items()
    }
    return pa.table({**parameters, "repetition": repetition, "filled": filled, **merged})
