"""A study's jobs in SLURM's queue. Nothing here needs accounting."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hwsweep.errors import HwsweepError
from hwsweep.files import digest
from hwsweep.study.durations import slurm_minutes
from hwsweep.study.layout import Layout

# The rules whose jobs have a node to themselves.
EXCLUSIVE_RULES = ("probe", "pilot", "measure")
_PATIENCE_S = 60
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"),
}
# Reasons for which SLURM keeps a job pending for ever. Not PartitionConfig, which stands until
# the scheduler has found the real reason.
_HOPELESS = re.compile(
    r"Partition(Time|Node)Limit|BadConstraints|Invalid(Account|QOS)"
    r"|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)


class SlurmError(HwsweepError):
    """One of SLURM's commands failed."""


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    reason: str
    # The time limit; 0 if there is none.
    minutes: int
    label: str

    @property
    def is_live(self) -> bool:
        return self.state not in _ENDED

    @property
    def is_pending(self) -> bool:
        return self.state == "PENDING"

    @property
    def will_never_start(self) -> bool:
        return self.is_pending and bool(_HOPELESS.fullmatch(self.reason))

    @property
    def rule(self) -> str:
        return self.label.partition(" ")[0]

    @property
    def platform(self) -> str:
        return self.label.partition(" ")[2].partition("/")[0]


def job_name(layout: Layout) -> str:
    """The same for every run of a study, so that a run finds the jobs of the one before."""
    return f"hwsweep-{digest(str(layout.results.resolve()))[:10]}"


def job_label(rule: str, subject: object) -> str:
    """A job's comment, such as `measure epyc/stream/triad/L2x1`."""
    return f"{rule} {subject}".strip()


def require_slurm() -> None:
    for program in ("sbatch", "squeue", "scancel", "sinfo"):
        if not shutil.which(program):
            raise HwsweepError(
                f"There is no `{program}` on PATH. Run this on a cluster's login node, with "
                "SLURM's module loaded, or leave out `--profile slurm` to measure this machine."
            )


def call(command: Sequence[str], script: str = "") -> str:
    # Where the run is itself a job, its own limits must not pass to the jobs that it submits.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM_", "SQUEUE_", "SINFO_", "SCANCEL_"))
        or name.startswith(("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS"))
    }
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=_PATIENCE_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"`{command[0]}` gave no answer within {_PATIENCE_S} s.") from None
    except OSError as error:
        raise SlurmError(f"`{command[0]}` cannot be run: {error.strerror}.") from None
    if done.returncode:
        said = [re.sub(r"^\w+: (error|fatal): ", "", line) for line in done.stderr.splitlines()]
        raise SlurmError(f"`{command[0]}` says: {'; '.join(filter(None, said)).rstrip('.')}.")
    return done.stdout


def nodes_are_away(partition: str | None) -> bool:
    """Whether some are down or drained, so that a sound request may not fit just now."""
    chosen = [f"--partition={partition}"] if partition else []
    states = call(["sinfo", "--noheader", "--all", "--format=%T", *chosen])
    return bool(re.search(r"down|drain|maint|fail|reserved|\*", states))


def study_jobs(layout: Layout) -> list[QueuedJob]:
    """Also those that ended a short while ago, for as long as SLURM remembers them."""
    options = ["--noheader", "--all", "--states=all", "--format=%i|%T|%r|%l|%k"]
    jobs = []
    for line in call(["squeue", *options, f"--name={job_name(layout)}"]).splitlines():
        if line.count("|") >= 4:
            number, state, reason, limit, label = line.split("|", 4)
            jobs.append(QueuedJob(number, state, reason, slurm_minutes(limit) or 0, label))
    return jobs


def live_jobs(layout: Layout) -> list[QueuedJob]:
    """SLURM is not asked about a study that never used it, or on a machine without it."""
    if not (layout.slurm_logs.is_dir() and shutil.which("squeue")):
        return []
    return [job for job in study_jobs(layout) if job.is_live]


def known_live_jobs(layout: Layout) -> list[QueuedJob]:
    """For work that can go on while SLURM is down."""
    with suppress(SlurmError):
        return live_jobs(layout)
    return []


def cancel(jobs: Sequence[QueuedJob]) -> None:
    if jobs:
        # It fails for a job that has just ended. Callers see in the queue what is left.
        with suppress(SlurmError):
            call(["scancel", *(job.id for job in jobs)])


def cancel_and_wait(layout: Layout, spared_labels: Collection[str] = ()) -> int:
    """Returns how many jobs there were. A collector stores what it has before it ends."""
    seen: set[QueuedJob] = set()
    deadline = time.monotonic() + 5 * _PATIENCE_S
    while jobs := [job for job in live_jobs(layout) if job.label not in spared_labels]:
        if time.monotonic() > deadline:
            raise SlurmError(
                f"SLURM has not ended job(s) {', '.join(job.id for job in jobs)}. "
                "Are they another user's, or is their node down?"
            )
        cancel([job for job in jobs if job not in seen])
        seen.update(jobs)
        time.sleep(0.5)
    return len({job.id for job in seen})
