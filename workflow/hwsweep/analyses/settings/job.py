"""One settings job: a region's classifiers, which predict each parameter's best value."""

import logging
from functools import partial

from hwsweep.analyses.checkpoints import with_model
from hwsweep.analyses.job import Job
from hwsweep.analyses.settings.result import Classified, Protocols, RegionSettings
from hwsweep.analyses.training import ensemble_maker
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.sweeps import Sweeps

log = logging.getLogger(__name__)


def tune_region(job: Job) -> RegionSettings:
    objective = job.dataset.objective_of(job.region, job.study.config.objective)
    any_settings = job.region not in job.dataset.openmp_regions
    data = TuningData(job.study, job.platform, objective, any_settings)
    openmp = job.region in data.openmp_regions
    outcome, model = _train(data, job.region, openmp)
    card = RegionSettings(**dict(job.heading), region=job.region, openmp=openmp, outcome=outcome)
    return with_model(job.folder, card, model)


def _train(data: TuningData, region: str, openmp: bool) -> tuple[Classified | Unavailable, object]:
    sweeps = data.openmp([region]) if openmp else data.other(region)
    if isinstance(sweeps, Unavailable):
        return sweeps, None
    if not openmp and sweeps.shards["label"].nunique() == 1:
        return Unavailable(
            reason="It has one best configuration on this platform, so there is nothing to "
            "classify. Its configurations are ranked from other platforms instead."
        ), None
    # Imported late: they take seconds, which a region without a model need not spend.
    from hwsweep.learn.advisors import Advisor, RegretModel
    from hwsweep.learn.classifiers import RegionClassifiers
    from hwsweep.learn.regret import judged, published, tried_on

    config, make = data.study.config, ensemble_maker(data.study)
    seed = config.seed

    def train(training: Sweeps, alone: bool = False) -> dict[str, Advisor]:
        advisors: dict[str, Advisor] = {RegionClassifiers.NAME: RegionClassifiers(training, make)}
        # OpenMP's regions share one regret model, and the platform's job scores both strictly.
        if not openmp:
            advisors[RegretModel.NAME] = RegretModel(training, seed, alone)
        return advisors

    strict = None
    if not openmp:
        strict = judged(tried_on("strict", sweeps, sweeps.strict_splits(), train), seed)
    shuffled = published(sweeps, partial(train, alone=True), seed, config.models.cross_validation)
    log.info("final model: %d signatures", len(sweeps))
    model = RegionClassifiers(sweeps, make) if openmp else RegretModel(sweeps, seed)
    protocols = Protocols(strict=strict, published=shuffled)
    return Classified(**dict(data.described(sweeps, model.NAME)), protocols=protocols), model
