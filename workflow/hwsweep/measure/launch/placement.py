"""The cores of each MPI rank on a node, and the variables that keep launchers to them."""

import re
from dataclasses import dataclass
from typing import Self

from hwsweep.errors import HwsweepError
from hwsweep.measure.launch.whole_run import Launch
from hwsweep.measure.topology import Topology
from hwsweep.study.grid import UNBOUND
from hwsweep.study.ranks import MPIRUN_RANKS_PER_NODE, MpiCommand
from hwsweep.study.slurm import allocated_nodes

_BINDING_OPTIONS = re.compile(
    r"bind(ing|-to.*)|map-by|rankfile|rf|cpu[-_](bind|set|list)|cpus-per-(proc|rank)|npersocket"
    r"|hint|exact|exclusive"
)
_BINDING_VARIABLES = re.compile(
    r"HYDRA_(BINDING|MAPPING)|I_MPI_PIN.*|SLURM_CPU_BIND|MV2_CPU_.*|(OMPI|PRTE)_MCA_(hwloc|rmaps)_.*"
)
_JOBS_SHAPE = re.compile(r"S(LURM|RUN)_(NTASKS.*|NPROCS|(CPUS|TRES)_PER_TASK|CPU_BIND.*|HINT)")
# Of Hydra, Intel MPI, MVAPICH, Open MPI 4 and 5, and srun.
NO_BINDING = {
    "HYDRA_BINDING": "none",
    "I_MPI_PIN": "off",
    "MV2_ENABLE_AFFINITY": "0",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "SLURM_CPU_BIND": "none",
}


def user_binds(command: MpiCommand | None, launch: Launch) -> bool:
    """`--bind-to none` only keeps the launcher from binding, which suits our own."""
    settings = list(launch.own_env.items())
    for option in command.options if command else ():
        if _BINDING_OPTIONS.fullmatch(option.name) and option.values != ("none",):
            return True
        settings += option.variables
    assignments = [word.partition("=") for word in command.before] if command else []
    settings += [(name, value) for name, _, value in assignments]
    return any(_BINDING_VARIABLES.fullmatch(name) and value != "none" for name, value in settings)


def _stated(command: MpiCommand | None, *names: str) -> int | None:
    values = [
        value
        for option in (command.options if command else ())
        for value in option.values
        if option.name in names and value.isdecimal()
    ]
    return int(values[-1]) if values else None


@dataclass(frozen=True)
class Placement:
    ranks: int
    nodes: int
    affinity: str
    # For each rank of a node, the CPUs of each of its cores.
    cores: tuple[tuple[tuple[int, ...], ...], ...]

    @classmethod
    def of(cls, launch: Launch, command: MpiCommand | None, topology: Topology) -> Self:
        """Ranks are shared evenly among the nodes, unless the launcher's options say otherwise."""
        assert launch.ranks
        ranks, threads, is_srun = launch.ranks, launch.threads, command and command.is_srun
        nodes = (_stated(command, "N", "nodes") if is_srun else None) or launch.nodes
        names = ("ntasks-per-node",) if is_srun else MPIRUN_RANKS_PER_NODE
        on_node = min(ranks, _stated(command, *names) or -(-ranks // nodes))
        nodes = max(min(nodes, ranks), -(-ranks // on_node))
        if nodes > (allocated := allocated_nodes()):
            raise HwsweepError(
                f"{ranks} ranks of {threads} thread(s) are to run on {nodes} nodes, and this job "
                f"has {allocated}. Set `slurm: {{nodes: {nodes}}}` for the platform, and run with "
                "`--profile slurm`."
            )
        if on_node * threads > len(topology.cores):
            raise HwsweepError(
                f"{on_node} rank(s) of {threads} thread(s) do not fit a node's "
                f"{len(topology.cores)} core(s). Rule that out under `constraints:`."
            )
        width = threads if launch.affinity == "close" else len(topology.cores) // on_node
        step = threads if launch.affinity == "close" else len(topology.cores) / on_node
        starts = [int(rank * step) for rank in range(on_node)]
        return cls(ranks, nodes, launch.affinity, tuple(topology.cores[s:][:width] for s in starts))

    @property
    def masks(self) -> list[list[int]]:
        return [[cpu for core in cores for cpu in core] for cores in self.cores]

    def wrapper_options(self) -> list[str]:
        options = [f"-c{','.join(map(str, mask))}" for mask in self.masks]
        if self.affinity != UNBOUND:
            options += [f"-p{','.join(f'{{{c[0]}}}' for c in cores)}" for cores in self.cores]
        return options

    def binding_variables(self) -> dict[str, str]:
        """For a launcher that a script starts. Open MPI takes no list of CPUs for each rank."""
        masks = [f"{sum(1 << cpu for cpu in mask):#x}" for mask in self.masks]
        mapping = f"slot:PE={len(self.cores[0])}"
        return {
            "HYDRA_BINDING": "user:" + ",".join("+".join(map(str, mask)) for mask in self.masks),
            "I_MPI_PIN_DOMAIN": f"[{','.join(masks)}]",
            "MV2_ENABLE_AFFINITY": "0",
            "OMPI_MCA_rmaps_base_mapping_policy": mapping,
            "PRTE_MCA_rmaps_default_mapping_policy": mapping,
            "SLURM_CPU_BIND": f"mask_cpu:{','.join(masks)}",
        }

    def within_job(self, env: dict[str, str]) -> dict[str, str]:
        """The job asked for one task a node, and every launcher would go by that."""
        return {name: value for name, value in env.items() if not _JOBS_SHAPE.fullmatch(name)} | {
            "SLURM_TASKS_PER_NODE": f"{len(self.cores)}(x{allocated_nodes()})",
            "SLURM_DISTRIBUTION": "block,NoPack",
            "SLURM_EXPORT_ENV": "ALL",
        }
