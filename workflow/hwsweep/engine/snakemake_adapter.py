"""All that hwsweep knows of the insides of Snakemake and its SLURM plugin.

They change between minor versions, so pyproject.toml admits only the tested ones, and no other
module imports them. Importing this one takes most of a second.
"""

import asyncio
import hashlib
import io
import logging
import os
import shlex
import shutil
import signal
import sys
import threading
import time
import traceback
from argparse import Namespace
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import redirect_stderr, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import snakemake.cli
import snakemake.workflow
from snakemake.io import IOCache, Mtime, _IOFile
from snakemake.iocontainers import ResourceList
from snakemake.jobs import Job as SnakemakeJob
from snakemake.logging import LoggerManager, logger
from snakemake.persistence.file import FilePersistence
from snakemake.scheduling.job_scheduler import JobScheduler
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

from hwsweep.cluster.requests import Resources
from hwsweep.engine.installation import pipeline_folder
from hwsweep.engine.launch import Intent
from hwsweep.errors import HwsweepError
from hwsweep.files import json_bytes

# Options with which Snakemake only looks, and those with which it changes files but runs no job.
_DRY_OPTIONS = (
    *("dryrun", "dag", "rulegraph", "filegraph", "d3dag", "lint", "summary", "detailed_summary"),
    *("list_rules", "list_target_rules", "list_changes", "list_input_changes", "list_untracked"),
    *("list_params_changes", "print_compilation"),
)
_UPKEEP_OPTIONS = (
    *("unlock", "cleanup_metadata", "delete_all_output", "delete_temp_output"),
    *("touch", "report", "archive"),
)
# Snakemake's further ways of saying that a job failed.
_REPEATED = (
    "RuleException",
    "Exiting because a job",
    "Shutting down",
    "At least one job did not",
    "WorkflowError:\nAt least one job did not",
)


def main(arguments: list[str], dry: bool = False) -> None:
    """Snakemake's own command, in this process, which it ends."""
    if dry:
        LoggerManager.setup_logfile = lambda *_, **__: None
        # Under `| head`, Snakemake would print tracebacks, and a dry run has nothing to save.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    JobScheduler._schedule_reevalutation = _look_again_later
    snakemake.cli.main(arguments)


def _look_again_later(scheduler: Any, delay: int) -> None:
    """Snakemake's own timer would keep the process for a second after its last job."""
    timer = threading.Timer(delay, scheduler._open_jobs.release)
    timer.daemon = True
    timer.start()


def parse_intent(arguments: list[str]) -> Intent:
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            snakefile = str(pipeline_folder() / "Snakefile")
            _, parsed = snakemake.cli.parse_args(["--snakefile", snakefile, *arguments])
    except (SystemExit, Exception) as error:
        reason = complaint.getvalue().strip().rpartition("\n")[2].partition("error: ")[2]
        raise HwsweepError(
            f"Snakemake refuses these options: {reason or complaint.getvalue().strip() or error}. "
            "`snakemake --help` lists them."
        ) from None
    if parsed.directory:
        raise HwsweepError("Name the study folder with -C DIR, not with --directory.")
    return Intent(
        targets=parsed.targets or [],
        runs_jobs=not _has_any(parsed, (*_DRY_OPTIONS, *_UPKEEP_OPTIONS)),
        dry=_has_any(parsed, _DRY_OPTIONS),
        local=parsed.executor in (None, "local"),
        overrides_config=bool(parsed.config or parsed.configfile),
        sets_cores=parsed.cores is not None or parsed.jobs is not None,
        sets_verbosity=bool(parsed.quiet is not None or parsed.verbose or parsed.printshellcmds),
    )


def _has_any(parsed: Namespace, options: Collection[str]) -> bool:
    return any(getattr(parsed, option) for option in options)


