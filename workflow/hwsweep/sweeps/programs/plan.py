"""What `hwsweep plan` says of a platform's programs."""

from hwsweep.project.study import Study, not_yet_known
from hwsweep.regions.programs import RUN, SweptProgram
from hwsweep.study.grid import Group
from hwsweep.study.hardware import Hardware
from hwsweep.sweeps.platform_plan import ProgramPlan
from hwsweep.sweeps.programs.grid import ProgramGrids


def plan_programs(
    study: Study, name: str, hardware: Hardware, groups: list[Group]
) -> dict[str, ProgramPlan]:
    return {
        source.name: _plan(ProgramGrids(study.config, name, source.name, hardware), source, groups)
        for source in study.programs[name]
    }


def _plan(grids: ProgramGrids, source: SweptProgram, groups: list[Group]) -> ProgramPlan:
    grid, runs = grids.grid(groups, (), is_run=False), 0
    # One simulation serves every affinity.
    simulations = grid.untimed_executions // (1 if grid.unchosen else len(grids.room.affinities))
    for size in source.program.sizes:
        reached = source.trials[size].calls.keys() if size in source.trials else {RUN}
        has_inner = bool(reached - {RUN})
        # The whole run's counters take runs of their own.
        passes = has_inner + (RUN in reached) if grid.groups[0].events else 1
        runs += passes * grid.executions + grid.repetitions * bool(grid.default)
        runs += simulations * has_inner
    return ProgramPlan(
        known=not source.lacks_regions,
        regions=[region.name for region in source.regions()],
        sizes=list(source.program.sizes),
        runs=runs,
        configurations=grid.settings,
        space=len(grids.candidates()),
    )


def unprobed_rows(study: Study, name: str, hardware: Hardware, groups: list[Group]) -> list[int]:
    """Of each size that no probe has run. Whatever else it finds, there is the whole run."""
    return [
        ProgramGrids(study.config, name, source.name, hardware).grid(groups, (), is_run=True).rows
        for source in study.programs[name]
        for size in source.program.sizes
        if size not in source.trials and not source.frozen
    ]


def misfit_warnings(study: Study, name: str, hardware: Hardware) -> list[str]:
    grids = (ProgramGrids(study.config, name, each.name, hardware) for each in study.programs[name])
    return [misfit for each in grids if (misfit := each.misfit())]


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
