"""Units of time, and time limits as SLURM writes them."""

import math
import re

_SECONDS = {
    r"ns|nsecs?|n(ano)?seconds?|nanos": 1e-9,
    r"[uµμ](s|secs?|seconds?)|microseconds?|micros": 1e-6,
    # T4 files spell it with one l.
    r"ms|msecs?|mseconds?|mill?iseconds?|millis": 1e-3,
    r"s|secs?|seconds?|seg|segundos|sek|sekunden|second[ei]s?": 1.0,
    r"min|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
}


def seconds_per(unit: str) -> float | None:
    """None if it is no unit of time."""
    text = unit.strip().lower()
    return next((size for names, size in _SECONDS.items() if re.fullmatch(names, text)), None)


def slurm_minutes(text: str) -> int | None:
    """Rounded up, from M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. None for anything else."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text.strip())
    if not match:
        return None
    fields = [int(each) for each in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    seconds = sum(value * unit for value, unit in zip(fields, units, strict=False))
    return math.ceil((86400 * int(match[1] or 0) + seconds) / 60)


def as_minutes(value: object) -> int:
    """Also from a number with a unit, such as 90min or 1.5h."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(m|min|minutes?|h|hours?|d|days?)", str(value).lower())
    unit = {"m": 1, "h": 60, "d": 1440}
    minutes = math.ceil(float(match[1]) * unit[match[2][0]]) if match else slurm_minutes(str(value))
    if not minutes or minutes > 365 * 1440:
        raise ValueError(
            f"'{value}' is not a time limit between a minute and a year. "
            "Write one such as 30min, 4h, 2d or 04:00:00"
        )
    return minutes
