"""What an imported parameter's name says of it. The workflow loads this, so it needs no library."""

import re

from hwsweep.store.schema import PARAM

_THREAD_COUNT = (
    r"(omp)?(n|nb|nr|num|no|number)?(of)?(threads?|thr|cores|cpus|workers)(count|num|number|used)?"
    r"|nt|(core|cpu)count"
)
_TEAM = r"^(g?omp|kmp)|affinity|bind|place|mapping|pinning|schedul|chunk|policy|numa|socket"


def _plain(column: str) -> str:
    return re.sub(r"[\W_]", "", column.removeprefix(PARAM).lower())


def may_count_threads(column: str) -> bool:
    return bool(re.fullmatch(_THREAD_COUNT, _plain(column)))


def is_team_parameter(column: str) -> bool:
    """Whether it says where a team's threads run, how they share work, or how they wait."""
    return bool(re.search(_TEAM, _plain(column))) and not may_count_threads(column)


def concerns_threads(column: str) -> bool:
    return may_count_threads(column) or is_team_parameter(column)
