"""Identifying regions on a platform that the model has never seen."""

from hwsweep.analyses.analysis import TRAINING, Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.deferred import Deferred

ANALYSIS = Analysis(
    name="across",
    run=Deferred("hwsweep.analyses.across.job:hold_out_platform"),
    result=Deferred("hwsweep.analyses.across.result:HeldOutPlatform"),
    section=Deferred("hwsweep.analyses.across.section:SECTION"),
    applies=lambda platforms, name: platforms.has_counter_models(name) and platforms.peers(name),
    inputs=Platforms.peer_datasets,
    model_settings=TRAINING,
)
