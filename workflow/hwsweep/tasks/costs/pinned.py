"""The estimate for a platform that has been probed, whatever its kind."""

from collections.abc import Sequence

from hwsweep.tasks.costs.estimate import Estimate
from hwsweep.tasks.costs.kernels import estimate_kernels
from hwsweep.tasks.costs.regions import estimate, gather_evidence
from hwsweep.tasks.study import Study
from hwsweep.tasks.survey import RegionState, ShardState


def estimate_pinned(
    study: Study, platform: str, states: Sequence[RegionState], shards: Sequence[ShardState]
) -> Estimate:
    if study.config.is_gpu(platform):
        return estimate_kernels(study, platform, states, shards)
    hardware = next(state.pin.identity.cpu for state in states if state.pin)
    return estimate(study.config, hardware, gather_evidence(study, platform, states), shards)
