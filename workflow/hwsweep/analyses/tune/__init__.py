"""Advice for regions that the model has never seen."""

from hwsweep.analyses import settings
from hwsweep.analyses.analysis import TRAINING, Analysis
from hwsweep.analyses.families import check_families
from hwsweep.analyses.platforms import Platforms
from hwsweep.deferred import Deferred


def _has_openmp_sweeps(platforms: Platforms, platform: str) -> bool:
    swept = platforms.has_counter_models(platform) and platforms[platform].swept_regions()
    return bool(swept) and platforms[platform].may_sweep_openmp


ANALYSIS = Analysis(
    name="tune",
    run=Deferred("hwsweep.analyses.tune.job:tune"),
    result=Deferred("hwsweep.analyses.tune.result:Tuning"),
    section=Deferred("hwsweep.analyses.tune.section:SECTION"),
    applies=_has_openmp_sweeps,
    inputs=lambda platforms, name: list(settings.ANALYSIS.jobs(platforms, name)),
    model_settings={*TRAINING, "max_regions", "families"},
    check=check_families,
)
