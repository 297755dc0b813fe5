"""One dataset job: a platform's summaries to labels, scaling curves and the quality tables."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.cleaning import NOT_READ, OUTSIDE_GRID
from hwsweep.dataset.columns import by_shard, joined
from hwsweep.dataset.counters import TIME
from hwsweep.dataset.description import (
    CounterUse,
    Dataset,
    Dropped,
    IncompleteShard,
    Noise,
    Provenance,
    ShardName,
    write_dataset,
)
from hwsweep.dataset.fastest import FASTEST_COLUMNS, as_openmp, fastest
from hwsweep.dataset.imported import PARTIAL
from hwsweep.dataset.labels import AFFINITY, SCALING_COLUMNS, SCHEDULE, Label, label, scaling
from hwsweep.dataset.noise import noise, round_agreement
from hwsweep.dataset.programs import is_of_application
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.region_times import regions_by_time
from hwsweep.dataset.summary import CV
from hwsweep.files import atomic_path
from hwsweep.project.imports import (
    ImportedPlatform,
    find_platform,
    summary_folders,
)
from hwsweep.project.platforms import MeasuredPlatform, StudyPlatform
from hwsweep.project.study import Study
from hwsweep.spreadsheets import kept_as_text
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.counter_names import thread_cycles_among
from hwsweep.store.schema import COUNTER, PARAM, PARAMETERS
from hwsweep.store.shard import holdings, shard_folders
from hwsweep.store.uncounted import NO_CYCLES
from hwsweep.study.config import Config
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import Objective, usual_objective
from hwsweep.summarising.provenance import imported_provenance, measured_provenance
from hwsweep.summarising.region_objectives import region_objectives
from hwsweep.summarising.region_summary import ImportedSummary, MeasuredSummary, RegionSummary

log = logging.getLogger(__name__)


def build_dataset(study: Study, platform: str) -> None:
    kind = find_platform(study, platform)
    folder_of = summary_folders(study, platform)
    folders = list(folder_of.values())
    regions = {
        region: pq.ParquetFile(arrow_file(path))
        .read(use_threads=False)
        .to_pandas(use_threads=False)
        for region, folder in folder_of.items()
        if (path := folder / "configurations.parquet").exists()
    }
    configurations = _joined(list(regions.values()))
    summaries: Sequence[RegionSummary]
    quality = Quality()
    if isinstance(kind, ImportedPlatform):
        summaries = imported = [ImportedSummary.read(folder) for folder in folders]
        provenance = imported_provenance(kind, imported)
    else:
        summaries = measured = [MeasuredSummary.read(folder) for folder in folders]
        provenance = measured_provenance(platform, measured)
    for summary in summaries:
        quality.update(summary.quality)
    if not kind.is_imported:
        quality.rows[OUTSIDE_GRID] += _rows_of_unlisted_regions(study, platform)
        provenance = _with_missing_counts_explained(provenance, quality)
    incomplete = [shard for summary in summaries for shard in summary.incomplete]
    partial = {(shard.region, shard.size) for shard in incomplete}
    applications = kind.application_regions()
    if kind.is_imported:
        applications = {name for name, rows in regions.items() if is_of_application(rows)}
    swept, others = _by_kind(kind, regions, applications)
    objectives = region_objectives(study.config.objective, kind, swept | others)
    openmp = _joined(list(swept.values()))
    labels, curves = _openmp_labels(study.config, openmp, partial, objectives)
    best = pd.DataFrame(columns=FASTEST_COLUMNS)
    if others:
        best = fastest(_joined(list(others.values())), study.config.significance, objectives)

    if kind.may_sweep_openmp and not kind.is_imported:
        keys = pd.MultiIndex.from_frame(configurations[["region", "size"]])
        searched = configurations.reindex(columns=[PARTIAL])[PARTIAL].eq(True)
        configurations[PARTIAL] = keys.isin(partial) | searched

    output = study.layout.dataset(platform)
    source = {"counter_source": provenance.counter_source}
    # The report reads these, since CSV would lose the types.
    typed = {"openmp": labels, "fastest": best, "scaling": curves}
    for name, frame in (typed | {"configurations": configurations.assign(**source)}).items():
        with atomic_path(output / f"{name}.parquet") as path:
            frame.to_parquet(path, index=False)
    # The best that a partial search found is no label. An application's is what its user is after.
    known = best[~best[PARTIAL].astype(bool) | best["region"].isin(applications)]
    every_label = known if (others or not kind.may_sweep_openmp) and labels.empty else labels
    if len(known) and len(labels):
        every_label = pd.concat([labels.convert_dtypes(), known.convert_dtypes()])
    for name, frame in (("labels", every_label), ("scaling", curves)):
        with atomic_path(output / f"{name}.csv") as path:
            table = kept_as_text(pa.Table.from_pandas(frame, preserve_index=False))
            table.to_pandas().to_csv(path, index=False)
    noises = noise(configurations)
    dataset = Dataset(
        **dict(provenance),
        search=kind.search,
        form=kind.form,
        settings=_setting_count(openmp),
        openmp_regions=list(openmp["region"].unique()),
        application_regions=sorted(applications),
        objectives={region: each.name for region, each in objectives.items()},
        regions_by_time=regions_by_time(configurations, _found_calls(study, platform)),
        incomplete=incomplete + _unknown_shards(study, platform),
        failures=[failure for summary in summaries for failure in summary.failures],
        disturbed=[
            ShardName(region=s.region, size=size) for s in summaries for size in s.disturbed
        ],
        quality=quality.totals(),
        time_noise=noises.get(TIME),
        round_agreement=round_agreement(configurations),
        # What the models leave out has no say in which counters they can use.
        counters=_counters(folder_of, summaries, noises)
        | _counters(folder_of, [s for s in summaries if s.region not in applications], noises),
    )
    write_dataset(study.layout, platform, dataset)


def _with_missing_counts_explained(provenance: Provenance, quality: Quality) -> Provenance:
    """Here as well as in the probe, since a store may be analysed far from where it was filled."""
    for omission in provenance.counters_left_out:
        log.warning("%s: %s", provenance.platform, omission)
    cycles = (name for name in quality.values if thread_cycles_among([name]))
    count = sum(quality.values[name][NOT_READ] for name in cycles)
    if provenance.counter_source != "papi" or not count:
        return provenance
    warning = f"{count:,} execution(s) have no counts. {NO_CYCLES}"
    log.warning("%s: %s", provenance.platform, warning)
    others = {text: seen for text, seen in provenance.warnings.items() if text != NO_CYCLES}
    return provenance.model_copy(update={"warnings": others | {warning: provenance.sittings}})


def _found_calls(study: Study, platform: str) -> dict[tuple[str, str], int]:
    """In the runs that found the programs' regions."""
    return {
        (f"{source.name}/{name}", size): calls
        for source in study.programs.get(platform, ())
        for size, trial in source.trials.items()
        for name, calls in trial.calls.items()
    }


