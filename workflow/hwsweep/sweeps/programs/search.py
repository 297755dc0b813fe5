"""A guided search of a program's space. Other platforms and sizes are the Tuner's history."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

import hwsweep
from hwsweep.measure.programs.sweep import Member, ProgramSweep
from hwsweep.project.survey import shard_state
from hwsweep.regions.program_space import named
from hwsweep.regions.programs import RUN
from hwsweep.store.measurement import Measurement
from hwsweep.store.pins import read_pin
from hwsweep.store.rows import last_retakes
from hwsweep.store.schema import METRIC, PARAM, Block
from hwsweep.store.shard import holdings, read_measurement
from hwsweep.study.grid import Shard, Values
from hwsweep.study.objectives import Objective
from hwsweep.study.parameters import as_values
from hwsweep.sweeps.collector import ShardCollector
from hwsweep.sweeps.programs.target import ProgramTarget

log = logging.getLogger(__name__)
# The objective's value, which is NaN for a failure.
Results = dict[Values, float]


def search(
    collector: ShardCollector, sweep: ProgramSweep, members: Callable[[], list[Member]]
) -> None:
    """Runs each choice once. The sweep then repeats them as it does any others."""
    target, study = collector.target, collector.study
    assert isinstance(target, ProgramTarget)
    grids = target.grids(collector.pin.identity.hardware)
    space, objective, columns = grids.candidates(), grids.objective, target.program.columns
    whole = collector.shard._replace(region=f"{sweep.source.name}/{RUN}")
    pin = read_pin(study.layout.store, *whole[:2])
    assert pin
    results = _stored_results(shard_state(study, whole, pin).held.used, columns, objective)
    tried = set(results).union(*(member.writer.coverage.tried for member in sweep.members))
    # All the regions get the same configurations, whichever of them a killed job had stored.
    for configuration in (each for each in space if each in tried):
        if block := sweep.try_out(configuration):
            results[configuration] = _value(block, objective)
    sweep.members = members()
    if not (left := max(member.grid.unchosen for member in sweep.members)):
        return
    history = _history(collector, whole, columns, objective)
    log.info("%s: guided by %s", whole, ", ".join(history) or "its own results alone")
    guide = _Guide(space, objective, history, study.config.seed)
    for configuration in (each for each in space if each in tried):
        guide.tell(configuration, results.get(configuration, math.nan))
    for number in range(left):
        # The probe has run this one, and with no history it is as good a start as any.
        configuration = guide.ask() if number or tried or history else space[0]
        block = sweep.try_out(configuration)
        guide.tell(configuration, _value(block, objective) if block else math.nan)
        sweep.members = members()


class _Guide:
    """The Tuner, for an objective that need not be a time."""

    def __init__(
        self, space: list[Values], objective: Objective, history: dict[str, Results], seed: int
    ) -> None:
        self._space, self._objective, self._seed = space, objective, seed
        self._candidates = _table(space)
        self._known = {each: each for each in space}
        tables = [
            _table(results).assign(
                platform=name, time_s=_as_times(list(results.values()), objective)
            )
            for name, results in history.items()
        ]
        self._history = pd.concat(tables) if tables else None
        self._results: Results = {}
        self._tuner: hwsweep.Tuner | None = None

    def tell(self, configuration: Values, value: float) -> None:
        self._results[configuration] = value
        if any(each <= 0 for each in self._results.values()):
            # A new value changes the others' ranks.
            self._tuner = None
        elif self._tuner:
            self._tuner.tell(_by_position(configuration), _as_times([value], self._objective)[0])

    def ask(self) -> Values:
        if not self._tuner:
            self._tuner = hwsweep.Tuner(self._candidates, self._history, self._seed)
            times = _as_times(list(self._results.values()), self._objective)
            for configuration, time_s in zip(self._results, times, strict=True):
                self._tuner.tell(_by_position(configuration), time_s)
        return self._known[tuple(self._tuner.ask().values())]


def _by_position(configuration: Values) -> dict[str, object]:
    """A parameter may have a name that the Tuner keeps for itself."""
    return {str(at): value for at, value in enumerate(configuration)}


def _table(configurations: Iterable[Values]) -> pd.DataFrame:
    return pd.DataFrame(map(_by_position, configurations), dtype=object)


def _as_times(values: Sequence[float], objective: Objective) -> list[float]:
    """Positive, and the least is the best."""
    series = pd.Series(values, dtype=float)
    if (series <= 0).any():
        return list(series.rank(ascending=not objective.is_max))
    return list(1 / series if objective.is_max else series)


def _value(block: Block, objective: Objective) -> float:
    if block.time_s is None:
        return math.nan
    row = {PARAM + name: value for name, value in named(block.configuration).items()}
    row |= {METRIC + name: value for name, value in (block.metrics or {}).items()}
    return float(objective.value(pd.DataFrame([row | {"time_s": block.time_s[0]}])).iloc[0])


def _stored_results(stored: Measurement, columns: Sequence[str], objective: Objective) -> Results:
    if not stored.parts or next(iter(stored.coverage.tried))._fields != tuple(columns):
        return {}
    rows = last_retakes(read_measurement(stored)).to_pandas()
    rows = rows.assign(value=objective.value(rows), is_wrong=rows["status"] == "wrong_result")
    each = rows.groupby([PARAM + name for name in columns], observed=True)
    values = each["value"].median().mask(each["is_wrong"].any())
    found = {as_values(key): value for key, value in values.items()}
    return found | dict.fromkeys(filter(stored.coverage.has_failed, found), math.nan)


def _history(
    collector: ShardCollector, own: Shard, columns: Sequence[str], objective: Objective
) -> dict[str, Results]:
    """The newest measurement of each, whether or not the config still lists it."""
    store, found = collector.study.layout.store, {}
    for folder in sorted(set(store.glob(f"*/{own.region}/*/")) - {store / str(own)}):
        stored = [each for below in folder.glob("*/") for each in holdings(below).measurements]
        newest = max(stored, key=lambda each: each.newness, default=Measurement())
        results = _stored_results(newest, columns, objective)
        if len({value for value in results.values() if not math.isnan(value)}) > 1:
            found[f"{folder.parents[2].name} at {folder.name}"] = results
    return found
