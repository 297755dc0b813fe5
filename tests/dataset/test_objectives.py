"""Labels and models by an objective. The tables that are written here are SYNTHETIC."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError

from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.search_sweeps import recorded_sweeps
from hwsweep.analyses.training import training_set
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.dataset.cleaning import NOT_REACHED
from hwsweep.dataset.costs import positive_costs
from hwsweep.errors import HwsweepError
from hwsweep.freshness import digests
from hwsweep.study.objective_setting import ObjectiveSetting
from hwsweep.study.objectives import objective_named
from testbed.capabilities import REAL_DATA, needs
from testbed.studies import CHECKOUT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OWN_COLUMNS = {"platform": "p", "size": "s", "group": "time", "counter_source": "none"}
NOISE = np.array([-1, 0, 1, 0, 0])


def runs(region, time_s, columns, status="ok"):
    """Five of one configuration, each a round."""
    named = OWN_COLUMNS | {"region": region, "status": status, "time_s": time_s}
    return pd.DataFrame(named | {"repetition": range(5), "round": range(5)} | columns)


def tiles(*rates):
    """A kernel that gets slower with each tile."""
    return [
        runs("k", 1.0 + tile, {"param.tile": tile, "metric.rate": rate})
        for tile, rate in enumerate(rates)
    ]


def build(study, tables, objective="pi", **entry):
    pd.concat(tables).to_csv(study.root / "runs.csv", index=False)
    study.set(platforms={}, objective=objective, imports=[{"files": "runs.csv"} | entry])
    return study.build_imports()["p"]


def labels(study, platform="p"):
    return pd.read_csv(study.results / f"dataset/{platform}/labels.csv").set_index("region")


def configurations(study):
    return pd.read_parquet(study.results / "dataset/p/configurations.parquet")


@pytest.mark.parametrize(
    ("given", "name"),
    [(" Pi", "pi"), ({"MAX": "Rate"}, "max:Rate"), ({"min": "metric.a:b"}, "min:a:b")],
)
def test_the_setting_reads_its_own_dump(given, name):
    read = TypeAdapter(ObjectiveSetting).validate_python
    assert read(given) == read(name) == objective_named(name).name == name


@pytest.mark.parametrize(
    "given", ["rate", {"most": "rate"}, {"min": ""}, {"min": ["a"]}, {"min": "a", "max": "b"}, 1]
)
def test_anything_else_is_no_objective(given):
    with pytest.raises(ValidationError, match=r"should be time, pi, \{min: METRIC\}"):
        TypeAdapter(ObjectiveSetting).validate_python(given)


def test_a_metric_called_energy_comes_before_our_own():
    least = objective_named("min:energy")
    assert least.among(["energy_j"]).name == "min:energy_j"
    assert least.among(["energy_j", "energy"]).name == "min:energy"
    assert least.among(["rate"]) is None


@pytest.mark.parametrize(
    ("name", "values", "costs"),
    [
        ("min:x", [2, 4, np.nan], [2, 4, np.nan]),
        ("max:x", [2, 4], [0.5, 0.25]),
        ("min:x", [-3, 0, 1, np.nan], [1, 1.75, 2, np.nan]),
        ("max:x", [-3, 0, 1], [2, 1.25, 1]),
        ("max:x", [0, 0], [1, 1]),
    ],
)
def test_costs_are_positive_and_least_at_the_best(name, values, costs):
    found = positive_costs(objective_named(name), np.array(values, float))
    np.testing.assert_array_equal(found, costs)


@pytest.mark.parametrize(("offset", "unit"), [(100, 1), (0, 1), (-30, 1e-20), (-100, 1)])
@pytest.mark.parametrize(("direction", "tile", "tied"), [("max", 2, 1), ("min", 3, 0)])
def test_a_metric_of_any_sign_has_a_best_and_ties(study, unit, offset, direction, tile, tied):
    rates = [unit * (offset + rate + NOISE) for rate in (20, 29.9, 30, 0)]
    dataset = build(study, tiles(*rates, np.nan), objective={direction: "rate"})
    best = labels(study).loc["k"]
    assert (best["param.tile"], best["tied"], best["configurations"]) == (tile, tied, 5)
    assert best["objective_value"] == pytest.approx(np.median(rates[tile]), abs=0)
    assert dataset["objectives"] == {"k": best["objective"]} == {"k": f"{direction}:rate"}
    sweep = recorded_sweeps(study.open(), "p", "k")[0]
    assert len(sweep.costs) == 4 and sweep.costs.argmin() == tile and sweep.costs.min() > 0


def test_a_run_whose_time_is_an_outlier_stays_out_of_the_median_and_in_the_rounds(study):
    times, energies = [1, 1, 1, 1, 5], [10, 11, 12, 13, 60]
    once = [np.nan] * 4 + [7]
    build(study, [runs("k", times, {"metric.energy_j": energies, "metric.once": once})])
    (row,) = configurations(study).to_dict("records")
    assert (row["metric.energy_j"], list(row["rounds.energy_j"])) == (11.5, energies)
    assert row["metric.once"] == 7


def openmp(region, energies, **columns):
    """`energies` by thread count and schedule. More threads are faster, and so is static."""
    return [
        runs(
            region,
            (1 if schedule == "static" else 1.2) / threads,
            {"param.threads": threads, "param.affinity": "close", "param.schedule": schedule}
            | {"param.chunk": 0, "metric.energy_j": energy + NOISE}
            | columns,
        )
        for (threads, schedule), energy in energies.items()
    ]


ENERGIES = {(1, "static"): 50, (2, "static"): 60, (2, "guided"): 30, (4, "static"): 30.1}


def test_openmp_s_label_is_the_best_of_all_settings_and_a_region_without_the_metric_has_pi(study):
    late = runs("loop", np.nan, {}, "timeout").assign(
        **{"param.threads": 8, "param.affinity": "close", "param.schedule": "static"},
        **{"param.chunk": 0, "timeout_s": 100},
    )
    plain = [each.drop(columns="metric.energy_j") for each in openmp("plain", ENERGIES)]
    dataset = build(study, [*openmp("loop", ENERGIES), late, *plain], {"min": "energy"})
    found = labels(study)[["objective", "threads", "schedule", "tied_threads", "capped"]]
    assert found.loc["loop"].tolist() == ["min:energy_j", 2, "guided", "2 4", True]
    assert found.loc["plain"].tolist() == ["pi", 4, "static", "4", False]
    assert dataset["objectives"] == {"loop": "min:energy_j"}


def test_of_equal_metrics_the_fewest_cores_win_and_then_the_least_time(study):
    tables = [
        runs("a/run", time_s, {"param.ranks": ranks, "param.opt": opt, "metric.error": 0.5})
        for ranks, opt, time_s in ((2, 0, 0.5), (1, 0, 8.0), (1, 2, 2.0), (1, 1, 3.0))
    ]
    build(study, tables, {"min": "error"})
    assert labels(study).loc["a/run", "time_s"] == 2


def test_a_region_whose_calls_depend_on_a_parameter_goes_by_all_its_calls(study):
    tables = [runs("a/tile", t, {"param.tiles": n, "calls": n}) for n, t in ((1, 0.02), (8, 0.008))]
    build(study, tables)
    best = labels(study).loc["a/tile"]
    assert (best["param.tiles"], best["objective_value"], best["tied"]) == (1, 0.02, 0)


def test_so_does_one_whose_calls_depend_on_the_threads(study):
    own = {"param.schedule": "own", "param.affinity": "close"}
    tables = [
        runs("a/block", time_s, own | {"param.threads": threads, "calls": calls})
        for threads, calls, time_s in ((1, 4, 0.01), (2, 16, 0.004))
    ]
    build(study, tables, "time")
    best = labels(study).loc["a/block"]
    assert (best["threads"], best["time_s"]) == (1, 0.04)


def test_repetitions_that_were_separate_runs_can_test_ties(study):
    tables = [each.drop(columns="round") for each in tiles(1, 2)]
    build(study, tables)
    assert labels(study)["tied"].isna().all()
    build(study, tables, separate_runs=True)
    assert list(labels(study)["tied"]) == [0]


def test_pi_counts_ranks_as_cores(study):
    shapes = {(1, 1): 1.0, (4, 1): 0.6, (1, 2): 0.65}
    tables = [runs("k", t, {"param.ranks": r, "param.threads": n}) for (r, n), t in shapes.items()]
    build(study, tables, "time")
    assert labels(study).loc["k", "configuration"] == "ranks=4, threads=1"
    study.set(imports=[{"files": "runs.csv", "objective": "pi"}]).build_imports()
    best = labels(study).loc["k"]
    assert best["configuration"] == "ranks=1, threads=2"
    assert best["objective_value"] == pytest.approx(2 * 0.65**2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([{"max": "rat"}, None], "no region of 'p' has the metric 'rat'. It has rate."),
        (["pi", {"min": "energy"}], "region 'k' on 'p' has no metric 'energy'. It has rate."),
        (["pi", "pi"], "region 'k' on 'p' does not give its threads"),
    ],
)
def test_an_objective_that_the_data_cannot_serve_is_an_error(study, keys, message):
    pd.concat(tiles(1, 2)).to_csv(study.root / "runs.csv", index=False)
    study.set(platforms={}, objective=keys[0], imports={"files": "runs.csv", "objective": keys[1]})
    with pytest.raises(HwsweepError, match=message):
        study.build_imports()


def test_a_metric_of_no_program_is_refused_before_anything_is_measured(study):
    with pytest.raises(HwsweepError, match="Only `programs` and `imports` have metrics"):
        study.set(objective={"min": "energy"}).open()
    study.set(programs={"app": {"command": "true", "metrics": {"rate": "Rate: (.+)"}}}).open()
    with pytest.raises(HwsweepError, match=r"'rat' is a metric of no program.*rate"):
        study.set(objective={"max": "rat"}).open()


def test_an_entry_s_new_objective_labels_again_and_reads_nothing_again(study):
    build(study, tiles(1, 2))
    before = digests(study.open())
    entry = {"files": "runs.csv", "objective": {"max": "rate"}}
    after = digests(opened := study.set(imports=entry).open())
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    assert changed == {opened.layout.settings("dataset", None)}
    with pytest.raises(HwsweepError, match="different objectives"):
        study.set(imports=[entry, "runs.csv"]).build_imports()


def counted(tables):
    generator, counters = np.random.default_rng(0), ["counter.PAPI_TOT_CYC", "counter.PAPI_TOT_INS"]
    table = pd.concat(tables).assign(group="PAPI_TOT_CYC+PAPI_TOT_INS", counter_source="papi")
    return [table.assign(**{name: generator.uniform(99, 100, len(table)) for name in counters})]


@pytest.mark.slow
def test_whole_runs_stay_out_of_the_models_that_learn_across_regions(study):
    """Though their parameters have OpenMP's names, with values of other types."""
    own = {"param.threads": 1, "param.affinity": "close", "param.schedule": 3, "calls": 1}
    whole = [
        runs("app/run", 1.0, own | {"param.chunk": chunk, "metric.energy_j": energy})
        for chunk, energy in (("small", 9), ("large", 3))
    ]
    unreached = [runs("app/solve", np.nan, own | {"param.chunk": "small", "calls": 0})]
    tables = [*openmp("a", ENERGIES), *openmp("b", ENERGIES), *whole, *unreached]
    dataset = build(study, counted(tables), {"min": "energy"})
    assert dataset["application_regions"] == ["app/run", "app/solve"]
    assert dataset["openmp_regions"] == ["a", "b"] and dataset["quality"]["rows"][NOT_REACHED] == 5
    assert labels(study).loc["app/run", "param.chunk"] == "large"
    assert configurations(study).groupby("region")["calls"].max().dropna().tolist() == [1, 0]
    opened = study.open()
    assert set(training_set(opened, "p", ["PAPI_TOT_INS"]).rows["region"]) == {"a", "b"}
    sweeps = TuningData(opened, "p").training()
    assert sorted(sweeps.regret[0]) == pytest.approx(sorted(e / 30 for e in ENERGIES.values()))
    assert sorted(TuningData(opened, "p").other("app/run").regret[0]) == [1, 3]


