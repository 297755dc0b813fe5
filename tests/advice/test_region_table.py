"""The table that `advise` and `tune` print, and the names in it."""

import re

import pytest

from hwsweep.advice.document import Applied, Evidence, Region, Setting
from hwsweep.cli.region_table import WIDTH, change_text, region_table
from hwsweep.measure.preload.names import short_name


def loop_of(owner):
    lambda_ = f"lib::{owner}(std::vector<int, std::allocator<int> > const&)::{{lambda(long)#1}}"
    return f"void lib::common::ParallelFor<unsigned long, {lambda_}>(unsigned long, {lambda_}&&)"


def cells(line):
    return re.split(r" {2,}", line.strip())


def test_the_table_has_the_regions_that_matter_and_sums_up_the_rest():
    one = Applied(threads=1, affinity="close")
    differed = Evidence(applied=one, same_results=False, reason="with them, its output differs")
    regions = [
        Region(name="tiny", share=0.001, threads=2, applied=one, speedup=3),
        Region(name="small", share=0.008, threads=2, applied=one, speedup=2),
        Region(name="large", share=0.6, threads=2, schedule="dynamic,1"),
        Region(name="slots", share=0.2, threads=2, applied=one, speedup=4, evidence=differed),
        Region(name="inner", nested_calls=9),
    ]
    table = region_table(regions, "measured")
    assert list(map(cells, table)) == [
        ["region", "time", "now", "advised", "measured gain"],
        ["3", "large", "60.0%", "2 threads, dynamic,1", "as it is", "–"],
        ["4", "slots", "20.0%", "2 threads", "left alone", "–"],
        ["2", "small", "0.8%", "2 threads", "1 thread", "2.00×"],
        ["and 2 more regions with 0.1% of the time; new settings for 1 of them"],
    ]
    assert len(set(map(len, table[:-1]))) == 1


def test_regions_without_times_get_no_empty_columns_and_at_most_ten_rows():
    regions = [
        Region(name=f"r{n}", advice=Setting(threads=4, schedule="guided")) for n in range(40)
    ]
    table = region_table(regions, "predicted")
    assert cells(table[0]) == ["region", "advised", "predicted gain"]
    assert cells(table[10]) == ["10", "r9", "4 threads, guided", "–"]
    assert table[11].strip().startswith("and 30 more regions;")


@pytest.mark.parametrize(
    ("known", "schedule", "chunk", "text"),
    [
        ({"schedule": "dynamic,1", "has": ["runtime"]}, "dynamic", 0, "as it is"),
        ({"schedule": "dynamic,1", "has": ["runtime"]}, "dynamic", 16, "dynamic,16"),
        ({"schedule": "static", "has": ["runtime"]}, "static", 1, "static,1"),
        ({"has": []}, "static", 0, "as it is"),
        ({"has": [], "needs_edit": ["schedule(guided) on its loop"]}, "guided", 0, "guided"),
    ],
)
def test_only_a_schedule_that_differs_is_shown(known, schedule, chunk, text):
    advice = Setting(threads=2, schedule=schedule, chunk=chunk)
    assert change_text(Region(name="r", threads=2, advice=advice, **known)) == text


def test_lambdas_in_one_template_are_told_apart_within_the_width():
    owners = ["Tree::BuildHistogramOfEveryRow", "Tree::Split", "Tree::Split", "Long" * 40]
    applied = Applied(threads=128, affinity="spread", schedule="dynamic", chunk=1024)
    place = {"module": "lib.so", "file": "/src/threading_utilities.h", "line": 191}
    now = {"share": 0.2, "threads": 256, "applied": applied}
    regions = [Region(name=loop_of(o), offset=n, **place, **now) for n, o in enumerate(owners)]
    table = region_table(regions, "measured")
    titles = [cells(line)[1] for line in table[1:]]
    assert max(map(len, table)) <= WIDTH and len(set(titles)) == 4
    assert "EveryRow" in titles[0] and titles[2].endswith("Split +0x2")


@pytest.mark.parametrize(
    ("function", "short"),
    [
        (loop_of("Tree<float>::Split"), "ParallelFor<…> in Tree::Split"),
        ("void run<each<f(int)::{lambda()#1}>(int)::{lambda()#2}>(int)", "run<…> in f"),
        ("_ZN1a3runIZNS_4eachIZNS_1bL6im2colIdEEvPKT_EUlllE_EEvlEUlllE_EEvl", "run<…> in im2col"),
        ("_ZN1a4stepIdEEvPT_", "step<…>"),
        ("__pyx_fuse_0__pyx_pf_3pkg_6_means_20iterate_dense", "_means::iterate_dense"),
        ("__pyx_f_3pkg_5Split_4find_node(__pyx_obj_3pkg_Split*, long)", "Split::find_node"),
    ],
)
def test_library_names_are_shortened(function, short):
    assert short_name(function) == short
