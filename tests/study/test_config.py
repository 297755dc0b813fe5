import json
from itertools import pairwise

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hwsweep.errors import HwsweepError
from hwsweep.study.grid import thread_counts
from hwsweep.study.loading import load_config
from hwsweep.study.sizes import canonical_size, fitting_ladder, ladder_faults, size_bytes
from hwsweep.sweeps.openmp.target import make_grid
from testbed.studies import CHECKOUT
from testbed.synthetic import HARDWARE

CLEAN = """\
repetitions: 100  # für alle
warmup: 3
platforms:
  local:
    kind: cpu
    regions: [stream/*, polybench/gemm]
    threads: [1, 2]
    sizes: [L1x0.5, L2x1]
    openmp:
      - {affinity: close, schedule: static}
      - {affinity: close, schedule: dynamic, chunk: 16}
    counters: auto
    slurm: {partition: cpu}
"""
PRESETS = CHECKOUT / "workflow/hwsweep/study/presets"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path)

    return load


def test_the_documented_example(load):
    config = load(CLEAN)
    grid = make_grid(config, "local", 8, [])
    assert grid.executions == 2 * 2 * 100
    assert grid.configurations[-1] == (2, "close", "dynamic", 16)
    assert grid.default == (8, "unbound", "static", 0)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN.replace("100", "0100"),
        CLEAN.replace("100", "1e2"),
        CLEAN.replace("auto", "“Auto”"),
        CLEAN.replace("[L1x0.5, L2x1]", "[l1x.50, L2×1.0, L2x1]"),
        CLEAN.replace("[1, 2]", "[2, 1, 2]"),
        CLEAN + "cleaning:\n",
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    ],
    ids=range(14),
)
def test_a_config_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("warmup", "warmpu", "unknown key 'warmpu'. Did you mean 'warmup'"),
        ("threads", "thread", "platforms.local: unknown key 'thread'. Did you mean 'threads'"),
        ("chunk", "chunks", "openmp: unknown key 'chunks'"),
        ("100", "1e9", "repetitions: should be less than or equal to 100000"),
        ("100", "0", "repetitions: should be greater than or equal to 1"),
        ("100", "2.5", "repetitions: should be a valid integer"),
        ("[1, 2]", "[0]", "threads: should be all, few, spaced or a list"),
        ("[1, 2]", "1-4", "threads: should be all, few, spaced or a list"),
        ("L2x1", "L4x1", "'L4x1' is not a size"),
        ("L1x0.5", "L1x0,5", "'L1x0' is not a size"),
        ("[L1x0.5, L2x1]", "[]", "sizes: should have at least one entry"),
        ("dynamic", "dynamc", "should be 'static', 'dynamic' or 'guided', not 'dynamc'"),
        ("local:", "../up:", "'../up' is not allowed"),
        ("warmup: 3", "warmup: 3\nwarmup: 4", "'warmup' is given twice"),
        ("[1, 2]", "[1, 2", "line 8"),
        ("auto", "none\n    events: [PAPI_L1_DCM]", "Set `counters: papi`"),
        (CLEAN, "", "with `platforms:` or `imports:`"),
        ("# für alle", "#" * 2**20, "limit of 1 MiB"),
    ],
    ids=range(18),
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(HwsweepError, match=r"config\.yaml") as error:
        load(CLEAN.replace(old, new))
    assert message in str(error.value)


def test_a_grid_past_the_limit_is_refused(load):
    config = load(CLEAN.replace("100", "100000").replace("[1, 2]", "all"))
    with pytest.raises(HwsweepError, match="the limit is 10,000,000"):
        make_grid(config, "local", 128, [])


@pytest.mark.parametrize(
    ("platforms", "keys", "message"),
    [
        (101, {}, "platforms: there are 101; the limit is 100"),
        (20_000, {}, "more keys than the limit of 1,000. A study has at most 100 platforms"),
        (1, {"threads": range(1, 3001), "openmp": 40}, "120,000 configurations; the limit"),
        (3, {"sizes": 700}, "2,100 sizes; the limit is 2,000"),
        (1, {"threads": range(1, 3001), "sizes": 700}, "2,100,000 pairs"),
    ],
)
def test_a_study_past_a_limit_is_refused_as_it_is_read(load, platforms, keys, message):
    platform = {
        "threads": list(keys.get("threads", [1])),
        "openmp": [{"chunk": chunk} for chunk in range(keys.get("openmp", 1))],
        "sizes": [f"L2x{factor + 1}" for factor in range(keys.get("sizes", 1))],
    }
    lines = (
        f"  p{number}: {json.dumps(platform) if keys else '{}'}" for number in range(platforms)
    )
    with pytest.raises(HwsweepError, match=message):
        load("\n".join(["platforms:", *lines]))


def test_the_demo_does_not_grow_with_the_machine():
    platform = load_config(PRESETS / "demo.yaml").platforms["local"]
    counts = [thread_counts(platform, cores) for cores in (1, 2, 128)]
    assert counts == [(1,), (1, 2), (1, 2, 4, 8)]


def test_the_checkout_runs_the_demo_preset():
    assert (CHECKOUT / "config/config.yaml").read_text() == (PRESETS / "demo.yaml").read_text()


def test_sizes_follow_the_caches():
    sizes = [size_bytes(name, HARDWARE) for name in ("L1x0.5", "L2x4", "L3x2", "MEMx4")]
    assert sizes == [16 << 10, 1 << 20, 32 << 20, 256 << 20]
    with pytest.raises(HwsweepError, match="does not report"):
        size_bytes("L3x1", HARDWARE.model_copy(update={"l3": 0}))


def test_the_paper_ladder_suits_its_own_machine_alone():
    sizes = load_config(PRESETS / "paper.yaml").platforms["e5-4620"].sizes
    assert ladder_faults(sizes, HARDWARE) == []
    other = HARDWARE.model_copy(update={"l2": 1 << 20, "l3": 32 << 20, "l3_total": 32 << 20})
    faults = ladder_faults(sizes, other)
    assert "a gap of 5.3× between L1x6 and L2x1" in faults
    assert "L2x32 and L3x1 are duplicates (32 MiB)" in faults


@given(
    l1=st.sampled_from([32, 48, 64, 128]),
    l2=st.sampled_from([256, 512, 1024, 1280, 2048]),
    l3=st.sampled_from([0, 4, 6, 16, 32, 36, 105, 256]),
    instances=st.integers(1, 24),
)
def test_the_suggested_ladder_has_no_fault(l1, l2, l3, instances):
    caches = {"l1": l1 << 10, "l2": l2 << 10, "l3": l3 << 20, "l3_total": instances * l3 << 20}
    hardware = HARDWARE.model_copy(update=caches)
    ladder = fitting_ladder(hardware)
    assert len(ladder) > 2 and ladder_faults(ladder, hardware) == []
    assert all(a < b for a, b in pairwise(size_bytes(name, hardware) for name in ladder))
    assert ladder == [canonical_size(name) for name in ladder]
