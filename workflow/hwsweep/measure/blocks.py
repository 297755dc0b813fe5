"""Filling a block of the store with what the harness measured."""

from dataclasses import replace
from typing import Any

import numpy as np

from hwsweep.measure.harness import Executions, Harness
from hwsweep.store.counter_names import starts_with_cycles
from hwsweep.store.schema import Block
from hwsweep.study.grid import UNBOUND


def described(block: Block, harness: Harness, **measured: Any) -> Block:
    return replace(
        block,
        working_set_bytes=harness.working_set_bytes,
        dimensions=harness.dimensions,
        **measured,
    )


def timed(block: Block, harness: Harness, done: Executions) -> Block:
    busiest = done.busiest if starts_with_cycles(block.group.events) else None
    if busiest is not None:
        # The harness gives 0 if any thread read no cycles. The sums then lack that thread's work.
        unread = busiest == 0
        done.counts[unread] = busiest[unread] = np.nan
    cpus = None if block.configuration.affinity == UNBOUND else harness.cpus
    return described(
        block, harness, cpus=cpus, time_s=done.time_s, counts=done.counts, busiest_cycles=busiest
    )
