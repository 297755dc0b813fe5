"""This node as a CPU platform measures on it."""

from hwsweep.errors import HwsweepError
from hwsweep.measure.conditions import governor, node_warnings, peak_ghz
from hwsweep.measure.harness import WAIT_POLICY
from hwsweep.measure.probe import Node, misfits, this_node
from hwsweep.measure.topology import node_name, withheld_cpus
from hwsweep.project.study import Study
from hwsweep.project.targets import Target
from hwsweep.store.provenance import PREBUILT, Identity
from hwsweep.sweeps.collector import Conditions, ShardCollector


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


def identity_on(node: Node, target: Target) -> Identity:
    identity = node.identity(target.region)
    if not target.is_prebuilt:
        return identity
    # The platform's compiler did not build it, but a module may bring another OpenMP runtime.
    modules = target.config.platforms[target.platform].modules
    return identity.model_copy(update={"compiler": " ".join((PREBUILT, *modules)), "flags": ()})


def counting_node(collector: ShardCollector) -> Node:
    """This node, set up for its counters."""
    study, name = collector.study, collector.shard.platform
    source = collector.pin.counter_source
    return fitting_node(study, name).counting_with(source, study.config.cpu(name))


def conditions_on(node: Node) -> Conditions:
    return Conditions(
        governor=governor(node.topology),
        wait_policy=WAIT_POLICY,
        warnings=tuple(node_warnings(node.topology)),
        peak_ghz=peak_ghz(node.topology),
    )
