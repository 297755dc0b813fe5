"""Which GPU platforms and kernels `hwsweep selfcheck` is asked about."""

import shutil
from pathlib import Path

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.project.study import open_study
from hwsweep.regions.computations import Computation, computation_paths
from hwsweep.regions.kernels import Kernel, all_kernels
from hwsweep.study.gpu import GpuPlatform


def has_nvidia_gpu() -> bool:
    return bool(shutil.which("nvidia-smi"))


def platforms_to_check(
    root: Path | None, name: str | None, keys: dict[str, str | None]
) -> dict[str, tuple[GpuPlatform, list[Kernel]]]:
    given = {key: value for key, value in keys.items() if value}
    if not (root or name):
        backend = "cuda" if has_nvidia_gpu() else "opencl"
        platform = GpuPlatform.model_validate({"backend": backend} | given)
        return {"": (platform, list(_built_in(platform).values()))}
    study = open_study(root or Path())
    names = list(study.config.gpus)
    if not names:
        raise HwsweepError("The study has no platform of `kind: gpu`. Add one, or leave out -C.")
    if name and name not in names:
        raise HwsweepError(f"The study has no GPU platform '{name}'. {suggestion(name, names)}")
    found = {}
    for each in [name] if name else names:
        listed = study.config.gpu(each)
        platform = listed.model_copy(update=given)
        own = {
            r: study.kernel(each, r) for r in study.regions[each] if listed.form == platform.form
        }
        found[each] = platform, list((_built_in(platform) | own).values())
    return found


def _built_in(platform: GpuPlatform) -> dict[str, Kernel]:
    """Always among those checked, since the counters are compared on them."""
    if platform.form == "target":
        return {
            name: Computation(name, path, "target") for name, path in computation_paths().items()
        }
    return {name: kernel for name, kernel in all_kernels(Path()).items() if not kernel.is_own}
