"""Nsight Systems' reports. The samples are made up, in the layouts that nsys stats prints."""

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.profilers.gpu import nsys
from hwsweep.formats.source import InputFile
from testbed.printouts import SAVED, counters, read_text

API = """\
[5/8] Executing 'cuda_api_sum' stats report

 Time (%)  Total Time (ns)  Num Calls  Avg (ns)  Min (ns)  Max (ns)     Name
 --------  ---------------  ---------  --------  --------  --------  ----------
    100.0              900          1     900.0       900       900  cudaMalloc

"""
KERNELS = """\
 Time (%)  Total Time (ns)  Instances  Avg (ns)   Min (ns)  Max (ns)         Name
 --------  ---------------  ---------  ---------  --------  --------  ------------------
     80.0        4,000,000        200   20,000.0    19,000    23,000  blur(float *, int)
     20.0        1,000,000          2  500,000.0   499,000   501,000  scan

"""
COPIES = """\
 Time (%)  Total Time (ns)  Count  Avg (ns)  Min (ns)  Max (ns)    Operation
 --------  ---------------  -----  --------  --------  --------  -------------
    100.0              800      1     800.0       800       800  [CUDA memset]
"""
CSV = """\
Time (%),Total Time (us),Instances,Avg (us),Med (us),Min (us),Max (us),StdDev (us),Name
80.0,4000.000,200,20.000,19.900,19.000,23.000,0.410,"blur(float *, int)"
20.0,1000.000,2,500.000,500.000,499.000,501.000,1.414,scan
"""
OLD_CSV = """\
Time(%),Total Time,Instances,Average,Minimum,Maximum,Name
80.0,4000000,200,20000.0,19000,23000,"blur(float *, int)"
20.0,1000000,2,500000.0,499000,501000,scan
"""
RULED = """\
+----------+-----------------+-----------+----------+-------------+--------------------+
| Time (%) | Total Time (ms) | Instances | Avg (ms) |  Category   |     Operation      |
+----------+-----------------+-----------+----------+-------------+--------------------+
|     40.0 |          4.0000 |       200 |   0.0200 | CUDA_KERNEL | blur(float *, int) |
|     50.0 |          5.0000 |         1 |   5.0000 | MEMORY_OPER | [CUDA memset]      |
|     10.0 |          1.0000 |         2 |   0.5000 | CUDA_KERNEL | scan               |
+----------+-----------------+-----------+----------+-------------+--------------------+
"""
BY_SHAPE = """\
 Time (%)  Total Time (ns)  Instances  Avg (ns)      GridXYZ         BlockXYZ     Name
 --------  ---------------  ---------  --------  ---------------  --------------  ----
     60.0              600          1     600.0  65536    1    1   128    1    1  scan
     40.0              400          1     400.0    64    2    1     32    8    1  scan

"""
TRACE = """\
 Start (ns)  Duration (ns)  CorrId  GrdX  GrdY  GrdZ  BlkX  BlkY  BlkZ  Bytes (MB)\
      Device       Ctx  GreenCtx  Strm  Name
          5            895       9                                           0.004\
  Example GPU (0)    1               7  [CUDA memset]
      1,000         20,000      10  1,024    1     1   128     1     1            \
  Example GPU (0)    1               7  scan
"""
AVERAGES = [["blur(float *, int)", 2e-5], ["scan", 5e-4]]


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    "text",
    [API + KERNELS + COPIES, KERNELS + "1 2 3 go\n", CSV, OLD_CSV, RULED],
    ids=["log", "output below", "CSV", "old CSV", "ruled"],
)
def test_a_summary_gives_each_kernels_average(text, save):
    rows = read_text(save(text))
    assert rows[["region", "time_s"]].values.tolist() == AVERAGES
    assert not counters(rows)


def test_a_german_locale():
    rows = read_text(KERNELS.translate(str.maketrans(".,", ",.")))
    assert list(rows.time_s) == [2e-5, 5e-4]


def test_runs_are_repetitions_but_a_report_counts_once():
    rows = read_text(KERNELS + KERNELS + KERNELS.replace("4,000,000", "4,000,001"))
    assert list(rows.repetition) == [0, 0, 1, 1]


def test_only_the_most_detailed_report_counts():
    rows = read_text(KERNELS + BY_SHAPE + RULED.replace("|", " "))
    assert rows[["size", "time_s"]].values.tolist() == [
        ["grid 65536 block 128", 6e-7],
        ["grid 64x2 block 32x8", 4e-7],
    ]
    assert "cuda_gpu_kern_sum is left out" in rows.attrs["notes"]


def test_trace():
    assert read_text(TRACE)[["platform", "region", "size", "time_s"]].values.tolist() == [
        ["Example GPU", "scan", "grid 1024 block 128", 2e-5]
    ]


def test_kernels_whose_names_were_cut_alike_stay_apart():
    text = KERNELS.replace("blur(float *, int)", "blur<fl…").replace("scan", "blur<fl…")
    assert list(read_text(text).region) == ["blur<fl…", "blur<fl… #2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (API, "--report cuda_gpu_kern_sum"),
        (COPIES, "--report cuda_gpu_kern_sum"),
        (CSV.replace("Instances", "Num Calls"), "--report cuda_gpu_kern_sum"),
        (CSV.replace("Name", "Range"), "--report cuda_gpu_kern_sum"),
        ("SKIPPED: a.sqlite does not contain CUDA kernel data.\n", "recorded no kernel"),
        (KERNELS[:-20], "line 4: the row is cut off"),
        (CSV.partition("int)")[0], "line 2: the row is cut off"),
        (CSV.replace(",20.000,", ",0.000,"), "line 2: .*--timeunit"),
    ],
    ids=["API", "copies", "API CSV", "NVTX", "skipped", "cut text", "cut CSV", "rounded"],
)
def test_refusals(text, message):
    with pytest.raises(HwsweepError, match=message):
        read_text(text)


@pytest.mark.parametrize("header", ["n,name,instances,time,avg", "Name,Minimum,Maximum,Range"])
def test_a_users_table_is_left_to_the_table_reader(tmp_path, header):
    (path := tmp_path / "mine.csv").write_text(header + "\n")
    assert not nsys.recognises(InputFile(path.name, path))
