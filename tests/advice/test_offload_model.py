"""The roofline, the model and their scores, on SYNTHETIC cases whose answers are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from hwsweep.advice.arrays import RegionArrays
from hwsweep.advice.document import Region
from hwsweep.advice.model import Model
from hwsweep.advice.offload import _advice
from hwsweep.advice.profile import Profile
from hwsweep.analyses.offload import scores as offload_scores
from hwsweep.analyses.offload.result import WITH, WITHOUT, Forecasts, Gains, Pair
from hwsweep.analyses.offload.scores import MODEL, ROOFLINE, break_even
from hwsweep.cli.offload_text import offload_text
from hwsweep.learn.offload import OffloadModel
from hwsweep.learn.roofline import Roofline
from hwsweep.study.hardware import Device

COUNTERS = ["counter.branches"]


def cases(slowing=1):
    """Both sides run at their roofs, but the GPU is `slowing` times slower on branchy code."""
    rows = []
    for number, moved in product(range(8), (1e4, 1e6, 1e8)):
        operations, branchy = moved * (0.01, 100)[number % 2], number // 2 % 2
        rows.append(
            {"region": f"r{number}", "size": f"{moved:g}", "bytes": moved}
            | {"operations": operations, "instructions": 4 * operations, COUNTERS[0]: branchy}
            | {"cpu_s": max(moved / 1e10, operations / 1e10), "transfer_s": 1e-5 + moved / 5e9}
            | {"gpu_s": max(moved / 1e11, operations / 1e12) * slowing**branchy}
        )
    shared = {"param.threads": 1, "precision": "double", "is_fastest": True}
    return pd.DataFrame(rows).assign(**shared)


def scored(table):
    predictions = offload_scores.held_out(table, COUNTERS, seed=0)
    scores = offload_scores.scores(predictions, seed=0)
    by_key = {(each.transfers, each.method): each for each in scores}
    return by_key, offload_scores.answer(predictions, scores)


def test_the_roofline_finds_the_ceilings_and_the_link():
    roofline = Roofline(table := cases())
    assert roofline.gpu == pytest.approx((1e11, 1e12))
    assert roofline.cpu[1] == pytest.approx((1e10, 1e10))
    assert (roofline.link_latency_s, roofline.link_s_per_byte) == pytest.approx((1e-5, 2e-10))
    assert roofline.gpu_s(table) == pytest.approx(table["gpu_s"])


def advised(table, declared, counters=()):
    """On a compute-bound call of 1 s, in a process of 40 GB."""
    score = Forecasts.model_construct(method=ROOFLINE, error=1.25, p90_error=2)
    card = Pair.model_construct(
        platform="cpu",
        gpu="card",
        device=Device(model="a GPU", multiprocessors=1, is_gpu=True),
        counter_source="none",
        outcome=Gains.model_construct(counters=[], answer=ROOFLINE, scores=[score]),
    )
    signature = pd.DataFrame([{"param.threads": 1, "instructions": 4e10, COUNTERS[0]: 0}])
    profile = Profile([Region(name="f", calls=1, seconds=1)], signature, peak_bytes=4 * 10**10)
    fitted = {"double": OffloadModel(table, counters, seed=0)}
    advice = _advice(Model(None, card, None), fitted, profile, declared)
    return advice.regions[0], offload_text(advice)


def moving(count):
    return {"f": RegionArrays(arrays={"a": {"shape": count, "type": "char", "use": "in"}})}


def test_small_transfers_do_not_make_large_ones_free():
    table = cases().query("bytes < 1e7").assign(transfer_s=1e-4)
    region, said = advised(table, moving(10**11))
    assert region.with_transfers.seconds_saved < -9
    assert "The study moved at most 976.6 KiB" in said
    assert "The study moved" not in advised(table, moving(10**6))[1]


@pytest.mark.parametrize("counters", [(), COUNTERS])
def test_without_arrays_there_is_a_break_even_but_no_verdict_or_error(counters):
    region, said = advised(cases(), {}, counters)
    assert region.with_transfers is None and region.without_transfers.speedup > 1
    assert "undecided" in said and "error is not known" in said and "1.25" not in said
    for share, verdict in ((0.9, "offload it,"), (1.1, "leave it on the CPU")):
        _, said = advised(cases(), moving(round(share * region.break_even_bytes)), counters)
        assert verdict in said and "off by 1.25" in said


@pytest.mark.slow
def test_the_model_answers_only_where_it_beats_the_roofline():
    scores, answer = scored(cases(slowing=200))
    assert answer == MODEL and scores[WITHOUT, MODEL].f1 == 1
    assert scores[WITHOUT, MODEL].error < 2 < 10 < scores[WITHOUT, ROOFLINE].error
    chance = cases()
    chance["gpu_s"] *= np.where(chance["region"] == "r5", 300, 1)
    assert scored(chance)[1] == ROOFLINE


@pytest.mark.slow
def test_always_and_never_are_scored_against_the_perfect_choice():
    table = cases()
    scores, _ = scored(table)
    offloaded = table["gpu_s"] + table["transfer_s"]
    pays, least = offloaded < table["cpu_s"], np.minimum(offloaded, table["cpu_s"])
    assert scores[WITH, "never"].f1 == 0 and pays.sum() == 12
    assert scores[WITH, "always"].f1 == pytest.approx(2 / 3)
    assert scores[WITH, "never"].seconds_lost == pytest.approx((table["cpu_s"] - least).sum())
    assert scores[WITH, ROOFLINE].time_over_perfect == 1
    assert scores[WITH, "always"].time_over_perfect > 1.5
    table["gpu_s"] *= 1e6
    assert scored(table)[0][WITH, "always"].f1 is None


@pytest.mark.slow
def test_nothing_of_a_held_out_family_reaches_its_predictions():
    def predicted(factor):
        table = cases(slowing=5).replace({"r0": "polybench-gpu/gemm", "r1": "polybench-gpu/2mm"})
        table.loc[table["region"].str.contains("mm"), ["gpu_s", "transfer_s"]] *= factor
        return offload_scores.held_out(table, COUNTERS, seed=0)

    before, after = predicted(1), predicted(1e-3)
    held = before["fold"] == "matrix products"
    assert before.loc[held, "region"].nunique() == 2
    assert before["predicted"][held].equals(after["predicted"][held])
    assert not before["predicted"][~held].equals(after["predicted"][~held])


@pytest.mark.parametrize(
    ("speedups", "expected"),
    [
        ([0.1, 0.5, 2], "about 316 (100 to 1000)"),
        ([2, 0.5, 8], "about 178 (100 to 1000); also wins at 10"),
        ([2, 3, 4], "10 or less"),
        ([2, 3, 0.9], "none: wins at 10, 100 but loses at 1000"),
        ([0.2, 0.3, 0.9], "not by 1000"),
    ],
)
def test_break_even_is_the_last_crossing(speedups, expected):
    assert str(break_even([10, 100, 1000], speedups)) == expected
