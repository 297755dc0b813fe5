"""What tells the runs in a GPU profiler's file apart. The samples are made up."""

import pytest

from hwsweep.errors import HwsweepError
from testbed.imports import imported, imported_text
from testbed.printouts import counters, read_text

NSYS = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Name"
STATISTICS = "Name,Calls,TotalDurationNs,AverageNs,Percentage"
DISPATCHES = "Index,KernelName,gpu-id,grd,wgr,SQ_WAVES,BeginNs,EndNs"
# Each header, with a row that takes {} microseconds.
FORMS = {
    "ncu details": (
        "ID,Process ID,Kernel Name,Stream,Metric Name,Metric Unit,Metric Value",
        "0,71,scan,7,gpu__time_duration.sum,usecond,{}",
    ),
    "nsys": (NSYS, "100.0,{0}0000,10,{0}000,700,scan"),
    "rocprof statistics": (STATISTICS, "scan,10,{0}0000,{0}000,100.0"),
    "rocprof dispatches": (DISPATCHES, "0,scan,0,1024,64,16,10000,1{}000"),
    "rocprof counters": (
        "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp",
        "1,scan,SQ_WAVES,16,10000,1{}000",
    ),
}
NVPROF = """\
==7== Profiling application: {}
==7== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:  100.00%  8.0000ms         4  2.0000ms  1.0000ms  3.0000ms  scan(int)
"""
NCU = """\
[{}] {}@127.0.0.1
  scan(int), 2024-Jan-01 10:00:00, Context 1, Stream 7
    Section: Command line profiler metrics
    ---------------------- ------- -----
    gpu__time_duration.sum msecond  2.00
    ---------------------- ------- -----
"""


def with_columns(form, names, first, second):
    header, row = FORMS[form]
    return f"{names},{header}\n{first},{row.format(1)}\n{second},{row.format(5)}\n"


@pytest.mark.parametrize("form", FORMS)
def test_added_columns_take_their_roles(form):
    rows = read_text(with_columns(form, "gpu,N,TileSize", "big,100,4", "big,200,8"))
    assert rows[["platform", "region", "size", "param.tilesize"]].values.tolist() == [
        ["big", "scan", "100", 4],
        ["big", "scan", "200", 8],
    ]
    assert rows["time_s"].tolist() == pytest.approx([1e-6, 5e-6])
    assert "'TileSize' as param" in rows.attrs["notes"]


@pytest.mark.parametrize("form", FORMS)
def test_an_unclear_column_is_asked_about(form):
    text = with_columns(form, "zeta", "4", "8")
    with pytest.raises(HwsweepError, match=r"options:\n  --column param=zeta$"):
        read_text(text)
    assert read_text(text, columns={"param": "zeta"})["param.zeta"].tolist() == [4, 8]
    assert read_text(text, columns={"ignore": "zeta"})["repetition"].tolist() == [0, 1]


def test_a_second_name_keeps_runs_apart():
    rows = read_text(with_columns("nsys", "benchmark", "naive", "tiled"))
    assert rows[["region", "param.benchmark"]].values.tolist() == [
        ["scan", "naive"],
        ["scan", "tiled"],
    ]


def test_added_columns_share_the_files_decimal_mark():
    text = f"N,{NSYS}\n".replace(",", ";") + "1.024;100,0;25;10;2,5;2;scan\n"
    assert read_text(text)["size"].tolist() == ["1024"]


def test_a_gap_in_an_added_column_names_its_line():
    with pytest.raises(HwsweepError, match=r"line 3: .*'tile' is empty"):
        read_text(with_columns("nsys", "tile", "4", ""), columns={"param": "tile"})


def test_a_column_added_to_the_raw_page():
    text = "ID,Kernel Name,gpu__time_duration.sum,inst_executed,tile\n,,usecond,inst,\n"
    rows = read_text(text + "0,scan,1,90,4\n0,scan,5,70,8\n")
    assert rows["param.tile"].tolist() == [4, 8]


def test_rocprofs_derived_counters_need_no_option():
    names = [
        "VALUUtilization",
        "FETCH_SIZE",
        "WriteSize",
        "L2CacheHit",
        "MemUnitBusy",
        "Wavefronts",
        "GPUBusy",
    ]
    first, second = (",".join([each] * len(names)) for each in "48")
    rows = read_text(with_columns("rocprof dispatches", ",".join(names), first, second))
    assert counters(rows) == dict.fromkeys(names, 4) | {"SQ_WAVES": 16}


