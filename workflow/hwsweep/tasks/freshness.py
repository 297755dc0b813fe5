"""What each derived stage depends on, beyond its input files.

Snakemake follows neither the package's code nor the config, so each rule has a digest of both as
an input file. Without it, a derived result would go stale silently. Params alone would not do:
Snakemake remembers them in a hidden folder, which a copy of the study may lack.
"""

import hashlib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import hwsweep
from hwsweep.files import digest, file_sha256, write_json, yaml_files
from hwsweep.study.suite import in_suite
from hwsweep.tasks.imports import entries, file_stamps
from hwsweep.tasks.study import Study

_PACKAGE = Path(hwsweep.__file__).parent
_SHARED_CODE = ("study/*.py", "store/*.py", "dataset/*.py", "tasks/survey.py", "tasks/imports.py")
MODEL_STAGES = (
    *("identify", "across", "minimal", "settings", "tune", "search", "ladder"),
    *("offload", "placement"),
)
_MODEL_CODE = (
    *("learn/*.py", "regions/*.py", "tasks/training.py", "tasks/checkpoints.py"),
    *(f"tasks/{name}*.py" for name in ("identify", "across", "minimal", "tun", "search", "ladder")),
)
_LEARNING = ("numpy", "scipy", "scikit-learn", "torch", "pytorch-tabnet", "xgboost", "xgboost-cpu")
_CODE = {
    "import": ("formats/*.py", "spreadsheets.py"),
    "summarise": ("tasks/summarise*.py", "tasks/shard_rows.py", "tasks/several.py"),
    "dataset": ("tasks/dataset.py", "tasks/provenance.py", "spreadsheets.py"),
    **dict.fromkeys(MODEL_STAGES, _MODEL_CODE),
    "offload": (*_MODEL_CODE, "tasks/offload*.py", "regions/polybench-gpu/*.yaml"),
    "placement": (
        *("placement/*.py", "placement/c/*", "placement/gpus/*", "regions/*.py", "regions/gpu/*.*"),
        *("tasks/placement.py", "tasks/search_sweeps.py", "tasks/checkpoints.py"),
    ),
    "report": (
        "tasks/report.py",
        "tasks/results.py",
        "tasks/privacy.py",
        "tasks/figure*.py",
        "report/**/*.py",
        "report/templates/*",
    ),
}
_LIBRARIES = {
    "import": ("pyarrow",),
    "summarise": ("numpy", "pandas", "pyarrow"),
    "dataset": ("scipy",),
    **dict.fromkeys(MODEL_STAGES, _LEARNING),
    "search": (*_LEARNING, "opentuner"),
    "report": ("matplotlib", "seaborn"),
}
_SETTINGS: dict[str, Any] = {
    "summarise": {"repetitions", "simulated_repetitions", "timeout_s", "cleaning"},
    "dataset": {"objective", "significance"},
    **{
        stage: {"seed": True, "models": {"max_rows", "cross_validation"}}
        for stage in ("identify", "across", "settings", "tune")
    },
    "minimal": {"seed": True, "models": {"max_rows", "tolerance", "n_counters"}},
    "search": {"seed": True, "objective": True, "models": {"max_tries"}},
    "ladder": {"seed": True, "models": {"max_rows", "peak"}},
    "offload": {"seed"},
    "placement": {"seed"},
    "report": {"objective", "significance", "rounds", "warmup", "cleaning", "seed", "figures"},
}


def versions(stage: str) -> dict[str, str]:
    found = {"hwsweep": hwsweep.__version__}
    for library in _LIBRARIES[stage]:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def all_versions() -> dict[str, str]:
    """Of everything that a result rests on."""
    return {name: version for stage in _LIBRARIES for name, version in versions(stage).items()}


@cache
def code_digest(stage: str) -> str:
    patterns = (*_SHARED_CODE, *_CODE[stage])
    paths = sorted(path for pattern in patterns for path in _PACKAGE.glob(pattern))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    return digest([code, versions(stage)])


def stage_digest(study: Study, stage: str, subject: str | None = None) -> str:
    """The subject is a measured platform or an entry of `imports`. Imported platforms have none."""
    if subject and stage == "import":
        return digest([code_digest(stage), file_stamps(study, entries(study)[subject])])
    settings = study.config.model_dump(mode="json", include=_SETTINGS[stage])
    if stage == "placement":
        folders = (study.layout.specifications, study.layout.patterns)
        paths = [path for folder in folders for path in yaml_files(folder).values()]
        settings["files"] = [[path.parent.name, path.name, file_sha256(path)] for path in paths]
        settings["memory"] = getattr(study.config.platforms.get(subject or ""), "memory", None)
    if subject and stage == "summarise":
        grid = {"threads", "sizes", "openmp", "events", "groups", "programs"}
        grid |= {"measurement", "search", "budget", "counter_repetitions"}
        settings |= study.config.platforms[subject].model_dump(mode="json", include=grid)
        settings["suite"] = [
            study.sizes(subject, region) for region in study.regions[subject] if in_suite(region)
        ]
        if study.config.is_gpu(subject):
            kernels = [study.kernel(subject, region) for region in study.regions[subject]]
            settings["kernels"] = [each.declaration.model_dump(mode="json") for each in kernels]
            settings["seed"] = study.config.seed
        elif study.programs[subject]:
            settings["rounds"] = study.config.rounds
    elif subject:
        settings["regions"] = list(study.regions[subject])
        settings["programs"] = [[p.name, *p.program.sizes] for p in study.programs.get(subject, ())]
    elif stage == "report":
        settings["sources"] = [*study.config.platforms, *entries(study)]
        settings["patterns"] = list(yaml_files(study.layout.patterns))
    return digest([code_digest(stage), settings])


def record_digests(study: Study, dry_run: bool) -> None:
    """A dry run changes no digest; it sees a new one through the rules' params."""
    subjects: dict[str, list[str | None]] = {"import": [*entries(study)], "report": [None]}
    for stage in _CODE:
        for subject in subjects.get(stage, [None, *study.config.platforms]):
            path = study.layout.settings(stage, subject)
            if not (dry_run and path.exists()):
                write_json(path, stage_digest(study, stage, subject))
