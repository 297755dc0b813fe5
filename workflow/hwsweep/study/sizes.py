"""Working sets named by cache level and multiple, such as L2x4."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from hwsweep.errors import HwsweepError
from hwsweep.study.hardware import Hardware, format_bytes

LEVELS = ("L1", "L2", "L3", "MEM")
_NAME = re.compile(r"(L[123]|MEM)\s*[x×*]\s*(\d{1,6}(?:\.\d{0,6})?|\.\d{1,6})", re.IGNORECASE)
_SMALLEST_BYTES = 1024
_STEPS = [step * 2**power for power in range(12) for step in (1, 1.5)]


def canonical_size(name: str) -> str:
    """One spelling for each size, so that `l2x1.0` is not measured beside `L2x1`."""
    match = _NAME.fullmatch(name.strip())
    if not match or not Decimal(match[2]):
        raise ValueError(
            f"'{name}' is not a size. Write a level (L1, L2, L3 or MEM), x and a positive "
            "multiple, such as L1x0.5"
        )
    return f"{match[1].upper()}x{Decimal(match[2]).normalize():f}"


def is_cache_size(name: str) -> bool:
    """An imported size may be any text."""
    return bool(re.fullmatch(rf"({'|'.join(LEVELS)})x[\d.]+", name))


def size_level(name: str) -> str:
    return name.partition("x")[0]


def size_bytes(name: str, hardware: Hardware) -> int:
    level, _, multiple = name.partition("x")
    unit = _units(hardware)[level]
    if not unit:
        raise HwsweepError(
            f"Size {name} needs the size of a cache that this CPU does not report. "
            "Use sizes of another level, or declare the cache under `hardware:`."
        )
    count = round(unit * float(multiple))
    if count < _SMALLEST_BYTES:
        raise HwsweepError(f"Size {name} is only {count} bytes here. The least is 1 KiB.")
    return count


def _units(hardware: Hardware) -> dict[str, int]:
    return dict(
        zip(LEVELS, (hardware.l1, hardware.l2, hardware.l3, hardware.l3_total), strict=True)
    )


def ladder_faults(names: Sequence[str], hardware: Hardware) -> list[str]:
    """Sizes that nearly coincide on this hardware, and gaps above 2×."""
    ladder = sorted((size_bytes(name, hardware), name) for name in names)
    faults = []
    for (small, lower), (large, upper) in pairwise(ladder):
        if large < 1.05 * small:
            faults.append(f"{lower} and {upper} are duplicates ({format_bytes(small)})")
        elif large > 2 * small:
            faults.append(f"a gap of {large / small:.2g}× between {lower} and {upper}")
    return faults


def fitting_ladder(hardware: Hardware) -> list[str]:
    """Sizes from a quarter of L1 to 16 times all L3, with no duplicate and no gap above 2×."""
    multiples = {
        "L1": [0.25, 0.5, 0.75, *_STEPS],
        "L2": _STEPS,
        "L3": [0.75, *_STEPS],
        "MEM": [step for step in _STEPS if 1 < step <= 16],
    }
    units = {level: unit for level, unit in _units(hardware).items() if unit}
    starts = [unit * multiples[level][0] for level, unit in units.items()]
    # With no L3, stop well past all the cores' L2.
    last_end = float("inf") if hardware.l3 else 17 * hardware.cores * hardware.l2
    ladder = []
    for (level, unit), end in zip(units.items(), [*starts[1:], last_end], strict=False):
        ladder += [f"{level}x{step:g}" for step in multiples[level] if unit * step * 1.1 < end]
    return ladder


def doubling_ladder(hardware: Hardware) -> list[str]:
    """Sizes from half of L1 to twice the node's last caches, each up to twice the one before."""
    units = {level: unit for level, unit in _units(hardware).items() if unit and level != "MEM"}
    last = 2 * (hardware.l3_total or hardware.cores * hardware.l2)
    ladder = []
    for (level, unit), end in zip(units.items(), [*[*units.values()][1:], last], strict=False):
        multiples = [0.5] * (level == "L1") + [2**power for power in range(16)]
        ladder += [f"{level}x{each:g}" for each in multiples if unit * each * 1.05 < end]
    return [*ladder, "MEMx2" if hardware.l3_total else f"L2x{2 * hardware.cores}"]
