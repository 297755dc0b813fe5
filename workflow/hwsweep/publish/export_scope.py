"""The analyses and kinds of figure that an export's version of hwsweep had.

With these, `reproduce` can tell what an export has lost from what is newer than it.
"""

from pydantic import BaseModel

from hwsweep.analyses.registry import ANALYSES
from hwsweep.publish.figure_kinds import KINDS

# In an export's provenance.json.
SCOPE_KEY = "scope"
_FIRST_ANALYSES = "identify across minimal settings tune search ladder offload placement"
_FIRST_FIGURE_KINDS = """
    time time_by_threads speedup speedup_by_threads pi pi_by_threads best_threads best_affinity
    best_schedule spread effects labels fastest pca correlation portability noise cleaning members
    roc confusion confusion_published scores counters counters_for_tuning minimal regret regrets
    search tries ladder cycles rungs offload offload_predicted break_even offload_scores placement
    placement_regret placement_scores
"""


class Scope(BaseModel):
    """The defaults are those of 0.1.0, whose exports state none."""

    analyses: list[str] = _FIRST_ANALYSES.split()
    figure_kinds: list[str] = _FIRST_FIGURE_KINDS.split()


def current_scope() -> Scope:
    return Scope(analyses=list(ANALYSES), figure_kinds=list(KINDS))
