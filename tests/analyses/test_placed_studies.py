"""Kernels with placed arrays: traced, swept on OpenCL and reported. PoCL stands in for a GPU."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from hwsweep.analyses.platforms import Platforms
from hwsweep.commands.place import calibrate, place
from hwsweep.errors import HwsweepError
from hwsweep.freshness import stage_digest
from hwsweep.placement import calibration
from hwsweep.placement.accesses import IDLE
from hwsweep.placement.costs import CostModel
from hwsweep.placement.specification import load_specification
from hwsweep.placement.tracing import tracer
from hwsweep.regions.catalog import KERNELS
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.sweeps.plan import plan_platform
from testbed.capabilities import needs
from testbed.studies import CHECKOUT, Page, StudyFolder

# The manual's own example.
MANUAL = (CHECKOUT / "docs/reference/placement.md").read_text()
SOURCE = re.search(r"```c\n(.*?)```", MANUAL, re.DOTALL)[1]
SCRIPT = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
DECLARATION = re.search(r"```yaml\n(parameters:\n.*?)```", MANUAL, re.DOTALL)[1]


def own_kernel(root, source=SOURCE, **keys):
    (root / "regions").mkdir(exist_ok=True, parents=True)
    (root / "regions/smooth.cu").write_text(source)
    (root / "regions/smooth.py").write_text(SCRIPT)
    declaration = yaml.safe_load(DECLARATION) | keys
    (root / "regions/smooth.yaml").write_text(yaml.safe_dump(declaration, sort_keys=False))
    return Kernel("user/smooth", root / "regions/smooth.yaml")


def traced(kernel, shape):
    problem = Problem(kernel, kernel.sizes(["small"])[0])
    with tracer(problem, 32) as tracing:
        return problem, tracing.pattern(shape)


def test_a_trace_gives_the_counts_worked_by_hand(tmp_path):
    _, pattern = traced(own_kernel(tmp_path), (64,))
    model = CostModel(pattern, load_specification("a100", tmp_path))
    direct = model.estimate({"x": "global", "taps": "constant", "y": "global"}).arrays
    # Two warps read at nine offsets. Offsets 0 and 8 begin a sector, and only 0 a segment.
    assert direct["x"].traffic == {"global": (18, 2 * (2 * 4 + 7 * 5), 2 * (1 + 8 * 2))}
    assert direct["taps"].traffic == {"constant": (18, 18, 18)}
    assert direct["y"].traffic == {"global": (2, 8, 2)}
    # Three accesses copy the tile of 72.
    staged = model.estimate({"x": "shared"}).arrays["x"].traffic
    assert staged == {"global": (3, 9, 3), "shared": (21, 21, 21)}


@pytest.mark.parametrize("lanes", [1, 4])
def test_an_irregular_trace_follows_the_real_input_in_lockstep(lanes):
    problem, pattern = traced(Kernel("gpu/spmv", KERNELS / "spmv.yaml"), (64, lanes, 1))
    assert pattern.samples
    for sample in pattern.samples:
        made = {name: each.elements for name, each in sample.group.accesses.items()}
        entries, used = made["columns"], made["columns"] != IDLE
        assert (made["x"][used] == problem.arrays["columns"][entries[used]]).all()
        rows = made["y"][made["y"] != IDLE]
        ends = problem.arrays["offsets"][rows.min() : rows.max() + 2]
        assert sorted(entries[used]) == list(range(ends[0], ends[-1]))
        # A warp goes round as often as its longest row needs.
        turns, each = -(-np.diff(ends) // lanes), 32 // lanes
        assert len(entries) == turns[:each].max() + turns[each:].max(initial=0)


@pytest.mark.parametrize(
    ("body", "taps", "x"),
    [
        ("sum += READ(taps, tap); if ((at + tap) % 4 == 0) sum += READ(x, at);", 9, 9),
        ("if ((at + tap) % 4 == 0) sum += READ(x, at); sum += READ(taps, tap);", 9, 9),
        ("if (tap == at % 3) sum += READ(taps, tap) * READ(x, at);", 3, 3),
        ("sum += READ(taps, tap); for (int i = 0; i <= at % 3; i++) sum += READ(x, at);", 9, 27),
    ],
)
def test_a_warp_comes_together_after_every_branch_and_loop(tmp_path, body, taps, x):
    source = SOURCE.replace("sum += READ(taps, tap) * READ(x, at + tap);", f"{{ {body} }}")
    made = traced(own_kernel(tmp_path, source), (32,))[1].samples[0].group.accesses
    assert len(made["x"].elements) == x
    assert made["taps"].elements.max(axis=1).tolist() == list(range(taps))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("READ(taps, tap)", "taps[tap]", "it indexes taps directly"),
        ("STAGE_ARRAYS();", "", "`STAGE_ARRAYS();` first"),
        ("STAGE(x,", "//", "STAGE(x, top, left) goes with a `tile`"),
        ("at + tap", "at + 2 * tap", "it reads x outside the tile"),
        ("READ(taps, tap)", "READ(taps, tap + 1)", "it reaches element 9 of array 2, which has 9"),
        ("READ(taps, tap)", "*(taps + tap)", "no READ names taps"),
        ("STAGE(x,", "if (at % 7) STAGE(x,", "some items of a group do not reach a STAGE"),
        ("STAGE(x,", "return; STAGE(x,", "none of its 4 sampled groups touches an array"),
        ("float sum", "flaot sum", "unknown type name 'flaot'"),
    ],
)
def test_a_misuse_of_the_accessors_is_named(tmp_path, right, wrong, message):
    assert right in SOURCE
    own_kernel(tmp_path, SOURCE.replace(right, wrong))
    with pytest.raises(HwsweepError, match=re.escape(message)):
        place(tmp_path, "user/smooth", "a100", "small", {}, 1)


def test_the_space_follows_the_size_and_only_the_inputs_code_is_part_of_the_identity(tmp_path):
    for path in KERNELS.glob("spmv.*"):
        shutil.copy(path, tmp_path)

    def after(name, old, new):
        text = (tmp_path / name).read_text()
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new))
        return Kernel("user/spmv", tmp_path / "spmv.yaml").source_digest

    kernel = Kernel("gpu/spmv", KERNELS / "spmv.yaml")
    places = [{each[-1] for each in kernel.space(size)} for size in kernel.sizes()]
    assert places[1] - places[2] == {"shared"} and "constant" in places[2]
    assert after("spmv.yaml", "constant, shared", "constant") == kernel.source_digest
    assert after("spmv.py", "running", "sums") == kernel.source_digest
    assert after("spmv.py", "BAND = 256", "BAND = 64") != kernel.source_digest


@pytest.mark.slow
@needs("opencl")
def test_a_sweep_measures_the_top_few_and_the_report_compares_them(tmp_path):
    study = StudyFolder(tmp_path / "study")
    study.platform.clear()
    own_kernel(study.root, parameters={"BLOCK": [32, 128]})
    study.set(kind="gpu", backend="opencl", regions=["user/smooth"], sizes=["small"])
    study.set(flags="-cl-opt-disable", search="placement", budget=1, memory="gtx-750")
    assert plan_platform(study.open(), "local").missing == 2 * 4
    first = study.collect()
    assert plan_platform(study.open(), "local").missing == 0

    study.set(budget=2)
    assert plan_platform(study.open(), "local").missing == 2 * 4
    study.run()
    rows = study.rows()
    assert set(rows["status"]) == {"ok"} and set(rows["chosen_by"]) == {"placement"}
    for block in (32, 128):
        ranking = place(study.root, "user/smooth", "gtx-750", "small", {"BLOCK": block}, 6).ranking
        unlike = pd.DataFrame(ranking).drop_duplicates("seconds")["placement"]
        wanted = [(each["x"], each["taps"]) for each in unlike]
        for measured, count in ((first, 1), (rows, 2)):
            some = measured[measured["param.BLOCK"] == block]
            found = zip(some["param.PLACE_x"], some["param.PLACE_taps"], strict=True)
            assert set(found) == set(wanted[:count])

    points = pd.read_csv(study.results / "figures/placement-local.csv")
    assert len(points) == 4 and points["chosen"].sum() == 2
    assert points["predicted_s"].min() <= float(f"{ranking[0].seconds:.6g}")
    assert "run on a CPU, not a GPU; not every configuration was timed" in points["notice"][0]
    text = Page(study.results / "report.html").text
    assert "specification of the GTX 750" in text and "This device is not a GPU" in text
    assert "one fixed placement" not in text


def test_recorded_times_meet_a_declared_pattern(tmp_path):
    """The times are SYNTHETIC: shared memory halves them where the tile is 4 high."""
    study = StudyFolder(tmp_path).set(platforms={}, imports="times.csv")
    shutil.copytree(CHECKOUT / "examples/tuning-spaces/patterns", tmp_path / "patterns")
    lines = [
        "platform,region,param.tile_size_y,param.read_only,param.use_shmem,param.use_padding,time_s"
    ]
    for gpu in ("A100", "Other"):
        lines += [
            f"{gpu},convolution,{y},0,{s},0,{1 / (1 + s * (y == 4))}"
            for y in (3, 4)
            for s in (0, 1)
        ]
    (tmp_path / "times.csv").write_text("\n".join(lines))
    study.build_imports()

    def card(name):
        assert Platforms(study.open())[name].placed_regions() == ["convolution"]
        return study.analyse("placement", name)

    (space,) = card("A100")["spaces"]
    means = {row["method"]: row["mean"] for row in space["scores"]}
    assert means == {"model": 1, "best fixed": 1, "random": 1.25, "all global": 1.5}
    assert "none fits 'Other'" in card("Other")["unavailable"]

    assert space["defaults"] == "block_size_x=32 block_size_y=4 tile_size_x=1"

    before, path = stage_digest(study.open(), "placement"), tmp_path / "patterns/convolution.yaml"
    path.write_text(path.read_text().replace("use_shmem", "use_shared"))
    assert stage_digest(study.open(), "placement") != before
    assert "has no parameter 'use_shared'" in card("A100")["spaces"][0]["unavailable"]


@pytest.mark.slow
@needs("opencl")
def test_calibrating_writes_a_specification_with_measured_latencies(tmp_path, monkeypatch):
    every = {each.name: each for each in calibration.rings(load_specification("gtx-750", tmp_path))}
    monkeypatch.setattr(calibration, "rings", lambda _: [every["global"], every["shared"]])
    monkeypatch.setattr(calibration, "_LEAST_LOADS", 2_000_000)
    path = calibrate(tmp_path, "gtx-750", "mine", GpuPlatform(backend="opencl"))
    mine, base = (load_specification(name, path.parent) for name in ("mine", "gtx-750"))
    for name in ("global", "shared"):
        assert mine.memories[name].source_of["latency"] == "calibrated"
        assert mine.memories[name].latency != base.memories[name].latency
    assert mine.caches == base.caches and mine.model != base.model
    with pytest.raises(HwsweepError, match="exists"):
        calibrate(tmp_path, "gtx-750", "mine", GpuPlatform(backend="opencl"))
