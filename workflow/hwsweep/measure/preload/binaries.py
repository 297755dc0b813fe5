"""What a program's file says about it, as binutils reads it."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.measure.preload.outlined import Outlined
from hwsweep.measure.processes import output_of

_RUNTIMES = {"libgomp", "libomp", "libomp5", "libiomp5"}
_OTHER_RUNTIMES = {"libnvomp": "NVIDIA's", "libcraymp": "Cray's"}
_NEEDS = (
    "hwsweep can watch only GCC's, LLVM's and Intel's OpenMP runtimes, linked dynamically: build "
    "it with one of their compilers"
)
_STILL_TUNED = "`hwsweep tune` still searches its environment variables."


class Origin(NamedTuple):
    # As the compiler named the region, such as main._omp_fn.0.
    symbol: str | None
    function: str | None
    file: str | None
    line: int | None


def find_program(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    if Path(name).is_file():
        fix = (
            f"Write ./{name}." if os.access(name, os.X_OK) else "Make it executable with chmod +x."
        )
        raise HwsweepError(f"Cannot run {name}. {fix}")
    raise HwsweepError(f"There is no program {name}.")


def why_unwatchable(program: Path) -> str | None:
    """None also for a script or a launcher, since it may start a program that can be watched."""
    options = ["--wide", "--program-headers", "--dynamic"]
    headers = output_of("readelf", *options, str(program.absolute()))
    needed = re.findall(r"\(NEEDED\).*\[([^.\]-]+)", headers)
    if "Program Headers" not in headers or _RUNTIMES.intersection(needed):
        return None
    for library, whose in _OTHER_RUNTIMES.items():
        if library in needed:
            return f"{program} uses {whose} OpenMP runtime ({library}). {_NEEDS}. {_STILL_TUNED}"
    with program.open("rb") as file:
        # Every OpenMP runtime holds the names of its variables.
        pieces = iter(lambda: file.read(1 << 24), b"")
        holds_runtime = any(b"OMP_WAIT_POLICY\0" in piece for piece in pieces)
    if holds_runtime:
        what = "has its OpenMP runtime linked in statically" if needed else "is a static binary"
        return f"{program} {what}. {_NEEDS}, without -static. {_STILL_TUNED}"
    return None


def require_watchable(name: str) -> None:
    if reason := why_unwatchable(find_program(name)):
        raise HwsweepError(reason)


def why_no_regions(command: Sequence[str]) -> str:
    """For a run in which none was seen."""
    for word in command:
        path = Path(shutil.which(word) or "")
        if path.is_file() and (reason := why_unwatchable(path)):
            return reason
    return (
        f"{command[0]} ran no parallel region that could be seen. {_NEEDS}. A static binary, "
        "another runtime, or a launcher that drops LD_PRELOAD hides its regions. "
        f"{_STILL_TUNED}"
    )


def traits(module: Path) -> set[str]:
    """What it does that makes steering its regions unsafe, or overrides the environment."""
    listing = output_of("readelf", "--wide", "--program-headers", "--dyn-syms", str(module))
    patterns = {
        "threadprivate": r"(?m)^ +TLS +0x| TLS +GLOBAL | UND __kmpc_threadprivate",
        # Intel's omp.h renames these to ompc_.
        "omp_set_num_threads": r" UND ompc?_set_num_threads",
        "omp_set_schedule": r" UND ompc?_set_schedule",
    }
    return {name for name, pattern in patterns.items() if re.search(pattern, listing)}


def origins(module: Path, offsets: Sequence[int]) -> list[Origin]:
    options = ["--addresses", "--functions", "--inlines", "--demangle", "-e", str(module)]
    listing = output_of("addr2line", *options, *map(hex, offsets))
    answers = re.split(r"(?m)^0x[0-9a-f]+\n", listing)[1:]
    if len(answers) != len(offsets):
        return [Origin(None, None, None, None)] * len(offsets)
    outlined, found = Outlined(module), []
    for offset, answer in zip(offsets, answers, strict=True):
        lines = answer.split("\n")[:-1]
        # Functions that were inlined into a region come before it, but the place of a serialized
        # call lies in the innermost.
        symbol, place = lines[:2] if outlined.is_inside_function(offset) else lines[-2:]
        found.append(_origin(symbol, place, offset, outlined))
    return found


def _origin(symbol: str, place: str, offset: int, outlined: Outlined) -> Origin:
    where = re.match(r"(.+):([1-9]\d*)", place)
    file, line = (where[1], int(where[2])) if where else (None, None)
    if "._omp_fn." in symbol:
        return Origin(
            symbol, _as_written(re.sub(r"( \[clone )?\._omp_fn\..*", "", symbol)), file, line
        )
    # In a stripped file, addr2line names whichever exported function lies before the region.
    function = None
    if file and line:
        function, line = outlined.directive(file, line)
    function = function or outlined.enclosing_function(offset)
    return Origin(outlined.symbol(offset), function and _as_written(function), file, line)


def _as_written(function: str) -> str:
    if module_procedure := re.fullmatch(r"__(\w+)_MOD_(\w+)", function):
        return "::".join(module_procedure.groups())
    return "main program" if function in ("MAIN__", "_QQmain") else function
