"""The analyses' figures, drawn from SYNTHETIC numbers: what stays readable, and what they say."""

from itertools import product
from statistics import geometric_mean
from types import SimpleNamespace as Made

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from hwsweep.analyses.search import replay
from hwsweep.learn.results import DEFAULT, FIXED
from hwsweep.publish.figure_kinds import KINDS
from hwsweep.report.figures import off_scale, style
from hwsweep.study.figures import Choice


def drawn(kind, table):
    with style.paper_style(kind):
        return KINDS[kind].spec.draw(table, None)


def texts(panel):
    return [each.get_text() for each in panel.texts]


def legend(figure):
    return [each.get_text() for each in figure.legends[0].get_texts()]


def arrows(panel):
    """Their tips, and where they stand."""
    hollow = (each for each in panel.lines if not each.get_clip_on())
    return [(each.get_marker(), *point) for each in hollow for point in each.get_xydata()]


def regret_figure(default):
    """Of regions a and b, which have three sizes and one. `default` has their four regrets."""
    regrets = zip("aaab", (1, 1.2, 1.4, 1.3), (1.1, 1.5, 1.9, 1.6), default, strict=True)
    shards = [
        {"region": region, "size": str(size), "regret model": ours, FIXED: fixed, DEFAULT: untuned}
        for size, (region, ours, fixed, untuned) in enumerate(regrets)
    ]
    protocols = Made(scored={"strict": Made(shards=shards)}, strict=None)
    card = Made(outcome=Made(protocols=protocols), objective="pi")
    return drawn(
        "regret", KINDS["regret"].spec.numbers(Made(of=lambda _: card, dataset=None), Choice())
    )


def test_an_extreme_regret_leaves_the_axis_readable_and_is_still_shown():
    figure = regret_figure([1, 1, 1e9, 2])
    (panel,) = figure.axes
    edge = panel.get_xlim()[1]
    assert 2 < edge < 2.5
    # Region a's mean and its worst size, and then the mean of all four sizes.
    assert {"1000 (10⁹)", "210"} <= set(texts(panel))
    assert {(tip, x, round(row)) for tip, x, row in arrows(panel)} == {
        (">", edge, 0),
        (">", edge, 2),
    }
    assert "off scale: mean (worst)" in legend(figure)


def test_ordinary_regrets_are_all_on_the_axis_and_their_means_weigh_each_size_alike():
    figure = regret_figure([1, 2, 3, 4])
    (panel,) = figure.axes
    assert panel.get_xlim()[1] > 4 and not arrows(panel)
    assert not any("off scale" in each for each in legend(figure))
    means = map(geometric_mean, ((1, 1.2, 1.4, 1.3), (1.1, 1.5, 1.9, 1.6), (1, 2, 3, 4)))
    assert set(texts(panel)) == {f"{each:.2f}" for each in means}


@pytest.mark.parametrize(
    ("every", "expected"),
    [([0.9, 3, np.nan], (0.9, 3)), ([1e-6, 3, 1e6], (1, 3)), ([5.5, 7], (1, 7)), ([], (1, 2))],
)
def test_an_axis_is_cut_only_where_that_gains_much(every, expected):
    assert off_scale.limits((1, 2), every) == expected


def search_figure(runs, region="polybench/jacobi-2d"):
    """Each method's runs are given by the try at which they find the best, or None for never."""
    curves = []
    for method, ends in runs.items():
        progress = [np.r_[1e4, [1.5] * (end - 2), 1] if end else np.full(50, 1.5) for end in ends]
        fixed = {"region": region, "size": "L2x0.5", "objective": "pi", "method": method}
        curves.append(pd.DataFrame(fixed | dict(replay.quartile_curves(progress))))
    return drawn("search", pd.concat(curves))


def test_each_search_has_its_own_row_for_the_median_and_quartiles_of_its_tries():
    runs = {"Tuner alone": [3, 4, 5, 8, 9], "random search": [4, 6, 30, None, None]}
    figure = search_figure(runs)
    (panel,) = figure.axes
    edge, rows = panel.get_xlim()[1], {}
    for line in (
        each for each in panel.lines if each.get_transform() is panel.get_xaxis_transform()
    ):
        rows.setdefault(line.get_ydata()[0], []).append(list(line.get_xdata()))
    assert list(rows.values()) == [[[4, 8], [5]], [[6, edge], [30], [edge]]]
    assert "5% not reached" in legend(figure) and not panel.collections


