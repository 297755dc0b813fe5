"""One settings job: a region's classifiers, which predict each parameter's best value."""

import logging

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
    data = TuningData(job.study, job.platform, objective)
    openmp = job.region in data.openmp_regions
    outcome, model = _train(data, job.region, openmp)
    card = RegionSettings(**dict(job.heading), region=job.region, openmp=openmp, outcome=outcome)
    return with_model(job.folder, card, model)


def _train(data: TuningData, region: str, openmp: bool) -> tuple[Classified | Unavailable, object]:
    sweeps = data.openmp([region]) if openmp else data.other(region)
    if sweeps is None:
        reason = "It needs counters, and whole sweeps of two or more settings."
        return Unavailable(reason=reason), None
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

    def train(training: Sweeps) -> dict[str, Advisor]:
        advisors: dict[str, Advisor] = {RegionClassifiers.NAME: RegionClassifiers(training, make)}
        # OpenMP's regions share one regret model, and the platform's job scores both strictly.
        return advisors if openmp else advisors | {RegretModel.NAME: RegretModel(training, seed)}

    strict, advice = None, RegionClassifiers.NAME
    if not openmp:
        strict = judged(tried_on("strict", sweeps, sweeps.strict_splits(), train), seed)
        advice = strict.least_regret(advice, RegretModel.NAME)
    shuffled = published(sweeps, train, seed, config.models.cross_validation)
    log.info("final model: %d signatures", len(sweeps))
    protocols = Protocols(strict=strict, published=shuffled)
    found = Classified(**dict(data.described(sweeps, advice)), protocols=protocols)
    return found, train(sweeps)[advice]
