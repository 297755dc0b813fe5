"""Where offloading pays, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hwsweep.analyses.offload.result import KernelGains, Offloading, Pair
from hwsweep.analyses.offload.scores import MODEL
from hwsweep.learn.kernel_speedup import CONSTANT, FOREST
from hwsweep.report.findings import Finding, holding, span
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted

_QUESTION = "Does offloading to the GPU pay?"


def findings(results: PlatformResults) -> Iterator[Finding]:
    for pair in (pair for each in results.all_of(Offloading) for pair in each.pairs):
        if pair.of_import:
            yield _of_import(pair, pair.of_import)
        if not (gains := pair.of_suite):
            continue
        rows = pd.DataFrame(map(dict, gains.measured))
        largest = rows[rows["side"] == rows.groupby("region")["side"].transform("max")]
        pays = (largest["speedup"] > 1).groupby([largest["transfers"], largest["region"]]).all()
        with_, without = pays.groupby("transfers").sum()
        sentence = (
            f"At their largest size, {with_} of {counted(rows['region'].nunique(), 'computation')} "
            f"gain from being offloaded from {pair.platform}, counting the transfers. "
            f"Without transfers, {without} would."
        )
        basis = "This compares the fastest configuration on each side, in every precision."
        if score := gains.answers_score:
            sentence += (
                f" For a computation that it never saw, the {gains.answer} predicts the speed-up "
                f"within a factor of {score.error:.2f}. Following its advice takes "
                f"{score.time_over_perfect:.2f}× as long as perfect choices would."
            )
        yield Finding(_QUESTION, sentence, basis, _doubts(pair, rows))


def _of_import(pair: Pair, gains: KernelGains) -> Finding:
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
            f" For a family that it never saw, the model predicts the speed-up within a factor of "
            f"{errors[MODEL]:.2f}. A plain forest reaches {errors[FOREST]:.2f}, and a constant "
            f"{errors[CONSTANT]:.2f}."
        )
    doubts = holding(
        (True, gains.no_verdict),
        (
            gains.over_forest and gains.over_forest[1] >= 1,
            "The model does not clearly beat the plain forest.",
        ),
    )
    basis = "This compares the fastest configuration on each side, at every size that both have."
    return Finding(_QUESTION, sentence, basis, doubts + _doubts(pair, rows))


def _doubts(pair: Pair, rows: pd.DataFrame) -> list[str]:
    return holding(
        (rows["partial"].any(), "Not every configuration was timed, so either side may be faster."),
        (rows["disturbed"].any(), "Some times were disturbed."),
        (pair.unpaired, f"{counted(len(pair.unpaired), 'size')} had a time on one side only."),
    )
