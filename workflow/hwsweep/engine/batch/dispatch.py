"""Seeing the workflow's jobs through SLURM: when each is submitted, and what follows its end."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from hwsweep.cluster.ledger import allowance, book_ended_jobs
from hwsweep.cluster.output import Output, output_path, read_output
from hwsweep.cluster.pace import Pace
from hwsweep.cluster.pending import PendingWatch
from hwsweep.cluster.queue import Queue, QueuedJob, SlurmError, is_transient, job_label
from hwsweep.cluster.requests import Resources, on_node
from hwsweep.engine.batch import rounds
from hwsweep.engine.batch.progress import Progress, note_in_log
from hwsweep.engine.batch.task import Task, nodes_for_task, request_for
from hwsweep.files import write_json
from hwsweep.project.manifest import write_manifest
from hwsweep.project.study import Study
from hwsweep.project.survey import ShardState, job_pins, shard_state
from hwsweep.store.coverage import round_mask
from hwsweep.study.grid import Shard
from hwsweep.sweeps.plan import missing_cap, plan_platform, short_cap

log = logging.getLogger(__name__)

_MOST_FRUITLESS_JOBS = 3
_RAN_OUT = ("OUT_OF_MEMORY", "TIMEOUT")


class Dispatcher:
    def __init__(
        self,
        study: Study,
        to_measure: Iterable[Shard],
        queue: Queue,
        longest_pause_s: float = 30,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._study, self._queue, self._clock = study, queue, clock
        self._tasks: dict[str, Task] = {}
        self._unfinished = Counter(shard.platform for shard in to_measure)
        self._live: list[QueuedJob] = []
        self._pace, self._progress = Pace(longest_pause_s, clock), Progress()
        self._pending = PendingWatch(queue, 60 * study.config.slurm.give_up_after, clock)
        self._round_nodes = rounds.RoundNodes(study.layout)
        # Platforms whose pins may be out of date, since the cap left no time to probe them.
        self._unprobed: set[str] = set()
        # Kinds of job that SLURM has put off in this step.
        self._put_off: set[tuple[str, bool]] = set()
        # Jobs that were cancelled only to be submitted for another node.
        self._withdrawn: set[str] = set()

    def add(self, task: Task) -> None:
        self._tasks[task.label] = task
        self._pace.hurry()

    def check_cost(self) -> str | None:
        """Returns why the run may not go on."""
        study = self._study
        plans = {name: plan_platform(study, name, probe_here=False) for name in +self._unfinished}
        if warning := short_cap(study, plans):
            log.warning("%s `hwsweep plan` shows what is dearest.", warning)
        return missing_cap(study, plans)

    def step_if_due(self) -> None:
        def has_news() -> bool:
            return any(self._output(task).finished for task in self._active() if task.job_id)

        if self._tasks and self._pace.is_due(has_news):
            self._step()

    def _active(self) -> list[Task]:
        return [each for task in self._tasks.values() for each in task.rounds or [task]]

    def _output(self, task: Task) -> Output:
        return read_output(output_path(self._study.layout, task.takes_node, str(task.job_id)))

    def _step(self) -> None:
        try:
            queue = {job.id: job for job in self._queue.jobs()}
            self._live = [job for job in queue.values() if job.is_live]
            for task in [each for each in self._active() if each.job_id]:
                self._follow(task, queue.get(str(task.job_id)))
            self._start_what_can_start()
        except SlurmError as error:
            self._progress.say("slurm", f"{error} Trying again until it works.", logging.WARNING)
        else:
            self._progress.forget("slurm")
            self._progress.show(self._live, self._unfinished)
        self._pace.note({(job.id, job.state) for job in self._live})

    def _follow(self, task: Task, job: QueuedJob | None) -> None:
        if job and job.is_live:
            self._watch(task, job)
            return
        if job and task.round is not None:
            self._round_nodes.note(job.label, job.node)
        output, job_id, task.job_id = self._output(task), task.job_id, None
        state = job.state if job else "unknown"
        if output.finished or state == "COMPLETED":
            # A shard's earlier lines only count its progress, and an analysis only names itself.
            for line in {"measure": output.lines[-1:], "probe": output.lines}.get(task.rule, ()):
                log.info("%s", line)
            # Only now are the node's cores and counter groups known.
            if task.rule == "probe" and (reason := self.check_cost()):
                self._give_up(task, reason)
            # An earlier run's job may have worked to an earlier config, so the store decides.
            elif not task.adopted:
                self._finish(task, True)
        elif job_id not in self._withdrawn:
            ending = f"SLURM job {job_id} ended as {state}"
            note_in_log(task.log, f"{ending}.", output.lines)
            self._after_early_end(task, state, ending, output)
            task.begun_on = job.node if job and not task.fruitless_jobs else ""

    def _watch(self, task: Task, job: QueuedJob) -> None:
        if not job.is_pending:
            self._pending.note_start(job)
            task.refusal = None
            if task.round is not None:
                self._round_nodes.note(job.label, job.node)
        partition = self._study.config.partition_for(task.platform, task.takes_node)
        blocked = self._pending.will_never_start(job, partition)
        waited = self._clock() - task.submitted_at
        if (blocked or rounds.waits_in_vain(job, waited)) and self._round_nodes.forget(task.label):
            log.warning("%s: its node cannot be had, so it goes on on another.", task.name)
            self._withdrawn.add(job.id)
        elif blocked:
            fix = "Correct `slurm:`."
            if "Time" in job.reason or "Wall" in job.reason:
                option = f"`--set-resources {task.rule}:runtime=MINUTES`"
                fix = f"Ask for less, with {'`slurm.time_limit`' if task.takes_node else option}."
            task.refusal = f"SLURM would never start its job ({job.reason}). {fix}"
        if blocked or job.id in self._withdrawn:
            self._queue.cancel([job])
            self._pace.hurry()

    def _after_early_end(self, task: Task, state: str, ending: str, output: Output) -> None:
        left = self._left(task)
        if left is not None and left < task.left_before:
            task.fruitless_jobs = 0
            log.info("%s: %s, and goes on from the rows that it stored", task.name, ending)
            return
        task.fruitless_jobs += 1
        task.shortfalls += state in _RAN_OUT
        # The node may be the cause.
        self._round_nodes.forget(task.label)
        cause = f"{ending}: {output.last_words}" if output.last_words else f"{ending}."
        if task.refusal:
            self._give_up(task, task.refusal)
        elif left is not None and state == "TIMEOUT":
            # The order is seeded, so the next job would begin with the same executions.
            self._give_up(
                task,
                f"It made no progress in a whole job ({ending}). Raise `slurm.time_limit` or "
                "`slurm.max_node_hours`, or raise `rounds` so that rows are stored sooner.",
            )
        elif left is None and state == "FAILED":
            self._give_up(task, output.last_words or cause)
        elif task.fruitless_jobs >= _MOST_FRUITLESS_JOBS:
            self._give_up(task, f"It made no progress in {task.fruitless_jobs} jobs. {cause}")
        else:
            log.warning("%s: %s; trying again.", task.label, ending)

    def _start_what_can_start(self) -> None:
        config = self._study.config
        used = book_ended_jobs(self._study.layout, {job.id for job in self._live})
        by_label = {job.label: job for job in self._live}
        nodes = [job for job in self._live if job.takes_node]
        busy = Counter(job.platform for job in nodes for _ in range(job.nodes))
        left = 60 * (config.slurm.max_node_hours or float("inf")) - used
        free = left - sum(job.minutes * job.nodes for job in nodes)
        self._put_off.clear()
        waiting = [each for each in self._active() if not each.job_id]
        # First those that return to a node, before another of the study's jobs takes it. Then
        # size by size, so that a cap ends the dearest sizes, and not the last regions.
        waiting.sort(key=lambda task: (not self._round_nodes.get(task.label), task.size_rank))
        while waiting:
            task = waiting.pop(0)
            if job := by_label.get(task.label):
                self._adopt(task, job)
            elif queued := self._queued_rounds(task, nodes):
                waiting[:0] = self._spread(task, queued)
            elif (task.platform, task.takes_node) in self._put_off or self._node_is_taken(task):
                continue
            elif not task.takes_node:
                self._submit(task, request_for(self._study, self._queue, task))
            elif self._lacks_room(task, busy[task.platform]):
                continue
            elif free < (count := nodes_for_task(self._study, task)) <= left:
                continue  # The jobs in the queue may leave some of what they reserved.
            elif self._is_complete(task):
                self._write_manifest(task)
                self._finish(task, True)
            elif left < count:
                self._give_up_at_cap(task, used)
            elif self._is_long(task, request := request_for(self._study, self._queue, task)):
                waiting[:0] = self._spread(task, [])
            else:
                request["runtime"] = allowance(request["runtime"], free, count)
                if self._submit(task, request):
                    busy[task.platform] += count
                    free -= request["runtime"] * count

    def _lacks_room(self, task: Task, busy: int) -> bool:
        """A job of more than `max_nodes` nodes runs alone."""
        most = self._study.config.platforms[task.platform].slurm.max_nodes
        return busy >= most or (busy > 0 and busy + nodes_for_task(self._study, task) > most)

    def _adopt(self, task: Task, job: QueuedJob) -> None:
        log.info("%s: following job %s, which is queued already", task.name, job.id)
        task.left_before = self._left(task) or 0
        task.job_id, task.adopted = job.id, task.rule == "measure"
        task.submitted_at = self._clock()

    def _queued_rounds(self, task: Task, jobs: list[QueuedJob]) -> list[int]:
        """Those of the task's shard that an earlier run has left in the queue."""
        if task.rule != "measure" or task.round is not None:
            return []
        return [job.round for job in jobs if job.subject == task.subject and job.round is not None]

    def _round_labels(self, task: Task) -> list[str]:
        return [job_label(task.rule, task.subject, n) for n in range(self._study.config.rounds)]

    def _node_is_taken(self, task: Task) -> bool:
        """By another round, behind which the job would wait so long that it was moved."""
        if not (node := self._round_nodes.get(task.label)):
            return False
        labels = self._round_labels(task)
        return any(
            self._round_nodes.get(job.label) == node for job in self._live if job.label in labels
        )

    def _is_long(self, task: Task, request: Resources) -> bool:
        if task.round is not None or not (states := self._lacking(task)):
            return False
        # One that has begun so goes on so, to keep each round on its node.
        begun = any(map(self._round_nodes.get, self._round_labels(task)))
        return rounds.may_spread(self._study, states) and (
            begun or rounds.is_long(self._study, states, request["runtime"])
        )

    def _spread(self, task: Task, queued: list[int]) -> list[Task]:
        states = self._lacking(task)
        numbers = {*queued, *rounds.open_rounds(states, self._study.config.rounds)}
        task.left_before = rounds.rows_left(states)
        log.info("%s: spread over nodes, in %d round(s)", task.name, len(numbers))
        task.rounds = [replace(task, round=n, rounds=[], fruitless_jobs=0) for n in sorted(numbers)]
        # A job for the whole shard takes the rounds in order, so it ended within the first.
        for first in task.rounds[:1]:
            self._round_nodes.note(first.label, task.begun_on)
        task.begun_on = ""
        if states:
            self._round_nodes.follow_the_first_stage(self._round_labels(task), states[0])
        return task.rounds

    def _end_round(self, round_: Task) -> None:
        """After the last of them, the shard goes on as any other, or fails for their reason."""
        task = self._tasks[job_label(round_.rule, round_.subject)]
        task.rounds.remove(round_)
        task.refusal = task.refusal or round_.refusal
        if task.rounds or not (left := self._left(task)):
            return
        task.fruitless_jobs = 0 if left < task.left_before else task.fruitless_jobs + 1
        if task.refusal or task.fruitless_jobs >= _MOST_FRUITLESS_JOBS:
            reason = task.refusal or "The jobs of its rounds end, and store nothing."
            self._give_up(task, reason, quietly=bool(task.refusal))

    def _is_complete(self, task: Task) -> bool:
        """Also notes what is missing now, to tell later whether the next job made progress."""
        left = self._left(task)
        task.left_before = left or 0
        return left == 0

    def _left(self, task: Task) -> int | None:
        if not (states := self._states(task)):
            return None
        if task.round is None:
            return rounds.rows_left(states)
        return rounds.rows_left(states, round_mask(task.round, self._study.config.rounds))

    def _states(self, task: Task) -> list[ShardState]:
        """Of the shards that its job measures. There are none while one of them lacks a pin."""
        if task.rule != "measure" or task.platform in self._unprobed:
            return []
        pins = job_pins(self._study, Shard.parse(task.subject))
        states = [shard_state(self._study, shard, pin) for shard, pin in pins.items() if pin]
        return states if len(states) == len(pins) else []

    def _lacking(self, task: Task) -> list[ShardState]:
        return [state for state in self._states(task) if state.missing]

    def _submit(self, task: Task, request: Resources) -> bool:
        node = self._round_nodes.get(task.label)
        try:
            task.job_id = task.submit(task, on_node(request, node) if node else request)
        except SlurmError as error:
            if is_transient(error):
                self._put_off.add((task.platform, task.takes_node))
                text = f"{task.platform or 'study'}: {error} Trying again until it works."
                self._progress.say(f"refusal {task.platform}", text, logging.WARNING)
            elif not self._round_nodes.forget(task.label):
                self._give_up(task, str(error))
            return False
        task.adopted, task.submitted_at = False, self._clock()
        self._live.append(QueuedJob(task.job_id, "PENDING", "None", 0, task.label))
        return True

    def _give_up_at_cap(self, task: Task, used: float) -> None:
        reason = (
            f"The study has used {used / 60:.3g} of its {self._study.config.slurm.max_node_hours:g}"
            " node-hours. Raise `slurm.max_node_hours` to go on."
        )
        self._progress.say("cap", reason, logging.WARNING)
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
        note_in_log(task.log, f"error: {reason}")
        task.refusal = reason
        self._write_manifest(task, reason)
        self._finish(task, task.rule == "measure")

    def _write_manifest(self, task: Task, error: str | None = None) -> None:
        if task.rule == "measure" and task.round is None:
            shard = Shard.parse(task.subject)
            write_manifest(self._study.layout, shard, self._states(task), error)

    def _finish(self, task: Task, succeeded: bool) -> None:
        if task.round is not None:
            self._end_round(task)
            return
        del self._tasks[task.label]
        self._unfinished[task.platform] -= task.rule == "measure"
        task.report(succeeded)
