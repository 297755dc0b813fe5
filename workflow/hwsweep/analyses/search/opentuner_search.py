"""OpenTuner's default technique, from the real library, searching a recorded space."""

import copy
import logging
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from hwsweep.analyses.search.replay import Recording, Tries

# OpenTuner may go on for ever proposing what it has tried, or what lies outside the space.
_MOST_FRUITLESS_ROUNDS = 500


def is_installed() -> bool:
    return find_spec("opentuner") is not None


def opentuner_search(recording: Recording, seed: int) -> Tries:
    """Duplicates and points outside the space cost OpenTuner no try. It is told that these fail."""
    opentuner = _library()
    parameters, positions = [], {}
    for number, (_, column) in enumerate(recording.candidates.items()):
        codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
        if len(values) > 1:
            name = f"p{number}"
            positions[name] = codes.tolist()
            parameters.append(
                opentuner.IntegerParameter(name, 0, len(values) - 1)
                if pd.api.types.is_any_real_numeric_dtype(column)
                else opentuner.EnumParameter(name, range(len(values)))
            )
    untried = dict(zip(zip(*positions.values(), strict=True), recording.times, strict=True))

    with _seeded(seed):
        driver, fruitless = _Driver(opentuner.ConfigurationManipulator(parameters)), 0
        while untried and fruitless < _MOST_FRUITLESS_ROUNDS:
            fruitless += 1
            for request in driver.get_desired_results():
                point = tuple(request.configuration.data[name] for name in positions)
                time_s = np.nan
                if point in untried:
                    fruitless, time_s = 0, untried.pop(point)
                    yield time_s
                state, value = ("ERROR", np.inf) if np.isnan(time_s) else ("OK", float(time_s))
                driver.report_result(request, opentuner.Result(state=state, time=value))


class _Results(list[Any]):
    """Stands for a query."""

    def count(self, *_: object) -> int:
        return len(self)


class _Driver:
    """What the techniques ask of OpenTuner's driver, under its names.

    Its own driver keeps every proposal in an SQL database, which takes most of a replay's time.
    """

    generation, tuning_run = 0, None

    def __init__(self, manipulator: Any) -> None:
        self.manipulator = manipulator
        self.best_result: Any = None
        self._configurations: dict[frozenset[Any], Any] = {}
        self._results: dict[Any, Any] = {}
        self._callbacks: list[tuple[Any, Callable[[Any], None]]] = []
        self.objective = _library().search.objective.MinimizeTime()
        self.objective.set_driver(self)
        self._technique = copy.deepcopy(_library().search.technique.get_root(_defaults()))
        self._technique.set_driver(self)

    def get_desired_results(self) -> list[Any]:
        """One generation's. All the last one's must have been reported."""
        callbacks, self._callbacks = self._callbacks, []
        for request, callback in callbacks:
            callback(request.result)
        requests = (self._technique.desired_result() for _ in range(_defaults().parallelism))
        return list(takewhile(bool, requests))

    def report_result(self, request: Any, result: Any) -> None:
        request.result, result.configuration = result, request.configuration
        result.was_new_best = not self.best_result or result.time < self.best_result.time
        self._results.setdefault(request.configuration, result)
        if result.was_new_best:
            self.best_result = result

    def get_configuration(self, values: dict[str, int]) -> Any:
        if (key := frozenset(values.items())) not in self._configurations:
            self._configurations[key] = _library().resultsdb.models.Configuration(data=values)
        return self._configurations[key]

    def has_results(self, configuration: Any) -> bool:
        return configuration in self._results

    def results_query(self, config: Any) -> _Results:
        return _Results([self._results[config]] if self.has_results(config) else [])

    def register_result_callback(self, request: Any, callback: Callable[[Any], None]) -> None:
        self._callbacks.append((request, callback))

    def add_plugin(self, _: object) -> None:
        """The default techniques use none of a plugin's hooks."""


@cache
def _library() -> Any:
    # Importing it replaces the standard library's log formatter.
    formatter = patch.object(logging, "Formatter", logging.Formatter)
    with formatter, warnings.catch_warnings(action="ignore"):
        import opentuner.api

        # SQLAlchemy warns of OpenTuner's tables when the first row is made.
        opentuner.Result()
    logging.getLogger("opentuner").setLevel(logging.CRITICAL)
    return opentuner


@cache
def _defaults() -> Any:
    return _library().default_argparser().parse_args([])


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """OpenTuner has no seed of its own, and draws from the global generators."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    member = _library().search.differentialevolution.PopulationMember
    try:
        # It draws parents from a set of these, whose order would follow their addresses in memory.
        with patch.object(member, "__hash__", lambda _: 0):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
