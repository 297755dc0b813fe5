"""What each derived stage depends on, beyond its input files.

Snakemake follows neither the package's code nor the config, so each rule has a digest of both as
an input file. Without it, a derived result would go stale silently. Params alone would not do:
Snakemake remembers them in a hidden folder, which a copy of the study may lack.
"""

from functools import cache
from pathlib import Path
from typing import Any

from hwsweep.analyses.registry import ANALYSES
from hwsweep.files import digest, yaml_files
from hwsweep.jobs.code import code_checksum, modules_in
from hwsweep.jobs.stages import ANALYSIS_JOB, JOBS
from hwsweep.jobs.versions import versions
from hwsweep.project.imports import entries, file_stamps
from hwsweep.project.study import Study
from hwsweep.study.kinds import PLATFORM_KINDS

# Opening a study loads the kinds of platform by name.
_EVERY_JOB = ["hwsweep.cli.job", *(e.module for kind in PLATFORM_KINDS.values() for e in kind)]
_LIBRARIES = {
    "import": ("pyarrow",),
    "summarise": ("numpy", "pandas", "pyarrow"),
    "dataset": ("scipy",),
    **{name: analysis.libraries for name, analysis in ANALYSES.items()},
    "report": ("matplotlib", "seaborn"),
}
_SETTINGS: dict[str, Any] = {
    "summarise": {"repetitions", "simulated_repetitions", "timeout_s", "cleaning"},
    "dataset": {"objective", "significance"},
    **{
        name: {**dict.fromkeys(("seed", *each.settings), True), "models": each.model_settings}
        for name, each in ANALYSES.items()
    },
    "report": {"objective", "significance", "rounds", "warmup", "cleaning", "seed", "figures"},
}


def all_versions() -> dict[str, str]:
    """Of everything that a result rests on."""
    return versions(name for libraries in _LIBRARIES.values() for name in libraries)


def stage_modules(stage: str) -> list[str]:
    """Where its jobs start. The figures and the page share a digest."""
    if analysis := ANALYSES.get(stage):
        return [*_EVERY_JOB, ANALYSIS_JOB.module, analysis.run.module]
    stages = ("figures", "report") if stage == "report" else (stage,)
    modules = [job.module for (name, _), job in JOBS.items() if name in stages]
    if stage == "report":
        # Their sections name the code that draws, and do not import it.
        modules += [*modules_in("hwsweep.report"), *modules_in("hwsweep.analyses")]
    return [*_EVERY_JOB, *modules]


@cache
def code_digest(stage: str) -> str:
    return digest([code_checksum(stage_modules(stage)), versions(_LIBRARIES[stage])])


def stage_digest(study: Study, stage: str, subject: str | None = None) -> str:
    """The subject is a measured platform or an entry of `imports`. Imported platforms have none."""
    if subject and stage == "import":
        return digest([code_digest(stage), file_stamps(study, entries(study)[subject])])
    settings = study.config.model_dump(mode="json", include=_SETTINGS[stage])
    if analysis := ANALYSES.get(stage):
        settings["context"] = analysis.context(study, subject)
    if stage == "dataset":
        settings["objectives"] = _own_objectives(study, subject)
    if subject and stage == "summarise":
        platform = study.platforms[subject]
        settings["grid"] = platform.grid_settings()
        settings["programs"] = [platform.regions_of(each.name) for each in platform.programs]
    elif subject:
        settings["regions"] = list(study.regions[subject])
        settings["programs"] = [[p.name, *p.program.sizes] for p in study.programs.get(subject, ())]
    elif stage == "report":
        settings["sources"] = [*study.config.platforms, *entries(study)]
        settings["patterns"] = list(yaml_files(study.layout.patterns))
    return digest([code_digest(stage), settings])


def _own_objectives(study: Study, platform: str | None) -> dict[str, str | None]:
    if platform:
        own = study.platforms[platform].own_objectives()
        return {region: each.name for region, each in own.items()}
    return {key: each.objective for key, each in entries(study).items() if each.objective}


def digests(study: Study) -> dict[Path, str]:
    """Of every stage and subject, by the file that holds it."""
    subjects: dict[str, list[str | None]] = {"import": [*entries(study)], "report": [None]}
    return {
        study.layout.settings(stage, subject): stage_digest(study, stage, subject)
        for stage in ("import", *_SETTINGS)
        for subject in subjects.get(stage, [None, *study.config.platforms])
    }
