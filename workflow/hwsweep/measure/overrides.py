"""Observing whether a user's region overrides the settings that the sweep asks for."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.measure.harness import Harness, RegionFailure, environment
from hwsweep.measure.topology import Topology
from hwsweep.study.grid import UNBOUND, Configuration

# A schedule that no region is likely to set itself, and the observer's note of it.
_SCHEDULE, _CHUNK, _NOTED = "guided", 13, "schedule 3 13"
_CAUSES = {
    "clause": "a `num_threads` or `if` clause",
    "call": "a call of `omp_set_num_threads`",
    "levels": "a call of `omp_set_max_active_levels`",
}


class Seen(NamedTuple):
    # None without a parallel construct, or if the run ended before it could tell.
    takes_schedule: bool | None
    refusal: str | None
    # The status of a run that did not reach its end.
    failure: str | None


def observe(program: Path, topology: Topology, size_bytes: int, threads: int, cap_s: float) -> Seen:
    """`program` is a harness with the observer in it."""
    failure = None
    with TemporaryDirectory(prefix="hwsweep-") as folder:
        path = Path(folder, "notes")
        path.touch()
        env = environment(topology, threads, UNBOUND, "passive") | {"HWSWEEP_OBSERVED": str(path)}
        try:
            with Harness([str(program)], size_bytes, threads, cap_s, env) as harness:
                harness.await_setup()
                harness.select(Configuration(threads, UNBOUND, _SCHEDULE, _CHUNK))
                _execute_twice(harness)
        except RegionFailure as error:
            failure = error.status
        except HwsweepError as error:
            if "OpenMP started" in str(error):
                cause = "`region_setup` fixes the thread count, by `omp_set_num_threads`"
                return Seen(None, cause, None)
            failure = "run_failed"
        with path.open() as lines:
            notes = sorted({line.strip() for line in lines})
    is_parallel = any(note.startswith("team") for note in notes)
    tells = _NOTED in notes or (is_parallel and not failure)
    return Seen(_NOTED in notes if tells else None, _refusal(notes, threads), failure)


def _execute_twice(harness: Harness) -> None:
    """The second execution meets whatever the first one, or the check, has set."""
    try:
        harness.check()
    except RegionFailure as failure:
        if failure.status != "wrong_result":
            raise
    harness.run(0, 1)


def _refusal(notes: Sequence[str], threads: int) -> str | None:
    if "proc_bind" in notes:
        return "a `proc_bind` clause fixes its affinity"
    teams = [(int(w[1]), w[2]) for w in map(str.split, notes) if w[0] == "team" and len(w) == 3]
    if any(cause == "dynamic" for _, cause in teams):
        return "a call of `omp_set_dynamic` leaves its thread count to the runtime"
    follows = any(size == threads for size, _ in teams)
    for size, cause in teams:
        # Beside a construct that follows the sweep, one that a clause keeps serial is serial code.
        if size != threads and not (follows and (size, cause) == (1, "clause")):
            return f"{_CAUSES[cause]} gives it {size} thread(s) where the sweep asks for {threads}"
    return None
