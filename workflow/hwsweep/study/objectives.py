"""What a best configuration is best at. `--help` loads this, so it imports no library."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from pandas import Series

# A table of configurations, or any other mapping of columns by name.
Rows: TypeAlias = "Mapping[str, Series]"
ObjectiveName = Literal["pi", "time"]


class Objective(NamedTuple):
    # As the config, labels and cards spell it.
    name: ObjectiveName
    # As text and axes show it, and as a finding introduces it.
    title: str
    introduction: str
    unit: str
    # Of each row. It is positive, and the least is the best.
    cost: Callable[[Rows], "Series"]
    # What a reader must know who compares its choice with the default's time.
    caveat: str = ""

    def cost_at(self, threads: "Series", time_s: "Series") -> "Series":
        """For times that are in no table, such as those of rounds. Scalars and arrays do too."""
        return self.cost({"param.threads": threads, "time_s": time_s})


TIME = Objective("time", "time", "time", "s", lambda rows: rows["time_s"])
PI = Objective(
    name="pi",
    title="Pi",
    introduction="Pi, which weighs speed against cores",
    unit="threads × s²",
    # Pi also divides by T(1), which is a constant factor, so ranking does without it.
    cost=lambda rows: rows["param.threads"] * rows["time_s"] ** 2,
    caveat="A gain below 1 means that Pi gave up speed to save cores, or is noise.",
)
OBJECTIVES: dict[str, Objective] = {each.name: each for each in (TIME, PI)}
