"""nvprof's text. The samples are made up, in the layouts that it prints."""

import pytest

from hwsweep.errors import HwsweepError
from testbed.printouts import SAVED, counters, read_text

TIMES = """\
==9== NVPROF is profiling process 9, command: ./blur
12.5 ms for 3 steps
==9== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   60.00%  6.0000ms         2  3.0000ms  2.9000ms  3.1000ms  [CUDA memcpy HtoD]
                   40.00%  4.0000ms       200  20.000us     900ns  23.000us  blur(float*, int)
      API calls:   90.00%  90.000ms         1  90.000ms  90.000ms  90.000ms  cudaMalloc
                   10.00%  10.000ms         1  10.000ms  10.000ms  10.000ms  cudaFree

==9== Unified Memory profiling result:
Device "Example GPU (0)"
   Count  Avg Size  Min Size  Max Size  Total Size  Total Time  Name
       2  4.0000KB  4.0000KB  4.0000KB  8.000000KB  3.000000us  Host To Device
==9== NVTX result:
==9==       Range "step"
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
          Range:  100.00%  9.0000ms         1  9.0000ms  9.0000ms  9.0000ms  step
 GPU activities:  100.00%  2.0000ms       100  20.000us     900ns  23.000us  blur(float*, int)
"""
OLD_TIMES = """\
==9== Profiling result:
Time(%)      Time     Calls       Avg       Min       Max  Name
 80.00%  4.0000ms       200  20.000us  19.000us  23.000us  blur(float*, int)
 20.00%  1.0000ms         2  500.00us  499.00us  501.00us  [CUDA memset]

==9== API calls:
Time(%)      Time     Calls       Avg       Min       Max  Name
100.00%  90.000ms         1  90.000ms  90.000ms  90.000ms  cudaMalloc
"""
ONE_UNIT = """\
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
                        %        ms                  ms        ms        ms
 GPU activities:   100.00  4.000000       200  0.020000  9.00e-04  0.023000  blur(float*, int)
"""
METRICS = """\
==9== Profiling result:
==9== Event result:
Invocations        Event Name         Min         Max         Avg       Total
Device "Example GPU (0)"
    Kernel: blur(float*, int)
          4     active_cycles         900        1100        1000        4000

==9== Metric result:
Invocations       Metric Name    Metric Description         Min         Max         Avg
Device "Example GPU (0)"
    Kernel: blur(float*, int)
          4    gld_throughput       Load Throughput  900.00MB/s  2.0000GB/s  1.5000GB/s
          4  dram_utilization     Level 2 Of Memory     Low (1)     Mid (4)     Low (2)
          4     inst_executed          Instructions  <OVERFLOW>  <OVERFLOW>  <OVERFLOW>
    Kernel: scan(int*)
          1    gld_efficiency       Load Efficiency      62.50%      62.50%      62.50%
          1     inst_executed          Instructions  1.2500e+10  1.2500e+10  1.2500e+10
"""
TRACE = """\
==9== Profiling result:
   Start  Duration   Grid Size  Block Size  Regs*    SSMem*  DSMem*      Size  Throughput\
           Device   Context    Stream  Name
100.00ms  90.000us           -           -      -         -       -  4.0000MB  43.403GB/s\
  Example GPU 980         1         7  [CUDA memcpy HtoD]
101.00ms  25.500us   (16 16 1)    (32 1 1)     24  2.0000KB      0B         -           -\
  Example GPU 980         1         7  blur(float*, int) [104]

Regs: Made-up words about registers.
"""
COUNTER_TRACE = """\
==9== Profiling result:
         Device  Context  Stream           Kernel       ipc  local_load (0)
Example GPU (0)        1       7       scan(int*)  0.750000              12
Example GPU (0)        1       7       scan(int*)  0.500000              14
"""


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("text", [TIMES, OLD_TIMES, ONE_UNIT], ids=["new", "old", "one unit"])
def test_a_summary_gives_each_kernels_average(text, save):
    rows = read_text(save(text * 2))
    assert rows[["region", "time_s"]].values.tolist() == [["blur(float*, int)", 2e-5]] * 2
    assert not counters(rows)


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_events_and_metrics_share_a_row(save):
    rows = read_text(save(METRICS))
    assert list(rows.region) == ["blur(float*, int)", "scan(int*)"]
    assert set(rows.platform) == {"Example GPU"}
    assert counters(rows) == {
        "active_cycles": 1000,
        "gld_throughput": 1.5 * 2**30,
        "dram_utilization": 2,
    }
    assert counters(rows, 1) == {"gld_efficiency": 62.5, "inst_executed": 1.25e10}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_trace(save):
    rows = read_text(save(TRACE))
    assert rows[["platform", "region", "size", "time_s"]].values.tolist() == [
        ["Example GPU 980", "blur(float*, int)", "grid 16x16 block 32", 25.5e-6]
    ]
    assert counters(rows) == {"Registers Per Thread": 24, "Static SMem": 2048, "Dynamic SMem": 0}


def test_a_summary_beside_its_trace_counts_once():
    assert list(read_text(TRACE + ONE_UNIT).time_s) == [25.5e-6]


def test_trace_of_counters():
    rows = read_text(COUNTER_TRACE)
    assert list(rows.repetition) == [0, 1]
    assert counters(rows, 1) == {"ipc": 0.5, "local_load (0)": 14}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "======== Warning: nvprof is not supported on devices with compute capability 8.0\n",
            "too new.*nsys",
        ),
        ("==9== Warning: ERR_NVGPUCTRPERM - no\n==9== Profiling result:\n", "NVreg_Restrict"),
        ("==9== Profiling result:\nNo kernels were profiled.\n", "line 2.*No kernels"),
        ("==9== Generated result file: blur.nvvp\n", "--import-profile"),
        (METRICS[:-5], "line 17: the row is cut off"),
        (ONE_UNIT[:-5], "line 3: the row is cut off"),
        (TIMES.replace("      API calls:", ""), "line 7: .*several processes"),
        (COUNTER_TRACE.replace("local_load (0)", "ipc"), "line 2: .*--csv"),
    ],
    ids=["too new", "permission", "none", "file", "cut value", "cut name", "mixed", "cut header"],
)
def test_refusals(text, message):
    with pytest.raises(HwsweepError, match=message):
        read_text(text)
