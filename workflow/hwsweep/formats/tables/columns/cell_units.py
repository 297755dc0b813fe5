"""Cells that hold a number with its unit: 12.5 ms, 85%, 1.2M, 0m1.25s or 1:02:03."""

import re
from fractions import Fraction
from functools import lru_cache

from hwsweep.formats.metrics import joules_per
from hwsweep.formats.numbers import is_number
from hwsweep.formats.units import base_factor
from hwsweep.study.durations import seconds_per

_WITH_UNIT = re.compile(r"(.{0,40}\d)\s?([^\W\d_][^\W\d_]{0,11}(?:/[a-z]{1,6})?|[%×])")
_OTHER_UNIT = re.compile(r"[%x×W]|(?i:[kmgtp]?i?(b|bytes?|hz|flops?|ops?)(/s(ec)?)?)")
_MULTIPLES = {"k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9}
# As SLURM and GNU time write durations, and as shells do.
_CLOCKS = (
    re.compile(r"(?:(?:(\d{1,4})(?:-| days?,? ))?(\d{1,6}):)?(\d{1,6}):([0-5]\d(?:[.,]\d{1,12})?)"),
    re.compile(r"()(?:(\d{1,6})h ?)?(\d{1,6})m(?:in)? ?(\d{1,2}(?:[.,]\d{1,12})?) ?s"),
)


def split(cell: str) -> tuple[str, str]:
    """Its number and its unit. Any other cell is returned whole, with no unit."""
    found = _WITH_UNIT.fullmatch(cell)
    return (
        (found[1], found[2]) if found and is_unit(found[2]) and is_number(found[1]) else (cell, "")
    )


@lru_cache(maxsize=256)
def is_unit(text: str) -> bool:
    return any(scale_of(text, role) for role in ("time", "energy", "metric"))


def scale_of(unit: str, role: str) -> Fraction | None:
    """To seconds, joules or base units. None where the role cannot have that unit."""
    if role in ("time", "energy"):
        size = seconds_per(unit) if role == "time" else joules_per(unit)
        return Fraction(str(size)) if size else None
    if unit in _MULTIPLES:
        return Fraction(_MULTIPLES[unit])
    if _OTHER_UNIT.fullmatch(unit):
        return base_factor(unit)
    return scale_of(unit, "time") or scale_of(unit, "energy")


def clock_seconds(cell: str) -> float | None:
    if not (found := _CLOCKS[0].fullmatch(cell) or _CLOCKS[1].fullmatch(cell)):
        return None
    days, hours, minutes, seconds = (Fraction((n or "0").replace(",", ".")) for n in found.groups())
    return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)


def is_quantity(cell: str) -> bool:
    return is_number(cell) or bool(split(cell)[1]) or clock_seconds(cell) is not None
