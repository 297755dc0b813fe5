"""Advice for regions that the model has never seen."""

from hwsweep.analyses import settings
from hwsweep.analyses.analysis import TRAINING, Analysis
from hwsweep.analyses.families import check_families
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.setting_names import concerns_threads
from hwsweep.deferred import Deferred
from hwsweep.project.imports import ImportedPlatform


def _has_openmp_sweeps(platforms: Platforms, platform: str) -> bool:
    found = platforms[platform]
    if platforms.has_counter_models(platform):
        return bool(found.swept_regions()) and found.may_sweep_openmp
    # Times alone show which settings to try first.
    names = found.parameters if isinstance(found, ImportedPlatform) else ()
    return any(map(concerns_threads, names)) and len(found.swept_regions()) > 1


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
