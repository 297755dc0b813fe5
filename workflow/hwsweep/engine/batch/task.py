"""One of the workflow's jobs on its way through SLURM, and what it asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hwsweep.cluster.queue import NODE_RULES, Queue, job_label
from hwsweep.cluster.requests import Need, Resources, analysis, measuring
from hwsweep.engine.batch.needs import analysis_need
from hwsweep.project.study import Study
from hwsweep.study.grid import Shard


@dataclass(eq=False)
class Task:
    """It may take several of SLURM's jobs."""

    rule: str
    # The shard, the platform, or the platform and a region or program; empty for the whole study.
    subject: str
    log: Path
    threads: int
    # What Snakemake's --set-resources says, which comes before the config.
    overrides: Resources
    # Returns SLURM's id for the job.
    submit: Callable[["Task", Resources], str]
    # Takes whether the task succeeded.
    report: Callable[[bool], None]
    # The place of a shard's size among its region's.
    size_rank: int = 0
    # While a shard is spread over nodes, a task for each of its rounds stands in for it.
    rounds: list["Task"] = field(default_factory=list)
    round: int | None = None
    job_id: str | None = None
    # Where its latest job ran, if that stored rows and left some missing.
    begun_on: str = ""
    submitted_at: float = 0
    adopted: bool = False
    fruitless_jobs: int = 0
    shortfalls: int = 0
    left_before: int = 0
    refusal: str | None = None

    @property
    def label(self) -> str:
        return job_label(self.rule, self.subject, self.round)

    @property
    def name(self) -> str:
        return self.label.partition(" ")[2]

    @property
    def platform(self) -> str:
        return self.subject.partition("/")[0]

    @property
    def takes_node(self) -> bool:
        return self.rule in NODE_RULES


def nodes_for_task(study: Study, task: Task) -> int:
    """A probe or a pilot runs the platform's programs, to find their regions."""
    if task.rule == "measure":
        return study.target(task.platform, Shard.parse(task.subject).region).nodes
    if any(each.program.has_ranks for each in study.programs[task.platform]):
        return study.config.platforms[task.platform].slurm.nodes
    return 1


def request_for(study: Study, queue: Queue, task: Task) -> Resources:
    platform = study.config.platform_for_jobs(task.platform)
    if task.takes_node:
        return measuring(queue, platform, task.rule, nodes_for_task(study, task)) | task.overrides
    need, factor = analysis_need(study, task.rule, task.subject, task.threads), 2**task.shortfalls
    need = Need(need.megabytes * factor, need.minutes * factor, need.cpus)
    return analysis(queue, study.config.slurm.analysis, platform, need) | task.overrides
