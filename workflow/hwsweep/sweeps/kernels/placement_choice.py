"""The configurations that a sweep with `search: placement` measures."""

import logging
from collections.abc import Container, Iterator

from hwsweep.placement.costs import CostModel
from hwsweep.placement.search import rank, unlike_first
from hwsweep.placement.specification import load_specification
from hwsweep.placement.tracing import tracer
from hwsweep.project.study import Study
from hwsweep.regions.placements import PORTABLE
from hwsweep.regions.problems import Problem
from hwsweep.study.grid import Shard, Values

log = logging.getLogger(__name__)
# Enough to reach past the ties at the top.
_RANKED = 32


def best_untried(
    study: Study, shard: Shard, problem: Problem, tried: Container[Values]
) -> Iterator[Values]:
    """For each launch shape in turn, the best that fill what is left of its budget."""
    platform, kernel = study.config.gpu(shard.platform), problem.kernel
    gpu = load_specification(str(platform.memory), study.layout.specifications)
    budget = platform.budget or 0
    log.info("%s: the best %d placement(s) of each shape, for the %s", shard, budget, gpu.model)
    with tracer(problem, gpu.warp) as tracing:
        for shape, placed in kernel.by_shape(shard.size).items():
            untried = [each for each in placed if each not in tried]
            left = budget - (len(placed) - len(untried))
            if len(placed) <= budget or left <= 0:
                continue
            model = CostModel(tracing.pattern(shape), gpu)
            ranked = [
                (*shape, *(each.placement[name] for name in kernel.declaration.placed))
                for each in unlike_first(rank(model, [gpu.limits, PORTABLE], _RANKED + budget).best)
            ]
            # Any that only the specification rules out come last, so that the plan's count holds.
            untried.sort(key=lambda each: ranked.index(each) if each in ranked else len(ranked))
            yield from untried[:left]
