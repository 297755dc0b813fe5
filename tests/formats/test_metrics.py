"""Metrics and energy in imported files. Those that are written here are SYNTHETIC."""

import json

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.reading import import_files
from hwsweep.study.imports import ReadOptions
from testbed.capabilities import REAL_DATA, needs
from testbed.imports import imported


@pytest.fixture
def read(tmp_path):
    def read(text, **columns):
        (tmp_path / "runs").write_text(text)
        return imported(tmp_path / "runs", columns=columns)

    return read


def measured(rows):
    return rows.filter(regex=r"^(metric|counter|param)\.").iloc[0].to_dict()


@pytest.mark.parametrize(
    ("name", "joules"),
    [
        ("Energy[J]", 9),
        ("energy_j", 9),
        ("Total energy (Wh)", 32_400),
        ("energy kWh", 32_400_000),
        ("Energy (mWh)", 32.4),
        ("energy_mJ", 0.009),
        ("Energy [MJ]", 9e6),
        ("ENERGY_UJ", 9e-6),
        ("Energy (µJ)", 9e-6),
        ("energyInJoules", 9),
        ("Joules", 9),
    ],
)
def test_energy_with_a_unit_becomes_joules(read, name, joules):
    rows = read(f"kernel,time_s,{name}\nk,1,9\n")
    assert measured(rows) == {"metric.energy_j": pytest.approx(joules, rel=1e-15)}
    assert f"energy: '{name}'" in rows.attrs["notes"] and set(rows["group"]) == {"time"}


@pytest.mark.parametrize("name", ["energy", "ENERGY_MJ", "DRAM energy (J)", "energy_adj"])
def test_what_may_be_something_else_is_not_taken_for_the_energy(read, name):
    assert measured(read(f"kernel,time_s,{name}\nk,1,9\n")) == {f"metric.{name}": 9}


def test_of_two_units_the_joules_are_taken_unless_the_user_chooses(read):
    text = "kernel,time_s,Energy[Wh],Energy[J]\nk,1,2,7201\n"
    assert measured(read(text)) == {"metric.energy_j": 7201}
    assert measured(read(text, metric="Energy[Wh]")) == {"metric.energy_j": 7200}
    with pytest.raises(HwsweepError, match="could each be the energy"):
        read("kernel,time_s,Total energy (J),Energy[J]\nk,1,2,3\n")


def test_a_user_names_metrics_the_energy_and_the_threads(read):
    text = "kernel,Cores,steps,Rate,GPU (kJ),metric.value\nk,4,70,-2.5,3,0\n"
    assert measured(read(text, threads="Cores", metric=["steps", "Rate"], energy="GPU (kJ)")) == {
        "param.threads": 4,
        "metric.steps": 70,
        "metric.Rate": -2.5,
        "metric.energy_j": 3000,
        "metric.value": 0,
    }
    with pytest.raises(HwsweepError, match="'Rate' states no unit of energy"):
        read(text, energy="Rate")
    with pytest.raises(HwsweepError, match=r"line 3.*fast"):
        read(text + "k,8,70,fast,3,0\n", metric="Rate")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_our_own_table_keeps_its_calls_and_metrics(read, tmp_path, suffix):
    header = "platform,region,size,group,repetition,status,time_s,counter_source"
    rows = read(f"{header},calls,metric.energy_j,metric.a b\np,r,s,time,0,ok,1,none,7,0.1,-3\n")
    assert rows["calls"].tolist() == [7] and rows["calls"].dtype == "int64"
    assert measured(rows) == {"metric.energy_j": 0.1, "metric.a b": -3}
    import_files([tmp_path / "runs"], ReadOptions(), output := tmp_path / f"once.{suffix}")
    assert imported(output).equals(rows)


def test_a_tuner_s_observer_gives_the_energy_once_for_its_runs(read):
    entry = {"tile": 8, "times": [1, 2], "nvml_energy": 0.5, "GFLOP/s": 90, "rapl_energy": 3}
    cache = json.dumps({"tune_params_keys": ["tile"], "cache": {"8": entry}})
    rows = read(cache, metric="GFLOP/s")
    assert measured(rows) == {"param.tile": 8, "metric.energy_j": 0.5, "metric.GFLOP/s": 90}
    assert rows["metric.energy_j"].count() == 1 and set(rows["counter_source"]) == {"none"}
    assert measured(read(cache, energy="rapl_energy")) == {"param.tile": 8, "metric.energy_j": 3}
    assert measured(read(cache, ignore="nvml_energy")) == {"param.tile": 8}


@needs("real data")
def test_a_real_cache_has_its_energy():
    rows = imported(REAL_DATA / "profilers/kernel-tuner-cache/xgemm_unclosed.json")
    assert rows["metric.energy_j"].iloc[0] == 8.343658513627947
