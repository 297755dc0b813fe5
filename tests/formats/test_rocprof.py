"""rocprof's CSV files. The samples are made up, with the headers that its versions write."""

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.profilers.gpu import rocprof
from hwsweep.formats.source import Companion, InputFile
from testbed.printouts import counters, read_text

STATISTICS = """\
"Name","Calls","TotalDurationNs","AverageNs","Percentage"
"blur(float*, int)",200,4000000,20000,80.0
"<barrier packet>",2,500000,250000,10.0
"hipLike",1,500000,500000,10.0
"""
V1 = """\
Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,vgpr,sgpr,fbar,sig,obj,\
SQ_WAVES,TCC_HIT[0],DispatchNs,BeginNs,EndNs,CompleteNs
0,"blur(float*, int)",2,0,0,71,71,65536,256,0,0,8,24,0,0x0,0x7f00,1024,0.2500000000,\
1700000000000000000,1700000000000000001,1700000000000020002,1700000000000090000
1,"blur(float*, int)",2,0,2,71,71,1000,256,0,0,8,24,0,0x0,0x7f00,16,None,0,0,0,0
"""
V2 = """\
Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,\
End_Timestamp,Correlation_ID,SQ_WAVES

0,1,1,71,71,65536,256,0,0,8,0,16,64,"scan",7000000100000,7000000120000,0,1024.000000
"""
JOINED = """\
Dispatch_ID,Kernel_Name,GPU_ID,Grid_Size,Workgroup_Size,wave_size,SQ_WAVES,wave_size_1,obj_1,\
Start_Timestamp,End_Timestamp
0,scan,1,65536,256,64,1024.0,64,0x7f00,7000000100000.5,7.0000001200005e+12
"""
TRACE = """\
"Kind","Agent_Id","Dispatch_Id","Kernel_Name","Start_Timestamp","End_Timestamp",\
"Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","Agent 2",1,"scan",7000000100000,7000000120000,64,2,1,1024,1024,1
"""
LONG = """\
"Dispatch_Id","Process_Id","Grid_Size","Kernel_Name","Workgroup_Size","Counter_Name","Counter_Value"
1,71,512,"scan",256,"SQ_WAVES",8
1,71,512,"scan",256,"TCC_HIT",30
1,71,512,"scan",256,"TCC_HIT",12
2,71,512,"scan",256,"SQ_WAVES",9
1,72,512,"scan",256,"SQ_WAVES",10
"""


def test_statistics_give_the_average_of_a_call():
    rows = read_text(STATISTICS)
    assert rows[["region", "time_s"]].values.tolist() == [
        ["blur(float*, int)", 2e-5],
        ["hipLike", 5e-4],
    ]
    assert not counters(rows)
    assert "<barrier packet>" in rows.attrs["notes"]


def test_version_1():
    rows = read_text(V1)
    assert rows.time_s[0] == 2.0001e-5
    assert list(rows.time_s.isna()) == [False, True]
    assert list(rows["size"]) == ["grid 256 block 256", "grid 4 block 256"]
    assert counters(rows) == {"SQ_WAVES": 1024, "TCC_HIT[0]": 0.25}
    assert (rows.platform[0], rows.counter_source[0]) == ("unknown", "rocprof")
    assert "lds, scr, vgpr, sgpr" in rows.attrs["notes"]


@pytest.mark.parametrize("text", [V2, JOINED], ids=["version 2", "rocprofiler-compute"])
def test_a_column_for_each_counter(text):
    rows = read_text(f"starting\n{text}done, at last\n{text}")
    assert rows[["region", "time_s"]].values.tolist() == [["scan", 2e-5]] * 2
    assert counters(rows) == {"SQ_WAVES": 1024}


def test_a_traces_grid_is_in_workgroups():
    rows = read_text(TRACE)
    assert rows[["size", "time_s", "counter_source"]].values.tolist() == [
        ["grid 16x512 block 64x2", 2e-5, "none"]
    ]


@pytest.mark.parametrize("again", [LONG, LONG.partition("\n")[2]], ids=["header", "no header"])
def test_the_rows_of_a_dispatch_are_one_execution(again):
    rows = read_text(LONG + again)
    assert list(rows["counter.SQ_WAVES"]) == [8, 9, 10] * 2
    assert counters(rows) == counters(rows, 3) == {"SQ_WAVES": 8, "TCC_HIT": 42}


@pytest.mark.parametrize(
    "name", ["hipMalloc", "hsa_init", "CopyHostToDevice", "MEMORY_COPY_HOST_TO_DEVICE", "HIP_API"]
)
def test_other_statistics_are_refused(name):
    with pytest.raises(Companion, match=r"no kernels.*kernel_stats\.csv"):
        read_text(STATISTICS.partition("\n")[0] + f'\n"{name}",2,8,4,100.0\n')


def test_a_last_number_that_may_be_cut_is_noted():
    assert "no newline" in read_text(V2[:-3]).attrs["notes"]


def test_markers_are_no_kernels():
    with pytest.raises(HwsweepError, match="no kernels"):
        read_text(STATISTICS, name="71_marker_api_stats.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Node_Id,Agent_Type,Simd_Count,Name\n1,GPU,8,gfx\n", "no kernels"),
        ("Domain,Function,Start_Timestamp,End_Timestamp\nHIP,hipFree,1,2\n", "no kernels"),
        ("Index,KernelName,gpu-id,grd,wgr\n0,scan,0,64,64\n", "--timestamp on"),
        ('dispatch[0], gpu-id(0), kernel-name("scan")\n', "rocprof's text"),
        (V2[:-20], "line 3: the row is cut off"),
        (V1.replace('"', ""), "line 2: the row has more values"),
        (V2.replace("7000000100000,7000000120000", "7E+12,7E+12"), "line 3: .*rounded"),
    ],
    ids=["agents", "API", "nothing", "text", "cut off", "unquoted", "rounded"],
)
def test_refusals(text, message):
    with pytest.raises(HwsweepError, match=message):
        read_text(text)


def test_a_users_table_is_left_to_the_table_reader(tmp_path):
    (path := tmp_path / "mine.csv").write_text("Index,Kernel_Name,Grid_Size,Workgroup_Size,Time\n")
    assert not rocprof.recognises(InputFile(path.name, path))
