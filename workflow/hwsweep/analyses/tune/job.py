"""One tune job: a platform's advice for OpenMP regions that it has never seen, and its scores."""

import logging
from collections.abc import Iterable
from pathlib import Path

from hwsweep.analyses import settings
from hwsweep.analyses.all_cores import all_cores
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.cards import read_result
from hwsweep.analyses.checkpoints import load_model, trained, with_model
from hwsweep.analyses.families import is_each_alone
from hwsweep.analyses.job import Job
from hwsweep.analyses.settings.result import RegionSettings
from hwsweep.analyses.training import ensemble_maker
from hwsweep.analyses.tune.result import Protocols, Tuned, Tuning
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.results import FIXED, Judgement
from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Sweeps
from hwsweep.regions.catalog import VALIDATION_SUITE, is_validation

log = logging.getLogger(__name__)
_NO_VALIDATION = Unavailable(reason=f"It needs a sweep of a region of {VALIDATION_SUITE}/*.")


def tune(job: Job) -> Tuning:
    data, model = TuningData(job.study, job.platform, any_settings=True), None
    sweeps, no_model = data.training(), None
    if isinstance(sweeps, Unavailable):
        # The times alone still show which settings to try first.
        data, no_model = data.without_counters(), sweeps
        sweeps = data.training()
    outcome: Tuned | Unavailable
    if isinstance(sweeps, Unavailable):
        outcome = sweeps
    else:
        outcome, model = _train(data, sweeps, no_model)
    card = Tuning(**dict(job.heading), objective=data.shared_objective.name, outcome=outcome)
    return with_model(job.folder, card, model)


def _train(data: TuningData, sweeps: Sweeps, no_model: Unavailable | None) -> tuple[Tuned, object]:
    """`no_model` says why the sweeps have no counters."""
    # Imported late: they take seconds, which a platform without a model need not spend.
    from hwsweep.learn.advisors import Advisor, BestFixed, RegretModel
    from hwsweep.learn.classifiers import ByResemblance, RegionClassifiers
    from hwsweep.learn.regret import Trial, judged, pooled, published, resampling_order, tried_on

    study, seed, make = data.study, data.study.config.seed, ensemble_maker(data.study)
    regions = list(sweeps.shards["region"].unique())
    folders = {each: settings.ANALYSIS.folder(study, data.platform, each) for each in regions}
    # Each saw its own region alone, so it serves in every fold that does not hold that one out.
    known = {} if no_model else {region: load_model(folder) for region, folder in folders.items()}
    identified_by = [name for name in sweeps.features if name != LOG_INSTRUCTIONS]

    def both(training: Sweeps, fitted: RegretModel | None = None) -> dict[str, Advisor]:
        if no_model:
            return {}
        classifiers = ByResemblance(training, known, make, identified_by)
        regret_model = fitted or RegretModel(training, seed)
        return {ByResemblance.NAME: classifiers, RegretModel.NAME: regret_model}

    def forest_alone(training: Sweeps) -> dict[str, Advisor]:
        return {RegretModel.NAME: RegretModel(training, seed, alone=True)}

    strict: Judgement | Unavailable = _one_family(sweeps)
    if sweeps.shards["fold"].nunique() > 1:
        strict = judged(tried_on("strict", sweeps, sweeps.strict_splits(), both), seed)
    shuffled = no_model or published(
        sweeps, forest_alone, seed, study.config.models.cross_validation
    )
    own = no_model or _published_by_region(folders.values())
    log.info("final model: %d signatures of %d region(s)", len(sweeps), len(regions))
    # Not the one that did better above: choosing by the test folds would flatter its score.
    fixed, model = BestFixed(sweeps), None if no_model else RegretModel(sweeps, seed)
    unseen = _validation(data, sweeps)
    validation = (
        unseen
        if isinstance(unseen, Unavailable)
        else judged([Trial.of(sweeps, both(sweeps, model), unseen)], seed)
    )
    families = dict(zip(sweeps.shards["region"], sweeps.shards["family"], strict=True))
    return Tuned(
        **dict(data.described(sweeps, model.NAME if model else FIXED)),
        regions=regions,
        families=sweeps.shards.groupby("fold")["region"].unique().map(list).to_dict(),
        family_of=families,
        each_alone=data.is_imported and is_each_alone(families),
        best_fixed=sweeps.settings.iloc[fixed.setting].to_dict(),
        fixed_order=sweeps.settings.iloc[fixed.order].to_dict("records"),
        all_cores=all_cores(sweeps.settings) if data.is_imported else {},
        departs=model and float((model.advise(sweeps.features).setting != fixed.setting).mean()),
        no_model=no_model and no_model.reason,
        published_classifiers=(
            own
            if isinstance(own, Unavailable)
            else pooled(own, RegionClassifiers.NAME, seed, resampling_order(sweeps.shards))
        ),
        protocols=Protocols(strict=strict, validation=validation, published=shuffled),
    ), model or fixed


def _one_family(sweeps: Sweeps) -> Unavailable:
    return Unavailable(
        reason="It holds out a whole family of regions, and all are of one, "
        f"{sweeps.shards['family'].iloc[0]}. Add another, or part them with `models.families`."
    )


def _validation(data: TuningData, training: Sweeps) -> Sweeps | Unavailable:
    if not (regions := list(filter(is_validation, data.openmp_regions))):
        return _NO_VALIDATION
    return data.openmp(regions, like=training)


def _published_by_region(folders: Iterable[Path]) -> list[Judgement] | Unavailable:
    found = []
    for folder in folders:
        protocols = trained(folder, read_result(folder / CARD, RegionSettings).outcome).protocols
        if isinstance(protocols.published, Unavailable):
            return protocols.published
        found.append(protocols.published)
    return found
