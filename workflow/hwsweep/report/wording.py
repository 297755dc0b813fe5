"""Numbers as the report writes them."""

from collections.abc import Callable

import pandas as pd

from hwsweep.study.hardware import format_bytes
from hwsweep.study.objectives import Objective

_NOTHING = "–"


def _number(value: float | None, pattern: str) -> str:
    return _NOTHING if pd.isna(value) else pattern.format(value)


def duration(seconds: float) -> str:
    if pd.isna(seconds):
        return _NOTHING
    units = (("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
    rounded = float(f"{seconds:.3g}")
    unit, size = next((each for each in units if rounded >= each[1]), units[-1])
    return f"{seconds / size:.3g} {unit}"


def amount(value: float, unit: str) -> str:
    """Of an objective or a metric."""
    if pd.isna(value) or unit == "s":
        return duration(value)
    if unit == "bytes":
        return format_bytes(value)
    number = f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{number} {unit}".strip()


def axis_title(objective: Objective) -> str:
    return f"{objective.title} ({objective.unit})" if objective.unit else objective.title


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


FILTERS: dict[str, Callable[..., str]] = {
    "amount": amount,
    "bytes": lambda count: format_bytes(count) if count else _NOTHING,
    "count": lambda value: _number(value, "{:,}"),
    "counted": counted,
    "duration": duration,
    "percent": lambda value: _number(value, "{:.1%}"),
    "score": lambda value: _number(value, "{:.3f}"),
    "times": lambda value: _number(value, "{:.2f}×"),
}
