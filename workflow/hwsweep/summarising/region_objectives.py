"""Which objective labels each region: its program's or import's, or else the study's."""

import logging
from collections.abc import Mapping

import pandas as pd

from hwsweep.dataset.fastest import RANKS
from hwsweep.dataset.labels import THREADS
from hwsweep.errors import HwsweepError
from hwsweep.project.platforms import StudyPlatform
from hwsweep.study.objectives import ENERGY, PI, Objective, metrics_in, objective_named

log = logging.getLogger(__name__)


def region_objectives(
    studys: str, platform: StudyPlatform, regions: Mapping[str, pd.DataFrame]
) -> dict[str, Objective]:
    """Of the regions to which `usual_objective` does not apply. `regions` has their
    configurations, and `studys` is the config's `objective`."""
    shared, own = objective_named(studys), platform.own_objectives()
    found = {}
    for name, rows in regions.items():
        if name in own:
            found[name] = _required(own[name], platform, name, rows)
        elif shared.metric and (objective := shared.among(metrics_in(rows))):
            found[name] = objective
    metrics = {metric for rows in regions.values() for metric in metrics_in(rows)}
    if regions.keys() - own.keys() and not shared.among(metrics):
        lack = f"no region of '{platform.name}' has the metric '{shared.metric}'"
        if platform.is_imported:
            raise HwsweepError(
                f"objective: {lack}. {_advice(shared, platform, metrics)} Or give its entry of "
                "`imports` an `objective:` of its own."
            )
        log.warning("objective: %s, so they are labelled by Pi or time.", lack)
    return found


def _required(
    objective: Objective, platform: StudyPlatform, region: str, rows: pd.DataFrame
) -> Objective:
    where = f"objective: region '{region}' on '{platform.name}'"
    if objective is PI:
        counts = rows.filter([THREADS, RANKS]).apply(pd.to_numeric, errors="coerce")
        if THREADS not in counts or not (counts > 0).all(axis=None):
            raise HwsweepError(
                f"{where} does not give its threads and any ranks as numbers, which Pi needs. "
                "Name their column with `columns: {threads: NAME}`, or choose another objective."
            )
    found = objective.among(metrics := metrics_in(rows))
    # Where every run failed, the failures are what the user must see.
    if not found and (rows["status"] == "ok").any():
        raise HwsweepError(
            f"{where} has no metric '{objective.metric}'. "
            + _advice(objective, platform, set(metrics))
        )
    return found or objective


def _advice(objective: Objective, platform: StudyPlatform, metrics: set[str]) -> str:
    held = f"It has {', '.join(sorted(metrics)) or 'none'}."
    is_energy = objective.among([ENERGY]) is not None
    if platform.is_imported:
        return f"{held} `columns: {{{'energy' if is_energy else 'metric'}: NAME}}` names one."
    cause = " Energy is measured only where /sys/class/powercap is readable." * is_energy
    return f"{held}{cause} The measurements are kept, and serve any other objective."
