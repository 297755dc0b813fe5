"""The CPUs that one process of the program may use."""

import os
from collections.abc import Sequence

from hwsweep.advice.tuning.environments import Machine
from hwsweep.advice.tuning.wrappers import mpi_launchers
from hwsweep.measure.preload.recording import Recorded
from hwsweep.study.hardware import Hardware
from hwsweep.study.slurm import in_slurm_job


def _number(name: str) -> int:
    """OMP_NUM_THREADS may list one for each level."""
    text = os.environ.get(name, "").partition(",")[0].strip()
    return int(text) if text.isdecimal() else 0


def machine_for(command: Sequence[str], here: Hardware, recorded: Recorded) -> Machine:
    """`recorded` is a run of the program as it is."""
    largest_team = max((seen.threads for seen in recorded.regions.values()), default=0)
    present = _number("OMP_NUM_THREADS") or min(largest_team, here.cpus) or here.cpus
    launchers = mpi_launchers(command)
    processes = max(recorded.side_by_side, 1)
    cpus = max(here.cpus // processes, 1)
    if "srun" in launchers:
        # Its tasks may be on other nodes, with other CPUs than ours.
        cpus = _number("SLURM_CPUS_PER_TASK") or largest_team or present
        present = _number("OMP_NUM_THREADS") or largest_team or cpus
    elif launchers and not recorded.regions:
        cpus = present
    elif in_slurm_job() and (given := _number("SLURM_CPUS_ON_NODE")):
        # A cluster that does not confine its jobs lets them see other jobs' CPUs.
        cpus = max(min(here.cpus, given) // processes, 1)
    # Teams that were all bound alike would share the same cores.
    has_all = cpus == here.cpus and not launchers
    has_all &= not any("side_by_side" in seen.clauses for seen in recorded.regions.values())
    is_bound = os.environ.get("OMP_PROC_BIND", "true" * ("OMP_PLACES" in os.environ))
    return Machine(
        cores=max(cpus * here.cores // here.cpus, 1),
        cpus=cpus,
        sockets=here.sockets if has_all else 1,
        present_threads=present,
        may_bind=has_all,
        is_bound_now=is_bound.strip().lower() not in ("", "false"),
    )
