"""`hwsweep place`: one kernel's placements on one GPU, ranked, with the reasons."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import write_bytes
from hwsweep.measure.gpu.probe import probe_gpu
from hwsweep.measure.modules import modules_loaded
from hwsweep.placement.accesses import Pattern
from hwsweep.placement.calibration import calibrated
from hwsweep.placement.costs import CostModel, Estimate
from hwsweep.placement.declared import PatternFile, pattern_files
from hwsweep.placement.search import rank
from hwsweep.placement.specification import ESTIMATE, Specification, load_specification
from hwsweep.placement.tracing import tracer
from hwsweep.regions.kernels import Kernel, all_kernels
from hwsweep.regions.placements import MEMORIES, PORTABLE, Limit
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.layout import Layout
from hwsweep.study.loading import load_section

_FILES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Subject:
    size: str | None
    parameters: dict[str, int]
    pattern: Pattern
    limits: list[Mapping[str, Limit]]


@dataclass(frozen=True)
class Ranked:
    placement: dict[str, str]
    seconds: float
    resident_warps: int
    # By resource, the seconds that it alone would take, longest first.
    bounds: dict[str, float]


@dataclass(frozen=True)
class Move:
    array: str
    place: str
    seconds: float
    # By memory, the fields of its `Traffic`.
    traffic: dict[str, dict[str, float]]
    hits: dict[str, float]


@dataclass(frozen=True)
class IllegalMove:
    array: str
    place: str
    reason: str


@dataclass(frozen=True)
class Placements:
    """What --json prints."""

    region: str
    gpu: str
    # How many of the specification's cited figures are estimates, and how many there are.
    estimated_figures: tuple[int, int]
    size: str | None
    parameters: dict[str, int]
    pattern: str
    sampled_warps: int
    placements: int
    estimates: int
    proven: bool
    ranking: list[Ranked]
    alternatives: list[Move | IllegalMove]
    illegal: list[IllegalMove]


def place(
    root: Path, region: str, gpu_name: str, size: str | None, given: dict[str, int], top: int
) -> Placements:
    layout = Layout(root)
    gpu, found = _specification(layout, gpu_name), _find(layout, region)
    if isinstance(found, Kernel):
        subject = _traced(found, gpu, size, given)
    else:
        subject = _declared(found, gpu, size, given)
    pattern = subject.pattern
    if pattern.warps > gpu.most_warps:
        raise HwsweepError(
            f"A group has {pattern.warps} warps, and the {gpu.model} holds {gpu.most_warps}."
        )
    model = CostModel(pattern, gpu)
    ranking, illegal = rank(model, subject.limits, top), _illegal(subject)
    if not ranking.best:
        reasons = "; ".join(f"{e.array} in {e.place}: {e.reason}" for e in illegal)
        raise HwsweepError(f"No placement of {region} is legal on the {gpu.model}. {reasons}.")
    sources = [source for _, part in gpu.parts() for source in part.source_of.values()]
    return Placements(
        region=region,
        gpu=gpu.model,
        estimated_figures=(sources.count(ESTIMATE), len(sources)),
        size=subject.size,
        parameters=subject.parameters,
        pattern="traced" if isinstance(found, Kernel) else "declared",
        sampled_warps=len(pattern.samples) * pattern.warps,
        placements=math.prod(len(array.places) for array in pattern.footprints.arrays.values()),
        estimates=ranking.estimates,
        proven=ranking.is_proven,
        ranking=[_ranked(each, pattern) for each in ranking.best],
        alternatives=list(_moves(model, subject, ranking.best[0])),
        illegal=illegal,
    )


def _specification(layout: Layout, name: str) -> Specification:
    if name.lower().endswith(_FILES):
        return load_section(Path(name), Specification)
    return load_specification(name, layout.specifications)


def _find(layout: Layout, region: str) -> Kernel | PatternFile:
    if region.lower().endswith(_FILES):
        return PatternFile(Path(region))
    kernels, patterns = all_kernels(layout.own_regions), pattern_files(layout.patterns)
    found = patterns.get(region) or kernels.get(region) or kernels.get(f"gpu/{region}")
    if not found or (isinstance(found, Kernel) and not found.declaration.placed):
        known = [name for name, each in kernels.items() if each.is_own or each.declaration.placed]
        fault = f"{region} has no `placed` array" if found else f"There is no kernel '{region}'"
        others = [name for name in (*known, *patterns) if name != region]
        raise HwsweepError(f"{fault}. {suggestion(region, others)}")
    return found


def _check_names(given: Mapping[str, int], known: Sequence[str]) -> None:
    for name in (each for each in given if each not in known):
        raise HwsweepError(f"--set: there is no parameter '{name}'. {suggestion(name, known)}")


def _traced(kernel: Kernel, gpu: Specification, size: str | None, given: dict[str, int]) -> Subject:
    kernel.check()
    if size not in kernel.sizes():
        size = kernel.sizes([size.lower()] if size else None)[-1]
    assert size
    declared = {name: each.values for name, each in kernel.declaration.parameters.items()}
    _check_names(given, list(declared))
    shapes = [dict(zip(declared, each, strict=True)) for each in kernel.launch_shapes]
    if not (shapes := [each for each in shapes if given.items() <= each.items()]):
        listed = "; ".join(f"{name} {', '.join(map(str, declared[name]))}" for name in given)
        raise HwsweepError(f"--set: no configuration has these values. {kernel.name} has {listed}.")

    def from_the_middle(shape: dict[str, int]) -> float:
        return sum(abs(v.index(shape[name]) - (len(v) - 1) / 2) for name, v in declared.items())

    shape = min(shapes, key=from_the_middle)
    with tracer(Problem(kernel, size), gpu.warp) as tracing:
        return Subject(size, shape, tracing.pattern(tuple(shape.values())), [gpu.limits, PORTABLE])


def _declared(
    file: PatternFile, gpu: Specification, size: str | None, given: dict[str, int]
) -> Subject:
    if size:
        raise HwsweepError(f"{file.path} has no named sizes. Change its parameters with --set.")
    _check_names(given, list(file.declared.parameters))
    parameters = file.declared.parameters | given
    return Subject(None, parameters, file.pattern(parameters, gpu.warp), [gpu.limits])


def _why_illegal(subject: Subject, placement: Mapping[str, str]) -> str | None:
    return subject.pattern.footprints.why_illegal(placement, *subject.limits)


def _illegal(subject: Subject) -> list[IllegalMove]:
    """Also where the declaration does not offer it, since the reader may wonder why not."""
    return [
        IllegalMove(name, place, reason)
        for name, array in subject.pattern.footprints.arrays.items()
        for place in dict.fromkeys((*MEMORIES, *array.places))
        if (reason := _why_illegal(subject, {name: place}))
    ]


def _ranked(estimate: Estimate, pattern: Pattern) -> Ranked:
    placement = {name: estimate.placement[name] for name in pattern.footprints.arrays}
    bounds = dict(sorted(estimate.bounds.items(), key=lambda each: -each[1]))
    return Ranked(placement, estimate.seconds, estimate.resident_warps, bounds)


def _moves(model: CostModel, subject: Subject, best: Estimate) -> Iterator[Move | IllegalMove]:
    """Each array in each of its places, with the others where the best placement has them."""
    for name, array in subject.pattern.footprints.arrays.items():
        for place in (each for each in array.places if not _why_illegal(subject, {name: each})):
            moved = {**best.placement, name: place}
            if reason := _why_illegal(subject, moved):
                yield IllegalMove(name, place, reason)
                continue
            estimate = model.estimate(moved)
            use = estimate.arrays[name]
            traffic = {memory: each._asdict() for memory, each in use.traffic.items()}
            yield Move(name, place, estimate.seconds, traffic, use.hits)


def calibrate(root: Path, gpu_name: str, name: str, platform: GpuPlatform) -> Path:
    layout = Layout(root)
    gpu, path = _specification(layout, gpu_name), layout.specifications / f"{name}.yaml"
    if path.exists():
        raise HwsweepError(f"{path} exists. Choose another name, or remove it.")
    if platform.form != "kernel":
        raise HwsweepError("Calibrating needs the back end cuda, ktt or opencl.")
    with modules_loaded(platform.modules):
        device = probe_gpu(platform, counters=False).device
        content = calibrated(gpu, platform, device.model)
    caution = (
        "" if device.is_gpu else "# THIS DEVICE IS NOT A GPU, so they show the mechanism only.\n"
    )
    header = f"# The {gpu.model}'s figures, with latencies measured on a device.\n{caution}"
    write_bytes(path, (header + yaml.safe_dump(content, sort_keys=False)).encode())
    return path
