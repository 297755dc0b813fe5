"""The memory and time that an analysis job needs, from the size of its input.

Each is several times what the scale benchmark took, and a job that still runs out is tried again
with twice as much.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.cluster.requests import Need
from hwsweep.project.imports import all_platforms, entries, file_stamps, imported_platforms
from hwsweep.project.study import Study
from hwsweep.project.survey import survey_region

# The executions' columns beside the counters.
_COLUMNS = 25
_MINUTES_A_REGION = 2


def _megabytes(paths: Iterable[Path]) -> list[float]:
    return [path.stat().st_size / 1e6 for path in paths]


def analysis_need(study: Study, rule: str, subject: str, cpus: int) -> Need:
    platform, _, region = subject.partition("/")
    if rule == "summarise":
        values = []
        for name in study.platforms[platform].regions_of(region):
            state = survey_region(study, platform, study.regions[platform][name])
            columns = len(state.pin.counters if state.pin else []) + _COLUMNS
            values += [columns * sum(p.rows for p in each.held.parts) for each in state.shards]
        # Only two shards are in memory at a time.
        return Need(1000 + 70e-6 * max(values, default=0), 5 + sum(values) / 2e8, cpus)
    if rule == "read_import":
        size = sum(size for _, size, _ in file_stamps(study, entries(study)[subject])) / 1e6
        # A table is streamed. JSON is parsed whole, and may come packed.
        return Need(2000 + 100 * min(size, 50), 5 + size / 20, cpus)
    if rule == "summarise_imports":
        imported = imported_platforms(study)[platform]
        size = sum(_megabytes(imported.pieces))
        return Need(1000 + imported.largest_region_rows / 200, 5 + size / 20)
    summaries = study.layout.summary(platform, "")
    if rule == "label":
        size = sum(_megabytes(summaries.rglob("configurations.parquet")))
        return Need(1000 + 20 * size, 5 + size / 20)
    if analysis := ANALYSES.get(rule):
        sizes = _megabytes(summaries.rglob("signatures.parquet"))
        rows_used = study.config.models.max_rows
        memory = 3000 + 5 * max(sizes, default=0) + rows_used / 20
        need = analysis.need or Need(memory, 20 + sum(sizes) / 1000 + rows_used / 200, cpus)
        # An import's regions share a job.
        is_imported = platform not in study.platforms
        regions = analysis.subjects(Platforms(study), platform).get("", []) if is_imported else []
        further = len(regions[1:])
        return replace(need, minutes=need.minutes + _MINUTES_A_REGION * further)
    size = sum(_megabytes(study.layout.dataset("").rglob("*.csv")))
    # A figure reads one region's signatures at a time.
    signatures = _megabytes((study.layout.results / "summaries").rglob("signatures.parquet"))
    return Need(
        2000 + 50 * size + 5 * max(signatures, default=0), 5 + 5 * len(all_platforms(study)) + size
    )
