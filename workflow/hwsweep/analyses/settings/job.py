"""One settings job: a region's classifiers, which predict each parameter's best value."""

import logging
from typing import TYPE_CHECKING, Any

from hwsweep.analyses.checkpoints import new_card, save_checkpoint
from hwsweep.analyses.settings import ANALYSIS
from hwsweep.analyses.training import ensemble_maker
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.learn.sweeps import Sweeps
from hwsweep.project.study import Study

if TYPE_CHECKING:
    from hwsweep.learn.advisors import Advisor

log = logging.getLogger(__name__)


def tune_region(study: Study, platform: str, region: str) -> None:
    data = TuningData(study, platform)
    openmp = region in data.openmp_regions
    sweeps = data.openmp([region]) if openmp else data.other(region)
    card, model = new_card(study, platform, "settings") | {"region": region, "openmp": openmp}, None
    if sweeps is None:
        card["unavailable"] = "It needs counters, and whole sweeps of two or more settings."
    elif not openmp and sweeps.shards["label"].nunique() == 1:
        card["unavailable"] = (
            "It has one best configuration on this platform, so there is nothing to classify. "
            "Its configurations are ranked from other platforms instead."
        )
    else:
        scored, model = _train(study, sweeps, openmp)
        card |= data.described(sweeps) | scored
    folder = ANALYSIS.folder(study, platform, region)
    save_checkpoint(folder, card, model)


def _train(study: Study, sweeps: Sweeps, openmp: bool) -> tuple[dict[str, Any], "Advisor"]:
    # Imported late: they take seconds, which a region without a model need not spend.
    from hwsweep.learn.advisors import RegretModel
    from hwsweep.learn.classifiers import RegionClassifiers
    from hwsweep.learn.regret import judged, published, tried_on

    seed, make = study.config.seed, ensemble_maker(study)

    def train(training: Sweeps) -> dict[str, "Advisor"]:
        advisors: dict[str, Advisor] = {RegionClassifiers.NAME: RegionClassifiers(training, make)}
        # OpenMP's regions share one regret model, and the platform's job scores both strictly.
        return advisors if openmp else advisors | {RegretModel.NAME: RegretModel(training, seed)}

    protocols, advice = {}, RegionClassifiers.NAME
    if not openmp:
        protocols["strict"] = judged(
            tried_on("strict", sweeps, sweeps.strict_splits(), train), seed
        )
        advice = least_regret(protocols["strict"], [advice, RegretModel.NAME])
    protocols["published"] = published(sweeps, train, seed, study.config.models.cross_validation)
    log.info("final model: %d signatures", len(sweeps))
    return {"protocols": protocols, "advice": advice}, train(sweeps)[advice]


def least_regret(result: dict[str, Any], names: list[str]) -> str:
    return min(names, key=lambda name: result["regret"][name]["mean"])
