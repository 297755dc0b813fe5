"""Where the program runs: this node, and perhaps as one rank of many."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hwsweep.errors import HwsweepError, StorageError, and_more
from hwsweep.files import check_writable
from hwsweep.study.hardware import Hardware

# The rank, the number of ranks, and of those on this node: Open MPI, MPICH and its kin, srun.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS_PER_NODE"),
)


class Rank(NamedTuple):
    number: int
    on_this_node: int


def own_rank() -> Rank | None:
    """If a launcher started several of us."""
    for names in _LAUNCHERS:
        rank, size, local = (os.environ.get(name, "") for name in names)
        if rank.isdigit() and size.isdigit() and int(size) > 1:
            return Rank(int(rank), int(local) if local.isdigit() else 1)
    return None


def cpu_name(hardware: Hardware) -> str:
    """Without its cores, since a job or a rank may be given only some."""
    return f"{hardware.model}, {str(hardware).partition('socket(s), ')[2]}"


def require_same_cpu(what: str, then: str | None, here: Hardware, any_cpu: bool) -> list[str]:
    """Returns a note, if the user chose to go on."""
    if then == cpu_name(here):
        return []
    difference = f"{what} is from {then or 'an unknown CPU'}, and this is {cpu_name(here)}."
    if not any_cpu:
        raise HwsweepError(f"{difference} Sweep this machine, or go on with --any-cpu.")
    return [difference]


def cache_folder() -> Path:
    """In the home folder, which a cluster's nodes share, since ranks load and write files there."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()) / "hwsweep"
    try:
        check_writable(home)
    except StorageError:
        return Path(tempfile.mkdtemp(prefix="hwsweep-"))
    return home


def some_files(paths: Sequence[Path]) -> str:
    here = Path.cwd()
    names = [str(p.relative_to(here) if p.is_relative_to(here) else p) for p in paths[:3]]
    return ", ".join(names) + and_more(paths, 3)
