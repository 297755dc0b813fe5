"""One minimal job: a platform's fewest counters for identification, and for tuning."""

from pathlib import Path
from typing import Any

from hwsweep.analyses.checkpoints import new_card, save_checkpoint
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.minimal import ADVISOR, EVENTS, TUNING
from hwsweep.analyses.training import training_set
from hwsweep.dataset.description import read_dataset
from hwsweep.files import write_bytes
from hwsweep.project.study import Study
from hwsweep.regions.catalog import VALIDATION_SUITE


def choose_counters(study: Study, platform: str, threads: int = 1) -> None:
    folder = study.layout.model(platform, "minimal")
    settings = study.config.models
    card = new_card(study, platform, "minimal") | {
        "tolerance": settings.tolerance,
        "n_counters": settings.n_counters,
    }
    dataset = read_dataset(study.layout, platform)
    counters = dataset.usable_counters
    if not counters:
        reason = "It needs counters that vary between measurements, and this platform has none."
        save_checkpoint(folder, card | {"unavailable": reason, TUNING: None})
        return
    groups = CounterGroups.of(study, platform)

    # The parts are imported late: that takes seconds, which a job with nothing to do can save.
    tuning = None
    if dataset.openmp_regions:
        from hwsweep.analyses.minimal.tuning import for_tuning

        tuning, advisor = for_tuning(study, platform, groups)
        _save(folder / TUNING, card | tuning, advisor)
    found: dict[str, Any] = {
        "unavailable": f"It needs signatures of two or more regions outside {VALIDATION_SUITE}/."
    }
    training, model = training_set(study, platform, counters), None
    if training.rows["region"].nunique() > 1:
        from hwsweep.analyses.minimal.identifying import for_identification

        found, model = for_identification(study, platform, training, groups, threads)
    if tuning:
        from hwsweep.analyses.minimal.advisor import for_advice

        sets = [each["counters"] for each in (found, tuning) if "counters" in each]
        described, models = for_advice(study, platform, groups, sets)
        _save(folder / ADVISOR, card | described, models)
    _save(folder, card | found | {TUNING: tuning}, model)


def _save(folder: Path, card: dict[str, Any], model: object | None) -> None:
    if card.get("config"):
        write_bytes(folder / EVENTS, f"{card['config']}\n".encode())
    save_checkpoint(folder, card, model)
