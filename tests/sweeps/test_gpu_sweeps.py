"""GPU platforms from config to dataset, on a real OpenCL device. Counters here are SYNTHETIC."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu.session import CountersUnavailable, KernelFailure, Session
from hwsweep.project.manifest import read_manifest
from hwsweep.store.coverage import Coverage
from hwsweep.study.gpu import GpuPlatform
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.kernels import probe as gpu_probe
from hwsweep.sweeps.pinning import reopen_failures
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import needs
from testbed.gpus import declare, gpu_study
from testbed.studies import StudyFolder, hwsweep

KEY = ["param.STEP", "param.BLOCK", "group", "repetition", "time_s"]


def kept(before, after):
    keys = [*KEY, "collector"]
    return len(before[keys].merge(after[keys])) == len(before)


def missing(study, name="local"):
    return plan_platform(study.open(), name).missing


@pytest.mark.slow
@needs("opencl")
def test_a_sweep_stores_failures_extends_and_retries_only_when_asked(tmp_path, monkeypatch):
    study = gpu_study(tmp_path, steps=(1, 3, 5))
    assert missing(study) == 12
    first = study.collect()
    assert first.groupby("param.STEP")["status"].agg(list).to_dict() == {
        1: ["ok"] * 4,
        3: ["compile_failed"],
        5: ["wrong_result"],
    }
    timed = first.dropna(subset="time_s")
    assert sorted(timed["round"]) == [0, 0, 1, 1] and set(timed["size"]) == {"1000"}
    assert missing(study) == 0

    declare(study, (1, 2, 3, 5))
    assert missing(study) == 4
    second = study.collect()
    assert len(second) == len(first) + 4 and kept(first, second)

    # As if a driver's fault had been mended for STEP 3 alone.
    real = Session.time
    monkeypatch.setattr(Session, "time", lambda s, c, *a: real(s, (1, 16) if c[0] == 3 else c, *a))
    assert reopen_failures(study.open()) == 2 and missing(study) == 8
    assert kept(second, study.collect()) and missing(study) == 0
    dataset = study.build_dataset()
    assert [each["configuration"] for each in dataset["failures"]] == ["STEP=5, BLOCK=16"]
    (label,) = pd.read_csv(study.results / "dataset/local/labels.csv").itertuples()
    assert (label.configurations, label.failed_configurations) == (4, 1)


@pytest.mark.slow
@needs("opencl")
def test_a_guided_search_starts_from_the_store_and_gives_no_label(tmp_path):
    study = gpu_study(tmp_path, steps=(1, 3, 5, 10), blocks=(8, 16)).set(rounds=1)
    known = study.collect().groupby(KEY[:2])["time_s"].median().dropna()
    # The first platform leaves the config, and stays in the store.
    study.config["platforms"] = {"new": study.platform}
    rows = study.set(search="guided", budget=2).collect().query("platform == 'new'")
    assert set(rows["chosen_by"]) == {"guided"} and len(rows) == 8
    fastest = set(known.index[known == known.min()])
    assert fastest & set(map(tuple, rows[KEY[:2]].to_numpy()))

    assert missing(study.set(budget=3), "new") == 4
    more = study.collect().query("platform == 'new'")
    assert kept(rows, more) and len(more[KEY[:2]].drop_duplicates()) == 3
    study.build_dataset("new")
    assert pd.read_csv(study.results / "dataset/new/labels.csv").empty
    assert set(pd.read_parquet(study.results / "dataset/new/fastest.parquet")["partial"]) == {True}


@pytest.mark.slow
@needs("opencl")
def test_a_guided_search_on_a_lone_gpu_starts_from_its_earlier_sizes(tmp_path, caplog):
    # Any three hold one that works and one that does not, whereas two real times can tie.
    study = gpu_study(tmp_path, steps=(1, 3), blocks=(8, 16), sizes=["small", "large"])
    opened = study.set(rounds=1, search="guided", budget=3).open()
    small, large = shards = opened.shards("local")
    target = opened.target("local", small.region)
    assert [target.waits_for(each.size, shards) for each in shards] == [[], [small]]
    with caplog.at_level("INFO"):
        study.collect()
    assert f"{large}: guided by size {small.size}" in caplog.text


def _guided_after(tmp_path, monkeypatch, microseconds):
    """A new platform's study, whose history has these made-up times for each STEP."""
    times = {step: np.array(each) * 1e-6 for step, each in microseconds.items()}
    monkeypatch.setattr(Session, "time", lambda _, configuration, *__: times[configuration[0]])
    study = gpu_study(tmp_path, steps=list(times)).set(rounds=1)
    study.collect()
    study.config["platforms"] = {"new": study.platform}
    return study.set(search="guided", budget=1)


@pytest.mark.slow
@needs("opencl")
def test_one_slow_launch_does_not_mislead_a_guided_search(tmp_path, monkeypatch):
    study = _guided_after(tmp_path, monkeypatch, {1: [10] * 4, 2: [40, 8, 8, 8], 4: [12] * 4})
    assert set(study.collect().query("platform == 'new'")["param.STEP"]) == {2}


@pytest.mark.slow
@needs("opencl")
def test_a_configuration_that_failed_in_a_later_round_guides_no_search(tmp_path, monkeypatch):
    """The times and the crash are made up."""
    crashes = iter([False, True, True])

    def time(_, configuration, warmup, count, check):
        if configuration[0] == 2 and next(crashes):
            raise KernelFailure("run_failed", "Made up.")
        return np.full(count, {1: 9e-6, 2: 1e-6, 4: 5e-6}[configuration[0]])

    monkeypatch.setattr(Session, "time", time)
    study = gpu_study(tmp_path, steps=(1, 2, 4))
    study.collect()
    study.config["platforms"] = {"new": study.platform}
    rows = study.set(search="guided", budget=1).collect().query("platform == 'new'")
    assert set(rows["param.STEP"]) == {4}