@pytest.mark.slow
@needs("compiler")
def test_a_program_is_labelled_by_its_metric_and_alone_has_no_counter_models(study):
    program = {
        "command": "echo Rate: {tile}",
        "parameters": {"tile": [3, -1, 7], "threads": [1]},
        "metrics": {"rate": "Rate: (.+)"},
    }
    study.set(regions=[], programs={"app": program}, objective={"max": "rate"})
    rows = study.collect()
    for objective, tile in (({"max": "rate"}, 7), ({"min": "rate"}, -1)):
        assert study.set(objective=objective).collect().equals(rows)
        study.build_dataset()
        best = labels(study, "local").loc["app/run"]
        assert best["param.tile"] == best["objective_value"] == tile
    assert not Platforms(study.set(counters="auto").open()).has_counter_models("local")
    assert Platforms(study.set(regions=["stream/triad"]).open()).has_counter_models("local")


def test_one_configuration_or_no_time_is_enough_for_a_dataset(study):
    lone = runs("lone/run", 1.0, {"param.threads": 1, "calls": 1, "metric.rate": 2})
    build(study, [lone], {"max": "rate"})
    assert labels(study).empty and configurations(study)["metric.rate"].tolist() == [2]
    build(study, [each.assign(time_s=np.nan) for each in tiles(1, 2)], {"max": "rate"})
    assert labels(study).loc["k", "param.tile"] == 1


@pytest.mark.slow
@needs("real data")
def test_the_example_finds_the_published_least_energy_and_least_time(study):
    shutil.copytree(REAL_DATA / "cores-energy", study.root / "data")
    config = study.root / "config/config.yaml"
    shutil.copy(CHECKOUT / "examples/cores-energy/config/config.yaml", config)
    assert list(study.build_imports()) == ["amd", "arm", "xeon"]
    assert labels(study, "xeon").loc["data-pf", ["threads", "objective_value"]].tolist() == [6, 396]
    scaling = pd.read_csv(study.results / "dataset/xeon/scaling.csv").query("region == 'data-pf'")
    assert scaling.set_index("threads")["time_s"].idxmin() == 20
