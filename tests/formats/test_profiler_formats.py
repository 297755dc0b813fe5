"""Profilers' own files. The samples here are made up, in the layouts that the tools print."""

import csv
import io
import json
import re

import pytest
from pytest import approx

from hwsweep.errors import HwsweepError
from hwsweep.formats.profilers.cpu import likwid, papi_hl, perf
from hwsweep.formats.profilers.gpu import ncu, nvprof
from hwsweep.formats.source import InputFile
from testbed.capabilities import REAL_DATA, needs
from testbed.imports import imported

NCU_DETAILS = """\
==PROF== Connected to process 71 (/home/ada/blur)
checksum 12,34
"ID","Process ID","Kernel Name","Block Size","Grid Size","Device","CC","Section Name",\
"Metric Name","Metric Unit","Metric Value","Rule Name","Rule Description"
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Speed","Duration","us","12.50",
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Speed","Elapsed Cycles",\
"cycle","17,250",
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Speed","SM Frequency","Ghz",\
"1.38",
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Speed","Memory Throughput","%",\
"41.25",
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Speed","","","","Slow","Try, do."
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Memory","Memory Throughput",\
"Gbyte/s","640.50",
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Memory","L2 Hit Rate","%",\
"(!) n/a",
"0","71","blur(float *, int)","(32, 8, 1)","(64, 1, 1)","0","8.0","Launch","Cache Setting","",\
"CachePreferNone",
"1","71","blur(float *, int)","(32, 8, 1)","(128, 1, 1)","0","8.0","Speed","Duration","ms","1.25",
"""
NCU_OLD_HEADER = (
    '"ID","Process ID","Kernel Name","Kernel Time","Section Name","Metric Name","Metric Unit",'
    '"Metric Value"\n'
)
NCU_RAW = """\
"ID","Kernel Name","device__attribute_display_name","device__attribute_warp_size",\
"dram__bytes_read.sum","gpu__time_duration.sum","launch__block_size","launch__grid_size",\
"smsp__inst_executed.sum"
"","","","","Mbyte","usecond","","","inst"
"0","scan","Tesla V100","32","4.250000","8.500000","256","1,024","1,250,000"
"1","scan","Tesla V100","32","n/a","8.750000","256","1,024","1,250,016"
"""
NVPROF_METRICS = """\
==9== NVPROF is profiling process 9, command: ./blur
==9== Profiling result:
==9== Event result:
"Device","Kernel","Invocations","Event Name","Min","Max","Avg","Total"
"Tesla K80 (0)","blur(float*, int)",4,"active_cycles",900,1100,1000,4000

==9== Metric result:
"Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg"
"Tesla K80 (0)","blur(float*, int)",4,"gld_throughput","Loads",900.000000MB/s,2.000000GB/s,\
1.500000GB/s
"Tesla K80 (0)","blur(float*, int)",4,"gld_efficiency","Use",50.000000%,75.000000%,62.500000%
"Tesla K80 (0)","blur(float*, int)",4,"dram_utilization","Level","Low (1)","Mid (4)","Low (2)"
"Tesla K80 (0)","blur(float*, int)",4,"inst_executed","Count",<OVERFLOW>,<OVERFLOW>,<OVERFLOW>
"Tesla K80 (0)","scan(int*)",1,"inst_executed","Count",640,640,640
"""
NVPROF_TRACE = """\
==9== Profiling result:
"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z",\
"Registers Per Thread","Static SMem","Size","Device","Name"
ms,us,,,,,,,,KB,MB,,
1.000000,90.000000,,,,,,,,,4.000000,"Tesla K80 (1)","[CUDA memcpy HtoD]"
2.000000,25.500000,16,16,1,32,1,1,24,2.000000,,"Tesla K80 (1)","blur(float*, int) [104]"
3.000000,26.500000,16,16,1,32,1,1,24,2.000000,,"Tesla K80 (1)","blur(float*, int) [109]"
"""
LIKWID = """\
the program's own output
STRUCT,Info,3,,,
CPU name:,Example CPU 9000,,,,
CPU clock:,2.4 GHz,,,,
TABLE,Region sweep,Group 1 Raw,MEM,6,
Region Info,HWThread 0,HWThread 1,,,
RDTSC Runtime [s],0.251234,0.261234,,,
call count,1,1,,,
Event,Counter,HWThread 0,HWThread 1,,
INSTR_RETIRED_ANY,FIXC0,1000,2000,,
CAS_COUNT_RD,MBOX0C0,30,0,,
CAS_COUNT_RD,MBOX1C0,40,0,,
CAS_COUNT_RD,MBOX2C0,-,0,,
L2_MISSES,PMC0,nan,nan,,
TEMP_CORE,TMP0,50,60,,
TABLE,Region sweep,Group 1 Raw STAT,MEM,1,
Event,Counter,Sum,Min,Max,Avg
INSTR_RETIRED_ANY STAT,FIXC0,3000,1000,2000,1500
TABLE,Region sweep,Group 1 Metric,MEM,2,
Metric,HWThread 0,HWThread 1,,,
Runtime (RDTSC) [s],0.2512,0.2612,,,
CPI,0.5000,0.7500,,,
"""
PERF = """\
# started on Mon Jan  5 09:00:00 2026

250.75,msec,task-clock,250750000,100.00,0.998,CPUs utilized
900000,,cycles,125000000,49.85,3.589,GHz
1800000,,instructions,250750000,100.00,2.00,insn per cycle
,,,,,0.25,stalled cycles per insn
<not supported>,,cache-misses,0,100.00,,
251000000,ns,duration_time,251000000,100.00,1.001,G/sec
"""
SAMPLES = [NCU_DETAILS, NCU_RAW, NVPROF_METRICS, NVPROF_TRACE, LIKWID, PERF]
SAMPLE_NAMES = ["ncu details", "ncu raw", "nvprof metrics", "nvprof trace", "likwid", "perf"]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "run.txt"
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return imported(path, **options)

    return read


