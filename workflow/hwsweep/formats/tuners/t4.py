"""T4, the results format that autotuners share."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from hwsweep.errors import suggestion
from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners.kernel_tuner import failure_among
from hwsweep.formats.tuners.trials import (
    Duration,
    TunerResult,
    checked,
    is_nvidia_counter,
    seconds_per_unit,
    size_name,
    table_of_trials,
)
from hwsweep.store.schema import COUNTER, METRIC, PARAM

NAME = "T4"

_INVALIDITIES = {
    "ok": "correct",
    "compile_failed": "compile",
    "run_failed": "runtime",
    "wrong_result": "correctness",
    "timeout": "timeout",
}
# A configuration that breaks a constraint was never built.
_STATUSES = {word: status for status, word in _INVALIDITIES.items()} | {
    "constraints": "compile_failed"
}
# What KTT's converter calls the time. All its other measurements are counters.
_KTT_TIME = "TotalDuration"


class _Measurement(BaseModel, defer_build=True):
    name: str
    value: Any = None
    unit: str | None = None
    # KTT's own writer gives a type to counters, and none to sensors.
    type: str | None = None


class _Result(BaseModel, defer_build=True):
    configuration: dict[str, Any]
    times: dict[str, Any] = {}
    invalidity: str
    correctness: float = 1
    measurements: list[_Measurement] = []
    error: Any = None


class _Times(BaseModel, defer_build=True):
    time: Duration | None
    runtimes: list[Duration]


class _Metadata(BaseModel, defer_build=True):
    timeunit: str | None = None
    device: str | None = None
    kernel_name: str | None = None
    problem_size: Any = None


class _File(BaseModel, defer_build=True):
    metadata: _Metadata = _Metadata.model_construct()
    results: list[Any]


def recognises(source: InputFile) -> bool:
    keys = (r'"results"\s*:\s*\[', r'"(invalidity|runtimes|schema_version)"\s*:')
    return source.head.lstrip().startswith("{") and all(re.search(k, source.head) for k in keys)


def read(source: InputFile) -> Iterator[pa.Table]:
    file = checked(source, _File, source.json(), "it")
    trials = (
        _trial(source, file.metadata, result, f"result {number}")
        for number, result in enumerate(file.results, 1)
    )
    yield table_of_trials(source, trials)


def _trial(source: InputFile, about: _Metadata, data: Any, place: str) -> TunerResult:
    result = checked(source, _Result, data, place)
    if result.invalidity not in _STATUSES:
        advice = suggestion(result.invalidity, _STATUSES)
        raise source.error(f"{place} has the unknown invalidity '{result.invalidity}'. {advice}")
    size = size_name(about.problem_size)
    trial = TunerResult(about.kernel_name, about.device, size, result.configuration)
    measured = {each.name: each for each in result.measurements}
    if failure := failure_among(each.value for each in measured.values()):
        trial.status, trial.error = failure
    elif result.invalidity != "correct" or not result.correctness:
        invalidity = "correctness" if result.invalidity == "correct" else result.invalidity
        trial.status = _STATUSES[invalidity]
        trial.error = str(result.error or f"invalidity: {invalidity}")
    else:
        from_ktt = _KTT_TIME in measured
        stated = measured.pop(_KTT_TIME if from_ktt else "time", None) or _Measurement(name="time")
        given = {"time": stated.value, "runtimes": result.times.get("runtimes") or []}
        times = checked(source, _Times, given, place)
        trial.times_s = _seconds(source, times, stated.unit, about.timeunit, place)
        trial.counters = {
            name: each.value
            for name, each in measured.items()
            if from_ktt or each.type or is_nvidia_counter(name, since_volta=True)
        }
        trial.others = {name: measured[name].value for name in measured.keys() - trial.counters}
    return trial


def _seconds(
    source: InputFile, times: _Times, own_unit: str | None, file_unit: str | None, place: str
) -> list[float]:
    """Run times have the file's unit and the stated time its own. One unit serves for both."""
    if times.time is None and not times.runtimes:
        return []
    own = seconds_per_unit(source, own_unit or file_unit)
    unit = seconds_per_unit(source, file_unit or own_unit)
    runs = [time * unit for time in times.runtimes]
    if times.time is None:
        return runs
    if runs and own != unit and not min(runs) / 2 <= times.time * own <= max(runs) * 2:
        raise source.error(
            f"in {place}, the time in {own_unit} does not fit the run times in {file_unit}. "
            "Correct metadata.timeunit or the measurement's unit."
        )
    return runs or [times.time * own]


def write_t4(executions: pa.Table, path: Path) -> None:
    """One platform, region and size. Counters and metrics are means over their executions."""
    names = [name for name in executions.column_names if name.startswith(PARAM)]
    columns = executions.to_pydict()
    alike: dict[object, list[int]] = {}
    for at, status in enumerate(columns["status"]):
        # A result cannot say how often it failed, so each failure is one.
        key = tuple(columns[name][at] for name in names) if status == "ok" else at
        alike.setdefault(key, []).append(at)
    # In seconds, the times read back to the last bit.
    metadata = {"timeunit": "seconds", "autotuner": "hwsweep"}
    keys = {"device": "platform", "kernel_name": "region", "problem_size": "size"}
    metadata |= {key: first for key, name in keys.items() for first in columns[name][:1] if first}
    results = [_result(columns, rows, names) for rows in alike.values()]
    document = {"schema_version": "1.0.0", "metadata": metadata, "results": results}
    with path.open("w", encoding="utf-8") as file:
        json.dump(document, file, indent=1)


def _result(
    columns: dict[str, list[Any]], rows: list[int], parameters: list[str]
) -> dict[str, Any]:
    def known(name: str) -> list[float]:
        values = (columns[name][at] for at in rows)
        return [value for value in values if value is not None and math.isfinite(value)]

    first, times = {name: values[rows[0]] for name, values in columns.items()}, known("time_s")
    measurements = [{"name": "time", "value": fmean(times), "unit": "s"}] if times else []
    measurements += [
        {"name": name.removeprefix(COUNTER), "value": fmean(values), "unit": "", "type": "Double"}
        for name in first
        if name.startswith(COUNTER) and (values := known(name))
    ]
    measurements += [
        {"name": name.removeprefix(METRIC), "value": fmean(values), "unit": ""}
        for name in first
        if name.startswith(METRIC) and name != METRIC + "time" and (values := known(name))
    ]
    return {
        "configuration": {name.removeprefix(PARAM): first[name] for name in parameters},
        "times": {"runtimes": times},
        "invalidity": _INVALIDITIES[first["status"]],
        "correctness": int(first["status"] == "ok"),
        "objectives": ["time"],
        "measurements": measurements,
    } | ({"error": first["error"]} if first.get("error") else {})