def _unknown_shards(study: Study, platform: str) -> list[IncompleteShard]:
    """So that results which lack a program, or a size of one, are marked as partial."""
    return [
        IncompleteShard(region=f"{source.name}/*", size=size, missing=None, error=None)
        for source in study.programs.get(platform, ())
        for size in source.program.sizes
        if size not in source.trials
    ]


def _rows_of_unlisted_regions(study: Study, platform: str) -> int:
    return sum(
        part.rows
        for shard, folder in shard_folders(study.layout.store, platform)
        if shard.region not in study.regions[platform]
        for part in holdings(folder).all_parts
    )


def _by_kind(
    platform: StudyPlatform, regions: dict[str, pd.DataFrame], applications: set[str]
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """The regions that sweep OpenMP's settings, under our names for them, and the others."""
    swept, others = {}, {}
    for name, table in regions.items():
        rows = _without_counters(table)
        if isinstance(platform, MeasuredPlatform):
            ours = rows if platform.target(name).sweeps_openmp else None
        else:
            ours = None if name in applications else as_openmp(rows)
        if ours is None:
            others[name] = rows
        else:
            swept[name] = ours
    return swept, others


def _openmp_labels(
    config: Config,
    configurations: pd.DataFrame,
    partial: set[tuple[str, str]],
    objectives: dict[str, Objective],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The labels, and the curves of time by threads."""
    labels, curves = [], []
    for key, shard in by_shard(in_all_calls(configurations)):
        objective = objectives.get(key[0]) or usual_objective(config.objective, True)
        if found := label(shard, objective, config.significance, key in partial):
            labels.append(found)
            curves.append(scaling(shard))
    return pd.DataFrame(labels, columns=Label._fields), joined(curves, SCALING_COLUMNS)


def _setting_count(configurations: pd.DataFrame) -> int:
    settings = configurations.reindex(columns=PARAMETERS[1:]).drop_duplicates()
    own = settings.loc[settings[AFFINITY] != UNBOUND, SCHEDULE] == OWN_SCHEDULE
    # A program's settings are the others' affinities over again.
    return int((~own).sum()) or len(own)


def _without_counters(configurations: pd.DataFrame) -> pd.DataFrame:
    """They may be most of its columns, which joining would copy."""
    names = [name for name in configurations if name.startswith((COUNTER, CV))]
    return configurations.drop(columns=names) if names != [CV + TIME] else configurations


def _joined(regions: list[pd.DataFrame]) -> pd.DataFrame:
    if not regions:
        return pd.DataFrame(columns=["region", "size", "round_spread"])
    table = pd.concat(regions, ignore_index=True)
    # One region may give a parameter as numbers, and another as text.
    mixed = [name for name in table if name.startswith(PARAM) and table[name].dtype == object]
    # The copy joins the columns, which pandas would warn of as fragments.
    return table.astype(dict.fromkeys(mixed, "str")).copy()


def _counters(
    folders: dict[str, Path], summaries: Sequence[RegionSummary], noises: dict[str, Noise]
) -> dict[str, CounterUse]:
    references = defaultdict(set)
    for name, reference in (pair for each in summaries for pair in each.references):
        references[name].add(reference)
    extremes = _extremes([folders[each.region] / "signatures.parquet" for each in summaries])
    counters = {}
    for name, values in sorted(extremes.items()):
        dropped: Dropped | None = None
        if not values:
            dropped = "null"
        elif len(references[name]) > 1:
            dropped = "not normalised alike everywhere"
        elif len(values) == 1:
            dropped = "the reference" if name in references[name] else "constant"
        counters[name] = CounterUse(
            normalised_by=" or ".join(sorted(filter(None, references[name]))) or None,
            dropped=dropped,
            **dict(noises.get(name, Noise())),
        )
    return counters


def _extremes(paths: list[Path]) -> dict[str, set[float]]:
    """Each normalised counter's least and greatest values, from the files' statistics alone."""
    extremes: dict[str, set[float]] = {}
    for metadata in (pq.read_metadata(arrow_file(path)) for path in paths if path.exists()):
        for row_group in map(metadata.row_group, range(metadata.num_row_groups)):
            for column in map(row_group.column, range(row_group.num_columns)):
                if column.path_in_schema.startswith(COUNTER):
                    seen = extremes.setdefault(column.path_in_schema.removeprefix(COUNTER), set())
                    if column.is_stats_set and column.statistics.has_min_max:
                        seen |= {column.statistics.min, column.statistics.max}
    return extremes
