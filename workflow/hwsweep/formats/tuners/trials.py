"""What the autotuners' formats share: from one tried configuration to its executions."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Annotated, Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from hwsweep.formats.records import Execution, Value, table_of
from hwsweep.formats.source import InputFile
from hwsweep.store.schema import COUNTER, METRIC
from hwsweep.study.durations import seconds_per
from hwsweep.study.objectives import ENERGY

Duration = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Model = TypeVar("Model", bound=BaseModel)

# In joules: hwsweep's own, and Kernel Tuner's observers of a PowerSensor and of NVML.
_ENERGY_METERS = (ENERGY, "ps_energy", "nvml_energy")
# CUPTI's names are unit__counter.rollup since Volta, and these families of metrics before it.
_SINCE_VOLTA = re.compile(r"[a-z][a-z0-9]*__\w+(\.\w+)+")
_BEFORE_VOLTA = re.compile(
    r"""[a-z]\w*_(utilization|efficiency|throughput|transactions(_per_request)?|hit_rate|overhead)
    | inst_(fp_\d+|integer|control|misc|per_warp|issued|executed\w*|compute_ld_st|bit_convert)
    | inst_inter_thread_communication | flop_count_[hsd]p\w* | stall_[a-z_]+
    | (dram|sysmem|l2)_\w*(read|write|load|store|atomic|reduction)\w*_bytes
    | (global|local|surface|texture)_[a-z]+_requests
    | (cf|ldst)_(issued|executed) | (issued_)?ipc | issue_slots
    | achieved_occupancy | eligible_warps_per_cycle | unique_warps_launched""",
    re.VERBOSE,
)


@dataclass(slots=True)
class TunerResult(Execution):
    """Of one configuration. Its parameters and counters are as the file gives them."""

    times_s: Sequence[float] = ()
    # Measurements that are not known to be counters, such as GFLOP/s or a temperature.
    others: Mapping[str, Any] = field(default_factory=dict)


def is_nvidia_counter(name: str, since_volta: bool = False) -> bool:
    """The older names cannot be told from a user's own metric, such as `energy_efficiency`."""
    # KTT 1 appends a number to tell the kernels of a composition apart.
    name = name.partition(" ")[0]
    return bool(_SINCE_VOLTA.fullmatch(name) or (not since_volta and _BEFORE_VOLTA.fullmatch(name)))


def checked(source: InputFile, model: type[Model], data: object, place: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        path = "/".join(str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
        problem = (
            "is missing" if first["type"] == "missing" else f"cannot be {first['input']!r:.60}"
        )
        raise source.error(
            f"in {place}, {path or 'the content'} {problem}. Mend it, or write the file again."
        ) from None


def seconds_per_unit(source: InputFile, stated: str | None) -> float:
    seconds, chosen = seconds_per(stated or ""), seconds_per(source.options.time_unit or "")
    if seconds and chosen and seconds != chosen:
        source.note(f"times are in {stated}, as the file states; --time-unit does not apply")
    if known := seconds or chosen:
        source.time_units.add(str(stated if seconds else source.options.time_unit))
        return known
    cause = f"'{stated}' is not a unit of time" if stated else "it does not state its unit of time"
    raise source.error(f"{cause}. Give --time-unit s, ms, us or ns.")


def size_name(problem_size: object) -> str:
    sides = problem_size if isinstance(problem_size, list) else [problem_size]
    return "x".join(str(_parameter(side)) for side in sides if side is not None)


def table_of_trials(source: InputFile, trials: Iterable[TunerResult]) -> pa.Table:
    named = source.options.columns
    # `named_roles` tells the metrics from the counters.
    ignored, wanted = named.ignore, (*named.counter, *named.metric, *named.energy)
    meters = [] if named.energy else [n for n in _ENERGY_METERS if n not in (*ignored, *wanted)]
    executions, runs, left_out, meter = [], [], set[str](), None
    for trial in trials:
        parameters = {k: _parameter(v) for k, v in trial.parameters.items() if k not in ignored}
        had = (trial.parameters, trial.counters, trial.others)
        source.taken.update(("ignore", k) for k in ignored if any(k in each for each in had))
        times: Sequence[float | None] = [None]
        counters: dict[str, float | None] = {}
        if trial.status == "ok":
            times = trial.times_s or times
            if not trial.times_s:
                source.note("some configurations that ran have no time")
            meter = meter or next((name for name in meters if name in trial.others), None)
            kept = {k: trial.others[k] for k in (*wanted, meter) if k and k in trial.others}
            found = {**trial.counters, **kept}
            counters = {k: _count(source, k, v) for k, v in found.items() if k not in ignored}
            left_out |= trial.others.keys()
        counted = (name for name, value in counters.items() if value is not None)
        trial.counter_source = "cupti" if any(map(is_nvidia_counter, counted)) else None
        trial.region, trial.platform = trial.region or None, trial.platform or None
        trial.parameters, trial.counters = parameters, counters
        executions.append(trial)
        runs.append(times)
    if names := ", ".join(sorted(left_out - {*ignored, *wanted, meter})):
        source.note(f"left out, as not counters: {names}; --column metric=NAME keeps one")
    if meter:
        source.note(f"energy: '{meter}'")
    try:
        table = _a_row_per_run(table_of(executions), runs)
        return table.rename_columns({COUNTER + meter: METRIC + ENERGY}) if meter else table
    except UnicodeError:
        raise source.error("a name or value has a \\u escape that is no character.") from None


def _a_row_per_run(trials: pa.Table, runs: list[Sequence[float | None]]) -> pa.Table:
    trial = np.repeat(np.arange(len(runs)), [len(times) for times in runs])
    # Counters were measured once, and copies would pass for repetitions that agree.
    first_only = pa.array(trial, mask=np.diff(trial, prepend=-1) == 0)
    columns = {
        name: trials[name].take(
            first_only if name.startswith((COUNTER, "counter_source")) else trial
        )
        for name in trials.column_names
    }
    return pa.table(columns | {"time_s": pa.array(chain.from_iterable(runs), pa.float64())})


def _parameter(value: object) -> Value:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return int(value) if isinstance(value, bool) else value
    return json.dumps(value)


def _count(source: InputFile, name: str, value: Any) -> float | None:
    try:
        number = math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        raise source.error(
            f"the counter '{name}' is {value!r:.60}, which is not a number. "
            f"Mend it, or give --column ignore={name}."
        ) from None
    return number if math.isfinite(number) else None