@pytest.mark.slow
@needs("opencl")
def test_a_guided_search_goes_on_without_a_damaged_history(tmp_path, monkeypatch, caplog):
    study = _guided_after(tmp_path, monkeypatch, {1: [10] * 4, 2: [8] * 4})
    (part,) = (study.results / "store/local").rglob("*.parquet")
    content = bytearray(part.read_bytes())
    content[10] ^= 1
    part.write_bytes(content)
    with caplog.at_level("INFO"):
        opened = study.open()
        probe_platform(opened, "new", False)
        collect(opened, *opened.shards("new"))
    assert f"{part} is damaged" in caplog.text and "guided by its own results" in caplog.text
    assert missing(study, "new") == 0


def test_a_random_search_keeps_its_sample_when_the_budget_grows(tmp_path):
    def sample(budget):
        opened = gpu_study(tmp_path, steps=range(1, 50), search="random", budget=budget).open()
        ((platform, region, size),) = opened.shards("local")
        return opened.target(platform, region).grid(size, None, [], Coverage()).configurations

    assert sample(5) == sample(9)[:5] != tuple(sorted(sample(100))[:5])
    assert len(sample(100)) == 49


@pytest.mark.slow
@needs("opencl")
def test_times_are_kept_while_the_profiler_refuses_and_counters_follow(tmp_path, monkeypatch):
    """The profiler is faked, since PoCL has none. The times are real."""
    events, refusal = ("sm__cycles_elapsed.sum", "dram__sectors_read.sum"), ["No permission."]
    real, failures = gpu_probe.probe_gpu, {4: "run_failed", 8: "wrong_result"}

    def probe(platform, _):
        return replace(real(platform, False), events=events, no_counters=next(iter(refusal), None))

    def count(_, configurations, asked, repetitions, proven):
        if refusal:
            raise CountersUnavailable(refusal[0])
        for each in configurations:
            counts = np.tile([1000.0, 100 * each[0]], (repetitions, 1))
            yield (
                each,
                KernelFailure(failures[each[0]], "Made up.") if each[0] in failures else counts,
            )

    monkeypatch.setattr(GpuPlatform, "has_counters", True)
    monkeypatch.setattr(gpu_probe, "probe_gpu", probe)
    monkeypatch.setattr(Session, "count", count)
    study = gpu_study(tmp_path, steps=(1, 2, 4, 8), counter_repetitions=2).set(rounds=1)
    times = study.collect()
    assert len(times) == 16 and missing(study) == 0

    assert len(study.set(counters="cupti").collect()) == 16 and missing(study) == 8
    opened = study.open()
    assert read_manifest(opened.layout, *opened.shards("local")).error == "No permission."

    refusal.clear()
    rows = study.collect()
    assert kept(times, rows) and missing(study) == 0
    assert rows.query("counter_source == 'cupti'")["time_s"].isna().all()
    refusal.append("Busy.")
    assert len(study.set(counters="auto").collect()) == len(rows)
    dataset = study.build_dataset()
    assert dataset["counters"]["dram_read_transactions"]["normalised_by"] == "elapsed_cycles_sm"
    assert dataset["quality"]["rows"]["failed in the counter pass"] == 1
    table = pd.read_parquet(study.results / "dataset/local/configurations.parquet")
    assert sorted(table.dropna(subset="time_s")["param.STEP"]) == [1, 2, 4]
    signatures = pd.read_parquet(study.results / "summaries/local/user/scale/signatures.parquet")
    assert sorted(signatures["counter.dram_read_transactions"]) == pytest.approx(
        [0.1, 0.1, 0.2, 0.2]
    )


@pytest.mark.slow
def test_the_paper_preset_plans_six_gpus_anywhere(tmp_path):
    assert hwsweep("init", tmp_path / "paper", "--preset", "paper").returncode == 0
    plans = json.loads(hwsweep("plan", "-C", tmp_path / "paper", "--json").stdout)["platforms"]
    gpus = {name: len(plan["regions"]) for name, plan in plans.items() if plan["kind"] == "gpu"}
    assert list(gpus.values()) == [5, 5, 6, 7, 5, 6]
    assert plans["rtx-2080"]["jobs"] == 21 and plans["rtx-2080"]["counter_source"] == "cupti"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "fpga"}, "platforms.local: `kind` should be cpu or gpu"),
        ({"threads": 2}, "platforms.local: unknown key 'threads'"),
        ({"search": "guided"}, "`budget` goes with"),
        ({"counters": "cupti"}, "OpenCL gives times only"),
        ({"backend": "ktt"}, "needs `ktt: "),
        ({"sizes": ["L1x1"]}, "sizes: user/scale has no size 'l1x1'. Choose from: small, large"),
        ({"regions": ["stream/triad"]}, "for a platform of `kind: gpu`"),
    ],
)
def test_a_bad_gpu_platform_is_refused_with_the_cause(tmp_path, keys, message):
    with pytest.raises(HwsweepError, match=message):
        gpu_study(tmp_path, **keys).open()


def test_a_kernel_on_a_cpu_platform_is_refused(tmp_path):
    with pytest.raises(HwsweepError, match="for a platform of `kind: gpu`"):
        StudyFolder(tmp_path).set(regions=["gpu/gemm"]).open()


def test_a_source_in_the_other_language_is_refused_before_anything_is_stored(tmp_path):
    study = gpu_study(tmp_path)
    (tmp_path / "regions/scale.cu").write_text("__global__ void scale(float *x, float *y) {}")
    with pytest.raises(HwsweepError, match="written for cuda, and this platform builds for opencl"):
        study.collect()
