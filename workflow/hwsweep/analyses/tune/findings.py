"""What the advised settings cost, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

from hwsweep.analyses.settings.result import RegionSettings
from hwsweep.analyses.tune.result import Tuned, Tuning
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.results import ALL_CORES, FIXED, FIXED_ORDER, HINDSIGHT, Judgement
from hwsweep.report.findings import Finding, holding
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.study.objectives import objective_named

_QUESTION = "Can the best settings be predicted?"
_EACH_ALONE = (
    "Each region was held out alone, which flatters the scores if some belong to one application. "
    "Name those APPLICATION/REGION, or list them under models.families."
)
_NO_THREADS = (
    "No thread count is known to vary. If one was taken for a counter, its runs were pooled: "
    "name its column with columns: {threads: NAME}."
)


def findings(results: PlatformResults) -> Iterator[Finding]:
    if (card := results.of(Tuning)) and (tuned := card.done):
        yield from _of_new_regions(tuned, objective_named(card.objective).title)
    yield from _of_new_sizes(results)


def _of_new_regions(tuned: Tuned, objective: str) -> Iterator[Finding]:
    doubts = holding(
        (tuned.each_alone, _EACH_ALONE), ("threads" not in tuned.best_fixed, _NO_THREADS)
    )
    basis = f"Regret is by {objective} here, as a geometric mean over the sweeps."
    if isinstance(strict := tuned.protocols.strict, Unavailable):
        yield Finding(_QUESTION, f"That could not be tested on new regions. {strict.reason}")
    for regions, found in (
        ("a family of regions that was held out", strict),
        ("the NAS regions, which are never trained on", tuned.protocols.validation),
    ):
        if not isinstance(found, Unavailable):
            verdict = _without_counters if tuned.no_model else _against_fixed
            where = f"For {regions} ({counted(len(found.shards), 'sweep')})"
            yield Finding(_QUESTION, f"{where}, {verdict(found, tuned)}", basis, doubts)


def _against_fixed(found: Judgement, tuned: Tuned) -> str:
    ours, fixed = found.regret[tuned.advice], found.regret[FIXED]
    overlap = not (ours.interval and fixed.interval) or ours.interval[1] >= fixed.interval[0]
    wins = round(ours.mean, 2) < round(fixed.mean, 2)
    verdict = "does no better than" if not wins else "may beat" if overlap else "beats"
    sentence = (
        f"the model {verdict} one fixed setting: its regret is {ours.mean:.2f}× against "
        f"{fixed.mean:.2f}×{', with overlapping intervals' * (wins and overlap)}."
    )
    if wins and (hindsight := found.regret[HINDSIGHT].mean) < ours.mean:
        sentence += f" Another fixed setting, chosen in hindsight, reaches {hindsight:.2f}×."
    return sentence


def _without_counters(found: Judgement, tuned: Tuned) -> str:
    count, after = list(found.tries[FIXED_ORDER].items())[-1]
    sentence = (
        f"one fixed setting has a regret of {found.regret[tuned.advice].mean:.2f}×. Trying up "
        f"to {count} settings in a fixed order gives {after:.2f}×."
    )
    if untuned := found.regret.get(ALL_CORES):
        threads = tuned.all_cores.get("threads")
        sentence += f" An untuned run on {threads} threads has {untuned.mean:.2f}×."
    return sentence


def _of_new_sizes(results: PlatformResults) -> Iterator[Finding]:
    """Of the regions with parameters of their own, which have a model each."""
    cards = [each.done for each in results.all_of(RegionSettings) if each.done and not each.openmp]
    regrets = [
        (strict.regret[each.advice].mean, strict.regret[FIXED].mean)
        for each in cards
        if (strict := each.protocols.strict)
    ]
    if regrets:
        ours, fixed = map(geometric_mean, zip(*regrets, strict=True))
        sentence = (
            f"For a new size of a known region ({counted(len(regrets), 'region')}), the model's "
            f"regret is {ours:.2f}×. One fixed configuration has {fixed:.2f}×."
        )
        yield Finding(_QUESTION, sentence)
