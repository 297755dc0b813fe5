"""What counters' names say about their meaning."""

import re
from collections.abc import Collection

from hwsweep.store.schema import CYCLES

INSTRUCTIONS = ("PAPI_TOT_INS", "Ir")
TIME = "time"

# Each counter of misses, with the counters that it cannot exceed.
ACCESSES: dict[str, tuple[str, ...]] = {
    **{
        f"PAPI_L{level}_{kind}CM": (f"PAPI_L{level}_{kind}CA",)
        for level in (1, 2, 3)
        for kind in "DIT"
    },
    "PAPI_BR_MSP": ("PAPI_BR_INS", "PAPI_BR_CN"),
    "I1mr": ("Ir",),
    "D1mr": ("Dr",),
    "D1mw": ("Dw",),
    "ILmr": ("I1mr",),
    "DLmr": ("D1mr",),
    "DLmw": ("D1mw",),
    "Bcm": ("Bc",),
    "Bim": ("Bi",),
}


def is_percentage(name: str) -> bool:
    return bool(re.search(r"%|(^|[._])(pct|percent)([._]|$)", name, re.IGNORECASE))


def is_rate(name: str) -> bool:
    return is_percentage(name) or bool(re.search(r"(^|[._])(per_|ratio$|rate$)", name))


def instructions_among(names: Collection[str]) -> str | None:
    return next((name for name in INSTRUCTIONS if name in names), None)


def reference_among(names: Collection[str]) -> str:
    """What the counts of one execution are divided by."""
    return CYCLES if CYCLES in names else instructions_among(names) or TIME
