"""Each figure explains the marks that it has, and no others. All numbers are SYNTHETIC."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

from hwsweep.publish.figure_kinds import KINDS
from hwsweep.report.figures import style


def drawn(kind, table, width=None):
    with style.paper_style(kind):
        figure = KINDS[kind].spec.draw(table, width)
        style.explain(figure, notes=["Platform: p."])
        FigureCanvasAgg(figure).draw()
    return figure


def keys(figure):
    return [text.get_text() for legend in figure.legends for text in legend.get_texts()]


def notes(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


def curves(sizes=("L1x0.5", "L2x1"), **columns):
    rows = [
        {"size": size, "size_rank": rank, "working_set_bytes": 2 ** (14 + 4 * rank), "threads": n}
        for (rank, size), n in product(enumerate(sizes), (1, 2))
    ]
    table = pd.DataFrame(rows).assign(
        region="r", time_s=lambda t: (1 + t["size_rank"]) / t["threads"]
    )
    plain = {"low": table["time_s"], "high": table["time_s"], "range_of": "one execution"}
    return table.assign(**plain | {"is_label": False, "disturbed": False} | columns)


def settings(parameter, *cells):
    table = pd.DataFrame(cells, columns=[parameter, "tied_with", "doubts"])
    return table.assign(region="r", size=[f"s{n}" for n in table.index], size_rank=table.index)


def fills(figure):
    """Of the map's whole cells, without the strips of ties."""
    (boxes,) = figure.axes[0].collections
    heights = [np.ptp(path.vertices[:, 1]) for path in boxes.get_paths()]
    return [
        to_hex(c) for c, high in zip(boxes.get_facecolors(), heights, strict=True) if high > 0.5
    ]


def test_curves_explain_only_the_marks_that_they_have():
    assert keys(drawn("time", curves())) == ["1", "2"]
    marked = curves(is_label=True, disturbed=True, high=3.0, range_of="rounds", l2_bytes=2**18)
    figure = drawn("time", marked)
    assert keys(figure)[2:] == [
        *("best thread count", "fastest to slowest round"),
        *("capacity of a cache", "disturbed measurement"),
    ]
    (panel,) = figure.axes
    (cache,) = panel.texts
    assert cache.get_text() == "L2" and cache.get_window_extent().y0 >= panel.bbox.y1
    parts = [cache, panel.title, panel.xaxis.label, *figure.legends, *figure.texts]
    boxes = [each.get_window_extent() for each in parts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_without_sizes_there_is_no_legend_of_them():
    assert not drawn("time_by_threads", curves(sizes=[""])).legends


def test_only_a_clear_winner_has_its_colour():
    cells = [("static", "", ""), ("static", "guided", ""), ("static", "guided", "one round")]
    figure = drawn("best_schedule", settings("schedule", *cells))
    assert keys(figure) == ["A: guided", "B: static"]
    static = to_hex(figure.legends[0].legend_handles[1].get_facecolor())
    assert [each == static for each in fills(figure)] == [True, False, False]
    assert [each.get_text() for each in figure.axes[0].texts] == ["B", "A B", "B?"]
    assert "a tie" in notes(figure) and "?: uncertain, because one round" in notes(figure)
    plain = notes(drawn("best_schedule", settings("schedule", cells[0])))
    assert "tie" not in plain and "?" not in plain


def test_tied_thread_counts_are_a_range_in_the_order_of_numbers():
    figure = drawn("best_threads", settings("threads", (9, "10; 8", ""), (16, "", "capped")))
    assert [each.get_text() for each in figure.axes[0].texts] == ["8–10", "16?"]
    assert "time limit" in notes(figure)


@pytest.mark.parametrize("count", [11, 15])
def test_no_two_schedules_share_a_colour(count):
    table = settings("schedule", *[(f"dynamic,{2**n}", "", "") for n in range(count)])
    assert len(set(fills(drawn("best_schedule", table)))) == count


def test_series_do_not_look_alike():
    looks = [style.series_look(n) for n in range(40)]
    assert len({each["color"] for each in looks[:12]}) == 12
    assert len({(each["color"], each["marker"]) for each in looks}) == 40


def test_a_long_title_wraps_and_loses_nothing():
    names = ["polybench/jacobi-2d, double", "Amrex::MLCellLinOp::applyBC", "x" * 30]
    titles = style.wrapped_titles(names, 1)
    assert titles[:2] == ["polybench/\njacobi-2d, double", "Amrex::\nMLCellLinOp::\napplyBC"]
    assert titles[2].replace("\n", "") == names[2] and max(map(style.text_inches, titles)) <= 1


def test_an_untested_ratio_does_not_pass_for_an_insignificant_one():
    row = {"platform_a": "a", "platform_b": "b", "region": "r", "size": "", "ratio": 3.0}
    table = pd.DataFrame([row]).assign(verdict="same", drawn=True, same_source=True)
    untested = drawn("platform_ratios", table.assign(low=np.nan, high=np.nan, same_problem=True))
    assert keys(untested) == ["b", "hollow: not tested (one round)"] and "*" not in notes(untested)
    tested = drawn("platform_ratios", table.assign(low=0.9, high=9, same_problem=False))
    assert keys(tested) == ["b", "95% interval", "hollow: no significant difference"]
    assert "* This size is not the same problem" in notes(tested)
