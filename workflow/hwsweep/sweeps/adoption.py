"""Recording what stored rows depend on, where the store does not say. It measures nothing.

A machine that lacks the compiler or the files leaves that to the next one that has them.
"""

import logging
from collections.abc import Callable

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.project.study import Study
from hwsweep.project.survey import survey_region
from hwsweep.regions.catalog import Region
from hwsweep.store.provenance import Identity
from hwsweep.sweeps.sweeper import sweeper

log = logging.getLogger(__name__)


def adopt_dependencies(study: Study, name: str) -> None:
    if study.config.platforms[name].frozen:
        return
    try:
        sweeper(study, name).adopt(study, name)
    except StorageError as error:
        # A complete store may be someone else's, and is still worth analysing.
        log.warning("%s: the files that its rows depend on are not recorded. %s", name, error)
    study.platforms[name].read_store()


def adopt_each(
    study: Study, name: str, adopt: Callable[[Study, str, Region, Identity], None]
) -> None:
    """For the watched regions whose source is still the one that their rows have."""
    for region in study.platforms[name].watched_regions():
        pin = survey_region(study, name, region).pin
        if not pin or pin.identity.region_source != region.source_digest:
            continue
        try:
            adopt(study, name, region, pin.identity)
        except StorageError:
            raise
        except HwsweepError as error:
            log.debug("%s: %s cannot be built here. %s", name, region.name, error)
