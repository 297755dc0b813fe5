"""Finding a platform's programs' regions by running them, and recording those in the store."""

import logging
from collections.abc import Callable, Iterable

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.measure.probe import Node
from hwsweep.measure.programs.finding import find_regions
from hwsweep.measure.programs.inputs import with_adopted_inputs
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState
from hwsweep.regions.programs import SweptProgram
from hwsweep.store.inventories import write_inventory
from hwsweep.sweeps.programs.target import make_program_grid

log = logging.getLogger(__name__)


def programs_of(states: Iterable[RegionState]) -> set[str]:
    return {state.region.name.partition("/")[0] for state in states}


def find_programs(
    study: Study, name: str, node: Node, wanted: Callable[[SweptProgram], bool]
) -> list[SweptProgram]:
    """All of the platform's programs, of which the `wanted` ones are run."""
    return [_found(study, name, node, e) if wanted(e) else e for e in study.programs[name]]


def _found(study: Study, name: str, node: Node, source: SweptProgram) -> SweptProgram:
    grid = make_program_grid(study.config, name, source.program, node.hardware.cores, ())
    try:
        return find_regions(node, source, grid)
    except StorageError:
        raise
    except HwsweepError as error:
        raise HwsweepError(f"Platform {name}, program {source.name}: {error}") from None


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
