"""The versions of the libraries that each stage's results rest on."""

from contextlib import suppress
from importlib import metadata

import hwsweep
from hwsweep.jobs.stages import MODEL_STAGES

_LEARNING = ("numpy", "scipy", "scikit-learn", "torch", "pytorch-tabnet", "xgboost", "xgboost-cpu")
_LIBRARIES = {
    "import": ("pyarrow",),
    "summarise": ("numpy", "pandas", "pyarrow"),
    "dataset": ("scipy",),
    **dict.fromkeys(MODEL_STAGES, _LEARNING),
    "search": (*_LEARNING, "opentuner"),
    "report": ("matplotlib", "seaborn"),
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
