"""A GPU platform's estimate and its pilot. The GPU is faked, and stored seconds are SYNTHETIC."""

import json
import shutil

import pytest

from hwsweep.measure.gpu.session import Session
from hwsweep.project.survey import survey
from hwsweep.regions.computations import Computation, computation_paths
from hwsweep.store.shard import StoredShard
from hwsweep.sweeps.kernels import pilot as gpu_pilot
from hwsweep.sweeps.kernels.costs import missing_steps
from hwsweep.sweeps.kernels.samples import (
    KernelPilot,
    counter_passes,
    note_counter_pass,
    sample_key,
)
from hwsweep.sweeps.pilot_record import PilotRecord
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import run_pilot
from testbed import gpus
from testbed.gpus import gpu_study

fake_gpu = gpus.fake_gpu
EVENTS = ["smsp__inst_executed.sum"]


def on_cuda(root, **keys):
    return gpu_study(root / "study", **{"backend": "cuda", "flags": [], "events": EVENTS} | keys)


def plan(study):
    return plan_platform(study.open(), "local")


def seconds(study, **keys):
    return plan(study.set(**keys)).node_hours * 3600


@pytest.mark.slow
def test_every_kind_of_kernel_has_a_rough_cost_without_a_device(tmp_path, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", None)
    found = plan(on_cuda(tmp_path, regions=["gpu/*", "polybench-gpu/*", "user/scale"]))
    assert found.regions_without_times == sorted(found.regions)
    configurations = sum(k.configurations * len(k.sizes) for k in found.kernels.values())
    # NVRTC alone takes 0.1 s or more.
    assert 0.1 < found.node_hours * 3600 / configurations < 3


def test_the_rough_cost_follows_work_builds_passes_and_launches(tmp_path):
    study = on_cuda(tmp_path, regions=["gpu/gemm"], counters="none").set(repetitions=100, rounds=5)
    times = seconds(study)
    assert seconds(study, sizes=["large"]) > 5 * times
    # KTT builds in each round.
    assert seconds(study, sizes=["small"], backend="ktt", ktt={"python": "python"}) > 3 * times
    study.set(backend="cuda")
    short, broad = (seconds(study, counters="auto", events=e) - times for e in ("short", "broad"))
    assert 4 < broad / short <= 21 / 3

    study.set(regions=["polybench-gpu/gramschmidt"], events="broad")
    one, two = (seconds(study, sizes=[side]) for side in (400, 800))
    assert two / one == pytest.approx(2, rel=0.05)


@pytest.mark.slow
def test_the_planned_steps_are_those_that_a_job_takes(fake_gpu, tmp_path, monkeypatch):
    study = on_cuda(tmp_path, counter_repetitions=2).set(repetitions=1, rounds=3, warmup=2)
    study.collect()
    gpus.declare(study.set(repetitions=3), steps=(1, 2, 4))
    (state,) = survey(study.open(), "local")
    planned, visits, real = missing_steps(study.open().config, *state.shards), [], Session.time
    monkeypatch.setattr(Session, "time", lambda s, *a: visits.append(a[1:]) or real(s, *a))
    counted = study.collect().query("`param.STEP` == 4 and time_s.isna()")
    assert planned.counting == len(counted) == 2
    assert planned.first_visit == sum(check for *_, check in visits) == 3
    assert planned.first_visit + planned.later_visit == len(visits)
    assert planned.execution == sum(map(sum, visits))


@pytest.mark.slow
def test_stored_rows_price_timing_and_counting_apart(fake_gpu, tmp_path, monkeypatch):
    study = on_cuda(tmp_path)
    study.collect()
    opened = study.open()
    (shard,), (state,) = opened.shards("local"), survey(opened, "local")
    ((spent, rows),) = counter_passes(opened, shard, state.pin).values()
    assert rows == 2 and spent < state.shards[0].held.sittings[0].seconds

    # As if the job had taken 10,020 s, and its counter pass 10,000 of them.
    job = state.shards[0].held.sittings[0].model_copy(update={"seconds": 10_020})
    monkeypatch.setattr(StoredShard, "sittings", [job])
    note_counter_pass(opened, shard, state.pin, 10_000 - spent, 0)
    assert seconds(study, counter_repetitions=2) == pytest.approx(10_000, rel=0.01)
    assert seconds(study, counter_repetitions=1, repetitions=8) == pytest.approx(20, rel=0.01)
    assert plan(study).regions_without_times == []
    # Other counters take other passes, and another size other work.
    assert plan(study.set(events="broad")).regions_without_times == ["user/scale"]
    assert plan(study.set(events=EVENTS, sizes=["large"])).regions_without_times == ["user/scale"]

    # A store that came from elsewhere has only the sum.
    shutil.rmtree(study.results / "work")
    parts = seconds(study, sizes=["small"]), seconds(study, repetitions=4, counter_repetitions=2)
    assert max(parts) < 10_020 < sum(parts)


def test_a_missing_counter_pass_is_not_priced_like_timed_rows(fake_gpu, tmp_path):
    study = on_cuda(tmp_path, counters="none").set(repetitions=500)
    study.collect()
    found = plan(study.set(counters="cupti", events="broad"))
    assert (found.missing, found.regions_without_times) == (2, ["user/scale"])
    assert found.node_hours * 3600 > 2 * 21 * 0.01


@pytest.mark.slow
def test_a_pilot_that_dies_keeps_what_it_timed_and_goes_on(fake_gpu, tmp_path, monkeypatch):
    study, seen = on_cuda(tmp_path, sizes=["small", "large"]), []
    real_time, real_cost = Session.time, Session.counting_cost

    def cost(session, *arguments):
        seen.append(f"count {session._bench.problem.size}")
        if seen.count("count 50000") == 1:
            raise SystemExit
        return real_cost(session, *arguments)

    monkeypatch.setattr(Session, "counting_cost", cost)
    monkeypatch.setattr(Session, "time", lambda *a: seen.append("time") or real_time(*a))
    opened = study.open()
    with pytest.raises(SystemExit):
        run_pilot(opened, "local")
    large, saved = (
        opened.shards("local")[1],
        PilotRecord(opened, "local", KernelPilot).content.samples,
    )
    assert len(saved) == 3 and saved[sample_key(opened, large, False)]["execution"] > 0
    assert plan(study).regions_without_times == ["user/scale"]

    before = len(seen)
    run_pilot(opened, "local")
    assert seen[before:] == ["count 50000"]
    assert saved.items() < study.read_json("pilot/local.json")["samples"].items()
    assert plan(study).regions_without_times == []

    # The estimate is made of the pilot's own figures.
    content = study.read_json("pilot/local.json")
    without = seconds(study)
    content["samples"][sample_key(opened, large, True)]["counting"] += 1000
    (study.results / "pilot/local.json").write_text(json.dumps(content))
    assert seconds(study) - without == pytest.approx(2 * 1000)


def test_a_pilot_ends_at_its_time_and_the_next_takes_the_rest(fake_gpu, tmp_path, monkeypatch):
    study = on_cuda(tmp_path, sizes=["small", "large"], counters="none")
    monkeypatch.setattr(gpu_pilot, "_PILOT_S", 0)
    for shards in (1, 2):
        run_pilot(study.open(), "local")
        assert len(study.read_json("pilot/local.json")["samples"]) == shards
    assert plan(study).regions_without_times == []
    # A pilot of another source says nothing of this one.
    (study.root / "regions/scale.cu").write_text(gpus.SOURCE + "int other;")
    assert plan(study).regions_without_times == ["user/scale"]


def test_after_a_pilot_the_plan_names_the_device(fake_gpu, tmp_path):
    study = on_cuda(tmp_path, counters="none")
    assert "not probed yet" in plan(study).hardware
    run_pilot(study.open(), "local")
    assert study.read_json("pilot/local.json")["hardware"]["model"] in plan(study).hardware


def test_a_pilot_gives_up_on_a_shard_that_takes_too_long(fake_gpu, tmp_path, monkeypatch):
    study = on_cuda(tmp_path, counters="none")
    # The fake hangs on this one.
    (study.root / "regions/scale.cu").write_text("#define FLAW 5\n" + gpus.SOURCE + "void add();")
    declaration = study.root / "regions/scale.yaml"
    declaration.write_text(declaration.read_text().replace("function: scale", "function: add"))
    monkeypatch.setattr(gpu_pilot, "_MOST_SHARD_S", 0)
    run_pilot(study.set(timeout_s=10_000).open(), "local")
    assert study.read_json("pilot/local.json")["samples"] == {}


def test_a_computation_s_launches_and_instructions_come_from_its_description():
    name = "polybench-gpu/gramschmidt"
    computation = Computation(name, computation_paths()[name])
    assert computation.launches("900-float") == len(computation.calls("900-float", (16, 4, 1)))
    assert computation.instructions("900-float") == 2 * 900**3
