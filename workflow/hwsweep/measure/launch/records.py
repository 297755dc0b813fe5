"""What c/whole_run.c says of a command or of one rank."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Record:
    # None if the wrapper was killed before the command ended.
    code: int | None
    timed_out: bool
    seconds: float
    # What the wrapper itself added before and after.
    own_s: float
    cpu_s: float
    ended_at: float
    peak_bytes: int | None
    energy_j: float | None
    counts: tuple[int, ...]
    # Why there are no counts, why the command or the wrapper failed, and why a rank has no place.
    uncounted: str
    errno: int
    error: str
    misplaced: str
    # Of a rank. Several of SLURM's nodes can be one host.
    host: str
    node: str
    step: str
    cpus: frozenset[int]


def parse_record(content: bytes) -> Record:
    # What follows the last line break is a line that was cut short.
    lines = content.decode(errors="replace").split("\n")[:-1]
    facts = dict(line.partition(" ")[::2] for line in lines)
    return Record(
        code=int(facts["code"]) if "code" in facts else None,
        timed_out="timed_out" in facts,
        seconds=float(facts.get("seconds", 0)),
        own_s=float(facts.get("own_s", 0)),
        cpu_s=float(facts.get("cpu_s", 0)),
        ended_at=float(facts.get("ended_at", 0)),
        peak_bytes=int(facts.get("peak_bytes", 0)) or None,
        # Some virtual machines have counters that never move.
        energy_j=int(facts.get("energy_uj", 0)) / 1e6 or None,
        counts=tuple(map(int, facts.get("counts", "").split())),
        uncounted=facts.get("uncounted", ""),
        errno=int(facts.get("errno", 0)),
        error=facts.get("error", ""),
        misplaced=facts.get("misplaced", ""),
        host=facts.get("host", ""),
        node=facts.get("node", ""),
        step=facts.get("step", ""),
        cpus=frozenset(map(int, facts.get("cpus", "").split())),
    )
