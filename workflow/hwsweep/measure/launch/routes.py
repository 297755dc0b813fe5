"""The ways to start a command's ranks here: through srun in a SLURM job, or else through mpirun."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hwsweep.errors import HwsweepError
from hwsweep.measure.launch.placement import Placement
from hwsweep.study.ranks import MPIRUN_RANKS_PER_NODE, MpiCommand, Option
from hwsweep.study.slurm import has_srun

# The site's default, then MPICH's family, then Open MPI.
_PLUGINS = (None, "pmi2", "pmix")
# Options of mpirun that change nothing for srun.
_ONLY_FOR_MPIRUN = ("allow-run-as-root", "oversubscribe", "genvall", "bind-to")
# Options of srun that the placement stands in for where there is no SLURM.
_ONLY_FOR_SRUN = ("mpi", "N", "nodes", "c", "cpus-per-task", "ntasks-per-node", "K", "overlap")
# As mpirun does. srun would copy it to every rank.
_INPUT_TO_FIRST = Option("input", ("0",), ("--input=0",))
# Beside --cpus-per-task, a step would get only some of the CPUs that are planned for its ranks.
_ALL_CPUS = Option("whole", (), ("--whole",))


@dataclass(frozen=True)
class Route:
    # Without a count.
    command: MpiCommand
    # srun's --mpi, where the user gives none.
    plugin: str | None = None
    left_out: tuple[str, ...] = ()

    def words(self, placement: Placement, program: Sequence[str]) -> list[str]:
        command, ours = self.command, ["-n", str(placement.ranks)]
        if command.is_srun:
            ours += [f"--nodes={placement.nodes}", "--kill-on-bad-exit"]
            ours += [f"--mpi={self.plugin}"] if self.plugin else []
            # So that the node whose load and energy we see is among them.
            ours.append(f"--nodelist={os.environ['SLURMD_NODENAME']}")
        # The user's come last, and so win.
        theirs = [word for option in command.options for word in option.words]
        return [*command.before, command.launcher, *ours, *theirs, *program]


def routes(command: MpiCommand, is_bound: bool) -> list[Route]:
    """The best first. `is_bound` says that the user's own settings bind the ranks."""
    options = tuple(option for option in command.options if not command.is_count(option))
    command = replace(command, options=options, program=())
    if not has_srun():
        return [_without_slurm(command) if command.is_srun else Route(command)]
    if command.is_srun:
        names = {option.name for option in options}
        if names & {"c", "cpus-per-task"} and not is_bound:
            command = replace(command, options=(_ALL_CPUS, *options))
        return [Route(command, plugin) for plugin in _PLUGINS[: 1 if "mpi" in names else None]]
    # mpirun works within a job too, and alone understands its other options.
    if is_bound or not all(map(_carries_over, options)):
        return [Route(command)]
    variables = [f"{name}={value}" for option in options for name, value in option.variables]
    before = (*command.before, "env", *variables) if variables else command.before
    srun = MpiCommand(before, "srun", (_INPUT_TO_FIRST,), ())
    as_written = [Route(command)] if shutil.which(command.launcher) else []
    return [*(Route(srun, plugin) for plugin in _PLUGINS), *as_written]


def _carries_over(option: Option) -> bool:
    return bool(option.variables) or option.name in (*MPIRUN_RANKS_PER_NODE, *_ONLY_FOR_MPIRUN)


def _without_slurm(command: MpiCommand) -> Route:
    launcher = next(filter(shutil.which, ("mpirun", "mpiexec")), None)
    if not launcher:
        raise HwsweepError(
            "srun starts ranks only within a SLURM job, and there is no mpirun on PATH to take its "
            "place. Run with `--profile slurm`, or load MPI under `modules:`."
        )
    lost = [" ".join(each.words) for each in command.options if each.name not in _ONLY_FOR_SRUN]
    return Route(MpiCommand(command.before, launcher, (), ()), left_out=tuple(lost))
