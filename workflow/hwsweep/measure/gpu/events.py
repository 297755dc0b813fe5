"""Which counters to read, and how those of several calls become one execution's."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from hwsweep.study.gpu import GpuPlatform

# What every count is normalised by.
REFERENCE = "sm__cycles_elapsed.sum"

Floats = NDArray[np.float64]


@cache
def named_lists(file: str = "events.yaml") -> dict[str, tuple[str, ...]]:
    lists = yaml.safe_load(Path(__file__).with_name(file).read_text())
    broad = tuple(event for topic in lists["broad"].values() for event in topic)
    return {"broad": broad, "short": tuple(lists["short"])}


def wanted_events(platform: GpuPlatform) -> tuple[str, ...]:
    """The reference first. Empty for times only."""
    return _expanded(platform, REFERENCE, named_lists())


def old_events(platform: GpuPlatform) -> tuple[str, ...]:
    """Those of the legacy CUPTI. KTT reads only its metrics, and cycles are none, so counts are
    normalised by instructions."""
    lists = named_lists("old_events.yaml")
    return _expanded(platform, "inst_executed", lists | {"broad": lists["short"] + lists["broad"]})


def _expanded(
    platform: GpuPlatform, reference: str, lists: Mapping[str, Sequence[str]]
) -> tuple[str, ...]:
    events = [event for name in platform.events for event in lists.get(name, [name])]
    return tuple(dict.fromkeys([reference, *events])) if platform.has_counters else ()


def combine(
    calls: Sequence[Mapping[str, float]], events: Sequence[str], weights: Sequence[int] = ()
) -> list[float]:
    """Counts are added, and rates are weighted by cycles. NaN unless every call gave a value.

    `weights` says for how many equal calls each one stands."""
    weights = weights or [1] * len(calls)

    def total(values: Sequence[float], factors: Sequence[float]) -> float:
        return sum(value * factor for value, factor in zip(values, factors, strict=True))

    cycles = [call.get(REFERENCE, math.nan) * n for call, n in zip(calls, weights, strict=True)]
    combined = []
    for event in events:
        values = [call.get(event, math.nan) for call in calls]
        if len(values) == 1 or event.endswith((".sum", ".avg", ".min", ".max")):
            combined.append(total(values, weights))
        else:
            combined.append(total(values, cycles) / (sum(cycles) or math.nan))
    return combined
