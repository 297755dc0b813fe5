"""The cells that a program asks for. An execution is a whole run, and so a round of its own."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from hwsweep.errors import HwsweepError
from hwsweep.regions.program_space import ProgramSpace, Room
from hwsweep.study.config import Config
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import (
    OWN_SCHEDULE,
    TIME_ONLY,
    UNBOUND,
    Configuration,
    Grid,
    Group,
    Values,
    require_within_limit,
    thread_counts,
)
from hwsweep.study.hardware import Hardware
from hwsweep.study.objectives import TIME, Objective, objective_named
from hwsweep.study.programs import Program


def _room(platform: CpuPlatform, cores: int, cpus: int) -> Room:
    affinities = tuple(dict.fromkeys(setting.affinity for setting in platform.openmp))
    return Room(thread_counts(platform, cores), affinities, cores, cpus, platform.slurm.nodes)


@lru_cache(64)
def _space(program: str, room: Room) -> ProgramSpace:
    """Every region and size asks for it, and a large one takes a while to make."""
    return ProgramSpace(Program.model_validate_json(program), room)


def check_program(platform: CpuPlatform, program: Program) -> None:
    """What can be judged without the node."""
    if mistake := program.mistake():
        raise HwsweepError(mistake)
    if program.has_own_space:
        # The constraints may well allow nothing on one core.
        _space(program.model_dump_json(), _room(platform, 1, 1)).allowed  # noqa: B018


def objective_of(config: Config, program: Program) -> Objective:
    """Its own, or else the study's if that is a metric which it has."""
    named = objective_named(program.objective or config.objective)
    found = named.among(program.metric_names) if program.objective or named.metric else None
    return found or TIME


@dataclass(frozen=True)
class ProgramGrids:
    config: Config
    platform: str
    name: str
    hardware: Hardware

    @property
    def program(self) -> Program:
        return self.config.cpu(self.platform).programs[self.name]

    @property
    def objective(self) -> Objective:
        return objective_of(self.config, self.program)

    @property
    def room(self) -> Room:
        return _room(self.config.cpu(self.platform), self.hardware.cores, self.hardware.cpus)

    @property
    def space(self) -> ProgramSpace:
        return _space(self.program.model_dump_json(), self.room)

    def candidates(self) -> list[Values]:
        if not self.program.has_own_space:
            room = self.room
            return [
                Configuration(n, a, OWN_SCHEDULE, 0) for n in room.threads for a in room.affinities
            ]
        try:
            return self.space.configurations
        except HwsweepError as error:
            raise HwsweepError(f"Platform {self.platform}, program {self.name}: {error}") from None

    def misfit(self) -> str | None:
        """Of the configurations that are left out for want of cores."""
        if not self.program.has_own_space:
            return None
        fitting, allowed, room = set(self.candidates()), self.space.allowed, self.room
        if not allowed:
            return f"The constraints of {self.name} allow no configuration."
        if not (others := [each for each in allowed if each not in fitting]):
            return None
        return (
            f"{len(others):,} of the {len(allowed):,} configurations of {self.name} are left out, "
            f"such as {others[0]}. They do not fit {room.nodes} node(s) of {room.cores} core(s)."
        )

    def grid(self, groups: Sequence[Group], tried: Collection[Values], is_run: bool) -> Grid:
        """A guided search plans whatever was `tried`, and leaves the rest of its budget open."""
        config, program, space = self.config, self.program, self.candidates()
        is_frozen = config.cpu(self.platform).frozen
        if is_frozen and program.has_own_space and tried and set(space).isdisjoint(tried):
            # Today's config cannot name what was measured.
            space = sorted(tried)
        budget = min(program.budget or len(space), len(space))
        if program.search == "guided":
            space = [each for each in space if each in tried]
        elif program.search == "random":
            space = by_lot(tuple(space), config.seed)[:budget]
        repetitions = program.repetitions or config.rounds
        timed = tuple(group for group in groups if not group.is_untimed) or (TIME_ONLY,)
        require_within_limit(self.platform, budget * len(timed) * repetitions, "or set a `budget`")
        default = Configuration(self.hardware.cores, UNBOUND, OWN_SCHEDULE, 0)
        # Only single calls are simulated, and of one process.
        simulated = () if is_run or program.has_ranks else groups
        return Grid(
            configurations=tuple(space),
            groups=timed,
            repetitions=repetitions,
            default=None if program.has_own_space else default,
            untimed=next((group for group in simulated if group.is_untimed), None),
            untimed_repetitions=min(config.simulated_repetitions, repetitions),
            timeout_s=program.timeout_s or config.timeout_s,
            unchosen=max(0, budget - len(space)),
        )


@lru_cache(16)
def by_lot(space: tuple[Values, ...], seed: int) -> list[Values]:
    """By a hash, so that a larger budget or space keeps most of what is measured."""
    return sorted(space, key=lambda each: hashlib.sha256(f"{seed} {each}".encode()).digest())
