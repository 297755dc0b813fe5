"""A generated program with any number of OpenMP regions, as a study."""

import subprocess
from pathlib import Path

from testbed.studies import StudyFolder

# The regions wait by the clock, so that both programs take as long on any machine.
_SOURCE = """#include <omp.h>
static void wait_for(double seconds) {{
    for (double end = omp_get_wtime() + seconds; omp_get_wtime() < end;) {{}}
}}
{functions}
int main(void) {{ {calls} }}
"""
_FUNCTION = """__attribute__((noinline)) void phase{number}(void) {{
#pragma omp parallel
    wait_for({seconds} / omp_get_num_threads());
}}"""


def program_study(root: Path, regions: int, seconds: float, **keys: object) -> StudyFolder:
    """On one thread the program takes so many seconds, and a later region more than an earlier."""
    shares = {number: 2 * number / regions / (regions + 1) for number in range(1, regions + 1)}
    functions = (_FUNCTION.format(number=n, seconds=seconds * s) for n, s in shares.items())
    calls = " ".join(f"phase{number}();" for number in shares)
    source = _SOURCE.format(functions="\n".join(functions), calls=calls)
    defaults = {"regions": [], "programs": {"app": "./app"}, "threads": [1, 2], "rounds": 5}
    study = StudyFolder(root).set(**defaults | {"repetitions": 5} | keys)
    command = ["gcc", "-O1", "-g", "-fopenmp", "-x", "c", "-", "-o", root / "app"]
    subprocess.run(command, input=source.encode(), check=True)
    return study
