"""A study's jobs in the queue, and all that the dispatcher needs of a cluster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from hwsweep.errors import HwsweepError
from hwsweep.files import digest
from hwsweep.study.layout import Layout

# The rules whose jobs run on a platform's own nodes, and count as node-hours.
NODE_RULES = ("probe", "pilot", "measure")
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"),
}
# What sbatch says when the same request may succeed later.
TRANSIENT_ERRORS = re.compile(
    r"(Max|Grp)Submit|inactive or drain|down, drained or reserved|not available now|Rate limit"
    r"|Unable to contact|timed out|no answer|temporarily"
)


class SlurmError(HwsweepError):
    """One of SLURM's commands failed."""


def is_transient(error: HwsweepError) -> bool:
    return bool(TRANSIENT_ERRORS.search(str(error)))


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    reason: str
    # The time limit; 0 if there is none.
    minutes: int
    label: str
    # Empty until it starts. Several are in SLURM's notation, such as a[1-2].
    node: str = ""
    nodes: int = 1

    @property
    def is_live(self) -> bool:
        return self.state not in _ENDED

    @property
    def is_pending(self) -> bool:
        return self.state == "PENDING"

    @property
    def rule(self) -> str:
        return self.label.partition(" ")[0]

    @property
    def takes_node(self) -> bool:
        return self.rule in NODE_RULES

    @property
    def subject(self) -> str:
        """Without the round, where the job measures only one."""
        return self.label.partition(" ")[2].partition(" round ")[0]

    @property
    def round(self) -> int | None:
        number = self.label.partition(" round ")[2]
        return int(number) if number.isdigit() else None

    @property
    def platform(self) -> str:
        return self.subject.partition("/")[0]


@dataclass(frozen=True)
class NodeKind:
    """Like nodes of one partition."""

    megabytes: int
    # The partition's time limit; None if there is none.
    minutes: int | None
    cpus: int
    gpus: int = 0
    features: frozenset[str] = frozenset()
    # Whether the partition's OverSubscribe=FORCE lets other jobs in, whatever a job asks for.
    always_shared: bool = False


class Queue(Protocol):
    """Each may raise SlurmError. A partition of None is the default one."""

    def jobs(self) -> list[QueuedJob]:
        """The study's, also those that ended a short while ago."""

    def cancel(self, jobs: Sequence[QueuedJob]) -> None: ...

    def node_kinds(self, partition: str | None) -> list[NodeKind]: ...

    def nodes_are_away(self, partition: str | None) -> bool:
        """Whether some are down or drained, so that a sound request may not fit just now."""

    def enforces_accounts(self) -> bool: ...


def job_name(layout: Layout) -> str:
    """The same for every run of a study, so that a run finds the jobs of the one before."""
    return f"hwsweep-{digest(str(layout.results.resolve()))[:10]}"


def job_label(rule: str, subject: object, round_: int | None = None) -> str:
    """A job's comment, such as `measure epyc/stream/triad/L2x1`."""
    return f"{rule} {subject}".strip() + ("" if round_ is None else f" round {round_}")
