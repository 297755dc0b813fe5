"""A GPU kernel as a target: its tuning space, or as much of it as a search takes."""

import hashlib
from collections.abc import Container, Sequence

from hwsweep.deferred import Deferred
from hwsweep.project.targets import Target
from hwsweep.regions.kernels import Kernel
from hwsweep.store.coverage import Configuration, Coverage
from hwsweep.study.grid import (
    TIME_ONLY,
    Grid,
    Group,
    Shard,
    Values,
    require_within_limit,
)
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.suite import in_suite


class KernelTarget(Target):
    measure = Deferred("hwsweep.sweeps.kernels.collect:measure_kernel")

    region: Kernel

    def sizes(self) -> Sequence[str]:
        # A computation was made with its own.
        own = None if in_suite(self.region.name) else self.config.gpu(self.platform).sizes
        return self.region.sizes(own)

    def space_size(self, size: str, grid: Grid) -> int:
        return len(self.region.space(size))

    def grid(
        self,
        size: str,
        hardware: Hardware | Device | None,
        groups: Sequence[Group],
        coverage: Coverage,
    ) -> Grid:
        config, keys = self.config, self.config.gpu(self.platform)
        chosen, budget = self._chosen(size, coverage.tried)
        executions = budget * config.repetitions.max
        require_within_limit(self.platform, executions, "or set `search` and a `budget`")
        return Grid(
            configurations=tuple(chosen),
            groups=(TIME_ONLY,),
            repetitions=config.repetitions.max,
            timeout_s=config.timeout_s,
            untimed=next(iter(groups), None),
            untimed_repetitions=keys.counter_repetitions,
            unchosen=max(0, budget - len(chosen)),
        )

    def _chosen(self, size: str, tried: set[Configuration]) -> tuple[list[Values], int]:
        """A search plans whatever was `tried`, and leaves the rest of its budget open."""
        kernel, keys, seed = self.region, self.config.gpu(self.platform), self.config.seed
        space = list(kernel.space(size))
        by_shape = list(kernel.by_shape(size).values()) if keys.search == "placement" else []
        if keys.frozen and any(each._fields != kernel.parameters for each in tried):
            # Today's declaration cannot name what was measured.
            space = sorted(tried)
            by_shape = [[each] for each in space]
        budget = min(keys.budget or len(space), len(space))
        if keys.search == "random":
            # By a hash, so that a larger budget or space keeps most of what is measured.
            space.sort(key=lambda each: hashlib.sha256(f"{seed} {each}".encode()).digest())
            return space[:budget], budget
        if keys.search == "guided":
            return [each for each in space if each in tried], budget
        if keys.search == "placement":
            chosen, total = [], 0
            for placed in by_shape:
                known = [each for each in placed if each in tried or len(placed) <= budget]
                chosen += known
                total += max(len(known), min(budget, len(placed)))
            return chosen, total
        return space, budget

    def waits_for(self, size: str, pending: Container[Shard]) -> list[Shard]:
        """A guided search waits for the whole sweeps of its kernel and size on other GPUs.
        With none of those, it waits for its own earlier sizes."""
        gpus = self.config.gpus
        if gpus[self.platform].search != "guided":
            return []
        others = [name for name, keys in gpus.items() if keys.search != "guided"]
        guides = [Shard(name, self.region.name, size) for name in others]
        return [each for each in guides or self.earlier_shards(size) if each in pending]

    def earlier_shards(self, size: str) -> list[Shard]:
        sizes = list(self.sizes())
        return [self.shard(each) for each in sizes[: sizes.index(size)]]
