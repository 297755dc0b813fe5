"""One summarise job: a region's or a program's shards to configurations and signatures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.dataset.cleaning import OUTSIDE_GRID
from hwsweep.dataset.description import FailedConfiguration, IncompleteShard, Method
from hwsweep.dataset.disturbance import disturbed_rows
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.imported import PARTIAL, SPACE
from hwsweep.dataset.kernels import summarise_kernel
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.summary import ShardSummary, summarise_shard
from hwsweep.files import atomic_path, side_by_side
from hwsweep.project.manifest import read_manifest
from hwsweep.project.several import several_measurements
from hwsweep.project.shard_rows import method, rows_in_use
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState, pinned_folder, survey_region
from hwsweep.store.shard import holdings, shard_folders
from hwsweep.study.config import Cleaning
from hwsweep.study.grid import Shard
from hwsweep.summarising.region_summary import MeasuredSummary

# Each is in memory whole. More cores serve better for other regions' jobs.
SHARDS_AT_ONCE = 2
# A summary, with the names that all its rows share.
Named = tuple[dict[str, str], ShardSummary]


def summarise(study: Study, platform: str, subject: str) -> None:
    """The subject is a region, or a program with all its regions."""
    regions = study.platforms[platform].regions_of(subject)
    shards = (shard for region in regions for shard in study.shards(platform, region))
    jobs = {shard: job for job, some in study.measure_jobs(shards).items() for shard in some}
    side_by_side(lambda region: _summarise_region(study, platform, region, jobs), regions)


def _summarise_region(
    study: Study, platform: str, region: str, jobs: Mapping[Shard, Shard]
) -> None:
    state = survey_region(study, platform, study.regions[platform][region])
    quality = _rows_left_unread(study, platform, state)
    folder, methods = study.layout.summary(platform, region), list[Method]()
    summaries = (
        _openmp_summaries if study.target(platform, region).sweeps_openmp else _other_summaries
    )
    source = state.pin.counter_source if state.pin else "none"
    references = write_tables(folder, summaries(study, state, quality, methods), source, quality)
    MeasuredSummary(
        region=region,
        pin=state.pin,
        sittings=[sitting for shard in state.shards for sitting in shard.held.sittings],
        methods=methods,
        measurements=several_measurements([state]),
        incomplete=_incomplete(study, platform, state, jobs),
        failures=[failure for shard in state.shards for failure in _failures(shard)],
        quality=quality.totals(),
        references=references,
        disturbed=sorted(quality.disturbed_sizes),
    ).write(folder)


def write_tables(
    folder: Path, summaries: Iterable[Named], counter_source: str, quality: Quality
) -> list[tuple[str, str]]:
    """Adds the summaries' counts to `quality`, and returns their references."""
    tables = []
    references: set[tuple[str, str]] = set()
    with ExitStack() as stack:
        writer = None
        for names, summary in summaries:
            quality.update(summary.quality)
            references |= summary.references
            columns = {n: pa.array(each, from_pandas=True) for n, each in summary.columns.items()}
            tables.append(_named(pa.table(columns), names))
            signatures = _named(summary.signatures, names | {"counter_source": counter_source})
            if not writer:
                path = stack.enter_context(atomic_path(folder / "signatures.parquet"))
                texts = [field.name for field in signatures.schema if field.type != pa.float32()]
                writer = stack.enter_context(
                    pq.ParquetWriter(path, signatures.schema, use_dictionary=texts)
                )
            writer.write_table(signatures)
    if tables:
        with atomic_path(folder / "configurations.parquet") as path, path.open("wb") as file:
            pq.write_table(pa.concat_tables(tables, promote_options="permissive"), file)
    return sorted(references)


def _named(table: pa.Table, names: dict[str, str]) -> pa.Table:
    for name, value in reversed(names.items()):
        table = table.add_column(0, name, pa.repeat(value, len(table)))
    return table


