"""The config's keys for SLURM. docs/reference/config.md describes them for users."""

import math
import os
import re
import shutil
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hwsweep.study.durations import as_minutes
from hwsweep.study.sections import Count, Section, Words, as_number, lower, matching

# 0 in a job that has a node of its own, and else 1.
SHARED_VARIABLE = "HWSWEEP_SHARED_NODE"


def in_slurm_job() -> bool:
    return "SLURM_JOB_ID" in os.environ


def has_srun() -> bool:
    """Whether this is a node of a SLURM job. The shell that salloc gives may be on none."""
    return in_slurm_job() and "SLURMD_NODENAME" in os.environ and bool(shutil.which("srun"))


def allocated_nodes() -> int:
    return int(os.environ.get("SLURM_JOB_NUM_NODES") or 1) if has_srun() else 1


def _as_megabytes(value: Any) -> int:
    """As sbatch reads it: in powers of 1024, and in megabytes where there is no unit."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(?:([mgt])i?b?)?", lower(str(value)))
    if not match or not float(match[1]):
        raise ValueError(f"'{value}' is not an amount of memory. Write one such as 4G or 1900M")
    return math.ceil(float(match[1]) * (1 << 10 * "mgt".index(match[2] or "m")))


def _as_memory(value: Any) -> Any:
    word = lower(str(value))
    if word in ("all", "0"):
        return "all"
    if word in ("none", "no", "false", "off"):
        return "none"
    try:
        return _as_megabytes(value)
    except ValueError as error:
        raise ValueError(f"{error}, or all, or none to send no --mem") from None


SlurmName = Annotated[str, matching(r"\S+", "SLURM's names have no spaces")]
Option = Annotated[str, matching(r"-.+", "Give options for sbatch, such as --reservation=NAME")]
Gpus = Annotated[str, matching(r"([\w.]+:)?\d+", "Give a count, or a model and one: a100:1")]
Minutes = Annotated[int, BeforeValidator(as_minutes)]


class JobSettings(Section):
    partition: SlurmName | None = None
    constraint: SlurmName | None = None
    account: SlurmName | None = None
    qos: SlurmName | None = None
    options: Words[Option] = ()
    # Both in megabytes.
    mem: Annotated[Literal["all", "none"] | int, BeforeValidator(_as_memory)] | None = None
    mem_per_cpu: Annotated[int, BeforeValidator(_as_megabytes)] | None = None

    @property
    def forbids_mem(self) -> bool:
        """Whether jobs must go without --mem, which sbatch refuses beside the other two ways."""
        per_gpu = any(option.startswith("--mem-per-gpu") for option in self.options)
        return self.mem == "none" or bool(self.mem_per_cpu) or per_gpu

    @model_validator(mode="after")
    def _one_way_to_ask_for_memory(self) -> Self:
        if self.mem_per_cpu and self.mem not in (None, "none"):
            raise ValueError("SLURM takes `mem` or `mem_per_cpu`, not both. Keep one")
        return self


class PlatformSlurm(JobSettings):
    # By default a CPU's jobs are, and those that ask for a GPU are not.
    exclusive: bool | None = None
    cpus: Count | None = None
    gpus: Gpus | None = None
    time_limit: Minutes | None = None
    max_nodes: Count = 20
    # The most that one run of an MPI program may use.
    nodes: Count = 1

    @property
    def names_nodes(self) -> bool:
        """Any other key means the default partition, where there is a cluster to have one."""
        named = self.partition or self.constraint or self.account or self.qos or self.options
        return bool(named or (self.model_fields_set and shutil.which("sbatch")))

    @property
    def is_elsewhere(self) -> bool:
        """Whether this is a login node of the cluster whose nodes it names."""
        return self.names_nodes and bool(shutil.which("sbatch")) and not in_slurm_job()


class StudySlurm(Section):
    max_node_hours: Annotated[
        Annotated[float, Field(gt=0, allow_inf_nan=False)] | None, BeforeValidator(as_number)
    ] = None
    give_up_after: Minutes = 3
    analysis: JobSettings = JobSettings()

    @model_validator(mode="before")
    @classmethod
    def _not_a_platforms_key(cls, value: Any) -> Any:
        for key in value if isinstance(value, dict) else ():
            if key in PlatformSlurm.model_fields:
                raise ValueError(f"'{key}' belongs under a platform's own `slurm:`")
        return value
