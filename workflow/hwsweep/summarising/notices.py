"""What the end of a run says about its datasets."""

from collections.abc import Iterator

from hwsweep.dataset.description import Method, read_dataset
from hwsweep.project.method import configured_methods
from hwsweep.project.study import Study
from hwsweep.study.config import Config


def dataset_notices(study: Study) -> Iterator[str]:
    for name in study.config.platforms:
        try:
            dataset = read_dataset(study.layout, name)
        except (FileNotFoundError, ValueError):
            # The run did not build it, and what lies there may be an earlier version's.
            continue
        if disturbed := dataset.disturbed:
            yield (
                f"Platform {name}: {len(disturbed)} shard(s) were disturbed by other load, and are "
                "left out of the labels, the models and the scores. When the machine is quiet, "
                "run `hwsweep run --again disturbed`. To use them as they are, raise "
                "`cleaning.max_other_load`."
            )
        for method in configured_methods(study, name, dataset):
            regions = method.regions
            if differences := _differences(method, study.config):
                yield (
                    f"Platform {name}: {len(regions)} region(s) were measured with {differences}, "
                    "as the report states. To measure one as the config now says, run "
                    f"`hwsweep run --again {regions[0]}`."
                )


def _differences(method: Method, config: Config) -> str:
    # A round needs a repetition.
    rounds = [min(config.rounds, count) for count in method.repetitions]
    compared = (("warmup", method.warmup, [config.warmup]), ("rounds", method.rounds, rounds))
    return " and ".join(
        f"{key} {' or '.join(map(str, used))}" for key, used, asked in compared if used != asked
    )
