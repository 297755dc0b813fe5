"""OpenCL runs for real, on PoCL. CUDA runs against fake_nvidia/, and for real where it can."""

import ast
import contextlib
import gzip
import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from hwsweep.dataset.nvidia import SHARED_NAMES
from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.gpu import ncu, obstacles
from hwsweep.measure.gpu.events import REFERENCE, combine, named_lists, wanted_events
from hwsweep.measure.gpu.probe import TRIAL, probe_gpu
from hwsweep.measure.gpu.session import CountersUnavailable, KernelFailure, Session
from hwsweep.measure.gpu.workers import serving
from hwsweep.regions.catalog import KERNELS
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.sweeps.kernels.selfcheck import check_gpu, describe_gpu
from testbed import gpus
from testbed.capabilities import REAL_DATA, needs
from testbed.gpus import FAKES

fake_gpu = gpus.fake_gpu
OPENCL, CUDA = GpuPlatform(backend="opencl"), GpuPlatform(backend="cuda")
RATE = "sm__warps_active.avg.pct_of_peak_sustained_active"
EVENTS = [REFERENCE, "sm__ctas_launched.sum", RATE]
SOUND, UNBUILDABLE, WRONG, SCRIBBLES, CRASHES, HANGS = range(6)
# These only the fake knows.
STICKY, CRASHES_IF_PROFILED, UNREPORTED, LOSES_DEVICE = range(6, 10)
SOURCE = """
KERNEL void add(GLOBAL float *x, GLOBAL float *y)
{
    int i = GLOBAL_ID(0);
    y[i] += x[i] + (FLAW == 2 && i == 7);
#if FLAW == 1
    nonsense;
#elif FLAW == 3
    if (i == 5) x[i] = x[i] + 1e-6f;
#elif FLAW == 4
    ((GLOBAL volatile float *)y)[(1LL << 44) + i] = 1;
#elif FLAW == 5
    while (((GLOBAL volatile float *)x)[0] < 2) {}
#endif
}
"""


def declare(folder, name, source, **keys):
    path = folder / f"{name.partition('/')[2]}.yaml"
    path.with_suffix(".cu").write_text(source)
    path.write_text(yaml.safe_dump(keys, sort_keys=False))
    return Kernel(name, path)


@pytest.fixture
def adding(tmp_path):
    """Two calls, the second in blocks twice as large, and an array that must be restored."""
    kernel = declare(
        tmp_path,
        "user/add",
        SOURCE,
        parameters={"BLOCK": [32], "FLAW": [SOUND, WRONG]},
        sizes={"small": {"N": 1024}},
        arrays={"x": {"shape": "N"}, "y": {"shape": "N", "use": "inout"}},
        launch=[
            {"function": "add", "groups": f"N / ({block})", "group_size": block}
            for block in ("BLOCK", "2 * BLOCK")
        ],
        expected={"y": "y + 2 * x"},
    )
    return Problem(kernel, "1024")


def failure_of(session, configuration):
    with pytest.raises(KernelFailure) as caught:
        session.time(configuration, 1, 2)
    return f"{caught.value.status}: {caught.value}"


def workers_of(pid=None):
    children = psutil.Process(pid).children(recursive=True)
    alive = [each for each in children if each.status() != psutil.STATUS_ZOMBIE]
    return [each for each in alive if "gpu/workers" in " ".join(each.cmdline())]


@pytest.mark.slow
@pytest.mark.parametrize(
    "platform",
    [pytest.param(OPENCL, marks=needs("opencl")), pytest.param(CUDA, marks=needs("nvidia gpu"))],
    ids=["opencl", "cuda"],
)
def test_each_failure_costs_only_its_configuration(adding, platform):
    with Session(platform, adding, timeout_s=0.5) as session:
        for configuration, cause in {
            (32, UNBUILDABLE): "nonsense",
            (1 << 16, SOUND): "run_failed: the device refused the launch: it needs 65,536",
            (32, WRONG): "wrong_result: y[7] is",
            (32, SCRIBBLES): "wrong_result: it changed its input x",
            (32, CRASHES): "run_failed: ",
            (32, HANGS): "timeout: an execution ran past the cap of 0.5 s",
        }.items():
            assert cause in failure_of(session, configuration)
            seconds = session.time((32, SOUND), 2, 3)
            assert seconds.shape == (3,)
            assert ((seconds > 0) & (seconds < 0.5)).all()
        # Unchecked, it goes unnoticed, and the next must still get the true input.
        session.time((32, SCRIBBLES), 0, 1, check=False)
        session.time((32, SOUND), 0, 1)
    assert not workers_of()


