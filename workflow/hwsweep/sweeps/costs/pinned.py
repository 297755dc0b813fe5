"""The estimate for a platform that has been probed, whatever its kind."""

from collections.abc import Sequence

from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState
from hwsweep.sweeps.costs.estimate import Estimate
from hwsweep.sweeps.costs.kernels import estimate_kernels
from hwsweep.sweeps.costs.regions import estimate, gather_evidence


def estimate_pinned(
    study: Study, platform: str, states: Sequence[RegionState], shards: Sequence[ShardState]
) -> Estimate:
    if study.config.is_gpu(platform):
        return estimate_kernels(study, platform, states, shards)
    hardware = next(state.pin.identity.cpu for state in states if state.pin)
    return estimate(study.config, hardware, gather_evidence(study, platform, states), shards)
