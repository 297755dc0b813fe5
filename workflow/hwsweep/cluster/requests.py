"""What a job asks SLURM for, as the resources that Snakemake's SLURM plugin knows."""

import math
import re
import shlex
from dataclasses import dataclass
from typing import Any

from hwsweep.cluster.queue import NodeKind, Queue, SlurmError
from hwsweep.study.platform import Platform
from hwsweep.study.slurm import JobSettings, PlatformSlurm

Resources = dict[str, Any]
_DEFAULT_MINUTES = 120
_PROBE_MINUTES = 30
_NO_LIMIT = 1 << 40
# For the compiler, the inputs and NumPy's reference, beside one GPU.
_GPU_JOB_CPUS, _GPU_JOB_MEGABYTES = 4, 16384
# Taken for what a site gives where a job may not ask.
_USUAL_MEGABYTES_PER_CPU = 2000
# SLURM may keep some of a node's memory for itself.
_USABLE_MEMORY = 0.9
# As text, or the plugin would drop it.
_ALL_MEMORY = "0"
# Options of sbatch that hwsweep writes itself, and the keys that set them.
_KEYS = {
    **{f"--{key}": key for key in ("partition", "constraint", "account", "qos", "mem", "gpus")},
    **{"--mem-per-cpu": "mem_per_cpu", "--cpus-per-task": "cpus", "--time": "time_limit"},
    "--gres": "gpus",
}


@dataclass(frozen=True)
class Need:
    """Of an analysis job."""

    megabytes: float
    minutes: float
    cpus: int = 1


def _node_kinds(queue: Queue, settings: JobSettings) -> list[NodeKind]:
    """Those that the job may get, as far as a constraint of plain ands and ors tells."""
    kinds = queue.node_kinds(settings.partition)
    choices = [set(re.split("[&,]", each)) for each in (settings.constraint or "").split("|")]
    return [kind for kind in kinds if any(each <= kind.features for each in choices)] or kinds


def _longest(kinds: list[NodeKind]) -> int:
    return max((kind.minutes or _NO_LIMIT for kind in kinds), default=_NO_LIMIT)


def _common(settings: JobSettings, options: list[str], megabytes: float | str) -> Resources:
    """`megabytes` serves where the config says nothing of memory."""
    for name in _KEYS.keys() & {option.partition("=")[0] for option in settings.options}:
        raise SlurmError(f"{name} cannot be among `options`. Set `{_KEYS[name]}` instead.")
    asked = _ALL_MEMORY if settings.mem == "all" else settings.mem or megabytes
    return {
        "slurm_partition": settings.partition,
        "slurm_account": settings.account,
        "constraint": settings.constraint,
        "qos": settings.qos,
        # A job that ends early is followed by a new one, which SLURM's requeuing would double.
        "slurm_extra": shlex.join(["--no-requeue", *options, *settings.options]),
        "nodes": 1,
        "mem_mb": None if settings.forbids_mem else asked,
        "mem_mb_per_cpu": settings.mem_per_cpu,
    }


def is_exclusive(queue: Queue, request: Resources) -> bool:
    kinds = queue.node_kinds(request.get("slurm_partition"))
    asked = "--exclusive" in shlex.split(request["slurm_extra"])
    return asked and not any(kind.always_shared for kind in kinds)


def on_node(request: Resources, node: str) -> Resources:
    return request | {"slurm_extra": f"{request['slurm_extra']} --nodelist={shlex.quote(node)}"}


