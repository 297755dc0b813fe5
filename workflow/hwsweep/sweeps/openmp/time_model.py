"""A region's times at any size, from the few that are stored or that a pilot took."""

import numpy as np
from numpy.typing import NDArray

from hwsweep.study.grid import Configuration, Grid

# No region's time grows faster with its working set than a matrix product's.
_MOST_GROWTH = 1.5
# Briefer times are mostly the start of threads, and noise, which a power law would multiply.
_BRIEF_S, _REACH_OF_BRIEF = 1e-3, 8

# One region's known times: by working set, then by configuration.
Timings = dict[int, dict[Configuration, float]]


def are_brief(times: dict[Configuration, float]) -> bool:
    """By the fewest threads, whose times hold the least overhead."""
    fewest = min((each.threads for each in times), default=0)
    return any(seconds < _BRIEF_S for each, seconds in times.items() if each.threads == fewest)


class TimeModel:
    """Power laws between the known thread counts, and between and beyond the known sizes."""

    def __init__(self, timings: Timings, grid: Grid) -> None:
        self._configurations = grid.with_default
        self._log_sizes = np.log(sorted(timings))
        self._log_times = np.log([self._complete(timings[size]) for size in sorted(timings)])
        self._reach = max(timings) * _REACH_OF_BRIEF if are_brief(timings[max(timings)]) else np.inf

    def _complete(self, known: dict[Configuration, float]) -> list[float]:
        curves: dict[tuple[object, ...], NDArray[np.float64]] = {}

        def guess(wanted: Configuration) -> float:
            if wanted[1:] not in curves:
                alike = [each for each in known if each[1:] == wanted[1:]] or list(known)
                points = sorted((each.threads, known[each]) for each in alike)
                curves[wanted[1:]] = np.log(points).T
            threads, times = curves[wanted[1:]]
            return float(np.exp(np.interp(np.log(wanted.threads), threads, times)))

        return [known.get(each) or guess(each) for each in self._configurations]

    def reaches(self, size_bytes: int) -> bool:
        """Whether the known times say much about that size."""
        return size_bytes <= self._reach

    def at(self, size_bytes: int, growth: float) -> NDArray[np.float64]:
        """Of the configurations, and last the default. Its work grows by the power `growth`."""
        sizes, times, wanted = self._log_sizes, self._log_times, np.log(size_bytes)
        upper = int(np.clip(np.searchsorted(sizes, wanted), 1, len(sizes) - 1))
        slope = np.ones(times.shape[1])
        if upper:
            slope = (times[upper] - times[upper - 1]) / (sizes[upper] - sizes[upper - 1])
        if wanted > sizes[-1]:
            logs = times[-1] + np.clip(slope, growth, _MOST_GROWTH) * (wanted - sizes[-1])
        elif wanted < sizes[0]:
            logs = times[0] + np.clip(slope, 0, _MOST_GROWTH) * (wanted - sizes[0])
        else:
            logs = times[upper] + slope * (wanted - sizes[upper])
        return np.asarray(np.exp(logs))
