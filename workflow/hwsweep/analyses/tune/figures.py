"""Regret in the regions that the tuning models never saw."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hwsweep.analyses.tune.result import Tuning
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.results import ALL_CORES, DEFAULT, FIXED
from hwsweep.report.figures import off_scale, style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow, available, chosen_rows, longest_regions
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import objective_named

NEEDS = "It needs OpenMP sweeps of two or more families of regions."
# Room for a number in the margin beside each method.
_METHOD_INCHES = 0.085
_BASELINE_LOOKS = {FIXED: 2, DEFAULT: 3, ALL_CORES: 3}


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
    methods, rows = list(table["chosen_by"].unique()), _with_means(table)
    labels = rows.drop_duplicates("row")
    figure, panels = style.listing(
        list(labels["label"]), width, _axis_title(table), _METHOD_INCHES * len(methods) + 0.05
    )
    limits, is_cut = _limits(table), False
    # The baselines look the same with and without a model.
    looks = {method: _BASELINE_LOOKS.get(method, look) for look, method in enumerate(methods)}
    for panel, span in panels:
        style.ratio_axis(panel, limits.high, limits.low)
        off_scale.ratio_ticks(panel.xaxis)
        here = rows[rows["row"].between(span.start, span.stop - 1)]
        for method, some in here.groupby("chosen_by"):
            shift = (methods.index(method) - (len(methods) - 1) / 2) / len(methods)
            places, look = some["row"] + 0.86 * shift, looks[method]
            style.dots(panel, places, some["regret"], (some["low"], some["high"]), look)
            is_cut |= _write_values(panel, some, places, style.COLOURS[look])
        panel.grid(False, axis="y")
        for label, row in zip(panel.get_yticklabels(), labels[span].itertuples(), strict=True):
            panel.axhline(row.row - 0.5, color="0.85", linewidth=0.5)
            if row.is_mean:
                label.set_fontweight("bold")
                panel.axhspan(row.row - 0.5, row.row + 0.5, color="0.95", linewidth=0, zorder=0)
    keys = [(method, style.key(look)) for method, look in looks.items()]
    if table["sizes"].max() > 1:
        keys += [("mean, range of sizes", Line2D([], [], color=style.GREY, marker="o"))]
    if is_cut:
        keys += [("off scale: mean (worst)", off_scale.key())]
    style.legend(figure, keys)
    return figure


def _axis_title(table: pd.DataFrame) -> str:
    objective = objective_named(table["objective"].iloc[0])
    ratio = "best / chosen" if objective.is_max else "chosen / best"
    return f"regret in {objective.title} ({ratio})"


def _with_means(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers the figure's rows: each protocol's regions, and then their geometric mean."""
    regions, parts = table["region"].unique(), []
    # Two methods make a row high enough for two lines.
    labels = style.distinct(regions, 40 if table["chosen_by"].nunique() > 1 else 20)
    names = {name: style.wrapped(each, 1.3) for name, each in zip(regions, labels, strict=True)}
    for _, rows in table.groupby("protocol"):
        parts.append(rows.assign(label=rows["region"].map(names), is_mean=False))
        if (count := rows["region"].nunique()) > 1:
            # Every size weighs the same, as in the table of regrets.
            logs = rows.assign(log=np.log(rows["regret"]) * rows["sizes"])
            sums = logs.groupby(["protocol", "chosen_by"])[["log", "sizes"]].sum().reset_index()
            means = sums.assign(regret=np.exp(sums["log"] / sums["sizes"]), is_mean=True)
            parts.append(means.assign(label=f"mean of these {count}"))
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(row=rows.groupby(["protocol", "label"], sort=False).ngroup())


def _limits(table: pd.DataFrame) -> off_scale.Limits:
    """The advisors set the scale. An untuned run may be worse by many powers of ten."""
    advised = table["regret"][~table["chosen_by"].isin((DEFAULT, ALL_CORES))]
    typical = 1, advised.quantile(0.85, interpolation="lower")
    return off_scale.limits(typical, table[["regret", "low", "high"]], spare=1.5)


def _write_values(panel: Axes, rows: pd.DataFrame, places: pd.Series, colour: str) -> bool:
    """In the margin: the overall means, and what is off scale. Returns whether anything is."""
    shown, is_cut = off_scale.Limits(*panel.get_xlim()), False
    for row, place in zip(rows.itertuples(), places, strict=True):
        is_cut |= off_scale.arrows(panel, "x", (row.low, row.regret, row.high), [place] * 3, colour)
        texts = []
        if row.is_mean and row.regret < 100:
            texts.append(f"{row.regret:.2f}")
        elif row.is_mean or shown.excludes(row.regret):
            texts.append(off_scale.number(row.regret))
        if row.sizes > 1 and row.high > shown.high:
            texts.append(f"({off_scale.number(row.high)})")
        if row.sizes > 1 and row.low < shown.low:
            texts.append(f"best {off_scale.number(row.low)}")
        if texts:
            off_scale.in_margin(panel, place, " ".join(texts), colour)
    return is_cut


def regret_table(results: PlatformResults, _: Choice) -> pd.DataFrame:
    rows = [
        (name, method, each.mean, *(each.interval or (None, None)), each.worst)
        for name, result in results.available(Tuning, NEEDS).protocols.scored.items()
        for method, each in result.regret.items()
    ]
    if not rows:
        raise NothingToShow(NEEDS)
    return pd.DataFrame(rows, columns=["Protocol", "Chosen by", "Regret", "2.5%", "97.5%", "Worst"])