@needs("opencl")
def test_opencl_says_which_device_it_took_and_that_it_has_no_counters():
    probe = probe_gpu(OPENCL)
    assert probe.device.model in probe.choice
    assert ("the first GPU" in probe.choice) == probe.device.is_gpu
    assert (probe.events, probe.no_counters) == ((), "OpenCL gives times only.")


@needs("opencl")
def test_bad_flags_are_not_blamed_on_a_configuration(adding):
    platform = GpuPlatform(backend="opencl", flags=["-no-such-flag"])
    with Session(platform, adding, 5) as session, pytest.raises(HwsweepError, match="`flags:`"):
        session.time((32, SOUND), 0, 1)


def test_a_device_is_chosen_by_number_name_or_kind():
    names = ["Xeon", "A100", "RTX 3090"]
    wanted = {None: 1, "0": 0, "2": 2, "3090": 2, "a100": 1}
    assert {each: serving.choose(each, names, 1)[0] for each in wanted} == wanted
    assert "there is no GPU" in serving.choose(None, names, None)[1]
    with pytest.raises(serving.Failure, match="0: Xeon; 1: A100"):
        serving.choose("3", names, 1)


def test_the_shared_worker_code_needs_only_python_3_8():
    tree = ast.parse(Path(serving.__file__).read_text(), feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert modules <= sys.stdlib_module_names


def test_cuda_times_leave_out_restoring_and_launch_latency(fake_gpu, adding):
    fake_gpu(launch_cycles=900_000)
    with Session(CUDA, adding, 5) as session:
        assert session.time((32, SOUND), 1, 3) == pytest.approx([96e-6] * 3)
        assert "compile_failed: kernel.cu(3): error" in failure_of(session, (32, UNBUILDABLE))
        assert "it needs 2,048 threads" in failure_of(session, (1024, SOUND))
        assert "run_failed: cudaErrorIllegalAddress" in failure_of(session, (32, STICKY))
        assert session.time((64, SOUND), 0, 1) == pytest.approx([192e-6])
        with pytest.raises(HwsweepError, match="CUDA cannot open a GPU"):
            session.time((32, LOSES_DEVICE), 0, 1)


def test_faults_of_the_node_name_their_fix(fake_gpu, adding, monkeypatch):
    with pytest.raises(HwsweepError, match="NVRTC cannot build any kernel"):
        probe_gpu(GpuPlatform(flags=["--bad"]))
    with pytest.raises(HwsweepError, match="Correct `ktt:"):
        probe_gpu(GpuPlatform(backend="ktt", ktt={"python": "/no/such/python"}))
    fake_gpu(full=True)
    with Session(CUDA, adding, 5) as session, pytest.raises(HwsweepError, match="do not fit"):
        session.time((32, SOUND), 0, 1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (finding,) = describe_gpu(CUDA)
    assert finding.verdict == "error"
    assert "CUDA_VISIBLE_DEVICES is ''" in finding.text


def test_a_worker_killed_from_outside_is_never_a_row(fake_gpu, adding):
    def kill():
        for worker in workers_of():
            worker.kill()

    with Session(CUDA, adding, 60, on_wait=kill) as session:
        session.time((32, SOUND), 0, 1)
        kill()
        assert len(session.time((32, SOUND), 0, 1)) == 1
        with pytest.raises(HwsweepError, match="from outside twice"):
            session.time((32, HANGS), 0, 1)


def test_stopping_interrupts_a_running_kernel(fake_gpu, adding):
    session = Session(CUDA, adding, 60, on_wait=lambda: session.stop())
    with session, pytest.raises(Interrupted):
        session.time((32, HANGS), 0, 1)
    assert not workers_of()


def test_a_worker_dies_with_its_parent(fake_gpu, adding, tmp_path):
    code = f"""
from pathlib import Path
from hwsweep.measure.gpu.session import GpuPlatform, Problem, Session
from hwsweep.regions.kernels import Kernel
import sys; sys.path.insert(0, {str(FAKES)!r})
problem = Problem(Kernel("user/add", Path({str(adding.kernel.path)!r})), "1024")
session = Session(GpuPlatform(), problem, 60)
session.time((32, {SOUND}), 0, 1)
print(flush=True)
session.time((32, {HANGS}), 0, 1)
"""
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, env=env) as parent:
        parent.stdout.readline()
        (worker,) = workers_of(parent.pid)
        time.sleep(0.5)
        parent.send_signal(signal.SIGKILL)
    with contextlib.suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 10
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def made_up_counts(block):
    """Of the two calls: sums added, and the rate weighted 1 to 2 by cycles."""
    return np.array([[3000 * block, 3 * block, 5 * block / 3]] * 2)


def test_one_start_of_the_profiler_counts_many_configurations(fake_gpu, adding, tmp_path):
    configurations = [(block, SOUND) for block in (8, 16, 32, 64)]
    with Session(CUDA, adding, 5) as session:
        counted = dict(session.count([*configurations, (8, UNBUILDABLE)], EVENTS, 2))
    assert counted.pop((8, UNBUILDABLE)).status == "compile_failed"
    assert counted == {each: pytest.approx(made_up_counts(each[0])) for each in configurations}
    assert (tmp_path / "starts").read_text() == "."


@pytest.mark.slow
def test_counts_never_shift_onto_a_neighbour(fake_gpu, adding):
    flawed = {
        (4, UNREPORTED): "not under Nsight Compute: it printed no counts",
        (4, CRASHES_IF_PROFILED): "not under Nsight Compute: The application returned",
        (4, STICKY): "cudaErrorIllegalAddress",
    }
    sound = [(block, SOUND) for block in (8, 16, 32)]
    mixed = [each for pair in zip(flawed, sound, strict=True) for each in pair]
    with Session(CUDA, adding, 5) as session:
        results = list(session.count(mixed, EVENTS, 2))
    assert sorted(each for each, _ in results) == sorted(mixed)
    for configuration, counts in results:
        if configuration in flawed:
            assert flawed[configuration] in str(counts)
        else:
            assert counts == pytest.approx(made_up_counts(configuration[0]))


def test_a_profiler_that_never_counts_is_not_blamed_on_a_configuration(fake_gpu, adding):
    fake_gpu(ncu_error="Unknown Error on device 0.")
    with Session(CUDA, adding, 5) as session:
        with pytest.raises(CountersUnavailable, match="Unknown Error on device 0"):
            next(session.count([(32, SOUND)], EVENTS, 1))
        assert len(session.time((32, SOUND), 0, 1)) == 1


def test_the_probe_leaves_out_what_would_spoil_a_pass(fake_gpu):
    fake_gpu(shared=["dram__bytes.sum"])
    spoilers = ["sm__no_such.sum", "dram__bytes.sum", "sm__warps_active.nonsense"]
    probe = probe_gpu(GpuPlatform(device="3090", events=[RATE, *spoilers, "launch__grid_size"]))
    assert probe.events == (REFERENCE, RATE, "launch__grid_size")
    assert list(probe.left_out) == spoilers
    assert (probe.no_counters, probe.device.model, probe.peak_ghz) == (None, "Fake 3090", 1.41)
    assert (probe.facts["driver"], probe.facts["MIG mode"]) == ("580.1", "Enabled")
    assert "dram__bytes" in probe.available


def test_the_probe_says_why_there_are_no_counters(fake_gpu, tmp_path, monkeypatch):
    fake_gpu(ncu_error="ERR_NVGPUCTRPERM - The user does not have permission to access")
    probe = probe_gpu(CUDA)
    assert probe.no_counters == obstacles.NO_PERMISSION
    fake_gpu(major=6)
    assert probe_gpu(CUDA).no_counters == obstacles.BEFORE_VOLTA
    monkeypatch.setattr(ncu.shutil, "which", lambda *_, **__: sys.executable)
    with pytest.raises(CountersUnavailable, match="was not found"):
        ncu.Ncu.find()


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("Profiling failed because a driver resource was unavailable. Ensure", obstacles.BUSY),
        ("Profiling is not supported on device 0. To find out", obstacles.UNSUPPORTED),
        ("An error was reported by the driver:\n\nCuda driver is not compatible", "no newer"),
        ("Failed to open/create lock file /tmp/nsight-compute-lock", "TMPDIR"),
    ],
)
def test_each_obstacle_has_its_own_message(said, fix):
    assert fix in obstacles.obstacle(ncu.errors(f"==PROF== Connected\n==ERROR== {said}\n"))
    assert obstacles.obstacle("LaunchFailed") is None


