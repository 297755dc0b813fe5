"""A job's script, and what its output file tells once the job has ended.

SLURM forgets a job minutes after its end, and without accounting nothing else remembers it.
"""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hwsweep.study.layout import Layout
from hwsweep.study.slurm import SHARED_VARIABLE

FINISHED = "The job is finished."
_BEGAN = "The job began at "


@dataclass(frozen=True)
class Output:
    lines: list[str]
    finished: bool
    # Collectors write every half minute, and SLURM writes when it ends a job.
    seconds: float
    nodes: int = 1

    @property
    def node_seconds(self) -> float:
        return self.seconds * self.nodes

    @property
    def last_words(self) -> str:
        """The job's own error if it gave one, and else the last line."""
        return _error_in(self.lines) or "".join(self.lines[-1:])


def job_script(layout: Layout, command: str, threads: int, exclusive: bool) -> str:
    return (
        "#!/bin/sh\n"
        f'echo "{_BEGAN}$(date +%s) on ${{SLURM_JOB_NUM_NODES:-1}} node(s)"\n'
        f"cd {shlex.quote(str(layout.root.absolute()))} || exit 1\n"
        f"export OMP_NUM_THREADS={threads}\n"
        f"export {SHARED_VARIABLE}={int(not exclusive)}\n"
        f"{command}\n"
    )


def output_path(layout: Layout, takes_node: bool, job_id: str) -> Path:
    return layout.slurm_logs / f"{'node' if takes_node else 'analysis'}-{job_id}.log"


def output_pattern(layout: Layout, takes_node: bool) -> str:
    """For sbatch, to which a % in a folder's name would mean something."""
    path = output_path(layout, takes_node, "%j").absolute()
    return f"{str(path.parent).replace('%', '%%')}/{path.name}"


def read_output(path: Path) -> Output:
    """Empty for a job that never began."""
    with suppress(FileNotFoundError):
        text, changed = path.read_text(errors="replace"), path.stat().st_mtime
        began = re.search(rf"^{_BEGAN}(\d+)(?: on (\d+) node\(s\))?$", text, re.MULTILINE)
        lines = [line for line in text.splitlines() if line and not line.startswith(_BEGAN)]
        return Output(
            lines=[line for line in lines if line != FINISHED],
            finished=FINISHED in lines,
            seconds=max(0.0, changed - int(began[1])) if began else 0.0,
            nodes=int(began[2] or 1) if began else 1,
        )
    return Output([], False, 0.0)


def logged_error(log: Path) -> str | None:
    """None too where there is no such log."""
    return _error_in(log.read_text(errors="replace").splitlines()) if log.exists() else None


def _error_in(lines: list[str]) -> str | None:
    """The last of hwsweep's own errors, which may take several lines."""
    starts = [at for at, line in enumerate(lines) if line.startswith("error: ")]
    return "\n".join(lines[starts[-1] :]).removeprefix("error: ") if starts else None
