"""A whole run, from the records of its command and of its ranks."""

import platform
import re
import signal
from collections.abc import Sequence
from dataclasses import replace

from hwsweep.errors import HwsweepError
from hwsweep.measure.launch.records import Record
from hwsweep.measure.launch.whole_run import Launch, WholeRun
from hwsweep.measure.processes import FROM_OUTSIDE, last_words
from hwsweep.measure.topology import node_name
from hwsweep.store.counter_names import starts_with_cycles

_NO_ENERGY = "Some runs have no energy: powercap could not be read on every node, or did not move."
# As MPICH and Open MPI report it.
_ABORT = re.compile(
    r"Abort\((\d+)\) on node|MPI_Abort\(\w+, (\d+)\)|MPI_ABORT was invoked.*?code:? (\d+)"
)
_KILLED = {code for number in FROM_OUTSIDE for code in (-number, 128 + number)}


def of_process(launch: Launch, record: Record, expects_energy: bool) -> WholeRun:
    code = -signal.SIGKILL if record.code is None else record.code
    run = WholeRun(code, record.timed_out, record.seconds, record.peak_bytes, None, {}, ())
    if record.peak_bytes is None:
        return run
    counts, notes = _counts(launch.events, [record])
    if expects_energy and record.energy_j is None:
        notes += (_NO_ENERGY,)
    cpu_s = max(0, record.cpu_s - record.own_s)
    return replace(run, energy_j=record.energy_j, counts=counts, notes=notes, cpu_s=cpu_s)


def of_ranks(
    launch: Launch, launcher: Record, ranks: Sequence[Record], expects_energy: bool
) -> WholeRun:
    _require_start(launch, launcher, ranks)
    run = of_process(replace(launch, events=()), launcher, expects_energy=False)
    in_order = sorted(ranks, key=lambda rank: rank.ended_at)
    codes = [rank.code for rank in in_order if rank.code is not None]
    if run.code or len(codes) != launch.ranks or not {*codes} <= {0, *launch.accepted}:
        code = run.code if run.timed_out else _failure(launch, run.code, codes)
        return WholeRun(code, run.timed_out, run.seconds, None, None, {}, ())
    counts, notes = _counts(launch.events, ranks)
    energy_j = _energy(launcher, ranks)
    if expects_energy and energy_j is None:
        notes += (_NO_ENERGY,)
    return WholeRun(
        code=max(codes),
        timed_out=False,
        # Every rank's wrapper delayed it by at least this much, most of it PAPI's start-up.
        seconds=run.seconds - min(rank.own_s for rank in ranks),
        peak_bytes=sum(rank.peak_bytes or 0 for rank in ranks),
        energy_j=energy_j,
        counts=counts,
        notes=notes,
    )


def _said(launch: Launch) -> str:
    with launch.errors.open("rb") as errors:
        return last_words(errors)


def _require_start(launch: Launch, launcher: Record, ranks: Sequence[Record]) -> None:
    """None of these is the program's fault, so none may become a row."""
    for rank in ranks:
        if rank.misplaced:
            raise HwsweepError(
                f"The ranks cannot be placed on {rank.node}: {rank.misplaced}. Use whole, like "
                "nodes, or bind the ranks with the launcher's own options."
            )
        if rank.error:
            raise HwsweepError(f"A rank cannot start on {rank.node}: {rank.error}.")
    is_own_end = not launcher.timed_out and launcher.code is not None and launcher.code >= 0
    if is_own_end and len(ranks) != launch.ranks and not (ranks and launcher.code):
        raise HwsweepError(
            f"The launcher started {len(ranks)} of {launch.ranks} rank(s) and ended with status "
            f"{launcher.code}. {_said(launch)[-400:]}".strip()
        )


def _failure(launch: Launch, launchers: int, codes: Sequence[int]) -> int:
    """The status of the rank that failed first, and never an accepted one."""
    if launchers > 0 and launchers % 128 not in (signal.SIGPIPE, *FROM_OUTSIDE):
        # After MPI_Abort the launcher closes the pipes, at times before the rank has said why.
        codes = [code for code in codes if code != -signal.SIGPIPE]
    if aborted := _ABORT.search(_said(launch)):
        codes = [*codes, int(aborted[aborted.lastindex or 0]) % 256]
    candidates = [code for code in (*codes, launchers) if code not in (0, *launch.accepted)]
    # Once a rank has ended by itself, the launcher kills the others, and says so in its status.
    if aborted or (codes and codes[0] not in _KILLED):
        candidates = [code for code in candidates if code not in _KILLED]
    return candidates[0] if candidates else -signal.SIGABRT


def _counts(
    events: tuple[str, ...], records: Sequence[Record]
) -> tuple[dict[str, float], tuple[str, ...]]:
    if not events:
        return {}, ()
    for record in records:
        # PAPI gives zeros for a group that lost its counters.
        is_read = any(record.counts[: 1 if starts_with_cycles(events) else None])
        if not is_read:
            why = record.uncounted or "its counters read 0, as when a profiler holds them"
            return {}, (f"A whole run has a time and no counts: {why}.",)
    totals = map(sum, zip(*(record.counts for record in records), strict=True))
    return dict(zip(events, map(float, totals), strict=True)), ()


def _energy(launcher: Record, ranks: Sequence[Record]) -> float | None:
    """This node's is read round the launcher, and each other node's round its first rank."""
    by_node = {rank.node: 0.0 for rank in ranks}
    for rank in ranks:
        by_node[rank.node] += rank.energy_j or 0
    for here in by_node.keys() & {node_name(), platform.node()}:
        by_node[here] = launcher.energy_j or 0
    return sum(by_node.values()) if all(by_node.values()) else None
