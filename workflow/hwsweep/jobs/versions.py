"""The versions of the libraries that results rest on."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata

import hwsweep

LEARNING = ("numpy", "scipy", "scikit-learn", "torch", "pytorch-tabnet", "xgboost", "xgboost-cpu")
_version = cache(metadata.version)


def versions(libraries: Iterable[str]) -> dict[str, str]:
    found = {"hwsweep": hwsweep.__version__}
    for library in libraries:
        with suppress(metadata.PackageNotFoundError):
            found[library] = _version(library)
    return found
