"""A column's role, from its name and its values. The tables are made up."""

import shlex
import subprocess
from itertools import product

import pandas as pd
import pytest
import yaml

from hwsweep.errors import HwsweepError
from hwsweep.formats.reading import read_files
from hwsweep.formats.tables import chunks, header
from hwsweep.study.imports import Import
from testbed.imports import imported, imported_text
from testbed.studies import BIN


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


def with_column(name, cells):
    """Two repetitions on 1 and on 2 threads."""
    times = {"time_s": [8.021, 8.113, 4.107, 4.211]}
    return table(kernel=["solve"] * 4, threads=[1, 1, 2, 2], **times, **{name: cells})


def role_of(name, rows):
    prefixed = [each.partition(".")[0] for each in rows if each.partition(".")[2] == name]
    notes = rows.attrs["notes"].split("\n")
    (told,) = [note.partition(":")[0] for note in notes if f"'{name}'" in note]
    assert prefixed in ([], [told])
    return told


FRACTIONS = [1.961, 1.913, 3.874, 3.712]
COUNTS = [51234567, 51334871, 62007113, 61998765]
STAMPS = [1700000000123, 1700000008200, 1700000016400, 1700000020600]


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        *((name, FRACTIONS, "metric") for name in ("system", "gpu", "CPUs", "cpu_util", "cores")),
        *((name, FRACTIONS, "metric") for name in ("speedup", "Efficiency (%)", "GFLOP/s", "foo")),
        *((name, FRACTIONS, "metric") for name in ("time_min", "max", "stddev", "Time (%)")),
        *((name, COUNTS, "metric") for name in ("Mop/s/thread", "misses_per_s", "comm_time_ns")),
        *((name, COUNTS, "metric") for name in ("cycles_std", "maxrss", "iterations")),
        *((name, COUNTS, "counter") for name in ("LLC-load-misses", "IDQ:MS_UOPS", "L2")),
        *((name, FRACTIONS, "counter") for name in ("ipc", "L2 miss rate", "task-clock")),
        *((name, STAMPS, "ignore") for name in ("Start_Timestamp", "end_ns", "ts")),
        *((name, [7, 8, 9, 10], "ignore") for name in ("Dispatch_ID", "job_id", "config_id")),
        *((name, [2, 4, 2, 4], "param") for name in ("taskspernode", "nb_threads", "time_limit")),
        *((name, FRACTIONS, "counter") for name in ("Frontend_Bound", "Memory Bound (%)")),
        ("binary_size", [29554, 29554, 36674, 36674], "metric"),
        ("Error", ["3.1 ns", "0.4 us", "2.2 ns", "1.7 ns"], "metric"),
        ("exit", [0, 0, 0, 139], "status"),
        ("exit_code", [1] * 4, "ignore"),
        ("migrations", [0, 2, 0, 1], "counter"),
        ("cpu", ["98%", "97%", "196%", "191%"], "metric"),
        ("GPU_ID", [0] * 4, "ignore"),
        ("gpu", [2080, 3090, 2080, 3090], "platform"),
        ("gpu", ["yes", "no", "yes", "no"], "param"),
        ("when", ["2026-01-05 10:00:01"] * 4, "ignore"),
        ("prefetch", [1, 4, 1, 4], "param"),
        ("warmup", [3] * 4, "param"),
        ("mode", ["cold", "warm"] * 2, "param"),
        ("rows", [100, 200] * 2, "size"),
        ("matrix", ["a.mtx", "b.mtx"] * 2, "size"),
        ("valid", ["true", "true", "true", "false"], "status"),
    ],
)
def test_names_and_values_decide_together(name, cells, role):
    rows = imported_text(with_column(name, cells))
    assert role_of(name, rows) == role
    assert rows["time_s"][0] == 8.021


