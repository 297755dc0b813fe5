"""One ladder job: what each layer of measurement buys when predicting a platform's run times."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.analyses.cards import FORMAT_VERSION
from hwsweep.analyses.families import region_applications
from hwsweep.analyses.job import Job
from hwsweep.analyses.ladder.features import counter_features, metadata
from hwsweep.analyses.ladder.result import Climbed, Ladder, Points
from hwsweep.dataset.costs import ROUNDS
from hwsweep.dataset.cycles import bounding_cycles
from hwsweep.dataset.programs import without_applications
from hwsweep.dataset.records import Unavailable
from hwsweep.dataset.summary import CV
from hwsweep.files import atomic_path
from hwsweep.formats.writing import write_csv
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.hardware import Device
from hwsweep.study.peak import Peak

# Of cycles and time, for the report's figure.
_MOST_POINTS = 600
_UNUSED = (CV, "round_", ROUNDS, METRIC)


def climb_ladder(job: Job) -> Ladder:
    return Ladder(
        format_version=FORMAT_VERSION,
        platform=job.dataset.platform,
        counter_source=job.dataset.counter_source,
        seed=job.study.config.seed,
        outcome=_ladder(job),
    )


def _ladder(job: Job) -> Climbed | Unavailable:
    study, platform, dataset = job.study, job.platform, job.dataset
    if dataset.counter_source == "simulated":
        return Unavailable(reason="It needs cycles, and simulated counters have none.")
    peaks = study.config.models.peak
    peak = peaks.get(dataset.platform) or peaks.get(platform)
    path = study.layout.dataset(platform) / "configurations.parquet"
    wanted = [name for name in pq.read_schema(path).names if not name.startswith(_UNUSED)]
    table = without_applications(pd.read_parquet(path, columns=wanted), dataset)
    if table.empty and dataset.application_regions:
        return Unavailable(reason="It leaves out programs' whole runs and their own parameters.")
    probed = dataset.hardware.multiprocessors if isinstance(dataset.hardware, Device) else None
    cycles = bounding_cycles(table, (peak.multiprocessors if peak else None) or probed)
    if not cycles.values.count():
        return Unavailable(reason="It needs a count of cycles, and this platform has none.")
    added = {
        "cycles": cycles.values,
        "counted": cycles.counted,
        "origin": cycles.origins,
        "trainable": ~table["region"].str.startswith(VALIDATION_SUITE + "/"),
    }
    usable = (table["status"] == "ok") & (table["time_s"] > 0) & (cycles.values > 0)
    rows = pd.concat([table, pd.DataFrame(added)], axis=1)[usable].reset_index(drop=True)
    if (count := rows.loc[rows["trainable"], "region"].nunique()) < 2:
        outside = "" if rows["trainable"].all() else f" outside {VALIDATION_SUITE}/"
        return Unavailable(
            reason=f"Leaving one application out needs two or more regions{outside} "
            f"with both cycles and time, and this platform has {count}."
        )
    return _climb(job, table, rows, peak, cycles.summed)


def _frequency(peak: Peak | None, recorded: list[float]) -> tuple[float | None, str | None]:
    if peak:
        return peak.ghz, "models.peak in the config"
    if not recorded:
        return None, None
    source = "what the system gave as its greatest while measuring"
    if len(recorded) > 1:
        source += f", the greatest of {len(recorded)} values from {recorded[0]:g} GHz up"
    return recorded[-1], source


def _why_no_rung_2(study: Study, title: str, ghz: float | None, summed: bool) -> str | None:
    if ghz and not summed:
        return None
    sentences = [] if ghz else ["The peak frequency is neither known nor configured."]
    if summed:
        sentences.append("The cycles are summed over multiprocessors, whose number is not known.")
    keys = "`ghz` and `multiprocessors`" if summed else "the frequency"
    sentences.append(f"Give {keys} for '{title}' under `models.peak`.")
    if not ghz and study.config.models.peak:
        sentences.append(f"It now names only {', '.join(study.config.models.peak)}.")
    return " ".join(sentences)


def _climb(
    job: Job, table: pd.DataFrame, rows: pd.DataFrame, peak: Peak | None, summed: bool
) -> Climbed:
    """`rows` are the usable ones of `table`."""
    # Imported late: it takes seconds, which a platform without cycles need not spend.
    from hwsweep.analyses.ladder import rungs, tables

    ghz, source = _frequency(peak, job.dataset.peaks_ghz)
    reasons = {
        1: "The configurations differ in no size or parameter.",
        2: _why_no_rung_2(job.study, job.dataset.platform, ghz, summed),
        4: "It needs a counter beside the cycles that varies and is not derived from time.",
    }
    counters, left_out = counter_features(rows, job.dataset.references)
    families = rows["region"].map(region_applications(job.study, job.platform))
    count, regions = (each[rows["trainable"]].nunique() for each in (families, rows["region"]))
    runs = rungs.Runs(
        applications=rows["region"],
        trainable=rows["trainable"].to_numpy(bool),
        time_s=rows["time_s"].to_numpy(float),
        cycles=rows["cycles"].to_numpy(float),
        metadata=metadata(rows),
        counters=counters,
        peak_hz=ghz * 1e9 if ghz and not reasons[2] else None,
        families=families if 1 < count < regions else None,
    )
    max_rows, seed = job.study.config.models.max_rows, job.study.config.seed
    predicted = rungs.predictions(runs, max_rows, seed)
    error = tables.errors(predicted, runs.time_s)
    points = rows.sample(min(len(rows), _MOST_POINTS), random_state=seed)
    climbed = Climbed(
        configurations=len(rows),
        unusable_configurations=len(table) - len(rows),
        unusable_applications=sorted(set(table["region"]) - set(rows["region"])),
        cycles_from=rows["origin"].value_counts().to_dict(),
        cycles_summed=summed,
        peak_ghz=ghz,
        peak_from=source,
        rungs_left_out={str(rung): why for rung, why in reasons.items() if rung not in error},
        rungs=tables.rung_table(error),
        gains=tables.gain_table(error, runs.applications),
        applications=tables.application_table(error, runs),
        cycles=tables.cycles_and_time(runs.cycles, runs.time_s, runs.peak_hz),
        folds=int(rungs.folds(runs).max()) + 1,
        families=count if count < regions else None,
        max_rows=max_rows,
        rung_1_features=[name.removeprefix(PARAM) for name in runs.metadata],
        rung_4_features=[name.removeprefix(COUNTER) for name in runs.counters],
        derived_from_time=left_out,
        points=Points(cycles=points["cycles"].tolist(), time_s=points["time_s"].tolist()),
    )
    _write_tables(job.folder, climbed, rows, predicted)
    return climbed


def _write_tables(
    folder: Path, climbed: Climbed, rows: pd.DataFrame, predicted: pd.DataFrame
) -> None:
    stored = climbed.as_json() | {"cycles": [climbed.cycles.as_json()]}
    for name in ("rungs", "gains", "applications", "cycles"):
        _write(pa.Table.from_pylist(stored[name]), folder / f"{name}.csv")
    names = ["region", "size", *(name for name in rows if name.startswith(PARAM))]
    each = rows[[*names, "cycles", "time_s"]].join(predicted.rename(columns="rung_{}_s".format))
    _write(pa.Table.from_pandas(each, preserve_index=False), folder / "predictions.csv")


def _write(table: pa.Table, path: Path) -> None:
    with atomic_path(path) as temporary:
        write_csv([table], temporary, table.schema)
