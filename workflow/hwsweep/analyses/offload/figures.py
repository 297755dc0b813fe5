"""What offloading gains as it was measured, and as it was foreseen."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from hwsweep.analyses.offload.result import WITH, WITHOUT, Gains, KernelGains, Offloading
from hwsweep.analyses.offload.section import NEEDS, NEEDS_PAIR, ONE_FAMILY
from hwsweep.dataset.records import Record
from hwsweep.report.declarations import Caveats
from hwsweep.report.figures import off_scale, style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import available, chosen_rows, longest_regions
from hwsweep.study.figures import Choice
from hwsweep.study.suite import SUITE

_UNSCORED = "It needs two or more computations, to hold one out."
_PRECISIONS, _METHODS = ("double", "float"), ("model", "roofline")
_TRANSFERS = (WITH, WITHOUT)
_KERNEL_METHODS = ("model", "plain forest")
G = TypeVar("G", Gains, KernelGains)


def _rows(
    results: PlatformResults, part: Callable[[Gains], Sequence[Record]], choice: Choice
) -> pd.DataFrame:
    return chosen_rows(_of_pairs(results, Gains, part, NEEDS), choice, _UNSCORED)


def _kernel_rows(
    results: PlatformResults, part: Callable[[KernelGains], Sequence[Record]], choice: Choice
) -> pd.DataFrame:
    return chosen_rows(_of_pairs(results, KernelGains, part, NEEDS_PAIR), choice, ONE_FAMILY)


def _of_pairs(
    results: PlatformResults, kind: type[G], part: Callable[[G], Sequence[Record]], needs: str
) -> pd.DataFrame:
    pairs = available(results.of(Offloading), needs).pairs
    found = [(pair.platform, pair.outcome) for pair in pairs if isinstance(pair.outcome, kind)]
    if not found:
        available(next((pair.outcome for pair in pairs if not pair.done), None), needs)
    return pd.DataFrame({"cpu": cpu} | dict(row) for cpu, gains in found for row in part(gains))


def _titles(table: pd.DataFrame, column: str) -> pd.Series:
    titles = table[column].str.removeprefix(f"{SUITE}/")
    return titles + ", " + table["cpu"] if table["cpu"].nunique() > 1 else titles


def measured(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = _rows(results, lambda each: each.measured, choice)
    rows, note = longest_regions(rows, results.dataset, choice, limit=60, shown=30, each=["cpu"])
    return rows.assign(**note)


def draw_measured(table: pd.DataFrame, width: float | None) -> Figure:
    groups = dict(list(table.groupby(_titles(table, "region"), sort=False)))
    axes = "problem side N", "speed-up over the CPU"
    figure, panels = style.panel_grid(list(groups), width, *axes)
    keys, marks = {}, {"break-even": style.rule_key("-")}
    if (table["low"] < table["high"]).any():
        marks["range of the rounds"] = Line2D([], [], color=style.GREY, marker="|", ms=7, ls="")
    for panel, rows in zip(panels, groups.values(), strict=True):
        # One disturbed round must not flatten the curves.
        shown = off_scale.limits([1, *rows["speedup"]], rows[["low", "high"]], spare=0.5)
        panel.set(xscale="log", xlim=(rows["side"].min() / 1.4, rows["side"].max() * 1.4))
        panel.set(yscale="log", ylim=shown.widened(1.2).padded())
        for (precision, transfers), line in rows.groupby(["precision", "transfers"]):
            look, way = _PRECISIONS.index(precision), _TRANSFERS.index(transfers)
            colour = style.COLOURS[look]
            (keys[f"{precision}, {transfers}"],) = panel.plot(
                line["side"],
                line["speedup"],
                color=colour,
                marker=style.MARKERS[look],
                markerfacecolor="white" if way else colour,
                linestyle=style.DASHES[way],
                zorder=3,
            )
            panel.vlines(line["side"], line["low"], line["high"], color=colour, linewidth=0.7)
            for end in ("low", "high"):
                off_scale.arrows(panel, "y", line[end], line["side"], colour)
        if off_scale.note_extremes(panel, rows["side"], rows[["low", "high"]]):
            marks["bar ends off scale"] = off_scale.key("^")
        panel.axhline(1, color=style.GREY, linewidth=0.7)
        style.log_ticks(panel.xaxis, most=4)
        style.log_ticks(panel.yaxis, style.times, most=4)
    style.legend(figure, list((keys | marks).items()))
    return figure


def predicted(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = _rows(results, lambda each: each.predictions, choice)
    return rows[rows["method"].isin(_METHODS)].drop(columns="cpu_s")


def draw_predicted(table: pd.DataFrame, width: float | None) -> Figure:
    return _against_measured(table, _titles(table, "transfers"), width, _METHODS, decides=True)


def predicted_kernels(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = _kernel_rows(results, lambda each: each.predictions, choice)
    return rows[rows["method"].isin(_KERNEL_METHODS)]


def draw_predicted_kernels(table: pd.DataFrame, width: float | None) -> Figure:
    return _against_measured(table, "from " + table["cpu"], width, _KERNEL_METHODS, decides=False)


def _against_measured(
    table: pd.DataFrame,
    titles: pd.Series,
    width: float | None,
    methods: Sequence[str],
    decides: bool,
) -> Figure:
    groups = dict(list(table.groupby(titles, sort=False)))
    axes = "measured speed-up", "predicted speed-up"
    figure, panels = style.panel_grid(list(groups), width, *axes)
    figure.set_figheight(1.25 * figure.get_figheight())
    keys: dict[str, Any] = {
        method: style.key(look)
        for look, method in enumerate(methods)
        if method in set(table["method"])
    }
    keys["predicted = measured"] = style.rule_key()
    for panel, rows in zip(panels, groups.values(), strict=True):
        typical = [*off_scale.bulk(rows["measured"]), *[1] * decides]
        span = off_scale.limits(typical, rows[["measured", "predicted"]], spare=0.5).widened(1.3)
        panel.set(xscale="log", yscale="log", xlim=span, ylim=span)
        panel.plot(span, span, color=style.GREY, linestyle="--", linewidth=0.7)
        if decides:
            for across, up in (((span.low, 1), span.high), ((1, span.high), span.low)):
                panel.fill_between(across, 1, up, color=style.GREY, alpha=0.15, linewidth=0)
            keys["wrong decision"] = style.band_key(alpha=0.15)
        for method, some in rows.groupby("method"):
            look, area = methods.index(method), 6 if len(rows) > 60 else 10
            off_scale.points(panel, some["measured"], some["predicted"], look, area, 0.7)
        if off_scale.note_extremes(panel, rows["measured"], rows["predicted"]):
            keys["off scale"] = off_scale.key("^")
        _speedup_ticks(panel, span, most=4 if len(panels) > 1 else 6)
    style.legend(figure, list(keys.items()))
    return figure


def _speedup_ticks(panel: Axes, span: off_scale.Limits, most: int) -> None:
    """Over many decades, only some across are named, from 1× on, so that names do not touch."""
    style.log_ticks(panel.xaxis, style.times, most)
    style.log_ticks(panel.yaxis, style.times, most)
    if (step := math.ceil(math.log10(span.high / span.low) / (most - 0.8))) > 1:
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(LogLocator(numticks=99))
        panel.xaxis.set_major_formatter(
            lambda value, _: "" if round(math.log10(value)) % step else style.times(value)
        )


def _headed(rows: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    headings = {"cpu": "CPU"} | headings if rows["cpu"].nunique() > 1 else headings
    return rows[list(headings)].rename(columns=headings)


def break_even_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = _rows(results, lambda each: each.break_even, choice)
    ways = {"with_transfers": "With transfers", "without_transfers": "Without transfers"}
    rows = rows.assign(**{name: rows[name].map(str) for name in ways})
    return _headed(rows, {"region": "Region", "precision": "Precision", **ways})


def score_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = _rows(results, lambda each: each.scores, choice).astype({"f1": float})
    headings = {"transfers": "Transfers", "method": "Method", "error": "Error factor", "f1": "F1"}
    rows["transfers"] = rows["transfers"].str.removesuffix(" transfers")
    return _headed(rows, headings | {"time_over_perfect": "Time over perfect"})


def kernel_score_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = _kernel_rows(results, lambda each: each.scores, choice)
    errors = {"error": "Error factor", "low": "From", "high": "To", "p90_error": "90th percentile"}
    return _headed(rows, {"method": "Method"} | errors)


def caveats(results: PlatformResults, _: Choice) -> Caveats:
    pairs = [pair for each in results.all_of(Offloading) for pair in each.pairs]
    measured = [row for pair in pairs if pair.done for row in pair.done.measured]
    return Caveats(
        simulated=any(pair.counter_source == "simulated" for pair in pairs),
        partial=any(row.partial for row in measured),
        disturbed=any(row.disturbed for row in measured),
    )
