"""The baseline ladder. Tables that are written here are SYNTHETIC."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx

from hwsweep.analyses.ladder import rungs as ladder
from hwsweep.analyses.ladder.features import metadata
from hwsweep.analyses.ladder.tables import errors, gain_table
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.dataset.clocks import named_as_clock
from hwsweep.dataset.cycles import bounding_cycles
from hwsweep.errors import HwsweepError
from hwsweep.measure.conditions import peak_ghz
from hwsweep.measure.topology import CPU_FOLDER, Topology
from hwsweep.project.manifest import write_manifest
from hwsweep.store.schema import CYCLES
from hwsweep.study.grid import Group, Shard
from hwsweep.summarising.dataset import build_dataset
from hwsweep.summarising.summarise_imports import summarise_imports
from testbed import synthetic
from testbed.capabilities import REAL_DATA, needs
from testbed.reports import numbers, report_of
from testbed.studies import CHECKOUT, STATIC

MARKUP = "=<script>alert(1)</script>"
# At 2 GHz, each region's eta is the same throughout: 0.5, 0.8 and 1.
BY_HAND = {
    "kernel": ["a"] * 2 + ["b"] * 2 + [MARKUP] * 2,
    "size": [1, 2] * 3,
    "time_s": [1, 2, 5, 10, 20, 40],
    CYCLES: [1e9, 2e9, 8e9, 16e9, 40e9, 80e9],
}


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(ladder, "TREES", 8)


def climbed(study, platform="box"):
    return study.analyse("ladder", platform)


def importing(study, columns, **keys):
    pd.DataFrame(columns).to_csv(study.root / "rows.csv", index=False)
    entry = {"files": "rows.csv", "platform": "box", "time_unit": "s"}
    study.set(platforms={}, imports=[entry], **keys).build_imports()
    return climbed(study)


def medians(found):
    return [row["median_error"] for row in found["rungs"]]


def table(study, name, platform="box"):
    return pd.read_csv(study.results / f"models/{platform}/ladder/{name}.csv")


def page(study):
    return report_of(study, "ladder", "cycles", "rungs")


def some_runs(applications=6, each=20):
    generator, count = np.random.default_rng(0), applications * each
    size, misses = 10 ** generator.uniform(0, 3, count), generator.uniform(0, 1e-8, count)
    return ladder.Runs(
        applications=pd.Series(np.repeat([f"app{n}" for n in range(applications)], each)),
        trainable=np.ones(count, bool),
        time_s=size * (1 + 3e8 * misses),
        cycles=size * 1e9,
        metadata=pd.DataFrame({"size": size}),
        counters=pd.DataFrame({"misses": misses}),
        peak_hz=1e9,
    )


@pytest.mark.slow
def test_the_tables_of_a_case_worked_by_hand(study):
    found = importing(study, BY_HAND, models={"peak": {"box": "2000 MHz"}})
    # Rung 0 predicts 15, 11 and 3.5 s, and rung 3 takes eta as 0.9, 0.75 and 0.65.
    by_rung = {
        0: [15, 7.5, 2.2, 1.1, 20 / 3.5, 40 / 3.5],
        2: [2, 2, 1.25, 1.25, 1, 1],
        3: [1.8, 1.8, 0.8 / 0.75, 0.8 / 0.75, 1 / 0.65, 1 / 0.65],
    }
    applications = table(study, "applications").set_index("application")
    for rung, expected in by_rung.items():
        row = table(study, "rungs").loc[rung]
        assert [row["median_error"], row["p90_error"]] == approx(np.quantile(expected, [0.5, 0.9]))
        each = applications.loc[["a", "b", "'" + MARKUP], f"rung_{rung}"]
        assert each.tolist() == approx(np.reshape(expected, (3, 2)).mean(axis=1))
    correlation = np.corrcoef(np.log([BY_HAND[CYCLES], BY_HAND["time_s"]]))[0, 1]
    expected = {"correlation": correlation, "eta_q1": 0.575, "eta_median": 0.8, "eta_q3": 0.95}
    assert found["cycles"] == approx(expected) == table(study, "cycles").loc[0].to_dict()
    assert table(study, "predictions")["rung_2_s"].sum() == approx(73.5)
    assert list(found["rungs_left_out"]) == ["4"]

    shown = page(study)
    assert "script" not in shown.tags and MARKUP in shown.text
    for words in ("need a run of the target itself", "2 GHz, from models.peak", "fewer than 6"):
        assert words in shown.text
    drawn = numbers(study, "ladder-box").query("statistic == 'median'")
    assert drawn["error"].tolist() == approx(medians(found)[:4], 1e-5)
    assert len(numbers(study, "cycles-box")) == 6
    assert "misjudged by" in shown.text and "can be significant" in shown.text


@pytest.mark.slow
def test_summed_cycles_climb_without_rung_2_until_the_multiprocessors_are_given(study):
    columns = {name: values for name, values in BY_HAND.items() if name != CYCLES}
    columns["elapsed_cycles_sm"] = np.multiply(BY_HAND[CYCLES], 8)
    found = importing(study, columns, models={"peak": {"box": 2}})
    assert medians(found)[2:4] == [None, approx(1 / 0.65)]
    assert found["cycles"]["eta_median"] is None
    assert [(row["rung"], row["over_rung"]) for row in found["gains"]] == [(1, 0), (3, 1)]
    assert "Rung 2 is left out, and so are η's own figures" in page(study).text

    study.set(models={"peak": {"box": {"ghz": 2, "multiprocessors": 8}}})
    assert medians(climbed(study))[2:4] == approx([1.25, 1 / 0.65])
    ANALYSES["ladder"].check(Platforms(study.open()))

    study.set(models={"peak": {"boxx": 2}})
    assert "neither known nor configured" in (reason := climbed(study)["rungs_left_out"]["2"])
    assert "names only boxx" in reason
    with pytest.raises(HwsweepError, match=r"'boxx' is no platform.*Did you mean 'box'"):
        ANALYSES["ladder"].check(Platforms(study.open()))


@pytest.mark.parametrize(
    ("peak", "cause"),
    [(1058, "means 1058 GHz"), ("fast", "not a frequency"), ({"multiprocessors": 8}, "ghz")],
)
def test_an_implausible_peak_is_refused(study, peak, cause):
    with pytest.raises(HwsweepError, match=cause):
        study.set(models={"peak": {"local": peak}}).open()


def test_the_peak_is_read_from_the_system_where_it_has_one(tmp_path):
    topology = Topology(synthetic.HARDWARE, ((0,), (1,), (2,)))
    assert peak_ghz(topology, tmp_path) is None
    for cpu, khz in enumerate(("900000", "2600000", "<unknown>", "5000000")):
        (folder := tmp_path / CPU_FOLDER / f"cpu{cpu}/cpufreq").mkdir(parents=True)
        (folder / "cpuinfo_max_freq").write_text(khz + "\n")
    assert peak_ghz(topology, tmp_path) == 2.6


def test_a_sweep_gives_its_busiest_thread_and_its_recorded_peak(study, monkeypatch):
    sitting = synthetic.sitting().model_copy(update={"peak_ghz": 2.0})
    monkeypatch.setattr(synthetic, "sitting", lambda: sitting)
    regions = ["stream/copy", "stream/sum", "nas/cg-dot"]
    study.set(regions=regions, threads=[2], openmp=[STATIC], counters="papi")
    pin = synthetic.pin([(CYCLES,)], study.open().config.platforms["local"])
    group, two = Group.of("papi", (CYCLES,)), synthetic.SERIAL._replace(threads=2)
    for region, time_s in zip(regions, (1, 1, 5), strict=True):
        (block,) = synthetic.blocks([time_s] * 4, two, group, [[1.8e9]] * 4)
        block = replace(block, busiest_cycles=np.array([1.5e9, 1.6e9, 1.6e9, 1.7e9]))
        shard = Shard("local", region, "L1x0.5")
        synthetic.store_blocks(study.results / "store", [block], shard, pin)
        write_manifest(study.open().layout, shard, None, None)
    study.build_dataset()
    found = climbed(study, "local")
    assert "while measuring" in found["peak_from"]
    assert found["cycles_from"] == {f"the busiest thread's {CYCLES}": 3}
    predicted = table(study, "predictions", "local")
    assert predicted["rung_2_s"].tolist() == approx([0.8] * 3)
    # Had the slow NAS region reached a fit, it would have moved these.
    assert predicted[["rung_0_s", "rung_3_s"]].to_numpy() == approx(1)


def test_a_sum_over_threads_is_divided_by_their_number():
    rows = {"counter.cycles:u": [8.0, 8, 8, 0], "busiest_cycles": [5, None, None, 5]}
    rows |= {"param.OMP_NUM_THREADS": [4, 4, None, 4]}
    cycles = bounding_cycles(pd.DataFrame(rows), multiprocessors=None)
    assert cycles.values.tolist() == approx([5, 2, 8, np.nan], nan_ok=True)
    assert "divided by the thread count" in cycles.origins[1]
    assert "taken as one thread's" in cycles.origins[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kernel": ["a"] * 6}, "this platform has 1"),
        ({"kernel": ["a"] * 2 + ["nas/b"] * 4}, "outside nas/"),
        ({CYCLES: [0] * 6}, "needs a count of cycles"),
        ({"counter_source": ["simulated"] * 6}, "simulated counters have none"),
    ],
)
def test_too_little_data_gives_a_statement(study, change, cause):
    found = importing(study, BY_HAND | change)
    assert cause in found["unavailable"] and "rungs" not in found
    assert cause in page(study).text and not list(study.results.glob("figures/*.pdf"))


def test_a_counter_that_tells_the_time_cannot_help(study):
    generator = np.random.default_rng(0)
    cycles, eta = generator.uniform(1e9, 9e9, 60), generator.uniform(0.1, 1, 60)
    time_s = cycles / eta / 1e9
    columns = {"kernel": ["a", "b", "c"] * 20, "size": range(60), "time_s": time_s, CYCLES: cycles}
    columns["PAPI_L1_DCM"] = generator.uniform(1e6, 9e6, 60)
    # With some noise, so that only their names give them away.
    clocks = {"task-clock": time_s, "PAPI_REF_CYC": 1e9 * time_s, "gld_throughput": eta}
    clocks = {name: each * generator.lognormal(0, 0.15, 60) for name, each in clocks.items()}
    honest = medians(importing(study, columns))
    found = importing(study, columns | clocks | {"counter.innocent": 1e6 * time_s})
    assert medians(found) == honest
    left_out = [name for names in found["derived_from_time"].values() for name in names]
    assert sorted(left_out) == sorted([*clocks, "innocent"])
    # The same values would have helped.
    leaked = medians(importing(study, columns | {"PAPI_RES_STL": clocks["PAPI_REF_CYC"]}))
    assert leaked[4] < 1.25 < 1.4 < honest[4]


def test_clocks_are_known_by_their_names():
    clocks = """perf::TASK-CLOCK, ref-cycles, CPU_CLK_UNHALTED_REF, CPU_CLK_UNHALTED.REF_TSC,
        UNHALTED_REFERENCE_CYCLES, duration_time, SM Frequency, Memory [MByte/s], GFLOP/s, wait_ms,
        dram_utilization, dram__bytes.sum.per_second, dram__cycles_elapsed.avg, flop_sp_efficiency,
        gpu__time_duration.sum, power/energy-pkg/, PAPI_HW_INT, KernelTime, items/s, nvml_power,
        msr/tsc/"""
    others = """PAPI_L1_DCM, cache-references, L2_LINES_IN:S, DTLB_LOAD_MISSES:WALK_DURATION, ipc,
        flop_count_sp, l1_cache_global_hit_rate, ldst_fu_utilization, issue_slot_utilization,
        SM Active Cycles, smsp__cycles_active.avg.pct_of_peak_sustained_elapsed, Waves Per SM"""
    assert [name for name in clocks.split(",") if not named_as_clock(name.strip())] == []
    assert [name for name in others.split(",") if named_as_clock(name.strip())] == []


def test_rung_1_sees_sizes_and_parameters_as_numbers_and_no_name():
    rows = {"region": list("abc"), "size": ["64K", "1MiB", "8x4"], "working_set_bytes": 0}
    rows |= {"param.tile": ["16", "2", None], "param.order": ["row", "column", "row"]}
    seen = metadata(pd.DataFrame(rows)).fillna(-1).to_dict("list")
    assert seen == {"size": [64e3, 1e6, 32], "param.tile": [16, 2, -1], "param.order": [1, 0, 1]}


def test_each_forest_learns_what_it_can_see():
    runs = some_runs()
    error = errors(ladder.predictions(runs, 1000, 0), runs.time_s).median()
    assert error[1] < 0.8 * error[0] and error[4] < 1.02 < 1.2 < error[3]


def test_nothing_of_a_held_out_application_reaches_its_own_fit():
    runs = some_runs(3)
    own = (runs.applications == "app0").to_numpy()
    runs.counters.loc[[0, 30], "misses"] = np.nan
    before = ladder.predictions(runs, 1000, 0)
    # Its times, the values that a gap might be filled from, and a counter that only it has.
    counters = runs.counters.assign(private=np.where(own, runs.time_s, np.nan))
    counters.loc[1:18, "misses"] = 1
    changed = replace(runs, time_s=np.where(own, 1e3, 1) * runs.time_s, counters=counters)
    after = ladder.predictions(changed, 1000, 0)
    assert after.loc[[0, 19]].equals(before.loc[[0, 19]])
    assert (after[~own] != before[~own]).any().tolist() == [True, True, False, True, True]


def test_forests_get_capped_rows_of_other_applications_and_never_of_nas(monkeypatch):
    runs, fits = some_runs(), []
    numbers = np.repeat(np.arange(1.0, 7), 20)
    runs = replace(runs, trainable=numbers < 6, metadata=pd.DataFrame({"n": numbers}))
    runs = replace(runs, counters=runs.metadata)

    def watched(train, targets, test, seed):
        fits.append([np.round(np.sinh(rows[:, 0]) / 1e12) for rows in (train, test)])
        return np.ones(len(test))

    monkeypatch.setattr(ladder, "_forest", watched)
    monkeypatch.setattr(ladder, "MOST_FOLDS", 3)
    ladder.predictions(runs, 12, 0)
    assert [set(test) for _, test in fits[::2]] == [{6}, {1, 4}, {2, 5}, {3}]
    for train, test in fits:
        assert len(train) == 12 and set(train) == {1, 2, 3, 4, 5} - set(test)


def test_gains_and_shares_where_a_rung_loses():
    scatter = np.linspace(0.99, 1.01, 21)
    error = pd.DataFrame({0: 16 * scatter, 1: 32.0, 3: 2 * scatter, 4: np.ones(21)})
    gains = pd.DataFrame(map(dict, gain_table(error, pd.Series(list("abc") * 7))))
    assert gains["gain"].tolist() == approx([0.5, 16, 2])
    assert gains["share"].tolist() == approx([0, 0.75, 0.25])
    assert gains["better_applications"].tolist() == [0, 3, 3]
    # All n differences have one sign, which has a chance of 2 in 2 to the n.
    assert gains["p_configurations"].tolist() == approx([2 / 2**21] * 3)
    assert gains["p_applications"].tolist() == approx([2 / 2**3] * 3)
    (none,) = gain_table(pd.DataFrame({0: [2.0, 3], 3: [2.0, 3]}), pd.Series(["a", "b"]))
    assert (none.gain, none.share, none.p_configurations) == (1, None, 1)


@pytest.mark.slow
@needs("real data")
def test_the_gtx_680_gives_the_figures_of_a_plain_implementation(study):
    config = yaml.safe_load((CHECKOUT / "examples/rodinia-gpus/config/config.yaml").read_text())
    (entry,) = config["imports"]
    entry["files"] = "data/*GTX-680.csv.gz"
    # A few counters are enough, and quicker.
    header = pd.read_csv(REAL_DATA / "rodinia-gpus/kernel-GTX-680.csv.gz", nrows=0).columns
    kept = ("elapsed_cycles_sm", "gld_request", "global_load_throughput")
    counters = header[header.get_loc("kernel") + 1 :]
    entry["columns"]["ignore"] += list(counters.difference([*kept, "name", "gpu_name", "duration"]))
    (study.root / "data").symlink_to(REAL_DATA / "rodinia-gpus")
    study.set(platforms={}, **config).build_imports()
    found = climbed(study, "GTX-680")
    assert (found["configurations"], len(found["applications"])) == (283, 6)
    assert medians(found)[::3] == approx([3.8085, 1.060], abs=5e-4)
    assert found["rung_4_features"] == ["gld_request", "cycles"]
    # The plain one sets no outliers aside.
    opened = study.set(cleaning={"outlier_threshold": 1e9}).open()
    summarise_imports(opened, "GTX-680")
    build_dataset(opened, "GTX-680")
    assert medians(climbed(study, "GTX-680"))[::3] == approx([3.727, 1.060], abs=5e-4)
