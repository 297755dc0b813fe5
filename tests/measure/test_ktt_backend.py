"""The `ktt` back end: against a real KTT on OpenCL, and its CUDA side against a fake."""

import ast
import json
import math
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from hwsweep.dataset.counters import is_rate, reference_among
from hwsweep.dataset.nvidia import SHARED_NAMES
from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu import workers
from hwsweep.measure.gpu.events import old_events
from hwsweep.measure.gpu.probe import probe_gpu
from hwsweep.measure.gpu.session import CountersUnavailable, KernelFailure, Session
from hwsweep.regions.catalog import KERNELS
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.regions.sampling import covering_sample
from hwsweep.study.gpu import GpuPlatform
from testbed.capabilities import KTT_PATH, KTT_PYTHON, needs
from testbed.gpus import FAKE_KTT

CYCLES, INSTRUCTIONS = "sm__cycles_elapsed.sum", "smsp__inst_executed.sum"
L1_HITS, L2_HITS = "l1tex__t_sector_hit_rate.pct", "lts__t_sector_hit_rate.pct"
RIGHT, UNCOMPILED, CRASHES, WRONG, IDLE, HANGS, SPOILS = 1, 3, 4, 5, 6, 7, 8

DOUBLING = """
KERNEL void scale(GLOBAL float *x, GLOBAL float *y) {
    int i = GLOBAL_ID(0);
#if STEP == 3
    this does not compile
#elif STEP == 4
    *(volatile GLOBAL float *)(size_t)(i + 8) = 1;
#elif STEP == 7
    /* Once it has been checked. */
    while (!isnan(((volatile GLOBAL float *)y)[i]));
#endif
    if (STEP != 6) y[i] = (STEP == 5 ? 3 : 2) * x[i];
    if (STEP == 8) x[i] = 0;
}
"""
IN_TWO_STEPS = """
KERNEL void add(GLOBAL const float *x, GLOBAL float *y) {
    int i = GLOBAL_ID(0);
    /* Launched on a sum that was not restored, it would crash. */
    if (y[i] >= 3) *(volatile GLOBAL float *)(size_t)(i + 8) = 1;
    y[i] += x[i];
}
KERNEL void lift(GLOBAL const float *x, GLOBAL float *y) { y[GLOBAL_ID(0)] += 3; }
"""


def problem(folder, source=DOUBLING, elements=1024, **keys):
    declaration = {
        "parameters": {"STEP": list(range(1, 9)), "BLOCK": [64, 1 << 15]},
        "sizes": {"only": {"N": elements}},
        "arrays": {"x": {"shape": "N"}, "y": {"shape": "N", "use": "out"}},
        "launch": call("scale"),
        "expected": {"y": "2 * x"},
    }
    (folder / "k.yaml").write_text(yaml.safe_dump(declaration | keys, sort_keys=False))
    (folder / "k.cu").write_text(source)
    return Problem(Kernel("user/k", folder / "k.yaml"), str(elements))


def call(function, groups="N / BLOCK"):
    return {"function": function, "groups": groups, "group_size": "BLOCK"}


def failure_of(session, step, block=64):
    with pytest.raises(KernelFailure) as caught:
        session.time((step, block), 0, 2)
    return caught.value.status, str(caught.value)


def real(**keys):
    ktt = {"python": KTT_PYTHON, "path": KTT_PATH, "api": "opencl"}
    return GpuPlatform(backend="ktt", ktt=ktt, **keys)


def worker_process():
    (worker,) = (p for p in psutil.Process().children() if "ktt.py" in " ".join(p.cmdline()))
    return worker


