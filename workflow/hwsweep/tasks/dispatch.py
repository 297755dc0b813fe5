"""Seeing the workflow's jobs through SLURM: when each is submitted, and what follows its end."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hwsweep.cluster.ledger import allowance, book_ended_jobs
from hwsweep.cluster.output import Output, output_path, read_output
from hwsweep.cluster.queue import (
    EXCLUSIVE_RULES,
    QueuedJob,
    SlurmError,
    cancel,
    job_label,
    study_jobs,
)
from hwsweep.cluster.requests import Need, Resources, analysis, whole_node
from hwsweep.files import write_json, writing_to
from hwsweep.store.pins import read_pin
from hwsweep.study.config import Platform
from hwsweep.study.grid import Shard
from hwsweep.tasks.manifest import write_manifest
from hwsweep.tasks.needs import analysis_need
from hwsweep.tasks.study import Study
from hwsweep.tasks.survey import ShardState, shard_state

log = logging.getLogger(__name__)

_MOST_FRUITLESS_JOBS = 3
_RAN_OUT = ("OUT_OF_MEMORY", "TIMEOUT")
# What sbatch says when the same request may succeed later.
PASSING = re.compile(r"(Max|Grp)Submit|inactive or drain|Unable to contact|timed out|no answer")


@dataclass(eq=False)
class Task:
    """One of the workflow's jobs, which may take several of SLURM's."""

    rule: str
    # The shard, the platform, or the platform and region; empty for the whole study.
    subject: str
    log: Path
    threads: int
    # What Snakemake's --set-resources says, which comes before the config.
    overrides: Resources
    # Returns SLURM's id for the job.
    submit: Callable[[Resources], str]
    # Takes whether the task succeeded.
    report: Callable[[bool], None]
    job_id: str | None = None
    adopted: bool = False
    fruitless_jobs: int = 0
    shortfalls: int = 0
    missing_before: int = 0
    refusal: str | None = None

    @property
    def label(self) -> str:
        return job_label(self.rule, self.subject)

    @property
    def platform(self) -> str:
        return self.subject.partition("/")[0]

    @property
    def is_exclusive(self) -> bool:
        return self.rule in EXCLUSIVE_RULES


def request_for(study: Study, task: Task) -> Resources:
    platforms = study.config.platforms
    # Imports and the analyses across platforms have no platform's settings of their own.
    platform = platforms.get(task.platform) or next(iter(platforms.values()), Platform())
    if task.is_exclusive:
        return whole_node(platform, task.rule) | task.overrides
    need, factor = analysis_need(study, task.rule, task.subject, task.threads), 2**task.shortfalls
    need = Need(need.megabytes * factor, need.minutes * factor, need.cpus)
    return analysis(study.config.slurm.analysis, platform, need) | task.overrides


class Dispatcher:
    def __init__(self, study: Study, pending: list[Shard]) -> None:
        self._study = study
        self._tasks: dict[str, Task] = {}
        self._unfinished = Counter(shard.platform for shard in pending)
        self._live: list[QueuedJob] = []
        self._said: dict[str, str] = {}
        # Platforms whose pins may be out of date, since the cap left no time to probe them.
        self._unprobed: set[str] = set()
        # Kinds of job that SLURM has put off in this step.
        self._put_off: set[tuple[str, bool]] = set()

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    def add(self, task: Task) -> None:
        self._tasks[task.label] = task

    def step(self) -> None:
        try:
            queue = {job.id: job for job in study_jobs(self._study.layout)}
            self._live = [job for job in queue.values() if job.is_live]
            for task in [each for each in self._tasks.values() if each.job_id]:
                self._follow(task, queue.get(str(task.job_id)))
            self._start_what_can_start()
        except SlurmError as error:
            self._say("slurm", f"{error} Trying again until it works.", logging.WARNING)
        else:
            self._said.pop("slurm", None)
            self._show_progress()

    def _follow(self, task: Task, job: QueuedJob | None) -> None:
        if job and job.will_never_start:
            fix = "Correct `slurm:`."
            if "Time" in job.reason or "Wall" in job.reason:
                option = f"`--set-resources {task.rule}:runtime=MINUTES`"
                fix = f"Ask for less, with {'`slurm.time_limit`' if task.is_exclusive else option}."
            task.refusal = f"SLURM would never start its job ({job.reason}). {fix}"
            cancel([job])
        if job and job.is_live:
            return
        job_id, task.job_id = str(task.job_id), None
        output = read_output(output_path(self._study.layout, task.is_exclusive, job_id))
        state = job.state if job else "unknown"
        if output.finished or state == "COMPLETED":
            # A shard's earlier lines only count its progress, and an analysis only names itself.
            for line in {"measure": output.lines[-1:], "probe": output.lines}.get(task.rule, ()):
                log.info("%s", line)
            # An earlier run's job may have worked to an earlier config, so the store decides.
            if not task.adopted:
                self._finish(task, True)
        else:
            ending = f"SLURM job {job_id} ended as {state}"
            self._note_in_log(task, f"{ending}.", output)
            self._after_early_end(task, state, ending, output)

    def _after_early_end(self, task: Task, state: str, ending: str, output: Output) -> None:
        held = self._shard_state(task)
        if held and held.missing < task.missing_before:
            task.fruitless_jobs = 0
            log.info("%s: %s, with %s executions to go", task.subject, ending, f"{held.missing:,}")
            return
        task.fruitless_jobs += 1
        task.shortfalls += state in _RAN_OUT
        cause = f"{ending}: {output.last_words}" if output.last_words else f"{ending}."
        if task.refusal:
            self._give_up(task, task.refusal)
        elif held and state == "TIMEOUT":
            # The order is seeded, so the next job would begin with the same executions.
            self._give_up(
                task,
                f"It made no progress in a whole job ({ending}). Raise `slurm.time_limit` or "
                "`slurm.max_node_hours`, or raise `rounds` so that rows are stored sooner.",
            )
        elif not held and state == "FAILED":
            self._give_up(task, output.last_words or cause)
        elif task.fruitless_jobs >= _MOST_FRUITLESS_JOBS:
            self._give_up(task, f"It made no progress in {task.fruitless_jobs} jobs. {cause}")
        else:
            log.warning("%s: %s; trying again.", task.label, ending)

    def _start_what_can_start(self) -> None:
        config = self._study.config
        used = book_ended_jobs(self._study.layout, {job.id for job in self._live})
        by_label = {job.label: job for job in self._live}
        nodes = [job for job in self._live if job.rule in EXCLUSIVE_RULES]
        busy = Counter(job.platform for job in nodes)
        left = 60 * (config.slurm.max_node_hours or float("inf")) - used
        free = left - sum(job.minutes for job in nodes)
        self._put_off.clear()
        for task in [each for each in self._tasks.values() if not each.job_id]:
            if job := by_label.get(task.label):
                log.info("%s: following job %s, which is queued already", task.subject, job.id)
                self._is_complete(task)
                task.job_id, task.adopted = job.id, task.rule == "measure"
            elif (task.platform, task.is_exclusive) in self._put_off:
                continue
            elif not task.is_exclusive:
                self._submit(task, request_for(self._study, task))
            elif busy[task.platform] >= config.platforms[task.platform].slurm.max_nodes:
                continue
            elif free < 1 <= left:
                continue  # The jobs in the queue may leave some of what they reserved.
            elif self._is_complete(task):
                write_manifest(
                    self._study.layout, Shard.parse(task.subject), self._shard_state(task)
                )
                self._finish(task, True)
            elif left < 1:
                self._give_up_at_cap(task, used)
            else:
                request = request_for(self._study, task)
                request["runtime"] = allowance(request["runtime"], free)
                if self._submit(task, request):
                    busy[task.platform] += 1
                    free -= request["runtime"]

    def _is_complete(self, task: Task) -> bool:
        """Also notes what is missing now, to tell later whether the next job made progress."""
        held = self._shard_state(task)
        task.missing_before = held.missing if held else 0
        return held is not None and not held.missing

    def _shard_state(self, task: Task) -> ShardState | None:
        if task.rule != "measure" or task.platform in self._unprobed:
            return None
        shard = Shard.parse(task.subject)
        pin = read_pin(self._study.layout.store, shard.platform, shard.region)
        return shard_state(self._study, shard, pin) if pin else None

    def _submit(self, task: Task, request: Resources) -> bool:
        try:
            task.job_id, task.adopted = task.submit(request), False
        except SlurmError as error:
            if PASSING.search(str(error)):
                self._put_off.add((task.platform, task.is_exclusive))
                text = f"{task.platform or 'study'}: {error} Trying again until it works."
                self._say(f"refusal {task.platform}", text, logging.WARNING)
            else:
                self._give_up(task, str(error))
            return False
        self._live.append(QueuedJob(task.job_id, "PENDING", "None", 0, task.label))
        return True

    def _give_up_at_cap(self, task: Task, used: float) -> None:
        reason = (
            f"The study has used {used / 60:.3g} of its {self._study.config.slurm.max_node_hours:g}"
            " node-hours. Raise `slurm.max_node_hours` to go on."
        )
        self._say("cap", reason, logging.WARNING)
        if task.rule == "probe":
            # So that the shards can give this reason, and the report is made of what there is.
            write_json(self._study.layout.probe(task.platform), {})
            self._unprobed.add(task.platform)
            self._finish(task, True)
        else:
            self._give_up(task, reason, quietly=task.rule == "measure")

    def _give_up(self, task: Task, reason: str, quietly: bool = False) -> None:
        """A shard says why in its manifest, so that the others and the report go on."""
        if not quietly:
            log.error("%s: %s", task.label, reason)
        self._note_in_log(task, f"error: {reason}")
        if task.rule == "measure":
            shard = Shard.parse(task.subject)
            write_manifest(self._study.layout, shard, self._shard_state(task), reason)
        self._finish(task, task.rule == "measure")

    def _note_in_log(self, task: Task, line: str, output: Output | None = None) -> None:
        """With what only SLURM's file has, such as a traceback or the kernel's complaint."""
        with writing_to(task.log.parent), task.log.open("a+", errors="replace") as file:
            file.seek(0)
            known = set(file.read().splitlines())
            unseen = [each for each in (output.lines if output else ()) if each not in known]
            print(*unseen, line, sep="\n", file=file)

    def _finish(self, task: Task, succeeded: bool) -> None:
        del self._tasks[task.label]
        self._unfinished[task.platform] -= task.rule == "measure"
        task.report(succeeded)

    def _show_progress(self) -> None:
        for name in sorted({job.platform for job in self._live}):
            jobs = [job for job in self._live if job.platform == name]
            pending = [job for job in jobs if job.is_pending]
            # A job that was submitted a moment ago has no reason yet, and may start at once.
            if reasons := {job.reason for job in pending} - {"None"}:
                text = f"{len(pending)} job(s) wait in the queue ({', '.join(sorted(reasons))})"
            elif not pending:
                text = f"running {', '.join(sorted({job.rule for job in jobs}))}"
            else:
                continue
            if self._unfinished[name]:
                text += f"; {len(jobs) - len(pending)} node(s) at work, "
                text += f"{self._unfinished[name]} shard(s) to go"
            self._say(f"platform {name}", f"{name or 'study'}: {text}")

    def _say(self, topic: str, text: str, level: int = logging.INFO) -> None:
        """Only when it has changed, since a sweep's log would otherwise fill with one line."""
        if self._said.get(topic) != text:
            self._said[topic] = text
            log.log(level, "%s", text)
