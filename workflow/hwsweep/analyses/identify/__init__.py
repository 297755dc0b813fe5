"""Identifying a region from its counters."""

from hwsweep.analyses.analysis import TRAINING, Analysis
from hwsweep.deferred import Deferred

ANALYSIS = Analysis(
    name="identify",
    run=Deferred("hwsweep.analyses.identify.job:identify"),
    result=Deferred("hwsweep.analyses.identify.result:Identification"),
    section=Deferred("hwsweep.analyses.identify.section:SECTION"),
    model_settings=TRAINING,
)
