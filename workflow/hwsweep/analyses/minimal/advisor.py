"""The minimal job's last part: what `hwsweep advise` needs, for each objective."""

from dataclasses import replace
from typing import Any

from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.tuning_set import openmp_sweeps
from hwsweep.dataset.description import read_dataset
from hwsweep.learn.advisors import Advisor, RegretModel
from hwsweep.learn.likeness import Likeness
from hwsweep.learn.regret import FIXED, judged, tried_on
from hwsweep.learn.subsets_tuning import with_columns
from hwsweep.learn.sweeps import Sweeps
from hwsweep.project.study import Study
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER
from hwsweep.study.objectives import OBJECTIVES, PI


def for_advice(
    study: Study, platform: str, groups: CounterGroups, sets: list[list[str]]
) -> tuple[dict[str, Any], object | None]:
    """On the minimal `sets` together, or on all counters if none could be chosen."""
    known = read_dataset(study.layout, platform).references
    seed, instructions = study.config.seed, instructions_among(known)
    chosen = {COUNTER + name for each in sets for name in each}
    model: dict[str, Any] = {}
    strict = {}

    def train(training: Sweeps) -> dict[str, Advisor]:
        return {RegretModel.NAME: RegretModel(training, seed)}

    for objective in OBJECTIVES:
        config = study.config.model_copy(update={"objective": objective})
        if (sweeps := openmp_sweeps(replace(study, config=config), platform)) is None:
            return {"unavailable": "It needs a finished OpenMP sweep with counters."}, None
        model["likeness"] = Likeness(sweeps)
        wanted = [n in chosen or not sets or not n.startswith(COUNTER) for n in sweeps.features]
        sweeps = with_columns(sweeps, [column for column, kept in enumerate(wanted) if kept])
        model[objective] = RegretModel(sweeps, seed)
        if sweeps.shards["fold"].nunique() > 1:
            found = judged(tried_on(objective, sweeps, sweeps.strict_splits(), train), seed)
            strict[objective] = {
                name: found["regret"][key]["mean"]
                for name, key in (("advice", RegretModel.NAME), ("fixed", FIXED))
            }
    features = [name.removeprefix(COUNTER) for name in model[PI.name].features]
    counters = [name for name in features if name in known]
    events = groups.describe([*counters, *filter(None, [instructions])])["events"]
    return {
        "counters": events,
        "instructions": instructions,
        "references": known,
        "strict_regret": strict,
    }, model
