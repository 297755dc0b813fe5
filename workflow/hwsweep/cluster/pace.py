"""How often to ask SLURM for its queue. A site's controller serves thousands of users."""

from collections.abc import Callable

_SHORTEST_S = 1.0


class Pace:
    """Soon after a change, and ever more seldom while nothing happens or the run grows old."""

    def __init__(self, longest_s: float, clock: Callable[[], float]) -> None:
        self._longest_s, self._clock = longest_s, clock
        self._began = self._asked_at = self._changed_at = clock()
        self._seen: object = None
        self._hurried = False

    def hurry(self) -> None:
        self._hurried = True

    def is_due(self, has_news: Callable[[], bool]) -> bool:
        """`has_news` tells without SLURM whether a job has ended."""
        idle = self._clock() - self._asked_at
        least = _SHORTEST_S + (self._asked_at - self._began) / 60
        usual = max(least, self._asked_at - self._changed_at)
        due = self._hurried or idle >= min(usual, self._longest_s) or (idle >= least and has_news())
        self._hurried = False
        return due

    def note(self, seen: object) -> None:
        self._asked_at = self._clock()
        if seen != self._seen:
            self._seen, self._changed_at = seen, self._asked_at
