"""Units outside the header, and long and wide tables. The tables are made up."""

import io

import pandas as pd
import pytest

from hwsweep.errors import HwsweepError
from testbed.imports import imported, imported_text


@pytest.mark.parametrize(
    "text",
    [
        "kernel,time\na,12.5 ms\nb,900us\nc,2 s\n",
        "kernel;time\na;12,5 ms\nb;900 µs\nc;0:02\n",
        "kernel,time_ms\na,12.5\nb,900 us\nc,0m2s\n",
        "kernel,time,unit\na,12.5,ms\nb,900,us\nc,2,s\n",
        "kernel,time\n,ms\na,12.5\nb,0.9\nc,2000\n",
        "Runs\nkernel,time\n[-],[ms]\na,12.5\nb,0.9\nkernel,time\n[-],[ms]\nc,2000\n",
    ],
)
def test_units_are_honoured_wherever_they_stand(text):
    assert imported_text(text)["time_s"].tolist() == [0.0125, 0.0009, 2]


def test_a_column_of_units_counts_whatever_role_it_is_given():
    text = "kernel,time,time_unit\na,5,ns\nb,2.25,ms\n"
    rows = imported_text(text, columns={"param": "time_unit"}, time_unit="ns")
    assert rows["time_s"].tolist() == [5e-9, 0.00225]


def test_other_cells_with_units_become_base_units():
    rows = imported_text("name,Elapsed,rate,cycles,Energy (J)\nk,1-02:00:30,1.5 GB/s,1.2M,2 kJ\n")
    names = ["time_s", "metric.rate", "counter.cycles", "metric.energy_j"]
    assert rows[names].values.tolist() == [[93630, 1.5e9, 1.2e6, 2000]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("kernel,time\na,1 ms\nb,2\n", {}, "line 3: 'time' has no unit of time here"),
        ("kernel,time,unit\na,1,ms\nb,2,ticks\n", {}, "line 3: .* in column 'unit'"),
        ("kernel,time_s\na,1\nb,2 GB\nc,3\n", {}, "line 3: '2 GB' in column 'time_s' is not"),
        ("kernel;time\na;1,250 ms\n", {}, "line 2: '1,250' .* Give --decimal"),
        ("kernel,time_s,unit\na,1,ms\n", {}, "state different units"),
        ("kernel,time\na,1 ms\n", {"time_unit": "s"}, "states another unit"),
        ("kernel,time\n,ms\na,1\n", {"time_unit": "s"}, "states another unit"),
        ("kernel,run1,run2\na,1.5,1.6\n", {}, "'run1', 'run2' are taken as times"),
        ("kernel,event,value\na,cycles,1\nb,cycles,2\nc,cycles,x\n", {}, "'x' in column 'cycles'"),
        ("kernel,event,value\na,cycles,1\na,,2\n", {}, "names nothing in column 'event'"),
        ("run,event,value,unit\n0,e,1,mW\n1,e,2,kW\n", {}, "'e' is given in kW and in mW"),
    ],
)
def test_what_is_unclear_is_named(text, options, message):
    with pytest.raises(HwsweepError, match=message):
        imported_text(text, **options)


WIDE = "kernel,threads,time_s,cycles,odd\na,1,2,900,1\na,1,2.5,950,0\na,2,1,990,\n"
LONG = """\
,kernel,threads,event,value,unit,stddev
0,a,1,time,2000,ms,0.1
1,a,1,cycles,900,,3
2,a,1,odd,1,count,0
3,a,2,time,1,s,0.2
4,a,2,cycles,990,,4
5,a,1,time,2.5,s,0.3
6,a,1,cycles,950,,5
7,a,1,odd,0,count,0
8,a,2,odd,<not counted>,,
"""


def test_one_counter_a_row_reads_like_one_execution_a_row(tmp_path):
    expected = imported_text(WIDE, columns={"counter": "odd"})
    pd.read_csv(io.StringIO(LONG), index_col=0).to_parquet(path := tmp_path / "long.parquet")
    for rows in (
        imported_text(LONG),
        imported_text(LONG + LONG.partition("\n")[0]),
        imported(path),
    ):
        pd.testing.assert_frame_equal(rows.iloc[[0, 2, 1]].reset_index(drop=True), expected)
        assert "'stddev'" in rows.attrs["notes"]


def test_counters_of_separate_runs_keep_their_own_times():
    rows = imported_text("kernel,counter,count,time_s\na,cycles,900,1.5\na,misses,7,1.6\n")
    assert rows[["group", "time_s"]].values.tolist() == [["cycles", 1.5], ["misses", 1.6]]


