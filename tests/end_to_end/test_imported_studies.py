"""Studies with `imports:`, and exports. Tables that are written here are SYNTHETIC."""

import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.analyses.training import strict_folds, training_set
from hwsweep.commands.reproduce import reproduce
from hwsweep.dataset.counters import is_rate
from hwsweep.errors import HwsweepError
from hwsweep.formats.export.bundle import seal
from hwsweep.project.imports import imported_platforms, summary_folders
from hwsweep.study.loading import load_config
from hwsweep.summarising.summarise_imports import region_rows
from testbed.capabilities import REAL_DATA, needs
from testbed.imports import imported
from testbed.studies import CHECKOUT, DYNAMIC, STATIC, Page, hwsweep, jobs_run, stamps

MARKUP = "=<script>$\\alert(1)$</script>"


def importing(study, *entries, **tables):
    study.root.mkdir(exist_ok=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(study.root / f"{name}.csv", index=False)
    study.config["platforms"] = {}
    return study.set(imports=list(entries) or [f"{name}.csv" for name in tables])


def signatures(study, platform, region):
    return pd.read_parquet(summary_folders(study.open(), platform)[region] / "signatures.parquet")


def same_rows(first, second):
    first, second = (each.dropna(axis=1, how="all") for each in (first, second))
    order = sorted(first.columns)
    assert sorted(second.columns) == order
    first, second = (each[order].sort_values(order, ignore_index=True) for each in (first, second))
    pd.testing.assert_frame_equal(first, second, check_exact=True, check_dtype=False)


def untimed_table():
    """In the layout that the reference study's group publishes."""
    generator, lines = (
        np.random.default_rng(0),
        ["id;size_vector;comp_opt;label;PAPI_L1_DCM;PAPI_BR_INS"],
    )
    for number, (label, misses) in enumerate([("copy", 0.1), (MARKUP, 0.001)]):
        for size in (1000, 2000):
            for option in ["-O2", "-O3"] * 4:
                noise = generator.uniform(1, 1.02, 2)
                lines.append(f"{number};{size};{option};{label};{misses * noise[0]};{noise[1]}")
    return "\n".join(lines)


@pytest.mark.slow
@needs("compiler")
def test_a_study_of_a_sweep_and_imports_runs_to_a_report_and_an_export(study, tmp_path):
    (study.root / "untimed.csv").write_text(untimed_table())
    timed = {"kernel": ["=cmd"] * 2, "param.tile": [1, 2], "time": [4.0, 2.0]}
    pd.DataFrame(timed).to_csv(study.root / "timed.csv", index=False)
    entry = {"files": "timed.csv", "platform": "../GPU <1>", "time_unit": "s"}
    study.set(openmp=[STATIC, DYNAMIC], imports=["untimed.csv", entry])
    study.set(models={"cross_validation": False}, figures={"all": {"platforms": "GPU-1"}}).run()

    card = study.read_json("models/unknown/identify/card.json")
    assert card["features"] == ["counter.PAPI_BR_INS", "counter.PAPI_L1_DCM"]
    assert card["held_out_by"] == "size"
    assert card["protocols"]["strict"]["scores"]["ensemble"]["accuracy"] == 1
    page = Page(study.results / "report.html")
    assert "Platform ../GPU <1>" in page.text and "=cmd – – tile=2 2 s" in page.text
    # The table's own.
    assert page.tags.count("script") == 1

    entry["time_unit"] = "ms"
    others = [study.results / n for n in ("dataset/local", "dataset/unknown", "models/unknown")]
    before = list(map(stamps, others))
    assert jobs_run(study.set().run("dataset")) == {"import", "summarise", "dataset"}
    assert list(pd.read_csv(study.results / "dataset/GPU-1/labels.csv")["time_s"]) == [0.002]
    assert list(map(stamps, others)) == before

    done = study.command("export")
    assert done.returncode == 0 and not {"collect", "dataset"} & jobs_run(done), done.stderr
    folder = study.results / "export"
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=folder, check=True)
    dictionary = pd.read_csv(folder / "dictionary.csv").groupby("file")["column"].agg(list)
    for path in folder.glob("[!_]*/*.csv"):
        cells = pd.read_csv(path, dtype=str)
        assert list(cells) == dictionary[str(path.relative_to(folder))]
        assert not any(str(cell).startswith(("=", "-O")) for cell in cells.to_numpy().ravel())
    assert json.loads((folder / "GPU-1/t4/cmd.json").read_text())["results"]

    back = imported(folder)
    same_rows(back[back["platform"] == "local"], study.rows().assign(node="node-1"))
    untimed = back[back["platform"] == "unknown"]
    same_rows(untimed, imported(study.root / "untimed.csv"))
    assert set(untimed["region"]) == {"copy", MARKUP}

    # Its own copy of the imports serves, and a figure that does not follow from them is named.
    shutil.copytree(folder, tmp_path / "forged")
    (tmp_path / "forged/_figures/spread-GPU-1.csv").write_text("ratio\n9\n")
    with pytest.raises(HwsweepError, match="does not match the export's checksum"):
        reproduce(tmp_path / "forged", tmp_path / "again", retrain=False)
    (tmp_path / "forged/SHA256SUMS").unlink()
    seal(tmp_path / "forged", json.loads((folder / "provenance.json").read_text()))
    done = hwsweep("reproduce", tmp_path / "forged", "-o", tmp_path / "again")
    assert done.returncode == 1 and "the export's: spread-GPU-1.csv." in done.stderr

    done = study.command("export", "-o", tmp_path / "data.zip", "--part-size", "4kB")
    assert done.returncode == 0 and (tmp_path / "data.zip.002").exists(), done.stderr
    same_rows(imported(tmp_path / "data.zip.001"), back)
    assert "exists already" in study.command("export", "-o", tmp_path / "data.zip").stderr
    assert "not fully measured" in study.set(repetitions=5).command("export").stderr
    with (folder / "local/executions.csv").open("a") as file:
        file.write("\n")
    with pytest.raises(HwsweepError, match="does not match the export's checksum"):
        imported(folder)


