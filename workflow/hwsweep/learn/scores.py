"""Classification scores. Precision, recall, F1 and ROC AUC are means over the classes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import (
    accuracy_score,
    precision_recall_fscore_support,
    roc_auc_score,
    roc_curve,
)

from hwsweep.learn.results import RocCurve, RocCurves, Scores
from hwsweep.learn.scaling import Floats
from hwsweep.learn.voting import MAJORITY, PLAIN_VOTE

Classes = NDArray[np.intp]
_RESAMPLES = 1000


def scores(truth: Classes, probabilities: Floats) -> Scores:
    predicted, present = probabilities.argmax(axis=1), np.unique(truth)
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, predicted, labels=present, average="macro", zero_division=0
    )
    areas = [roc_auc_score(truth == each, probabilities[:, each]) for each in present]
    return Scores(
        accuracy=accuracy_score(truth, predicted),
        precision=precision,
        recall=recall,
        f1=f1,
        roc_auc=np.mean(areas),
    )


def scores_by_model(truth: Classes, votes: dict[str, Floats]) -> dict[str, Scores]:
    found = {name: scores(truth, each) for name, each in votes.items()}
    # It is constant within a fold, so it ranks nothing; only pooling the folds would say otherwise.
    return found | {MAJORITY: found[MAJORITY].model_copy(update={"roc_auc": 0.5})}


def roc_curves(truth: Classes, votes: dict[str, Floats]) -> RocCurves:
    """Each class against the rest."""
    # Dense near 0, where good models differ.
    rates, found = np.linspace(0, 1, 41) ** 2, {}
    for name, probabilities in votes.items():
        if name not in (MAJORITY, PLAIN_VOTE):
            each = [roc_curve(truth == k, probabilities[:, k])[:2] for k in np.unique(truth)]
            hits = np.array([np.interp(rates, *curve) for curve in each])
            mean, low, high = np.round([hits.mean(0), hits.min(0), hits.max(0)], 4).tolist()
            found[name] = RocCurve(mean=mean, low=low, high=high)
    return RocCurves(false_positive_rates=rates.round(6).tolist(), models=found)


def accuracy_interval(
    truth: Classes, predicted: Classes, sizes: NDArray[np.str_], seed: int
) -> tuple[float, float]:
    return mean_interval((truth == predicted).astype(np.float64), truth, sizes, seed)


def mean_interval(
    values: Floats, regions: NDArray[Any], sizes: NDArray[Any], seed: int
) -> tuple[float, float]:
    """A 95% interval from resampling regions and sizes. Rows of one shard are too much alike."""
    # `scipy.stats.bootstrap` draws otherwise from a seed, which would change published intervals.
    region, size = pd.factorize(regions)[0], pd.factorize(sizes)[0]
    rows, sums = np.zeros((2, region.max() + 1, size.max() + 1))
    np.add.at(rows, (region, size), 1)
    np.add.at(sums, (region, size), values)
    generator = np.random.default_rng(seed)
    regions_drawn, sizes_drawn = (
        generator.multinomial(count, np.full(count, 1 / count), _RESAMPLES) for count in rows.shape
    )
    hits, totals = (
        np.einsum("br,rs,bs->b", regions_drawn, each, sizes_drawn) for each in (sums, rows)
    )
    low, high = np.percentile(hits[totals > 0] / totals[totals > 0], [2.5, 97.5])
    return float(low), float(high)