def counters(rows, at=0):
    """Those that were counted."""
    row = rows.filter(like="counter.").iloc[at].dropna()
    return {name.removeprefix("counter."): value for name, value in row.items()}


def ncu_old(*metrics):
    rows = ('"0","5","scan","2019-Oct-01 10:00:00","' + '","'.join(each) for each in metrics)
    return NCU_OLD_HEADER + "".join(row + '"\n' for row in rows)


def test_ncu_details_give_a_row_for_each_launch(read):
    rows = read(NCU_DETAILS)
    assert list(rows.time_s) == [12.5e-6, 1.25e-3]
    assert list(rows["size"]) == ["grid 64 block 32x8", "grid 128 block 32x8"]
    assert set(rows.region) == {"blur(float *, int)"}
    assert set(rows.counter_source) == {"cupti"}
    assert counters(rows) == {
        "Elapsed Cycles": 17250,
        "SM Frequency": 1.38e9,
        "Memory Throughput": 41.25,
        "Memory Throughput [byte/s]": 640.5e9,
    }
    assert "Cache Setting" in rows.attrs["notes"]


def test_old_ncu_details_and_runs_appended_to_one_file(read):
    run = ncu_old(
        ("Speed", "Duration", "nsecond", "406,240"),
        ("Launch", "Grid Size", "", "1,024"),
        ("Launch", "Block Size", "", "64"),
        ("Warps", "Block Size", "", "2"),
    )
    rows = read(run + "==PROF== Connected to process 5\n" + run)
    assert list(rows.time_s) == [4.0624e-4] * 2
    assert list(rows.repetition) == [0, 1]
    assert set(rows["size"]) == {"grid 1024 block 64"}
    assert counters(rows) == {"Grid Size": 1024, "Block Size": 64, "Block Size [Warps]": 2}


@pytest.mark.parametrize(
    ("unit", "name", "value"),
    [
        ("cycle/nsecond", "x", 2e9),
        ("Kbyte/block", "x", 2000),
        ("Tbyte/second", "x", 2e12),
        ("KiB", "x", 2048),
        ("register/thread", "x", 2),
        ("SM", "x", 2),
        ("Kwidget", "x [Kwidget]", 2),
    ],
)
def test_units(read, unit, name, value):
    rows = read(ncu_old(("Speed", "x", unit, "2")))
    assert counters(rows) == {name: value}
    assert ("is unknown" in rows.attrs["notes"]) == (name != "x")


