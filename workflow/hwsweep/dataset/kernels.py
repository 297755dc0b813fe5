"""One shard of a GPU sweep, summarised. It takes the imports' way, so that both compare."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.dataset.cleaning import OUTSIDE_GRID
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.imported import summarise_region
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.summary import ShardSummary
from hwsweep.store.schema import COUNTER
from hwsweep.study.config import Cleaning
from hwsweep.study.grid import UNTIMED_SOURCES, Grid


def summarise_kernel(
    table: pa.Table, grid: Grid, counters: Sequence[str], settings: Cleaning, unread: Quality
) -> Iterator[ShardSummary]:
    """Rows that it leaves out are counted in `unread`."""
    planned = Executions(table).within(grid)
    # What only the profiler could not run still has its times. A wrong result stands, however rare.
    counted = pc.is_in(table["counter_source"], pa.array(UNTIMED_SOURCES))
    lost = pc.and_not(counted, pc.is_in(table["status"], pa.array(["ok", "wrong_result"])))
    unread.rows[OUTSIDE_GRID] += int((~planned).sum())
    unread.rows["failed in the counter pass"] += int((planned & np.asarray(lost)).sum())
    # Every shard gets the same columns, whichever counters it has or once had.
    rows = table.drop_columns([name for name in table.column_names if name.startswith(COUNTER)])
    for name in (COUNTER + each for each in counters):
        held = table[name] if name in table.column_names else pa.nulls(len(table), pa.float64())
        rows = rows.append_column(name, held)
    if len(rows := rows.filter(planned & ~np.asarray(lost))):
        yield from summarise_region(rows, settings, unread)
