"""Setting programs' regions, which keep their own schedules, beside those that sweep them."""

from contextlib import suppress

import pandas as pd

from hwsweep.dataset.description import Dataset
from hwsweep.dataset.labels import AFFINITY, CHUNK, SCHEDULE, THREADS
from hwsweep.regions.catalog import OWN_SUITE
from hwsweep.regions.programs import RUN_SUFFIX
from hwsweep.store.schema import CALLS, PARAM
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND


def program_regions(table: pd.DataFrame) -> set[str]:
    """Told by their rows, so that it holds for an imported export too."""
    if SCHEDULE not in table:
        return set()
    own = set(table.loc[table[SCHEDULE] == OWN_SCHEDULE, "region"])
    # A user's region may keep its schedule too, but has the others' sizes and no kin.
    return {region for region in own if not region.startswith(f"{OWN_SUITE}/")}


def swept_settings(configurations: pd.DataFrame) -> pd.DataFrame:
    """Each affinity's schedules, with plain static first."""
    settings = configurations[[AFFINITY, SCHEDULE, CHUNK]].dropna().drop_duplicates()
    settings = settings[(settings[SCHEDULE] != OWN_SCHEDULE) & (settings[AFFINITY] != UNBOUND)]
    settings = settings.assign(other=settings[SCHEDULE] != "static").astype({CHUNK: int})
    return settings.sort_values(["other", SCHEDULE, CHUNK]).drop(columns="other")


def under_schedules(table: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame:
    """A program's row once for each of its affinity's schedules. Other rows stay as they are."""
    own = (table[SCHEDULE] == OWN_SCHEDULE) & table[AFFINITY].isin(settings[AFFINITY])
    if not own.any():
        return table
    copies = table[own].drop(columns=[SCHEDULE, CHUNK]).merge(settings, on=AFFINITY)
    return pd.concat([table[~own], copies], ignore_index=True)


def is_of_application(region: pd.DataFrame) -> bool:
    """Whether an imported region was a whole run, or of a program with a space of its own.

    Only hwsweep's own tables count calls. A program's other regions keep OpenMP's grid.
    """
    if CALLS not in region:
        return False
    return str(region["region"].iloc[0]).endswith(RUN_SUFFIX) or not program_regions(region)


def without_applications(configurations: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """The platform's table as it would be without them. Their parameters may have any name, and
    may have made text or fractions of the other regions' whole numbers."""
    if not dataset.application_regions:
        return configurations
    rows = configurations[~configurations["region"].isin(dataset.application_regions)]
    unused = [name for name in rows if name.startswith(PARAM) and rows[name].isna().all()]
    rows = rows.drop(columns=unused).reset_index(drop=True)
    for name in {THREADS, CHUNK}.intersection(rows):
        with suppress(ValueError):
            rows[name] = pd.to_numeric(rows[name])
    return rows
