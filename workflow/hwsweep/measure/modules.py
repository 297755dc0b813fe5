"""Loading environment modules, with Lmod or Environment Modules."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from hwsweep.errors import HwsweepError
from hwsweep.measure.processes import environment_replaced

# `module` is a shell function, which a batch job does not always inherit. A login shell would
# define it too, but would also reset PATH.
_LOAD = """
for setup in "$MODULESHOME/init/bash" /etc/profile.d/{modules,lmod,z00_lmod}.sh \
        /usr/share/{modules,Modules,lmod/lmod}/init/bash; do
    type module >/dev/null 2>&1 || { [ -r "$setup" ] && . "$setup" >&2; }
done
type module >/dev/null 2>&1 || { echo "this node has no module command" >&2; exit 1; }
module load "$@" >&2 && env -0
"""


def modules_loaded(names: Sequence[str]) -> AbstractContextManager[None]:
    """For the programs that are started meanwhile. Python itself is running by now, so a
    module's PYTHONPATH or libraries cannot break it."""
    return environment_replaced(_environment_with(names)) if names else nullcontext()


def _environment_with(names: Sequence[str]) -> dict[str, str]:
    done = subprocess.run(["bash", "-c", _LOAD, "bash", *names], capture_output=True, check=False)
    said = " ".join(done.stderr.decode(errors="replace").split())
    # Environment Modules 3 exits with 0 whatever happened.
    if done.returncode or "ERROR:" in said:
        raise HwsweepError(
            f"`module load {' '.join(names)}` failed: {said[:400].rstrip('.')}. Correct `modules:`."
        )
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
    return {name: value for name, _, value in pairs}
