"""The results that KTT 2 saves, as JSON or XML."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_pascal

from hwsweep.errors import suggestion
from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners.ktt_xml import load_as_json
from hwsweep.formats.tuners.trials import (
    Duration,
    TunerResult,
    checked,
    seconds_per_unit,
    table_of_trials,
)

NAME = "KTT results"

_STATUSES = {
    "Ok": "ok",
    "CompilationFailed": "compile_failed",
    "ComputationFailed": "run_failed",
    "DeviceLimitsExceeded": "run_failed",
    "ValidationFailed": "wrong_result",
}
_SENSORS = ("PowerUsage", "EnergyConsumption", "Temperature", "SMFrequency", "MemoryFrequency")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, defer_build=True)


class _Pair(_Part):
    name: str
    value: Any


class _Profile(_Part):
    remaining_profiling_runs: int = 0
    counters: list[_Pair] = []


class _Launch(_Part, extra="allow"):
    duration: Duration
    profiling_data: _Profile = _Profile.model_construct()


class _Result(_Part):
    kernel_name: str | None = None
    status: str
    configuration: list[_Pair]
    computation_results: list[_Launch] = []
    extra_duration: float = 0


class _Metadata(_Part):
    device: str | None = None
    time_unit: str | None = None


class _File(_Part):
    metadata: _Metadata = _Metadata.model_construct()
    results: list[Any]


def recognises(source: InputFile) -> bool:
    if _is_xml(source):
        return "<TuningData" in source.head
    keys = re.search(r'"(KttVersion|ComputationResults)"\s*:', source.head)
    return source.head.lstrip().startswith("{") and bool(keys)


def read(source: InputFile) -> Iterator[pa.Table]:
    file = checked(source, _File, load_as_json(source) if _is_xml(source) else source.json(), "it")
    unit = seconds_per_unit(source, file.metadata.time_unit)
    trials = (
        _trial(source, result, f"result {number}", file.metadata.device, unit)
        for number, result in enumerate(file.results, 1)
    )
    yield table_of_trials(source, trials)


def _is_xml(source: InputFile) -> bool:
    return source.head.lstrip().startswith("<")


def _trial(
    source: InputFile, data: object, place: str, device: str | None, unit: float
) -> TunerResult:
    result = checked(source, _Result, data, place)
    if result.status not in _STATUSES:
        advice = suggestion(result.status, _STATUSES)
        raise source.error(f"{place} has the unknown status '{result.status}'. {advice}")
    parameters = {pair.name: pair.value for pair in result.configuration}
    trial = TunerResult(result.kernel_name, device, "", parameters, status=_STATUSES[result.status])
    launches = result.computation_results
    if trial.status != "ok":
        trial.error = result.status
    elif any(launch.profiling_data.remaining_profiling_runs for launch in launches):
        source.note("the times of unfinished profiling passes are left out, as mostly overhead")
    elif launches:
        trial.times_s = [sum(launch.duration for launch in launches) * unit]
        # Percentages and ratios cannot be summed, so one launch has to stand for all.
        main = max(launches, key=lambda each: (bool(each.profiling_data.counters), each.duration))
        trial.counters = {pair.name: pair.value for pair in main.profiling_data.counters}
        trial.others = {k: v for k, v in (main.model_extra or {}).items() if k in _SENSORS}
        if len(launches) > 1:
            source.note("several launches give their summed time and the longest one's counters")
        if result.extra_duration:
            source.note("times are the kernels' own, without the launcher's ExtraDuration")
        source.note("overheads and compile statistics are left out")
    return trial
