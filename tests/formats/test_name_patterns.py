"""Values from files' names and from --param. All numbers are made up."""

import gzip
import re
import shlex
import zipfile
from pathlib import Path

import pytest

from hwsweep.commands.import_files import import_to, read_options
from hwsweep.errors import HwsweepError
from testbed.imports import imported


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*names, text=None):
    """Each file has a time of its own, unless the text is given."""
    for seconds, path in enumerate(map(Path, names), 1):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text or f"time_s,PAPI_TOT_CYC\n{seconds},9\n")
    return list(map(Path, names))


def cells(rows, *names):
    return rows[list(names)].to_numpy().tolist()


def read(*patterns, **options):
    return imported(*map(Path, patterns), **options)


def test_fields_give_labels_and_parameters_and_equal_files_all_count():
    names = ["a/n64/matrix_transpose_t04_r1.csv", "a/n64/lu_t16_r0.csv", "b/n8/lu_t2_r7.csv"]
    write(*names, text="time_s,PAPI_TOT_CYC\n2,9\n")
    rows = read("{platform}/n{size}/{region}_t{threads}_r{repetition}.csv")
    assert cells(rows, "platform", "region", "size", "param.threads", "repetition") == [
        ["a", "lu", "64", 16, 0],
        ["a", "matrix_transpose", "64", 4, 1],
        ["b", "lu", "8", 2, 7],
    ]


@pytest.mark.parametrize(
    ("texts", "values"),
    [(["0.5", "2"], [0.5, 2.0]), (["3.1", "3.10"], ["3.1", "3.10"]), (["4", "max"], ["4", "max"])],
)
def test_a_field_has_one_type(texts, values):
    write(*(f"k_{text}.csv" for text in texts))
    assert read("k_{x}.csv")["param.x"].tolist() == values


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("gemm1024.csv", "{region}{size}.csv", {"region": "gemm", "size": "1024"}),
        ("a_b_64_x.csv", "{region}_{n}_{v}.csv", {"region": "a_b", "param.n": 64, "param.v": "x"}),
        ("x/y/k-16.csv", "**/?-*{threads}.csv", {"param.threads": 16}),
        ("lu/lu_8.csv", "{region}/{region}_{b}.csv", {"region": "lu", "param.b": 8}),
        ("np4/deep/out.csv", "np{ranks}", {"param.ranks": 4, "region": "out"}),
        ("runs/t4.csv", "runs/t{threads}.csv", {"region": "runs"}),
        ("lu_8threads_run2.csv", "*_{threads}threads_*.csv", {"region": "lu"}),
        ("lu4.csv", "lu{threads}.csv", {"region": "lu"}),
        ("{a}/t4.csv", "{a}/t{threads}.csv", {"param.threads": 4}),
        ("t{threads}.csv", "t{threads}.csv", {"region": "t{threads}"}),
    ],
)
def test_how_a_name_is_split(name, pattern, expected):
    write(name)
    assert read(pattern)[list(expected)].to_dict("records") == [expected]


@pytest.mark.parametrize(
    ("pattern", "options", "cause"),
    [
        ("{region}_{v}_t4.csv", {}, r"a_b_c_t4.csv: .* \(region=a, v=b_c\) or \(region=a_b, v=c\)"),
        ("{region}_x{threads}.csv", {}, "No file matches .* It misses a_b_c_t4.csv"),
        ("{x}_{x}_c_t4.csv", {}, "No file matches"),
        ("{region_t{threads}.csv", {}, "its braces are wrong"),
        ("a_b_c_t{1,4}.csv", {}, "its braces are wrong"),
        ("{region}.csv", {"region": "k"}, "Both the pattern .* and --region"),
        ("*t{threads}.csv", {"parameters": {"threads": 2}}, "and --param threads=2"),
    ],
)
def test_patterns_that_are_refused(pattern, options, cause):
    write("a_b_c_t4.csv")
    with pytest.raises(HwsweepError, match=cause):
        read(pattern, **options)


def test_a_long_name_is_not_tried_in_every_split():
    write("_".join("a" * 100) + ".csv")
    with pytest.raises(HwsweepError, match="No file matches"):
        read("{a}_{b}_{c}_{d}_{e}_{f}_{g}_x.csv")


def test_files_that_miss_the_pattern_are_named():
    write("lu_t1.csv", "lu_t2_old.csv", "lu_serial.csv", "plot.py")
    assert (
        "does not match: lu_serial.csv, lu_t2_old.csv\n"
        in read("{region}_t{threads}.csv").attrs["notes"]
    )