@pytest.mark.slow
def test_a_file_that_is_replaced_by_an_older_one_is_read_again_and_errors_name_keys(study):
    table = {"region": ["a"], "time_ms": [1.0]}
    importing(study, runs=table).run("dataset")
    importing(study, runs={"region": ["a"], "time": [1.0]})
    os.utime(study.root / "runs.csv", (0, 0))
    done = study.command("run", "dataset")
    assert (
        done.returncode == 1 and "time_unit: UNIT" in done.stderr and "Traceback" not in done.stderr
    )
    assert f"import {study.open().config.imports[0].files[0]}" in done.stderr.splitlines()
    assert (
        "time_unit: UNIT"
        in json.loads(study.command("status", "--json").stdout)["imports"][0]["error"]
    )


@needs("compiler", "two cores")
def test_an_imported_sweep_gets_the_labels_that_it_had(study):
    study.set(threads=[1, 2], openmp=[STATIC, DYNAMIC], repetitions=10).collect()
    study.build_dataset()
    shutil.copy(*study.parts(), study.root / "sweep.parquet")
    importing(study, {"files": "sweep.parquet", "platform": "again"}).build_imports()
    before, after = (
        pd.read_csv(study.results / f"dataset/{n}/labels.csv") for n in ("local", "again")
    )
    own = ["platform", "disturbed"]
    pd.testing.assert_frame_equal(before.drop(columns=own), after.drop(columns=own))


