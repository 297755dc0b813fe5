"""Recognising regions: the members' scores, ROC curves and confusion matrices."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from hwsweep.analyses.identify.result import Identification
from hwsweep.dataset.statistics import Floats
from hwsweep.learn.results import Evaluation
from hwsweep.learn.voting import ENSEMBLE, MAJORITY
from hwsweep.report.figures import off_scale, style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NO_COUNTERS, available, chosen_rows, headed, longest_regions
from hwsweep.study.figures import COLUMN_INCHES, Choice

_MOST_CLASSES = 50
_HELD_OUT = {"strict": "unseen configurations", "published": "shuffled rows"}
# Without the palest blues, so that a rare mistake differs from none.
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 256)))
# "100" in the smallest type that prints well needs a cell this wide.
_CELL_FOR_TEXT = 0.165


def _scored(results: PlatformResults) -> dict[str, Evaluation]:
    """If neither protocol could be followed, the strict one says why."""
    protocols = results.available(Identification, NO_COUNTERS).protocols
    return protocols.scored or {"strict": available(protocols.strict.outcome, NO_COUNTERS)}


def _protocol_title(name: str) -> str:
    return f"{name} protocol: {_HELD_OUT[name]}"


def member_scores(results: PlatformResults, _: Choice) -> pd.DataFrame:
    return pd.DataFrame(
        {"protocol": name, "model": model, **dict(scores)}
        | dict(zip(("accuracy_low", "accuracy_high"), each.accuracy_intervals[model], strict=True))
        for name, each in _scored(results).items()
        for model, scores in each.scores.items()
    )


def draw_members(table: pd.DataFrame, width: float | None) -> Figure:
    models = list(table["model"].unique())
    labels = [f"{model}\n(baseline)" if model == MAJORITY else model for model in models]
    figure, ((panel, _),) = style.listing(labels, width, "held-out accuracy", 0.24)
    keys, apart = [], 0.4 * (table["protocol"].nunique() - 1)
    for look, (name, held_out) in enumerate(_HELD_OUT.items()):
        if len(rows := table[table["protocol"] == name]):
            places = rows["model"].map(models.index) + apart * (look - 0.5)
            bars = rows["accuracy_low"], rows["accuracy_high"]
            style.dots(panel, places, rows["accuracy"], bars, look)
            for place, accuracy in zip(places, rows["accuracy"], strict=True):
                off_scale.in_margin(panel, place, f"{accuracy:.3f}", style.COLOURS[look])
            keys.append((f"{name}: {held_out}", style.key(look)))
    panel.set_xlim(-0.02, 1.03)
    panel.grid(False, axis="y")
    for number in range(1, len(models)):
        panel.axhline(number - 0.5, color="0.85", linewidth=0.5)
    panel.get_yticklabels()[0].set_fontweight("bold")
    style.legend(figure, [*keys, ("95% interval", style.rule_key("-"))])
    return figure


def roc(results: PlatformResults, _: Choice) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "protocol": name,
                "model": model,
                "false_positive_rate": each.roc.false_positive_rates,
                "true_positive_rate": curve.mean,
                "worst_region": curve.low,
                "best_region": curve.high,
                "roc_auc": each.scores[model].roc_auc,
            }
        )
        for name, each in _scored(results).items()
        for model, curve in each.roc.models.items()
    )


def draw_roc(table: pd.DataFrame, width: float | None) -> Figure:
    protocols, models = list(table["protocol"].unique()), list(table["model"].unique())
    titles = list(map(_protocol_title, protocols))
    figure, panels = style.panel_grid(titles, width, "false positive rate", "true positive rate")
    figure.set_figheight(figure.get_figheight() + 0.35)
    for panel, name in zip(panels, protocols, strict=True):
        for look, model in enumerate(models):
            rows = table[(table["protocol"] == name) & (table["model"] == model)]
            rates = rows["false_positive_rate"].to_numpy()
            is_ours, looks = model == ENSEMBLE, style.series_look(look, marker=False)
            looks |= {"linewidth": 1.4 if is_ours else 0.9, "zorder": 2 + is_ours}
            panel.plot([0, *rates], [0, *rows["true_positive_rate"]], **looks)
            if is_ours:
                band = rows["worst_region"], rows["best_region"]
                panel.fill_between(rates, *band, color=looks["color"], alpha=0.2, linewidth=0)
                text = f"ensemble's\nAUC {rows['roc_auc'].iloc[0]:.3f}"
                panel.text(0.97, 0.04, text, ha="right")
        panel.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6)
        panel.set(xlim=(-0.03, 1), ylim=(0, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    keys = [(model, style.key(look, line=True, marker=False)) for look, model in enumerate(models)]
    band_key = style.band_key(style.COLOURS[models.index(ENSEMBLE)], 0.2)
    others = [("worst to best region", band_key), ("chance", style.rule_key("-"))]
    style.legend(figure, [*keys, *others])
    return figure


def confusion(results: PlatformResults, choice: Choice, protocol: str) -> pd.DataFrame:
    found = results.available(Identification, NO_COUNTERS)
    scored = found.protocols.strict if protocol == "strict" else found.protocols.published
    counts = np.array(available(scored.outcome, NO_COUNTERS).confusion)
    pairs = pd.MultiIndex.from_product([found.regions] * 2, names=["region", "predicted"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    table = pd.DataFrame({"signatures": counts.ravel(), "share": shares.ravel()}, pairs)
    table = chosen_rows(table.reset_index(), choice, NO_COUNTERS)
    # A region that is not selected keeps its column if others were taken for it.
    shown = {*table["region"], *table["predicted"][table["signatures"] > 0]}
    if len(shown) <= _MOST_CLASSES:
        return table[table["predicted"].isin(shown)].assign(protocol=protocol)
    table, note = longest_regions(table, results.dataset, choice, limit=20, shown=20)
    # Each row still adds up.
    is_shown = table["predicted"].isin(table["region"].unique())
    others = table[~is_shown].groupby("region")[["signatures", "share"]].sum().reset_index()
    table = pd.concat([table[is_shown], others.assign(predicted="(any other)")])
    order = table["region"].map(found.regions.index).to_numpy().argsort(kind="stable")
    return table.iloc[order].assign(protocol=protocol, **note)


def draw_confusion(table: pd.DataFrame, width: float | None) -> Figure:
    every = table["predicted"].unique()
    longest = 32 if len(every) <= 25 and not width else 24
    names = dict(zip(every, style.distinct(every, longest), strict=True))
    true, predicted = [names[each] for each in table["region"].unique()], list(names.values())
    shares = table["share"].to_numpy().reshape(len(true), len(predicted))
    totals = table.groupby("region", sort=False)["signatures"].sum()
    true = [f"{name} ({count:,})" for name, count in zip(true, totals, strict=True)]
    left = style.inches_for(true) + 0.4
    width = style.fitting(width, crowded=left + 0.17 * len(predicted) > COLUMN_INCHES)
    cell = min((width - left) / len(predicted), 0.24)
    has_text = cell >= _CELL_FOR_TEXT
    around = style.inches_for(predicted) + (0.6 if has_text else 0.85)
    figure = style.new_figure(width, max(cell, 0.11) * len(true) + around)
    panel = figure.subplots()
    sns.heatmap(
        100 * shares,
        mask=shares == 0,
        cmap=_SHADES,
        vmin=0,
        vmax=100,
        cbar=not has_text,
        cbar_kws={"location": "top", "shrink": 0.6, "aspect": 30, "pad": 0.01},
        linewidths=0.4,
        linecolor="0.9",
        xticklabels=predicted,
        yticklabels=true,
        ax=panel,
    )
    if has_text:
        _write_percentages(panel, shares, min(7, 37 * cell))
    panel.grid(False)
    panel.tick_params(labelsize=7 if has_text else style.SMALL)
    panel.tick_params(axis="x", labelrotation=90)
    panel.tick_params(axis="y", labelrotation=0)
    panel.set(xlabel="predicted region", ylabel="true region\n(signatures)")
    protocol = _protocol_title(table["protocol"].iloc[0])
    figure.suptitle(f"{protocol}\ncells: % of the true region's signatures", size=7)
    return figure


def _write_percentages(panel: Axes, shares: Floats, size: float) -> None:
    # Rounding may hide neither a rare mistake nor that a row has one.
    percent = np.clip(np.round(100 * shares), 1, np.where(shares < 1, 99, 100)).astype(int)
    texts = np.where(shares >= 0.005, percent.astype(str), "<1")
    for y, x in np.argwhere(shares > 0):
        colour = "white" if shares[y, x] > 0.5 else "black"
        look: Any = {"color": colour, "size": size, "ha": "center", "va": "center"}
        panel.text(x + 0.5, y + 0.55, texts[y, x], **look)


def score_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    names = {
        name: name.capitalize()
        for name in ("protocol", "model", "accuracy", "precision", "recall", "f1")
    }
    return headed(member_scores(results, choice), **names, roc_auc="ROC AUC")
