"""The schedule that a region's schedule(runtime) loops run under."""

import re

from hwsweep.advice.document import Region

_VARIABLE = re.compile(r"(?:(?:non)?monotonic:)?(static|dynamic|guided|auto)(?:,(\d+))?")


def runtime_schedule(region: Region, variable: str | None) -> str | None:
    """Given OMP_SCHEDULE. None if it has no such loop, or its program may set another."""
    has = region.has or ()
    if "runtime" not in has or "omp_set_schedule" in has:
        return None
    # Both runtimes pass over a value that they cannot read.
    if not (given := _VARIABLE.fullmatch("".join((variable or "").lower().split()))):
        return "static" if "libomp" in has else "dynamic,1"
    kind, chunk = given[1], int(given[2] or 0) or int(given[1] == "dynamic")
    return f"{kind},{chunk}" if chunk else kind
