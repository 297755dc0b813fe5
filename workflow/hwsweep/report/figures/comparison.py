"""Each platform's times over another's, as `hwsweep compare` gives them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hwsweep.comparing.estimates import Estimate, estimates
from hwsweep.comparing.matching import ROUND_TIMES, Side
from hwsweep.comparing.result import DRIFT, Gap
from hwsweep.comparing.verdicts import judged
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.dataset.summary import CV
from hwsweep.report.figures import style
from hwsweep.report.figures.sweep_panels import sweep_name
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow, chosen_rows
from hwsweep.store.schema import CALLS, COUNTER, METRIC, PARAM
from hwsweep.study.figures import Choice

_NEEDS = "It needs times of one region, size and configuration on two or more platforms."
_COLUMNS = (PARAM, COUNTER, METRIC, CALLS, CV, "round", "status", "dimensions", "working_set")
_SHARD = ["region", "size"]
_MOST_DOTS, _MOST_PAIRS = 120, 7
_UNLIKE = {
    "same_problem": ("*", "This size is not the same problem on both platforms."),
    "same_source": ("†", "The two platforms ran different source code."),
}


def numbers(platforms: Sequence[PlatformResults], choice: Choice) -> pd.DataFrame:
    """Each platform is set against the first one before it that has the same configurations."""
    tables, regions = [], {each: set(each.configurations()["region"]) for each in platforms}
    for at, b in enumerate(platforms):
        earlier = (a for a in platforms[:at] if regions[a] & regions[b])
        found = (table for a in earlier if len(table := _pair(a, b, choice)))
        if (table := next(found, None)) is not None:
            tables.append(table)
    if not tables:
        raise NothingToShow(_NEEDS)
    table = pd.concat(tables, ignore_index=True)
    return table.assign(drawn=_drawn(table))


def _regions(platform: PlatformResults, choice: Choice) -> dict[str, pd.DataFrame]:
    rows = platform.configurations(*_COLUMNS, "time_s")
    try:
        rows = chosen_rows(rows, choice, _NEEDS)
    except NothingToShow:
        return {}
    return dict(list(rows.groupby("region", sort=False))) if ROUND_TIMES in rows else {}


def _pair(a: PlatformResults, b: PlatformResults, choice: Choice) -> pd.DataFrame:
    ours, theirs = _regions(a, choice), _regions(b, choice)
    shared = [region for region in ours if region in theirs]
    found = [
        each
        for region in shared
        for each in estimates(
            region, Side(ours[region], a.simulated), Side(theirs[region], b.simulated)
        )
    ]
    gaps = (each for each in found if isinstance(each, Gap))
    failed = {(g.region, g.size) for g in gaps if g.kind in ("failed_in_a", "failed_in_b")}
    ranks = {r: {size: n for n, size in enumerate(sizes_in_order(ours[r]))} for r in shared}
    compared = judged([each for each in found if isinstance(each, Estimate)], DRIFT)
    compared.sort(key=lambda each: (shared.index(each.region), ranks[each.region][each.size]))
    unlike = a.dataset.regions_unlike(b.dataset)
    return pd.DataFrame(
        {
            "platform_a": a.title,
            "platform_b": b.title,
            "region": each.region,
            "size": each.size,
            "ratio": each.ratio,
            "low": each.interval[0] if each.interval else np.nan,
            "high": each.interval[1] if each.interval else np.nan,
            "verdict": each.verdict,
            "time_a_s": each.time_s[0],
            "time_b_s": each.time_s[1],
            "configurations": each.configurations,
            "same_problem": each.same_problem,
            "same_source": each.region not in unlike,
            "failed_on_one": (each.region, each.size) in failed,
            "stands_out": "; ".join(f"{p.name}: {p.ratio:.3g}" for p in each.parts[:3]),
            "moved_most": "; ".join(
                f"{m.name.removeprefix(COUNTER)}: {m.a:.3g} to {m.b:.3g}"
                + " (simulated)" * m.simulated
                for m in each.moved[:3]
            ),
        }
        for each in compared
    )


def _drawn(table: pd.DataFrame) -> pd.Series:
    """All, or else each region's largest size, and of those the ones that take longest."""
    rows = table[table["platform_b"].isin(table["platform_b"].unique()[:_MOST_PAIRS])]
    room = _MOST_DOTS // rows["platform_b"].nunique()
    shards = rows.groupby(_SHARD, sort=False)["time_a_s"].max()
    if len(shards) > room:
        shards = shards.groupby("region", sort=False).tail(1).nlargest(room // 2)
    is_chosen = pd.MultiIndex.from_frame(table[_SHARD]).isin(shards.index)
    return pd.Series(is_chosen & table.index.isin(rows.index))


def draw(table: pd.DataFrame, width: float | None) -> Figure:
    rows = table[table["drawn"]]
    rows = rows.assign(place=rows.groupby(_SHARD, sort=False).ngroup())
    pairs = list(rows.groupby(["platform_a", "platform_b"], sort=False))
    offsets = (np.arange(len(pairs)) - (len(pairs) - 1) / 2) * 0.65 / len(pairs)
    baselines = rows["platform_a"].unique()
    baseline = baselines[0] if len(baselines) == 1 else "the baseline"
    label = style.wrapped(f"time relative to {style.shortened(baseline, 44)}", 1.8, 8)
    row_inches = max(style.ROW_INCHES, 0.065 * len(pairs) + 0.04)
    figure, panels = style.listing(list(_labels(rows)), width, label, row_inches)
    # A bar from few rounds may be far longer than all the ratios are apart.
    least = max(rows[["ratio", "low"]].min(axis=None), rows["ratio"].min() / 2)
    greatest = min(rows[["ratio", "high"]].max(axis=None), rows["ratio"].max() * 2)
    for panel, span in panels:
        for look, (_, of_pair) in enumerate(pairs):
            some = of_pair[of_pair["place"].between(span.start, span.stop - 1)]
            places, colour = some["place"] + offsets[look], style.COLOURS[look]
            panel.hlines(places, some["low"], some["high"], color=colour, linewidth=0.9)
            fills = ["white" if each == "same" else colour for each in some["verdict"]]
            dots = panel.scatter(some["ratio"], places, 12, marker=style.MARKERS[look], zorder=3)
            dots.set(facecolor=fills, edgecolor=colour, linewidth=0.7)
        style.ratio_axis(panel, greatest, min(least, 1 / 1.1))
        # The usual few would leave none below 1.
        style.log_ticks(
            panel.xaxis,
            style.times,
            most=7 if greatest < 15 * least else 5,
        )
        if len(pairs) > 1:
            panel.grid(False, axis="y")
            for place in range(span.start + 1, min(span.stop, rows["place"].max() + 1)):
                panel.axhline(place - 0.5, color="0.8", linewidth=0.5)
    names = [b if len(baselines) == 1 else f"{b} / {a}" for (a, b), _ in pairs]
    keys = [(name, style.key(look)) for look, name in enumerate(names)]
    style.legend(figure, keys, "platform / baseline" if len(baselines) > 1 else None)
    _explain(figure, rows, len(table))
    return figure


def _explain(figure: Figure, rows: pd.DataFrame, ratios: int) -> None:
    is_tested, is_same = rows["low"].notna(), rows["verdict"] == "same"
    meanings = ["no significant difference"] * any(is_same & is_tested)
    meanings += ["not tested (one round)"] * any(is_same & ~is_tested)
    hollow = Line2D([], [], color=style.GREY, marker="o", markerfacecolor="white", linestyle="")
    marks = [("95% interval", style.bar_key())] * any(is_tested)
    marks += [(f"hollow: {', or '.join(meanings)}", hollow)] * bool(meanings)
    notes = [f"{sign} {text}" for name, (sign, text) in _UNLIKE.items() if not rows[name].all()]
    notes += [f"{len(rows):,} of {ratios:,} ratios are drawn."] * (len(rows) < ratios)
    style.explain(figure, marks, notes)


def _labels(rows: pd.DataFrame) -> Iterator[str]:
    is_alike = rows.groupby(_SHARD, sort=False)[list(_UNLIKE)].all()
    names = style.distinct((sweep_name(*shard) for shard in is_alike.index), 32)
    for name, alike in zip(names, is_alike.to_dict("records"), strict=True):
        yield name + "".join(sign for column, (sign, _) in _UNLIKE.items() if not alike[column])
