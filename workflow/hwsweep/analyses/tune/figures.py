"""Regret in the regions that the tuning models never saw."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hwsweep.analyses.tune.result import Tuning
from hwsweep.dataset.records import Unavailable
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow, available, chosen_rows, longest_regions
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import objective_named

NEEDS = "It needs OpenMP sweeps of two or more families of regions."


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    card = available(results.of(Tuning), NEEDS)
    protocols = available(card.outcome, NEEDS).protocols
    shards = pd.DataFrame(
        {"protocol": name, **dict(shard)}
        for name, each in protocols.scored.items()
        if name != "published"
        for shard in each.shards
    )
    strict = protocols.strict
    rows = chosen_rows(shards, choice, strict.reason if isinstance(strict, Unavailable) else NEEDS)
    rows, note = longest_regions(rows, results.dataset, choice, limit=60, shown=30)
    rows = rows.melt(["protocol", "region", "size"], var_name="chosen_by", value_name="regret")
    regrets = rows.dropna().groupby(["protocol", "region", "chosen_by"], sort=False)["regret"]
    table = regrets.agg(
        regret=lambda r: np.exp(np.log(r).mean()), low="min", high="max", sizes="size"
    )
    return table.reset_index().assign(objective=card.objective, **note)


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    regions, methods = list(table["region"].unique()), list(table["chosen_by"].unique())
    objective = objective_named(table["objective"].iloc[0])
    title = objective.title
    axis = f"the best's {title} over this" if objective.is_max else f"{title} over the best's"
    names = style.distinct(regions, 24)
    figure, panels = style.listing(names, width, axis, 0.075 * len(methods) + 0.05)
    for panel, span in panels:
        for look, method in enumerate(methods):
            rows = table[(table["chosen_by"] == method) & table["region"].isin(regions[span])]
            shift = 0.8 * (look - (len(methods) - 1) / 2) / len(methods)
            places = rows["region"].map(regions.index) + shift
            style.dots(panel, places, rows["regret"], (rows["low"], rows["high"]), look)
        style.ratio_axis(panel, table["high"].max(), table["low"].min())
        panel.grid(False, axis="y")
        for number in range(len(regions))[span][1:]:
            panel.axhline(number - 0.5, color="0.85", linewidth=0.5)
    style.legend(figure, [(method, style.key(look)) for look, method in enumerate(methods)])
    return figure


def regret_table(results: PlatformResults, _: Choice) -> pd.DataFrame:
    rows = [
        (name, method, each.mean, *(each.interval or (None, None)), each.worst)
        for name, result in results.available(Tuning, NEEDS).protocols.scored.items()
        for method, each in result.regret.items()
    ]
    if not rows:
        raise NothingToShow(NEEDS)
    return pd.DataFrame(rows, columns=["Protocol", "Chosen by", "Regret", "2.5%", "97.5%", "Worst"])