def test_ncu_in_a_german_locale(read):
    duration = ("Speed", "Duration", "nsecond", "406.240")
    assert read(ncu_old(duration, ("Speed", "SOL FB", "%", "46,47"))).time_s[0] == 4.0624e-4
    with pytest.raises(HwsweepError, match=r"line 2.*--decimal"):
        read(ncu_old(duration))
    assert read(ncu_old(duration), decimal="comma").time_s[0] == 4.0624e-4


def test_ncu_raw_page(read):
    rows = read(NCU_RAW)
    assert list(rows.time_s) == [8.5e-6, 8.75e-6]
    assert (rows.platform[0], rows["size"][0]) == ("Tesla V100", "grid 1024 block 256")
    assert counters(rows)["dram__bytes_read.sum"] == 4.25e6
    assert counters(rows, 1) == {
        "launch__block_size": 256,
        "launch__grid_size": 1024,
        "smsp__inst_executed.sum": 1250016,
    }


def test_ncu_summary_gives_the_averages(read):
    rows = read(
        '"Process ID","Kernel Name","Block Size","Grid Size","Invocations","Metric Name",'
        '"Metric Unit","Minimum","Maximum","Average"\n'
        '"5","scan","(64, 1, 1)","(8, 1, 1)","9","gpu__time_duration.sum","us","1","4","2.00"\n'
        '"5","scan","(64, 1, 1)","(8, 1, 1)","9","dram__bytes.sum","byte","1.00","9,000.00",'
        '"1,500.50"\n'
        '"5","scan","(64, 1, 1)","(4, 1, 1)","2","gpu__time_duration.sum","us","1","1","1.00"\n'
    )
    assert list(rows.time_s) == [2e-6, 1e-6]
    assert counters(rows) == {"dram__bytes.sum": 1500.5}


def test_nvprof_events_and_metrics_share_a_row(read):
    rows = read(NVPROF_METRICS)
    assert list(rows.region) == ["blur(float*, int)", "scan(int*)"]
    assert set(rows.platform) == {"Tesla K80"}
    assert counters(rows) == {
        "active_cycles": 1000,
        "gld_throughput": 1.5 * 2**30,
        "gld_efficiency": 62.5,
        "dram_utilization": 2,
    }
    assert list(read(NVPROF_METRICS * 2).repetition) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "text",
    [
        """\
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,ms,
"GPU activities",80.0,4.0,8,500.0,400.0,0.6,"blur(float*, int)"
"GPU activities",20.0,1.0,1,1000.0,1000.0,1.0,"[CUDA memcpy HtoD]"
"API calls",100.0,9.0,1,9000.0,9000.0,9.0,"cudaMalloc"
==9== Unified Memory profiling result:
"Device","Count","Avg Size","Min Size","Max Size","Total Size","Total Time","Name"
"Tesla K80 (0)",2,4KB,4KB,4KB,8KB,3us,"Host To Device"
==9== NVTX result:
==9==       Range "step"
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,ms,
"GPU activities",100.0,2.0,4,500.0,400.0,0.6,"blur(float*, int)"
""",
        """\
==9== Profiling result:
"Time(%)","Time","Calls","Avg","Min","Max","Name"
%,ms,,us,us,ms,
80.0,4.0,8,500.0,400.0,0.6,"blur(float*, int)"
20.0,1.0,1,1000.0,1000.0,1.0,"[CUDA memset]"

==9== API calls:
"Time(%)","Time","Calls","Avg","Min","Max","Name"
%,ms,,ms,ms,ms,
100.0,9.0,1,9.0,9.0,9.0,"cudaMalloc"
""",
    ],
    ids=["new", "old"],
)
def test_nvprof_time_summary_holds_only_kernels(read, text):
    rows = read(text)
    assert rows[["region", "time_s"]].values.tolist() == [["blur(float*, int)", 5e-4]]


