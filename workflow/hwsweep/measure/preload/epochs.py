"""A run in stretches of calls, each with its own settings and times. c/epochs.c has the idea."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwsweep.measure.preload.steering import Arm, Place

# As in c/preload.h.
MAX_EPOCHS = 256
_EPOCH = np.dtype([(name, "u8") for name in ("first_call", "calls", "ns")])
TIMELINE = np.dtype([("offset", "u8"), ("module_bytes", "u8"), ("epochs", _EPOCH, MAX_EPOCHS)])


class Timeline(NamedTuple):
    """A region's calls in each epoch, over all the processes of a run."""

    calls: NDArray[np.float64]
    seconds: NDArray[np.float64]


@dataclass(frozen=True)
class Epochs:
    """They are cut by the clock if they have a length, and else at their first calls."""

    length_s: float = 0
    first_calls: Sequence[int] = ()
    arms: Sequence[Arm] = ()
    # For each epoch, the number of its arm.
    turns: Sequence[int] = ()

    @property
    def variable(self) -> str:
        turns = zip(self.first_calls, self.turns or [0] * len(self.first_calls), strict=True)
        return " ".join([str(round(self.length_s * 1e9)), *(f"{at} {arm}" for at, arm in turns)])


def first_calls(processes: Sequence[np.ndarray]) -> tuple[int, ...]:
    """Of the process that spent most time in regions. MPI ranks then change arms in step."""
    epochs = max((each["epochs"] for each in processes), key=lambda each: each["ns"].sum())
    firsts = epochs["first_call"].max(axis=0, initial=0)
    return (0, *firsts[firsts > 0].tolist())


def timelines(processes: Sequence[np.ndarray], places: Iterable[Place]) -> dict[Place, Timeline]:
    records, found = np.concatenate(processes), {}
    for place in places:
        own = (records["offset"] == place.offset) & (records["module_bytes"] == place.module_bytes)
        epochs = records["epochs"][own]
        found[place] = Timeline(epochs["calls"].sum(axis=0) * 1.0, epochs["ns"].sum(axis=0) / 1e9)
    return found
