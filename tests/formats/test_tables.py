"""Any table of counters: its columns' roles, the ways people save it, and hwsweep's own."""

import csv
import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hwsweep.errors import HwsweepError
from hwsweep.formats.delimited import rows_of
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.reading import import_files
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables import chunks, header
from hwsweep.formats.writing import write_csv
from hwsweep.study.imports import ReadOptions
from testbed import synthetic
from testbed.capabilities import REAL_DATA, needs
from testbed.imports import imported

ROWS = [
    ["kernel", "size", "threads", "schedule", "time_ms", "PAPI_TOT_CYC", "misses"],
    ["gemm", "1024", "1", "static", "12.5", "31250000", "4200"],
    ["gemm", "1024", "2", "static", "6.75", "33750000", ""],
    ["Löser, fein", "64", "2", "guided", "1250.125", "6250625000", "17"],
]


def text_of(rows=ROWS, separator=",", **keys):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n", **keys).writerows(rows)
    return file.getvalue()


def respelt(change):
    return [ROWS[0], *([*row[:4], *map(change, row[4:])] for row in ROWS[1:])]


def grouped(cell, marks=",."):
    text = f"{float(cell):,}".removesuffix(".0") if cell else ""
    return text.translate(str.maketrans(",.", marks))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return imported(path, **options)

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a few dozen rows are a large file."""
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    monkeypatch.setattr(header, "FIRST_ROWS", 5)


def test_a_clean_table(read):
    rows = read(text_of())
    assert rows.iloc[0].to_dict() == {
        "platform": "unknown",
        "region": "gemm",
        "size": "1024",
        "param.threads": 1,
        "param.schedule": "static",
        "group": "PAPI_TOT_CYC+misses",
        "repetition": 0,
        "status": "ok",
        "time_s": 0.0125,
        "counter_source": "papi",
        "counter.PAPI_TOT_CYC": 31250000,
        "counter.misses": 4200,
    }
    assert rows["counter.misses"].isna().tolist() == [False, True, False]
    assert "region: 'kernel'" in rows.attrs["notes"]
    assert "time: 'time_ms', in ms" in rows.attrs["notes"]


SAVED = {
    "tabs": text_of(separator="\t"),
    "bars": text_of(separator="|"),
    "all quoted": text_of(quoting=csv.QUOTE_ALL),
    "decimal commas": text_of(respelt(lambda cell: cell.replace(".", ",")), ";"),
    "quoted decimal commas": text_of(respelt(lambda cell: cell.replace(".", ","))),
    "thousands": text_of(respelt(grouped)),
    "German thousands": text_of(respelt(lambda cell: grouped(cell, ".,")), ";"),
    "French thousands": text_of(respelt(lambda cell: grouped(cell, "\u202f,")), ";"),
    "words for nothing": text_of(respelt(lambda cell: cell or "<not counted>")),
    "BOM and CRLF": "\ufeff" + text_of().replace("\n", "\r\n"),
    "CR": text_of().replace("\n", "\r"),
    "UTF-16": text_of(separator="\t").encode("utf-16"),
    "cp1252": text_of().encode("cp1252"),
    "header": text_of(
        [[" Kernel", "SIZE", "Threads ", "Schedule", "Time (ms)", "papi_tot_cyc", "misses"]]
    )
    + text_of(ROWS[1:]),
    "commented header": "# " + text_of(),
    "padded": text_of(separator=";").replace(";", " ; "),
    "title": "Runs of May;;;;;;\nMachine;node 7;;;;;\n;;;;;;\n" + text_of(separator=";"),
    "chatter": '==12== "started\nsize, threads\n10%\r100%\n' + text_of() + "==12== done, bye\n",
    "declared separator": "sep=;\n" + text_of(separator=";"),
    "empty rows": text_of().replace("\n", "\n\n,,,,,,\n"),
    "empty columns": text_of([["", *row, "", ""] for row in ROWS]),
    "separator after data": text_of([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "repeated header": "".join("Runs\n" + text_of([ROWS[0], row]) for row in ROWS[1:]),
    "index": text_of([[at or "", *row] for at, row in enumerate(ROWS)]),
    "sizes as R writes them": text_of().replace("1024", "1.024e+03"),
    "remarks, empty parameter": text_of(
        [[*ROWS[0], "Remarks", "affinity"], *([*row, "checked", ""] for row in ROWS[1:])]
    ),
    "end of file mark": text_of() + "\x1a",
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_it_was_saved_changes_nothing(read, way):
    pd.testing.assert_frame_equal(read(SAVED[way]), read(text_of()), check_exact=True)


def test_parquet_gives_the_same(read):
    table = pd.read_csv(io.StringIO(text_of()), dtype={"schedule": "category"}).set_axis([7, 3, 5])
    pd.testing.assert_frame_equal(read(table.to_parquet()), read(text_of()))


def test_the_reference_study_needs_no_option(read):
    rows = read("id;size_vector;comp_opt;PAPI_TOT_INS;label\n0;500;O2;9;add\n1;500;O2;8;add\n")
    assert rows[["region", "size", "param.comp_opt", "repetition"]].values.tolist() == [
        ["add", "500", "O2", 0],
        ["add", "500", "O2", 1],
    ]
    assert rows["time_s"].isna().all()
    assert rows.filter(like="counter.").columns.tolist() == ["counter.PAPI_TOT_INS"]


def test_one_group_a_row(read):
    content = "name,time_s,a,b,c\nk,1,1,2,\nk,1,,,3\nk,1,1,,\nk,1,,,\nk,1,,,4\n"
    rows = read(content, columns={"counter": ["a", "b", "c"]})
    assert rows["group"].tolist() == ["a+b", "c", "a+b", "time", "c"]
    assert rows["repetition"].tolist() == [0, 0, 1, 0, 1]
    assert rows["counter_source"][3] == "none"


def test_a_code_for_the_region_is_no_counter(read):
    rows = read("name,kernel,input.size.1,input.size.2,hits\na,1,8,2,5\nb,2,8,4,6\n")
    assert rows[["region", "size"]].values.tolist() == [["a", "8x2"], ["b", "8x4"]]
    assert rows.filter(like="counter.").columns.tolist() == ["counter.hits"]


def test_chosen_columns(read):
    columns = {
        "region": ["suite", "Kernel"],
        "param": "width",
        "time": "t",
        "ignore": "cache",
        "counter": "rank",
    }
    content = "suite,kernel,width,t,cache,rank\nnas,cg,0.5,20,warm,3\n"
    row = read(content, columns=columns, time_unit="us").iloc[0]
    assert row[["region", "param.width", "time_s", "counter.rank"]].tolist() == [
        *("nas/cg", 0.5, 2e-5, 3)
    ]


def test_statuses_and_blank_chunks(read):
    rows = read("kernel,chunk,status,time_s\nk,,Success,1\nk,4,FAILED,0\nk,8,timed out,\n")
    assert rows["status"].tolist() == ["ok", "run_failed", "timeout"]
    assert rows["param.chunk"].tolist() == [0, 4, 8]
    assert rows["time_s"].count() == 1


def test_regions_may_have_a_statistics_name(read):
    assert len(read("kernel,time_s\ntotal,5\ndot,1\ntotal,5\nsum,3\n")) == 4


HEAD = "kernel,threads,time_s,hits\na,1,0.5,10\nb,2,0.25,20\n"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (HEAD + "c,1,fast,3\n", {}, "line 4: 'fast' in column 'time_s' is not a number"),
        (HEAD + "c,1,2\n", {}, "line 4: the row has 3 cells, but line 1 names 4"),
        (HEAD + "c,1,0,5,7\n", {}, "line 4: the row has 5 cells"),
        (HEAD + 'c,1,"0,5",7\n', {}, "line 4: '0,5' .* decimal point"),
        (HEAD + "Measured in May,,,\n", {}, "line 4: the row holds only"),
        (HEAD + "Total,3,0.75,30\n", {}, "line 4: 'Total' looks like a total"),
        (HEAD + "Mean,1,0.375,15\nStdDev,1,0.1,5\n", {}, "line 4: 'Mean' looks like a total"),
        ("kernel,hits\na,1\nb,2\nSubtotal,3\nc,4\n", {}, "line 4: 'Subtotal' looks like a total"),
        ("kernel,hits\na,1\n# b,2\nc,4\n", {}, "line 3: the row begins with #"),
        ("kernel,run,hits\na,1,1\na,2,1\na,-DN=9,2\n", {}, "give --column size=run"),
        (HEAD + "Mean,1,0.375,15\n", {}, "line 4: 'Mean' looks like a total or mean"),
        (HEAD + "a,two,0.5,10\n", {}, "line 4: 'two' in column 'threads' is not a number"),
        ("kernel,size,hits\na,1,2\na,Total,2\nb,1,1\n", {}, "line 3: this looks like a total"),
        (HEAD + ",1,0.75,30\n", {}, "line 4: column 'kernel' is empty"),
        (HEAD + "a,,0.75,30\n", {}, "line 4: the parameter 'threads' is empty"),
        (HEAD + "kernel,threads,hits,time_s\na,1,2,3\n", {}, "line 4: .* is not a number"),
        (HEAD, {"time_unit": "ms"}, "line 1: column 'time_s' states another unit"),
        (HEAD, {"columns": {"size": "hit"}}, "no column 'hit'. Did you mean 'hits'"),
        (HEAD, {"columns": {"size": "hits", "param": "hits"}}, "both size and param"),
        ("kernel,time\na,1\n", {}, "line 1: column 'time' states no unit"),
        ("kernel;time_s\na;1,250\n", {}, "line 2: '1,250' .* 1.25 or 1250. Give --decimal"),
        ("kernel,PAPI_L1_DCM,papi_l1_dcm\na,1,2\n", {}, "line 1: columns 2 and 3 are both"),
        ("name,kernel,hits\na,1,2\na,2,2\n", {}, "line 3: 'kernel' varies within the region 'a'"),
        ("kernel,status,hits\na,0,2\n", {}, "line 2: '0' in column 'status' is no status"),
        ("kernel,rep,hits\na,0.5,2\n", {}, "line 2: column 'rep' needs a whole number"),
        ("kernel,threads\na,1\n", {}, "no column of times or of counters"),
        ("a,1,2\nb,3,4\n", {}, "line 1: no header"),
        ("a,1,2\n" + HEAD, {}, "line 1: this looks like data"),
        ("kernel,time_s\n", {}, "holds no measurement"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "an old Excel workbook.* Save it as CSV"),
        (b"\x7fELF" + bytes(range(256)), {}, "a binary file"),
        (HEAD.encode("utf-16")[:-1], {}, "damaged UTF-16"),
        (b"PAR1" + bytes(99), {}, "cannot be read as Parquet"),
        pytest.param("a," * 10_001 + "\n1,2\n", {}, "past the limit of 10,000", id="columns"),
        pytest.param(HEAD + "x" * (2 << 20), {}, "line 4: .* limit of 1 MiB", id="line"),
    ],
)
def test_what_is_unclear_or_broken_is_named(read, content, options, message):
    with pytest.raises(HwsweepError, match=f"runs.csv.*{message}"):
        read(content, **options)


def test_the_decimal_option_settles_it(read):
    assert read("kernel;time_s\na;1,250\n", decimal="comma")["time_s"][0] == 1.25
    assert read("kernel;time_s\na;1,250\n", decimal="point")["time_s"][0] == 1250


MANY = "kernel;unroll;hits\n" + "a;1;10\n" * 60


@pytest.mark.usefixtures("small_chunks")
class TestLateInALargeFile:
    @pytest.mark.parametrize(("cell", "values"), [("0,5", [1, 0.5]), ("auto", ["1", "auto"])])
    def test_a_parameter_keeps_one_type(self, read, cell, values):
        rows = read(MANY + f"a;{cell};10\n" + "a;1;10\n" * 40)
        assert rows["param.unroll"].unique().tolist() == values
        assert rows["repetition"].tolist() == [*range(60), 0, *range(60, 100)]

    def test_the_decimal_mark_is_learnt(self, read):
        rows = read(MANY + "a;1;2,5\n" + "a;1;10\n" * 40 + "a;1;1.250\n")
        assert rows["counter.hits"].unique().tolist() == [10, 2.5, 1250]

    @pytest.mark.parametrize(
        ("row", "message"),
        [("a;1;1.250", "could be"), ("a;1;x", "not a number"), ("a;1", "2 cells")],
    )
    def test_a_fault_has_its_line(self, read, row, message):
        with pytest.raises(HwsweepError, match=f"line 63: .*{message}"):
            read(f"Title\n{MANY}{row}\n".replace("\n", "\r\n"))

    def test_a_stray_quote_swallows_no_row(self, read):
        rows = read("hits,kernel\n" + "1,a\n" * 40 + '2,"b\n' + "1,a\n" * 40)
        assert len(rows) == 81

    def test_a_cell_of_several_lines_stays_whole(self, read):
        rows = read("kernel,hits,error\n" + 'a,1,"no\nluck"\n' * 40)
        assert rows["error"].tolist() == ["no\nluck"] * 40


LETTERS = st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from(
    list(",;\"' \r\n")
)
TEXTS = st.text(LETTERS, max_size=8) | st.sampled_from(
    ["NA", "007", "1", "1.50", "=1+1", "'-x", "Total"]
)
FLOATS = st.none() | st.floats(allow_nan=False, allow_infinity=False)
OWN = {
    "platform": (pa.string(), TEXTS),
    "region": (pa.string(), TEXTS),
    "size": (pa.string(), TEXTS),
    "param.N": (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    "param.mode": (pa.string(), TEXTS),
    "param.share": (pa.float64(), st.floats(0.01, 0.99)),
    "group": (pa.string(), TEXTS),
    "repetition": (pa.int64(), st.integers(0, 99)),
    "status": (pa.string(), st.just("ok")),
    "time_s": (pa.float64(), FLOATS),
    "counter_source": (pa.string(), st.just("simulated")),
    "error": (pa.string(), st.none() | TEXTS),
    "round": (pa.int64(), st.none() | st.integers(0, 9)),
    "counter.papi_tot_cyc": (pa.float64(), FLOATS),
}


def come_back(table, folder):
    write_csv([table], folder / "own.csv", table.schema)
    pq.write_table(table, folder / "own.parquet")
    for name in ("own.csv", "own.parquet"):
        import_files([folder / name], ReadOptions(), folder / "back.parquet")
        assert pq.read_table(folder / "back.parquet").equals(table), name


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.lists(st.fixed_dictionaries({n: c for n, (_, c) in OWN.items()}), min_size=1, max_size=4))
def test_own_tables_come_back_exactly(tmp_path_factory, rows):
    schema = pa.schema({name: kind for name, (kind, _) in OWN.items()})
    come_back(pa.Table.from_pylist(rows, schema), tmp_path_factory.mktemp("own"))


@pytest.mark.usefixtures("small_chunks")
def test_parameters_of_other_regions_stay_null(tmp_path):
    same = {"platform": "p", "size": "", "group": "time", "repetition": 0, "status": "ok"}
    same |= {"time_s": 0.1 + 0.2, "counter_source": "none"}
    rows = [same | {"region": "NA", "param.N": 4}] * 9
    rows += [same | {"region": "007", "param.mode": "1"}] * 9
    names = [name for name in OWN if name in rows[0] | rows[-1]]
    come_back(pa.Table.from_pylist(rows, pa.schema({n: OWN[n][0] for n in names})), tmp_path)


def test_a_part_of_the_store_comes_back(tmp_path):
    part = synthetic.store_blocks(tmp_path, synthetic.blocks([0.5, 0.25]))
    pd.testing.assert_frame_equal(imported(part), pd.read_parquet(part), check_like=True)


def test_rows_pass_chatter_and_keep_their_lines(tmp_path):
    (path := tmp_path / "out.txt").write_text('"hi\na; b\n\n"x\ny";1,5\nz;2\nbye"\n')
    assert list(rows_of(InputFile("out.txt", path))) == [
        (1, ["hi"]),
        (2, ["a", "b"]),
        (4, ["x\ny", "1,5"]),
        (6, ["z", "2"]),
        (7, ['bye"']),
    ]


@pytest.mark.parametrize(
    ("cells", "default", "value"),
    [(["0,5"], "point", 1.234), (["1,234,567"], "comma", 1234), (["12"], "point", 1234)],
)
def test_the_cells_come_before_a_formats_default(tmp_path, cells, default, value):
    assert Numbers(InputFile("x", tmp_path), cells, default).parse("1,234", 1) == value


@pytest.mark.slow
@needs("real data")
def test_nyx():
    rows = imported(REAL_DATA / "nyx-haswell/nyx_haswell.csv.gz")
    assert rows.filter(like="counter.").shape == (32_340, 109)
    assert rows[["region", "group", "param.ranks"]].nunique().tolist() == [22, 10, 10]
    assert rows["group"][0].startswith("BACLEARS:ANY+")


@pytest.mark.slow
@needs("real data")
def test_polybench():
    path = REAL_DATA / "polybench-papi/all_pb.csv"
    rows = imported(path, time_unit="ms", columns={"size": "run"})
    counters = rows.filter(like="counter.")
    assert counters.shape == (840, 52)
    assert rows["region"].nunique() == 28
    assert (counters["counter.PAPI_TOT_CYC"] == 0).sum() == 424
    assert (counters < 0).any(axis=1).sum() == 613


@pytest.mark.slow
@needs("real data")
def test_rodinia():
    rows = imported(*(REAL_DATA / "rodinia-gpus").glob("*-GTX-680.csv.gz"), time_unit="s")
    assert set(rows["platform"]) == {"GTX-680"}
    assert len(rows.groupby(["region", "size"])) == 283
    assert rows.filter(like="counter.").columns[0] == "counter.elapsed_cycles_sm"


def test_a_parquet_duration_brings_its_unit(tmp_path):
    pd.DataFrame({"duration": pd.to_timedelta([1, 2], unit="ms")}).to_parquet(
        tmp_path / "a.parquet"
    )
    for options in ({}, {"columns": {"time": "duration"}}):
        assert imported(tmp_path / "a.parquet", **options)["time_s"].tolist() == [0.001, 0.002]


def test_versions_stay_apart_and_a_matrix_products_dimensions_are_its_size(read):
    rows = read("kernel,M,N,K,compiler,seed,hits\na,1,2,3,9.1,7,1\na,1,2,3,9.10,8,1\n")
    assert rows["param.compiler"].tolist() == ["9.1", "9.10"] and set(rows["size"]) == {"1x2x3"}
    assert list(rows.filter(like="counter.")) == ["counter.hits"]


@pytest.mark.slow
def test_a_large_table_s_regions_come_in_one_order(tmp_path):
    """The models' samples follow that order, so another would change the scores."""
    path = tmp_path / "large.csv"
    path.write_text("region,time_s\n" + "".join(f"r{n},1.5\n" * 30_000 for n in range(20)))
    found = [import_files([path], ReadOptions(), tmp_path / "rows.parquet") for _ in range(12)]
    assert len({tuple(file.regions) for (file,) in found}) == 1
