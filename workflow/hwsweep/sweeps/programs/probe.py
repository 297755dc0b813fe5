"""Finding a platform's programs' regions by running them, and recording those in the store."""

import logging
from collections.abc import Callable, Iterable
from functools import partial

from hwsweep.errors import HwsweepError, Interrupted, StorageError
from hwsweep.measure.launch.energy import readable_energy
from hwsweep.measure.probe import Node
from hwsweep.measure.programs.finding import Trials, find_regions
from hwsweep.measure.programs.inputs import with_adopted_inputs
from hwsweep.measure.programs.runs import Place
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState
from hwsweep.regions.programs import RUN, SweptProgram
from hwsweep.store.inventories import amend_inventory, every_inventory, write_inventory
from hwsweep.store.pins import read_pin
from hwsweep.study.grid import Values
from hwsweep.study.objectives import ENERGY
from hwsweep.sweeps.programs.grid import ProgramGrids, by_lot

log = logging.getLogger(__name__)
_MOST_TRIALS = 4


def programs_of(states: Iterable[RegionState]) -> set[str]:
    return {state.region.name.partition("/")[0] for state in states}


def find_programs(
    study: Study, name: str, node: Node, wanted: Callable[[SweptProgram], bool]
) -> list[SweptProgram]:
    """All of the platform's programs, of which the `wanted` ones are run."""
    return [_found(study, name, node, e) if wanted(e) else e for e in study.programs[name]]


def _found(study: Study, name: str, node: Node, source: SweptProgram) -> SweptProgram:
    store, grids = study.layout.store, ProgramGrids(study.config, name, source.name, node.hardware)
    if misfit := grids.misfit():
        if not grids.candidates():
            raise HwsweepError(f"Platform {name}: {misfit}")
        log.warning("%s: %s", name, misfit)
    pin, modules = read_pin(store, name, f"{source.name}/{RUN}"), study.config.cpu(name).modules
    place = Place(name, modules, "", "probe", pin.attempt if pin else 1)
    record_outdated = partial(amend_inventory, store, name, source, is_outdated=True)
    cap_s = source.program.timeout_s or study.config.timeout_s
    trials = Trials(_to_try(grids), cap_s, place, record_outdated)
    try:
        needs_energy = grids.objective.metric == ENERGY and ENERGY not in source.program.metrics
        if needs_energy and not readable_energy():
            raise HwsweepError(
                "Its objective is energy, which this node does not let you read: see `hwsweep "
                "doctor`. Choose another, or have the program print it as a metric."
            )
        return find_regions(node, source, trials, every_inventory(store, name, source.name))
    except (StorageError, Interrupted):
        raise
    except HwsweepError as error:
        raise HwsweepError(f"Platform {name}, program {source.name}: {error}") from None


def _to_try(grids: ProgramGrids) -> list[Values]:
    grid = grids.grid((), (), is_run=True)
    if grid.default:
        return [grid.default, min(grid.configurations)]
    planned = grid.configurations or tuple(grids.candidates())
    # Neighbours in the list would mostly fail alike.
    return list(dict.fromkeys([planned[0], *by_lot(planned, 0)]))[:_MOST_TRIALS]


def record_programs(study: Study, name: str, sources: list[SweptProgram]) -> None:
    for source in sources:
        if source.inventory:
            write_inventory(study.layout.store, name, source.name, source.inventory)
        for omission in source.omissions():
            log.warning("%s: %s", name, omission)
    study.platforms[name].set_programs(sources)


def adopt_inputs(study: Study, name: str) -> None:
    for source in study.programs[name]:
        if inventory := with_adopted_inputs(source):
            write_inventory(study.layout.store, name, source.name, inventory)
