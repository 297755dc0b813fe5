"""Caliper's profiles, on SYNTHETIC files."""

import pandas as pd
import pytest

from hwsweep.dataset.counters import is_rate
from hwsweep.errors import HwsweepError
from hwsweep.formats.reading import import_files
from hwsweep.study.imports import ReadOptions
from testbed.caliper_files import cali_text

NS, SLOWEST = "inclusive#sum#time.duration.ns", "max#inclusive#sum#time.duration"
SUITE = {"perfsuite_version": "1", "variant": "Base_Seq", "cluster": "q", "omp_max_threads": 72}
KERNEL = {
    **{NS: 5e9, "any#Reps": 50, "any#ProblemSize": "1000.000000", "any#Bytes/Rep": 24_000},
    **{"any#Flops/Rep": 0, "any#topdown.retiring": 0.25, "sum#papi.PAPI_TOT_INS": 4000},
}


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{at}.cali" for at in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        import_files(paths, ReadOptions(**options), tmp_path / "out.parquet")
        return pd.read_parquet(tmp_path / "out.parquet")

    return read


def suite(kernel=KERNEL, **run):
    paths = ["RAJAPerf", "RAJAPerf/Stream", "RAJAPerf/Stream/Stream_COPY"]
    return cali_text([(path, kernel) for path in paths], SUITE | run)


def test_a_kernel_of_rajaperf_is_one_repetition(read):
    (row,) = read(suite()).to_dict("records")
    expected = {
        **{"platform": "q", "region": "Stream_COPY", "size": "1000", "param.threads": 1},
        **{"time_s": pytest.approx(0.1), "metric.bytes": 24_000, "metric.operations": 0},
        **{"counter.topdown.retiring": 0.25, "counter.PAPI_TOT_INS": 80},
    }
    assert {name: row[name] for name in expected} == expected
    passes = suite(cmdline="[raja-perf.exe,--npasses,4,--size,1000]")
    assert read(passes)["time_s"].item() == pytest.approx(0.025)


def test_other_builds_and_tunings_are_no_repetitions(read):
    rows = read(suite(), suite(compiler="clang"), suite(tuning="b"), suite(launchdate=1))
    assert list(rows["repetition"]) == [0, 0, 0, 1]


def test_top_down_shares_are_not_divided_by_anything():
    assert is_rate("topdown.retiring") and is_rate("topdown.l1_bound")
    assert not any(map(is_rate, ["topdown.slots", "topdown.bad_spec_slots", "topdown-retiring"]))


def test_a_program_gives_its_innermost_regions_and_the_slowest_ranks_time(read):
    times = {"sum#inclusive#sum#time.duration": 9, SLOWEST: 3, "max#cells": 7}
    text = cali_text([("main", times), ("main/a,b", times)], {"n": "64"}, {SLOWEST: "msec"})
    (row,) = read(text, columns={"size": "n", "metric": "cells"}).to_dict("records")
    assert (row["region"], row["size"], row["metric.cells"]) == ("main/a,b", "64", 7)
    assert row["time_s"] == pytest.approx(0.003)


def test_records_of_one_region_are_ranks_or_need_a_parameter(read):
    def split(by):
        return cali_text([("main", {NS: 1e9, by: at}) for at in range(2)], {})

    ranks = read(split("mpi.rank"))
    assert list(ranks["repetition"]) == list(ranks["rank"]) == [0, 1]
    with pytest.raises(HwsweepError, match="--column param=step"):
        read(split("step"))
    assert list(read(split("step"), columns={"param": "step"})["param.step"]) == [0, 1]


def one(**values):
    return cali_text([("main", values)], {})


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (one(**{"sum#time.duration": 1}), {}, "states no unit"),
        (
            one(**{"scale#time.duration.ns": 1}),
            {"columns": {"time": "time.duration.ns"}},
            "no unit",
        ),
        (one(**{NS: 1}), {"time_unit": "s"}, "another unit"),
        (one(**{"max#time.duration.ns": 1}), {}, "--column time=NAME"),
        (one(**{"sum#sum#time.duration.ns": 4, "avg#sum#time.duration.ns": 1}), {}, "not clear"),
        (one(**{NS: "fast"}), {}, "is 'fast', which is no number"),
        (one(**{NS: 1, "event.end#region": "main"}), {}, "a trace of events"),
        (one(**{NS: 1}), {"columns": {"param": "clustr"}}, "no attribute 'clustr'"),
        (one(**{NS: 1}), {"columns": {"group": "x"}}, "does not apply"),
        (suite({NS: 1}), {}, "lacks its Reps"),
        (suite().rpartition("__rec=globals")[0], {}, "cut off"),
        ("__rec=ctx,ref=99\n", {}, "line 1: this is no record"),
        ("\n__rec=node,id=12,attr=8,data=a,parent=12\n", {}, "line 2: this is no record"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_would_be_a_guess_is_refused(read, text, options, cause):
    with pytest.raises(HwsweepError, match=cause):
        read(text, **options)