def test_a_searchs_first_tries_do_not_flatten_its_curves():
    (panel,) = search_figure({"Tuner alone": [9] * 3, "OpenTuner": [None] * 3}).axes
    assert 1.5 < panel.get_ylim()[1] < 2 and texts(panel) == ["off scale:\nfrom 10⁴×"]
    assert min(panel.get_yticks()) == 1


def test_the_ladder_prints_its_errors_and_names_an_application_off_scale():
    rows = [(0, "median", "", 7.588), (0, "90th percentile", "", 29.191)]
    rows += [(0, "one application", "a", 5), (0, "one application", "b", 3e9)]
    table = pd.DataFrame(rows, columns=["rung", "statistic", "application", "error"])
    (panel,) = drawn("ladder", table).axes
    assert panel.get_xlim()[1] < 100 and len(arrows(panel)) == 1
    assert texts(panel) == ["7.588", "29.191", "3×10⁹", *["not available"] * 4]


def test_a_wild_prediction_stands_at_the_edge_and_wrong_decisions_are_shaded():
    table = pd.DataFrame({"measured": [0.5, 2, 4, 8], "predicted": [2, 2, 5, 3e7]})
    figure = drawn("offload_predicted", table.assign(cpu="c", transfers="with", method="model"))
    (panel,) = figure.axes
    top = panel.get_ylim()[1]
    assert top < 20 and arrows(panel) == [("^", 8, top)] and texts(panel) == ["△ to 3×10⁷"]
    shaded = [each.get_paths()[0] for each in panel.collections[:2]]
    for measured, predicted in product((0.6, 2), repeat=2):
        is_shaded = any(each.contains_point((measured, predicted)) for each in shaded)
        assert is_shaded == (measured != predicted)
    assert {"wrong decision", "predicted = measured", "off scale"} <= set(legend(figure))


def test_one_disturbed_round_does_not_flatten_the_measured_speed_ups():
    table = pd.DataFrame(
        {"side": [10, 100], "speedup": [0.5, 4], "low": [2e-5, 3], "high": [0.6, 5]}
    )
    table = table.assign(cpu="c", region="gemm", precision="double", transfers="with transfers")
    (panel,) = drawn("offload", table).axes
    bottom = panel.get_ylim()[0]
    assert bottom > 0.1 and arrows(panel) == [("v", 10, bottom)]
    assert texts(panel) == ["▽ to 2×10⁻⁵"]


def test_a_placement_curve_that_leaves_its_panel_has_its_worst_value_named():
    ratios = {"model": [1.0] * 99 + [40], "random": np.linspace(1, 2, 100)}
    one = pd.DataFrame(ratios).assign(region="one", size="small")
    # Only this kernel has been timed with every array in global memory.
    other = one.assign(region="other", model=1.0, **{"all global": 1.5})
    first, second = drawn("placement_regret", pd.concat([one, other])).axes
    assert first.get_xlim()[1] < 3 and set(texts(first)) == {"worst, off scale:", "model 40×"}
    assert not texts(second) and len(second.lines) == len(first.lines) + 1


@pytest.mark.parametrize(("regions", "has_colour_bar"), [(3, False), (45, True)])
def test_a_confusion_matrix_has_legible_numbers_or_else_a_colour_bar(regions, has_colour_bar):
    pairs = pd.DataFrame(product(range(regions), repeat=2), columns=["region", "predicted"])
    share = 1.0 * (pairs["region"] == pairs["predicted"])
    table = pairs.astype(str).assign(signatures=share.astype(int), share=share, protocol="strict")
    panel, *bar = drawn("confusion", table).axes
    assert bool(bar) == has_colour_bar
    assert [each.get_size() for each in panel.texts] == approx([7] * regions * (not has_colour_bar))
