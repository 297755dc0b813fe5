"""One dataset job: a platform's summaries to labels, scaling curves and the quality tables."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from hwsweep.dataset.cleaning import OUTSIDE_GRID
from hwsweep.dataset.counters import TIME
from hwsweep.dataset.labels import LABEL_COLUMNS, SCALING_COLUMNS, label, scaling
from hwsweep.dataset.noise import DISTURBED, noise_table, round_agreement
from hwsweep.dataset.quality import Quality
from hwsweep.dataset.summary import CV
from hwsweep.errors import HwsweepError
from hwsweep.files import atomic_path, read_json, write_json
from hwsweep.store.provenance import Pin, Sitting
from hwsweep.store.schema import COUNTER
from hwsweep.store.shard import holdings
from hwsweep.tasks.study import Study


def build_dataset(study: Study, platform: str) -> None:
    folders = [study.layout.summary(platform, region) for region in study.regions[platform]]
    summaries = [read_json(folder / "summary.json") for folder in folders]
    provenance = _provenance(platform, summaries)
    incomplete = [shard for summary in summaries for shard in summary["incomplete"]]
    configurations = _configurations(folders)
    quality = Quality()
    for summary in summaries:
        quality.update(Quality.from_json(summary["quality"]))

    for folder in (study.layout.store / platform).glob("*/*/*/*"):
        if "/".join(folder.parts[-4:-2]) not in study.regions[platform]:
            quality.rows[OUTSIDE_GRID] += sum(part.rows for part in holdings(folder).parts)

    partial = {(shard["region"], shard["size"]) for shard in incomplete}
    loaded = {tuple(shard) for summary in summaries for shard in summary["loaded"]}
    labels, curves = [], []
    for key, shard in configurations.groupby(["region", "size"], sort=False):
        shard = shard[[name for name in shard if not name.startswith((COUNTER, CV))]]
        if found := label(shard, study.config.objective, study.config.significance):
            disturbed = key in loaded or bool((shard["round_spread"] > DISTURBED).any())
            labels.append(found | {"partial": key in partial, "disturbed": disturbed})
            curves.append(scaling(shard))

    output = study.layout.dataset(platform)
    source = {"counter_source": provenance["counter_source"]}
    with atomic_path(output / "configurations.parquet") as path:
        configurations.assign(**source).to_parquet(path)
    with atomic_path(output / "labels.csv") as path:
        pd.DataFrame(labels, columns=LABEL_COLUMNS).to_csv(path, index=False)
    with atomic_path(output / "scaling.csv") as path:
        table = pd.concat(curves) if curves else pd.DataFrame(columns=SCALING_COLUMNS)
        table.to_csv(path, index=False)
    noise = noise_table(configurations).astype(object).where(pd.notna, None).to_dict("index")
    write_json(
        output / "dataset.json",
        {
            "platform": platform,
            **provenance,
            "incomplete": incomplete,
            "failures": [failure for summary in summaries for failure in summary["failures"]],
            "quality": quality.to_json(),
            "time_noise": noise.get(TIME),
            "round_agreement": round_agreement(configurations),
            "counters": _counters(folders, summaries, noise),
        },
    )


def _configurations(folders: list[Path]) -> pd.DataFrame:
    paths = [path for folder in folders if (path := folder / "configurations.parquet").exists()]
    if not paths:
        return pd.DataFrame(columns=["region", "size", "round_spread"])
    return pd.concat([pd.read_parquet(path) for path in paths], ignore_index=True)


def _provenance(platform: str, summaries: list[dict[str, Any]]) -> dict[str, Any]:
    measured = [summary for summary in summaries if summary["sittings"]]
    pins = [Pin.model_validate(summary["pin"]) for summary in measured]
    if not all(pin.identity.shares_dataset_with(pins[0].identity) for pin in pins):
        raise HwsweepError(
            f"The regions of platform {platform} were measured on different hardware or with "
            "different counter sources, and cannot share a dataset. Give each kind of node its "
            "own platform name, or list only like regions under `regions:`."
        )
    sittings = [
        Sitting.model_validate(each) for summary in measured for each in summary["sittings"]
    ]

    def distinct(values: Any) -> list[str]:
        return sorted(set(values))

    return {
        "hardware": pins[0].identity.hardware.model_dump() if pins else None,
        "counter_source": pins[0].identity.counter_source if pins else "none",
        "source_reason": pins[0].source_reason if pins else "",
        "groups": distinct(group.name for pin in pins for group in pin.groups),
        "compilers": distinct(" ".join((p.identity.compiler, *p.identity.flags)) for p in pins),
        "nodes": distinct(each.node for each in sittings),
        "governors": distinct(each.governor for each in sittings),
        "wait_policies": distinct(each.wait_policy for each in sittings),
        "versions": distinct(" ".join(item) for each in sittings for item in each.versions.items()),
        "measured_on": distinct(each.started[:10] for each in sittings),
        "node_seconds": sum(each.seconds for each in sittings),
        "sittings": len(sittings),
        "warnings": dict(Counter(warning for each in sittings for warning in each.warnings)),
    }


def _counters(
    folders: list[Path], summaries: list[dict[str, Any]], noise: dict[str, Any]
) -> dict[str, Any]:
    references = {name: by for each in summaries for name, by in each["references"].items()}
    extremes = _extremes([folder / "signatures.parquet" for folder in folders])
    counters = {}
    for name, values in sorted(extremes.items()):
        dropped = None
        if not values:
            dropped = "null"
        elif len(values) == 1:
            dropped = "the reference" if references.get(name) == name else "constant"
        counters[name] = {
            "normalised_by": references.get(name),
            "dropped": dropped,
            **noise.get(name, {"cv_median": None, "cv_p90": None}),
        }
    return counters


def _extremes(paths: list[Path]) -> dict[str, set[float]]:
    """Each normalised counter's least and greatest values, from the files' statistics alone."""
    extremes: dict[str, set[float]] = {}
    for metadata in (pq.read_metadata(path) for path in paths if path.exists()):
        for row_group in map(metadata.row_group, range(metadata.num_row_groups)):
            for column in map(row_group.column, range(row_group.num_columns)):
                if column.path_in_schema.startswith(COUNTER):
                    seen = extremes.setdefault(column.path_in_schema.removeprefix(COUNTER), set())
                    if column.is_stats_set and column.statistics.has_min_max:
                        seen |= {column.statistics.min, column.statistics.max}
    return extremes
