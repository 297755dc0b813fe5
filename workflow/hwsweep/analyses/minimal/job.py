"""One minimal job: a platform's fewest counters for identification, and for tuning."""

from pathlib import Path

from hwsweep.analyses.cards import CounterSet
from hwsweep.analyses.checkpoints import save_checkpoint, with_model
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.job import Job
from hwsweep.analyses.minimal import ADVISOR, EVENTS, TUNING
from hwsweep.analyses.minimal.result import (
    AdvisorInputs,
    IdentifyingSet,
    MinimalCard,
    MinimalSets,
    TuningSet,
)
from hwsweep.analyses.training import training_set
from hwsweep.dataset.records import Unavailable
from hwsweep.files import write_bytes
from hwsweep.regions.catalog import VALIDATION_SUITE


def choose_counters(job: Job) -> MinimalSets:
    study, platform, settings = job.study, job.platform, job.study.config.models
    heading = dict(job.heading, tolerance=settings.tolerance, n_counters=settings.n_counters)
    if not (counters := job.dataset.usable_counters):
        reason = "It needs counters that vary between measurements, and this platform has none."
        return MinimalSets(**heading, outcome=Unavailable(reason=reason), tuning=None)
    groups = CounterGroups.of(study, platform)

    # The parts are imported late: that takes seconds, which a job with nothing to do can save.
    tuning = None
    if job.dataset.openmp_regions:
        from hwsweep.analyses.minimal.tuning import for_tuning

        tuning, advisor = for_tuning(job, groups)
        card = MinimalCard[TuningSet](**heading, outcome=tuning)
        save_checkpoint(job.folder / TUNING, card, advisor)
        _write_events(job.folder / TUNING, card.done)
    found: IdentifyingSet | Unavailable = Unavailable(
        reason=f"It needs signatures of two or more regions outside {VALIDATION_SUITE}/."
    )
    training, model = training_set(study, platform, counters), None
    if training.rows["region"].nunique() > 1:
        from hwsweep.analyses.minimal.identifying import for_identification

        found, model = for_identification(study, platform, training, groups)
    if tuning:
        from hwsweep.analyses.minimal.advisor import for_advice

        sets = [each.counters for each in (found, tuning) if isinstance(each, CounterSet)]
        inputs, models = for_advice(job, groups, sets)
        advisors_card = MinimalCard[AdvisorInputs](**heading, outcome=inputs)
        save_checkpoint(job.folder / ADVISOR, advisors_card, models)
    result = MinimalSets(**heading, outcome=found, tuning=tuning)
    _write_events(job.folder, result.done)
    return with_model(job.folder, result, model)


def _write_events(folder: Path, chosen: CounterSet | None) -> None:
    if chosen and chosen.config:
        write_bytes(folder / EVENTS, f"{chosen.config}\n".encode())
