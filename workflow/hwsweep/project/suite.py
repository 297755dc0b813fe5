"""The suite polybench-gpu as a study's config asks for it."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.regions.computations import SIZES, Computation, computation_paths
from hwsweep.study.config import Config
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.suite import OTHERS, in_suite

SIZES_KEY = "polybench_gpu.sizes"


def computations(
    config: Config, gpus: Iterable[GpuPlatform], form: str = "kernel"
) -> dict[str, Computation]:
    """Where the suite gives no sizes, they take those of the `gpus` that have it."""
    suite, having = config.polybench_gpu, [e for e in gpus if any(map(in_suite, e.regions))]
    theirs = tuple(dict.fromkeys(size for gpu in having for size in gpu.sizes or SIZES))
    sizes = suite.sizes or {}
    return {
        name: Computation(
            name,
            path,
            form,
            sizes.get(path.stem) or sizes.get(OTHERS) or theirs or SIZES,
            suite.precision,
            suite.threshold_percent,
        )
        for name, path in computation_paths().items()
    }


def check_sized(config: Config) -> None:
    known = [OTHERS, *(path.stem for path in computation_paths().values())]
    for name in config.polybench_gpu.sizes or ():
        if name not in known:
            raise HwsweepError(f"there is no computation '{name}'. {suggestion(name, known)}")
    for name, platform in config.gpus.items():
        if _has_idle_sizes(config, platform):
            raise HwsweepError(
                f"these replace `platforms.{name}.sizes`, which would have no effect. Remove one"
            )


def _has_idle_sizes(config: Config, gpu: GpuPlatform) -> bool:
    """Its own serve its other kernels, and any computation that the suite's `sizes` leave out."""
    if not (gpu.sizes and all(map(in_suite, gpu.regions))):
        return False
    shared = config.polybench_gpu.sizes or {}
    chosen = {
        path.stem
        for name, path in computation_paths().items()
        if any(fnmatchcase(name, pattern) for pattern in gpu.regions)
    }
    return bool(chosen) and (OTHERS in shared or chosen <= shared.keys())