@pytest.mark.slow
@needs("ktt", "opencl")
class TestRealKtt:
    def test_it_finds_the_device_that_pyopencl_finds(self):
        probe, other = probe_gpu(real()), probe_gpu(GpuPlatform(backend="opencl"))
        assert (probe.device, probe.choice) == (other.device, other.choice)
        assert probe.compiler.startswith("KTT 2.")
        assert (probe.events, probe.no_counters) == ((), "OpenCL gives times only.")

    def test_bad_settings_are_not_blamed_on_a_configuration(self, tmp_path):
        with pytest.raises(HwsweepError, match="No device matches `device: abacus`"):
            probe_gpu(real(device="abacus"))
        with (
            Session(real(flags=["--no-such-flag"]), problem(tmp_path), 10) as session,
            pytest.raises(HwsweepError, match="KTT cannot build any kernel"),
        ):
            session.time((RIGHT, 64), 0, 1)

    def test_times_agree_with_pyopencl(self, tmp_path):
        least, large = [], problem(tmp_path, elements=1 << 22)
        for platform in (real(), GpuPlatform(backend="opencl")):
            with Session(platform, large, 60) as session:
                least.append(session.time((RIGHT, 64), 1, 20).min())
        assert 0.1 < least[0] / least[1] < 10

    def test_a_time_holds_neither_compilation_nor_transfers(self, tmp_path, monkeypatch):
        monkeypatch.setenv("POCL_KERNEL_CACHE", "0")
        arrays = {"x": {"shape": "N"}, "y": {"shape": "N", "use": "inout"}}
        one_group = problem(tmp_path, elements=1 << 24, arrays=arrays, launch=call("scale", 1))
        with Session(real(), one_group, 60) as session:
            seconds = session.time((RIGHT, 64), 0, 5, check=False)
        # Compiling takes 0.1 s or more, and restoring 64 MiB some milliseconds.
        assert seconds[0] < 0.05
        assert 0 < seconds.min() < 0.001

    def test_each_failure_costs_one_configuration(self, tmp_path):
        with Session(real(), problem(tmp_path), 1) as session:
            for step, block, status, cause in (
                (UNCOMPILED, 64, "compile_failed", "undeclared identifier 'this'"),
                (RIGHT, 1 << 15, "run_failed", "exceeds current device limit"),
                # These two would pass on the build or the output of the configuration before.
                (WRONG, 64, "wrong_result", "y[0] is"),
                (IDLE, 64, "wrong_result", "y[0] is nan"),
                (SPOILS, 64, "wrong_result", "changed its input x"),
                (CRASHES, 64, "run_failed", "Segmentation fault"),
                (HANGS, 64, "timeout", "cap of 1 s"),
            ):
                assert session.time((RIGHT, 64), 1, 3).shape == (3,)
                found = failure_of(session, step, block)
                assert found[0] == status and cause in found[1], found
            assert (session.time((RIGHT, 64), 1, 3) > 0).all()

    def test_a_missing_function_fails_to_compile(self, tmp_path):
        with Session(real(), problem(tmp_path, launch=call("absent")), 10) as session:
            status, cause = failure_of(session, RIGHT)
        assert status == "compile_failed" and "CL_INVALID_KERNEL_NAME" in cause

    def test_several_calls_start_from_restored_arrays(self, tmp_path):
        shape = {"shape": "N", "fill": [0, 1]}
        steps = problem(
            tmp_path,
            IN_TWO_STEPS,
            arrays={"x": shape, "y": shape | {"use": "inout"}},
            launch=[call("add"), call("add"), call("lift")],
            expected={"y": "y + 2 * x + 3"},
        )
        with Session(real(), steps, 10) as session:
            assert (session.time((RIGHT, 64), 2, 5) > 0).all()

    def test_one_worker_takes_many_configurations_without_growing(self, tmp_path):
        with Session(real(), problem(tmp_path, elements=1 << 20), 10) as session:
            held = []
            for turn in range(40):
                session.time((1 + turn % 2, 64), 0, 1)
                held.append((worker_process().pid, worker_process().memory_info().rss))
        assert held[0][0] == held[-1][0]
        assert held[-1][1] - held[9][1] < 16 << 20

    @pytest.mark.parametrize("path", sorted(KERNELS.glob("*.yaml")), ids=lambda path: path.stem)
    def test_built_in_kernels_give_the_right_result(self, path):
        kernel = Kernel(f"gpu/{path.stem}", path)
        with Session(real(), Problem(kernel, kernel.sizes(["small"])[0]), 60) as session:
            for configuration in covering_sample(kernel, kernel.sizes()[0]):
                assert (session.time(configuration, 0, 2) > 0).all()


@pytest.fixture
def fake(monkeypatch):
    def platform(cupti="new", errors=None, taken=(), api="cuda", **keys):
        settings = {"cupti": cupti, "errors": errors or {}, "taken": taken}
        monkeypatch.setenv("FAKE_KTT", json.dumps(settings))
        ktt = {"python": sys.executable, "path": str(FAKE_KTT), "api": api}
        return GpuPlatform(backend="ktt", ktt=ktt, **keys)

    return platform


def counted(platform, folder, events, **keys):
    with Session(platform, problem(folder, **keys), 10) as session:
        ((_, counts),) = session.count([(RIGHT, 64)], events, 2)
    return counts


def test_the_worker_suits_python_3_8():
    folder = Path(workers.__file__).parent
    own = list(folder.glob("ktt*.py"))
    assert own
    for path in [*own, folder / "serving.py"]:
        tree = ast.parse(path.read_text(), feature_version=(3, 8))
        assert ast.unparse(tree.body[1]) == "from __future__ import annotations"


def test_a_missing_interpreter_or_pyktt_is_named(tmp_path):
    with pytest.raises(HwsweepError, match=r"Cannot start .*python3\.9.*`ktt: \{python"):
        probe_gpu(GpuPlatform(backend="ktt", ktt={"python": str(tmp_path / "python3.9")}))
    platform = GpuPlatform(backend="ktt", ktt={"python": sys.executable, "path": str(tmp_path)})
    with pytest.raises(HwsweepError, match=r"cannot import pyktt .*`ktt: \{path"):
        probe_gpu(platform)
    (tmp_path / "pyktt.py").write_text("class Tuner: ...")
    with pytest.raises(HwsweepError, match=r"not the pyktt of KTT 2\.2"):
        probe_gpu(platform)


def test_a_ktt_without_the_api_says_so(fake):
    with pytest.raises(HwsweepError, match="built without OpenCL"):
        probe_gpu(fake(api="opencl"))


