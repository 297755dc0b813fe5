"""What a region would take under other settings, from the epochs in which it had them.

Calls differ in their work, so an epoch's time is only ever set against that same epoch in other
runs. Epochs with calls of like length form a stratum, and each stratum counts by its own time.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hwsweep.measure.preload.epochs import Timeline

Floats = NDArray[np.float64]
# The longest calls of a stratum take this many times as long as its shortest.
_STRATUM_WIDTH = 4
# An epoch this much slower than its like was held up, and counts as no slower than that.
_DELAYED = 2


def per_call(timeline: Timeline) -> Floats:
    """NaN in epochs without a call."""
    return timeline.seconds / np.where(timeline.seconds > 0, timeline.calls, np.nan)


class Work:
    """How much a region has to do in each epoch."""

    def __init__(self, as_it_is: Timeline, others: Sequence[Timeline]) -> None:
        # The least of several runs is free of the delays that one of them met.
        self._call_s = np.fmin.reduce([per_call(each) for each in (as_it_is, *others)])
        self.epochs = np.flatnonzero(as_it_is.seconds > 0)
        self.seconds: Floats = np.nan_to_num(self._call_s) * as_it_is.calls
        lengths = np.log(self._call_s[self.epochs]) / np.log(_STRATUM_WIDTH)
        # Centred on the median, so that like calls do not fall apart at an edge.
        levels = np.round(lengths - np.median(lengths))
        # Of each of `epochs`. Those of the shortest calls come first.
        self.strata = np.unique(levels, return_inverse=True)[1]
        self.weights = np.bincount(self.strata, self.seconds[self.epochs])
        self.mean_call_s = float(self.seconds.sum() / as_it_is.calls.sum())

    def ratios(self, samples: Sequence[Floats]) -> Floats:
        """For each stratum, the time in the samples over the least. NaN where they have none.

        A sample has the seconds per call of each epoch that counts, and else NaN.
        """
        found = np.full(len(self.weights), np.nan)
        relative = np.reshape(samples, (-1, len(self._call_s))) / self._call_s
        for stratum in range(len(found)):
            epochs = self.epochs[self.strata == stratum]
            rows, columns = np.nonzero(~np.isnan(relative[:, epochs]))
            if (values := relative[rows, epochs[columns]]).size:
                capped = values.clip(max=_DELAYED * np.median(values))
                found[stratum] = np.average(capped, weights=self.seconds[epochs[columns]])
        return found

    def total(self, ratios: Floats, at_worst: Floats) -> float | None:
        """Short calls say nothing about longer ones, so those are taken to be `at_worst`."""
        if not (known := np.flatnonzero(~np.isnan(ratios))).size:
            return None
        strata = np.arange(len(ratios))
        next_longer = ratios[known[np.searchsorted(known, strata).clip(max=len(known) - 1)]]
        filled = np.where(strata > known[-1], np.fmax(at_worst, next_longer), next_longer)
        return float(filled @ self.weights)
