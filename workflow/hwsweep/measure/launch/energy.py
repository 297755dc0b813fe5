"""Which of Linux's powercap zones add up to a node's energy."""

import re
from pathlib import Path

from hwsweep.measure.topology import read_value

POWERCAP = Path("/sys/class/powercap")


def _zones() -> list[Path]:
    """Packages and memory. Cores and graphics lie within a package, psys holds everything, and
    intel-rapl-mmio repeats a package. AMD's zones go by Intel's name too."""
    zones = sorted(POWERCAP.glob("intel-rapl:*"))
    return [zone for zone in zones if re.fullmatch(r"package-.+|dram", read_value(zone / "name"))]


def energy_zones() -> list[Path]:
    """Empty unless all can be read, since a part would pass for the whole."""
    zones, files = _zones(), ("energy_uj", "max_energy_range_uj")
    readable = all(read_value(zone / name).isdigit() for zone in zones for name in files)
    return zones if readable else []


def readable_energy() -> bool:
    return bool(energy_zones())


def describe_energy() -> str:
    if zones := energy_zones():
        return f"from powercap ({', '.join(read_value(zone / 'name') for zone in zones)})"
    if _zones():
        return f"not measured: this user may not read {POWERCAP}/intel-rapl:*/energy_uj"
    return "not measured: this machine has no powercap zones"
