"""The minimal job's last part: what `hwsweep advise` needs, for each objective."""

from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.job import Job
from hwsweep.analyses.minimal.result import AdvisorInputs, StrictRegret
from hwsweep.analyses.tuning_set import openmp_sweeps
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.advisors import Advisor, RegretModel
from hwsweep.learn.likeness import Likeness
from hwsweep.learn.regret import judged, tried_on
from hwsweep.learn.results import FIXED
from hwsweep.learn.subsets.tuning import with_columns
from hwsweep.learn.sweeps import Sweeps
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER
from hwsweep.study.objectives import OBJECTIVES, PI


def for_advice(
    job: Job, groups: CounterGroups, sets: list[list[str]]
) -> tuple[AdvisorInputs | Unavailable, object]:
    """On the minimal `sets` together, or on all counters if none could be chosen."""
    study, known = job.study, job.dataset.references
    seed, instructions = study.config.seed, instructions_among(known)
    chosen = {COUNTER + name for each in sets for name in each}
    models, strict = {}, {}

    def train(training: Sweeps) -> dict[str, Advisor]:
        return {RegretModel.NAME: RegretModel(training, seed)}

    for objective in OBJECTIVES:
        sweeps = openmp_sweeps(study, job.platform, OBJECTIVES[objective])
        if isinstance(sweeps, Unavailable):
            return sweeps, None
        likeness = Likeness(sweeps)
        wanted = [n in chosen or not sets or not n.startswith(COUNTER) for n in sweeps.features]
        sweeps = with_columns(sweeps, [column for column, kept in enumerate(wanted) if kept])
        models[objective] = RegretModel(sweeps, seed)
        if sweeps.shards["fold"].nunique() > 1:
            trials = tried_on(objective, sweeps, sweeps.strict_splits(), train, with_tries=False)
            found = judged(trials, seed)
            advice, fixed = found.regret[RegretModel.NAME], found.regret[FIXED]
            strict[objective] = StrictRegret(advice=advice.mean, fixed=fixed.mean)
    features = [name.removeprefix(COUNTER) for name in models[PI.name].features]
    counters = [name for name in features if name in known]
    events = groups.describe([*counters, *filter(None, [instructions])]).events
    return AdvisorInputs(
        counters=events, instructions=instructions, references=known, strict_regret=strict
    ), {"likeness": likeness, **models}
