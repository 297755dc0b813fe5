"""What each kind of platform does in its own way before a shard is measured.

Only the commands and jobs that plan or measure load it, so no derived result rests on this code.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState
from hwsweep.study.platform import Platform
from hwsweep.sweeps.estimate import Estimate
from hwsweep.sweeps.platform_plan import PlatformPlan

Keys = TypeVar("Keys", bound=Platform)


class Finding(NamedTuple):
    # Only `error` stops the node from measuring.
    verdict: Literal["ok", "no", "warning", "error"]
    subject: str
    text: str


class ProbeOptions(NamedTuple):
    # The user's consent to new identities, which set stored rows aside.
    remeasure: bool
    # For trying out counters.
    most_s: float


@dataclass(frozen=True)
class Sweeper(Generic[Keys]):
    """The functions that take the study take the platform's name next."""

    # On its node: gives each region its identity, and writes the layout's `probe` file.
    probe: Callable[[Study, str, list[RegionState], ProbeOptions], None]
    # On any machine. The flag allows it to look whether this one is the platform's node.
    plan: Callable[[Study, str, bool], PlatformPlan]
    # What is missing of those shards costs, once the platform has been probed.
    estimate: Callable[[Study, str, Sequence[RegionState], Sequence[ShardState]], Estimate]
    # On its node: times a little for the estimate, and keeps that in a `PilotRecord`.
    pilot: Callable[[Study, str], None]
    # What this machine can measure of it, for `hwsweep doctor`.
    examine: Callable[[Keys], Iterable[Finding]]
    # Records the files that stored rows depend on, where the store does not say.
    adopt: Callable[[Study, str], None] = lambda study, name: None
    # Why this machine could not measure it, for a dry run.
    obstacles: Callable[[Keys], list[str]] = lambda keys: []


def sweeper(study: Study, platform: str) -> Sweeper[Any]:
    found: Sweeper[Any] = study.platforms[platform].sweeper.load()
    return found
