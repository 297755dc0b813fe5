"""One ladder job: what each layer of measurement buys when predicting a platform's run times."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.analyses.ladder.features import counter_features, metadata
from hwsweep.dataset.cycles import bounding_cycles
from hwsweep.dataset.description import Dataset, read_dataset
from hwsweep.dataset.summary import CV
from hwsweep.files import atomic_path, write_json
from hwsweep.formats.writing import write_csv
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.hardware import Device
from hwsweep.study.peak import Peak

FORMAT_VERSION = 1
_TABLES = ("rungs", "gains", "applications", "cycles", "predictions")
# Of cycles and time, for the report's figure.
_MOST_POINTS = 600


def climb_ladder(study: Study, platform: str) -> None:
    dataset = read_dataset(study.layout, platform)
    folder = study.layout.model(platform, "ladder")
    for name in _TABLES:
        (folder / f"{name}.csv").unlink(missing_ok=True)
    heading = {
        "format_version": FORMAT_VERSION,
        "platform": dataset.platform,
        "counter_source": dataset.counter_source,
        "seed": study.config.seed,
    }
    write_json(folder / "ladder.json", heading | _ladder(study, platform, dataset, folder))


def _ladder(study: Study, platform: str, dataset: Dataset, folder: Path) -> dict[str, Any]:
    if dataset.counter_source == "simulated":
        return {"unavailable": "It needs cycles, and simulated counters have none."}
    peaks = study.config.models.peak
    peak = peaks.get(dataset.platform) or peaks.get(platform)
    path = study.layout.dataset(platform) / "configurations.parquet"
    wanted = [name for name in pq.read_schema(path).names if not name.startswith((CV, "round_"))]
    table = pd.read_parquet(path, columns=wanted)
    probed = dataset.hardware.multiprocessors if isinstance(dataset.hardware, Device) else None
    cycles = bounding_cycles(table, (peak.multiprocessors if peak else None) or probed)
    if not cycles.values.count():
        return {"unavailable": "It needs a count of cycles, and this platform has none."}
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
        return {
            "unavailable": f"Leaving one application out needs two or more regions{outside} "
            f"with both cycles and time, and this platform has {count}."
        }
    ghz, source = _frequency(peak, dataset.peaks_ghz)
    why_no_rung_2 = _why_no_rung_2(study, dataset.platform, ghz, cycles.summed)
    climbed = _climb(study, rows, dataset, ghz * 1e9 if ghz and not why_no_rung_2 else None, folder)
    reasons = {
        1: "The configurations differ in no size or parameter.",
        2: why_no_rung_2,
        4: "It needs a counter beside the cycles that varies and is not derived from time.",
    }
    return {
        "configurations": len(rows),
        "unusable_configurations": len(table) - len(rows),
        "unusable_applications": sorted(set(table["region"]) - set(rows["region"])),
        "cycles_from": rows["origin"].value_counts().to_dict(),
        "cycles_summed": cycles.summed,
        "peak_ghz": ghz,
        "peak_from": source,
        "rungs_left_out": {
            str(row["rung"]): reasons[row["rung"]]
            for row in climbed["rungs"]
            if row["median_error"] is None
        },
        **climbed,
    }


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
    study: Study, rows: pd.DataFrame, dataset: Dataset, peak_hz: float | None, folder: Path
) -> dict[str, Any]:
    # Imported late: it takes seconds, which a platform without cycles need not spend.
    from hwsweep.analyses.ladder import rungs as ladder
    from hwsweep.analyses.ladder import tables as ladder_tables

    counters, left_out = counter_features(rows, dataset.references)
    runs = ladder.Runs(
        applications=rows["region"],
        trainable=rows["trainable"].to_numpy(bool),
        time_s=rows["time_s"].to_numpy(float),
        cycles=rows["cycles"].to_numpy(float),
        metadata=metadata(rows),
        counters=counters,
        peak_hz=peak_hz,
    )
    max_rows, seed = study.config.models.max_rows, study.config.seed
    predicted = ladder.predictions(runs, max_rows, seed)
    error = ladder_tables.errors(predicted, runs.time_s)
    tables = {
        "rungs": ladder_tables.rung_table(error),
        "gains": ladder_tables.gain_table(error, runs.applications),
        "applications": ladder_tables.application_table(error, runs),
    }
    cycles = ladder_tables.cycles_and_time(runs.cycles, runs.time_s, peak_hz)
    for name, table in (tables | {"cycles": [cycles]}).items():
        _write(pa.Table.from_pylist(table), folder / f"{name}.csv")
    names = ["region", "size", *(name for name in rows if name.startswith(PARAM))]
    each = rows[[*names, "cycles", "time_s"]].join(predicted.rename(columns="rung_{}_s".format))
    _write(pa.Table.from_pandas(each, preserve_index=False), folder / "predictions.csv")
    points = rows[["cycles", "time_s"]].sample(min(len(rows), _MOST_POINTS), random_state=seed)
    return {
        **tables,
        "cycles": cycles,
        "folds": int(ladder.folds(runs).max()) + 1,
        "max_rows": max_rows,
        "rung_1_features": [name.removeprefix(PARAM) for name in runs.metadata],
        "rung_4_features": [name.removeprefix(COUNTER) for name in runs.counters],
        "derived_from_time": left_out,
        "points": points.to_dict("list"),
    }


def _write(table: pa.Table, path: Path) -> None:
    with atomic_path(path) as temporary:
        write_csv([table], temporary, table.schema)
