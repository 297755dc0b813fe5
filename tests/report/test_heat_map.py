"""The heat map of time over threads × size, on SYNTHETIC sweeps."""

import pandas as pd
import pytest
from pytest import approx

from hwsweep.report.figures import heat_map
from testbed.paper_study import write_paper_study
from testbed.reports import numbers, report_of

pytestmark = pytest.mark.slow
CELL = ["region", "size", "threads"]


def imported(study, rows, **keys):
    pd.DataFrame(rows).to_csv(study.root / "rows.csv", index=False)
    study.set(platforms={}, imports=[{"files": "rows.csv", "platform": "p"}], **keys)
    study.build_imports()
    report_of(study, "heat_map")


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_it_has_the_times_of_the_time_figure_and_the_caches(study):
    keys = {"regions": ["stream/triad"], "sizes": ["L1x0.5", "L1x1", "L1x2"], "threads": [1, 2, 8]}
    report_of(write_paper_study(study, {"e5-4620": keys}), "heat_map", "time")
    cells, curves = (numbers(study, f"{kind}-synthetic-e5-4620") for kind in ("heat_map", "time"))
    assert len(cells) == 9
    assert cells.set_index(CELL)["time_s"].to_dict() == curves.set_index(CELL)["time_s"].to_dict()
    figure = heat_map.draw(cells, None)
    assert legend_of(figure) == ["fastest", "end of one core's L1"]
    rules = [line for line in figure.axes[0].lines if line.get_linestyle() == ":"]
    assert [line.get_ydata()[0] for line in rules] == [1.5]


def test_other_parameters_are_at_their_fastest_and_a_failed_cell_is_explained(study):
    times = {(10, 1): (4, 6), (10, 2): (9, 8), (200, 1): (None, None), (200, 2): (50, None)}
    rows = [
        {"region": "app", "size": size, "param.threads": threads, "param.tile": tile}
        | {"time_s": time_s, "status": "ok" if time_s else "run_failed"}
        for (size, threads), both in times.items()
        for tile, time_s in zip((8, 16), both, strict=True)
    ]
    imported(study, rows)
    cells = numbers(study, "heat_map-p")
    assert cells[["size", "threads", "time_s", "over_fastest"]].to_numpy().tolist() == [
        [10, 1, 4, 1],
        [10, 2, 8, 2],
        [200, 2, 50, 1],
    ]
    figure = heat_map.draw(cells.astype({"size": str}), None)
    assert legend_of(figure) == ["fastest", "no time"]
    assert figure.axes[0].lines[0].get_xdata() == approx([0 - 0.4, 1 - 0.4])


def test_of_many_regions_the_longest_are_shown(study):
    rows = [
        {"region": f"r{n}", "size": size, "param.threads": threads, "time_s": n * size / threads}
        for n in range(1, 42)
        for size in (1, 2)
        for threads in (1, 2, 4)
    ]
    imported(study, rows, figures={"heat_map": {"threads": [1, 2]}})
    cells = numbers(study, "heat_map-p")
    assert set(cells["region"]) == {f"r{n}" for n in range(32, 42)}
    assert set(cells["over_fastest"]) == {1, 2}
    assert "with 31 more left out" in cells["notice"].iloc[0]


def test_one_size_is_too_few(study):
    imported(study, [{"region": "a", "param.threads": n, "time_s": 1 / n} for n in (1, 2)])
    assert "two or more sizes" in (study.results / "figures/index.json").read_text()
    assert not (study.results / "figures/heat_map-p.csv").exists()
