"""What a study will measure and what that costs, worked out on any machine."""

import math
from collections.abc import Mapping

from hwsweep.cluster.ledger import node_hours_used
from hwsweep.project.study import Study
from hwsweep.sweeps.estimate import hours_text, node_hours_text
from hwsweep.sweeps.platform_plan import PlatformPlan
from hwsweep.sweeps.sweeper import sweeper

# No cluster run spends more than these, unless someone has agreed to it.
UNCAPPED_NODE_HOURS = 500
# The cap that is proposed leaves room for an estimate that is low.
_MARGIN = 1.25


def plan_platform(study: Study, name: str, probe_here: bool = True) -> PlatformPlan:
    """Without `probe_here`, it assumes that this machine is not the platform's."""
    plan = sweeper(study, name).plan(study, name, probe_here)
    if warning := short_cap(study, {name: plan}):
        plan.warnings.append(warning)
    return plan


def missing_cap(study: Study, plans: Mapping[str, PlatformPlan]) -> str | None:
    """Why these plans may not run on a cluster yet."""
    hours = sum(plan.node_hours for plan in plans.values())
    if study.config.slurm.max_node_hours or hours <= UNCAPPED_NODE_HOURS:
        return None
    # The cap counts the earlier runs too.
    cap = 100 * math.ceil((_MARGIN * hours + node_hours_used(study.layout)) / 100)
    rough = " (a rough estimate)" * any(plan.rough for plan in plans.values())
    return (
        f"What is missing needs {node_hours_text(hours)}{rough}, and above {UNCAPPED_NODE_HOURS} "
        "a cluster run starts only with a cap. To agree to that cost, add this line at the top "
        "level of the config, or its key to the top-level `slurm:` if there is one:\n"
        f"slurm: {{max_node_hours: {cap}}}\n"
        "A lower cap ends the sweep early. `hwsweep plan` names the dearest regions and sizes, "
        "and `hwsweep init DIR --preset overnight` writes a study of at most 100 node-hours."
    )


def short_cap(study: Study, plans: Mapping[str, PlatformPlan]) -> str | None:
    """A warning, if the cap may end these plans early."""
    hours, cap = sum(plan.node_hours for plan in plans.values()), study.config.slurm.max_node_hours
    if not cap or hours <= (left := max(0, cap - node_hours_used(study.layout))):
        return None
    return (
        f"What is missing may need {node_hours_text(hours)}, and `slurm.max_node_hours` leaves "
        f"only {hours_text(left)} node-hours, so the last sizes may go unmeasured."
    )
