"""One tune job: a platform's advice for OpenMP regions that it has never seen, and its scores."""

import logging
from collections.abc import Iterable
from pathlib import Path

from hwsweep.analyses import settings
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.cards import read_result
from hwsweep.analyses.checkpoints import load_model, trained, with_model
from hwsweep.analyses.job import Job
from hwsweep.analyses.settings.result import RegionSettings
from hwsweep.analyses.training import ensemble_maker
from hwsweep.analyses.tune.result import Protocols, Tuned, Tuning
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.results import Judgement
from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Sweeps
from hwsweep.regions.catalog import VALIDATION_SUITE, is_validation

log = logging.getLogger(__name__)
_NO_SWEEPS = Unavailable(
    reason="It needs finished sweeps of two or more thread counts or OpenMP settings, and a "
    f"counter that all the regions outside {VALIDATION_SUITE}/ have."
)
_ONE_FAMILY = Unavailable(
    reason="It holds out a whole family of regions, and all are of one. Add another."
)
_NO_VALIDATION = Unavailable(
    reason=f"It needs a finished sweep of a region of {VALIDATION_SUITE}/*, with the training "
    "regions' settings and counters."
)


def tune(job: Job) -> Tuning:
    data = TuningData(job.study, job.platform)
    sweeps = data.training()
    outcome, model = (_NO_SWEEPS, None) if sweeps is None else _train(data, sweeps)
    card = Tuning(**dict(job.heading), objective=data.shared_objective.name, outcome=outcome)
    return with_model(job.folder, card, model)


def _train(data: TuningData, sweeps: Sweeps) -> tuple[Tuned, object]:
    # Imported late: they take seconds, which a platform without a model need not spend.
    from hwsweep.learn.advisors import Advisor, BestFixed, RegretModel
    from hwsweep.learn.classifiers import ByResemblance, RegionClassifiers
    from hwsweep.learn.regret import Trial, judged, pooled, published, tried_on

    study, seed, make = data.study, data.study.config.seed, ensemble_maker(data.study)
    validation = data.openmp(list(filter(is_validation, data.openmp_regions)), like=sweeps)
    regions = list(sweeps.shards["region"].unique())
    folders = {each: settings.ANALYSIS.folder(study, data.platform, each) for each in regions}
    # Each saw its own region alone, so it serves in every fold that does not hold that one out.
    known = {region: load_model(folder) for region, folder in folders.items()}
    identified_by = [name for name in sweeps.features if name != LOG_INSTRUCTIONS]

    def regret_model(training: Sweeps) -> dict[str, Advisor]:
        return {RegretModel.NAME: RegretModel(training, seed)}

    def both(training: Sweeps) -> dict[str, Advisor]:
        classifiers = ByResemblance(training, known, make, identified_by)
        return {ByResemblance.NAME: classifiers, **regret_model(training)}

    strict, advice = None, RegretModel.NAME
    if sweeps.shards["fold"].nunique() > 1:
        strict = judged(tried_on("strict", sweeps, sweeps.strict_splits(), both), seed)
        advice = strict.least_regret(advice, ByResemblance.NAME)
    shuffled = published(sweeps, regret_model, seed, study.config.models.cross_validation)
    log.info("final models: %d signatures of %d regions", len(sweeps), len(regions))
    final = both(sweeps)
    unseen = None if validation is None else judged([Trial.of(sweeps, final, validation)], seed)
    own = _published_by_region(folders.values())
    return Tuned(
        **dict(data.described(sweeps, advice)),
        regions=regions,
        families=sweeps.shards.groupby("fold")["region"].unique().map(list).to_dict(),
        best_fixed=sweeps.settings.iloc[BestFixed(sweeps).setting].to_dict(),
        published_classifiers=(
            own if isinstance(own, Unavailable) else pooled(own, RegionClassifiers.NAME, seed)
        ),
        protocols=Protocols(
            strict=strict or _ONE_FAMILY, validation=unseen or _NO_VALIDATION, published=shuffled
        ),
    ), final[advice]


def _published_by_region(folders: Iterable[Path]) -> list[Judgement] | Unavailable:
    found = []
    for folder in folders:
        protocols = trained(folder, read_result(folder / CARD, RegionSettings).outcome).protocols
        if isinstance(protocols.published, Unavailable):
            return protocols.published
        found.append(protocols.published)
    return found
