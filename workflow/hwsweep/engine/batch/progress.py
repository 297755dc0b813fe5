"""What the dispatcher tells the user, and writes into its tasks' logs."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hwsweep.cluster.queue import QueuedJob
from hwsweep.files import writing_to

log = logging.getLogger(__name__)


class Progress:
    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def say(self, topic: str, text: str, level: int = logging.INFO) -> None:
        """Only when it has changed, since a sweep's log would otherwise fill with one line."""
        if self._said.get(topic) != text:
            self._said[topic] = text
            log.log(level, "%s", text)

    def forget(self, topic: str) -> None:
        self._said.pop(topic, None)

    def show(self, live: Sequence[QueuedJob], unfinished: Counter[str]) -> None:
        for name in sorted({job.platform for job in live}):
            jobs = [job for job in live if job.platform == name]
            pending = [job for job in jobs if job.is_pending]
            # A job that was submitted a moment ago has no reason yet, and may start at once.
            if reasons := {job.reason for job in pending} - {"None"}:
                text = f"{len(pending)} job(s) wait in the queue ({', '.join(sorted(reasons))})"
            elif not pending:
                text = f"running {', '.join(sorted({job.rule for job in jobs}))}"
            else:
                continue
            if unfinished[name]:
                at_work = sum(job.nodes for job in jobs if not job.is_pending)
                text += f"; {at_work} node(s) at work, "
                text += f"{unfinished[name]} shard(s) to go"
            self.say(f"platform {name}", f"{name or 'study'}: {text}")


def note_in_log(path: Path, line: str, output: Sequence[str] = ()) -> None:
    """With what only SLURM's output file has, such as a traceback or the kernel's complaint."""
    with writing_to(path.parent), path.open("a+", errors="replace") as file:
        file.seek(0)
        known = set(file.read().splitlines())
        print(*(each for each in output if each not in known), line, sep="\n", file=file)
