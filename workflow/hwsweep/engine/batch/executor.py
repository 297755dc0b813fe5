"""Snakemake's `slurm` executor, as a sweep needs it.

The SLURM plugin supplies the options and writes each sbatch command. Its own executor cannot
take over a dead run's jobs, needs accounting to accept an account, waits for ever for a job that
squeue has forgotten, and starts Snakemake twice more on every node.
"""

import asyncio
import logging
import shlex
import signal
import sys
import threading
from collections.abc import AsyncIterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.iocontainers import ResourceList
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import (
    validate_or_get_slurm_job_id,
    validate_slurm_extra,
)
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from hwsweep.cluster.output import job_script, output_pattern
from hwsweep.cluster.queue import SlurmError, job_name
from hwsweep.cluster.requests import Resources, is_exclusive
from hwsweep.cluster.slurm import TRANSIENT_ERRORS, SlurmQueue, call, cancel_and_wait, require_slurm
from hwsweep.engine.batch.dispatch import Dispatcher
from hwsweep.engine.batch.task import Task, request_for
from hwsweep.errors import HwsweepError
from hwsweep.files import check_writable
from hwsweep.project.study import Study
from hwsweep.study.grid import Shard

log = logging.getLogger(__name__)


def use_for_slurm(study: Study) -> None:
    """Under any profile, so that a site's own one is as safe as ours."""

    class StudyExecutor(SweepExecutor):
        def __init__(self, workflow: Any, logger: Any) -> None:
            super().__init__(study, workflow, logger)

    ExecutorPluginRegistry().get_plugin("slurm").executor = StudyExecutor


class SweepExecutor(RemoteExecutor):  # type: ignore[misc]
    def __init__(self, study: Study, workflow: Any, logger: Any) -> None:
        self._study, self._queue = study, SlurmQueue(study.layout)
        jobs = [job for job in workflow.dag.needrun_jobs() if job.rule.name == "measure"]
        self._dispatcher = Dispatcher(
            study,
            [Shard.parse(job.wildcards.shard) for job in jobs],
            self._queue,
            workflow.remote_execution_settings.seconds_between_status_checks,
        )
        self._mutex, self._wake = threading.Lock(), threading.Event()
        self._arrived: list[Task] = []
        self._cancelled = False
        super().__init__(workflow, logger)
        try:
            self._check_before_submitting()
        except HwsweepError as error:
            sys.exit(f"hwsweep: {error}")

    def _check_before_submitting(self) -> None:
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
        for job in self.workflow.dag.needrun_jobs():
            if not job.is_local:
                task = self._task(job)
                examples[task.platform, task.takes_node and task.rule] = job, task
        for job, task in sorted(examples.values(), key=lambda each: not each[1].takes_node):
            try:
                self._sbatch(job, task, request_for(self._study, self._queue, task), "--test-only")
            except (SlurmError, WorkflowError) as error:
                unfit = "node configuration is not available" in str(error)
                partition = self._study.config.partition_for(task.platform, task.takes_node)
                if TRANSIENT_ERRORS.search(str(error)) or (
                    unfit and self._queue.nodes_are_away(partition)
                ):
                    log.warning("The %s jobs cannot start just now. %s", task.rule, error)
                    continue
                keys = f"platforms.{task.platform}.slurm" if task.takes_node else "slurm.analysis"
                raise HwsweepError(
                    f"SLURM refuses the {task.rule} jobs. {error} Correct `{keys}` in the config; "
                    "`sinfo` lists the partitions and their limits. A site's rules may need "
                    "`exclusive: false`, `mem: none` or `mem_per_cpu`. Nothing was submitted."
                ) from None

    def _task(self, job: Any) -> Task:
        overridden = self.workflow.resource_settings.overwrite_resources.get(job.rule.name, {})
        size_rank = 0
        if job.rule.name == "measure":
            size_rank = self._study.size_rank(Shard.parse(job.wildcards.shard))
        return Task(
            rule=job.rule.name,
            subject="/".join(job.wildcards),
            log=Path(job.log[0]),
            threads=job.threads,
            overrides={name: value for name, value in job.resources.items() if name in overridden},
            submit=lambda task, request: self._submit(job, task, request),
            report=lambda succeeded: self._report(job, succeeded),
            size_rank=size_rank,
        )

    def _sbatch(self, job: Any, task: Task, request: Resources, *options: str) -> str:
        layout, settings = self._study.layout, self.workflow.executor_settings
        # A profile's defaults may name the partition or account, but know nothing of the memory.
        asked = {name: value for name, value in job.resources.items() if not name.startswith("mem")}
        asked |= {name: value for name, value in request.items() if value is not None}
        described = SimpleNamespace(resources=ResourceList(fromdict=asked), threads=task.threads)
        validate_slurm_extra(described)
        parameters = {
            "run_uuid": job_name(layout),
            "slurm_logfile": output_pattern(layout, task.takes_node),
            "comment_str": task.label,
            "workdir": layout.root.absolute(),
        }
        for key in ("account", "partition"):
            value = asked.get(f"slurm_{key}")
            parameters[key] = shlex.quote(f"--{key}={value}") if value else ""
        excluded = set(filter(None, (settings.exclude_failed_nodes or "").split(",")))
        command = get_submit_command(described, parameters, settings, excluded)
        command += set_gres_string(described)
        work = job.shellcmd if task.round is None else f"{job.shellcmd} --round {task.round}"
        exclusive = is_exclusive(self._queue, asked)
        script = job_script(layout, work, max(1, asked["cpus_per_task"]), exclusive)
        return call([*shlex.split(command), *options], script)

    def _submit(self, job: Any, task: Task, request: Resources) -> str:
        answer = self._sbatch(job, task, request).strip()
        job_id = str(validate_or_get_slurm_job_id(answer.partition(";")[0], answer))
        self.logger.info(f"{task.label} is SLURM job {job_id}.")
        return job_id

    def _report(self, job: Any, succeeded: bool) -> None:
        (self.report_job_success if succeeded else self.report_job_error)(SubmittedJobInfo(job))

    def run_job(self, job: Any) -> None:
        # Snakemake would wait for every shard that it has handed over, which may take days.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        task = self._task(job)
        if task.rule != "measure":
            self.workflow.async_run(job.remove_existing_output())
            job.register()
        self._arrived.append(task)
        self._wake.set()

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        with self._mutex:
            while self._arrived:
                self._dispatcher.add(self._arrived.pop(0))
            if not self._cancelled:
                try:
                    self._dispatcher.step_if_due()
                except HwsweepError as error:
                    raise WorkflowError(str(error)) from None
        for job in active_jobs:
            yield job

    async def sleep(self) -> None:
        await asyncio.sleep(0.2)
        self._wake.wait(0.8)
        self._wake.clear()

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        with self._mutex:
            self._cancelled = True
        log.info("Cancelled %d SLURM job(s).", cancel_and_wait(self._study.layout))

    def shutdown(self) -> None:
        self.wait = False
        self._wake.set()
        super().shutdown()
