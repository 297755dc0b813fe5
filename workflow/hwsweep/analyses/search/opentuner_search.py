"""The real OpenTuner, with its default technique, searching a recorded space."""

import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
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

    with _seeded(seed), _tuning_run(parameters) as run:
        fruitless = 0
        while untried and fruitless < _MOST_FRUITLESS_ROUNDS:
            fruitless += 1
            for request in run.get_desired_results():
                point = tuple(request.configuration.data[name] for name in positions)
                time_s = np.nan
                if point in untried:
                    fruitless, time_s = 0, untried.pop(point)
                    yield time_s
                state, value = ("ERROR", np.inf) if np.isnan(time_s) else ("OK", float(time_s))
                run.report_result(request, opentuner.Result(state=state, time=value))


@cache
def _library() -> Any:
    # Importing it replaces the standard library's log formatter.
    formatter = patch.object(logging, "Formatter", logging.Formatter)
    with formatter, warnings.catch_warnings(action="ignore"):
        import opentuner.api
    logging.getLogger("opentuner").setLevel(logging.ERROR)
    return opentuner


@cache
def _database() -> Any:
    """One in memory for all runs: making tables and compiling queries outlasts a short run."""
    return _library().resultsdb.connect("sqlite://")


@contextmanager
def _tuning_run(parameters: list[Any]) -> Iterator[Any]:
    opentuner, (engine, sessions) = _library(), _database()
    arguments = opentuner.default_argparser().parse_args(["--no-dups", "--database", "sqlite://"])
    interface = opentuner.measurement.interface.DefaultMeasurementInterface(
        args=arguments, manipulator=opentuner.ConfigurationManipulator(parameters)
    )
    try:
        with (
            # SQLAlchemy warns of how OpenTuner uses it, at every proposal.
            warnings.catch_warnings(action="ignore"),
            patch.object(opentuner.resultsdb, "connect", lambda _: (engine, sessions)),
            # It would take over the process's logging, and write a log in the working folder.
            patch.object(opentuner.tuningrunmain, "init_logging", lambda: None),
            # With nothing committed, each run starts from an empty database.
            patch.object(sessions(), "commit", sessions().flush),
        ):
            yield opentuner.api.TuningRunManager(interface, arguments)
    finally:
        sessions.remove()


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
