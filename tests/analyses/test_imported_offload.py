"""Pairs with an imported platform. The tables are SYNTHETIC: their GPU runs at its roof."""

import numpy as np
import pandas as pd
import pytest

from hwsweep.advice.offload import offload_files, offload_program
from hwsweep.analyses.offload import ANALYSIS
from hwsweep.analyses.offload.imported_cases import imported_cases
from hwsweep.analyses.offload.imported_pair import held_out
from hwsweep.analyses.platforms import Platforms
from hwsweep.cli.offload_text import offload_text
from hwsweep.errors import HwsweepError
from hwsweep.learn.kernel_speedup import FOREST, ROOFLINE, KernelSpeedupModel
from hwsweep.store.schema import WORK
from hwsweep.study.imports import ReadOptions
from testbed.capabilities import REAL_DATA, needs
from testbed.reports import numbers, report_of
from testbed.studies import StudyFolder

PAIR = {"offload": {"Big GPU": "cpu"}}


def kernels(count=9):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"region": [f"{'abc'[at % 3]}/k{at}" for at in range(count)], "size": "1"})
    rows["bytes"] = (10 ** random.uniform(6, 8, count)).round()
    rows["operations"] = rows["bytes"] * random.choice([0, 0.1, 50], count)
    rows["gpu_s"] = 1e-6 + rows["bytes"] / 1e11 + rows["operations"] / 1e12
    rows["cpu_s"] = rows["gpu_s"] * 10 ** random.uniform(0, 2, count)
    return rows.assign(launches=1, family=rows["region"].str[0], **{"param.threads": 1})


def tables(rows):
    """The GPU has a slow configuration too, and a size that the CPU lacks."""
    work = {f"metric.{name}": rows[name] for name in WORK[:2]}
    cpu = rows[["region", "size"]].assign(time_s=rows["cpu_s"], threads=1, **work)
    gpu = rows[["region", "size"]].assign(time_s=rows["gpu_s"], block=64)
    slow, small = gpu.assign(block=32, time_s=9.0), gpu[:1].assign(size="0", time_s=1e-9)
    return cpu, pd.concat([slow, gpu, small])


def importing(study, cpu, gpu, models=PAIR, **platforms):
    imports = []
    for name, rows in (("cpu", cpu), ("Big GPU", gpu)):
        rows.to_csv(study.root / f"{name}.csv", index=False)
        imports.append({"files": f"{name}.csv", "platform": name})
    study.set(platforms=platforms, imports=imports, models=models).build_imports()
    return study


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = importing(StudyFolder(tmp_path_factory.mktemp("pair")), *tables(kernels()))
    return study, study.analyse("offload", "Big-GPU")["pairs"][0]


@pytest.mark.slow
class TestAPairOfTables:
    def test_the_speed_up_is_scored_beside_the_baselines_and_no_decision_is(self, trained):
        _, pair = trained
        measured = pd.DataFrame(pair["measured"]).merge(kernels(), on="region")
        assert list(measured["gpu_s_x"]) == pytest.approx(list(measured["gpu_s_y"]))
        assert len(measured) == 9 and measured["transfer_s"].isna().all()
        assert pair["unpaired"] == ["a/k0 0"] and len(pair["chosen"]) == 3
        errors = {each["method"]: each["error"] for each in pair["scores"]}
        assert errors["model"] < 1.5 < 2 < min(errors[FOREST], errors["constant"])
        assert "has no transfer times" in pair["no_verdict"]
        assert not {"f1", "time_over_perfect", "break_even"} & {*pair, *pair["scores"][0]}

    def test_advice_gives_a_speed_up_and_says_why_it_gives_no_verdict(self, trained):
        study, _ = trained
        new = "region,time_s,metric.bytes,metric.operations\nnew,0.01,2e7,0\nvague,0.01,,0\n"
        (path := study.root / "new.csv").write_text(new)
        advice = offload_files(study.root, "Big GPU", None, None, [path], ReadOptions())
        known, vague = advice.regions
        assert known.without_transfers.speedup == pytest.approx(50, rel=0.1)
        assert known.with_transfers is known.data_resident is known.break_even_bytes is None
        assert vague.without_transfers is None and "lacks: bytes" in vague.notes[0]
        said = offload_text(advice)
        assert "has no transfer times" in said
        assert not any(each in said for each in ("offload it", "leave it", "saves", "break"))
        with pytest.raises(HwsweepError, match="has no transfer times"):
            offload_program(study.root, "Big GPU", None, None, ["/bin/true"], any_cpu=True)

    def test_the_page_says_so_too(self, trained):
        study, _ = trained
        text = report_of(study, "kernel_speedups", "kernel_speedup_scores", "offload").text
        assert text.count("No verdict on whether to offload is given or scored") == 1
        assert "3 families in 3 folds" in text and "plain forest" in text
        assert "Time over perfect" not in text and "gain from being offloaded" not in text
        assert "only one configuration was tried" not in text
        assert set(numbers(study, "kernel_speedups-Big-GPU")["method"]) == {"model", FOREST}


