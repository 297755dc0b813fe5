"""Recognising regions: the members' scores, ROC curves and confusion matrices."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hwsweep.analyses.identify.result import Identification
from hwsweep.learn.results import Evaluation
from hwsweep.learn.voting import ENSEMBLE
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NO_COUNTERS, available, chosen_rows, headed, longest_regions
from hwsweep.study.figures import COLUMN_INCHES, Choice

_MOST_CLASSES = 50


def _scored(results: PlatformResults) -> dict[str, Evaluation]:
    """If neither protocol could be followed, the strict one says why."""
    protocols = results.available(Identification, NO_COUNTERS).protocols
    return protocols.scored or {"strict": available(protocols.strict.outcome, NO_COUNTERS)}


def member_scores(results: PlatformResults, _: Choice) -> pd.DataFrame:
    return pd.DataFrame(
        {"protocol": name, "model": model, **dict(scores)}
        | dict(zip(("accuracy_low", "accuracy_high"), each.accuracy_intervals[model], strict=True))
        for name, each in _scored(results).items()
        for model, scores in each.scores.items()
    )


def draw_members(table: pd.DataFrame, width: float | None) -> Figure:
    models = list(table["model"].unique())
    figure, ((panel, _),) = style.listing(models, width, "accuracy, with 95% interval", 0.22)
    keys = []
    for look, name in enumerate(("strict", "published")):
        if len(rows := table[table["protocol"] == name]):
            places = rows["model"].map(models.index) + 0.34 * look - 0.17
            bars = rows["accuracy_low"], rows["accuracy_high"]
            style.dots(panel, places, rows["accuracy"], bars, look)
            keys.append((f"{name} protocol", style.key(look)))
    panel.set_xlim(-0.02, 1.03)
    panel.get_yticklabels()[0].set_fontweight("bold")
    style.legend(figure, keys)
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
    titles = [f"{name} protocol" for name in protocols]
    figure, panels = style.panel_grid(titles, width, "false positive rate", "true positive rate")
    figure.set_figheight(figure.get_figheight() + 0.35)
    for panel, name in zip(panels, protocols, strict=True):
        for look, model in enumerate(models):
            rows = table[(table["protocol"] == name) & (table["model"] == model)]
            rates = rows["false_positive_rate"].to_numpy()
            sns.lineplot(
                x=[0, *rates],
                y=[0, *rows["true_positive_rate"]],
                estimator=None,
                sort=False,
                color=style.COLOURS[look],
                linestyle=style.DASHES[look],
                linewidth=1.4 if model == ENSEMBLE else 0.9,
                ax=panel,
            )
            if model == ENSEMBLE:
                band = rows["worst_region"], rows["best_region"]
                panel.fill_between(rates, *band, color=style.COLOURS[look], alpha=0.15, linewidth=0)
                panel.text(0.98, 0.04, f"AUC {rows['roc_auc'].iloc[0]:.3f}", ha="right")
        panel.plot([0, 1], [0, 1], color="0.7", linewidth=0.6)
        panel.set(xlim=(-0.03, 1), ylim=(0, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    style.legend(figure, [(m, style.key(n, line=True, marker=False)) for n, m in enumerate(models)])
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
    names = dict(zip(every, style.distinct(every, 24), strict=True))
    true, predicted = [names[each] for each in table["region"].unique()], list(names.values())
    shares = table["share"].to_numpy().reshape(len(true), len(predicted))
    totals = table.groupby("region", sort=False)["signatures"].sum()
    true = [f"{name} ({count:,})" for name, count in zip(true, totals, strict=True)]
    left = style.inches_for(true) + 0.3
    width = style.fitting(width, crowded=left + 0.17 * len(predicted) > COLUMN_INCHES)
    cell = min((width - left) / len(predicted), 0.24)
    figure = style.new_figure(
        width, max(cell, 0.11) * len(true) + style.inches_for(predicted) + 0.5
    )
    panel = figure.subplots()
    # Rounding may hide neither a rare mistake nor that a row has one.
    percent = np.clip(np.round(100 * shares), 1, np.where(shares < 1, 99, 100)).astype(int)
    texts = np.where(shares >= 0.005, percent.astype(str), np.where(shares > 0, "<1", ""))
    sns.heatmap(
        shares,
        cmap="Blues",
        vmin=0,
        vmax=1,
        cbar=False,
        linewidths=0.4,
        linecolor="0.9",
        xticklabels=predicted,
        yticklabels=true,
        ax=panel,
    )
    for y, x in np.argwhere(shares > 0):
        look: Any = {
            "color": "white" if shares[y, x] > 0.55 else "black",
            "size": min(7, 36 * cell),
        }
        panel.text(x + 0.5, y + 0.55, texts[y, x], ha="center", va="center", **look)
    panel.tick_params(axis="x", labelrotation=90)
    panel.tick_params(axis="y", labelrotation=0)
    panel.set(xlabel="predicted", ylabel="true (signatures)")
    figure.suptitle(f"{table['protocol'].iloc[0]} protocol, % of each row", size=7)
    return figure


def score_table(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    names = {
        name: name.capitalize()
        for name in ("protocol", "model", "accuracy", "precision", "recall", "f1")
    }
    return headed(member_scores(results, choice), **names, roc_auc="ROC AUC")
