"""The settings that the preloaded library gives to regions, as c/steering.c reads them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# As the OpenMP standard numbers them.
_BINDINGS, _SCHEDULES = {"close": 3, "spread": 4}, {"static": 1, "dynamic": 2, "guided": 3}


class Place(NamedTuple):
    """Tells a region from all others, wherever its program is copied to."""

    module: str
    module_bytes: int
    offset: int


class Steering(NamedTuple):
    """What to set for a region. 0 and None leave a setting alone."""

    threads: int = 0
    affinity: str | None = None
    schedule: str | None = None
    chunk: int = 0


# Settings that hold at one time. A region that it does not name is left alone.
Arm = Mapping[Place, Steering]


def as_variable(arms: Sequence[Arm]) -> str:
    return "".join(
        f"{place.offset} {place.module_bytes} {len(arms)} {place.module}/"
        f"{' '.join(_numbers(arm.get(place, Steering())) for arm in arms)}/"
        for place in dict.fromkeys(place for arm in arms for place in arm)
    )


def _numbers(to: Steering) -> str:
    binding, schedule = _BINDINGS.get(to.affinity or "", 0), _SCHEDULES.get(to.schedule or "", 0)
    return f"{to.threads} {binding} {schedule} {to.chunk}"
