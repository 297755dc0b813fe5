"""How few counters will do, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.identify.result import Identification
from hwsweep.analyses.minimal.result import MinimalSets
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.voting import ENSEMBLE
from hwsweep.report.findings import Finding, counter_doubts, holding, span
from hwsweep.report.results import PlatformResults


def findings(results: PlatformResults) -> Iterator[Finding]:
    if not (card := results.of(MinimalSets)) or not (chosen := card.done):
        return
    if isinstance(strict := chosen.strict, Unavailable):
        return
    identified = results.done(Identification)
    ours, full = strict.ensemble.f1, identified.protocols.strict.done if identified else None
    everything = full.scores[ENSEMBLE].f1 if full else strict.all_counters
    sets = [set(fold.counters) for fold in strict.folds]
    sizes, final = list(map(len, sets)), len(chosen.counters)
    sentence = (
        f"Sets of {span(sizes, '{}')} of the {chosen.out_of} counters score an F1 of {ours:.3f}, "
        f"and all of them {everything:.3f}."
    )
    basis = (
        f"Each of {len(sets)} folds chose its own set. The one chosen on all rows has {final}, "
        "and no score of its own."
    )
    doubts = holding(
        (everything - ours > card.tolerance, "They give up more than the tolerance."),
        (final < max(sizes), "It is smaller than some that were scored."),
        (not set.intersection(*sets), "No counter is in every fold's set, so others would serve."),
    )
    yield Finding(sentence, basis, doubts + counter_doubts(results))
