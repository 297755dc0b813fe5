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


@pytest.mark.parametrize(
    ("names", "pattern", "regions"),
    [
        (["runs/lu_t1.csv", "runs/lu_t2.csv"], "runs/lu_t{threads}.csv", {"lu"}),
        (["lu_t1.csv", "lu_t2.csv", "cg_t1.csv"], "*_t{threads}.csv", {"lu", "cg"}),
        (["lu_t1.csv", "cg_t2.csv"], None, None),
    ],
)
def test_regions_that_differ_in_a_setting_are_offered_a_pattern(names, pattern, regions, caplog):
    write(*names)
    with caplog.at_level("INFO", "hwsweep"):
        assert read(*names)["region"].nunique() == len(names)
    assert re.findall(r"by the pattern '(.+)'", caplog.text) == [pattern] * bool(pattern)
    if pattern:
        assert set(read(pattern)["region"]) == regions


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


def timed(files):
    """From `name=seconds,seconds name=seconds`."""
    pairs = [each.split("=") for each in files.split()]
    for name, times in pairs:
        write(name, text="time_s,PAPI_TOT_CYC\n" + "".join(f"{t},9\n" for t in times.split(",")))
    return [Path(name) for name, _ in pairs]


def offered(*paths, **options):
    with pytest.raises(HwsweepError, match="would count as repetitions") as refusal:
        read(*paths, **options)
    return re.search(r"pattern '(.+)'\. If .* write '(.+)'\.$", str(refusal.value)).groups()


@pytest.mark.parametrize(
    ("files", "pattern", "variants"),
    [
        ("s/1000.txt=1.1 s/2000.txt=1.2", "s/{variant}.txt", [1000, 2000]),
        ("k_30.csv=1 k_70.csv=5", "k_{variant}.csv", [30, 70]),
        ("naive.csv=4 tiled.csv=1", "{variant}.csv", ["naive", "tiled"]),
        ("gcc/o.csv=2 icc/o.csv=1", "{variant}/o.csv", ["gcc", "icc"]),
        ("gcc/x.csv=2 icc/y.csv=1", "{variant}/{variant2}.csv", ["gcc", "icc"]),
        ("o.csv=2 o_fast.csv=1", "{variant}.csv", ["o", "o_fast"]),
        ("gcc12.csv=2 icc19.csv=1", "{variant}.csv", ["gcc12", "icc19"]),
        ("[x]/gcc.csv=2 [x]/icc.csv=1", "[[]x]/{variant}.csv", ["gcc", "icc"]),
        ("a_1.csv=1 a_2.csv=1.1 b_c_1.csv=3", "{variant}_{repetition}.csv", ["a", "a", "b_c"]),
        ("64/1.csv=1 64/2.csv=2 128/1.csv=3", "{variant}/{repetition}.csv", [64, 64, 128]),
    ],
)
def test_files_of_other_settings_are_not_pooled_and_both_patterns_work(files, pattern, variants):
    apart, pooled = offered(*timed(files), region="k")
    assert apart == pattern
    assert read(apart, region="k")["param.variant"].tolist() == variants
    rows = read(pooled, region="k")
    assert rows["repetition"].nunique() == len(variants)
    assert "files, such as" not in rows.attrs["notes"]


@pytest.mark.parametrize(
    "files",
    [
        "mon.csv=1 tue.csv=1.4",
        "mon.csv=9,1 tue.csv=1.1,1.2",
        "a.csv=5 b.csv=1 c.csv=1.1",
        "o.4711.csv=5 o.4790.csv=1",
        "o.471100.csv=1 o.479013.csv=5",
        "run1.csv=1 run8.csv=5",
        "1.csv=1 2.csv=5",
        "2024_03_01-0900.csv=1 2024_04_09-1000.csv=5",
        "ab.csv=1 cd.csv=1.1 ef.csv=4 gh.csv=1.2 ij.csv=1.3",
    ],
)
def test_noise_and_runs_numbers_are_no_evidence(files):
    assert set(read(*timed(files), region="k")["region"]) == {"k"}


def test_the_note_s_pattern_starts_at_the_shared_folder():
    rows = read(*timed("me/k_mon.csv=1 me/k_tue.csv=1.1"), region="k")
    assert "the pattern 'k_{variant}.csv' takes" in rows.attrs["notes"]


def test_the_pattern_covers_the_other_regions_too():
    for name, seconds in {"lu_gcc": 1, "lu_icc": 3, "fft_gcc": 2, "fft_icc": 4}.items():
        write(f"{name}.csv", text=f"kernel,time_s\n{name[:-4]},{seconds}\n")
    assert offered("*.csv") == ("*_{variant}.csv", "*_{repetition}.csv")
    assert read("*_{variant}.csv")["param.variant"].tolist() == ["gcc", "icc"] * 2


def test_commands_that_differ_are_evidence():
    def perf(*runs):
        for at, (command, event) in enumerate(runs, 1):
            lines = f"Performance counter stats for '{command}':\n\n 5 {event}\n\n"
            write(f"run{at}.txt", text=f"{lines} 1.{at} seconds time elapsed\n")
        return "run*.txt"

    assert len(read(perf(("./a --seed 1", "cycles"), ("./a --seed 2", "cycles")), region="k")) == 2
    assert len(read(perf(("./a 1", "cycles"), ("./a 2", "branches")), region="k")) == 2
    patterns = offered(perf(("./a -n 1", "cycles"), ("./a -n 2", "cycles")), region="k")
    assert patterns == ("run{variant}.txt", "run{repetition}.txt")
    assert [len(read(each, region="k")) for each in patterns] == [2, 2]


def test_hwsweep_s_own_tables_are_pooled():
    for path in timed("gcc.csv=1 icc.csv=9"):
        import_to([path], read_options({"region": "k"}, [], []), Path(f"own_{path}"))
    assert read("own_*.csv")["time_s"].tolist() == [1, 9]


def test_files_that_give_the_setting_themselves_may_share_a_baseline():
    for n in (4, 8):
        write(f"t{n}.csv", text=f"threads,time_s\n1,8.{n}\n{n},2.5\n")
    assert len(read("t4.csv", "t8.csv", region="k")) == 4
