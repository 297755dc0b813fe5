"""The settings that a study's rows were measured with, which its config may no longer have."""

from typing import Any

from hwsweep.dataset.description import Dataset, MethodOfRegions, read_dataset
from hwsweep.project.study import Study


def configured_methods(study: Study, platform: str, dataset: Dataset) -> list[MethodOfRegions]:
    """The dataset's, without programs, to which neither `warmup` nor `rounds` applies."""
    targets, methods = study.platforms[platform].targets(), []
    exempt = {each.region.name for each in targets if not each.follows_rounds}
    for method in dataset.method:
        regions = [each for each in method.regions if each not in exempt]
        if regions and method.rounds:
            methods.append(method.model_copy(update={"regions": regions}))
    return methods


def config_as_measured(study: Study, config: dict[str, Any], as_lists: bool) -> dict[str, Any]:
    """Where rows differ, a key gets all their values `as_lists`, and otherwise the least."""
    methods = [
        method
        for name in study.config.platforms
        for method in configured_methods(study, name, read_dataset(study.layout, name))
    ]
    for platform in config["platforms"].values():
        for program in platform.get("programs", {}).values():
            program["repetitions"] = program["repetitions"] or config["rounds"]
    used = {
        "warmup": sorted({value for each in methods for value in each.warmup}),
        "rounds": sorted({value for each in methods for value in each.rounds}),
    }
    for key, values in used.items() if methods else ():
        config[key] = values if as_lists and values[1:] else values[0]
    return config
