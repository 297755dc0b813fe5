"""What stands in for Snakemake's `slurm` executor: checking and submitting a sweep's jobs.

The SLURM plugin supplies the options and writes each sbatch command. Its own executor cannot
take over a dead run's jobs, needs accounting to accept an account, waits for ever for a job that
squeue has forgotten, and starts Snakemake twice more on every node.
"""

import logging
from collections.abc import Sequence

from hwsweep.cluster.output import job_script, output_pattern
from hwsweep.cluster.queue import SlurmError, is_transient, job_name
from hwsweep.cluster.requests import Resources, is_exclusive
from hwsweep.cluster.slurm import SlurmQueue, call, cancel_and_wait, require_slurm
from hwsweep.engine.batch.dispatch import Dispatcher
from hwsweep.engine.batch.task import Task, request_for
from hwsweep.engine.snakemake_adapter import ClusterJob, InvalidRequest, Workflow
from hwsweep.errors import HwsweepError
from hwsweep.files import check_writable
from hwsweep.project.study import Study
from hwsweep.study.grid import Shard

log = logging.getLogger(__name__)


class SlurmRunner:
    def __init__(self, study: Study, workflow: Workflow, planned: Sequence[ClusterJob]) -> None:
        self._study, self._queue = study, SlurmQueue(study.layout)
        shards = [Shard.parse(job.subject) for job in planned if job.rule == "measure"]
        pause_s = workflow.seconds_between_status_checks
        self._dispatcher = Dispatcher(study, shards, self._queue, pause_s)
        self._check_before_submitting(planned)

    def add(self, job: ClusterJob) -> None:
        self._dispatcher.add(self._task(job))

    def step(self) -> None:
        self._dispatcher.step_if_due()

    def cancel(self) -> None:
        log.info("Cancelled %d SLURM job(s).", cancel_and_wait(self._study.layout))

    def _check_before_submitting(self, planned: Sequence[ClusterJob]) -> None:
        require_slurm()
        layout = self._study.layout
        if reason := self._dispatcher.check_cost():
            raise HwsweepError(f"{reason} Nothing was submitted.")
        self._queue.jobs()
        check_writable(layout.slurm_logs)
        # A dead run's collectors are followed. Its analyses may work from older input.
        shards = [s for name in self._study.config.platforms for s in self._study.shards(name)]
        cancel_and_wait(layout, set(map(str, shards)))
        examples = {}
        for job in planned:
            task = self._task(job)
            examples[task.platform, task.takes_node and task.rule] = job, task
        for job, task in sorted(examples.values(), key=lambda each: not each[1].takes_node):
            try:
                self._sbatch(job, task, request_for(self._study, self._queue, task), "--test-only")
            except (SlurmError, InvalidRequest) as error:
                unfit = "node configuration is not available" in str(error)
                partition = self._study.config.partition_for(task.platform, task.takes_node)
                if is_transient(error) or (unfit and self._queue.nodes_are_away(partition)):
                    log.warning("The %s jobs cannot start just now. %s", task.rule, error)
                    continue
                keys = f"platforms.{task.platform}.slurm" if task.takes_node else "slurm.analysis"
                raise HwsweepError(
                    f"SLURM refuses the {task.rule} jobs. {error} Correct `{keys}` in the config; "
                    "`sinfo` lists the partitions and their limits. A site's rules may need "
                    "`exclusive: false`, `mem: none` or `mem_per_cpu`. Nothing was submitted."
                ) from None

    def _task(self, job: ClusterJob) -> Task:
        def submit(task: Task, request: Resources) -> str:
            return job.note_submission(task.label, self._sbatch(job, task, request).strip())

        rank = self._study.size_rank(Shard.parse(job.subject)) if job.rule == "measure" else 0
        return Task(
            job.rule, job.subject, job.log, job.threads, job.overrides, submit, job.report, rank
        )

    def _sbatch(self, job: ClusterJob, task: Task, request: Resources, *options: str) -> str:
        layout = self._study.layout
        # A profile's defaults may name the partition or account, but know nothing of the memory.
        asked = {name: value for name, value in job.resources.items() if not name.startswith("mem")}
        asked |= {name: value for name, value in request.items() if value is not None}
        output = output_pattern(layout, task.takes_node)
        command = job.sbatch(asked, job_name(layout), task.label, output)
        work = job.command if task.round is None else f"{job.command} --round {task.round}"
        exclusive = is_exclusive(self._queue, asked)
        script = job_script(layout, work, max(1, asked["cpus_per_task"]), exclusive)
        return call([*command, *options], script)
