"""Nsight Compute's text. The samples are made up, in the layouts that it prints."""

import re

import pytest

from hwsweep.errors import HwsweepError
from testbed.printouts import SAVED, counters, read_text

DETAILS = """\
==PROF== Connected to process 71 (blur)
==PROF== Profiling "blur" - 0: 0%....50%....100% - 9 passes
checksum 12
==PROF== Disconnected from process 71
[71] blur@node
  void blur<3, 4>(float *, int) (64, 2, 1)x(32, 8, 1), Context 1, Stream 7, Device 0, CC 8.0
    NVTX Push/Pop Stack for Thread 71:
     <default domain>
        <0,step 4>
    Section: GPU Speed Of Light Throughput
    ----------------- ----------- ------------
    Metric Name       Metric Unit Metric Value
    ----------------- ----------- ------------
    SM Frequency              Ghz         1.25
    Elapsed Cycles          cycle       17,250
    Memory Throughput           %        41.25
    Duration                   us        12.50
    L2 Hit Rate                 %      (!) n/a
    ----------------- ----------- ------------

    OPT   Made-up advice, with a table.
          ----------- ----- --------
          Metric Name Value Guidance
          ----------- ----- --------
          sm__x.sum   3.5   Lower
          ----------- ----- --------
    ----- ------------------------------------
    INF   More advice.

    Section: Launch Statistics
    -------------------- --------------- ------------
    Metric Name              Metric Unit Metric Value
    -------------------- --------------- ------------
    Registers Per Thread register/thread           24
    Waves Per SM                                 0.50
    -------------------- --------------- ------------

[72] blur@node
  scan (8, 1, 1)x(64, 1, 1), Context 1, Stream 7, Device 1, CC 8.0
    Section: GPU Speed Of Light Throughput
    ----------- ----------- ------------
    Metric Name Metric Unit Metric Value
    ----------- ----------- ------------
    Duration             ms         1.25
    ----------- ----------- ------------
"""
OLD = """\
[5] scan@node
  scan(int*, int), 2020-Oct-01 10:00:00, Context 1, Stream 7
    Section: GPU Speed Of Light
    ------------------------ --------------- ------------
    Duration                         usecond       406.24
    l1tex__t_bytes.sum.per_s    Gbyte/second         2.50
    econd
    ------------------------ --------------- ------------
    WRN   Made-up advice.

    Section: Launch Statistics
    ------------------------ --------------- ------------
    Block Size                                         64
    Grid Size                                       1,024
    ------------------------ --------------- ------------

"""
RAW = """\
[5] scan@node
  scan (8, 1, 1)x(64, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
  Metric Name                    Metric Unit  Metric Value
  ------------------------------ ----------- -------------
  device__attribute_display_name             Example GPU 9
  dram__throughput.pct                     %
  gpu__time_duration.sum                  us          8.50
  sm__inst_executed.sum                 inst     12 (3; 3;
                                                     3; 3)

finished after 3
"""
SUMMARY = """\
[5]  @node
  Device 0, CC 8.6
    scan (8, 1, 1)x(64, 1, 1), Invocations 9
      Section: Command line profiler metrics
      ---------------------- ----------- ------- -------- --------
      Metric Name            Metric Unit Minimum  Maximum  Average
      ---------------------- ----------- ------- -------- --------
      dram__bytes.sum               byte    1.00 9,000.00 1,500.50
      gpu__time_duration.sum          us    1.00     4.00     2.00
      ---------------------- ----------- ------- -------- --------
"""


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_details(save):
    rows = read_text(save(DETAILS))
    assert rows[["region", "size", "time_s"]].values.tolist() == [
        ["void blur<3, 4>(float *, int)", "grid 64x2 block 32x8", 12.5e-6],
        ["scan", "grid 8 block 64", 1.25e-3],
    ]
    assert counters(rows) == {
        "SM Frequency": 1.25e9,
        "Elapsed Cycles": 17250,
        "Memory Throughput": 41.25,
        "Registers Per Thread": 24,
        "Waves Per SM": 0.5,
    }


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_old_layout_with_a_wrapped_name_in_two_runs(save):
    rows = read_text(save(OLD * 2))
    launch = ["scan(int*, int)", "grid 1024 block 64", 4.0624e-4]
    assert rows[["region", "size", "time_s"]].values.tolist() == [launch] * 2
    assert counters(rows)["l1tex__t_bytes.sum.per_second"] == 2.5e9


def test_raw_page():
    rows = read_text(RAW)
    assert rows[["platform", "time_s"]].values.tolist() == [["Example GPU 9", 8.5e-6]]
    assert counters(rows) == {"sm__inst_executed.sum": 12}


@pytest.mark.parametrize(
    "kernel",
    [
        "scan (8, 1, 1)x(64, 1, 1), Invocations 9",
        "scan, Block Size 64, Grid Size 8, Device 0, 9 invocations",
    ],
)
def test_a_summary_gives_the_averages(kernel):
    rows = read_text(re.sub("scan .*", kernel, SUMMARY))
    assert rows[["region", "size", "time_s"]].values.tolist() == [["scan", "grid 8 block 64", 2e-6]]
    assert counters(rows) == {"dram__bytes.sum": 1500.5}


@pytest.mark.parametrize("thousands", ".\u202f")
def test_other_locales(thousands):
    marks = str.maketrans(".,", "," + thousands)
    text = re.sub(r"(?m)  [\d.,]+$", lambda number: number[0].translate(marks), DETAILS)
    assert read_text(text).equals(read_text(DETAILS))


def test_a_kernels_name_that_a_terminal_wrapped():
    assert read_text(DETAILS.replace("4>(flo", "4>(flo\n")).equals(read_text(DETAILS))


def test_results_after_a_long_log():
    log = '==PROF== Profiling "blur" - 0: 0%....50%....100% - 9 passes\n' * 20_000
    assert list(read_text(log + DETAILS).time_s) == [12.5e-6, 1.25e-3]


def test_output_within_a_table_is_no_metric():
    rows = read_text(DETAILS.replace("    Waves", "iteration 5\n    Waves"))
    assert rows.equals(read_text(DETAILS))
    assert "line(s) 35" in rows.attrs["notes"]


def test_an_error_beside_results_is_noted():
    assert "LaunchFailed" in read_text("==ERROR== LaunchFailed\n" + DETAILS).attrs["notes"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("==PROF== Connected\n==ERROR== ERR_NVGPUCTRPERM - no\n", "line 2.*NVreg_Restrict"),
        ("==ERROR== LaunchFailed\n==WARNING== No kernels were profiled.\n", "LaunchFailed"),
        ("==WARNING== No kernels were profiled.\n", "No kernels.*--target-processes"),
        ("==PROF== Report: blur.ncu-rep\n", "ncu --import"),
        (DETAILS.rpartition("25\n")[0], "line 44: the row is cut off"),
        (re.sub("  scan .*\n", "", DETAILS), "line 39: the line that names this kernel"),
        (DETAILS.replace("12.50", "12.5O"), "line 17: '12.5O'.* not a number"),
    ],
    ids=["permission", "error", "no kernels", "report", "cut off", "no name", "no number"],
)
def test_refusals(text, message):
    with pytest.raises(HwsweepError, match=message):
        read_text(text)
