"""How few counters will do, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.minimal.outcome import identifying_outcome, tuning_outcome
from hwsweep.analyses.minimal.result import (
    ChosenSet,
    FoldScores,
    IdentifyingSet,
    MinimalSets,
    TuningSet,
)
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.records import Unavailable
from hwsweep.report.findings import WHICH_COUNTERS, Finding, holding, listed, span
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted

_MOST_NAMED = 12
_NOT_SCORED = "There was too little data to test the set for {}, so it may fail on new data."


def findings(results: PlatformResults) -> Iterator[Finding]:
    if not (card := results.of(MinimalSets)):
        return
    if card.done:
        yield _to_recognise(results, card.done, card.tolerance)
    if isinstance(card.tuning, TuningSet):
        yield _to_tune(card.tuning, card.tolerance)


def _collect(chosen: ChosenSet) -> str:
    if not chosen.counters:
        return "you need no counter"
    names = listed(chosen.counters, _MOST_NAMED)
    if chosen.references:
        names += f", with {listed(chosen.references)} to divide by"
    return f"collect {counted(len(chosen.counters), 'counter')}: {names}"


def _doubts(chosen: ChosenSet, strict: FoldScores) -> list[str]:
    in_all = set.intersection(*(set(fold.counters) for fold in strict.folds))
    return holding(
        (
            len(chosen.counters) < max(strict.set_sizes),
            f"The scored sets had {span(strict.set_sizes, '{}')} counters, so this smaller set "
            "may do worse.",
        ),
        (
            chosen.counters and not in_all,
            "The folds chose different counters, so other sets would serve as well.",
        ),
    )


def _to_recognise(results: PlatformResults, chosen: IdentifyingSet, tolerance: float) -> Finding:
    advice = f"To recognise a region, {_collect(chosen)}."
    if isinstance(chosen.strict, Unavailable):
        return Finding(WHICH_COUNTERS, advice, doubts=[_NOT_SCORED.format("recognising")])
    _, few, everything = identifying_outcome(results, chosen.strict)
    if everything - few > tolerance:
        sentence = (
            f"To recognise a region, keep collecting all {chosen.out_of} counters. Sets of "
            f"{span(chosen.strict.set_sizes, '{}')} do that less well (F1 {few:.3f} against "
            f"{everything:.3f})."
        )
        return Finding(WHICH_COUNTERS, sentence, _larger_set(chosen.strict, everything - tolerance))
    sentence = (
        f"{advice} Sets chosen in this way score an F1 of {few:.3f}, and all {chosen.out_of} "
        f"counters score {everything:.3f}."
    )
    return Finding(WHICH_COUNTERS, sentence, doubts=_doubts(chosen, chosen.strict))


def _larger_set(strict: FoldScores, enough: float) -> str:
    good = (each.counters for each in strict.curve if each.score >= enough)
    size = next((each for each in good if each > max(strict.set_sizes)), None)
    return f"A set of {size} may be enough; models.n_counters: {size} tests that." if size else ""


def _to_tune(chosen: TuningSet, tolerance: float) -> Finding:
    purpose = "To predict the best settings of new code"
    if isinstance(strict := chosen.strict, Unavailable):
        untested = [_NOT_SCORED.format("predicting")]
        return Finding(WHICH_COUNTERS, f"{purpose}, {_collect(chosen)}.", doubts=untested)
    _, few, everything = tuning_outcome(strict)
    scores = (
        f"The regret is {few:.2f}× with a few counters, {everything:.2f}× with all, and "
        f"{strict.best_fixed:.2f}× with one fixed setting."
    )
    doubts = []
    if min(few, everything) * NEAR_BEST >= strict.best_fixed:
        advice = "counters bring little or nothing here, so measure that code instead"
    elif few > everything * (1 + tolerance):
        advice = "keep collecting all the counters"
    else:
        advice, doubts = _collect(chosen), _doubts(chosen, strict)
    return Finding(WHICH_COUNTERS, f"{purpose}, {advice}. {scores}", doubts=doubts)
