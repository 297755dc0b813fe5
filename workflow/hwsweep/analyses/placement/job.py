"""One placement job: the cost model's times beside a platform's measured ones."""

import logging
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import pandas as pd

from hwsweep.analyses.job import Job
from hwsweep.analyses.placement.result import Compared, Comparison, Placements, Point, Space
from hwsweep.analyses.search_sweeps import Sweep, recorded_sweeps
from hwsweep.dataset.records import Unavailable
from hwsweep.errors import HwsweepError
from hwsweep.placement import scores
from hwsweep.placement.accesses import Pattern
from hwsweep.placement.costs import CostModel
from hwsweep.placement.declared import PatternFile, pattern_files
from hwsweep.placement.search import order_of
from hwsweep.placement.specification import Specification, load_specification, specification_for
from hwsweep.placement.tracing import tracer
from hwsweep.project.imports import find_platform
from hwsweep.project.study import Study
from hwsweep.regions.placements import PLACE
from hwsweep.regions.problems import Problem
from hwsweep.store.schema import PARAM
from hwsweep.study.hardware import Device
from hwsweep.study.objectives import TIME

log = logging.getLogger(__name__)
# A seeded sample beyond that, since each takes some tenths of a second.
MOST_SHAPES = 1000
SIZE = "size"
Shape = tuple[tuple[str, int], ...]


class Timed(NamedTuple):
    shape: Shape
    # Of the arrays that have a choice.
    placement: dict[str, str]
    seconds: float


class Source(NamedTuple):
    timed: list[Timed]
    # From a launch shape.
    pattern_of: Callable[[dict[str, int]], Pattern]
    # A pattern file's parameters that the sweep does not record.
    defaults: dict[str, int]


def compare_placements(job: Job) -> Placements:
    return Placements(**dict(job.heading), outcome=_compared(job))


def _compared(job: Job) -> Compared | Unavailable:
    study, platform, hardware = job.study, job.platform, job.dataset.hardware
    measured, folder = study.config.gpus.get(platform), study.layout.specifications
    device = hardware.model if hardware else job.dataset.platform
    named = measured.memory if measured else None
    units = hardware.multiprocessors if isinstance(hardware, Device) else None
    if not (name := named or specification_for(device, folder, units)):
        fix = "Name one with the platform's `memory:`, or add" if measured else "Add"
        return Unavailable(
            reason=f"It needs a memory specification, and none fits '{device}'. "
            f"{fix} {folder.name}/NAME.yaml."
        )
    gpu, spaces = load_specification(name, folder), []
    for region in find_platform(study, platform).placed_regions():
        for sweep in (sweeps := recorded_sweeps(study, platform, region, TIME)):
            found = _compare(study, platform, region, sweep, gpu, len(sweeps))
            spaces += [Space(region=region, size=sweep.size, partial=sweep.partial, outcome=found)]
    return Compared(specification=gpu.model, spaces=spaces)


def _compare(
    study: Study, platform: str, region: str, sweep: Sweep, gpu: Specification, sizes: int
) -> Comparison | Unavailable:
    try:
        with _source(study, platform, region, sweep, gpu.warp, sizes) as source:
            timed, pattern_of, defaults = source
            by_shape: dict[Shape, list[Timed]] = {}
            for each in timed:
                by_shape.setdefault(each.shape, []).append(each)
            shapes = sorted(by_shape)
            if len(shapes) > MOST_SHAPES:
                shapes = sorted(random.Random(study.config.seed).sample(shapes, MOST_SHAPES))
            points = []
            for done, shape in enumerate(shapes):
                if not done % 100:
                    log.info("%s at %s: %d of %d shapes", region, sweep.size, done, len(shapes))
                points += _points(CostModel(pattern_of(dict(shape)), gpu), by_shape[shape])
    except HwsweepError as error:
        # The rest of the report does not wait for one faulty pattern.
        log.warning("%s", error)
        return Unavailable(reason=str(error))
    if not points:
        return Unavailable(reason="No placement that was timed is legal on this GPU.")
    plain = _text(dict.fromkeys(timed[0].placement, "global"))
    regrets, fixed = scores.regrets(pd.DataFrame(map(dict, points)), plain)
    return Comparison(
        points=points,
        left_out=int((sweep.costs > 0).sum()) - len(points),
        defaults=_text(defaults),
        best_fixed=fixed,
        regrets=[scores.ShapeRegrets(**row) for row in regrets.reset_index().to_dict("records")],
        scores=scores.summary(regrets),
    )


