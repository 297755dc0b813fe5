"""Why an NVIDIA profiler measured nothing, from what it printed instead."""

import re
from collections.abc import Mapping

from hwsweep.formats.profilers.printout import printed_lines
from hwsweep.formats.source import InputFile

NO_PERMISSION = (
    "The user may not read the GPU's counters (ERR_NVGPUCTRPERM). Ask an administrator to load "
    "the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or for a partition that allows "
    "profiling; a container needs --cap-add=SYS_ADMIN."
)


def first_line(source: InputFile, pattern: str) -> tuple[int, str] | None:
    search = re.compile(pattern).search
    return next(
        ((n, text.strip()[:200]) for n, text in printed_lines(source) if search(text)), None
    )


def explained(source: InputFile, failure: str, fixes: Mapping[str, str]) -> Exception | None:
    """`fixes` are by pattern. The first of those that the log holds is the cause."""
    for pattern, fix in fixes.items():
        if found := first_line(source, pattern):
            line, said = found
            return source.error(f"{failure}, but '{said}'. {fix}", line)
    return None
