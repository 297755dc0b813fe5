"""Options on the tools' formats: applied, or refused. All numbers are made up."""

import json

import pytest

from hwsweep.errors import HwsweepError
from testbed.imports import imported

FILES = {
    "perf": "2000000000,ns,duration_time,2000000000,100.00,,\n"
    "500,,cycles,1000,100.00,,\n64,,page-faults,1000,100.00,,\n",
    "tuner": json.dumps(
        {
            "tune_params_keys": ["tile", "code"],
            "cache": {
                "8,a": {"tile": 8, "code": "a", "times": [1]},
                "16,b": {"tile": 16, "code": "b", "times": [2]},
            },
        }
    ),
    "ktt": "Kernel name,Computation duration (us),Global size,Local size,CORES,Power\n"
    "k,5,64,8,4,90\n",
    "hyperfine": json.dumps(
        {
            "results": [
                {"command": "sort 8", "mean": 1, "system": 0, "times": [1]}
                | {"parameters": {"n": "8"}, "memory_usage_byte": [64]}
            ]
        }
    ),
    "table": "what,took (s),PAPI_TOT_CYC\nk,3,9\n",
}


@pytest.fixture
def read(tmp_path):
    def read(names, **options):
        for name in names.split():
            (tmp_path / name).write_text(FILES[name])
        return imported(*(tmp_path / name for name in names.split()), **options)

    return read


@pytest.mark.parametrize(
    ("name", "columns", "expected", "gone"),
    [
        ("perf", {"ignore": "cycles"}, {"group": ["page-faults"]}, "counter.cycles"),
        ("perf", {"metric": "Cycles"}, {"metric.cycles": [500]}, "counter.cycles"),
        ("perf", {"size": "page-faults"}, {"size": ["64"]}, "counter.page-faults"),
        ("perf", {"threads": "page-faults"}, {"param.threads": [64]}, "counter.page-faults"),
        ("perf", {"ignore": ["cycles", "page-faults"]}, {"counter_source": ["none"]}, ""),
        ("tuner", {"region": "code"}, {"region": ["a", "b"]}, "param.code"),
        ("tuner", {"size": ["tile", "code"]}, {"size": ["8xa", "16xb"]}, "param.tile"),
        ("tuner", {"ignore": "code"}, {"param.tile": [8, 16]}, "param.code"),
        ("ktt", {"threads": "CORES"}, {"param.threads": [4]}, "param.CORES"),
        ("ktt", {"metric": "Power"}, {"metric.Power": [90]}, ""),
        ("hyperfine", {"counter": "memory_usage_byte"}, {"counter.memory_usage_byte": [64]}, ""),
        ("hyperfine", {"ignore": "memory_usage_byte"}, {}, "metric.memory_usage_byte"),
        ("hyperfine", {"size": "n", "region": "command"}, {"size": ["8"]}, "param.n"),
    ],
)
def test_a_tool_s_column_takes_another_role(read, name, columns, expected, gone):
    rows = read(name, columns=columns)
    assert {name: rows[name].tolist() for name in expected} == expected
    assert gone not in rows


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("perf", {"columns": {"param": "threads"}}, r"--param threads=VALUE, .*\{threads\}"),
        ("perf", {"columns": {"region": "kernel"}}, r"--region NAME, .*\{region\}"),
        ("perf", {"columns": {"ignore": "cycels"}}, "Did you mean 'cycles'"),
        ("perf", {"columns": {"region": "cycles"}}, "counter.cycles cannot become a region"),
        ("perf", {"columns": {"time": ["a", "b"]}}, "time=a does not apply"),
        ("perf", {"columns": {"calls": "cycles"}}, "calls=cycles does not apply"),
        ("tuner", {"columns": {"metric": "GFLOP/s"}}, "there is no 'GFLOP/s'"),
        ("ktt", {"columns": {"unit": "CORES"}}, "unit=CORES does not apply"),
        ("perf table", {"columns": {"time": "took", "region": "what", "size": "nx"}}, "no 'nx'"),
        ("perf", {"time_unit": "ms"}, "--time-unit ms does not apply"),
        ("tuner", {"time_unit": "s"}, "--time-unit s does not apply"),
        ("perf", {"counter_source": "papi"}, "counters are perf's"),
        ("tuner", {"decimal": "comma"}, "--decimal comma does not apply"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(read, name, options, cause):
    with pytest.raises(HwsweepError, match=cause):
        read(name, **options)


def test_an_option_may_agree_with_the_files_or_apply_to_some(read):
    assert read("perf", time_unit="s", counter_source="perf", decimal="point")["time_s"][0] == 2
    columns = {"time": "took", "region": "what", "ignore": "cycles"}
    rows = read("perf table", columns=columns, counter_source="rocprof")
    assert rows[["region", "time_s", "counter_source"]].to_numpy().tolist() == [
        ["perf", 2, "perf"],
        ["k", 3, "rocprof"],
    ]
    assert "counter.cycles" not in rows
