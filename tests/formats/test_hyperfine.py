"""hyperfine's exports and text. All numbers are made up."""

import json
from functools import partial

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.harnesses.command_templates import templates_of
from testbed.imports import imported_text

CSV = """command,mean,stddev,median,user,system,min,max,parameter_n,parameter_threads
"fill 1,64 -t1",2.125,0.1,2.1,2,0.1,2,2.3,64,1
"fill 1,64 -t2",1.125,0.1,1.1,2,0.1,1,1.3,64,2
"""
TERMINAL = """\x1b[1mBenchmark \x1b[0m\x1b[1m1\x1b[0m: pack -9
packed 12 files
  Time (\x1b[1;32mmean\x1b[0m ± \u03c3):      1.250 s ±  0.010 s    [User: 1.2 s, System: 0.0 s]
  Range (min … max):    1.240 s …  1.260 s    10 runs

Benchmark #2: pack -1
  Time (abs ≡):        640.5 µs               [User: 600.0 µs, System: 0.0 µs]

Benchmark 3: pack -0
  Time (mean ± \u03c3):       1.5 ms ±   0.1 ms    [User: 1.0 ms, System: 0.0 ms]
  Warning: Ignoring non-zero exit code.
Benchmark 4: pack -5
"""


read = partial(imported_text, name="runs")


def result(command, times=(1.0,), **more):
    return {"command": command, "mean": 9.0, "user": 8.0, "system": 0.5, "times": times, **more}


def export(*results):
    return json.dumps({"results": results}, indent=2) + "\n"


def test_each_run_of_a_scan_is_an_execution_of_one_region():
    rows = read(
        export(
            result("fill 1", [4.0, 4.5], exit_codes=[0, 0], parameters={"Threads": "1"}),
            result("fill 2", [2.0, 0.1, 0.2], exit_codes=[0, 3, None], parameters={"Threads": "2"}),
        )
    )
    assert set(rows["region"]) == {"fill {Threads}"}
    assert list(rows["param.threads"]) == [1, 1, 2, 2, 2]
    assert list(rows["time_s"].dropna()) == [4.0, 4.5, 2.0]
    assert list(rows["status"]) == ["ok"] * 3 + ["run_failed"] * 2
    assert list(rows["error"].dropna()) == ["exit code 3", "killed by a signal"]
    assert rows.filter(like="counter.").empty


@pytest.mark.parametrize(
    ("templates", "values"),
    [
        (["v1/a -r 1 -t{t} 11"], ["1", "2", "11"]),
        (["a 1 {t}", "a 2 {t}", "a {t} {t}"], ["1", "2"]),
        (["a {t}00"], ["1", "10", "100"]),
        (["cc {t} a.c"], ["", "-O2"]),
        (["a name"], ["1", "2"]),
        (["a14 -t{t}"], ["4"]),
    ],
)
def test_templates_are_recovered(templates, values):
    ran = [(each.replace("{t}", value), {"t": value}) for value in values for each in templates]
    assert templates_of(ran) == templates * len(values)


def test_commands_with_no_template_in_common_stay_apart():
    ran = [(f"a 1 {t}", {"t": t}) for t in "123"] + [("b 4", {"t": "4"}), ("c", {})]
    assert templates_of(ran) == ["a 1 {t}"] * 3 + ["b {t}", "c"]


def test_one_name_for_two_commands_is_two_regions_but_appended_calls_repeat():
    call = export(result("find", [3.0]), result("find", [1.0]))
    rows = read(f"starting\n{call}again\n{call}")
    assert list(rows["region"]) == ["find", "find #2"] * 2
    assert list(rows["repetition"]) == [0, 0, 1, 1]


def test_the_one_parameter_of_old_versions_and_results_without_times():
    text = export(result("make -j2", None, parameter=2), result("make -j4", None, parameter="4"))
    rows = read(text, columns={"threads": "parameter"})
    assert list(rows["param.threads"]) == [2, 4]
    assert list(rows["time_s"]) == [9.0, 9.0]
    assert "each command's mean is one execution" in rows.attrs["notes"]


