"""What the comparison of platforms shows, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from hwsweep.report.findings import Finding, holding, span
from hwsweep.report.wording import counted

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
        basis = f"A geometric mean over {counted(len(rows), 'sweep')}."
        most = rows.loc[rows["ratio"].map(lambda ratio: max(ratio, 1 / ratio)).idxmax()]
        if most["verdict"] != "same" and pd.notna(most["moved_most"]):
            basis += f" In {most['region']} at {most['size']}, these moved most: "
            basis += f"{most['moved_most']}."
        doubts = holding(
            (len(tested) < len(rows), "With one round, a ratio has no interval or verdict."),
            (rows["stands_out"].notna().any(), "Some configurations differ from their region."),
            (rows["failed_on_one"].any(), "Configurations that failed on one are left out."),
            (not rows["same_source"].all(), "Some regions' code is not the same on both."),
            (not is_alike, "No size has the same dimensions or arguments on both."),
            (len(rows) < len(every), "Sizes with other dimensions on each are left out."),
            ("notice" in table, "See the notice in the figure."),
        )
        yield Finding(f"{sentence}.", basis, doubts)
