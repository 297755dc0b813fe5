"""What a best configuration is best at. `--help` loads this, so it imports no library."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from pandas import Series

# A table of configurations, or any other mapping of columns by name.
Rows: TypeAlias = "Mapping[str, Series]"
# Prefix of the columns that hold a metric.
_METRIC = "metric."
ENERGY, PEAK_MEMORY = "energy_j", "peak_memory_bytes"
# hwsweep's own metrics, each with its short name and its unit.
_OWN_METRICS = {ENERGY: ("energy", "J"), PEAK_MEMORY: ("peak_memory", "bytes")}


class Objective(NamedTuple):
    # As labels and cards spell it: time, pi, min:METRIC or max:METRIC.
    name: str
    # As text and axes show it.
    title: str
    unit: str
    # Of each row, as it is reported. A metric's may have any sign, and is NaN where it is missing.
    value: Callable[[Rows], "Series"]
    metric: str | None = None
    is_max: bool = False

    @property
    def best(self) -> str:
        """As in "the least time"."""
        return f"{'highest' if self.is_max else 'least'} {self.title}"

    def cost(self, rows: Rows) -> "Series":
        """The least is the best. Only those of time and Pi are sure to be positive."""
        return -self.value(rows) if self.is_max else self.value(rows)

    def cost_at(self, threads: "Series", time_s: "Series") -> "Series":
        """Of time or Pi, for times that are in no table, such as those of rounds. Scalars and
        arrays do too."""
        return self.cost({"param.threads": threads, "time_s": time_s})

    def among(self, metrics: Collection[str]) -> "Objective | None":
        """With its metric named as these name it, or None if they lack it."""
        if self.metric is None:
            return self
        metric = metric_among(self.metric, metrics)
        return _of_metric(metric, self.is_max) if metric else None


def _cores(rows: Rows) -> "Series":
    ranks = rows.get("param.ranks", 1)
    # In a table of several regions, those without MPI have nulls.
    return rows["param.threads"] * (ranks.fillna(1) if hasattr(ranks, "fillna") else ranks)


TIME = Objective("time", "time", "s", lambda rows: rows["time_s"])
PI = Objective(
    name="pi",
    title="Pi",
    unit="threads × s²",
    # Pi also divides by T(1), which is a constant factor, so ranking does without it.
    value=lambda rows: _cores(rows) * rows["time_s"] ** 2,
)
# Those that every region has, since they need only its times.
OBJECTIVES: dict[str, Objective] = {each.name: each for each in (TIME, PI)}


def objective_named(name: str) -> Objective:
    if name in OBJECTIVES:
        return OBJECTIVES[name]
    direction, _, metric = name.partition(":")
    if direction not in ("min", "max") or not metric:
        raise ValueError(f"'{name}' is no objective. Write time, pi, min:METRIC or max:METRIC")
    return _of_metric(metric, direction == "max")


def usual_objective(studys: str, sweeps_openmp: bool) -> Objective:
    """Of a region with no objective of its own, and without the study's metric if it names one."""
    return OBJECTIVES.get(studys, PI) if sweeps_openmp else TIME


def metrics_in(columns: Iterable[str]) -> list[str]:
    return [name.removeprefix(_METRIC) for name in columns if name.startswith(_METRIC)]


def metric_among(name: str, metrics: Collection[str]) -> str | None:
    """`energy` and `peak_memory` stand for hwsweep's own, unless a metric has that very name."""
    own = [metric for metric, (short, _) in _OWN_METRICS.items() if short == name]
    return next((each for each in (name, *own) if each in metrics), None)


def _of_metric(metric: str, is_max: bool) -> Objective:
    def value(rows: Rows) -> "Series":
        found = metric_among(metric, metrics_in(rows.keys()))
        return rows[_METRIC + found] if found else rows["time_s"] * float("nan")

    short, unit = _OWN_METRICS.get(metric, (metric, ""))
    title = short.replace("_", " ") if unit else metric
    return Objective(
        name=f"{'max' if is_max else 'min'}:{metric}",
        title=title,
        unit=unit,
        value=value,
        metric=metric,
        is_max=is_max,
    )
