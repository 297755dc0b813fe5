"""The rows of a shard that its dataset is made from, and how they were measured."""

import numpy as np
import pyarrow as pa

from hwsweep.dataset.description import Method
from hwsweep.dataset.disturbance import SHARD_DISTURBED
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.statistics import Flags
from hwsweep.project.overrides import OVERRIDDEN
from hwsweep.project.survey import ShardState
from hwsweep.store.rows import last_retakes
from hwsweep.store.shard import read_measurement
from hwsweep.study.config import QUIET_CPUS, Cleaning

MEASURED_AGAIN = "measured again"
OTHER_MEASUREMENT = "of another measurement of its shard"


def rows_in_use(
    state: ShardState, settings: Cleaning, unread: Quality, lean: bool = False
) -> pa.Table:
    """Before cleaning. The other rows of its folder are counted in `unread`."""
    held = state.held
    own = {part.path for part in held.parts}
    unread.rows[OTHER_MEASUREMENT] += sum(p.rows for p in held.all_parts if p.path not in own)
    if not held.parts:
        return pa.table({})
    every = read_measurement(held.used, lean)
    table = last_retakes(every)
    unread.rows[MEASURED_AGAIN] += len(every) - len(table)
    if state.overrides.refusal:
        unread.rows[OVERRIDDEN] += len(table)
        return table.slice(0, 0)
    # How much load there was is unknown, so any higher limit admits it.
    if held.used.has_unplaced_load and settings.max_other_load <= QUIET_CPUS:
        unread.rows[SHARD_DISTURBED] += len(table)
        unread.disturbed_sizes.add(state.shard.size)
        return table.slice(0, 0)
    return table


def method(state: ShardState, table: pa.Table, planned: Flags) -> Method:
    """As the planned rows and their collectors show it, whatever the config says by now."""
    timed = table["time_s"].is_valid().to_numpy() & planned
    sittings = state.held.sittings
    rounds, repetitions = (table[name].to_numpy()[timed] for name in ("round", "repetition"))
    return Method(
        warmup=sorted({each.warmup for each in sittings}),
        rounds=[len(np.unique(rounds))] if timed.any() else [],
        repetitions=[int(repetitions.max()) + 1] if timed.any() else [],
        seed=sorted({each.seed for each in sittings}),
    )
