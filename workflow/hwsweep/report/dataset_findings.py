"""What the dataset shows without any model, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from hwsweep.report.applications import without_applications
from hwsweep.report.findings import Finding, holding, span, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import SHOWN
from hwsweep.report.wording import counted
from hwsweep.study.objectives import objective_named


def _settings(results: PlatformResults, labels: pd.DataFrame) -> Iterator[Finding]:
    if labels["threads"].eq(1).all() and results.scaling["threads"].max() == 1:
        return
    objective = objective_named(labels["objective"].iloc[0]).introduction
    sentence = f"By {objective}, the best thread count is {span(labels['threads'], '{}')}."
    if len(gains := labels["gain_over_default"][~labels["disturbed"].astype(bool)].dropna()):
        sentence += (
            f" The best settings run {geometric_mean(gains):.2f}× as fast as OpenMP's defaults on "
            f"average, and from {span(gains, '{:.2f}×')} by region and size."
        )
    tested = labels[labels["rounds"] > 1]
    tied = (
        tested["tied_threads"].str.contains(" ") | tested["tied_settings"].str.contains(";")
    ).sum()
    basis = f"{counted(labels['region'].nunique(), 'region')}, in {counted(len(labels), 'sweep')}."
    doubts = holding(
        (tied > len(labels) / 4, f"In {tied} of them another choice is not significantly worse."),
        (len(tested) < len(labels), "Some have one round only, so ties cannot be tested."),
        (labels["disturbed"].any() and len(gains), "The gain leaves disturbed shards out."),
        (labels["capped"].any(), "A configuration that timed out might have won."),
    )
    yield Finding(sentence, basis, doubts + time_doubts(results))


def _fastest(results: PlatformResults) -> Iterator[Finding]:
    best = without_applications(results.fastest, results)
    if (best := best[~best["region"].isin(results.dataset.application_regions)]).empty:
        return
    sentence = (
        f"The fastest configuration is {span(best['gain_over_median'], '{:.2f}×')} as fast as "
        "the median one."
    )
    basis = (
        f"{counted(len(best), 'sweep')} of {span(best['configurations'], '{:,}')} configurations."
    )
    doubts = holding(
        (best["partial"].any(), "Some spaces were only sampled, so their best may lie elsewhere."),
        (
            best["tied"].isna().any(),
            "Without several rounds, ties with the fastest cannot be tested.",
        ),
        ((best["gain_over_median"] > 100).any(), "A gain above 100× suggests faulty times."),
    )
    yield Finding(sentence, basis, doubts + time_doubts(results))


def portability(table: pd.DataFrame) -> Iterator[Finding]:
    """From that figure's numbers."""
    pairs = table[table["tuned_on"] != table["run_on"]]
    if len(ratios := pairs["ratio"].dropna()):
        sentence = (
            f"One platform's best configuration takes {geometric_mean(ratios):.2f}× as long on "
            f"another as the best one there, and at worst {ratios.max():.2f}×."
        )
        doubts = holding(
            (
                len(ratios) < len(pairs),
                f"In {len(pairs) - len(ratios)} more it failed or has no time.",
            ),
            (ratios.max() > 100, "A ratio above 100 suggests faulty times."),
            (
                "notice" in table and not table["notice"].equals(table.get(SHOWN)),
                "Not all of these are whole sweeps of real GPUs.",
            ),
            (SHOWN in table, "It covers only the kernels that take the most time."),
        )
        yield Finding(
            sentence,
            f"A geometric mean over {counted(len(ratios), 'pair')}.",
            doubts,
        )


def best_settings(results: PlatformResults) -> Iterator[Finding]:
    for _, labels in without_applications(results.labels, results).groupby("objective"):
        yield from _settings(results, labels)
    yield from _fastest(results)