def timed_summary(
    shard: ShardState, counters: Sequence[str], settings: Cleaning
) -> tuple[ShardSummary | None, Quality, Method | None]:
    """Of a shard on a CPU, with the rows that it leaves out and how the rest were measured."""
    left_out = Quality()
    if not len(table := rows_in_use(shard, settings, left_out, lean=True)):
        return None, left_out, None
    executions = Executions(table)
    planned = executions.within(shard.grid)
    measured = method(shard, table, planned)
    disturbed = disturbed_rows(table, settings.max_other_load, planned, left_out)
    if left_out.disturbed_sizes:
        left_out.rows[OUTSIDE_GRID] += int((~planned).sum())
        return None, left_out, measured
    if disturbed.any():
        executions, planned = Executions(table.filter(~disturbed)), planned[~disturbed]
    if not len(executions):
        return None, left_out, measured
    executions.parameters |= {n: [v] * executions.count for n, v in shard.overrides.ran_as.items()}
    summary = summarise_shard(executions, planned, counters, settings)
    if shard.held.used.has_unplaced_load:
        summary.set_all("disturbed", True)
    return summary, left_out, measured


def _openmp_summaries(
    study: Study, state: RegionState, unread: Quality, methods: list[Method]
) -> Iterator[Named]:
    settings = study.config.cleaning

    def summarised(shard: ShardState) -> tuple[ShardSummary | None, Quality, Method | None]:
        assert state.pin
        return timed_summary(shard, state.pin.counters, settings)

    with ThreadPoolExecutor(SHARDS_AT_ONCE) as pool:
        for shard, found in zip(state.shards, pool.map(summarised, state.shards), strict=True):
            summary, left_out, measured = found
            unread.update(left_out)
            methods += [measured] if measured else []
            if summary:
                yield shard.shard._asdict(), summary


def _other_summaries(
    study: Study, state: RegionState, unread: Quality, methods: list[Method]
) -> Iterator[Named]:
    for shard in state.shards:
        assert state.pin
        if not len(table := rows_in_use(shard, study.config.cleaning, unread)):
            continue
        methods.append(method(shard, table, Executions(table).within(shard.grid)))
        (platform, region, size), coverage = shard.shard, shard.held.coverage
        timed = coverage.tried & set(shard.grid.configurations)
        space = study.target(platform, region).space_size(size, shard.grid)
        partial = len(timed) < space or any(
            not group.is_untimed for _, group, _ in coverage.missing(shard.grid)
        )
        counters, settings = state.pin.counters, study.config.cleaning
        for summary in summarise_kernel(table, shard.grid, counters, settings, unread):
            summary.set_all(PARTIAL, partial)
            summary.set_all(SPACE, space)
            yield {"platform": platform, "region": region}, summary


def _rows_left_unread(study: Study, platform: str, state: RegionState) -> Quality:
    quality = Quality()
    sizes = study.sizes(platform, state.region.name)
    for shard, folder in shard_folders(study.layout.store, platform, state.region.name):
        pinned = state.pin is not None and folder == pinned_folder(study, shard, state.pin)
        if not pinned or shard.size not in sizes:
            reason = OUTSIDE_GRID if pinned else "measured under another identity"
            quality.rows[reason] += sum(part.rows for part in holdings(folder).all_parts)
    return quality


def _incomplete(
    study: Study, platform: str, state: RegionState, jobs: Mapping[Shard, Shard]
) -> list[IncompleteShard]:
    # Under an outdated pin, none of the rows is known to be what the config asks for.
    missing = {} if state.outdated else {each.shard: each.missing for each in state.shards}
    return [
        IncompleteShard(
            region=shard.region,
            size=shard.size,
            missing=missing.get(shard),
            error=read_manifest(study.layout, jobs[shard]).error,
        )
        for shard in study.shards(platform, state.region.name)
        if missing.get(shard) != 0
    ]


def _failures(state: ShardState) -> list[FailedConfiguration]:
    return [
        FailedConfiguration(
            region=state.shard.region,
            size=state.shard.size,
            configuration=str(configuration),
            status=failure.status,
            simulated=failure.untimed,
            error=failure.error,
        )
        for configuration, failure in state.failures
    ]
