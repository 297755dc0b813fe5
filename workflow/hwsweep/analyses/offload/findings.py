"""Where offloading pays, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hwsweep.analyses.offload.result import Offloading
from hwsweep.report.findings import Finding, holding, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    for pair in (pair for each in results.all_of(Offloading) for pair in each.pairs):
        if not (gains := pair.done):
            continue
        rows = pd.DataFrame(map(dict, gains.measured))
        largest = rows[rows["side"] == rows.groupby("region")["side"].transform("max")]
        pays = (largest["speedup"] > 1).groupby([largest["transfers"], largest["region"]]).all()
        with_, without = pays.groupby("transfers").sum()
        sentence = (
            f"At their largest size, {with_} of {counted(rows['region'].nunique(), 'computation')} "
            f"gain from being offloaded from {pair.platform}, and {without} without transfers."
        )
        basis = "The fastest configuration on each side, in every precision that was measured."
        if score := gains.answers_score:
            sentence += (
                f" The {gains.answer} foresees an unseen one's speed-up to a factor of "
                f"{score.error:.2f}, and its choices take {score.time_over_perfect:.2f}× the "
                "time of perfect ones."
            )
        doubts = holding(
            (pair.counter_source == "simulated", "The CPU's counters are simulated."),
            (rows["partial"].any(), "Not every configuration was timed."),
            (rows["disturbed"].any(), "Some times were disturbed."),
            (pair.unpaired, f"{counted(len(pair.unpaired), 'size')} had no partner."),
        )
        yield Finding(sentence, basis, time_doubts(results) + doubts)
