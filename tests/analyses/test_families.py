"""Which regions the strict protocol holds out together, on SYNTHETIC imports."""

import numpy as np
import pandas as pd
import pytest

from hwsweep.analyses.families import check_families, families_by_name, region_families
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.tuning_set import TuningData
from hwsweep.errors import HwsweepError
from hwsweep.freshness import stage_digest
from hwsweep.learn.advisors import RegretModel
from hwsweep.learn.regret import judged, tried_on
from hwsweep.learn.results import FIXED
from testbed.openmp_imports import import_table


@pytest.mark.parametrize(
    ("one", "relative", "stranger"),
    [
        ("lulesh/hourglass", "lulesh/eos/loop 2", "lulesh2/hourglass"),
        ("lulesh/eos", "lulesh", "amg"),
        ("lulesh/eos", "omp_lulesh_b", "omp_amg_b"),
        ("my_app/eos", "My_App::io", "other::io"),
        ("LULESH/eos", "lulesh/io", "amg/io"),
        ("350.md_loop1", "350.md_loop2", "351.bwaves_loop1"),
        ("polybench/lu/init", "polybench/lu/main", "polybench/atax/main"),
        ("heat-3d", "heat-3d_1", "atax_1"),
        ("lulesh/gemm", "lulesh/eos", "polybench/gemm"),
        ("lulesh::eos", "LULESH.c:1037", "amg.c:1037"),
        ("bt_x_solve", "bt-rhs", "sp_x_solve"),
        ("clomp1", "clomp12", "kmeans1"),
        ("app1_loop1", "app1_loop2", "app2_loop1"),
        ("kernel_lud_1", "void lud(float*)", "kernel_nw_1"),
        ("data-bt-1", "data-bt-2", "data-sp-1"),
        ("gemm", "kernel_2mm", "atax"),
        ("polybench/gemm", "polybench-gpu/2mm", "polybench/atax"),
    ],
)
def test_names_show_relatives(one, relative, stranger):
    found = families_by_name([one, relative, stranger])
    assert found[one] == found[relative] != found[stranger]


def test_a_region_that_joins_an_application_brings_its_kin():
    found = families_by_name(["gemm/tiled", "gemm", "2mm", "atax"])
    assert found["gemm/tiled"] == found["gemm"] == found["2mm"] != found["atax"]


@pytest.mark.parametrize("stem", ["user/a", "custom/a", "region_", "loop", "r", ""])
def test_names_that_show_no_application_join_nothing(stem):
    assert len(set(families_by_name([stem + "1", stem + "2"]).values())) == 2


def lookalikes(applications, loops):
    """An application's loops want one thread count. Their counter gives only the application away,
    and those with the nearest values want the other count."""
    for application, loop, threads in np.ndindex(applications, loops, 2):
        time_s = 1 if threads == application % 2 else 2
        yield {
            **{"region": f"app{application}/loop{loop}", "threads": 1 + 7 * threads},
            **{"time_s": time_s, "PAPI_TOT_CYC": 1e9 * time_s},
            "PAPI_LD_INS": 1e7 * time_s * (1 + application + loop / 100),
        }


@pytest.mark.slow
def test_a_model_that_only_knows_applications_again_gains_nothing_held_out(study):
    import_table(study, pd.DataFrame(lookalikes(applications=4, loops=4)))
    sweeps = TuningData(study.open(), "made-up").training()
    trials = tried_on("", sweeps, sweeps.strict_splits(), lambda s: {"model": RegretModel(s, 0)})
    regret = judged(trials, 0).regret
    # With an application's loops in several folds, it has a regret of 1.
    assert regret["model"].mean >= regret[FIXED].mean > 1.4
    folds = sweeps.shards.groupby(sweeps.shards["region"].str[:4])["fold"]
    assert folds.nunique().tolist() == [1] * 4


@pytest.mark.slow
def test_the_config_decides_before_the_names_and_is_checked(study):
    rows = pd.DataFrame(lookalikes(applications=3, loops=2)).replace("app2/loop1", "f<int[2]>")
    import_table(study, rows)
    before = {name: stage_digest(study.open(), name) for name in ("tune", "minimal", "ladder")}
    opened = study.set(models={"families": {"mine": ["app0/*", "f<int[2]>"]}}).open()
    check_families(Platforms(opened))
    families = region_families(opened, "made-up")
    assert [families[each] for each in ("app0/loop1", "f<int[2]>", "app1/loop0")] == [
        *("mine", "mine", "app1/*")
    ]
    assert all(stage_digest(opened, name) != digest for name, digest in before.items())
    for given, message in (
        ({"a": "ap0/*"}, r"models\.families\.a: 'ap0/\*' matches no region"),
        ({"a": "app0/*", "b": "*/loop1"}, "'app0/loop1' is in both 'a' and 'b'"),
    ):
        with pytest.raises(HwsweepError, match=message):
            check_families(Platforms(study.set(models={"families": given}).open()))


@pytest.mark.slow
def test_the_ladder_leaves_out_whole_applications(study, monkeypatch):
    monkeypatch.setattr("hwsweep.analyses.ladder.rungs.TREES", 2)
    rows = pd.DataFrame(lookalikes(applications=2, loops=3)).query("threads == 1")
    import_table(study, rows)
    ladder = study.analyse("ladder", "made-up")
    # Each application's time is foretold by the other's, which differs by a factor of 2.
    assert (ladder["folds"], ladder["rungs"][0]["median_error"]) == (2, pytest.approx(2))
