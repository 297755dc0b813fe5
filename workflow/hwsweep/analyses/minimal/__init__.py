"""The fewest counters that will do."""

from hwsweep.analyses.analysis import CARD, MODEL, Analysis
from hwsweep.deferred import Deferred

EVENTS = "events.yaml"
TUNING, ADVISOR = "tuning", "advisor"

ANALYSIS = Analysis(
    name="minimal",
    run=Deferred("hwsweep.analyses.minimal.job:choose_counters"),
    result=Deferred("hwsweep.analyses.minimal.result:MinimalSets"),
    section=Deferred("hwsweep.analyses.minimal.section:SECTION"),
    also_shown=["identify"],
    files=[
        f"{part}{name}"
        for part in ("", f"{TUNING}/", f"{ADVISOR}/")
        for name in (CARD, MODEL, EVENTS)
    ],
    model_settings={"max_rows", "tolerance", "n_counters", "max_regions", "families"},
)