@pytest.mark.parametrize(
    ("name", "cells", "proposed"),
    [
        ("foo", [1, 2, 1, 2], "param"),
        ("foo", [0, 3, 17, 3], "param"),
        ("foo", COUNTS, "counter"),
        ("notes", ["as it was", "prefetched"] * 2, "param"),
        ("node", ["skylake", "rome"] * 2, "platform"),
        ("hostname", ["nid7", "nid12", "nid3", "nid7"], "ignore"),
        ("foo", [1.2, 2.4, 3.1, 1.2], "param"),
        ("foo", [1234567, 7654321] * 2, "param"),
        ("foo", STAMPS, "ignore"),
        ("foo", ["red", "blue"] * 2, "param"),
        ("cycles", [1, 2, 1, 2], "param"),
        ("latency_ms", [10, 50, 10, 50], "param"),
        ("iter", [100, 1000, 100, 1000], "param"),
        ("case_id", [1, 2, 1, 2], "param"),
        ("gpu", [0, 1, 0, 1], "platform"),
        ("calls", [200] * 4, "calls"),
    ],
)
def test_what_they_do_not_settle_is_not_guessed(name, cells, proposed):
    with pytest.raises(HwsweepError, match=f"(?s)'{name}'.*\n  --column {proposed}={name}$"):
        imported_text(with_column(name, cells))


def test_a_setting_under_an_unknown_name_pools_nothing():
    grid = list(product([1, 4, 8], [0.0, 0.01, 0.02]))
    times = [{1: 4.0, 4: 1.0, 8: 2.5}[prefetch] + noise for prefetch, noise in grid]
    rows = imported_text(table(prefetch=[each for each, _ in grid], time_ms=times))
    assert rows.groupby("param.prefetch")["time_s"].min().tolist() == [0.004, 0.001, 0.0025]


def test_a_rate_under_an_unknown_name_is_no_counter():
    counters = dict.fromkeys(("cycles", "instructions", "misses"), COUNTS)
    times = [8.021, 8.113, 4.107, 4.211]
    text = table(
        time_s=times, **counters, S=[f"{8 / time:.4}" for time in times], Q=FRACTIONS[::-1]
    )
    rows = imported_text(text, counter_source="papi")
    assert (role_of("S", rows), role_of("Q", rows)) == ("metric", "counter")


def test_a_column_that_an_option_replaces_is_named():
    rows = imported_text("n,host,cpu,gpu\n8,a,0.0041,0.0009\n16,a,0.0163,0.0014\n", platform="p")
    assert rows["metric.gpu"].tolist() == [0.0009, 0.0014]
    assert "platform: 'p', in place of 'host'" in rows.attrs["notes"]


def test_several_names_of_regions_or_sizes_are_joined():
    rows = imported_text("benchmark,kernel,rows,cols,time_s\nnas,cg,8,16,1\n")
    assert rows[["region", "size"]].values.tolist() == [["nas/cg", "8x16"]]


@pytest.mark.parametrize(
    ("names", "cells", "seconds"),
    [
        ("seconds time elapsed,user", "2.5,9.1", 2.5),
        ("Time (%),Total (ms),Calls,Avg (ms),Max (ms)", "80,400,200,2,9", 0.002),
        ("time_ms,calls,mean_ms", "400,200,2", 0.002),
        ("total_time_ms,calls", "400,200", 0.002),
        ("t_min[usec],t_avg[usec]", "1,2", 2e-6),
        ("time_ms_std,time_ms_mean", "1,2", 0.002),
        ("threads,serial_time_s,parallel_time_s", "4,8,2", 2),
        ("real,user,sys", "1m2.5s,3m0.1s,0m0.2s", 62.5),
        ("time/ms,rate/s", "2,7", 0.002),
        ("Tiempo (seg),h2d_ms", "2,7", 2),
        ("time_h,ns/day", "0.5,7", 1800),
        ("time,Elapsed (s)", "10:00:01,2", 2),
    ],
)
def test_the_time_is_that_of_one_execution(names, cells, seconds):
    rows = imported_text(f"name,{names}\nk,{cells}\n")
    assert rows["time_s"].tolist() == [seconds]
    assert rows.filter(like="counter.").empty


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        ({"max_time_s": FRACTIONS, "barrier_time_s": FRACTIONS}, "--column time=max_time_s"),
        ({"measured": FRACTIONS, "ideal_time_s": [8, 4, 2, 1]}, "UNIT --column time=measured"),
        ({"time_s": [8.12] * 4, "parallel_time_s": FRACTIONS}, "--column time=parallel_time_s"),
        ({"time [10^-3 s]": FRACTIONS}, "--time-unit UNIT"),
    ],
)
def test_a_doubtful_time_is_not_taken(columns, advice):
    with pytest.raises(HwsweepError, match=f"{advice}$"):
        imported_text(table(threads=[1, 2, 4, 8], **columns))


