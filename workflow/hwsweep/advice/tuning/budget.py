"""How much running a tuning may take."""

import re
from dataclasses import dataclass

from hwsweep.errors import HwsweepError

# The default, in plain runs' worth of the program's time.
DEFAULT_RUNS = 20
# Three plain runs, one try, and three pairs to confirm it.
LEAST_RUNS = 10
_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hours?": 3600}


@dataclass
class Budget:
    """A limit that the user gives is kept. The default may be stretched to settle a question."""

    most_runs: int | None = None
    most_s: float | None = None
    plain_s: float = 0
    runs: int = 0
    program_s: float = 0
    # With hwsweep's own work.
    wall_s: float = 0

    def allows(self, runs: int, seconds: float, stretch: float = 1) -> bool:
        """So many more runs, which take these seconds together."""
        if self.most_runs:
            return self.runs + runs <= self.most_runs
        if self.most_s:
            between_s = (self.wall_s - self.program_s) / max(self.runs, 1)
            return self.wall_s + seconds + runs * between_s <= self.most_s
        return self.program_s + seconds <= stretch * DEFAULT_RUNS * self.plain_s

    @property
    def is_given(self) -> bool:
        return bool(self.most_runs or self.most_s)

    @property
    def left_s(self) -> float | None:
        return self.most_s and max(self.most_s - self.wall_s, 1e-3)

    def __str__(self) -> str:
        if self.most_runs:
            return f"up to {self.most_runs} times"
        if self.most_s:
            return f"many times, for up to {self.most_s:g} s"
        return f"many times, for about as long as {DEFAULT_RUNS} plain runs take"


def read_budget(text: str | None) -> Budget:
    if text is None:
        return Budget()
    word = text.strip().lower()
    if runs := re.fullmatch(r"([0-9]{1,6})( *runs)?", word):
        if int(runs[1]) < LEAST_RUNS:
            raise HwsweepError(
                f"--budget {text}: it takes {LEAST_RUNS} runs to try one setting and confirm it."
            )
        return Budget(most_runs=int(runs[1]))
    for names, unit_s in _UNITS.items():
        if (time := re.fullmatch(rf"([0-9]{{1,6}}(\.[0-9]+)?) *({names})", word)) and float(
            time[1]
        ):
            return Budget(most_s=float(time[1]) * unit_s)
    raise HwsweepError(
        f"--budget {text}: give a number of runs, such as 40, or a time, such as 90s, 10min or 2h."
    )
