"""The counters and metrics that differ most between two sides."""

import numpy as np

from hwsweep.comparing.matching import Side
from hwsweep.comparing.result import Moved
from hwsweep.dataset.costs import ROUNDS
from hwsweep.dataset.counters import is_rate
from hwsweep.dataset.statistics import Floats, Indices
from hwsweep.dataset.summary import CV
from hwsweep.store.schema import COUNTER, METRIC

_MOST = 5
_LEAST_SHARE = 0.02
# In standard deviations of one execution.
_LEAST_DEVIATIONS = 3


class Quantities:
    """One side's counters and metrics, by configuration."""

    def __init__(self, side: Side) -> None:
        self.simulated, table = side.simulated, side.configurations
        self.values: dict[str, Floats] = {
            name: table[name].to_numpy(float, na_value=np.nan)
            for name in table
            if name.startswith((COUNTER, METRIC)) and table[name].notna().any()
        }
        self.deviations = {name: np.zeros(len(table)) for name in self.values}
        for name, values in self.values.items():
            if (variation := CV + name.removeprefix(COUNTER)) in table:
                self.deviations[name] = np.nan_to_num(table[variation].to_numpy(float) * values)
            elif (rounds := ROUNDS + name.removeprefix(METRIC)) in table:
                self.deviations[name] = np.array(list(map(_deviation, table[rounds])))

    @property
    def has_counters(self) -> bool:
        return any(name.startswith(COUNTER) for name in self.values)


def _deviation(rounds: Floats | None) -> float:
    return float(np.std(rounds, ddof=1)) if rounds is not None and np.size(rounds) > 1 else 0


def most_moved(
    sides: tuple[Quantities, Quantities],
    rows: tuple[Indices, Indices],
    calls: tuple[Floats, Floats],
) -> list[Moved]:
    """Of those that moved by more than their noise. It is a hint at the cause, and no test."""
    (a, b), found = sides, []
    for name in a.values.keys() & b.values.keys():
        is_counter = name.startswith(COUNTER)
        if is_counter and a.simulated != b.simulated:
            continue
        is_count = is_counter and not is_rate(name.removeprefix(COUNTER))
        scale = np.array(calls) if is_count else 1
        values = scale * np.array([a.values[name][rows[0]], b.values[name][rows[1]]])
        noise = scale * np.array([a.deviations[name][rows[0]], b.deviations[name][rows[1]]])
        if not (known := np.isfinite(values).all(axis=0)).any():
            continue
        before, after = map(float, values[:, known].mean(axis=1))
        change, extent = abs(after - before), max(abs(before), abs(after))
        # A rare event's count varies as Poisson's does, even if a few repetitions agree.
        deviation = max(np.abs(noise[:, known]).mean(axis=1).max(), np.sqrt(extent) * is_count)
        if change > max(_LEAST_SHARE * extent, _LEAST_DEVIATIONS * deviation):
            ratio = after / before if min(before, after) > 0 else None
            moved = Moved(name, before, after, ratio, is_counter and a.simulated)
            found.append((-change / extent, name, moved))
    return [moved for *_, moved in sorted(found)[:_MOST]]
