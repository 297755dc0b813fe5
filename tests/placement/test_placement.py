"""Specifications, transactions, caches and the search. No GPU is involved."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from hwsweep.errors import HwsweepError
from hwsweep.placement import scores, search
from hwsweep.placement.accesses import IDLE
from hwsweep.placement.calibration import rings
from hwsweep.placement.costs import CostModel
from hwsweep.placement.declared import PatternFile
from hwsweep.placement.search import order_of, rank
from hwsweep.placement.specification import (
    SHIPPED,
    Specification,
    load_specification,
    specification_for,
)
from hwsweep.placement.transactions import count
from hwsweep.study.loading import load_section
from testbed.studies import CHECKOUT, hwsweep

GPUS = sorted(path.stem for path in SHIPPED.glob("*.yaml"))
LANES = np.arange(32)
CONVOLUTION = CHECKOUT / "examples/tuning-spaces/patterns/convolution.yaml"


def shipped(name):
    return load_specification(name, CHECKOUT / "nowhere")


def edited(folder, changes, name="a100"):
    content = shipped(name).cited()
    for place, value in changes.items():
        *parents, key = place.split(".")
        part = content
        for each in parents:
            part = part[each]
        part[key] = value
    (folder / "edited.yaml").write_text(yaml.safe_dump(content))
    return load_section(folder / "edited.yaml", Specification)


def model_of(folder, arrays, gpu=None, **keys):
    content = {"groups": 100_000, "group_size": 32, "arrays": arrays} | keys
    (folder / "pattern.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return CostModel(PatternFile(folder / "pattern.yaml").pattern({}, 32), gpu or shipped("a100"))


def best(model):
    return dict(rank(model, [model.gpu.limits], 1).best[0].placement)


class TestSpecifications:
    def test_nine_are_shipped(self):
        assert [
            *("a100", "a4000", "gtx-1070", "gtx-680", "gtx-750", "h100"),
            *("rtx-2080", "rtx-3090", "rtx-4080"),
        ] == GPUS

    @pytest.mark.parametrize("name", GPUS)
    def test_every_figure_has_a_source_or_is_marked_as_an_estimate(self, name):
        parts = [part for _, part in shipped(name).parts()]
        assert len(parts) > 3
        for part in parts:
            figures = {key for key, value in part if type(value) in (int, float)}
            assert figures and figures <= set(part.source_of)

    def test_a_device_finds_its_own_and_not_a_relatives(self, tmp_path):
        assert specification_for("NVIDIA A100-SXM4-40GB", tmp_path) == "a100"
        assert specification_for("NVIDIA GeForce RTX 2080 Ti", tmp_path) is None
        assert specification_for("NVIDIA RTX A1000", tmp_path) is None
        assert specification_for("NVIDIA A100-SXM4-40GB MIG 1g.5gb", tmp_path) is None
        assert specification_for("NVIDIA H100 PCIe", tmp_path, multiprocessors=114) is None
        edited(tmp_path, {})
        assert specification_for("NVIDIA A100-SXM4-40GB", tmp_path) == "edited"

    @pytest.mark.parametrize(
        ("changes", "message"),
        [
            ({"memories.global.caches": ["l9"]}, "there is no cache 'l9'"),
            ({"memories.shared.latency": -1}, "memories.shared.latency: should be greater"),
            ({"memories.global.writable": False}, "needs `global`, which is writable"),
            ({"clock_mhz": {"value": 1, "source": "me"}}, "list 'me' under `sources`"),
            ({"memories.shared.path": "latency"}, "'latency' is taken"),
            ({"caches.l1.capacity": 192}, "192 bytes are under 8 lines"),
            ({"memories.global.caches": ["l2", "l1"]}, "end with those of `scope: device`"),
            ({"caches.l1.capasity": 1}, "Did you mean 'capacity'"),
        ],
    )
    def test_a_mistake_is_named(self, tmp_path, changes, message):
        with pytest.raises(HwsweepError, match=re.escape(message)):
            edited(tmp_path, changes)

    def test_each_ring_overflows_the_caches_before_its_level_and_fits_that(self):
        found = {ring.name: ring.size_bytes for ring in rings(shipped("a100"))}
        assert found == {
            **{"l1": 4096, "l2": 4 * 192 << 10, "global": 160 << 20, "readonly": 160 << 20},
            **{"constant_l1": 1056, "constant_l2": 4 * 2112, "shared": 4096},
        }


@pytest.mark.parametrize(
    ("memory", "words", "length", "transactions", "passes"),
    [
        # 128 bytes are four sectors of one segment. One word on, they overhang both.
        ("global", LANES, 4, 4, 1),
        ("global", LANES + 1, 4, 5, 2),
        ("global", 2 * LANES, 4, 8, 2),
        ("global", 1000 * LANES, 4, 32, 32),
        ("global", 0 * LANES, 4, 1, 1),
        ("global", LANES[::-1], 4, 4, 1),
        ("global", 4 * LANES, 16, 16, 4),
        ("global", np.where(LANES < 8, LANES, IDLE), 4, 1, 1),
        ("constant", 0 * LANES, 4, 1, 1),
        ("constant", LANES // 16, 4, 2, 2),
        ("constant", LANES, 4, 32, 32),
        ("constant", 0 * LANES, 16, 4, 4),
        ("shared", LANES, 4, 1, 1),
        ("shared", 0 * LANES, 4, 1, 1),
        ("shared", 2 * LANES, 4, 2, 2),
        # A column of a 32 x 32 tile lies in one bank, and with a word of padding in all.
        ("shared", 32 * LANES, 4, 32, 32),
        ("shared", 33 * LANES, 4, 1, 1),
        ("shared", 32 * (LANES % 4), 4, 4, 4),
        ("shared", 2 * LANES, 8, 2, 2),
    ],
)
def test_transactions_match_cases_worked_by_hand(memory, words, length, transactions, passes):
    addresses = np.maximum(4 * words[None], IDLE)
    found = count(addresses, np.array([length]), shipped("a100").memories[memory])
    assert (found.transactions.item(), found.passes.item()) == (transactions, passes)


def swept_twice(words):
    """Each group reads its own words, and then again in another order of lanes."""
    index = f"group_x * {words} + 32 * i + (item_x + lap) % 32"
    return {"shape": 100_000 * words, "loops": {"lap": 2, "i": words // 32}, "reads": index}


class TestCaches:
    @pytest.fixture
    def gpu(self, tmp_path):
        return edited(tmp_path, {"most_groups": 1, "caches.l1.capacity": "16KiB"})

    @pytest.mark.parametrize(("words", "hits"), [(4000, 0.5), (4224, 0)])
    def test_a_second_sweep_hits_only_if_the_first_fits(self, tmp_path, gpu, words, hits):
        model = model_of(tmp_path, {"a": swept_twice(words)}, gpu)
        assert model.estimate({"a": "global"}).arrays["a"].hits["l1"] == hits

    def test_arrays_share_a_cache_and_shared_memory_takes_from_it(self, tmp_path, gpu):
        model = model_of(tmp_path, dict.fromkeys("ab", swept_twice(3072)), gpu)

        def hits(**others):
            return model.estimate({"a": "global"} | others).arrays["a"].hits["l1"]

        assert (hits(), hits(b="readonly"), hits(b="shared")) == (0.5, 0, 0)

    def test_resident_groups_share_it_too(self, tmp_path):
        gpu = edited(tmp_path, {"most_groups": 2, "caches.l1.capacity": "16KiB"})
        model = model_of(tmp_path, {"a": swept_twice(3072)}, gpu)
        assert model.estimate({"a": "global"}).arrays["a"].hits["l1"] == 0

    def test_a_stream_takes_as_long_as_the_bandwidth_allows(self, tmp_path):
        stream = {"shape": 2**28, "loops": {"i": 8}, "reads": "(group_x * 8 + i) * 256 + item_x"}
        model = model_of(tmp_path, {"a": stream}, groups=2**17, group_size=256)
        bound = model.estimate({"a": "global"}).bounds["device memory"]
        assert bound == pytest.approx(2**30 / 1555e9, rel=0.01)


def random_arrays(generator, count):
    def array():
        stride, turns = generator.choice([0, 1, 2, 32]), generator.choice([4, 64, 256])
        size = int(generator.choice([512, 6000, 15_000]))
        index = f"({stride} * item_x + 7 * i) % {size}"
        return {"shape": size, "loops": {"i": int(turns)}, "reads": index}

    return {f"a{at}": array() for at in range(count)}


class TestSearch:
    @pytest.mark.slow
    @pytest.mark.parametrize(("seed", "name"), list(enumerate(GPUS)))
    def test_it_agrees_with_trying_every_placement(self, tmp_path, seed, name):
        arrays = random_arrays(np.random.default_rng(seed), 4)
        model = model_of(tmp_path, arrays, shipped(name), group_size=128)
        footprints, limits = model.pattern.footprints, model.gpu.limits
        every = itertools.product(*(array.places for array in footprints.arrays.values()))
        placements = (dict(zip(arrays, each, strict=True)) for each in every)
        legal = [each for each in placements if not footprints.why_illegal(each, limits)]
        costs = sorted(order_of(model.estimate(each)) for each in legal)
        found = rank(model, [limits], 5)
        assert found.is_proven and len(legal) > 5
        assert list(map(order_of, found.best)) == pytest.approx(costs[:5], rel=1e-12)

    def test_it_sees_few_of_many_placements_and_says_when_it_gives_up(self, tmp_path, monkeypatch):
        arrays = random_arrays(np.random.default_rng(0), 8)
        model = model_of(tmp_path, arrays, shipped("gtx-750"), group_size=128)
        found = rank(model, [model.gpu.limits], 1)
        assert found.is_proven and found.estimates < 4**8 / 50
        monkeypatch.setattr(search, "MOST_ESTIMATES", 0)
        hurried = rank(model, [model.gpu.limits], 3)
        assert hurried.best and not hurried.is_proven

    def test_twins_are_measured_last(self, tmp_path):
        model = model_of(
            tmp_path, {"a": {"shape": 4096, "loops": {"i": 64}, "reads": "item_x + i"}}
        )
        ranked = rank(model, [model.gpu.limits], 4).best
        assert [each.placement["a"] for each in ranked][1:3] == ["global", "readonly"]
        assert search.unlike_first(ranked)[-1].placement == {"a": "readonly"}

    def test_two_arrays_that_each_want_constant_memory_must_share_it(self, tmp_path):
        def table(turns):
            return {"shape": 10_000, "loops": {"i": turns}, "reads": "i"}

        model = model_of(tmp_path, {"rare": table(50), "hot": table(400)}, shipped("gtx-680"))
        places = [each.placement.values() for each in rank(model, [model.gpu.limits], 99).best]
        assert max(list(each).count("constant") for each in places) == 1

    def test_the_specification_alone_changes_the_advice(self, tmp_path):
        file = PatternFile(CONVOLUTION)
        shape = {"block_size_x": 16, "block_size_y": 16, "tile_size_x": 2, "tile_size_y": 1}
        gpus = (
            shipped("a100"),
            edited(tmp_path, {"memories.shared.capacity": 5600}),
            edited(tmp_path, {"memories.shared.passes_per_cycle": 0.1}),
            edited(tmp_path, {"memories.shared.capacity": 16, "memories.global.caches": ["l2"]}),
        )
        advice = [best(CostModel(file.pattern(shape, 32), gpu))["input"] for gpu in gpus]
        assert advice == ["readonly+padded", "readonly+shared", "global", "readonly"]


def test_regrets_follow_their_definitions():
    times = {"s": {"g": 4, "a": 2, "b": 1}, "t": {"g": 3, "a": 1}, "alone": {"g": 9}}
    rows = [(s, p, t, p == "a") for s, some in times.items() for p, t in some.items()]
    points = pd.DataFrame(rows, columns=["shape", "placement", "measured_s", "chosen"])
    found, fixed = scores.regrets(points, "g")
    # b is all-global under t, and so has a mean of 2.
    assert fixed == "a"
    assert found.to_dict("list") == {
        **{"model": [2, 1], "best fixed": [2, 1]},
        **{"random": [7 / 3, 2], "all global": [4, 3]},
    }
    assert "all global" not in scores.regrets(points[1:], "g")[0]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ({"shape": 9, "reads": "itemx"}, "arrays.a: in 'itemx': unknown name 'itemx'. Did you"),
        ({"shape": 9, "reads": "item_x / 2"}, "no whole number"),
        ({"shape": 9, "reads": "group_x"}, "lies outside `shape`"),
        ({"shape": [9, 9], "reads": "item_x"}, "one index for each extent"),
        ({"shape": 9, "reads": "0", "loops": {"i": 10**9}}, "the limit is 8,388,608"),
        ({"shape": 9, "reads": "0", "placed": "padded"}, "`padding` goes with `padded`"),
    ],
)
def test_a_mistake_in_a_pattern_is_named(tmp_path, array, message):
    with pytest.raises(HwsweepError, match=re.escape(message)):
        model_of(tmp_path, {"a": array})


@pytest.mark.slow
def test_the_command_ranks_explains_and_says_what_is_illegal(tmp_path):
    done = hwsweep("place", "gpu/spmv", "--gpu", "GTX 680", "--size", "medium", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "PREDICTED from 32 warps, traced" in done.stdout and "limited by" in done.stdout
    assert re.search(r"y +constant +it is written, and constant memory cannot be", done.stdout)
    assert re.search(r"values +shared +that takes 1,83\d,\d+ bytes", done.stdout)
    assert re.search(r"x +readonly +this GPU has no readonly memory", done.stdout)
    options = ("--gpu", "a100", "--set", "block_size_x=16", "--top", "2", "--json")
    found = json.loads(hwsweep("place", CONVOLUTION, *options).stdout)
    assert [each["placement"]["input"] for each in found["ranking"]] == [
        "readonly+padded",
        "padded",
    ]
    refused = hwsweep("place", "gpu/gemm", "--gpu", "a100", cwd=tmp_path)
    assert refused.returncode and "has no `placed` array" in refused.stderr