def _text(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def _points(model: CostModel, timed: list[Timed]) -> list[Point]:
    footprints, estimated = model.pattern.footprints, []
    settled = {name: array.places[0] for name, array in footprints.arrays.items()}
    for each in timed:
        if not footprints.why_illegal(placement := settled | each.placement, model.gpu.limits):
            estimated.append((each, model.estimate(placement)))
    best = min((estimate for _, estimate in estimated), key=order_of, default=None)
    return [
        Point(
            shape=_text(dict(each.shape)),
            placement=_text(each.placement),
            measured_s=each.seconds,
            predicted_s=estimate.seconds,
            chosen=estimate is best,
        )
        for each, estimate in estimated
    ]


@contextmanager
def _source(
    study: Study, platform: str, region: str, sweep: Sweep, warp: int, sizes: int
) -> Iterator[Source]:
    table = sweep.configurations.rename(columns=lambda name: name.removeprefix(PARAM))
    rows = [
        (r, float(t)) for r, t in zip(table.to_dict("records"), sweep.costs, strict=True) if t > 0
    ]
    if find_platform(study, platform).is_imported:
        file = pattern_files(study.layout.patterns)[region]
        defaults = {k: v for k, v in file.declared.parameters.items() if k not in table}
        sized = {SIZE: int(sweep.size)} if sweep.size.isdecimal() and SIZE in defaults else {}
        if sizes > 1 and not sized:
            raise HwsweepError(
                f"{file.path}: {region} has several sizes. They must be whole numbers, and the "
                f"pattern needs a parameter `{SIZE}` to take them."
            )
        given, unknown = defaults | sized, {k: v for k, v in defaults.items() if k not in sized}
        yield Source(_recorded(file, table, rows), lambda s: file.pattern(given | s, warp), unknown)
        return
    kernel = study.kernel(platform, region)
    if set(table) != set(kernel.parameters) or sweep.size not in kernel.sizes():
        raise HwsweepError(f"{region} was measured with other parameters or sizes than it has now.")
    timed = [
        Timed(
            tuple((name, int(row[name])) for name in kernel.declaration.parameters),
            {name: row[PLACE + name] for name in kernel.declaration.placed},
            seconds,
        )
        for row, seconds in rows
    ]
    with tracer(Problem(kernel, sweep.size), warp) as tracing:
        yield Source(timed, lambda shape: tracing.pattern(tuple(shape.values())), {})


def _recorded(
    file: PatternFile, table: pd.DataFrame, rows: list[tuple[dict[str, Any], float]]
) -> list[Timed]:
    """Every other parameter that varies belongs to the shape, so that like meets like."""
    choices = {name: a.placed for name, a in file.declared.arrays.items() if len(a.placed) > 1}
    marks = {name for placed in choices.values() for each in placed.values() for name in each}
    unmarked = [name for name, placed in choices.items() if not all(placed.values())]
    if unmarked or not marks:
        raise HwsweepError(
            f"{file.path}: to compare with recorded times, give each place of "
            f"{', '.join(unmarked) or 'an array'} the parameters that stand for it, as in "
            "`shared: {use_shared: 1}`. An array that never moves has one place."
        )
    for name in sorted(marks - set(table)):
        raise HwsweepError(f"{file.path}: placed: the recorded sweep has no parameter '{name}'.")
    known = file.declared.parameters
    for name in (n for n in table if n not in known and n.lower() in map(str.lower, known)):
        raise HwsweepError(f"{file.path}: parameters: spell '{name}' as the recorded sweep does.")
    names = [n for n in table if n not in marks and (n in known or table[n].nunique() > 1)]
    timed = []
    for row, seconds in rows:
        placement: dict[str, str] = {
            array: place
            for array, placed in choices.items()
            for place, values in placed.items()
            if all(str(row[name]).lower() == value.lower() for name, value in values.items())
        }
        if len(placement) == len(choices):
            timed.append(Timed(tuple((name, row[name]) for name in names), placement, seconds))
    if len({(each.shape, _text(each.placement)) for each in timed}) < len(timed) or not timed:
        raise HwsweepError(
            f"{file.path}: placed: each place should stand for one combination of "
            f"{', '.join(sorted(marks))} that was recorded."
        )
    return timed
