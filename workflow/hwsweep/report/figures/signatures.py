"""The signatures as a whole: how counters go together, and how regions lie apart."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from threadpoolctl import threadpool_limits

from hwsweep.learn.scaling import CounterScaler, Floats
from hwsweep.report.figures import style
from hwsweep.report.results import PlatformResults
from hwsweep.report.sections import MOST_COUNTERS, MOST_ROWS
from hwsweep.report.selection import NothingToShow, longest_regions
from hwsweep.store.arrow_files import arrow_file
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.figures import COLUMN_INCHES, Choice

_COMPONENTS, _RESAMPLES = 8, 200
# With longer names, the columns of the correlations go by their rows' numbers.
_LONGEST_COLUMN_NAME = 16
# Fixed decimals, so that the last bits of another CPU's arithmetic do not show.
_DECIMALS = 3
_NEEDS = "It needs ten signatures, and two counters that vary and that all their regions have."


@lru_cache(maxsize=1)
def _sample(
    results: PlatformResults, regions: tuple[str, ...], sizes: tuple[str, ...] | None
) -> pd.DataFrame:
    """Evenly spaced rows of each region, with the unit that is resampled whole."""
    samples = []
    for region in regions:
        rows = pd.read_parquet(arrow_file(results.signature_files[region]))
        wanted = [s for s in rows["size"].unique() if Choice(sizes=sizes).admits("sizes", s)]
        rows = rows[rows["size"].isin(wanted)]
        count = min(len(rows), max(MOST_ROWS // len(regions), 1))
        rows = rows.iloc[np.linspace(0, len(rows) - 1, count).round().astype(int)]
        keys = ["size", *(n for n in rows if n.startswith(PARAM) and len(wanted) == 1)]
        if count:
            samples.append(
                rows.copy().assign(unit=region + rows.groupby(keys).ngroup().astype(str))
            )
    return pd.concat(samples, ignore_index=True) if samples else pd.DataFrame()


def _signatures(
    results: PlatformResults, choice: Choice, among: Iterable[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What each row is of, and its counters."""
    names = [
        COUNTER + name
        for name in results.dataset.usable_counters
        if choice.admits("counters", name)
    ]
    regions = tuple(each for each in among if choice.admits("regions", each))
    if len(names) < 2 or len(rows := _sample(results, regions, choice.sizes)) < 10:
        raise NothingToShow(_NEEDS)
    counters = rows.reindex(columns=names).astype(float)
    everywhere = counters.groupby(rows["region"]).count().all()
    counters = counters.loc[:, everywhere & (counters.nunique() > 1)]
    if counters.shape[1] < 2:
        raise NothingToShow(_NEEDS)
    return rows[["region", "size", "unit"]], counters.rename(columns=lambda n: n[len(COUNTER) :])


def _covariances(values: Floats, units: pd.Series, seed: int) -> Floats:
    """Of the rows as they are, and then of each resample. Repetitions are too much alike."""
    unit, distinct = pd.factorize(units)
    shares = np.full(len(distinct), 1 / len(distinct))
    drawn = np.random.default_rng(seed).multinomial(len(distinct), shares, _RESAMPLES)
    weights = [np.ones(len(unit), int), *drawn[:, unit]]
    # Threads only wait for one another on matrices this small.
    with threadpool_limits(1):
        return np.array([np.cov(values.T, fweights=each, ddof=0) for each in weights])


def _rounded(values: Floats) -> Floats:
    return np.round(values, _DECIMALS) + 0.0


def correlation_numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows, counters = _signatures(results, choice, results.signature_files)
    ranks = counters.rank()
    ranks = (ranks - ranks.mean()).fillna(0) / len(ranks)
    ranks = ranks.iloc[:, _alike_together(_rounded(ranks.corr().to_numpy()))]
    covariances = _covariances(ranks.to_numpy(), rows["unit"], results.seed)
    deviations = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 1e-12))
    rho = covariances / deviations[:, :, None] / deviations[:, None, :]
    low, high = np.percentile(rho[1:], [2.5, 97.5], axis=0)
    pairs = pd.MultiIndex.from_product([ranks.columns] * 2, names=["counter", "other"])
    columns = {"spearman": rho[0], "low": low, "high": high}
    table = pd.DataFrame({name: _rounded(each.ravel()) for name, each in columns.items()}, pairs)
    return table.reset_index().assign(signatures=len(rows), out_of=counters.shape[1])


def _alike_together(rho: Floats) -> list[int]:
    """An order of the counters. Of too many, the most central of each cluster stands for it."""
    tree = linkage((1 - np.abs(rho))[np.triu_indices(len(rho), 1)], "average")
    order = [int(leaf) for leaf in leaves_list(tree)]
    if len(order) <= MOST_COUNTERS:
        return order
    clusters = fcluster(tree, MOST_COUNTERS, "maxclust")
    closeness = np.round((np.abs(rho) * (clusters == clusters[:, None])).sum(axis=1), _DECIMALS)
    central = set(pd.Series(closeness).groupby(clusters).idxmax())
    return [leaf for leaf in order if leaf in central]


