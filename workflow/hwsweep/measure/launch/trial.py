"""Finding a route on which the ranks form one MPI job.

With a launcher or a plugin that does not fit its library, each rank takes itself for the only
one. It does all the work and ends normally, so no run would show the fault.
"""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.measure.launch.libraries import executable, launchers_mpi, linked_mpi
from hwsweep.measure.launch.placement import Placement
from hwsweep.measure.launch.routes import Route
from hwsweep.measure.launch.whole_run import Launch
from hwsweep.measure.launch.wrapper import Wrapper
from hwsweep.study.ranks import MpiCommand

_SCRIPT = Path(__file__).with_name("world_size.py")
_CAP_S = 60
_TWO_ON_ANY_NODE = {
    "SLURM_OVERCOMMIT": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
UNCHECKED = (
    "It could not be checked that srun joins the ranks into one MPI job. If its plugin does not "
    "fit the program's MPI, each rank ran alone. Fix: give the program a `check:` for the rank "
    "count that it prints."
)


class Choice(NamedTuple):
    route: Route
    notes: tuple[str, ...] = ()


class RouteTrials:
    """Each is made once, with two ranks of the program's library and none of its code."""

    def __init__(self, wrapper: Wrapper, folder: Path) -> None:
        self._wrapper, self._folder = wrapper, folder
        self._libraries: dict[tuple[object, ...], tuple[Path | None, bool]] = {}
        self._sizes: dict[tuple[object, ...], int | None] = {}

    def choose(
        self, routes: list[Route], command: MpiCommand, launch: Launch, placement: Placement
    ) -> Choice:
        library, is_linked = self._library(command, launch)
        sizes = []
        for route in routes:
            sizes.append(self._world_size(route, library, launch, placement) if library else None)
            if sizes[-1] == 2:
                return Choice(route)
        # As the user wrote it.
        route = routes[0 if command.is_srun else -1]
        if placement.ranks == 1:
            return Choice(route)
        if is_linked and sizes[routes.index(route)] == 1:
            fix = "Name the mpirun that belongs to that library, or load its module"
            if route.command.is_srun:
                fix = "Give srun a plugin that fits (`srun --mpi=list`), or write mpirun"
            raise HwsweepError(
                f"{route.command.launcher} starts each rank of {library} as an MPI job of its "
                f"own, so every rank would do all the work. {fix}."
            )
        return Choice(route, (UNCHECKED,) if route.command.is_srun else ())

    def _library(self, command: MpiCommand, launch: Launch) -> tuple[Path | None, bool]:
        """And whether it is known to be the program's."""
        env, cwd = {**launch.env, **launch.own_env}, launch.cwd
        programs = [executable(word, cwd, env) for word in command.program]
        key = (command.launcher, env.get("LD_LIBRARY_PATH"), *filter(None, programs))
        if key not in self._libraries:
            linked = linked_mpi(command.program, cwd, env)
            launcher = "mpirun" if command.is_srun else command.launcher
            self._libraries[key] = linked or launchers_mpi(launcher, cwd, env), bool(linked)
        return self._libraries[key]

    def _world_size(
        self, route: Route, library: Path, launch: Launch, placement: Placement
    ) -> int | None:
        """None if the ranks fail."""
        plugins = [option.values for option in route.command.options if option.name == "mpi"]
        chosen = launch.own_env.get("SLURM_MPI_TYPE")
        key = (library, route.command.launcher, route.plugin, chosen, *plugins)
        if key not in self._sizes:
            pair = replace(placement, ranks=2, nodes=min(2, placement.nodes))
            with TemporaryDirectory(dir=self._folder) as name:
                output, nothing = Path(name, "output"), Path(os.devnull)
                trial = replace(
                    launch,
                    command=route.words(pair, [sys.executable, "-IS", str(_SCRIPT), str(library)]),
                    # What is preloaded would take this for a run of the program.
                    env={**launch.env, **_TWO_ON_ANY_NODE, "LD_PRELOAD": ""},
                    stdin=nothing,
                    output=output,
                    errors=nothing,
                    events=(),
                    cap_s=_CAP_S,
                )
                self._wrapper.run(trial)
                found = re.search(rb"world of (\d+)", output.read_bytes())
            self._sizes[key] = int(found[1]) if found else None
        return self._sizes[key]