def test_the_driver_tells_a_busy_profiler_from_a_missing_permission(tmp_path, monkeypatch):
    said = (
        "Profiling failed because a driver resource was unavailable or the user does not have "
        "permission to access NVIDIA GPU Performance Counters. See ERR_NVGPUCTRPERM."
    )
    monkeypatch.setattr(obstacles, "DRIVER_SETTINGS", tmp_path / "params")
    assert obstacles.obstacle(said).startswith(obstacles.NO_PERMISSION)
    obstacles.DRIVER_SETTINGS.write_text("RmProfilingAdminOnly: 0\n")
    assert obstacles.obstacle(said) == obstacles.BUSY


def test_the_profilers_output_is_read_with_its_traps():
    log = (
        '==PROF== Connected\n"ID","Kernel Name","a__b.sum","a__c.pct","a__d.sum"\n'
        '"","","byte","%",""\n"0","f(float *, int)","1,234,567","(!) 2.5","n/a"\n"1","g","12","3'
    )
    ((name, counts),) = ncu.launches(log)
    assert name == "f"
    assert list(counts.values()) == pytest.approx([1234567, 2.5, math.nan], nan_ok=True)
    said = r"Failed to find metric regex:^a__b\.(sum|min|max|avg|pct|ratio|max_rate)$"
    assert ncu.refused_events(said, ["a__b", "a__bc.sum"]) == ["a__b"]


