"""Telling a job that SLURM will never start from one that only waits.

A reason is only the last thing that one of SLURM's schedulers noted, and a later pass may start
the job all the same.
"""

import re
from collections.abc import Callable

from hwsweep.cluster.queue import Queue, QueuedJob

# Reasons that waiting does not mend. Not PartitionConfig, which stands until the scheduler has
# found the real reason. squeue prints a sentence in place of some.
_BLOCKING = re.compile(
    r"Partition(Time|Node)Limit|BadConstraints|Invalid(Account|QOS)|MaxMemPerLimit"
    r"|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
    r"|DependencyNeverSatisfied|Reservation(Deleted|Invalid| \S+ (was deleted|is invalid))"
    r"|.* permitted to use this partition.*"
)
# Newer versions go back to this between two passes.
_NOT_LOOKED_AT = "None"


def is_blocking(job: QueuedJob) -> bool:
    return job.is_pending and bool(_BLOCKING.fullmatch(job.reason))


def harmless_because(job: QueuedJob, queue: Queue, partition: str | None) -> str | None:
    """For a blocking reason that does not mean what it says."""
    if job.reason == "InvalidAccount" and not queue.enforces_accounts():
        # From 23.11 on, and for as long as the job waits for a free node.
        return "this cluster checks no accounts, and shows that for sound jobs too"
    if job.reason == "PartitionNodeLimit" and queue.nodes_are_away(partition):
        return "nodes of its partition are down or drained"
    return None


class PendingWatch:
    def __init__(self, queue: Queue, patience_s: float, clock: Callable[[], float]) -> None:
        self._queue, self._patience_s, self._clock = queue, patience_s, clock
        # By job: its blocking reason, and since when it has stood.
        self._since: dict[str, tuple[str, float]] = {}
        self._final: set[tuple[str, str, int, str]] = set()

    def will_never_start(self, job: QueuedJob, partition: str | None) -> bool:
        if not is_blocking(job):
            if job.reason != _NOT_LOOKED_AT or not job.is_pending:
                self._since.pop(job.id, None)
            return False
        if self._since.get(job.id, ("",))[0] != job.reason:
            self._since[job.id] = job.reason, self._clock()
        # A platform's collectors ask for the same, so hundreds need not each wait it out.
        kind = job.rule, job.platform, job.minutes, job.reason
        if kind not in self._final and self._clock() - self._since[job.id][1] < self._patience_s:
            return False
        if harmless_because(job, self._queue, partition):
            self._final.discard(kind)
            del self._since[job.id]
            return False
        if job.rule == "measure":
            self._final.add(kind)
        return True

    def note_start(self, job: QueuedJob) -> None:
        """One of its kind has started, so whatever blocked the others may be mended."""
        self._final -= {kind for kind in self._final if kind[:2] == (job.rule, job.platform)}
