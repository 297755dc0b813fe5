"""Google Benchmark's JSON, CSV and console. All numbers are made up."""

import json
from functools import partial

import pytest

from hwsweep.errors import HwsweepError
from testbed.imports import imported_text

CONTEXT = "Running ./bench\nRun on (4 X 2400 MHz CPU s)\nLoad Average: 0.10, 0.20, 0.30\n"
COLUMNS = (
    "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,"
    "error_occurred,error_message\n"
)
HEADER = "-----\nBenchmark           Time             CPU   Iterations{}\n-----\n"


read = partial(imported_text, name="runs")


def entry(name, time=2.0, **more):
    times = {"iterations": 50, "real_time": time, "cpu_time": 1.0, "time_unit": "us"}
    return {"name": name, **times, **more}


def report(*entries):
    context = {"host_name": "alpha", "mhz_per_cpu": 2400}
    return json.dumps({"context": context, "benchmarks": entries}, indent=2) + "\n"


def test_json():
    rows = read(
        report(
            entry("fill/64", run_type="iteration", threads=1, flops=5.0, CYCLES=900.0, cycles=7.0),
            entry("fill/64_top", run_type="aggregate", aggregate_name="top"),
            entry("fill/128", 0.0, error_occurred=True, error_message="no memory"),
            entry("fill/256", 0.0, skipped=True, skip_message="too large"),
            {"name": "fill_BigO", "real_coefficient": 0.5, "time_unit": "us"},
        )
    )
    assert list(rows["size"]) == ["64", "128", "256"]
    assert list(rows["error"].dropna()) == ["no memory", "skipped: too large"]
    assert list(rows["status"]) == ["ok", "run_failed", "run_failed"]
    first = rows.iloc[0]
    assert (first["platform"], first["region"], first["time_s"]) == ("alpha", "fill", 2e-6)
    assert first.filter(regex=r"^(metric|counter|param)\.").to_dict() == {
        "metric.cpu_time": 1e-6,
        "metric.flops": 5.0,
        "metric.cycles": 7.0,
        "counter.CYCLES": 900.0,
    }


@pytest.mark.parametrize(
    ("name", "region", "size", "parameters"),
    [
        ("Grid<int, 4>/fill/8/16", "Grid<int, 4>/fill", "8x16", {}),
        ("f/fast/n:8/block:-2", "f/fast", "8", {"block": -2}),
        (
            "f/8k/min_time:0.500/repeats:3/process_time/real_time/threads:2",
            "f",
            "8k",
            {"threads": 2},
        ),
        ("f<std::ratio<1/2>>/iterations:9/manual_time", "f<std::ratio<1/2>>", "", {}),
        ("BM_mean", "BM_mean", "", {}),
    ],
)
def test_names(name, region, size, parameters):
    (row,) = read(report(entry(name))).rename(columns=lambda c: c.removeprefix("param.")).iloc
    assert (row["region"], row["size"]) == (region, size)
    assert row.filter(["block", "threads", "n", "repeats", "iterations"]).to_dict() == parameters


def test_a_family_of_several_registrations():
    names = ["f/8", "f/8/threads:2", "g/8", "g/8/block:4", "h/iterations:1", "h/iterations:9"]
    rows = read(report(*map(entry, names)))
    assert list(rows["region"]) == ["f", "f", "g", "g/block", "h/iterations:1", "h/iterations:9"]
    assert list(rows["param.threads"].dropna()) == [1, 2]


def test_options_name_counters_and_the_time():
    text = report(entry("f", workers=4.0, misses=3.0, noise=1.0))
    roles = {"threads": "workers", "counter": "misses", "ignore": "noise", "time": "cpu_time"}
    (row,) = read(text, columns=roles).iloc
    assert (row["param.threads"], row["counter.misses"], row["time_s"]) == (4, 3.0, 1e-6)
    assert "metric.noise" not in row


