"""Known tools' files are refused by name. The shapes are the tools', and the rest is made up."""

import sqlite3
import tarfile
from contextlib import closing

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.source import InputFile
from hwsweep.formats.unreadable import refuse_if_known
from testbed.imports import imported

KNOWN = [
    ("PERFILE2h\0\0", "perf record.*perf stat"),
    ("# Samples: 2K of event 'cycles'\n# Overhead  Command\n 90.00%  fill\n", "perf report"),
    ("  fill 4021 [002]  512.250000:   250000 cycles:u:  4011a0 main+0x10\n", "perf script"),
    (" Percent |\tSource code & Disassembly of fill\n", "perf annotate"),
    ("NVIDIA Tegra Profiler Report 1\0", "Nsight Systems.*cuda_gpu_kern_sum"),
    ("NVR\0\1", "Nsight Compute.*--csv"),
    ("Performance counter statistics:\n\n  1,300  cpu-cycles  # 1.3 GHz\n", "simpleperf"),
    ("gmon\1\0\0\0", "gprof"),
    ("  %   cumulative   self\n time   seconds   seconds  name\n 90.0  1.5  1.5  f\n", "gprof"),
    ("cmd: fill\nevents: Ir Dr Dw\n12 4 2 1\n", "Cachegrind"),
    ("Function,CPU Time,CPU Time:Effective Time,Module\nf,1.5,1.5,fill\n", "VTune"),
    ("Function  CPU Time  Module  Function (Full)\nf  1.5s  fill  f(int)\n", "VTune"),
    ('"ID","Function Call Sites and Loops","Self Time"\n"1","f","1.5s"\n', "Advisor"),
    ('"10 HOTTEST FUNCTIONS (Sort Event - CPU_TIME)"\nFUNCTION,CPU_TIME\nf,1.5\n', "uProf"),
    ("System,System,System\nDate,Time,EXEC,IPC,FREQ,AFREQ\n", "Intel PCM"),
    ("Estimated aggregate size of event trace:  12kB\n", "scorep-score"),
    ("\3BOTF2\0\1", "OTF2"),
    ('2 templated_functions_MULTI_TIME\n"f" 1 0 15 15 0\n', "TAU"),
    ("%Time    Exclusive    Inclusive       #Call\n100.0  15  15  1\n", "pprof"),
    ("HPCRUN-profile____04.00\0", "HPCToolkit"),
    ("CrayPat/X:  Version 1.0\n", "CrayPat"),
    ("@ mpiP\n@ Command : fill\n", "mpiP"),
    ("Path  Min time/rank Max time/rank\nmain  1.5  1.6\n", "Caliper.*CALI_CONFIG=spot"),
    ('{"data": [], "columns": [], "column_metadata": []}', "Caliper"),
    ("Available native events and hardware information.\n", "PAPI's events"),
    ('{"fill": {"Region count": 1, "Real time in s": 1.5}}', "papi_hl_output_writer.*rank_"),
    ("Hardware Thread Topology\nSockets:\t2\n", "likwid-topology"),
    ("LIKWID MICRO BENCHMARK\nTest: copy\n", "likwid-bench"),
    ('\tCommand being timed: "fill 1,2"\n\tUser time (seconds): 1.50\n', "GNU time"),
    ("real\t0m1,500s\nuser\t0m1,400s\nsys\t0m0,100s\n" * 2, "shell's time"),
    ("real 1.50\nuser 1.40\nsys 0.10\n", "shell's time"),
    ("| NVIDIA-SMI 500.1   Driver Version: 500.1 |\n", "nvidia-smi"),
    ("timestamp, name, power.draw [W], temperature.gpu\n0, G1, 50 W, 40\n", "nvidia-smi"),
    ("===== ROCm System Management Interface =====\n", "rocm-smi"),
    ('{"traceEvents": []}', "Chrome"),
    ('[{"name": "f", "ph": "X", "pid": 1}]', "Chrome"),
    ('[{"benchmark": "f", "primaryMetric": {}}]', "JMH"),
    ('{"machine_info": {}, "benchmarks": []}', "pytest-benchmark"),
    ('{"mean": {"confidence_interval": {}, "point_estimate": 1.5}}', "Criterion"),
    ('{"devices": [], "benchmarks": [{"axes": []}]}', "NVBench"),
    ("Benchmark   Time   CPU   Time Old   Time New\nf  -0.1  -0.1  10  9\n", "compare.py"),
]


@pytest.mark.parametrize(("content", "message"), KNOWN)
def test_a_known_tool_is_named(tmp_path, content, message):
    (tmp_path / "out").write_text(content)
    with pytest.raises(HwsweepError, match=f"out: it is .*{message}"):
        imported(tmp_path / "out")


@pytest.mark.parametrize(
    ("table", "tool"),
    [("rocpd_op", "rocprof"), ("StringIds", "Nsight"), ("CUPTI_ACTIVITY_KIND_KERNEL", "nvprof")],
)
def test_a_database_is_known_by_its_tables(tmp_path, table, tool):
    with closing(sqlite3.connect(tmp_path / "out")) as database:
        database.execute(f"create table {table} (id)")
    with pytest.raises(HwsweepError, match=f"it is an? {tool}"):
        imported(tmp_path / "out")


def test_a_cube_profile_is_known_by_its_members(tmp_path):
    (tmp_path / "0.data").write_bytes(b"CUBEX.DATA\0\0")
    with tarfile.open(tmp_path / "profile.cubex", "w") as archive:
        archive.add(tmp_path / "0.data", "0.data")
    with pytest.raises(HwsweepError, match="Score-P"):
        imported(tmp_path / "profile.cubex")


@pytest.mark.parametrize(
    "table",
    [
        "threads real user sys\n1 1.5 1.4 0.1\n",
        "Function,CPU Time,Module\nf,1.5,fill\n",
        "threads,time_s,CPU Time:Total\n1,1.5,1.4\n",
        "kernel, time_s, power.draw [W]\nf, 1.5, 50\n",
        "tool,time_s\nmpiP,1.5\nAMD uProf,1.6\nCrayPat,1.7\n",
        "| NVIDIA-SMI 500.1 |\nkernel,time_s\nf,1.5\n\nreal\t0m1.500s\n",
    ],
)
def test_a_table_of_ones_own_is_not_claimed(tmp_path, table):
    (tmp_path / "out").write_text(table)
    refuse_if_known(InputFile("out", tmp_path / "out"))
