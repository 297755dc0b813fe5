"""How the chosen sets score beside all counters. The finding, the page and the figure share it."""

from typing import NamedTuple

from hwsweep.analyses.identify.result import Identification
from hwsweep.analyses.minimal.result import STAND_IN, IdentifyingScores, TuningScores
from hwsweep.learn.voting import ENSEMBLE
from hwsweep.report.results import PlatformResults


class Outcome(NamedTuple):
    """Both scores are one model's, on the same held-out rows."""

    model: str
    on_chosen_sets: float
    on_all_counters: float


def identifying_outcome(results: PlatformResults, strict: IdentifyingScores) -> Outcome:
    identified = results.done(Identification)
    if identified and (full := identified.protocols.strict.done):
        return Outcome(ENSEMBLE, strict.ensemble.f1, full.scores[ENSEMBLE].f1)
    return Outcome(STAND_IN, strict.chosen, strict.all_counters)


def tuning_outcome(strict: TuningScores) -> Outcome:
    return Outcome("regret model", strict.regret_model.chosen, strict.regret_model.all_counters)