def test_a_unit_of_time_needs_a_time():
    with pytest.raises(HwsweepError, match="--time-unit ms does not apply"):
        imported_text("kernel,cycles\nk,900\n", time_unit="ms")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_setting_is_seen_in_a_sorted_and_pruned_sweep(tmp_path, suffix):
    warps = [2] * 3000 + [4] * 2500 + [8] * 700
    rows = pd.DataFrame({"num_warps": warps, "time_ms": [1 + n % 97 / 1000 for n in range(6200)]})
    getattr(rows, f"to_{suffix}")(path := tmp_path / "runs", index=False)
    with pytest.raises(HwsweepError, match=r"--column param=num_warps$"):
        imported(path)


def test_numbers_that_leave_the_time_alone_are_proposed_as_repetitions():
    text = table(threads=[1] * 3 + [2] * 3, nr=[1, 2, 3] * 2, time_s=[8.1, 8.2, 8, 4.1, 4, 4.2])
    with pytest.raises(HwsweepError, match=r"--column repetition=nr$"):
        imported_text(text)


def test_a_percentage_is_never_the_time():
    text = "name,Time (%),kernel_time_ms,total_ms\nk,80,2,3\n"
    with pytest.raises(HwsweepError, match=r"--column time=kernel_time_ms$"):
        imported_text(text)
    with pytest.raises(HwsweepError, match="is a percentage"):
        imported_text(text, columns={"time": "Time (%)"}, time_unit="ns")


def test_totals_are_divided_by_the_calls_only_as_the_user_says():
    text = "name,calls,time_s,cycles\nk,4,2,1000\n"
    for columns, expected in (({"calls": "calls"}, [0.5, 250]), ({"time": "time_s"}, [2, 1000])):
        rows = imported_text(text, columns=columns)
        assert rows[["time_s", "counter.cycles"]].values.tolist() == [expected]


UNSETTLED = table(
    kernel=["k"] * 4,
    **{"pre fetch": [1, 2, 1, 2], "colour": ["a", "a", "b", "b"]},
    time=[1.5, 1.6, 1.7, 1.8],
    spare=[5, 6, 7, 9],
)


def test_one_message_has_every_doubt_and_options_that_work(tmp_path):
    (path := tmp_path / "runs.csv").write_text(UNSETTLED)
    command = [BIN / "hwsweep", "import", path, "-o", output := tmp_path / "out.parquet"]
    given = ["--platform", "my box", "--param", "o=3", "--column", "metric=spare"]
    refused = subprocess.run([*command, *given], capture_output=True, text=True, check=False)
    *message, options = refused.stderr.strip().split("\n")
    assert [line.split("'")[1] for line in message[1:4]] == ["pre fetch", "colour", "time"]
    subprocess.run([*command, *shlex.split(options.replace("UNIT", "ms"))], check=True)
    row = imported(output).iloc[1]
    names = ["platform", "param.o", "param.pre fetch", "param.colour", "time_s", "metric.spare"]
    assert row[names].tolist() == ["my box", 3, 2, "a", 0.0016, 6]


def test_a_study_is_given_its_whole_entry(tmp_path):
    (path := tmp_path / "runs.csv").write_text(UNSETTLED)
    given = Import(files="runs.csv", objective={"max": "spare"}, columns={"metric": "spare"})
    with pytest.raises(HwsweepError) as caught:
        read_files([path], given, tmp_path)
    (entry,) = yaml.safe_load(str(caught.value).partition("`imports`:")[2].replace("UNIT", "s"))
    entry = Import(**entry)
    assert (entry.files, entry.objective) == (given.files, given.objective)
    assert read_files([path], entry, tmp_path)[0].parameters == ["param.pre fetch", "param.colour"]


def test_a_column_that_changes_late_or_in_another_file_stops_the_import(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    monkeypatch.setattr(header, "FIRST_ROWS", 5)
    with pytest.raises(HwsweepError, match="line 402: column 'foo' first changes here"):
        imported_text("name,foo,time_s\n" + "k,0,1\n" * 400 + "k,3,1\n")
    for name, value in (("a", 0), ("b", 3)):
        (tmp_path / f"{name}.csv").write_text("name,foo,time_s\n" + f"k,{value},1\n" * 2)
    with pytest.raises(HwsweepError, match=r"b.csv, line 1: column 'foo' \(3\) may be"):
        imported(tmp_path)
