"""How much each counter varies between repetitions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from hwsweep.dataset.counters import TIME
from hwsweep.dataset.noise import PUBLISHED_COUNTER_CV
from hwsweep.dataset.summary import CV
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow, at_most, chosen_rows
from hwsweep.study.figures import Choice

_NEEDS = "It needs counters, each read two or more times in one configuration."
_TICKS = {0: "0", 1e-4: "0.01", 1e-3: "0.1", 1e-2: "1", 0.1: "10", 1: "100"}


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = chosen_rows(results.configurations(CV), choice, _NEEDS)
    spreads = rows.drop(columns=["region", "size"]).rename(columns=lambda n: n.removeprefix(CV))
    wanted = [name for name in spreads if name == TIME or choice.admits("counters", name)]
    spreads = spreads[wanted].dropna(axis=1, how="all")
    if not set(spreads) - {TIME}:
        raise NothingToShow(_NEEDS)
    at_most(200, spreads.shape[1], "counters", "counters")
    table = spreads.quantile([0.5, 0.1, 0.9]).T.set_axis(["cv_median", "cv_p10", "cv_p90"], axis=1)
    table = (table.round(7) + 0.0).assign(configurations=spreads.count())
    return table.rename_axis("counter").reset_index().sort_values(["cv_median", "counter"])


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    names = style.distinct(table["counter"], 38)
    figure, panels = style.listing(names, width, "coefficient of variation (%)")
    table = table.assign(place=np.arange(len(table)))
    for panel, span in panels:
        for is_time, rows in table[span].groupby(table["counter"][span] == TIME):
            bars = rows["cv_p10"], rows["cv_p90"]
            style.dots(panel, rows["place"], rows["cv_median"], bars, look=int(is_time))
        panel.axvline(PUBLISHED_COUNTER_CV, color=style.GREY, linestyle="--", linewidth=0.8)
        panel.xaxis.label.set_fontsize(7)
        panel.set_xscale("symlog", linthresh=1e-4, linscale=0.8)
        panel.set_xticks(list(_TICKS), list(_TICKS.values()), size=style.SMALL)
        panel.set_xlim(-2e-5, max(1.5 * table["cv_p90"].max(), 0.15))
        panel.xaxis.set_minor_locator(NullLocator())
    keys = [("counter, median", style.key(0))]
    keys += [("run time, median", style.key(1))] * (TIME in set(table["counter"]))
    keys += [
        ("10th to 90th percentile", style.bar_key()),
        (f"{PUBLISHED_COUNTER_CV:.2%} (Weaver and McKee)", style.rule_key()),
    ]
    style.explain(figure, keys)
    return figure
