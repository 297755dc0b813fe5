"""One whole run of a user's program: a process, or MPI ranks on one node or several."""

import os
import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.errors import HwsweepError
from hwsweep.files import check_writable
from hwsweep.measure.conditions import LoadMeter
from hwsweep.measure.launch import outcome
from hwsweep.measure.launch.energy import energy_zones
from hwsweep.measure.launch.libraries import executable
from hwsweep.measure.launch.placement import NO_BINDING, Placement, user_binds
from hwsweep.measure.launch.records import Record, parse_record
from hwsweep.measure.launch.routes import routes
from hwsweep.measure.launch.trial import RouteTrials
from hwsweep.measure.launch.whole_run import Launch, WholeRun
from hwsweep.measure.launch.wrapper import Wrapper
from hwsweep.measure.papi.trial import papi_trial
from hwsweep.measure.probe import Node
from hwsweep.store.counter_names import starts_with_cycles
from hwsweep.store.uncounted import NO_CYCLES
from hwsweep.study.grid import UNBOUND
from hwsweep.study.ranks import MpiCommand, mpi_command
from hwsweep.study.slurm import has_srun

__all__ = ["Launch", "Launcher", "WholeRun"]

OWN_BINDING = (
    "The program's own launcher settings bind its ranks, so hwsweep does not, and `affinity` has "
    "no effect."
)
OVERLAP = "Ranks shared CPUs. Fix: leave their binding to hwsweep, or give each rank its own."
HIDDEN_RANKS = (
    "hwsweep does not start the program's ranks itself, so their memory is unknown, and so are "
    "their counts under SLURM and their energy on several nodes. Fix: begin `command:` with mpirun "
    "or srun, and one program."
)


