"""What earlier sweeps say of each candidate."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hwsweep.dataset.statistics import Flags, Floats
from hwsweep.learn.search_space import SearchSpace

_TREES = 24
_MOST_ROWS_A_TREE = 10_000


@dataclass(frozen=True)
class History:
    # A row for each candidate and a column for each platform.
    scores: Floats
    # Their mean, which orders the candidates before anything is measured.
    expected: Floats

    @property
    def platforms(self) -> int:
        return int(self.scores.shape[1])


def score(times: Floats) -> Floats:
    """1 for the fastest, and 0 for a failure.

    The root of relative speed lies between speed, which cannot tell slow from very slow, and log
    time, whose long tail would draw a model's attention from the fast configurations.
    """
    return np.asarray(np.nan_to_num(np.sqrt(np.fmin.reduce(times, initial=np.nan) / times)))


def read_history(space: SearchSpace, history: pd.DataFrame | None) -> History:
    if history is not None and not isinstance(history, pd.DataFrame):
        raise TypeError(f"history must be a DataFrame or None, not {type(history).__name__}.")
    columns, weights = [], []
    if history is not None and len(history):
        _check_columns(space, history)
        platforms = pd.factorize(history["platform"], use_na_sentinel=False)[0]
        every = pd.Series(_seconds(history["time_s"])).groupby([platforms, space.rows(history)])
        for _, sweep in every.median().groupby(level=0):
            times = sweep.droplevel(0).drop(-1, errors="ignore")
            if times.nunique(dropna=False) > 1:
                scores = np.full(len(space), np.nan)
                scores[times.index] = score(times.to_numpy())
                measured = ~np.isnan(scores)
                columns.append(scores if measured.all() else _completed(space, scores, measured))
                # An estimate counts for less than a measurement, the less so the fewer there are.
                weights.append(np.where(measured, 1, measured.mean()))
        if not columns and len(space) > 1:
            message = (
                "history is ignored: no platform in it has two candidates of unequal time. "
                "Are its parameters' values spelt as the candidates' are?"
            )
            warnings.warn(message, stacklevel=3)
    if not columns:
        return History(np.empty((len(space), 0)), np.zeros(len(space)))
    return History(np.column_stack(columns), np.average(columns, axis=0, weights=weights))


def times_by_row(space: SearchSpace, sweep: pd.DataFrame) -> pd.Series:
    """The median time of each candidate that one platform's sweep has."""
    return sweep["time_s"].groupby(space.rows(sweep)).median().drop(-1, errors="ignore")


def _check_columns(space: SearchSpace, history: pd.DataFrame) -> None:
    if any(parameter.name == "platform" for parameter in space.parameters):
        raise ValueError("With history, no parameter may be called 'platform'. Rename it.")
    if not history.columns.is_unique:
        raise ValueError("Two columns of history have the same name.")
    varied = [parameter.name for parameter in space.parameters if len(parameter.values) > 1]
    if missing := [name for name in (*varied, "platform", "time_s") if name not in history]:
        raise ValueError(f"history lacks these columns: {', '.join(map(str, missing))}.")


def _seconds(column: pd.Series) -> Floats:
    advice = "Give seconds above 0, or None where a configuration failed."
    try:
        times = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"history has a time_s that is no number ({error}). {advice}") from None
    if (times <= 0).any():
        raise ValueError(f"history has a time_s of {times[times <= 0][0]}. {advice}")
    return np.where(np.isinf(times), np.nan, times)


def _completed(space: SearchSpace, scores: Floats, measured: Flags) -> Floats:
    """With estimates for the candidates that a platform did not measure."""
    # Imported late: it takes a second, which complete sweeps need not spend.
    from sklearn.ensemble import ExtraTreesRegressor

    features = space.numeric_features()
    drawn = min(int(measured.sum()), _MOST_ROWS_A_TREE)
    trees = ExtraTreesRegressor(_TREES, bootstrap=True, max_samples=drawn, random_state=0)
    trees.fit(features[measured], scores[measured])
    completed = scores.copy()
    completed[~measured] = trees.predict(features[~measured])
    return completed