class _TerseFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if getattr(record, "event", None) == "job_error":
            logs = ", ".join(getattr(record, "log", ()))
            return f"A {getattr(record, 'rule_name', '')} job failed. Its log is {logs}."
        return record.getMessage()


def shorten_messages() -> None:
    """Jobs show their own progress and errors, so keep Snakemake's account to its log file.

    Its --quiet would hide its own errors too, and empty that file.
    """
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.setLevel(logging.WARNING)
            handler.setFormatter(_TerseFormatter())
            handler.addFilter(lambda record: not record.getMessage().startswith(_REPEATED))


class Workflow:
    """The Snakefile's `workflow`. The current folder is the study's."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_main_process(self) -> bool:
        return bool(self._workflow.is_main_process)

    @property
    def is_local(self) -> bool:
        """Known only once the Snakefile has been read."""
        return bool(self._workflow.local_exec)

    @property
    def is_dry(self) -> bool:
        # The workflow is never told of options such as --dag, so ask its caller.
        for frame, _ in traceback.walk_stack(None):
            if frame.f_code is snakemake.cli.args_to_api.__code__:
                return _has_any(frame.f_locals["args"], _DRY_OPTIONS)
        return bool(self._workflow.output_settings.dryrun)

    @property
    def seconds_between_status_checks(self) -> float:
        return float(self._workflow.remote_execution_settings.seconds_between_status_checks)

    def subjects_to_run(self, rules: Collection[str]) -> list[str]:
        jobs = self._workflow.dag.needrun_jobs()
        return ["/".join(job.wildcards) for job in jobs if job.rule.name in rules]

    def has_job(self, rule: str) -> bool:
        return any(job.rule.name == rule for job in self._workflow.dag.jobs)

    def await_checkpoint(self, rule: str, **wildcards: str) -> None:
        """Until that job has run, Snakemake puts off the rule whose input function calls this."""
        getattr(self._workflow.globals["checkpoints"], rule).get(**wildcards)

    def remove_locks(self) -> None:
        shutil.rmtree(".snakemake/locks", ignore_errors=True)

    def pretend(self) -> "PretendedChanges":
        """From here on Snakemake writes nothing in the study, and sees the changes as made."""
        cache = IOCache(max_wait_time=0)  # An inventory would find the files that are hidden.
        workflow, scratch = self._workflow, self._workflow.snakemake_tmp_dir
        for name in ("metadata", "incomplete"):
            if (records := Path(".snakemake", name).absolute()).is_dir():
                (scratch / name).symlink_to(records)

        def persistence(**options: Any) -> Any:
            # This is made after the workflow's own cache, and before any file is looked at.
            workflow.iocache = cache
            return FilePersistence(**options | {"path": scratch})

        snakemake.workflow.FilePersistence = persistence
        # These two pass the cache by. No input is a pipe, and a read-only study may be looked at.
        _IOFile.is_fifo = lambda _: False
        if not os.access(os.curdir, os.W_OK):
            SnakemakeJob.check_protected_output = lambda _: asyncio.sleep(0)
        return PretendedChanges(cache)


class PretendedChanges:
    """Entries in the cache through which Snakemake looks at files. A dry run never clears it."""

    dry = True

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def write_json(self, path: Path, value: object) -> None:
        name, content = str(path), json_bytes(value)
        with suppress(OSError):
            if path.read_bytes() == content:
                return
        self._cache.exists_local[name] = True
        self._cache.mtime[name] = Mtime(local=time.time())
        self._cache.size[name] = len(content)
        self._cache.checksum[name] = f"sha256:{hashlib.sha256(content).hexdigest()}"

    def remove(self, path: Path) -> None:
        self._cache.exists_local[str(path)] = False

    def make_way(self, path: Path, checksum: str | None) -> None:
        self.remove(path)


class ClusterJob:
    """One of the workflow's jobs, which Snakemake leaves to a `Runner`."""

    def __init__(self, job: Any, executor: "_Executor") -> None:
        self._job, self._executor = job, executor
        self.rule: str = job.rule.name
        self.subject = "/".join(job.wildcards)
        self.log = Path(job.log[0])
        self.threads: int = job.threads
        self.resources: Resources = dict(job.resources.items())
        # What --set-resources says.
        names = executor.workflow.resource_settings.overwrite_resources.get(self.rule, {})
        self.overrides = {name: value for name, value in self.resources.items() if name in names}

    @property
    def command(self) -> str:
        return str(self._job.shellcmd)

    def sbatch(self, asked: Resources, name: str, label: str, output: object) -> list[str]:
        """The command, without a script."""
        settings = self._executor.workflow.executor_settings
        job = SimpleNamespace(resources=ResourceList(fromdict=asked), threads=self.threads)
        parameters = {"run_uuid": name, "comment_str": label, "slurm_logfile": output}
        parameters["workdir"] = Path.cwd()
        for key in ("account", "partition"):
            value = asked.get(f"slurm_{key}")
            parameters[key] = shlex.quote(f"--{key}={value}") if value else ""
        excluded = set(filter(None, (settings.exclude_failed_nodes or "").split(",")))
        try:
            validate_slurm_extra(job)
            command = get_submit_command(job, parameters, settings, excluded)
            return shlex.split(command + set_gres_string(job))
        except WorkflowError as error:
            raise InvalidRequest(str(error)) from None

    def note_submission(self, label: str, answer: str) -> str:
        """Returns the id in sbatch's answer."""
        job_id = str(validate_or_get_slurm_job_id(answer.partition(";")[0], answer))
        logger.info(f"{label} is SLURM job {job_id}.")
        return job_id

    def report(self, succeeded: bool) -> None:
        executor = self._executor
        report = executor.report_job_success if succeeded else executor.report_job_error
        report(SubmittedJobInfo(self._job))


