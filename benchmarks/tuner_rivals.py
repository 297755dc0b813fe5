"""Optuna and Kernel Tuner, the real libraries with their defaults, searching a recorded space.

As for OpenTuner, duplicates and points outside the space cost them no try.
"""

import inspect
import io
import random
import warnings
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from hwsweep.analyses.search.opentuner_search import opentuner_search
from hwsweep.analyses.search.replay import SEEDS, Needed, Recording, Search, Tries, needed, replay
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.files import digest, read_json, write_json

# All that need no further package and have one objective, but brute force and random sampling.
KERNEL_TUNER_STRATEGIES = (
    *("adaptive_tabu_greywolf", "basinhopping", "bayes_opt", "diff_evo", "dual_annealing"),
    *("firefly_algorithm", "genetic_algorithm", "greedy_ils", "greedy_mls", "hybrid_vndx"),
    *("minimize", "mls", "ordered_greedy_mls", "pso", "simulated_annealing"),
)
_MOST_FRUITLESS_PROPOSALS = 2000


def optuna_search(recording: Recording, seed: int, categorical: bool) -> Tries:
    """A parameter is a choice among its values, or else the position among the sorted ones."""
    import optuna
    from optuna.distributions import CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    codes = recording.candidates.apply(lambda column: pd.factorize(column, sort=True)[0])
    codes = codes.loc[:, codes.max() > 0]
    ranges = {
        name: CategoricalDistribution(range(last + 1)) if categorical else IntDistribution(0, last)
        for name, last in codes.max().items()
    }
    times = dict(zip(codes.itertuples(index=False, name=None), recording.times, strict=True))
    sampler = type(optuna.create_study().sampler)(seed=seed)
    study, tried = optuna.create_study(sampler=sampler), set()
    while len(study.get_trials(deepcopy=False)) - len(tried) < _MOST_FRUITLESS_PROPOSALS:
        trial = study.ask(ranges)
        point = tuple(trial.params[name] for name in ranges)
        if point in times and point not in tried:
            tried.add(point)
            yield times[point]
        # It learns nothing from a failed trial, and much from a very slow one.
        study.tell(trial, np.nan_to_num(times.get(point, np.nan), nan=np.inf))


class _FinishedError(Exception):
    pass


class _Lookup:
    """Kernel Tuner's runner. It ends the strategy near the best."""

    def __init__(self, recording: Recording) -> None:
        self._times = recording.by_values
        self._names, self._near = list(recording.candidates), NEAR_BEST * recording.best
        self.dev = SimpleNamespace(max_threads=10**9)
        self.tried: dict[tuple, float] = {}
        self._fruitless = 0

    def run(self, points: list[tuple], options: dict) -> list[dict]:
        from kernel_tuner import util

        results = []
        for point in map(tuple, points):
            time_s, self._fruitless = self._times[point], self._fruitless + 1
            if point not in self.tried:
                self.tried[point], self._fruitless = time_s, 0
                options["budget"].add_evaluations(1)
            if time_s <= self._near or self._fruitless > _MOST_FRUITLESS_PROPOSALS:
                raise _FinishedError
            failure = {"__error__": util.RuntimeFailedConfig()}
            outcome = failure if np.isnan(time_s) else {"time": 1000 * time_s}
            results.append(dict(zip(self._names, point, strict=True)) | outcome)
        return results

    def add_strategy_time(self, seconds: float) -> None:
        pass


@cache
def _searchspace(names: tuple[str, ...], rows: tuple[tuple, ...]) -> object:
    from kernel_tuner.searchspace import Searchspace

    values = {name: sorted({row[at] for row in rows}) for at, name in enumerate(names)}
    listed = {at: dict(zip(names, row, strict=True)) for at, row in enumerate(rows)}
    return Searchspace(None, None, None, from_cache={"tune_params": values, "cache": listed})


def kernel_tuner_search(recording: Recording, seed: int, strategy: str, cap: int) -> Tries:
    from kernel_tuner import interface, util

    rows = tuple(recording.by_values)
    space, runner = _searchspace(tuple(recording.candidates), rows), _Lookup(recording)
    options = interface.Options(
        tune_params=space.tune_params,
        strategy_options=interface.Options(max_fevals=cap),
        budget=util.TuningBudget(max_fevals=cap),
        max_fevals=cap,
        objective=["time"],
        objective_higher_is_better=[False],
        restrictions=None,
        verbose=False,
    )
    random.seed(seed)
    np.random.seed(seed)
    quietly = warnings.catch_warnings(action="ignore")
    with quietly, redirect_stdout(io.StringIO()), suppress(_FinishedError):
        # One that ends in a local optimum starts again.
        while len(runner.tried) < min(cap, len(rows)):
            interface.strategy_map[strategy].tune(space, runner, options)
    yield from runner.tried.values()


def median_tries(search: Search, recording: Recording, cap: int) -> Needed:
    """Over the seeds. A run is cut short where going on could not move the median."""
    runs: list[Needed] = []
    for seed in range(SEEDS):
        reached = sorted(run.tries for run in runs if run.reached)
        if len(runs) - len(reached) > SEEDS // 2 >= len(reached):
            break
        bound = reached[SEEDS // 2] if len(reached) > SEEDS // 2 else cap
        runs.append(needed(replay(search, recording, seed, bound)))
    reached = sorted(run.tries for run in runs if run.reached)
    return Needed(reached[SEEDS // 2], True) if len(reached) > SEEDS // 2 else Needed(cap, False)


def rivals(cap: int) -> dict[str, Search]:
    """Those that are installed, by name and version."""
    found: dict[str, Search] = {}
    if find_spec("opentuner"):
        found[f"OpenTuner {version('opentuner')}"] = opentuner_search
    if find_spec("optuna"):
        name = f"Optuna {version('optuna')}"
        found[name] = partial(optuna_search, categorical=False)
        found[f"{name} categorical"] = partial(optuna_search, categorical=True)
    for strategy in KERNEL_TUNER_STRATEGIES if find_spec("kernel_tuner") else ():
        search = partial(kernel_tuner_search, strategy=strategy, cap=cap)
        found[f"Kernel Tuner {version('kernel_tuner')} {strategy}"] = search
    return found


def rival_tries(name: str, recording: Recording, cap: int, folder: Path) -> Needed:
    """Kept in `folder`, since they take long and no change to the Tuner moves them."""
    adapters = [Path(each).read_text() for each in (__file__, inspect.getfile(opentuner_search))]
    key = digest([name, adapters, SEEDS, cap, recording.times.tobytes().hex()])
    path = folder / f"{key}.json"
    if not path.exists():
        write_json(path, median_tries(rivals(cap)[name], recording, cap))
    return Needed(*read_json(path))
