"""What `hwsweep plan` says of a platform's programs."""

from hwsweep.project.study import Study, not_yet_known
from hwsweep.study.grid import Group
from hwsweep.sweeps.platform_plan import ProgramPlan
from hwsweep.sweeps.programs.target import make_program_grid


def plan_programs(
    study: Study, name: str, cores: int, groups: list[Group]
) -> dict[str, ProgramPlan]:
    described = {}
    for source in study.programs[name]:
        grid = make_program_grid(study.config, name, source.program, cores, groups)
        # One simulation serves every affinity.
        simulations = len({each.threads for each in grid.configurations}) * grid.untimed_repetitions
        runs = grid.executions + grid.repetitions + (simulations if grid.untimed else 0)
        regions, sizes = [region.name for region in source.regions()], list(source.program.sizes)
        described[source.name] = ProgramPlan(
            not source.lacks_regions, regions, sizes, runs * len(sizes)
        )
    return described


def program_warnings(study: Study, name: str) -> list[str]:
    omissions = [omission for each in study.programs[name] for omission in each.omissions()]
    if not (unknown := study.unknown_programs(name)):
        return omissions
    finder = (
        "It is frozen, so they are left out."
        if study.config.platforms[name].frozen
        else "`hwsweep run` finds them first, by one run of each size. The counts and the cost "
        "here leave out what it finds."
    )
    return [f"{not_yet_known(name, unknown)} {finder}", *omissions]
