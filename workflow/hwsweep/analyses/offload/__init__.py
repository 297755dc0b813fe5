"""What offloading to a GPU gains."""

from pathlib import Path

from hwsweep.analyses import minimal
from hwsweep.analyses.analysis import CARD, MODEL, Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.deferred import Deferred
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.project.imports import platform_folder
from hwsweep.project.study import Study
from hwsweep.study.suite import SUITE, in_suite


def shared_computations(study: Study, cpu: str, gpu: str) -> list[str]:
    return [name for name in study.regions[gpu] if in_suite(name) and name in study.regions[cpu]]


def hosts(platforms: Platforms, platform: str) -> list[str]:
    """The CPU platforms from which a GPU platform's regions could be offloaded."""
    return [*_suite_hosts(platforms, platform), *named_hosts(platforms.study, platform)]


def named_hosts(study: Study, platform: str) -> list[str]:
    """No file says whether its times are a GPU's, so only the config pairs an import."""
    pairs = study.config.models.offload.items()
    cpus = (cpu for gpu, some in pairs if platform_folder(study, gpu) == platform for cpu in some)
    return list(dict.fromkeys(platform_folder(study, cpu) for cpu in cpus))


def _check_pairs(platforms: Platforms) -> None:
    study, gpus = platforms.study, platforms.study.config.gpus
    pairs = study.config.models.offload
    devices = {*gpus, *(platform_folder(study, name) for name in pairs)}
    for gpu, cpus in pairs.items():
        for name in (gpu, *cpus):
            if platform_folder(study, name) not in platforms.names:
                raise HwsweepError(
                    f"models.offload: the study has no platform '{name}'. "
                    + suggestion(name, platforms.names)
                )
        if gpu in study.platforms and gpu not in gpus:
            raise HwsweepError(f"models.offload: '{gpu}' is no GPU. Write `GPU: [CPU, …]`.")
        for cpu in cpus:
            if platform_folder(study, cpu) in devices:
                raise HwsweepError(f"models.offload.{gpu}: '{cpu}' is a GPU. List only CPUs.")
            if {cpu, gpu} <= set(study.platforms):
                raise HwsweepError(
                    f"models.offload.{gpu}: '{cpu}' is measured too. Such platforms pair up by "
                    f"themselves, through the {SUITE} regions, so leave it out."
                )


def _suite_hosts(platforms: Platforms, platform: str) -> list[str]:
    measured = platforms.study.platforms
    if platform not in platforms.study.config.gpus:
        return []
    cpus = [name for name, each in measured.items() if each.may_sweep_openmp]
    return [name for name in cpus if shared_computations(platforms.study, name, platform)]


def _inputs(platforms: Platforms, platform: str) -> list[Path]:
    """The hosts' datasets, and the minimal counter sets of those that have the suite."""
    cpus = _suite_hosts(platforms, platform)
    sets = [folder for name in cpus for folder in minimal.ANALYSIS.jobs(platforms, name)]
    return [*map(platforms.study.layout.dataset, hosts(platforms, platform)), *sets]


ANALYSIS = Analysis(
    name="offload",
    run=Deferred("hwsweep.analyses.offload.job:learn_offload"),
    result=Deferred("hwsweep.analyses.offload.result:Offloading"),
    section=Deferred("hwsweep.analyses.offload.section:SECTION"),
    # It has a folder for each CPU platform.
    files=(f"*/{CARD}", f"*/{MODEL}"),
    applies=hosts,
    inputs=_inputs,
    model_settings={"offload", "families"},
    check=_check_pairs,
)
