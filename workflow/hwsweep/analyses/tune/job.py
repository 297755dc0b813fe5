"""One tune job: a platform's advice for OpenMP regions that it has never seen, and its scores."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hwsweep.analyses import settings
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.checkpoints import load_model, new_card, save_checkpoint
from hwsweep.analyses.settings.job import least_regret
from hwsweep.analyses.training import ensemble_maker
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.files import read_json
from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Sweeps
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE, is_validation

if TYPE_CHECKING:
    from hwsweep.learn.advisors import Advisor

log = logging.getLogger(__name__)


def tune(study: Study, platform: str) -> None:
    data = TuningData(study, platform)
    sweeps = data.training()
    card, model = new_card(study, platform, "tune") | {"objective": study.config.objective}, None
    if sweeps is None:
        card["unavailable"] = (
            "It needs finished sweeps of two or more thread counts or OpenMP settings, and a "
            f"counter that all the regions outside {VALIDATION_SUITE}/ have."
        )
    else:
        unseen = [each for each in data.openmp_regions if is_validation(each)]
        scored, model = _train(study, platform, sweeps, data.openmp(unseen, like=sweeps))
        card |= data.described(sweeps) | scored
    save_checkpoint(study.layout.model(platform, "tune"), card, model)


def _train(
    study: Study, platform: str, sweeps: Sweeps, validation: Sweeps | None
) -> tuple[dict[str, Any], "Advisor"]:
    # Imported late: they take seconds, which a platform without a model need not spend.
    from hwsweep.learn.advisors import BestFixed, RegretModel
    from hwsweep.learn.classifiers import ByResemblance
    from hwsweep.learn.regret import Trial, judged, published, tried_on

    seed, make = study.config.seed, ensemble_maker(study)
    regions = list(sweeps.shards["region"].unique())
    folders = {each: settings.ANALYSIS.folder(study, platform, each) for each in regions}
    # Each saw its own region alone, so it serves in every fold that does not hold that one out.
    known = {region: load_model(folder) for region, folder in folders.items()}
    identified_by = [name for name in sweeps.features if name != LOG_INSTRUCTIONS]

    def regret_model(training: Sweeps) -> dict[str, "Advisor"]:
        return {RegretModel.NAME: RegretModel(training, seed)}

    def both(training: Sweeps) -> dict[str, "Advisor"]:
        classifiers = ByResemblance(training, known, make, identified_by)
        return {ByResemblance.NAME: classifiers, **regret_model(training)}

    strict: dict[str, Any] = {
        "unavailable": "It holds out a whole family of regions, and all are of one. Add another."
    }
    advice = RegretModel.NAME
    if sweeps.shards["fold"].nunique() > 1:
        strict = judged(tried_on("strict", sweeps, sweeps.strict_splits(), both), seed)
        advice = least_regret(strict, [advice, ByResemblance.NAME])
    shuffled = published(sweeps, regret_model, seed, study.config.models.cross_validation)
    log.info("final models: %d signatures of %d regions", len(sweeps), len(regions))
    final = both(sweeps)
    unseen: dict[str, Any] = {
        "unavailable": f"It needs a finished sweep of a region of {VALIDATION_SUITE}/*, with the "
        "training regions' settings and counters."
    }
    if validation is not None:
        unseen = judged([Trial.of(sweeps, final, validation)], seed)
    return {
        "regions": regions,
        "families": sweeps.shards.groupby("fold")["region"].unique().map(list).to_dict(),
        "best_fixed": sweeps.settings.iloc[BestFixed(sweeps).setting].to_dict(),
        "advice": advice,
        "published_classifiers": _classifiers_published(list(folders.values()), seed),
        "protocols": {"strict": strict, "validation": unseen, "published": shuffled},
    }, final[advice]


def _classifiers_published(folders: list[Path], seed: int) -> dict[str, Any]:
    from hwsweep.learn.classifiers import RegionClassifiers
    from hwsweep.learn.regret import pooled

    results = [read_json(folder / CARD)["protocols"]["published"] for folder in folders]
    if lacking := [each for each in results if "unavailable" in each]:
        return dict(lacking[0])
    together = pooled(results, RegionClassifiers.NAME, seed)
    if folded := [each["cross_validation"] for each in results if "cross_validation" in each]:
        together["cross_validation"] = pooled(folded, RegionClassifiers.NAME, seed)
    return together
