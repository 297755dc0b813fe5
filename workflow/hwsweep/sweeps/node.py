"""Checking that this node is one on which a CPU platform can be measured."""

from hwsweep.errors import HwsweepError
from hwsweep.measure.probe import Node, misfits, this_node
from hwsweep.measure.topology import node_name, withheld_cpus
from hwsweep.project.study import Study


def fitting_node(study: Study, name: str) -> Node:
    """This node, if it can measure the platform."""
    platform = study.config.cpu(name)
    try:
        node = this_node(platform, study.layout.work / "build")
        for misfit in misfits(platform, node.hardware):
            raise HwsweepError(misfit)
        if isinstance(platform.threads, str) and (count := withheld_cpus()):
            raise HwsweepError(
                f"The job's CPU mask lacks {count} of the CPUs that SLURM gave it on "
                f"{node_name()}, so `threads: {platform.threads}` would stop short. Check the "
                "binding in `slurm.options`, or list the thread counts."
            )
    except HwsweepError as error:
        raise HwsweepError(f"Platform {name}: {error}") from None
    return node
