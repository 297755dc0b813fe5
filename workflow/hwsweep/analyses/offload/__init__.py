"""What offloading to a GPU gains."""

from pathlib import Path

from hwsweep.analyses import minimal
from hwsweep.analyses.analysis import CARD, MODEL, Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.deferred import Deferred
from hwsweep.project.study import Study
from hwsweep.study.suite import in_suite


def shared_computations(study: Study, cpu: str, gpu: str) -> list[str]:
    return [name for name in study.regions[gpu] if in_suite(name) and name in study.regions[cpu]]


def hosts(platforms: Platforms, platform: str) -> list[str]:
    """The CPU platforms from which a GPU platform's computations could be offloaded."""
    measured = platforms.study.platforms
    if platform not in platforms.study.config.gpus:
        return []
    cpus = [name for name, each in measured.items() if each.may_sweep_openmp]
    return [name for name in cpus if shared_computations(platforms.study, name, platform)]


def _inputs(platforms: Platforms, platform: str) -> list[Path]:
    """The hosts' datasets, and their minimal counter sets."""
    cpus = hosts(platforms, platform)
    sets = [folder for name in cpus for folder in minimal.ANALYSIS.jobs(platforms, name)]
    return [*map(platforms.study.layout.dataset, cpus), *sets]


ANALYSIS = Analysis(
    name="offload",
    run=Deferred("hwsweep.analyses.offload.job:learn_offload"),
    result=Deferred("hwsweep.analyses.offload.result:Offloading"),
    section=Deferred("hwsweep.analyses.offload.section:SECTION"),
    # It has a folder for each CPU platform.
    files=(f"*/{CARD}", f"*/{MODEL}"),
    applies=hosts,
    inputs=_inputs,
)