def test_values_that_are_one_number_stay_text():
    rows = read(export(*(result(f"py{v}", parameters={"v": v}) for v in ("3.1", "3.10"))))
    assert list(rows["param.v"]) == ["3.1", "3.10"]


def test_a_peak_of_memory_is_not_passed_on_to_later_commands():
    peaks = {"a": 500, "b": 500, "c": 700}
    rows = read(export(*(result(name, memory_usage_byte=[peak]) for name, peak in peaks.items())))
    assert list(rows["metric.memory_usage_byte"].fillna(-1)) == [500, -1, 700]


def test_csv():
    rows = read(CSV)
    assert list(rows["region"]) == ["fill 1,{n} -t{threads}"] * 2
    assert list(rows["size"]) == ["64", "64"]
    assert list(rows["param.threads"]) == [1, 2]
    assert list(rows["time_s"]) == [2.125, 1.125]
    rows = read(CSV, columns={"time": "median", "param": "n"})
    assert list(rows["time_s"]) == [2.1, 1.1]
    assert list(rows["param.n"]) == [64, 64]


def test_terminal():
    rows = read(TERMINAL)
    assert list(rows["region"]) == ["pack -9", "pack -1", "pack -0"]
    assert list(rows["time_s"].dropna()) == [1.25, 0.0006405]
    assert list(rows["status"]) == ["ok", "ok", "run_failed"]
    assert "'pack -5' did not finish" in rows.attrs["notes"]


def test_markdown_tables_each_have_their_unit():
    table = (
        "| Command | Mean [U] | Min…Max [U] |\n|:---|---:|---:|\n| `a \\| b` | 2.5 ± 0.1 | 2…3 |\n"
    )
    rows = read(table.replace("U", "ms") + table.replace("U", "s"))
    assert list(rows["region"]) == ["a | b"] * 2
    assert list(rows["time_s"]) == [0.0025, 2.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (export(result("a"))[:-30], "cut off"),
        (export(result("a", ["slow"])), "times/1 cannot be 'slow'"),
        (export(result("a", exit_codes=[0, 0])), "differ in length"),
        (CSV[:-12], "line 3: the row is cut off"),
        (TERMINAL + "  Time (mean ± \u03c3):      1.2", "line 13: the result is cut off"),
    ],
)
def test_damage_is_refused(text, cause):
    with pytest.raises(HwsweepError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "call",
    [
        "| Command | Mean [s] | Min [s] |\n|:--|--:|--:|\n| `a -t 8` | 2.5 ± 0.1 | 2.0 |\n",
        "Benchmark 1: a -t 8\n  Time (mean ± s): 2.5 s ± 0.1 s [User: 1 s, System: 0 s]\n"
        "Summary\n  a -t 8 ran\n    1.50 ± 0.10 times faster than a with 16 threads\n",
    ],
)
def test_a_caption_tells_calls_of_one_command_apart(call):
    rows = read(f"## 1 thread\n{call}\n## 2 threads\n{call}")
    assert (list(rows["param.threads"]), list(rows.time_s)) == ([1, 2], [2.5, 2.5])
    assert "are repetitions" in read(call * 2).attrs["notes"]
    with pytest.raises(HwsweepError, match="differ in threads"):
        read(f"{call}\n## 2 threads\n{call}")


def test_the_csvs_own_columns_take_roles():
    roles = {"time": "median", "region": "command", "ignore": ["stddev", "min"], "counter": "user"}
    roles |= {"param": "parameter_threads", "size": "parameter_n", "metric": "max"}
    rows = read(CSV, columns=roles, time_unit="s")
    names = ["region", "size", "param.parameter_threads", "time_s", "counter.user", "metric.max"]
    assert rows[names].to_numpy().tolist() == [
        ["fill 1,64 -t1", "64", 1, 2.1, 2, 2.3],
        ["fill 1,64 -t2", "64", 2, 1.1, 2, 1.3],
    ]
    assert set(read(CSV, columns={"ignore": "command"}).region) == {"runs"}
