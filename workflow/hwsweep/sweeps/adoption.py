"""Recording what stored rows depend on, where the store does not say. It measures nothing.

A machine that lacks the compiler or the files leaves that to the next one that has them.
"""

import logging

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import this_node
from hwsweep.measure.programs.inputs import with_adopted_inputs
from hwsweep.project.overrides import observations
from hwsweep.project.study import Study
from hwsweep.project.survey import survey_region
from hwsweep.regions.catalog import Region
from hwsweep.regions.kernel_headers import include_folders
from hwsweep.regions.kernels import Kernel
from hwsweep.store.builds import read_builds
from hwsweep.store.inventories import write_inventory
from hwsweep.store.provenance import Identity
from hwsweep.sweeps.builds import record_build, record_kernel, record_observations, unobserved

log = logging.getLogger(__name__)


def adopt_dependencies(study: Study, name: str) -> None:
    if study.config.platforms[name].frozen:
        return
    try:
        _adopt(study, name)
    except StorageError as error:
        # A complete store may be someone else's, and is still worth analysing.
        log.warning("%s: the files that its rows depend on are not recorded. %s", name, error)
    study.read_builds(name)
    study.read_programs(name)


def _adopt(study: Study, name: str) -> None:
    for region in study.watched_regions(name):
        pin = survey_region(study, name, region).pin
        if not pin or pin.identity.region_source != region.source_digest:
            continue
        try:
            if isinstance(region, Kernel):
                _adopt_kernel(study, name, region, pin.identity)
            else:
                _adopt_region(study, name, region, pin.identity)
        except StorageError:
            raise
        except HwsweepError as error:
            log.debug("%s: %s cannot be built here. %s", name, region.name, error)
    for source in study.programs.get(name, ()):
        if inventory := with_adopted_inputs(source):
            write_inventory(study.layout.store, name, source.name, inventory)


def _is_recorded(study: Study, name: str, region: Region, identity: Identity) -> bool:
    return any(
        (each.region_source, each.flags) == (identity.region_source, identity.flags)
        for each in read_builds(study.layout.store, name, region.name)
    )


def _adopt_kernel(study: Study, name: str, kernel: Kernel, identity: Identity) -> None:
    has_folders = all((kernel.root / each).is_dir() for each in include_folders(identity.flags))
    if has_folders and not _is_recorded(study, name, kernel, identity):
        record_kernel(study, name, kernel, identity.flags)


def _adopt_region(study: Study, name: str, region: Region, identity: Identity) -> None:
    is_recorded = _is_recorded(study, name, region, identity)
    if is_recorded and not (region.is_own and unobserved(study, name, region.name, identity)):
        return
    platform = study.config.cpu(name).model_copy(update={"flags": identity.flags})
    with modules_loaded(platform.modules):
        node = this_node(platform, study.layout.work / "build")
        found = node.builder.build(region).dependencies
        if not is_recorded:
            region = record_build(study, name, region, identity.flags, found)
        if region.is_own and region.source_digest == identity.region_source:
            record_observations(study, name, node, region, identity)
            seen = observations(study, name, region.name, identity)
            if refused := next((each for each in seen if each.refusal), None):
                where = f"{name}/{region.name} at size {refused.size}"
                log.warning("%s gets no label: %s.", where, refused.refusal)
