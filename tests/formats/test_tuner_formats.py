"""The autotuners' formats. The fixtures are made up; only the last tests read real measurements."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners import kernel_tuner
from hwsweep.formats.tuners.t4 import write_t4
from testbed.capabilities import REAL_DATA, needs
from testbed.imports import imported

READS = "dram__sectors_read.sum"


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        path = tmp_path / "sample.txt"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return imported(path, **options)

    return read


def names(rows, prefix):
    return [name.removeprefix(prefix) for name in rows if name.startswith(prefix)]


def values(column):
    return [None if pd.isna(value) else value for value in column]


def launch(duration, reads=None, remaining=0):
    counters = [{"Name": READS, "Type": "Double", "Value": reads}] if reads else []
    profile = {"RemainingProfilingRuns": remaining, "Counters": counters}
    return {"Duration": duration, "Overhead": 900, "PowerUsage": 70, "ProfilingData": profile}


def ktt_result(tile, *launches, status="Ok"):
    return {
        "KernelName": "blur",
        "Status": status,
        "Configuration": [{"Name": "TILE", "Value": tile, "ValueType": "UnsignedInt"}],
        "ComputationResults": list(launches),
        "ExtraDuration": 50,
        "TotalDuration": 50 + sum(each["Duration"] for each in launches),
    }


def ktt(*results, unit="Microseconds"):
    metadata = {"Device": "Card 1", "KttVersion": "2.1.0", "TimeUnit": unit}
    return {"Metadata": metadata, "Results": list(results)}


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("Nanoseconds", 4e-9), ("Microseconds", 4e-6), ("Milliseconds", 4e-3), ("Seconds", 4)],
)
def test_ktt_gives_the_kernels_time_in_the_files_unit(read, unit, seconds):
    rows = read(ktt(ktt_result(8, launch(4, reads=640)), unit=unit))
    row = rows.iloc[0]
    assert (row.platform, row.region, row["param.TILE"]) == ("Card 1", "blur", 8)
    assert row.time_s == pytest.approx(seconds)
    assert (names(rows, "counter."), row.counter_source) == ([READS], "cupti")
    assert "PowerUsage" in rows.attrs["notes"]


def test_ktt_failures_stay_without_a_time(read):
    errors = ["CompilationFailed", "ComputationFailed", "DeviceLimitsExceeded", "ValidationFailed"]
    rows = read(ktt(*(ktt_result(at, launch(3), status=each) for at, each in enumerate(errors))))
    assert list(rows.status) == ["compile_failed", "run_failed", "run_failed", "wrong_result"]
    assert list(rows.error) == errors
    assert rows.time_s.isna().all()


def test_ktt_sums_launches_and_drops_the_time_of_unfinished_profiling(read):
    several = ktt_result(8, launch(1, reads=10), launch(5, reads=20))
    rows = read(ktt(several, ktt_result(16, launch(700, remaining=1))))
    assert values(rows.time_s) == [pytest.approx(6e-6), None]
    assert values(rows[f"counter.{READS}"]) == [20, None]


KTT_XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<TuningData>
 <Metadata Device="Card 1" KttVersion="2.1.0" TimeUnit="Microseconds"/>
 <Results>
  <KernelResult KernelName="blur" Status="Ok" TotalDuration="54">
   <Configuration><Pair Name="TILE" ValueType="UnsignedInt" Value="8"/></Configuration>
   <ComputationResults><ComputationResult Duration="4" Overhead="900">
    <ProfilingData RemainingProfilingRuns="0">
     <Counters><Counter Name="{READS}" Type="Double" Value="6.4e+02"/></Counters>
    </ProfilingData>
   </ComputationResult></ComputationResults>
  </KernelResult>
  <KernelResult KernelName="blur" Status="ComputationFailed" TotalDuration="0">
   <Configuration><Pair Name="TILE" ValueType="UnsignedInt" Value="16"/></Configuration>
   <ComputationResults/>
  </KernelResult>
 </Results>
</TuningData>
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ktt_xml_gives_the_same_as_its_json(read, encoding):
    results = ktt_result(8, launch(4, reads=640)), ktt_result(16, status="ComputationFailed")
    pd.testing.assert_frame_equal(read(KTT_XML, encoding), read(ktt(*results)))


@pytest.mark.parametrize(
    ("attributes", "value"),
    [
        ('ValueType="Bool" Value="true"', 1),
        ('ValueType="String" Value="08"', "08"),
        ('IsDouble="true" Value="0.25"', 0.25),
    ],
)
def test_ktt_xml_parameters_keep_their_type(read, attributes, value):
    rows = read(KTT_XML.replace('ValueType="UnsignedInt" Value="8"', attributes))
    assert rows["param.TILE"][0] == value


KTT_CSV = f"""Kernel name,Computation duration (us),Global size,Local size,TILE,LOCAL_SIZE,\
{READS},achieved_occupancy,Maximum work-group size,Registers count
blur,12.5,4096,64,8,1,2.5e+06,0.75,1024,20
blur,10.25,4096,128,16,0,640,0.5,1024,24
blur,11,4096,128,32,0,1024,24
"""


def test_ktt_csv_tells_parameters_from_counters(read):
    rows = read(KTT_CSV)
    assert names(rows, "param.") == ["TILE", "LOCAL_SIZE"]
    assert names(rows, "counter.") == [READS, "achieved_occupancy"]
    assert list(rows.time_s) == pytest.approx([12.5e-6, 10.25e-6, 11e-6])
    assert values(rows[f"counter.{READS}"]) == [2.5e6, 640, None]
    assert list(rows.counter_source) == ["cupti", "cupti", "none"]
    assert "parameters: TILE, LOCAL_SIZE" in rows.attrs["notes"]


def test_ktt_csv_as_a_spreadsheet_saves_it(read):
    header, body = KTT_CSV.replace(",", ";").split("\n", 1)
    saved = f"Tuning of blur;;\n\n{header}\n{body.replace('.', ',').rstrip()};;\n;;;\n"
    pd.testing.assert_frame_equal(read(saved, "utf-16"), read(KTT_CSV))


def test_ktt_csv_leaves_out_rows_of_units_and_totals(read):
    header, body = KTT_CSV.split("\n", 1)
    rows = read(f"{header}\n-,us,-,-,-,-,-,-,-,-\n{body}Total,33,12288,320,56,1,9,1,3072,68\n")
    pd.testing.assert_frame_equal(rows, read(KTT_CSV))
    assert "line 6 is left out" in rows.attrs["notes"]


def test_ktt_csv_asks_about_counters_that_it_does_not_know(read):
    text = KTT_CSV.replace(READS, "Wavefronts").replace("achieved_occupancy", "VALUBusy")
    with pytest.raises(HwsweepError, match="line 1: 'Wavefronts' may be a parameter or a counter"):
        read(text)
    columns = {"counter": "wavefronts", "ignore": "LOCAL_SIZE", "size": "Global size"}
    rows = read(text, columns=columns)
    assert names(rows, "param.") == ["TILE"]
    assert names(rows, "counter.") == ["Wavefronts", "VALUBusy"]
    assert (rows["size"][0], rows.counter_source[0]) == ("4096", "unknown")


def test_ktt_csv_takes_a_named_column_as_a_parameter(read):
    rows = read(KTT_CSV.replace("LOCAL_SIZE", "ipc"), columns={"param": "ipc"})
    assert names(rows, "param.") == ["TILE", "ipc"]


def test_ktt_csv_keeps_the_failures_listed_below(read):
    rows = read(
        f"{KTT_CSV}\nKernel name,Error message,Global size,Local size,TILE,LOCAL_SIZE,{READS}\n"
        "blur,Results differ,4096,64,64,1\nblur,CL_BUILD_PROGRAM_FAILURE,4096,64,128,1\n"
        "blur,out of resources,4096,64,256,1\n"
    )
    assert list(rows.status[3:]) == ["wrong_result", "compile_failed", "run_failed"]
    assert list(rows["param.TILE"][3:]) == [64, 128, 256]


def t4_result(tile, time=2.0, unit="", runtimes=(1.0, 3.0), invalidity="correct", **measured):
    measurements = [{"name": "time", "value": time, "unit": unit}]
    measurements += [{"name": name, "value": value} for name, value in measured.items()]
    return {
        "configuration": {"tile": tile},
        "times": {"compilation": 800, "runtimes": list(runtimes)},
        "invalidity": invalidity,
        "correctness": 1,
        "measurements": measurements,
    }


def t4(*results, **metadata):
    return {"schema_version": "1.0.0", "metadata": metadata, "results": list(results)}


def test_t4_gives_each_run_and_the_counters_once(read):
    counted = t4_result(8, **{READS: 640, "GFLOP/s": 90})
    rows = read(t4(counted, t4_result(16, runtimes=()), timeunit="miliseconds"))
    assert list(rows.time_s) == [1e-3, 3e-3, 2e-3]
    assert names(rows, "counter.") == [READS]
    assert values(rows[f"counter.{READS}"]) == [640, None, None]
    assert list(rows.counter_source) == ["cupti", "none", "none"]
    assert "GFLOP/s" in rows.attrs["notes"]


def test_t4_takes_the_unit_from_the_measurement_or_the_user(read):
    assert list(read(t4(t4_result(8, unit="ms"))).time_s) == [1e-3, 3e-3]
    assert list(read(t4(t4_result(8)), time_unit="s").time_s) == [1, 3]


def test_t4_failures_stay(read):
    words = ["compile", "constraints", "runtime", "correctness", "timeout"]
    results = [t4_result(at, invalidity=word) for at, word in enumerate(words)]
    results += [t4_result(5, time="RuntimeFailedConfig"), t4_result(6) | {"correctness": 0}]
    rows = read(t4(*results))
    assert list(rows.status) == [
        *("compile_failed", "compile_failed", "run_failed", "wrong_result", "timeout"),
        *("run_failed", "wrong_result"),
    ]
    assert rows.error.notna().all()


def test_written_t4_reads_back(tmp_path):
    columns = {
        "platform": ["Card 1"] * 6,
        "region": ["gpu/blur"] * 6,
        "size": ["L2x0.5"] * 6,
        "param.tile": [8, 8, 16, 32, 64, 128],
        "param.layout": ["rows"] * 6,
        "status": ["ok", "ok", "compile_failed", "run_failed", "wrong_result", "timeout"],
        "time_s": [1 / 3, 7e-7, None, None, None, None],
        "error": [None, None, "no such type", "launch", "differs", "slow"],
        "counter.Wavefronts": [640.0, *[None] * 5],
    }
    write_t4(pa.table(columns), path := tmp_path / "sweep.json")
    rows = imported(path)
    assert {name: values(rows[name]) for name in columns} == columns
    for result in json.loads(path.read_text())["results"]:
        assert {"configuration", "times", "invalidity", "correctness"} <= result.keys()
        assert all(isinstance(each["value"], float) for each in result["measurements"])


CACHE_ENTRIES = [
    '\n"8": {"tile": 8, "time": 2.0, "times": [1.0, 3e+0], "GFLOP/s": 90, "compile_time": 800}',
    '\n"16": {"tile": 16, "time": "RuntimeFailedConfig", "x": [null, -Infinity, "\\u00e9}"]}',
    '\n"32": {"tile": 32, "time": 4.5, "nested": {"fine": true}, "energy": -1.5e-3}',
]
CACHE_HEADER = (
    '{\n"device_name": "Card 1", "kernel_name": "blur", "problem_size": [64, 32],\n'
    '"tune_params_keys": ["tile"], "tune_params": {"tile": [8, 16, 32]}, "cache": {'
)
CACHE = CACHE_HEADER + ",".join(CACHE_ENTRIES) + "}\n}"


def test_a_cache_gives_each_run_in_milliseconds(read):
    rows = read(CACHE)
    assert tuple(rows.loc[0, ["platform", "region", "size"]]) == ("Card 1", "blur", "64x32")
    assert values(rows.time_s) == [1e-3, 3e-3, None, pytest.approx(4.5e-3)]
    assert list(rows.status) == ["ok", "ok", "run_failed", "ok"]
    assert not names(rows, "counter.")
    assert "cut off" not in rows.attrs["notes"]
    assert names(read(CACHE, columns={"counter": "energy"}), "counter.") == ["energy"]


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        ('"__error__": "CompilationFailedConfig"', "compile_failed"),
        ('"GFLOP/s": "InvalidConfig"', "compile_failed"),
        ('"time": 1e20', "run_failed"),
    ],
)
def test_a_cache_marks_failures_in_several_ways(read, failure, status):
    assert read(CACHE.replace('"time": "RuntimeFailedConfig"', failure)).status[2] == status


def test_a_cache_cut_at_any_byte_gives_every_whole_entry(tmp_path):
    path = tmp_path / "cache.json"
    for length in range(1, len(CACHE)):
        path.write_text(CACHE[:length] + "\0" * (length % 2) * (length > 2))
        source = InputFile(path.name, path)
        tables = kernel_tuner.read(source)
        if whole := sum(entry in CACHE[:length] for entry in CACHE_ENTRIES):
            assert set(next(tables)["param.tile"].to_pylist()) == set([8, 16, 32][:whole])
            assert any("cut off" in note for note in source.notes)
        else:
            with pytest.raises(HwsweepError, match="cut off"):
                next(tables)


@pytest.mark.parametrize("end", ["}\n}", ","])
@pytest.mark.parametrize(
    "damaged",
    [
        CACHE_ENTRIES[1][:-1],
        CACHE_ENTRIES[1] + "}",
        CACHE_ENTRIES[1][:30],
        CACHE_ENTRIES[1].replace("16,", "16 ?"),
    ],
)
def test_a_cache_damaged_in_the_middle_is_refused(read, damaged, end):
    with pytest.raises(HwsweepError, match=r"sample.txt, line \d"):
        read(CACHE_HEADER + ",".join([CACHE_ENTRIES[0], damaged, CACHE_ENTRIES[2]]) + end)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ktt(ktt_result(8, launch(4)), unit=None), "does not state its unit.*--time-unit"),
        (ktt(ktt_result(8, launch(4)), unit="Ticks"), "'Ticks' is not a unit"),
        (ktt(ktt_result(8, status="Okay")), "result 1 has the unknown status"),
        (ktt(ktt_result(8, launch(-4))), "result 1, ComputationResults/1/Duration cannot be -4"),
        (ktt(ktt_result(8, launch(4, reads="many"))), "'many', which is not a number"),
        (ktt(ktt_result("\ud800", launch(4))), "no character"),
        (ktt({"Status": "Ok"}), "Configuration is missing"),
        (ktt(), "holds no measurement"),
        (json.dumps(ktt(ktt_result(8)))[:-9], "line 1: the JSON is damaged or cut off"),
        (KTT_XML[:-30], "line 16: the XML is damaged or cut off"),
        (KTT_XML.replace("<Tu", '<!DOCTYPE a [<!ENTITY b "c">]><Tu'), "line 2: .*DOCTYPE"),
        (KTT_CSV.replace(" (us)", ""), "--time-unit"),
        (KTT_CSV.replace("10.25", "fast"), "line 3: 'fast'"),
        (KTT_CSV + "blur,9,4096\n", "line 5: the row has 3 cells"),
        (KTT_CSV.replace("LOCAL_SIZE", "TILE"), "two columns are called 'TILE'"),
        (t4(t4_result(8)), "--time-unit"),
        (t4(t4_result(8, unit="ms"), timeunit="seconds"), "does not fit the run times"),
        (t4(t4_result(8, runtimes=[None]), timeunit="s"), "runtimes/1 cannot be None"),
        (t4(t4_result(8, invalidity="fine")), "unknown invalidity 'fine'"),
        (CACHE.replace('"tile": 32, ', ""), "entry \"32\" lacks the parameter 'tile'"),
        (CACHE.replace("4.5", '"soon"'), "time cannot be 'soon'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_input_is_explained(read, content, message):
    with pytest.raises(HwsweepError, match=message):
        read(content)


def mean_ms(rows):
    parameters = [name for name in rows if name.startswith("param.")]
    return rows.groupby(parameters).time_s.mean() * 1e3


@pytest.mark.slow
@needs("real data")
@pytest.mark.parametrize(
    ("name", "results", "ok", "counters", "fastest_us"),
    [
        ("KTConvolutionOutput_2080Ti.json.gz", 6768, 5280, 33, 706.112),
        ("KTConvolutionOutput_3090.json.gz", 6768, 5240, 0, 526.624),
        ("KTPnpolyOutput_2080Ti.json.gz", 4092, 3815, 33, 8023.776),
        ("coulomb_2080.json.gz", 210, 210, 33, 769.696),
        ("coulomb_2080_T4.json.gz", 210, 210, 33, 769.696),
        ("legacy_counters_1070.json.gz", 475, 475, 38, 5050.944),
        ("vectorAdd_2080.csv", 4, 4, 33, 37.088),
    ],
)
def test_real_ktt_files(name, results, ok, counters, fastest_us):
    rows = imported(REAL_DATA / "ktt" / name)
    assert (len(rows), sum(rows.status == "ok")) == (results, ok)
    assert len(names(rows, "counter.")) == counters
    assert set(rows.counter_source) <= {"cupti", "none"}
    assert rows.time_s.min() == pytest.approx(fastest_us * 1e-6)


@pytest.mark.slow
@needs("real data")
def test_real_t4_from_kernel_tuner():
    rows = imported(REAL_DATA / "tuning-spaces/convolution/A100.json.gz")
    means = mean_ms(rows)
    assert (len(means), means.count(), rows.time_s.count()) == (4362, 4201, 4201 * 32)
    assert means.min() == pytest.approx(0.5536, abs=5e-5)


@pytest.mark.slow
@needs("real data")
@pytest.mark.parametrize(
    ("name", "configurations", "fastest_ms"),
    [
        ("tuning-spaces/pnpoly/RTX_3090.json.gz", 4092, 8.71424),
        ("profilers/kernel-tuner-cache/convolution_450.json", 450, 1.1692934073507786),
        ("profilers/kernel-tuner-cache/vector_add.json", 15, 0.03175771422684193),
        ("profilers/kernel-tuner-cache/xgemm_unclosed.json", 1, 34.469408),
        ("profilers/kernel-tuner-cache/failed_config.json", 1, float("nan")),
    ],
)
def test_real_caches(name, configurations, fastest_ms):
    means = mean_ms(imported(REAL_DATA / name))
    assert len(means) == configurations
    assert means.min() == pytest.approx(fastest_ms, nan_ok=True)
