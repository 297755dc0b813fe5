"""Figures, tables and models where there are too many regions, on SYNTHETIC sweeps."""

from itertools import product
from types import SimpleNamespace as Made

import numpy as np
import pandas as pd
import pytest

from hwsweep.analyses.identify.figures import confusion
from hwsweep.dataset.region_times import regions_by_time
from hwsweep.report.selection import SHOWN, NothingToShow, longest_regions
from hwsweep.study.figures import Choice
from testbed.datasets import described_dataset
from testbed.reports import numbers, report_of


def test_a_region_matters_by_the_time_of_all_its_calls():
    rows = pd.DataFrame(
        [
            ("slow call", "s", "ok", 5, 1),
            ("often", "s", "ok", 1, 7),
            ("old rows", "s", "ok", 1, None),
            ("two sizes", "s", "ok", 4, 1),
            ("two sizes", "l", "ok", 4, 1),
            ("once disturbed", "s", "ok", 2, 1),
            ("once disturbed", "s", "ok", 900, 1),
            ("wrong", "s", "wrong_result", 900, 1),
        ],
        columns=["region", "size", "status", "time_s", "calls"],
    )
    ranked = regions_by_time(rows, {("old rows", "s"): 6, ("often", "s"): 1000})
    assert ranked == ["two sizes", "often", "old rows", "slow call", "once disturbed", "wrong"]
    assert regions_by_time(rows.drop(columns="calls"), {})[:2] == ["two sizes", "slow call"]
    assert regions_by_time(pd.DataFrame(columns=["region", "size"]), {}) == []


@pytest.mark.parametrize(
    ("limit", "shown", "chosen", "kept"),
    [(8, 2, None, "abcd"), (7, 5, None, "db"), (7, 1, None, "d"), (2, 2, "*", "abcd")],
)
def test_only_a_figure_that_is_too_full_leaves_regions_out(limit, shown, chosen, kept):
    rows = pd.DataFrame(product("abcd", "sl"), columns=["region", "size"])
    dataset, choice = described_dataset(regions_by_time=list("dba")), Choice(regions=chosen)
    found, note = longest_regions(rows, dataset, choice, limit=limit, shown=shown, each=["size"])
    assert "".join(found["region"].unique()) == kept and len(found) == 2 * len(kept)
    assert f"with {4 - len(kept)} more left out" in note[SHOWN] if len(kept) < 4 else not note
    with pytest.raises(NothingToShow, match="`sizes`"):
        longest_regions(rows, dataset, Choice(), limit=1, shown=1, each=["size"])


def test_the_confusion_of_the_longest_regions_still_adds_up():
    regions = [f"r{number:02}" for number in range(60)]
    # Each is taken for the one before it a quarter of the time.
    counts = 3 * np.eye(60, dtype=int) + np.roll(np.eye(60, dtype=int), -1, axis=1)
    found = Made(regions=regions, protocols=Made(strict=Made(outcome=Made(confusion=counts))))
    dataset = described_dataset(regions_by_time=regions[::-1])
    table = confusion(Made(available=lambda *_: found, dataset=dataset), Choice(), "strict")
    assert list(table["region"]) == list(np.repeat(regions[40:], 21))
    assert list(table["predicted"]) == [*regions[40:], "(any other)"] * 20
    assert list(table["share"][table["predicted"] == "(any other)"]) == [0.25] + [0] * 19


@pytest.mark.slow
def test_the_page_shows_the_longest_regions_and_counts_the_others(study, monkeypatch):
    monkeypatch.setattr("hwsweep.report.recommendations._MOST_ON_PAGE", 30)
    rows = [(f"r{n:02}", threads, (n + 1) / threads) for n in range(70) for threads in (1, 2)]
    table = pd.DataFrame(rows, columns=["region", "threads", "time_s"])
    table.to_csv(study.root / "node.csv", index=False)
    study.set(platforms={}, imports={"files": "node.csv", "platform": "node"}).build_imports()
    study.set(figures={"mine": {"kind": "best_threads", "regions": "r0[01]"}})
    page = report_of(study, "best_threads")
    shown = numbers(study, "best_threads-node")
    assert list(shown["region"]) == [f"r{n}" for n in range(69, 39, -1)]
    assert set(shown["notice"]) == {"the 30 regions that take the most time, with 40 more left out"}
    assert list(numbers(study, "mine-node")["region"]) == ["r00", "r01"]
    assert "leaves out 40 rows. dataset/node/labels.csv has them all" in page.text
    assert "r40" in page.text and "r39" not in page.text