def test_compressed_files_and_members_of_archives():
    (plain,) = write("lu_t1.csv")
    Path("lu_t2.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert read("{region}_t{threads}.csv")["param.threads"].tolist() == [1, 2]
    with zipfile.ZipFile("north.zip", "w") as archive:
        for name in ("r/lu_t4.csv", "r/lu_t8.csv", "r/other.csv"):
            archive.write(plain, name)
    rows = read("{platform}.zip/r/{region}_t{threads}.csv")
    assert cells(rows, "platform", "param.threads") == [["north", 4], ["north", 8]]
    assert "does not match: other.csv" in rows.attrs["notes"]


def test_a_file_s_own_regions_and_sizes_stay_apart_under_one_name_in_all_files():
    write("app_1.csv", text="kernel,size,time_s\na,8,1\nb,8,2\nb,16,3\n")
    write("app_2.csv", "one_1.csv", text="kernel,size,time_s\nb,8,4\n")
    assert cells(read("{region}_{size}.csv"), "region", "size") == [
        *(["app/a", "1"], ["app/b", "1/8"], ["app/b", "1/16"]),
        *(["app/b", "2/8"], ["one", "1"]),
    ]


def test_a_given_parameter_replaces_one_value_and_never_several():
    cache = '{"tune_params_keys": ["tile"], "cache": {%s}}'
    entries = [f'"{tile}": {{"tile": {tile}, "times": [1]}}' for tile in (8, 16)]
    write("one.json", text=cache % entries[0])
    write("two.json", text=cache % ",".join(entries))
    rows = read("one.json", parameters={"tile": "04", "mode": "fast"})
    assert cells(rows, "param.tile", "param.mode") == [[4, "fast"]]
    assert "in place of the file's 8" in rows.attrs["notes"]
    with pytest.raises(HwsweepError, match="several values of 'tile'"):
        read("two.json", parameters={"tile": 4})


def test_one_repetition_number_is_not_given_to_several_executions():
    write("r1.csv", text="time_s,PAPI_TOT_CYC\n1,9\n2,9\n")
    write("r2.csv", text="time_s,PAPI_TOT_CYC\n3,9\n4,9\n")
    assert read("r{repetition}.csv")["repetition"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("solve_threads1.csv solve_threads2.csv", "solve_threads{threads}.csv"),
        ("np4/o.csv np8/o.csv", "np{ranks}/o.csv"),
        ("omp_8.csv omp_16.csv", "omp_{threads}.csv"),
        ("8threads_1.csv 8threads_2.csv 4threads_1.csv", "{threads}threads_*.csv"),
        ("run_1_t4.csv run_2_t8.csv", "run_*_t{threads}.csv"),
        ("n1000t1.csv n2000t2.csv", "n{size}t{threads}.csv"),
        ("k-size64.csv k-size1M.csv", "k-size{size}.csv"),
        ("k_4cores.csv k_1core.csv", "k_{threads}*.csv"),
    ],
)
def test_names_that_show_a_setting_are_not_pooled_and_the_offered_pattern_works(names, pattern):
    paths = write(*names.split())
    with pytest.raises(HwsweepError, match="would count as repetitions") as refusal:
        read(*paths, region="k")
    assert shlex.split(re.search(r"pattern (\S+)\. If", str(refusal.value))[1]) == [pattern]
    assert len(read(pattern, region="k")) == len(paths)


@pytest.mark.parametrize(
    "name",
    ["run{}", "rep_{}", "rank{}", "slurm-{}", "{}", "2024-03-0{0}T1{0}", "t4_{}", "gpu{}", "out{}"],
)
def test_other_numbers_are_repetitions_with_one_note(name):
    rows = read(*write(*(f"{name.format(at)}.csv" for at in (1, 2, 3))), region="k")
    assert rows["repetition"].tolist() == [0, 1, 2]
    assert rows.attrs["notes"].count("3 files, such as") == 1


def test_a_pattern_says_that_they_are_repetitions():
    write("k_t1.csv", "k_t2.csv")
    assert read("k_t{repetition}.csv")["repetition"].tolist() == [1, 2]
    assert read("k_t*.csv", region="k")["repetition"].tolist() == [0, 1]
    with pytest.raises(HwsweepError, match=r"k_t\{threads\}.csv"):
        read("*.csv", region="k")


def test_the_output_is_not_one_of_a_pattern_s_files():
    write("k_1.csv", "k_2.csv")
    with pytest.raises(HwsweepError, match="would overwrite"):
        import_to([Path("k_{x}.csv")], read_options({}, [], []), Path("k_2.csv"))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["threads"], "write NAME=VALUE"),
        (["x=1", "x=2"], "given two values"),
        (["size=4"], "no parameter"),
        (["threads=many"], "whole number"),
    ],
)
def test_fixed_parameters_that_are_refused(given, cause):
    with pytest.raises(HwsweepError, match=cause):
        read_options({}, [], given)
