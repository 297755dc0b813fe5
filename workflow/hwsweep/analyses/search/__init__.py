"""Searches, replayed on a finished sweep."""

from hwsweep.analyses.analysis import Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.cluster.requests import Need
from hwsweep.deferred import Deferred
from hwsweep.jobs.versions import LEARNING

# A search through fewer configurations says nothing about the searcher.
SMALLEST_SPACE = 8
# Any search ends within a few tries in a smaller space, whatever its size and its history.
SMALL_SPACE = 32
ANALYSIS = Analysis(
    name="search",
    run=Deferred("hwsweep.analyses.search.job:replay_region"),
    result=Deferred("hwsweep.analyses.search.result:RegionSearch"),
    section=Deferred("hwsweep.analyses.search.section:SECTION"),
    result_file="search.json",
    files=("tries.csv", "progress.csv", "ranking.csv"),
    applies=lambda *_: True,
    regions=lambda platforms, name: platforms[name].swept_regions(SMALLEST_SPACE),
    inputs=Platforms.peer_datasets,
    settings={"objective"},
    model_settings={"max_tries", "max_regions", "families"},
    libraries=(*LEARNING, "opentuner"),
    need=Need(3000, 60),
)
