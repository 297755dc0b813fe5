"""Classifiers for one region's best settings."""

from hwsweep.analyses.analysis import TRAINING, Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.deferred import Deferred
from hwsweep.regions.catalog import is_validation


def _trained_on(platforms: Platforms, platform: str) -> list[str]:
    return [each for each in platforms[platform].swept_regions() if not is_validation(each)]


ANALYSIS = Analysis(
    name="settings",
    run=Deferred("hwsweep.analyses.settings.job:tune_region"),
    result=Deferred("hwsweep.analyses.settings.result:RegionSettings"),
    applies=lambda platforms, name: platforms[name].may_have_counters,
    regions=_trained_on,
    model_settings={*TRAINING, "max_regions"},
)
