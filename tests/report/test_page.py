"""The report's answers, its table of best settings and its terms, on SYNTHETIC imports."""

import re
from itertools import product

import pandas as pd
import pytest

from hwsweep.publish.answers import PlacedFinding, answers
from hwsweep.report.findings import MAIN_QUESTIONS, ONE_ROUND, WHAT_GAIN, WHICH_SETTINGS, Finding
from hwsweep.report.terms import TERMS, with_term_links
from testbed.capabilities import needs
from testbed.reports import in_browser, own_table, report_of
from testbed.studies import CHECKOUT, StudyFolder

HOSTILE = "</td><script>x()</script>"
# Each region's time on one thread, and the thread count up to which it scales.
REGIONS = {"even": (2.0, 16), "uneven": (8e-4, 16), "serial": (0.03, 2), HOSTILE: (500.0, 4)}


def rows():
    grid = product("ab", REGIONS, (1, 2, 4, 16), ("static", "dynamic"), range(3))
    for platform, region, threads, schedule, repetition in grid:
        serial, scales_to = REGIONS[region]
        time = serial * max(1 / threads, threads / scales_to**2)
        time *= 1 if (schedule == "dynamic") == (region == "uneven") else 2
        yield platform, region, threads, schedule, repetition, time


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("page"))
    columns = ["platform", "region", "threads", "schedule", "repetition", "time_s"]
    pd.DataFrame(rows(), columns=columns).to_csv(study.root / "rows.csv", index=False)
    study.set(platforms={}, imports="rows.csv", objective="time").build_imports()
    study.page = report_of(study, "time_by_threads", "speedup_by_threads", "best_threads")
    return study


@pytest.mark.slow
def test_the_page_opens_with_the_four_answers(reported):
    text = reported.page.text
    places = [text.index(each) for each in (*MAIN_QUESTIONS, "Each row gives the")]
    assert places == sorted(places)
    assert "It runs from 2 to 16, and is 16 in 2 of 4 sweeps." in text
    assert "start with static. It is the best or ties with the best in 3 of the 4 sweeps" in text
    assert "It loses at least once in uneven." in text
    # Over 16 threads under the static schedule, the regions gain 1, 2, 8 and 4 times.
    assert "run 2.83× as fast as an untuned run on 16 threads, on average over 4 sweeps" in text
    assert "The greatest gain is 8.00×, for serial." in text


@pytest.mark.slow
def test_a_caveat_of_both_platforms_stands_once(reported):
    for caveat in (ONE_ROUND, "hwsweep cannot check how imported", "timed in two separate rounds"):
        assert reported.page.text.count(caveat) == 1


@pytest.mark.slow
@needs("chromium")
def test_the_table_sorts_by_value_and_filters_in_a_browser(reported, tmp_path):
    actions = [("Time", None), ("Time", None), (None, "DYNAMIC uneven"), (None, "nothing such")]
    shown = in_browser(reported.results / "report.html", tmp_path, actions)
    rising, falling, filtered, empty = shown["tables"]
    assert [row[4] for row in rising[::2]] == ["50 µs", "15 ms", "125 ms", "2.08 min"]
    assert [row[1] for row in falling[::2]] == [HOSTILE, "even", "serial", "uneven"]
    assert [row[:4] for row in filtered] == [[each, "uneven", "16", "dynamic"] for each in "ab"]
    assert empty == []
    assert len(shown["filled"]) == 6 and min(shown["filled"]) > 0.9


def test_a_note_of_some_platforms_names_them():
    def placed(platform, *doubts):
        return PlacedFinding(Finding(WHAT_GAIN, f"Of {platform}.", "", [*doubts]), (platform,), "")

    main, further = answers(
        [placed("a", "All.", "Two."), placed("b", "All.", "Own."), placed("c", "Two.", "All.")]
    )
    (gain,) = [each for each in main if each.question == WHAT_GAIN]
    assert [(each.text, each.platforms) for each in gain.shared] == [
        *(("All.", ""), ("Two.", "a and c"))
    ]
    assert [each.finding.doubts for each in gain.findings] == [[], ["Own."], []]
    assert main[0].question == WHICH_SETTINGS and further == []
    assert "nothing to choose" in main[0].findings[0].finding.sentence


def test_a_term_links_once_under_a_heading_and_never_in_a_name():
    linked = with_term_links(
        "<p>solver/sweep, fold=2, <code>regret</code>: a shard, a shard.</p><td>Pi</td>"
        "<h3>Regret</h3><p>One <b>shard</b>.</p>"
    )
    assert re.findall(r'href="#(.*?)".*?>(.*?)</a>', linked) == [("term-shard", "shard")] * 2


@pytest.mark.parametrize("term", TERMS, ids=lambda each: each.title)
def test_the_glossary_has_the_reports_definition(term):
    glossary = " ".join((CHECKOUT / "docs/reference/glossary.md").read_text().split())
    assert f"## {term.title} {term.definition}" in glossary


def test_one_noisy_region_among_many_steady_ones_is_named(study):
    regions = [f"r{n // 2}" for n in range(24)]
    times = {"param__threads": [1, 2] * 12, "time_s": 1.0, "drift": [0.2] * 2 + [0.001] * 22}
    text = own_table(study, {"region": regions, **times})
    assert "Only within the limits below" in text and "The times of r0 are noisy" in text
