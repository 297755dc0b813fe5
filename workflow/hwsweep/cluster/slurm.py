"""SLURM's commands. Nothing here needs accounting."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from hwsweep.cluster.queue import NodeKind, QueuedJob, SlurmError, job_name
from hwsweep.errors import HwsweepError
from hwsweep.study.durations import slurm_minutes
from hwsweep.study.layout import Layout

_PATIENCE_S = 60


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


class SlurmQueue:
    def __init__(self, layout: Layout) -> None:
        self._name = job_name(layout)
        self._listed_nodes: str | None = None
        self._enforces_accounts: bool | None = None

    def jobs(self) -> list[QueuedJob]:
        # Without a user, squeue fetches the whole cluster's jobs and filters them itself.
        options = [f"--user={os.getuid()}", f"--name={self._name}", "--all", "--states=all"]
        return parse_jobs(call(["squeue", "--noheader", *options, "--format=%i|%T|%r|%l|%N|%D|%k"]))

    def cancel(self, jobs: Sequence[QueuedJob]) -> None:
        if jobs:
            # It fails for a job that has just ended. Callers see in the queue what is left.
            with suppress(SlurmError):
                call(["scancel", *(job.id for job in jobs)])

    def node_kinds(self, partition: str | None) -> list[NodeKind]:
        if self._listed_nodes is None:
            options = ["--noheader", "--all", "--exact", "--format=%P|%m|%l|%c|%G|%h|%f"]
            self._listed_nodes = call(["sinfo", *options])
        return parse_node_kinds(self._listed_nodes, partition)

    def nodes_are_away(self, partition: str | None) -> bool:
        # sinfo refuses --partition beside --all, which shows the hidden partitions.
        listed = call(["sinfo", "--noheader", "--all", "--format=%P|%T"])
        away = r"^(.+)\|.*(?:down|drain|maint|fail|reserved|inval|reboot|\*)"
        return any(_is_among(name, partition) for name in re.findall(away, listed, re.M))

    def enforces_accounts(self) -> bool:
        if self._enforces_accounts is None:
            # Some sites keep scontrol from users. Not knowing must cancel no job.
            with suppress(SlurmError):
                said = call(["scontrol", "show", "config"])
                enforced = re.search(r"^AccountingStorageEnforce *=.*associations", said, re.M)
                self._enforces_accounts = bool(enforced)
        return bool(self._enforces_accounts)


def parse_jobs(listed: str) -> list[QueuedJob]:
    jobs = []
    for line in listed.splitlines():
        if line.count("|") >= 6:
            number, state, reason, limit, node, count, label = line.split("|", 6)
            minutes, nodes = slurm_minutes(limit) or 0, int(count) if count.isdigit() else 1
            jobs.append(QueuedJob(number, state, reason, minutes, label, node, nodes))
    return jobs


def _is_among(listed_name: str, partition: str | None) -> bool:
    """sinfo marks the default partition with a star."""
    return listed_name.rstrip("*") in partition.split(",") if partition else listed_name[-1] == "*"


def parse_node_kinds(listed: str, partition: str | None) -> list[NodeKind]:
    kinds = []
    rows = re.findall(r"^([^|\n]+)\|(\d+)\|([^|]+)\|(\d+)\|([^|]*)\|([^|]*)\|(.*)$", listed, re.M)
    for name, memory, limit, cpus, gres, sharing, features in rows:
        if _is_among(name, partition):
            counts = re.findall(r"(?:^|,)gpu(?::[^:,(]+)??:(\d+)(?=$|[,(])", gres)
            gpus, named = sum(map(int, counts)), frozenset(features.split(","))
            # FORCE:1 serves preemption, and runs one job at a time.
            forced = sharing.startswith("FORCE") and sharing != "FORCE:1"
            minutes = slurm_minutes(limit)
            kinds.append(NodeKind(int(memory), minutes, int(cpus), gpus, named, forced))
    return kinds


def live_jobs(layout: Layout) -> list[QueuedJob]:
    """SLURM is not asked about a study that never used it, or on a machine without it."""
    if not (layout.slurm_logs.is_dir() and shutil.which("squeue")):
        return []
    return [job for job in SlurmQueue(layout).jobs() if job.is_live]


def known_live_jobs(layout: Layout) -> list[QueuedJob]:
    """For work that can go on while SLURM is down."""
    with suppress(SlurmError):
        return live_jobs(layout)
    return []


def cancel_and_wait(layout: Layout, spared_shards: Collection[str] = ()) -> int:
    """Returns how many jobs there were. A collector stores what it has before it ends."""
    seen: set[QueuedJob] = set()
    deadline, pause = time.monotonic() + 5 * _PATIENCE_S, 0.3
    while jobs := [
        job
        for job in live_jobs(layout)
        if not (job.rule == "measure" and job.subject in spared_shards)
    ]:
        if time.monotonic() > deadline:
            raise SlurmError(
                f"SLURM has not ended job(s) {', '.join(job.id for job in jobs)}. "
                "Is their node down?"
            )
        SlurmQueue(layout).cancel([job for job in jobs if job not in seen])
        seen.update(jobs)
        time.sleep(pause := min(1.5 * pause, 15))
    return len({job.id for job in seen})
