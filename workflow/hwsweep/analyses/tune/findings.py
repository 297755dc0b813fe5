"""What the advised settings cost, in plain sentences."""

from collections.abc import Iterator

from hwsweep.analyses.tune.result import Tuning
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.results import ALL_CORES, FIXED, FIXED_ORDER, Judgement
from hwsweep.report.findings import Finding, counter_doubts, holding, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.study.objectives import objective_named

_EACH_ALONE = "Each region was held out alone, which flatters if some are of one application."
_NO_THREADS = (
    "No thread count is known to vary. If one was taken for a counter, its runs were pooled: "
    "name its column with columns: {threads: NAME}."
)


def findings(results: PlatformResults) -> Iterator[Finding]:
    if not (card := results.of(Tuning)) or not (tuned := card.done):
        return
    unseen = {
        "a family of regions that it never saw": tuned.protocols.strict,
        "the NAS regions": tuned.protocols.validation,
    }
    for regions, found in unseen.items():
        if isinstance(found, Unavailable):
            continue
        ours, fixed = found.regret[tuned.advice], found.regret[FIXED]
        objective = objective_named(card.objective)
        regret = f"cost {ours.mean:.2f}× the best {objective.title}"
        if objective.is_max:
            regret = f"fall short of the best {objective.title} by {ours.mean:.2f}×"
        wins = ours.mean < fixed.mean
        sentence = (
            f"On {regions}, the advised settings {regret}"
            f", which is {'less' if wins else 'no less'} than one fixed setting's "
            f"{fixed.mean:.2f}×."
        )
        if tuned.no_model:
            sentence = _without_counters(regions, regret, found, tuned.all_cores.get("threads"))
        basis = f"A geometric mean over {counted(len(found.shards), 'sweep')}."
        overlap = not (ours.interval and fixed.interval) or ours.interval[1] >= fixed.interval[0]
        doubts = holding((wins and overlap, "Their intervals overlap, so that may be chance."))
        doubts += holding(
            (tuned.each_alone, _EACH_ALONE), ("threads" not in tuned.best_fixed, _NO_THREADS)
        )
        doubts += [*([] if tuned.no_model else counter_doubts(results)), *time_doubts(results)]
        yield Finding(sentence, basis, list(dict.fromkeys(doubts)))


def _without_counters(regions: str, regret: str, found: Judgement, threads: str | None) -> str:
    count, after = list(found.tries[FIXED_ORDER].items())[-1]
    sentence = f"On {regions}, fixed settings {regret}, and the best of {count} tries {after:.2f}×."
    if untuned := found.regret.get(ALL_CORES):
        sentence += f" Untuned, on {threads} threads, the figure is {untuned.mean:.2f}×."
    return sentence