def test_the_probe_takes_the_named_gpu_and_finds_its_counters(fake):
    probe = probe_gpu(fake(taken=[0], device="GPU B", events=[L1_HITS, L2_HITS, "no__such.sum"]))
    assert (probe.device.model, probe.device.is_gpu) == ("Fake GPU B", True)
    assert probe.compiler.endswith("driver for CUDA 12.2")
    # The trial gives the first ratio no value, but other kernels may.
    assert (probe.events, probe.no_counters) == ((CYCLES, L1_HITS, L2_HITS), None)
    assert list(probe.left_out) == ["no__such.sum"]
    with pytest.raises(HwsweepError, match=r"cannot open a device.*DEVICE_UNAVAILABLE"):
        probe_gpu(fake(taken=[0]))


def test_each_configuration_gets_its_own_build_and_its_time_in_seconds(fake, tmp_path):
    with Session(fake(), problem(tmp_path), 10) as session:
        assert session.time((RIGHT, 64), 1, 2).tolist() == [16e-6] * 2
        assert failure_of(session, RIGHT, 1 << 15)[0] == "run_failed"
        assert failure_of(session, WRONG)[0] == "wrong_result"


def test_transfers_are_timed_each_way(fake, tmp_path):
    with Session(fake(), problem(tmp_path), 10) as session:
        session.time((RIGHT, 64), 0, 1, check=False)
        assert min(session._bench.worker.ask("transfer")["seconds"]) > 0


def test_counters_of_several_calls_are_combined(fake, tmp_path):
    launch = [call("scale", 1), call("other", 2), call("scale", 5)]
    events = [CYCLES, "no__such.sum", INSTRUCTIONS, L1_HITS, L2_HITS]
    counts = counted(fake(), tmp_path, events, launch=launch)
    np.testing.assert_allclose(counts, [[800, math.nan, 56, math.nan, 30 / 8]] * 2)


def test_old_counters_are_read_by_type_and_combined_by_time(fake, tmp_path):
    rates = ["ipc", "sm_efficiency", "dram_utilization", "gld_throughput"]
    events, launch = ["inst_executed", "inst_issued", *rates], [call("scale", 1), call("scale", 3)]
    counts = counted(fake("legacy"), tmp_path, events, launch=launch)
    np.testing.assert_allclose(counts, [[28, 32, *[10 / 4] * 4]] * 2)


def test_a_legacy_build_is_asked_for_the_old_names(fake):
    probe = probe_gpu(fake("legacy"))
    assert probe.no_counters is None
    known = {"inst_executed", "inst_issued", "ipc", "sm_efficiency", "dram_utilization"}
    assert set(probe.events) == known
    assert "inst_fp_32" in probe.left_out


def test_the_old_names_suit_the_dataset(fake):
    events = old_events(fake())
    assert {old for old, _ in SHARED_NAMES.values()} - set(events) == {"elapsed_cycles_sm"}
    assert reference_among(old_events(fake(events=["ipc"])), timed=True) == "inst_executed"
    counts = ("inst_", "flop_count", "issue_slots", "_transactions", "_executed", "_issued")
    for event in events:
        assert is_rate(event) or any(part in event for part in counts), event


OBSTACLES = {
    "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES": "no permission.*NVreg_RestrictProfilingToAdminUsers",
    "CUPTI_ERROR_HARDWARE_BUSY": "Another profiler holds.*DCGM",
    "CUPTI_ERROR_LEGACY_PROFILER_NOT_SUPPORTED": "does not support this GPU.*cupti-legacy",
    "CUPTI_ERROR_UNKNOWN": "profiler failed.*CUPTI_ERROR_UNKNOWN",
}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"errors": {"profile": name}}, message) for name, message in OBSTACLES.items()),
        ({"cupti": "none"}, "built without CUPTI"),
        ({"errors": {"abort": "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"}}, "no permission"),
    ],
)
def test_each_obstacle_has_its_message_and_leaves_the_times(fake, tmp_path, settings, message):
    with Session(fake(**settings), problem(tmp_path), 10) as session:
        with pytest.raises(CountersUnavailable, match=message):
            list(session.count([(RIGHT, 64)], [CYCLES], 1))
        assert session.time((RIGHT, 64), 0, 1).tolist() == [16e-6]


def test_unknown_names_are_not_answered_with_ktt_s_defaults(fake, tmp_path):
    with pytest.raises(CountersUnavailable, match="none of these counters"):
        counted(fake(), tmp_path, ["no__such.sum"])


@pytest.mark.parametrize(
    ("place", "error", "message"),
    [
        ("open", "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", "no permission.*cannot time either"),
        ("allocate", "CUDA_ERROR_OUT_OF_MEMORY", "do not fit the device"),
        ("compile", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "cannot build any kernel.*PTX_VERSION"),
        ("launch", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory, or lost"),
    ],
)
def test_a_fault_of_the_node_is_no_configuration_s(fake, tmp_path, place, error, message):
    with (
        Session(fake(errors={place: error}), problem(tmp_path), 10) as session,
        pytest.raises(HwsweepError, match=message),
    ):
        session.time((RIGHT, 64), 0, 1)
