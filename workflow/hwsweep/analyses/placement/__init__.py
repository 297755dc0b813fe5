"""The placement model beside measured times."""

from hwsweep.analyses.analysis import Analysis
from hwsweep.deferred import Deferred
from hwsweep.files import file_sha256, yaml_files
from hwsweep.project.study import Study


def _patterns_and_memory(study: Study, platform: str | None) -> object:
    folders = (study.layout.specifications, study.layout.patterns)
    paths = [path for folder in folders for path in yaml_files(folder).values()]
    files = [[path.parent.name, path.name, file_sha256(path)] for path in paths]
    return [files, getattr(study.config.platforms.get(platform or ""), "memory", None)]


ANALYSIS = Analysis(
    name="placement",
    run=Deferred("hwsweep.analyses.placement.job:compare_placements"),
    result=Deferred("hwsweep.analyses.placement.result:Placements"),
    section=Deferred("hwsweep.analyses.placement.section:SECTION"),
    applies=lambda platforms, name: platforms[name].placed_regions(),
    context=_patterns_and_memory,
)
