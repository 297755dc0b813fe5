"""The settings that a study's rows were measured with, which its config may no longer have."""

from typing import Any

from hwsweep.files import read_json
from hwsweep.project.study import Study

KEYS = ("warmup", "rounds")


def measured_ways(study: Study, platform: str) -> list[dict[str, Any]]:
    """As in dataset.json, but without programs, to which neither key applies."""
    dataset = read_json(study.layout.dataset(platform) / "dataset.json")
    ways = [
        way | {"regions": [e for e in way["regions"] if not study.program_region(platform, e)]}
        for way in dataset["method"]
    ]
    return [way for way in ways if way["regions"] and way["rounds"]]


def config_as_measured(study: Study, config: dict[str, Any], as_lists: bool) -> dict[str, Any]:
    """Where rows differ, a key gets all their values `as_lists`, and otherwise the least."""
    ways = [way for name in study.config.platforms for way in measured_ways(study, name)]
    for platform in config["platforms"].values():
        for program in platform.get("programs", {}).values():
            program["repetitions"] = program["repetitions"] or config["rounds"]
    for key in KEYS if ways else ():
        values = sorted({value for way in ways for value in way[key]})
        config[key] = values if as_lists and values[1:] else values[0]
    return config