def draw_correlations(table: pd.DataFrame, width: float | None) -> Figure:
    names = columns = style.distinct(table["counter"].unique(), 48)
    count = len(names)
    if max(map(len, names)) > _LONGEST_COLUMN_NAME:
        columns = [str(number) for number in range(1, count + 1)]
        names = [f"{name} ({number})" for name, number in zip(names, columns, strict=True)]
    left, below = (
        max(style.text_inches(n, style.SMALL) for n in each) for each in (names, columns)
    )
    width = style.fitting(width, crowded=left + 0.55 + 0.095 * count > COLUMN_INCHES)
    side = max(min(width - left - 0.55, 0.3 * count + 0.6, 5.2), 0.09 * count, 1)
    figure = style.new_figure(width, side + below + 0.15)
    panel = figure.subplots()
    sns.heatmap(
        table["spearman"].to_numpy().reshape(count, count),
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        xticklabels=columns,
        yticklabels=names,
        cbar_kws={"label": "Spearman's ρ", "ticks": [-1, 0, 1], "aspect": 30, "pad": 0.02},
        ax=panel,
    )
    down, across = np.divmod(np.flatnonzero((table["low"] <= 0) & (table["high"] >= 0)), count)
    panel.scatter(across + 0.5, down + 0.5, 1.5, "0.2", linewidths=0)
    panel.tick_params(axis="x", labelrotation=90, labelsize=style.SMALL)
    panel.tick_params(axis="y", labelrotation=0, labelsize=style.SMALL)
    total = table["out_of"].iloc[0]
    dot = Line2D([], [], marker="o", markersize=1.3, color="0.2", linestyle="")
    style.explain(
        figure,
        [("the 95% interval of ρ includes 0", dot)] * bool(len(down)),
        [f"{count} of {total} counters: one for each cluster of like ones."] * int(count < total),
    )
    return figure


def component_numbers(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows, counters = _signatures(results, choice, results.signature_files)
    longest, note = longest_regions(rows, results.dataset, choice, limit=40, shown=20)
    if note:
        rows, counters = _signatures(results, choice, longest["region"].unique())
    values = counters.to_numpy()
    scaled = CounterScaler().fit(values).transform(values).astype(np.float64)
    covariances = _covariances(scaled, rows["unit"], results.seed)
    variances = np.linalg.eigvalsh(covariances)[:, ::-1]
    shares = (variances / np.maximum(variances.sum(axis=1, keepdims=True), 1e-12))[:, :_COMPONENTS]
    axes = np.linalg.eigh(covariances[0])[1][:, ::-1][:, :2]
    # An axis may come out pointing either way.
    axes *= np.sign(axes[np.abs(_rounded(axes)).argmax(axis=0), [0, 1]])
    first, second = _rounded((scaled - scaled.mean(axis=0)) @ axes).T
    low, high = _rounded(np.percentile(shares[1:], [2.5, 97.5], axis=0))
    explained = pd.DataFrame(
        {"component": 1 + np.arange(len(low)), "explained_variance": _rounded(shares[0])}
    ).assign(low=low, high=high)
    points = rows[["region", "size"]].assign(pc1=first, pc2=second)
    table = pd.concat([explained, points], ignore_index=True)
    return table.astype({"component": "Int64"}).assign(**note)


def draw_components(table: pd.DataFrame, width: float | None) -> Figure:
    points, explained = table.dropna(subset="pc1"), table.dropna(subset="component")
    regions = list(points["region"].unique())
    width = style.fitting(width, crowded=len(regions) > 14)
    if width > 5:
        figure = style.new_figure(width, 0.45 * width)
        plane, bars = figure.subplots(1, 2, width_ratios=(5, 2))
    else:
        figure = style.new_figure(width, 0.7 * width + 1)
        plane, bars = figure.subplots(2, 1, height_ratios=(3, 1))
    keys = {region: style.key(number) for number, region in enumerate(regions)}
    sns.scatterplot(
        points,
        x="pc1",
        y="pc2",
        hue="region",
        style="region",
        palette={region: each.get_color() for region, each in keys.items()},
        markers={region: each.get_marker() for region, each in keys.items()},
        s=9,
        alpha=0.65,
        linewidth=0,
        legend=False,
        ax=plane,
    )
    shares, numbers = explained["explained_variance"], explained["component"].astype(int)
    plane.set_xlabel(f"component 1 ({shares.iloc[0]:.0%} of the variance)")
    plane.set_ylabel(f"component 2 ({shares.iloc[1]:.0%})")
    sns.barplot(x=numbers, y=shares, native_scale=True, color=style.COLOURS[5], ax=bars)
    bars.vlines(numbers, explained["low"], explained["high"], color="black", linewidth=0.8)
    bars.set(
        xlabel="component",
        ylabel="share of the variance" if width > 5 else "variance",
        xticks=numbers,
    )
    bars.yaxis.set_major_locator(MaxNLocator(3))
    bars.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    bars.grid(False, axis="x")
    names = style.distinct(regions, 32)
    style.legend(figure, list(zip(names, keys.values(), strict=True)))
    interval = ("95% interval of a component's share", style.upright_bar_key("black"))
    style.explain(figure, [interval])
    return figure