def test_each_region_is_labelled_by_what_it_varies(study):
    threads = {"region": "a", "OMP_NUM_THREADS": [1.0, 2.0, 4.0, 2.0], "flags": "-O2"}
    threads |= {"time_s": [10, 6, 5.9, None], "status": ["ok", "ok", "ok", "failed"]}
    tiles = {"region": "b", "tile": [8, 16], "time_s": [2, 1]}
    importing(study, threads=threads, tiles=tiles).build_imports()
    labels = pd.read_csv(study.results / "dataset/unknown/labels.csv", index_col="region")
    assert (labels.loc["a", "threads"], labels.loc["b", "configuration"]) == (2, "tile=16")


def test_rates_are_told_from_counts():
    rates = ["HitRate", "L1_MPKI", "GFLOPS", "Clock [MHz]", "SM Busy", "achieved_occupancy", "ipc"]
    counts = ["ARITH:CYCLES_DIV_BUSY", "cycles_div_busy", "LLC:OCCUPANCY", "flops_sp", "D1mr"]
    assert [name for name in rates + counts if is_rate(name)] == rates


def test_files_of_one_name_stay_apart_and_entries_may_not_disagree(study):
    for name, count in (("gemm", 1), ("spmv", 2)):
        (study.root / name).mkdir()
        (study.root / name / "perf.csv").write_text(f"time,misses\n1,{count}\n")
    rows = imported(study.root / "gemm", study.root / "spmv", time_unit="s")
    assert list(rows["region"]) == ["gemm/perf", "spmv/perf"]
    first = {"files": "gemm", "time_unit": "s"}
    with pytest.raises(HwsweepError, match="would both become 'perf'"):
        importing(study, first, first | {"files": "spmv"}).build_imports()
    with pytest.raises(HwsweepError, match="with different settings"):
        importing(study, first, first | {"time_unit": "ms"}).build_imports()


