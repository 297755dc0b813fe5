"""Scaled units, such as Kbyte, usecond and GB/s."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from hwsweep.formats.source import InputFile
from hwsweep.study.durations import seconds_per

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_COUNTED = (
    "b|byte|hz|cycle|inst|instruction|sector|request|wavefront|warp|thread|block|register|"
    "op|flop|joule|watt|pass|pixel|texel|tpc|gpc|transaction"
)
# A small m is milli, not mega.
_SCALED = re.compile(rf"(?P<prefix>[kKMGTP]?)(?P<binary>i?)(?i:(?:{_COUNTED})(?:e?s)?)")
_MAY_BE_SCALED = re.compile(r"[kKMGTPEmuµμnp]")


def in_base_units(
    source: InputFile, name: str, value: float | None, unit: str, kilo: int = 1000
) -> tuple[str, float | None]:
    """A counter's name and value. An unknown unit goes into the name, so that scales never mix."""
    factor = base_factor(unit, kilo)
    if factor is None:
        name, factor = f"{name} [{unit}]", Fraction(1)
        source.note(f"the unit '{unit}' is unknown, so '{name}' stays as it was printed")
    return name, _times(value, factor)


def in_seconds(source: InputFile, value: float | None, unit: str, line: int) -> float | None:
    if value is None:
        return None
    if not (unit := unit or source.options.time_unit or ""):
        raise source.error("the duration has no unit. Give --time-unit s, ms, us or ns.", line)
    if (factor := _seconds(unit)) is None:
        raise source.error(f"'{unit[:60]}' is not a unit of time. Write s, ms, us or ns.", line)
    source.time_units.add(unit)
    return _times(value, factor)


def _times(value: float | None, factor: Fraction) -> float | None:
    if value is None or factor == 1:
        return value
    # In decimal, so that 1.94 ms is 0.00194 and not 0.0019399999999999999.
    return float(Decimal(repr(value)) * factor.numerator / factor.denominator)


@lru_cache(maxsize=256)
def _seconds(unit: str) -> Fraction | None:
    seconds = seconds_per(unit)
    return None if seconds is None else Fraction(str(seconds))


@lru_cache(maxsize=256)
def base_factor(unit: str, kilo: int = 1000) -> Fraction | None:
    above, slash, below = (part.strip() for part in unit.partition("/"))
    if slash:
        top, bottom = base_factor(above, kilo), None if "/" in below else base_factor(below, kilo)
        return top / bottom if top and bottom else None
    if match := _SCALED.fullmatch(above):
        return Fraction(1024 if match["binary"] else kilo) ** _POWERS[match["prefix"].lower()]
    return _seconds(above) or (None if _MAY_BE_SCALED.match(above) else Fraction(1))
