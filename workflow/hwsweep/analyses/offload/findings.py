"""Where offloading pays, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hwsweep.analyses.offload.result import KernelGains, Offloading, Pair
from hwsweep.analyses.offload.scores import MODEL
from hwsweep.learn.kernel_speedup import CONSTANT, FOREST
from hwsweep.report.findings import Finding, holding, span, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    for pair in (pair for each in results.all_of(Offloading) for pair in each.pairs):
        if pair.of_import:
            yield _of_import(results, pair, pair.of_import)
        if not (gains := pair.of_suite):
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
        yield Finding(sentence, basis, _doubts(results, pair, rows))


def _of_import(results: PlatformResults, pair: Pair, gains: KernelGains) -> Finding:
    rows = pd.DataFrame(map(dict, gains.measured))
    speedups, threads = rows["cpu_s"] / rows["gpu_s"], rows["threads"].dropna()
    team = (
        f" on {span(threads, '{:.0f}')} thread{'s' * bool(threads.max() > 1)}"
        if len(threads)
        else ""
    )
    sentence = (
        f"Without transfers, the median speed-up of {counted(rows['region'].nunique(), 'kernel')} "
        f"over {pair.platform}{team} is {speedups.median():,.2f}×."
    )
    if gains.scores:
        errors = {each.method: each.error for each in gains.scores}
        sentence += (
            f" The model foresees an unseen family's to a factor of {errors[MODEL]:.2f}, a plain "
            f"forest to {errors[FOREST]:.2f} and a constant to {errors[CONSTANT]:.2f}."
        )
    doubts = holding(
        (True, gains.no_verdict),
        (
            gains.over_forest and gains.over_forest[1] >= 1,
            "The model does not clearly beat the plain forest.",
        ),
    )
    basis = "The fastest configuration on each side, at every size that both have."
    return Finding(sentence, basis, doubts + _doubts(results, pair, rows))


def _doubts(results: PlatformResults, pair: Pair, rows: pd.DataFrame) -> list[str]:
    return time_doubts(results) + holding(
        (pair.counter_source == "simulated", "The CPU's counters are simulated."),
        (rows["partial"].any(), "Not every configuration was timed."),
        (rows["disturbed"].any(), "Some times were disturbed."),
        (pair.unpaired, f"{counted(len(pair.unpaired), 'size')} had no partner."),
    )