def test_a_long_table_s_names_get_roles_like_any_others():
    rows = imported_text("n,variable,value\n8,time_ms,2\n8,speedup,1.9\n8,PAPI_TOT_CYC,70\n")
    names = ["time_s", "metric.speedup", "counter.PAPI_TOT_CYC"]
    assert rows[names].values.tolist() == [[0.002, 1.9, 70]]


def test_a_value_with_a_role_is_not_turned():
    columns = {"counter": "value", "param": "event"}
    assert len(imported_text("kernel,event,value\na,x,1\na,y,2\n", columns=columns)) == 2


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("run1,run2,run3,mean", {"time_unit": "s"}),
        ("Trial 3 (s),Trial 2 (s),Trial 1 (s),Average time (s)", {}),
        ("a,b,c,mean", {"time_unit": "s", "columns": {"time": ["a", "b", "c"]}}),
    ],
)
def test_one_repetition_a_column(names, options):
    rows = imported_text(
        f"threads,{names},cycles\n1,8.1,8.2,8.3,8.2,900\n2,4.1,,4.3,4.2,\n", **options
    )
    assert rows["time_s"].tolist() == [8.1, 8.2, 8.3, 4.1, 4.3]
    assert rows["param.threads"].tolist() == [1, 1, 1, 2, 2]
    assert rows["counter.cycles"].dropna().tolist() == [900]


def test_one_thread_count_a_column():
    rows = imported_text("size,1 thread,2 threads\n8,4.2,2.2\n16,8.4,4.4\n", time_unit="s")
    assert rows[["size", "param.threads", "time_s"]].values.tolist() == [
        *(["8", 1, 4.2], ["8", 2, 2.2], ["16", 1, 8.4], ["16", 2, 4.4])
    ]


def test_a_long_table_keeps_its_settings_and_is_not_split_by_its_clock():
    cells = [(n, name) for n in (10, 20) for name in ("time_s", "cycles")]
    lines = (f"{1700000000 + at},{n},{name},{at + 1}\n" for at, (n, name) in enumerate(cells))
    rows = imported_text("timestamp,max_iter,metric,value\n" + "".join(lines))
    names = ["param.max_iter", "time_s", "counter.cycles"]
    assert rows[names].values.tolist() == [[10, 1, 2], [20, 3, 4]]


def test_a_metric_with_a_time_of_its_own_is_not_turned():
    with pytest.raises(HwsweepError, match=r"--column region=metric$"):
        imported_text("metric,time_s,value\ncosine,1.5,0.123\neuclidean,1.7,0.456\n")


def test_a_size_that_was_left_blank_below_its_first_row_is_refused():
    with pytest.raises(HwsweepError, match="line 3: the size 'n' is empty here"):
        imported_text("n,threads,time_s\n100,1,4\n,2,2\n")


def test_columns_of_variants_are_no_repetitions():
    text = "n,serial_ms,cuda_ms\n8,250,6\n"
    with pytest.raises(HwsweepError, match=r"--column time=serial_ms --column time=cuda_ms$"):
        imported_text(text)
    rows = imported_text(text, columns={"time": ["serial_ms", "cuda_ms"]})
    assert rows[["param.variant", "time_s"]].values.tolist() == [["serial", 0.25], ["cuda", 0.006]]


def test_a_transposed_table_is_refused():
    with pytest.raises(HwsweepError, match="Swap its rows and columns"):
        imported_text("Metric,plain,tiled\ntime (s),2.5,1.5\ncycles,900,500\n")


def test_a_run_that_crashed_has_no_time():
    rows = imported_text("kernel,time_s,exit_code\na,2,0\na,0.01,139\n")
    assert rows["status"].tolist() == ["ok", "run_failed"] and rows["time_s"].count() == 1


def test_a_printed_table_has_decimal_points():
    assert imported_text("threads  time_s\n1  7.390\n2  3.712\n")["time_s"].tolist() == [
        7.39,
        3.712,
    ]


def test_any_column_may_say_that_a_run_failed():
    rows = imported_text("time_s,valid,ExitCode\n2,true,0:0\n1,false,0:0\n0.1,true,1:0\n")
    assert rows["status"].tolist() == ["ok", "wrong_result", "run_failed"]


def test_numbered_times_are_repetitions_although_the_first_is_slow():
    text = "threads,time1,time2,time3\n1,19.512,14.234,14.187\n"
    with pytest.raises(HwsweepError, match=r"time=time1 --column time=time2 --column time=time3$"):
        imported_text(text)
    rows = imported_text(text, time_unit="s", columns={"time": ["time1", "time2", "time3"]})
    assert rows["repetition"].tolist() == [0, 1, 2]
