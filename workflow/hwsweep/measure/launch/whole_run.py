"""What to start, and what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    # Complete, but for the placement of ranks.
    env: Mapping[str, str]
    # The program's `env:`, which wins over everything.
    own_env: Mapping[str, str]
    cwd: Path
    stdin: Path
    output: Path
    errors: Path
    threads: int
    affinity: str
    # None is one process, which `env` has placed.
    ranks: int | None
    nodes: int
    events: tuple[str, ...]
    cap_s: float
    # The exit statuses of a rank that are no reason to end the others.
    accepted: Sequence[int] = (0,)


@dataclass(frozen=True)
class WholeRun:
    # Negative for a signal.
    code: int
    timed_out: bool
    seconds: float
    peak_bytes: int | None
    energy_j: float | None
    counts: dict[str, float]
    notes: tuple[str, ...]
    # Of all its threads and children, without the wrapper's. 0 if unknown.
    cpu_s: float = 0
