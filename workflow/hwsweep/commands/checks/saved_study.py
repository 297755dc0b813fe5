"""The study folder that the checks fill: its platforms, its config and its kernels."""

import shutil
from pathlib import Path
from typing import Any

import yaml

from hwsweep.errors import HwsweepError
from hwsweep.files import check_writable, write_bytes, writing_to, yaml_files
from hwsweep.regions.catalog import OWN_SUITE
from hwsweep.regions.kernels import Kernel, all_kernels
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.layout import Layout
from hwsweep.study.suite import SUITE

# The platforms. Each sweep needs its own, since they differ in `search` and `counters`.
KERNELS, COMPUTATIONS, PLACEMENTS, CPU = "gpu", "gpu-polybench", "gpu-placements", "cpu"
Keys = dict[str, Any]

_SIZE = "medium"
_STUDY: Keys = {
    "repetitions": 5,
    "rounds": 1,
    "warmup": 1,
    "timeout_s": 20,
    "objective": "time",
    "polybench_gpu": {"sizes": ["small", _SIZE], "precision": ["double"]},
    "models": {"cross_validation": False},
}
_HEADER = """\
# Written by `hwsweep selfcheck --save`, whose findings are in selfcheck.txt.
# The platforms are frozen, so `hwsweep run` measures nothing and builds the report on any machine.
"""
# Those of a user's platform that say how its device is reached.
_DEVICE_KEYS = {"backend", "compiler", "device", "flags", "modules", "ktt"}
_MOST_THREADS = 8


def claim_folder(root: Path) -> None:
    is_empty_folder = root.is_dir() and not any(root.iterdir())
    if (root.is_symlink() or root.exists()) and not is_empty_folder:
        raise HwsweepError(f"{root} exists already. Give --save a new or empty folder.")
    check_writable(root)


def gpu_platforms(root: Path, given: GpuPlatform, source: Path | None) -> dict[str, Keys]:
    """Also writes the files that they need. `source` is the study that `given` is from."""

    def own(names: set[str]) -> Keys:
        return given.model_dump(mode="json", include=names, exclude_defaults=True)

    device = {"kind": "gpu", "backend": given.backend} | own(_DEVICE_KEYS)
    sampled = {"search": "random", "budget": 4}
    suite = device | sampled | {"regions": [f"{SUITE}/*"], "counters": "none"}
    if given.form != "kernel":
        return {COMPUTATIONS: suite}
    _copy_specifications(root, source)
    placed = {"regions": _write_placed_kernels(root), "sizes": [_SIZE], "counters": "none"}
    return {
        KERNELS: device | sampled | {"sizes": [_SIZE]} | own({"counters", "events", "memory"}),
        COMPUTATIONS: suite,
        PLACEMENTS: device | placed | own({"memory"}),
    }


def cpu_platform(cores: int) -> Keys:
    most = min(cores, _MOST_THREADS)
    threads = sorted({max(1, most // 2), most})
    return {"regions": [f"{SUITE}/*"], "threads": threads, "counters": "papi"}


def write_config(root: Path, platforms: dict[str, Keys]) -> None:
    frozen = {name: keys | {"frozen": True} for name, keys in platforms.items()}
    text = yaml.safe_dump(_STUDY | {"platforms": frozen}, sort_keys=False, default_flow_style=None)
    write_bytes(root / "config/config.yaml", (_HEADER + text).encode())


def _copy_specifications(root: Path, source: Path | None) -> None:
    for path in yaml_files(Layout(source).specifications).values() if source else ():
        write_bytes(Layout(root).specifications / path.name, path.read_bytes())


def _write_placed_kernels(root: Path) -> list[str]:
    """Copies of the built-in ones with one launch shape each, so that all placements are few."""
    folder, names = Layout(root).own_regions, []
    for kernel in all_kernels(folder).values():
        if kernel.declaration.placed:
            _write_with_one_shape(kernel, folder / kernel.path.name)
            names.append(f"{OWN_SUITE}/{kernel.path.stem}")
    return names


def _write_with_one_shape(kernel: Kernel, path: Path) -> None:
    by_shape = kernel.by_shape(*kernel.sizes([_SIZE]))
    most = max(map(len, by_shape.values()))
    richest = [shape for shape, placed in by_shape.items() if len(placed) == most]
    declaration = yaml.safe_load(kernel.path.read_text())
    shape = richest[len(richest) // 2]
    for parameter, value in zip(declaration["parameters"].values(), shape, strict=True):
        parameter["values"] = [value]
    write_bytes(path, yaml.safe_dump(declaration, sort_keys=False).encode())
    with writing_to(path.parent):
        for other in (kernel.source_path, kernel.script_path):
            shutil.copyfile(other, path.with_suffix(other.suffix))
