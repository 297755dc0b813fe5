"""What the advised settings cost, in plain sentences."""

from collections.abc import Iterator

from hwsweep.report.findings import (
    Finding,
    counter_doubts,
    holding,
    time_doubts,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.study.objectives import OBJECTIVES


def findings(results: PlatformResults) -> Iterator[Finding]:
    card = results.of("tune") or {}
    protocols = {name: each for name, each in card.get("protocols", {}).items() if "regret" in each}
    unseen = {"strict": "a family of regions that it never saw", "validation": "the NAS regions"}
    for name in (each for each in unseen if each in protocols):
        regret = protocols[name]["regret"]
        ours, fixed = regret[card["advice"]], regret["best fixed setting"]
        objective = OBJECTIVES[card["objective"]].title
        wins = ours["mean"] < fixed["mean"]
        sentence = (
            f"On {unseen[name]}, the advised settings cost {ours['mean']:.2f}× the best {objective}"
            f", which is {'less' if wins else 'no less'} than one fixed setting's "
            f"{fixed['mean']:.2f}×."
        )
        basis = f"A geometric mean over {counted(len(protocols[name]['shards']), 'sweep')}."
        overlap = not ours["interval"] or ours["interval"][1] >= fixed["interval"][0]
        doubts = holding((wins and overlap, "Their intervals overlap, so that may be chance."))
        doubts += [*counter_doubts(results), *time_doubts(results)]
        yield Finding(sentence, basis, list(dict.fromkeys(doubts)))