@pytest.mark.slow
def test_no_gpu_time_of_a_held_out_family_reaches_its_predictions():
    def predicted(factor):
        cases = kernels()
        cases.loc[cases["family"] == "a", "gpu_s"] *= factor
        return held_out(cases, [], list(WORK), seed=0)[0]

    before, after = predicted(1), predicted(1e-3)
    is_same = before["predicted"] == after["predicted"]
    assert is_same[before["family"] == "a"].all()
    assert not is_same[before["family"] != "a"].groupby(before["method"]).all().any()


@pytest.mark.slow
def test_the_method_is_the_one_that_the_training_families_support():
    cases = kernels(30)
    assert KernelSpeedupModel(cases, [], WORK, seed=0).method == ROOFLINE
    cases["counter.stalls"] = np.arange(30) % 2
    cases["gpu_s"] = cases["cpu_s"] / 100 ** cases["counter.stalls"]
    assert KernelSpeedupModel(cases, ["counter.stalls"], WORK, seed=0).method == FOREST


@pytest.mark.slow
def test_only_the_same_problem_pairs_and_half_a_transfer_is_none(study):
    cpu, gpu = tables(kernels(3))
    gpu["metric.bytes"] = gpu["region"].map({"b/k1": 5.0})
    gpu = gpu.assign(to_device_s=0.25, from_device_s=gpu["region"].map({"a/k0": 0.5}))
    models = PAIR | {"families": {"all": "*"}}
    (pair,) = importing(study, cpu, gpu, models).analyse("offload", "Big-GPU")["pairs"]
    moving = {each["region"]: each["transfer_s"] for each in pair["measured"]}
    assert moving == {"a/k0": 0.75, "c/k2": None} and "b/k1 1" in pair["unpaired"]
    assert pair["scores"] == [] and "has transfer times, but" in pair["no_verdict"]


@pytest.mark.slow
def test_a_measured_cpu_pairs_with_an_imported_gpu(study):
    rows = study.collect()
    study.build_dataset()
    gpu = pd.DataFrame({"region": ["stream/triad"], "size": "L1x0.5", "time_s": 1e-5})
    importing(study, gpu, gpu, {"offload": {"Big GPU": "local"}}, local=study.platform)
    (pair,) = study.analyse("offload", "Big-GPU")["pairs"]
    (case,) = pair["measured"]
    assert rows["time_s"].min() <= case["cpu_s"] <= rows["time_s"].max() and case["gpu_s"] == 1e-5


def test_a_pair_that_cannot_be_meant_is_refused(study):
    card = {"kind": "gpu", "backend": "opencl", "regions": ["polybench-gpu/gemm"]}
    importing(study, *tables(kernels(1)), local=study.platform, card=card)
    for pairs, cause in (
        ({"Big GPU": "cpus"}, "no platform 'cpus'. Did you mean 'cpu'"),
        ({"local": "cpu"}, "'local' is no GPU"),
        ({"Big GPU": "Big-GPU"}, "'Big-GPU' is a GPU"),
        ({"cpu": "card"}, "'card' is a GPU"),
        ({"card": "local"}, "pair up by themselves"),
    ):
        with pytest.raises(HwsweepError, match=cause):
            ANALYSIS.check(Platforms(study.set(models={"offload": pairs}).open()))


@pytest.mark.slow
@needs("real data")
def test_rajaperf(study):
    files = {"quartz-gcc": "quartz/GCC*/O3/*_01.cali", "lassen": "lassen/*_8388608"}
    imports = [{"files": f"{REAL_DATA}/rajaperf/{v}", "platform": k} for k, v in files.items()]
    study.set(platforms={}, imports=imports).build_imports()
    cases, _ = imported_cases(study.open(), "quartz-gcc", "lassen", [])
    triad = cases.set_index("region").loc["Stream_TRIAD"]
    assert (triad["cpu_s"], triad["gpu_s"]) == pytest.approx((19.3e-3, 0.241e-3), rel=2e-3)
    assert (len(cases), cases["family"].nunique()) == (60, 6)
    assert (cases["cpu_s"] > cases["gpu_s"]).sum() == 59