def measuring(queue: Queue, platform: Platform, rule: str, nodes: int = 1) -> Resources:
    slurm, kinds = platform.slurm, _node_kinds(queue, platform.slurm)
    longest = _longest(kinds)
    minutes = slurm.time_limit or min(_DEFAULT_MINUTES, longest)
    # Many sites accept such a job and never start it. A QoS may lift the limit.
    if minutes > longest and not slurm.qos:
        raise SlurmError(f"The partition allows {longest} min, and `time_limit` is {minutes} min.")
    gpus, on_gpu = slurm.gpus, platform.takes_gpu
    # sbatch would refuse --gres beside these.
    by_option = any(re.match(r"--gpus-per-|--tres-per-task=.*gpu|-G", o) for o in slurm.options)
    if on_gpu and not (gpus or by_option) and any(kind.gpus for kind in kinds):
        gpus = "1"
    # Where SLURM hands out no GPUs, only a whole node keeps other jobs off the one that is used.
    has_own_gpus = on_gpu and (gpus or by_option)
    exclusive = not has_own_gpus if slurm.exclusive is None else slurm.exclusive
    megabytes: int | str = _ALL_MEMORY  # which --exclusive alone does not give
    if exclusive:
        # Names no count. The job's script is bound to all its CPUs, which a task need not be.
        cpus = slurm.cpus or -1
    else:
        cpus, megabytes = _share(slurm, kinds, on_gpu)
    options = ["--exclusive"] if exclusive else []
    if nodes > 1:
        # So that each node gives what one would.
        options.append("--ntasks-per-node=1")
    return _common(slurm, options, megabytes) | {
        "nodes": nodes,
        # Beside GPUs, the plugin would take this for the tasks of each.
        "tasks": nodes if nodes > 1 and not gpus else None,
        "runtime": min(minutes, _PROBE_MINUTES) if rule == "probe" else minutes,
        "cpus_per_task": cpus,
        "gres": f"gpu:{gpus}" if gpus else None,
    }


def _share(slurm: PlatformSlurm, kinds: list[NodeKind], on_gpu: bool) -> tuple[int, int]:
    """The CPUs and megabytes of a job that shares its node. It fits the smallest of them."""
    if not kinds:
        # sbatch names the cause if the partition is wrong.
        return slurm.cpus or _GPU_JOB_CPUS, _GPU_JOB_MEGABYTES
    if on_gpu:
        kinds = [kind for kind in kinds if kind.gpus] or kinds
        cpus = min(kind.cpus // max(kind.gpus, 1) for kind in kinds)
        memory = min(_USABLE_MEMORY * kind.megabytes / max(kind.gpus, 1) for kind in kinds)
        cpus, memory = min(cpus, _GPU_JOB_CPUS), min(memory, _GPU_JOB_MEGABYTES)
        return slurm.cpus or max(cpus, 1), math.ceil(memory)
    # All the CPUs, so that every job sees the same cores and sockets.
    cpus = slurm.cpus or min(kind.cpus for kind in kinds)
    memory = min(_USABLE_MEMORY * kind.megabytes * min(cpus / kind.cpus, 1) for kind in kinds)
    return cpus, math.ceil(memory)


def analysis(queue: Queue, own: JobSettings, platform: Platform, need: Need) -> Resources:
    """`own` holds the study's settings for analyses. The platform's fill its gaps."""
    inherited = ("account",) if own.partition else ("account", "partition", "qos")
    filled = {key: getattr(own, key) or getattr(platform.slurm, key) for key in inherited}
    if not (own.mem or own.mem_per_cpu) and (
        platform.slurm.mem == "none" or platform.slurm.mem_per_cpu
    ):
        # That is the site's rule, and not a need of the platform's.
        filled |= {"mem": platform.slurm.mem, "mem_per_cpu": platform.slurm.mem_per_cpu}
    settings = own.model_copy(update=filled)
    kinds = _node_kinds(queue, settings)
    # SLURM would refuse more than the largest node offers, or never start it.
    most = max(kinds, key=lambda kind: kind.megabytes, default=NodeKind(_NO_LIMIT, None, _NO_LIMIT))
    megabytes, cpus = min(need.megabytes, _USABLE_MEMORY * most.megabytes), need.cpus
    if settings.forbids_mem:
        # Memory then comes only with CPUs.
        each = settings.mem_per_cpu or _USUAL_MEGABYTES_PER_CPU
        cpus = min(max(cpus, math.ceil(megabytes / each)), max(1, most.megabytes // each))
    return _common(settings, [], max(1, round(megabytes))) | {
        "runtime": round(min(need.minutes, _longest(kinds))),
        "cpus_per_task": min(cpus, most.cpus),
    }
