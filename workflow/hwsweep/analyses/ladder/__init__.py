"""The baseline ladder."""

from hwsweep.analyses.analysis import Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.deferred import Deferred
from hwsweep.errors import HwsweepError, suggestion


def _check_peaks(platforms: Platforms) -> None:
    config = platforms.study.config
    titles = [each.name for each in platforms.by_name.values()]
    for name in config.models.peak:
        if name not in (*titles, *platforms.names):
            raise HwsweepError(
                f"models.peak: '{name}' is no platform of this study. {suggestion(name, titles)}"
            )


ANALYSIS = Analysis(
    name="ladder",
    run=Deferred("hwsweep.analyses.ladder.job:climb_ladder"),
    result=Deferred("hwsweep.analyses.ladder.result:Ladder"),
    section=Deferred("hwsweep.analyses.ladder.section:SECTION"),
    result_file="ladder.json",
    files=[f"{name}.csv" for name in ("rungs", "gains", "applications", "cycles", "predictions")],
    model_settings={"max_rows", "peak", "families"},
    check=_check_peaks,
)