class InvalidRequest(HwsweepError):
    """The SLURM plugin makes no command of it."""


class Runner(Protocol):
    """Sees jobs through SLURM. One thread at a time calls it."""

    def add(self, job: ClusterJob) -> None: ...

    def step(self) -> None:
        """Called about once a second."""

    def cancel(self) -> None: ...


def replace_slurm_executor(start: Callable[[list[ClusterJob]], Runner]) -> None:
    """Under any profile, so that a site's own one is as safe as ours. `start` gets the plan."""

    class Executor(_Executor):
        def __init__(self, workflow: Any, logger: Any) -> None:
            super().__init__(start, workflow, logger)

    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor


class _Executor(RemoteExecutor):  # type: ignore[misc]
    def __init__(
        self, start: Callable[[list[ClusterJob]], Runner], workflow: Any, logger: Any
    ) -> None:
        self.workflow = workflow
        planned = (job for job in workflow.dag.needrun_jobs() if not job.is_local)
        try:
            self._runner = start([ClusterJob(job, self) for job in planned])
        except HwsweepError as error:
            sys.exit(f"hwsweep: {error}")
        self._mutex, self._wake = threading.Lock(), threading.Event()
        self._arrived: list[ClusterJob] = []
        self._cancelled = False
        # Last, since it starts the thread that checks the jobs.
        super().__init__(workflow, logger)

    def run_job(self, job: Any) -> None:
        # Snakemake would wait for every shard that it has handed over, which may take days.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        arrival = ClusterJob(job, self)
        # An earlier run's collector may be writing the manifest just now.
        if arrival.rule != "measure":
            self.workflow.async_run(job.remove_existing_output())
            job.register()
        self._arrived.append(arrival)
        self._wake.set()

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        with self._mutex:
            while self._arrived:
                self._runner.add(self._arrived.pop(0))
            if not self._cancelled:
                try:
                    self._runner.step()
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
        self._runner.cancel()

    def shutdown(self) -> None:
        self.wait = False
        self._wake.set()
        super().shutdown()