def one_file_a_run(study, *names):
    for path in (study.root / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("time_s,PAPI_TOT_CYC\n2,9\n")


def threads_of(study, region):
    platform = imported_platforms(study.open())["unknown"]
    return region_rows(platform, region)["param.threads"].to_pylist()


def test_equal_files_count_for_each_value_of_a_pattern_or_an_entry(study):
    one_file_a_run(study, "t1/solve.csv", "t02/solve.csv", "serial.csv")
    fixed = [{"files": "serial.csv", "region": "solve", "parameters": {"threads": n}} for n in "48"]
    importing(study, "t{threads}/solve.csv", *fixed).build_imports()
    assert threads_of(study, "solve") == [1, 2, 4, 8]


@pytest.mark.slow
def test_a_pattern_follows_its_files_and_is_exported(study, tmp_path):
    one_file_a_run(study, "runs/solve_t1.csv", "runs/solve_t2.csv")
    entry = {"files": "runs/{region}_t{threads}.csv", "parameters": {"tile": 8}}
    importing(study, entry).run("dataset")
    (study.root / "runs/solve_t2.csv").rename(study.root / "runs/solve_t4.csv")
    assert "import" in jobs_run(study.run("dataset"))
    assert threads_of(study, "solve") == [1, 4]
    assert study.command("export").returncode == 0
    assert imported(study.results / "export")["param.tile"].tolist() == [8, 8]


def test_messages_about_patterns_are_in_the_config_s_terms(study):
    one_file_a_run(study, "runs/k_t1.csv")
    (study.root / "runs/k_t2.csv").write_text("time_s,PAPI_TOT_CYC\n1,9\n")
    with pytest.raises(HwsweepError, match=r"pattern 'runs/k_t\{threads\}.csv'"):
        importing(study, {"files": "runs", "region": "k"}).build_imports()
    (path := study.root / "unquoted.yaml").write_text(
        "imports:\n  - files: {region}_t{threads}.csv\n"
    )
    with pytest.raises(HwsweepError, match="needs quotes"):
        load_config(path)


def test_platforms_of_two_entries_that_differ_in_case_are_named(study, caplog):
    one_file_a_run(study, "k.csv")
    entries = ({"files": "k.csv", "platform": name} for name in ("east", "East"))
    importing(study, *entries).build_imports()
    (file,) = imported_platforms(study.open())["East"].files
    assert "'east' and 'East'" in file.notes[-1] and "'east' and 'East'" in caplog.text


def test_old_and_new_nvidia_counters_share_names_and_scales(study):
    old = {"inst_executed": [100], "dram_read_transactions": [20], "achieved_occupancy": [0.5]}
    new = {
        "smsp__inst_executed.sum": [200],
        "dram__sectors_read.sum": [40],
        "sm__warps_active.avg.pct_of_peak_sustained_active": [50],
    }
    named = {"region": ["k"]}
    importing(
        study, a=old | named | {"gpu": ["old"]}, b=new | named | {"gpu": ["new"]}
    ).build_imports()
    first, second = (
        signatures(study, name, "k").filter(like="counter.") for name in ("old", "new")
    )
    pd.testing.assert_frame_equal(first, second)
    assert first.iloc[0].to_dict() == pytest.approx(
        {
            "counter.achieved_occupancy": 0.5,
            "counter.dram_read_transactions": 0.2,
            "counter.inst_executed": 1,
        }
    )
    assert "counter.dram__sectors_read.sum" in imported(study.root / "b.csv")


def test_a_file_in_two_entries_counts_once_and_like_numbered_repetitions_all_count(study):
    first = {"region": "r", "repetition": [7, 10**12], "cycles": [10, 10], "misses": [1, 2]}
    second = first | {"misses": [3, 4]}
    (dataset,) = importing(study, "a.csv", "*.csv", a=first, b=second).build_imports().values()
    assert dataset["quality"]["rows"] == {"kept": 4}
    assert sorted(signatures(study, "unknown", "r")["counter.misses"]) == pytest.approx(
        [0.1, 0.2, 0.3, 0.4]
    )


def test_how_a_region_was_measured_cannot_give_it_away(study):
    values = np.arange(1.0, 9)
    common = {"time_s": 1.0, "hit_rate": values, "misses": values}
    a = common | {"region": "a", "cycles": 100, "stalls": values}
    (dataset,) = importing(study, a=a, b=common | {"region": "b"}).build_imports().values()
    assert dataset["counters"]["misses"]["dropped"] == "not normalised alike everywhere"
    usable = [name for name, each in dataset["counters"].items() if not each["dropped"]]
    assert usable == ["hit_rate", "stalls"]
    assert training_set(study.open(), "unknown", usable).counters == ["hit_rate"]


def test_a_region_without_any_counter_does_not_cost_the_others_theirs(study):
    common = {"time_s": 1.0, "cycles": 100.0}
    tables = {
        name: common | {"region": name, "misses": sign * np.arange(1.0, 9)}
        for name, sign in (("a", 1), ("b", 2), ("c", -1))
    }
    importing(study, **tables).build_imports()
    training = training_set(study.open(), "unknown", ["misses"])
    assert (training.counters, training.left_out) == (["misses"], ["c"])
    assert set(training.rows["region"]) == {"a", "b"}


def test_a_platform_of_times_alone_gets_no_job_that_needs_counters(study):
    times = {"region": "r", "threads": [1, 2], "time_s": [2.0, 1.0]}
    counted = times | {"platform": "counted", "misses": [1, 2]}
    importing(study, a=times | {"platform": "timed"}, b=counted).build_imports()
    platforms = Platforms(study.open())

    def planned(platform):
        return {name for name, each in ANALYSES.items() if each.jobs(platforms, platform)}

    assert planned("timed") == {"search"}
    assert planned("counted") >= {"search", "identify", "settings", "ladder"}


def test_the_strict_protocol_holds_out_whole_configurations_where_there_is_one_size(study):
    table = {
        "region": np.repeat(["a", "b"], 24),
        "ranks": [1, 2, 4, 8, 16, 32] * 8,
        "counter.x": np.arange(48),
    }
    importing(study, runs=table).build_imports()
    rows = training_set(study.open(), "unknown", ["x"]).rows
    folds, held_out_by = strict_folds(rows, pd.DataFrame())
    assert held_out_by == "configuration" and len(set(folds)) == 5
    assert (rows.assign(fold=folds).groupby("unit")["fold"].nunique() == 1).all()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"platform": "a b"}, "a `platform:` of its own"),
        ({"counter_source": "simulated"}, "simulated and real counts"),
        ({"threads": 2}, "Only some imports of region 'r'"),
    ],
)
def test_imports_that_cannot_be_mixed_are_refused(study, second, cause):
    first = {"platform": "a-b", "region": "r", "counter_source": "papi", "misses": [1]}
    with pytest.raises(HwsweepError, match=cause):
        importing(study, a=first, b=first | second).build_imports()


