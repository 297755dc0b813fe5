"""Spreading a long shard over nodes.

A round holds every configuration, so with one node for each round, the settings that are compared
still share a node.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import cycle
from operator import or_

from hwsweep.cluster.queue import QueuedJob
from hwsweep.files import read_json, write_json
from hwsweep.measure.adaptive import grid_stages
from hwsweep.project.study import Study
from hwsweep.project.survey import ShardState, survey_region
from hwsweep.store.coverage import WHOLE_SHARD, round_mask
from hwsweep.study.grid import LEAST_REPETITIONS
from hwsweep.study.layout import Layout
from hwsweep.sweeps.sweeper import sweeper

_LONG_TIME_LIMITS = 3
# A round's node may first run another job to its end.
_WAIT_TIME_LIMITS = 2


def may_spread(study: Study, states: Sequence[ShardState]) -> bool:
    # A search chooses each configuration from the times of those before it.
    return study.config.rounds > 1 and not any(state.grid.unchosen for state in states)


def is_long(study: Study, states: Sequence[ShardState], minutes: int) -> bool:
    """Whether measuring these shards together would outlast several jobs of so many minutes."""
    platform = states[0].shard.platform
    regions = study.regions[platform]
    known = [survey_region(study, platform, regions[state.shard.region]) for state in states]
    cost = sweeper(study, platform).estimate(study, platform, known, list(states))
    nodes = study.target(platform, states[0].shard.region).nodes
    return cost.node_hours * 60 > _LONG_TIME_LIMITS * minutes * nodes


def open_rounds(states: Sequence[ShardState], rounds: int) -> list[int]:
    lacking = reduce(or_, (_lacking_now(state, rounds) for state in states), 0)
    return [round_ for round_ in range(rounds) if lacking & round_mask(round_, rounds)]


def _lacking_now(state: ShardState, rounds: int) -> int:
    """The repetitions of the first unfinished stage, which must end before the next begins."""
    coverage, grid = state.held.coverage, state.grid
    timed = coverage.missing_timed_repetitions(grid)
    by_stage = (timed & (1 << count) - 1 for count in grid_stages(grid, rounds))
    return next(filter(None, by_stage), 0) or coverage.missing_repetitions(grid)


def rows_left(states: Sequence[ShardState], scope: int = WHOLE_SHARD) -> int:
    return sum(replace(e.held.coverage, scope=scope).rows_left_at_most(e.grid) for e in states)


def waits_in_vain(job: QueuedJob, seconds: float) -> bool:
    """Of a job that asked for its round's node."""
    down = "UnavailableNodes" in job.reason
    return job.is_pending and (down or seconds > _WAIT_TIME_LIMITS * 60 * job.minutes)


class RoundNodes:
    """The node on which each round began, so that its later jobs, and later runs, return there."""

    def __init__(self, layout: Layout) -> None:
        self._path = layout.work / "round-nodes.json"
        self._nodes: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._nodes = read_json(self._path)

    def get(self, label: str) -> str | None:
        return self._nodes.get(label)

    def note(self, label: str, node: str) -> None:
        if node and node != self.get(label):
            self._nodes[label] = node
            write_json(self._path, self._nodes)

    def follow_the_first_stage(self, labels: list[str], state: ShardState) -> None:
        """Under a time budget, only that stage has every configuration. The rest use its nodes."""
        grid, first = state.grid, (1 << LEAST_REPETITIONS) - 1
        if not grid.budget_s or state.held.coverage.missing_timed_repetitions(grid) & first:
            return
        noted = [node for label in labels[:LEAST_REPETITIONS] if (node := self.get(label))]
        stored = list(dict.fromkeys(sitting.node for sitting in state.held.sittings))
        for label, node in zip(labels, cycle(noted or stored[:LEAST_REPETITIONS])):
            self.note(label, self.get(label) or node)

    def forget(self, label: str) -> bool:
        """Returns whether the round had a node."""
        if known := bool(self._nodes.pop(label, None)):
            write_json(self._path, self._nodes)
        return known