class Launcher:
    """Every node must be able to write in `folder`."""

    def __init__(self, node: Node, folder: Path) -> None:
        self._topology, self._folder = node.topology, folder.absolute()
        self._zones = [f"-z{zone}" for zone in energy_zones()]
        self._builder, self._wrapper = node.builder, Wrapper(node.builder)
        self._trials = RouteTrials(self._wrapper, self._folder)

    def stop(self) -> None:
        """Safe in a signal handler. `run` then raises Interrupted."""
        self._wrapper.stop()

    def run(self, launch: Launch) -> WholeRun:
        if starts_with_cycles(launch.events) and self._has_blind_cpus:
            # The kernel adds up the threads, so nothing would show that some were not counted.
            run = self._run(replace(launch, events=()))
            return replace(run, notes=(*run.notes, NO_CYCLES))
        return self._run(launch)

    @cached_property
    def _has_blind_cpus(self) -> bool:
        with papi_trial(self._builder.papi_trial()) as trial:
            return bool(trial.blind_cpus)

    def _run(self, launch: Launch) -> WholeRun:
        if launch.ranks is None:
            record = self._wrapper.run(launch, self._zones)
            return outcome.of_process(launch, record, bool(self._zones))
        env = {**launch.env, **launch.own_env}
        command = mpi_command(launch.command, lambda word: bool(executable(word, launch.cwd, env)))
        placement = Placement.of(launch, command, self._topology)
        is_bound = user_binds(command, launch)
        launch = replace(launch, env=_environment(launch, placement, is_bound))
        check_writable(self._folder)
        if command and not command.has_several_programs:
            run = self._run_ranks(launch, command, placement, is_bound)
        else:
            may_use_srun = not command or command.is_srun
            run = self._run_hidden(launch, placement, is_bound, may_use_srun)
        return replace(run, notes=(*run.notes, OWN_BINDING)) if is_bound else run

    def _run_ranks(
        self, launch: Launch, command: MpiCommand, placement: Placement, is_bound: bool
    ) -> WholeRun:
        """The launcher starts our wrapper as each rank, which places and measures the program."""
        if not command.program:
            raise HwsweepError(f"`{' '.join(launch.command)}` names no program to start.")
        if command.count and command.count != str(launch.ranks):
            raise HwsweepError(
                f"The command starts {command.count} rank(s) where `ranks` is {launch.ranks}. "
                "Write `-n {ranks}`."
            )
        # Hydra would hand this node's name to the ranks on all others.
        env = {name: value for name, value in launch.env.items() if name != "SLURMD_NODENAME"}
        launch = replace(launch, env=env if is_bound else env | NO_BINDING)
        route, notes = self._trials.choose(routes(command, is_bound), command, launch, placement)
        load = self._load_meter()
        with TemporaryDirectory(dir=self._folder) as folder:
            wrapper = [*self._wrapper.words(launch.events), *self._zones, f"-d{folder}"]
            wrapper += [f"-a{status}" for status in launch.accepted]
            wrapper += [] if is_bound else placement.wrapper_options()
            words = route.words(placement, [*wrapper, "--", *command.program])
            record = self._wrapper.run(replace(launch, command=words, events=()), self._zones)
            ranks = [parse_record(path.read_bytes()) for path in Path(folder).iterdir()]
        _own_the_load(load, ranks, placement.ranks)
        for rank in ranks:
            if rank.errno:
                raise HwsweepError(f"Cannot start {command.program[0]}: {os.strerror(rank.errno)}.")
        run = outcome.of_ranks(launch, record, ranks, bool(self._zones))
        return replace(run, notes=(*run.notes, *notes, *_remarks(ranks, route.left_out)))

    def _run_hidden(
        self, launch: Launch, placement: Placement, is_bound: bool, may_use_srun: bool
    ) -> WholeRun:
        """Only the environment reaches a launcher in a script, or one with several programs."""
        env, notes = dict(launch.env), [HIDDEN_RANKS]
        if has_srun():
            env |= dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), str(placement.nodes))
        if has_srun() and may_use_srun and "SLURM_MPI_TYPE" not in {*env, *launch.own_env}:
            srun = MpiCommand((), "srun", (), ())
            unbound = replace(launch, env=env | NO_BINDING)
            choice = self._trials.choose(routes(srun, is_bound), srun, unbound, placement)
            env |= {"SLURM_MPI_TYPE": choice.route.plugin} if choice.route.plugin else {}
            notes += choice.notes
        if not is_bound:
            env |= placement.binding_variables()
            env |= {} if launch.affinity == UNBOUND else {"OMP_PLACES": "cores"}
        # Counting follows only our descendants, and SLURM's daemon starts the ranks of a job.
        launch = replace(launch, env=env, events=() if has_srun() else launch.events)
        zones = self._zones if placement.nodes == 1 else []
        load = self._load_meter()
        run = outcome.of_process(launch, self._wrapper.run(launch, zones), bool(zones))
        _own_the_load(load, [], placement.ranks)
        return replace(run, peak_bytes=None, notes=(*run.notes, *notes))

    def _load_meter(self) -> LoadMeter | None:
        return LoadMeter(self._topology.cpus) if has_srun() else None


def _environment(launch: Launch, placement: Placement, is_bound: bool) -> dict[str, str]:
    env = {name: value for name, value in launch.env.items() if name != "OMP_PLACES"}
    # Within a mask that ranks may share, their bound threads would all take the same cores.
    binding = "false" if is_bound or launch.affinity == UNBOUND else launch.affinity
    env |= {"OMP_NUM_THREADS": str(launch.threads), "OMP_PROC_BIND": binding}
    if not has_srun():
        return env
    # The collector may itself be a step that holds the job's CPUs.
    return placement.within_job(env) | ({} if is_bound else {"SLURM_OVERLAP": "1"})


def _own_the_load(load: LoadMeter | None, ranks: Sequence[Record], count: int) -> None:
    """Ranks that SLURM started are no descendants of ours, and would pass for other programs."""
    if not load:
        return
    load.update()
    if sum(rank.code is not None for rank in ranks) < count:
        LoadMeter.outside_cpu_s += max(0, load.other_cpu_s)
        return
    here = [rank for rank in ranks if rank.host == platform.node()]
    outside = [rank for rank in here if rank.step != os.environ.get("SLURM_STEP_ID", "")]
    LoadMeter.outside_cpu_s += sum(rank.cpu_s for rank in outside)


def _remarks(ranks: Sequence[Record], left_out: Sequence[str]) -> Iterator[str]:
    taken = [(rank.node, cpu) for rank in ranks for cpu in rank.cpus]
    if len(set(taken)) < len(taken):
        yield OVERLAP
    if left_out:
        yield f"Outside SLURM, mpirun took the place of srun, without {', '.join(left_out)}."
