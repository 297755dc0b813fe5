"""Which word of a command is the user's program, and which only start it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

_MPI_LAUNCHERS = {"srun", "mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun"}
_WRAPPERS = {
    "env",
    "time",
    "nice",
    "timeout",
    "stdbuf",
    "taskset",
    "numactl",
    "sh",
    "bash",
    "python",
}


def _name(word: str) -> str:
    """Without a version or flavour, as in python3.11 and mpirun.mpich."""
    return re.sub(r"\d*(\..*)?$", "", Path(word).name)


def mpi_launchers(command: Sequence[str]) -> set[str]:
    return _MPI_LAUNCHERS & set(map(_name, command))


def own_word(command: Sequence[str]) -> str:
    """The first program or script that is no wrapper."""
    own = [
        word
        for word in command
        if _name(word) not in _MPI_LAUNCHERS | _WRAPPERS
        and (shutil.which(word) or word.endswith((".py", ".sh")))
    ]
    if command[0] not in own:
        # A bare word may be an option's value, as in `srun -p test`.
        own.sort(key=lambda word: "/" not in word and "." not in word)
    return own[0] if own else command[0]