def test_nvprof_traces(read):
    rows = read(NVPROF_TRACE)
    assert list(rows.time_s) == [25.5e-6, 26.5e-6]
    assert set(rows.region) == {"blur(float*, int)"}
    assert set(rows["size"]) == {"grid 16x16 block 32"}
    assert counters(rows) == {"Registers Per Thread": 24, "Static SMem": 2048}
    rows = read(
        '"Device","Context","Stream","Kernel","Correlation_ID","ipc","gst_throughput"\n'
        ",,,,,,MB/s\n"
        '"Tesla K80 (0)","1","7","scan(int*)",31,0.750000,2.000000\n'
    )
    assert counters(rows) == {"ipc": 0.75, "gst_throughput": 2**21}


def papi_region(name, nanoseconds, instructions):
    return {
        "name": name,
        "parent_region_id": "-1",
        "cycles": "7",
        "real_time_nsec": str(nanoseconds),
        "PAPI_TOT_INS": instructions,
        "coretemp:::temp1": str(nanoseconds // 10),
    }


def papi(*threads):
    return {
        "papi_version": "7.1.0.0",
        "cpu_info": "Example CPU 9000",
        "event_definitions": {"coretemp:::temp1": {"component": "coretemp", "type": "instant"}},
        "threads": {at: {"regions": dict(enumerate(each))} for at, each in enumerate(threads)},
    }


def test_papi_joins_the_threads_of_each_call(read):
    with_reads = {"region_value": "10", "read_1": "4"}
    first = [papi_region("init", 100, "1"), papi_region("work", 400, with_reads)]
    second = [papi_region("work", 600, "20"), papi_region("work", 300, "5")]
    rows = read(papi(first, second))
    assert list(rows.region) == ["init", "work", "work"]
    assert list(rows.time_s) == [1e-7, 6e-7, 3e-7]
    assert list(rows["param.threads"]) == [1, 2, 1]
    assert counters(rows, 1) == {"PAPI_TOT_INS": 30, "coretemp:::temp1": 50}
    assert (rows.platform[0], rows.counter_source[0]) == ("Example CPU 9000", "papi")


def test_papi_hides_no_negative_count_in_a_sum(read):
    first = [papi_region("work", 400, "-40"), papi_region("end", 100, "-3")]
    rows = read(papi(first, [papi_region("work", 600, "100")]))
    assert counters(rows) == {"coretemp:::temp1": 50}
    assert counters(rows, 1)["PAPI_TOT_INS"] == -3
    assert "PAPI_TOT_INS is left empty where one of the counts" in rows.attrs["notes"]


def test_papi_6_0_0(read):
    work = {"region_count": "3", "cycles": "4000000", "PAPI_TOT_INS": {"total": "9", "read_1": "2"}}
    rows = read({"cpu in mhz": "2000", "threads": [{"id": "14", "regions": [{"work": work}]}]})
    assert (rows.region[0], rows.time_s[0], counters(rows)) == ("work", 0.002, {"PAPI_TOT_INS": 9})
    assert "estimated" in rows.attrs["notes"]


def test_likwid_sums_threads_and_memory_channels(read):
    rows = read(LIKWID)
    assert rows[["platform", "region", "time_s", "counter_source"]].values.tolist() == [
        ["Example CPU 9000", "sweep", 0.261234, "likwid"]
    ]
    assert counters(rows) == {"INSTR_RETIRED_ANY": 3000, "CAS_COUNT_RD": 70, "TEMP_CORE": 60}
    assert list(rows["param.threads"]) == [2]


def test_likwid_groups_without_markers(read):
    rows = read(
        "TABLE,Group 1 Raw,L2,1\nEvent,Counter,Core 0\nL1D_REPLACEMENT,PMC0,1.250000e+12\n"
        "TABLE,Group 1 Metric,L2,1\nMetric,Core 0,\nRuntime (RDTSC) [s],2.0015,\n"
        "TABLE,Group 2 Raw,Custom,4\nEvent,Counter,Core 0\nRuntime (RDTSC) [s],TSC,1.500000e+00\n"
        "UOPS,PMC0,8\nUOPS,PMC1,8\nUOPS,PMC2:EDGEDETECT,3\n"
    )
    assert list(rows.time_s) == [2.0015, 1.5]
    assert counters(rows) == {"L1D_REPLACEMENT": 1.25e12}
    assert counters(rows, 1) == {"UOPS": 8, "UOPS:EDGEDETECT": 3}


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", ":", "@@"])
@pytest.mark.parametrize("mark", ".,")
def test_perf_with_any_separator_in_any_locale(read, separator, mark):
    rows = read(PERF.replace(",", separator).replace(".", mark))
    assert (list(rows.time_s), rows.counter_source[0]) == ([0.251], "perf")
    assert counters(rows) == {"task-clock": 0.25075, "cycles": 9e5, "instructions": 1.8e6}
    assert "scaled up by perf: cycles (49.85%)\n" in rows.attrs["notes"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CPU0,5,,cycles,9,100.00,,\nCPU1,7,,cycles,9,100.00,,", {"cycles": 12}),
        ("S0-D0-C0,2,5,,cycles,9,100.00\nS0-D0-C1,2,7,,cycles,9,100.00", {"cycles": 12}),
        ("S0,8,5,,cycles,1.50%,9,100.00,,\nS1,8,7,,cycles,0.25%,9,100.00,,", {"cycles": 12}),
        ("a b-41,5,,cycles,9,100.00,,\na b-42,<not counted>,,cycles,0,100.00,,", {"cycles": 5}),
        (
            "5,,cpu_core/cycles/u,9,100.00,,\n<not counted>,,cpu_atom/cycles/u,0,0.00,,",
            {"cpu_core/cycles/u": 5},
        ),
        ("5,,cpu/event=0x3c,umask=0x1/,9,100.00,,", {"cpu/event=0x3c,umask=0x1/": 5}),
        ("1.50,MiB,uncore_imc/data_reads/,9,100.00,,", {"uncore_imc/data_reads/": 1.5 * 2**20}),
        ("2.500000,,task-clock\n5,,cycles", {"task-clock": 0.0025, "cycles": 5}),
        ("2500000,,task-clock,2500000,100.00,,", {"task-clock": 0.0025}),
    ],
)
def test_perf_layouts(read, text, expected):
    rows = read(text)
    assert (len(rows), counters(rows)) == (1, expected)