@pytest.mark.slow
def test_the_command_says_what_it_took_and_adds_nothing_twice(tmp_path):
    (tmp_path / "a.csv").write_text("loop,n,secs,misses\n=x,10,1.5,7\n")
    roles = ["--column", "region=loop", "--column", "size=n", "--column", "time=secs"]
    command = ["import", "a.csv", "./a.csv", "--time-unit", "s", *roles, "-o"]
    done = hwsweep(*command, "out.csv", cwd=tmp_path)
    assert "Wrote 1 execution(s)" in done.stdout and "loop" in done.stderr
    assert pd.read_csv(tmp_path / "out.csv").loc[0, ["region", "time_s"]].tolist() == ["'=x", 1.5]
    assert "would overwrite" in hwsweep(*command, "a.csv", cwd=tmp_path).stderr


@pytest.mark.slow
@needs("real data")
class TestTheExamples:
    def build(self, study, name):
        shutil.copytree(
            CHECKOUT / "examples" / name / "config", study.root / "config", dirs_exist_ok=True
        )
        (study.root / "data").symlink_to(REAL_DATA / name)
        return study.build_imports()

    def test_ktt(self, study):
        assert len(self.build(study, "ktt")) == 4
        labels = pd.read_csv(study.results / "dataset/NVIDIA-GeForce-RTX-2080-Ti/labels.csv")
        assert sorted(labels["time_s"] * 1e6) == pytest.approx([706.112, 769.696, 8023.776])
        assert sorted(labels["failed_configurations"]) == [0, 4092 - 3815, 6768 - 5280]

    def test_nyx(self, study):
        (dataset,) = self.build(study, "nyx-haswell").values()
        assert sum(dataset["quality"]["rows"].values()) == 32_340
        assert (len(dataset["counters"]), len(dataset["groups"])) == (109, 10)
        assert {each["normalised_by"] for each in dataset["counters"].values()} == {"time"}

    def test_polybench_is_dirty_and_the_rest_survives(self, study):
        (dataset,) = self.build(study, "polybench-papi").values()
        quality = dataset["quality"]
        assert quality["rows"]["zero or negative cycles"] == 424
        assert quality["rows"]["kept"] > 380
        assert len(quality["negative"]) == 6

    def test_rodinia(self, study):
        datasets = self.build(study, "rodinia-gpus")
        assert sum(sum(each["quality"]["rows"].values()) for each in datasets.values()) == 85_944
        assert len(pd.read_parquet(study.results / "dataset/GTX-680/configurations.parquet")) == 283
        counters = datasets["GTX-680"]["counters"]
        assert counters["shared_load"]["normalised_by"] == "elapsed_cycles_sm"
        assert counters["executed_ipc"]["normalised_by"] is None and "kernel" not in counters

        card = study.analyse("across", "Tesla-P100")
        assert sorted(card["trained_on"]) == ["GTX-680", "GTX-980"] and len(card["regions"]) == 6
        assert card["scores"]["ensemble"]["f1"] > 0.8 > card["scores"]["majority class"]["f1"]