@pytest.mark.parametrize(
    ("form", "columns", "time_s", "size"),
    [
        ("rocprof statistics", {"time": "AverageNs", "region": "Name"}, 2e-6, ""),
        ("rocprof statistics", {"time": "TotalDurationNs", "ignore": "Calls"}, 2e-5, ""),
        ("rocprof statistics", {"time": "TotalDurationNs", "calls": "Calls"}, 2e-6, ""),
        ("rocprof dispatches", {"size": "grd", "ignore": "Index"}, 2e-6, "1024"),
        ("nsys", {"time": "Avg (ns)", "region": "Name"}, 2e-6, ""),
        ("nsys", {"time": "Med (ns)"}, 7e-7, ""),
    ],
)
def test_the_tools_own_columns_can_be_given_roles(form, columns, time_s, size):
    header, row = FORMS[form]
    rows = read_text(f"{header}\n{row.format(2)}\n", columns=columns)
    assert rows[["region", "size", "time_s"]].values.tolist() == [
        ["scan", size, pytest.approx(time_s)]
    ]


def test_a_share_is_no_time():
    with pytest.raises(HwsweepError, match="is a percentage"):
        read_text(f"{NSYS}\n100.0,20,10,2,2,scan\n", columns={"time": "Time (%)"}, time_unit="ns")


@pytest.mark.parametrize("gap", ["\t", "  "])
def test_a_summary_copied_from_the_gui(gap):
    text = "Time|Total Time|Instances|Avg|Name\n80.0%|4.000 ms|200|20.000 μs|ns::scan(int)\n"
    rows = read_text((text + "20.0%|1.000 ms|1|1.000 ms|blur\n").replace("|", gap))
    assert rows["region"].tolist() == ["ns::scan(int)", "blur"]
    assert rows["time_s"].tolist() == pytest.approx([2e-5, 1e-3])


def test_files_without_kernels_are_passed_over(tmp_path):
    (tmp_path / "kernel_stats.csv").write_text(f"{STATISTICS}\nscan,2,8,4,100.0\n")
    (tmp_path / "domain_stats.csv").write_text(f"{STATISTICS}\nHIP_API,2,8,4,100.0\n")
    (tmp_path / "agent_info.csv").write_text("Node_Id,Agent_Type,Simd_Count,Name\n1,GPU,8,gfx\n")
    (tmp_path / "api.csv").write_text(NSYS.replace("Instances", "Num Calls") + "\n")
    assert imported(tmp_path)["region"].tolist() == ["scan"]


def test_nvprofs_times_are_on_the_one_device_that_it_names():
    metrics = """\
==8== Profiling result:
==8== Metric result:
Invocations  Metric Name  Metric Description  Min  Max  Avg
Device "Big GPU (0)"
    Kernel: scan(int)
          4          ipc        Executed IPC  1.0  2.0  1.5
"""
    assert read_text(NVPROF.format("./a") + metrics)["platform"].tolist() == ["Big GPU"] * 2


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        (NVPROF.format("./a 1,2") + NVPROF.format("./a 3"), ["./a 1,2", "./a 3"]),
        (NCU.format(1, "naive") + NCU.format(2, "tiled"), ["naive", "tiled"]),
    ],
)
def test_different_commands_are_no_repetitions(text, commands):
    assert read_text(text)["param.command"].tolist() == commands


@pytest.mark.parametrize(
    "runs",
    [
        [NVPROF.format("./a")] * 2,
        [NCU.format(1, "a"), NCU.format(2, "a")],
        [f"{NSYS}\n100.0,{each}0,10,{each},2,scan\n\n" for each in (2, 3)],
    ],
    ids=["nvprof", "ncu", "nsys"],
)
def test_runs_of_one_command_differ_only_by_their_captions(runs):
    rows = read_text("".join(runs))
    assert rows["repetition"].tolist() == [0, 1]
    assert "printed alike" in rows.attrs["notes"]
    rows = read_text("N=100\n{}N=200\n{}".format(*runs), columns={"size": "caption"})
    assert rows["size"].tolist() == ["N=100", "N=200"]


def test_a_column_that_was_added_to_nvprof_s_summary_keeps_its_runs_apart():
    header = '"Device","Kernel","Invocations","Metric Name","Avg","tile"\n'
    rows = imported_text(header + '"K80","scan",1,"ipc",0.5,8\n"K80","scan",1,"ipc",0.75,16\n')
    assert rows[["param.tile", "counter.ipc"]].values.tolist() == [[8, 0.5], [16, 0.75]]
