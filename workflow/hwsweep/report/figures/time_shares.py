"""Where a program's time goes: its regions' shares of the whole run."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hwsweep.regions.programs import RUN_SUFFIX
from hwsweep.report.applications import Sweep, applications, chosen, readable
from hwsweep.report.figures import style
from hwsweep.report.figures.sweep_panels import headings, part_note, stacked, sweeps_in
from hwsweep.report.results import PlatformResults
from hwsweep.store.schema import CALLS, PARAM
from hwsweep.study.figures import Choice

_NEEDS = "It needs a program's whole run, and the times and calls of regions within it."
_MOST_SWEEPS, _MOST_REGIONS = 12, 8


def numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    of_sweep = partial(shares, timed=counted_regions(results))
    sweeps = chosen((each for each in applications(results) if len(of_sweep(each))), choice, _NEEDS)
    return stacked(readable(sweeps, _MOST_SWEEPS), len(sweeps), of_sweep)


def counted_regions(results: PlatformResults) -> pd.DataFrame:
    """The configurations of regions within programs that have a time and a number of calls."""
    if CALLS not in results.configurations(CALLS):
        return pd.DataFrame(columns=["region", "size"], dtype=str)
    rows = results.configurations(PARAM, CALLS, "status", "time_s").dropna(subset=[CALLS, "time_s"])
    return rows[(rows["status"] == "ok") & ~rows["region"].str.endswith(RUN_SUFFIX)]


def shares(sweep: Sweep, timed: pd.DataFrame) -> pd.DataFrame:
    """In its best configuration, the largest first. Empty if it has no regions."""
    program = sweep.region.removesuffix(RUN_SUFFIX) + "/"
    rows = timed[timed["region"].str.startswith(program) & (timed["size"] == sweep.size)]
    if not sweep.region.endswith(RUN_SUFFIX) or rows.empty or sweep.worked.empty:
        return pd.DataFrame()
    for name in sweep.varied:
        rows = rows[rows[name].isin([sweep.best[name]])]
    total = (rows["time_s"] * rows[CALLS]).astype(float)
    table = {
        "configuration": sweep.name(sweep.best),
        "part": rows["region"].str.removeprefix(program),
        CALLS: rows[CALLS].round().astype("int64"),
        "total_s": total,
        "share": total / sweep.best["time_s"],
    }
    found = pd.DataFrame(table).dropna(subset="share")
    return found.sort_values("share", ascending=False, kind="stable")


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    names: list[str] = []
    bars: dict[int, float] = {}
    sweeps = sweeps_in(table)
    for rows, heading in zip(sweeps, headings(sweeps, 28), strict=True):
        names.append(heading)
        largest, rest = rows[:_MOST_REGIONS], rows[_MOST_REGIONS:]
        parts = dict(zip(style.distinct(largest["part"], 26), largest["share"], strict=True))
        if len(rest):
            parts[f"{len(rest):,} more, together"] = rest["share"].sum()
        bars |= dict(enumerate(parts.values(), len(names)))
        names += parts
    figure, panels = style.listing(names, width, "share of the run's time", 0.135)
    for panel, span in panels:
        places = range(len(names))[span]
        shown = {place: bars[place] for place in places if place in bars}
        drawn = panel.barh(list(shown), list(shown.values()), 0.7, color=style.COLOURS[0])
        texts = [f"{share:.0%}" if share >= 0.01 else "< 1%" for share in shown.values()]
        panel.bar_label(drawn, texts, padding=2, size=style.SMALL)
        panel.set_xlim(0, 1.18 * max(1, *bars.values()))
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.locator_params("x", nbins=4)
        panel.grid(False, axis="y")
        for place, label in zip(places, panel.get_yticklabels(), strict=True):
            label.set_fontweight("normal" if place in bars else "bold")
    style.explain(figure, notes=[part_note(table)])
    return figure