def test_a_count_that_one_call_lacks_is_not_a_smaller_count():
    calls = [{REFERENCE: 1, "a__b.sum": 3, RATE: 1, "a__c.sum": 1}]
    calls.append({REFERENCE: 3, "a__b.sum": 4, RATE: 5})
    combined = combine(calls, ["a__b.sum", RATE, "a__c.sum"])
    assert combined == pytest.approx([7, 4, math.nan], nan_ok=True)


def test_the_default_list_is_broad_and_holds_what_spans_gpus():
    broad = wanted_events(CUDA)
    assert len(broad) == len(named_lists()["broad"]) == 167
    assert {*SHARED_NAMES, *named_lists()["short"]} <= set(broad)
    assert wanted_events(GpuPlatform(events=[RATE])) == (REFERENCE, RATE)
    assert wanted_events(OPENCL) == wanted_events(GpuPlatform(counters="none")) == ()


@needs("real data")
def test_the_default_list_holds_ktts_defaults():
    with gzip.open(REAL_DATA / "ktt/coulomb_2080.json.gz") as file:
        launch = json.load(file)["Results"][0]["ComputationResults"][0]
    names = {counter["Name"] for counter in launch["ProfilingData"]["Counters"]}
    assert len(names & set(wanted_events(CUDA))) == 33


def stand_in(folder, name, sizes, shapes, expected):
    """Under a built-in kernel's name, but small."""
    *inputs, output = shapes
    arrays = {each: {"shape": shapes[each]} for each in inputs}
    return declare(
        folder,
        f"gpu/{name}",
        name,
        parameters={"BLOCK": [32, 64]},
        sizes={"only": sizes},
        arrays=arrays | {output: {"shape": shapes[output], "use": "out"}},
        launch={"function": name, "groups": "1", "group_size": "BLOCK"},
        expected={output: expected},
    )


@pytest.mark.slow
def test_the_self_check_compares_counters_with_arithmetic(fake_gpu, tmp_path):
    shapes = {"a": ["M", "K"], "b": ["K", "N"], "c": ["M", "N"]}
    gemm = stand_in(tmp_path, "gemm", {"M": 2, "N": 3, "K": 5}, shapes, "a @ b")
    shapes = {"a": ["N", "N"], "b": ["N", "N"]}
    transpose = stand_in(tmp_path, "transpose", {"N": 8}, shapes, "transpose(a)")
    fake_gpu(miscount=2)
    findings = list(check_gpu(GpuPlatform(events=[RATE]), [transpose, gemm]))
    compared = [(each.verdict, each.text) for each in findings if "margin" in each.text]
    assert [verdict for verdict, _ in compared] == ["ok", "ok", "error"]
    assert "should be 512." in compared[0][1]
    assert "should be 60. Over 2 configurations the counters give 2.000" in compared[2][1]
    assert [each.verdict for each in findings].count("error") == 1


@pytest.mark.slow
@needs("opencl")
def test_the_self_check_catches_a_wrong_kernel_and_passes_no_check_it_did_not_make(adding):
    trial = Kernel("gpu/gemm", TRIAL.path)
    findings = list(check_gpu(OPENCL, [adding.kernel, trial]))
    (error,) = [each for each in findings if each.verdict == "error"]
    assert error.text.startswith("BLOCK=32 FLAW=2: wrong_result")
    assert ("ok", "gpu/gemm", "1 of 1 configurations give the right result at 4096.") in findings
    assert [each.verdict for each in findings if "arithmetic" in each.text] == ["no"] * 3


@pytest.mark.slow
@needs("nvidia gpu")
def test_the_self_check_passes_on_a_real_gpu():
    kernels = [Kernel(f"gpu/{path.stem}", path) for path in sorted(KERNELS.glob("*.yaml"))]
    findings = list(check_gpu(GpuPlatform(counters="cupti"), kernels))
    assert [each for each in findings if each.verdict == "error"] == []
    assert [each.verdict for each in findings if "margin" in each.text] == ["ok"] * 3


def test_timing_cuda_s_transfers_leaves_the_arrays_as_they_were(fake_gpu, adding):
    with Session(CUDA, adding, 10) as session:
        session.time((32, SOUND), 0, 1)
        assert min(session._bench.worker.ask("transfer")["seconds"]) > 0
        session.time((32, SOUND), 0, 1)
