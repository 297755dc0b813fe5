"""How well regions are identified, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.identify.result import Identification
from hwsweep.learn.voting import ENSEMBLE, MAJORITY, MEMBERS
from hwsweep.report.findings import Finding, accuracy_interval, holding, percentage
from hwsweep.report.results import PlatformResults

_QUESTION = "Can counters tell the regions apart?"


def findings(results: PlatformResults) -> Iterator[Finding]:
    found = results.done(Identification)
    if not found:
        return
    strict, published = found.protocols.strict.done, found.protocols.published.done
    if not (result := strict or published):
        return
    ours = result.scores[ENSEMBLE]
    rival, theirs = max(result.scores.items(), key=lambda each: each[1].f1)
    sentence = (
        f"From counters alone, the ensemble names the right one of {len(found.regions)} regions "
        f"in {percentage(ours.accuracy)} of cases (F1 {ours.f1:.3f})"
        + (f", for a {found.held_out_by} that it never saw. " if strict else ". ")
        + accuracy_interval(result)
    )
    if theirs.f1 > ours.f1 + 0.005:
        sentence += (
            f" One member, {rival}, does better alone (F1 {theirs.f1:.3f})."
            if rival in MEMBERS
            else f" The {rival} does better (F1 {theirs.f1:.3f})."
        )
    guess = percentage(result.scores[MAJORITY].accuracy)
    basis = f"Always naming the commonest region is right in {guess}."
    if strict and published:
        shuffled = percentage(published.scores[ENSEMBLE].accuracy)
        basis += f" Under the published protocol, the ensemble reaches {shuffled}."
    doubts = holding(
        (not strict, "Only the published protocol could be scored, and it flatters the model."),
        (len(found.regions) < 4, "So few regions are easy to tell apart."),
    )
    yield Finding(_QUESTION, sentence, basis, doubts)