def test_csv_of_two_runs_with_aggregates():
    run = f"""{CONTEXT}{COLUMNS}"f",900,120.500,120,ns,8e+09,,"a, b",,
"f",900,122.5,122,ns,,,,,
"f_mean",2,121.5,121,ns,,,,,
"f_stddev",2,1.4,1.4,ns,,,,,
"f_cv",2,0.01,0.01,,,,,,
"f_max",2,122.5,122,ns,,,,,
"f_big_mean",2,2.5,2,ms,,,,,
"f_big_median",2,2.25,2,ms,,,,,
"f_big_stddev",2,0.1,0.1,ms,,,,,
"f_BigO",,0.3,0.3,N,,,,,
"g/7",,,,,,,,true,"no memory"
"""
    rows = read(run * 2)
    assert list(rows["region"]) == ["f", "f", "f_big", "g"] * 2
    assert list(rows["time_s"].dropna()) == [1.205e-7, 1.225e-7, 0.00225] * 2
    assert list(rows["metric.bytes_per_second"].dropna()) == [8e9] * 2
    assert "the median is one execution" in rows.attrs["notes"]


def test_console():
    rows = read(
        CONTEXT
        + HEADER.format(" UserCounters...")
        + "\x1b[0;32mf<a, 2>/8 \x1b[m\x1b[0;33m  1.25 us 1.20 us \x1b[m  500 L1 miss=2m x=1.2k ok\n"
        + "filled 12 of 12\n"
        + "g/8     3 ms     3 ms    10 bytes_per_second=2G/s x=3Ki/s\n"
        + "g_RMS   1 %      1 %\n"
        + "g/9     ERROR OCCURRED: 'no memory'\n"
        + "g/1     0 ms     0 ms    90\n"
    )
    assert list(rows["region"]) == ["f<a, 2>", "g", "g", "g"]
    assert list(rows["time_s"].dropna()) == [1.25e-6, 0.003]
    assert list(rows["metric.x"].dropna()) == [1200, 3072]
    assert list(rows["metric.L1 miss"].dropna()) == [0.002]
    assert list(rows["metric.bytes_per_second"].dropna()) == [2 * 2**30]


def test_tabular_counters_in_a_log_with_a_margin():
    text = HEADER.format("    L1 miss      flops") + "f/8   10 ns   10 ns   70    4   2.5M/s fast\n"
    (row,) = read("".join(f"12:00:01 {line}\n" for line in text.splitlines())).iloc
    assert (row["region"], row["metric.L1 miss"], row["metric.flops"]) == ("f", 4, 2.5e6)


def test_the_console_of_version_1_0():
    text = "Benchmark   Time(ns)    CPU(ns) Iterations\nf/8k   40   39   900   2MB/s   1k items/s\n"
    (row,) = read(text).iloc
    assert (row["size"], row["time_s"]) == ("8k", 4e-8)
    assert (row["metric.bytes_per_second"], row["metric.items_per_second"]) == (2**21, 1024)


def test_what_old_versions_wrote_that_is_not_json():
    text = report(entry("f", rate=7.5)).replace("7.5", "-nan")
    text = text.replace('"host_name"', '"executable": "C:\\work\\f.exe",\n"host_name"')
    assert list(read(CONTEXT + text)["time_s"]) == [2e-6]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (report(entry("f"), entry("g"))[:-40], "cut off, as when a run is killed"),
        (report(entry("f"))[:-7], "cut off, as when a run is killed"),
        (report(entry("f", time_unit="ticks")), "'ticks' is not a unit"),
        (COLUMNS + '"f",900,12', "line 2: the row is cut off"),
        (HEADER.format("") + "f   10 ns   10 ns   70\ng   10 ns   1", "line 5: the row is cut off"),
    ],
)
def test_damage_is_refused(text, cause):
    with pytest.raises(HwsweepError, match=cause):
        read(text)


def test_the_csvs_own_columns_take_roles():
    text = COLUMNS + '"f/8",900,120,100,ns,,,fast,,\n"g/8",30,2.5,2,ms,,,slow,,\n'
    roles = {"param": ["time_unit", "label"], "counter": "iterations", "metric": "real_time"}
    roles |= {"region": "name", "ignore": ["error_message", "bytes_per_second"]}
    rows = read(text, columns=roles, time_unit="ns")
    names = ["region", "param.time_unit", "param.label", "counter.iterations", "metric.real_time"]
    assert rows[[*names, "time_s"]].to_numpy().tolist() == [
        ["f/8", "ns", "fast", 900, 1.2e-7, 1.2e-7],
        ["g/8", "ms", "slow", 30, 0.0025, 0.0025],
    ]
    assert list(read(text, columns={"region": "label", "ignore": "name"}).region) == [
        "fast",
        "slow",
    ]
