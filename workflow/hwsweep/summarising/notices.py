"""What the end of a run says about its datasets."""

from collections.abc import Iterator
from typing import Any

from hwsweep.files import read_json
from hwsweep.project.method import measured_ways
from hwsweep.project.study import Study
from hwsweep.study.config import Config


def dataset_notices(study: Study) -> Iterator[str]:
    for name in study.config.platforms:
        try:
            dataset = read_json(study.layout.dataset(name) / "dataset.json")
        except (FileNotFoundError, ValueError):
            continue
        if disturbed := dataset.get("disturbed"):
            yield (
                f"Platform {name}: {len(disturbed)} shard(s) were disturbed by other load, and are "
                "left out of the labels, the models and the scores. When the machine is quiet, "
                "run `hwsweep run --again disturbed`. To use them as they are, raise "
                "`cleaning.max_other_load`."
            )
        for way in measured_ways(study, name) if "method" in dataset else ():
            regions = way["regions"]
            if differences := _differences(way, study.config):
                yield (
                    f"Platform {name}: {len(regions)} region(s) were measured with {differences}, "
                    "as the report states. To measure one as the config now says, run "
                    f"`hwsweep run --again {regions[0]}`."
                )


def _differences(way: dict[str, Any], config: Config) -> str:
    # A round needs a repetition.
    rounds = [min(config.rounds, count) for count in way["repetitions"]]
    asked = {"warmup": [config.warmup], "rounds": rounds}
    return " and ".join(
        f"{key} {' or '.join(map(str, way[key]))}" for key in asked if way[key] != asked[key]
    )
