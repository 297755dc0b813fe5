"""The suite polybench-gpu as a study's config asks for it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.regions.catalog import Region
from hwsweep.regions.computations import SIZES, Computation, computation_paths, on_cpu
from hwsweep.study.config import Config
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.suite import OTHERS, in_suite


def computations(config: Config, platform: str) -> dict[str, Region]:
    """In the platform's form."""
    suite, form, found = config.polybench_gpu, config.platforms[platform].form, {}
    fallback = _platforms_sizes(config, platform)
    for name, path in computation_paths().items():
        sizes = suite.sizes or {}
        computation = Computation(
            name,
            path,
            "target" if form == "target" else "kernel",
            sizes.get(path.stem) or sizes.get(OTHERS) or fallback,
            suite.precision,
            suite.threshold_percent,
        )
        found[name] = on_cpu(computation) if form == "cpu" else computation
    return dict(found)


def _platforms_sizes(config: Config, name: str) -> Sequence[str]:
    """A GPU's own. A CPU takes those of every GPU that has the suite."""
    gpus = [
        platform
        for each, platform in config.platforms.items()
        if isinstance(platform, GpuPlatform) and any(map(in_suite, platform.regions))
        if each == name or not config.is_gpu(name)
    ]
    return tuple(dict.fromkeys(size for gpu in gpus for size in gpu.sizes or SIZES)) or SIZES


def check_sized(config: Config) -> None:
    known = [OTHERS, *(path.stem for path in computation_paths().values())]
    for name in config.polybench_gpu.sizes or ():
        if name not in known:
            raise HwsweepError(f"there is no computation '{name}'. {suggestion(name, known)}")
    for name, platform in config.platforms.items():
        if isinstance(platform, GpuPlatform) and _has_idle_sizes(config, platform):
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
