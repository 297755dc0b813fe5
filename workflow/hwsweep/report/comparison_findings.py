"""What the comparison of platforms shows, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from hwsweep.report.findings import Finding, holding, span
from hwsweep.report.selection import SHOWN
from hwsweep.report.wording import counted

_QUESTION = "How do the platforms compare?"
_MOST_PAIRS = 5
_VERDICTS = {"slower": "is slower", "faster": "is faster", "same": "shows no difference"}


def comparison(table: pd.DataFrame) -> Iterator[Finding]:
    """From that figure's numbers. Sizes that are one problem on both count, if there are any."""
    for (a, b), every in list(table.groupby(["platform_a", "platform_b"], sort=False))[
        :_MOST_PAIRS
    ]:
        is_alike = every["same_problem"].any()
        rows = every[every["same_problem"]] if is_alike else every
        tested = rows["verdict"][rows["low"].notna()]
        sentence = (
            f"In the same configurations, {b} takes {geometric_mean(rows['ratio']):.2f}× as long "
            f"as {a}"
        )
        if len(rows) > 1:
            sentence += f" on average, and {span(rows['ratio'], '{:.2f}×')} by region and size"
        if counts := [f"{_VERDICTS[v]} in {n:,}" for v, n in tested.value_counts().items()]:
            sentence += f". It {', and '.join(counts)} of {len(rows):,}"
        basis = f"That is a geometric mean over {len(rows):,} sweeps." * (len(rows) > 1)
        most = rows.loc[rows["ratio"].map(lambda ratio: max(ratio, 1 / ratio)).idxmax()]
        if most["verdict"] != "same" and pd.notna(most["moved_most"]):
            basis += f" In {most['region']} at {most['size']}, these counters changed most: "
            basis += f"{most['moved_most']}."
        doubts = holding(
            (len(tested) < len(rows), "With one round, a ratio has no interval or verdict."),
            (
                rows["stands_out"].notna().any(),
                "Some configurations have a ratio unlike the rest of their region.",
            ),
            (
                rows["failed_on_one"].any(),
                "Configurations that failed on either platform are left out.",
            ),
            (not rows["same_source"].all(), "Some regions' code is not the same on both."),
            (not is_alike, "No size has the same dimensions or arguments on both."),
            (len(rows) < len(every), "Sizes with other dimensions on each are left out."),
        )
        yield Finding(_QUESTION, f"{sentence}.", basis, doubts)


def portability(table: pd.DataFrame) -> Iterator[Finding]:
    """From that figure's numbers."""
    pairs = table[table["tuned_on"] != table["run_on"]]
    if not len(ratios := pairs["ratio"].dropna()):
        return
    sentence = (
        f"One platform's best configuration takes {geometric_mean(ratios):.2f}× as long on another "
        f"as the best one there, and at worst {ratios.max():.2f}×."
    )
    failed = len(pairs) - len(ratios)
    doubts = holding(
        (failed, f"In {counted(failed, 'more pair')}, that configuration failed or has no time."),
        (ratios.max() > 100, "A ratio above 100 suggests faulty times."),
        (SHOWN in table, "This covers only the kernels that take the most time."),
    )
    basis = f"That is a geometric mean over {counted(len(ratios), 'pair')}."
    yield Finding("Do I need to tune again on each platform?", sentence, basis, doubts)