def test_perf_runs_and_intervals(read):
    assert list(read(PERF * 3).repetition) == [0, 1, 2]
    assert list(read(PERF.partition("\n")[2] * 2).repetition) == [0, 1]
    rows = read(
        "  1.000500000,CPU0,5,,cycles,9,100.00,,\n  1.000500000,CPU1,6,,cycles,9,100.00,,\n"
        "  1.250500000,CPU0,1,,cycles,9,100.00,,\n  1.250500000,CPU1,2,,cycles,9,100.00,,\n"
        "      summary,CPU0,6,,cycles,9,100.00,,\n      summary,CPU1,8,,cycles,9,100.00,,\n"
    )
    assert rows[["time_s", "counter.cycles"]].values.tolist() == [[1.0005, 11], [0.25, 3]]


@pytest.mark.parametrize("text", SAMPLES, ids=SAMPLE_NAMES)
def test_saved_again_by_a_german_spreadsheet(read, text):
    def german(cell):
        is_number = re.fullmatch(r"[\d.,]+(%|.B/s)?", cell)
        return cell.translate(str.maketrans(".,", ",.")) if is_number else cell

    rows = [["Measurements of Monday"], *csv.reader(io.StringIO(text))]
    width, saved = max(map(len, rows)), io.StringIO()
    for row in rows:
        padded = [*map(german, row), *[""] * (width - len(row))]
        csv.writer(saved, delimiter=";").writerows([padded, [""] * width])
    assert read(saved.getvalue()).equals(read(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NCU_DETAILS[:-5], "line 12: the row is cut off"),
        (NCU_DETAILS[:-40] + "\n", "line 12: the row is cut off"),
        (NCU_DETAILS.replace('"17,250"', "17,250"), "line 5: the row has more values"),
        (NCU_DETAILS.replace("12.50", "12.5O"), "line 4: '12.5O'.* not a number"),
        (NCU_DETAILS.replace('"us"', '"tick"'), "line 4: 'tick' is not a unit of time"),
        (NCU_RAW.replace('"1,250,000"', "1,250,000"), "line 3: the row has more values"),
        (NCU_OLD_HEADER, "holds no measurement"),
        (NVPROF_METRICS[:-8], "line 13: the row is cut off"),
        (NVPROF_TRACE.replace("ms,us,,,,,,,,KB,MB,,\n", ""), "line 4: .*--time-unit"),
        (NVPROF_TRACE.replace("25.500000,16,", "25.500000,,"), "line 5: the grid lacks a size"),
        (LIKWID.replace("1 Metric,", "1,"), "line 19: the title is not like"),
        (LIKWID.partition("L2_MISSES")[0], "line 5: the table should have 6 rows"),
        (LIKWID.replace("1000,2000,,", "1000"), "line 10: the row is cut off"),
        (PERF.replace("900000", "9OOOOO"), "line 4: .* not a whole line"),
        (PERF + "77,,page-fa", "line 9: .* not a whole line"),
        ("1,,cycles,9,100.00\n2,,cs,9,100.00\n3,,cs,9,100.00", "line 3: .*new run"),
        (papi([papi_region("work", 1, "many")]), "PAPI_TOT_INS of 'work' is 'many'"),
        ({"papi_version": "7", "threads": {"0": {"regions": 3}}}, "'regions' are not as PAPI"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_names_its_cause(read, text, message):
    with pytest.raises(HwsweepError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Kernel Name,gpu__time_duration.sum,dram__bytes.sum\nscan,1.5,100\n",
        "Device,Context,Stream,Kernel,ipc\nK80,1,7,scan,0.5\n",
        "Start,Duration,Grid X,Block X,Name\n0,1.5,16,32,scan\n",
        "threads,note,region,cycles,time\n4,,gemm,123456,12.50\n",
        "threads,unit,event\n4,,cycles\n",
        "table,group,cycles\nTABLE,Group 1,5\n",
    ],
)
def test_a_users_table_is_left_to_the_table_reader(tmp_path, text):
    (path := tmp_path / "mine.csv").write_text(text)
    source = InputFile(path.name, path)
    assert not any(each.recognises(source) for each in (ncu, nvprof, papi_hl, likwid, perf))


@needs("real data")
def test_real_ncu_details():
    rows = imported(REAL_DATA / "profilers/ncu-details/cublaslt_ncu.log")
    assert list(rows.time_s) == [4.0624e-4]
    assert rows.region[0].startswith("cutlass3x_sm100_tensorop_s64x256x32gemm_")
    assert counters(rows)["Elapsed Cycles"] == 508757
    assert counters(rows)["Registers Per Thread"] == 168


@needs("real data")
def test_real_papi():
    folder = REAL_DATA / "profilers/papi-hl"
    totals = [(10393, 90322), (10451, 90320), (10451, 90386), (10451, 90386)]
    for rank, (init, work) in enumerate(totals):
        rows = imported(folder / f"mpi_omp/rank_{rank:06}.json")
        sums = rows.groupby("region")["counter.PAPI_TOT_INS"].sum()
        assert (sums["init"], sums["work"], "init_rank_1" in sums) == (init, work, rank == 1)
        assert (rows.region == "work").sum() == 4
    rows = imported(folder / "serial/rank_533106.json")
    assert len(rows) == 14
    assert counters(rows, 1)["PAPI_TOT_INS"] == 264056194866
    assert (rows.region[3], rows.time_s[3]) == ("matrix_multiply_classic", approx(8.880627645))
    assert counters(rows, 3)["PAPI_FP_OPS"] == 2002938596
    assert "counter.cycles" not in rows


@needs("real data")
def test_real_perf():
    folder = REAL_DATA / "profilers/perf-stat"
    rows = imported(folder / "comma.csv")
    assert counters(rows) == {"task-clock": 0.0012, "page-faults": 76, "context-switches": 1}
    assert rows["counter.cycles"].isna().all()
    rows = imported(folder / "semicolon_repeat3.csv")
    assert counters(rows) == {"task-clock": 0.00115, "page-faults": 74}
    faults = imported(folder / "interval.csv")["counter.page-faults"]
    assert list(faults.fillna(-1)) == [74, -1, -1, 0]
