"""What a counter pass launches and builds. The GPU is faked, and its counts are made up."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from hwsweep.measure.gpu.events import REFERENCE, combine
from hwsweep.measure.gpu.session import Session
from hwsweep.regions.computations import Computation, computation_paths
from hwsweep.regions.kernel_sources import has_own_state
from hwsweep.regions.kernels import Kernel, all_kernels
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from testbed import gpus
from testbed.gpus import FAKE_KTT, gpu_study

fake_gpu = gpus.fake_gpu
INSTRUCTIONS = "smsp__inst_executed.sum"
# The fake KTT's.
PASSES = 3


def repeated(folder, functions, repeat, source="", **keys):
    declaration = {
        "parameters": {"BLOCK": [1, 2]},
        "sizes": {"only": {"N": 4}},
        "arrays": {"x": {"shape": "N"}, "y": {"shape": "N", "use": "inout", "fill": [0, 0]}},
        "launch": [{"function": name, "groups": 1, "group_size": "BLOCK"} for name in functions],
        "repeat": repeat,
        "expected": {"y": "2 * x"},
    }
    (folder / "k.yaml").write_text(yaml.safe_dump(declaration | keys, sort_keys=False))
    (folder / "k.cu").write_text(f"{source}\nvoid advance(); void scale();")
    return Problem(Kernel("user/k", folder / "k.yaml"), "4")


class Profiler:
    """A back end on its fake, and the launches that the fake has seen."""

    def __init__(self, name, folder, monkeypatch):
        self.event, self.platform = INSTRUCTIONS, GpuPlatform()
        self._log = folder / "launches"
        if name != "ncu":
            self.event = "inst_executed" if name == "legacy" else INSTRUCTIONS
            monkeypatch.setenv("FAKE_KTT", json.dumps({"cupti": name, "log": str(self._log)}))
            ktt = {"python": sys.executable, "path": str(FAKE_KTT)}
            self.platform = GpuPlatform(backend="ktt", ktt=ktt)

    def count(self, problem):
        """The instructions of two executions."""
        self._log.write_text("")
        with Session(self.platform, problem, 10) as session:
            ((_, counts),) = session.count([(1,)], [REFERENCE, self.event], 2)
        return counts[:, 1].tolist()

    @property
    def lines(self):
        return self._log.read_text().splitlines()

    @property
    def launches(self):
        return len(self.lines) - self.lines.count("copy")


@pytest.fixture(params=["ncu", "new", "legacy"])
def profiler(request, fake_gpu, tmp_path, monkeypatch):
    return Profiler(request.param, tmp_path, monkeypatch)


@pytest.mark.slow
def test_launches_that_differ_are_each_counted_at_a_cost_in_proportion(profiler, tmp_path):
    launches = []
    for steps in (10, 20, 30):
        # The k-th launch has 7 k instructions.
        due = 7 * sum(range(1, 2 * steps + 1))
        assert profiler.count(repeated(tmp_path, ["advance"] * 2, steps)) == [due, due]
        launches.append(profiler.launches)
    assert launches[2] - launches[1] == launches[1] - launches[0] > 0
    assert launches[2] <= 2 * 60 * (3 * PASSES + 1)


def test_launches_that_differ_only_in_a_scratch_array_are_each_counted(profiler, tmp_path):
    arrays = {"x": {"shape": "N", "use": "inout"}, "y": {"shape": "N", "use": "scratch"}}
    problem = repeated(tmp_path, ["advance"], 10, arrays=arrays, expected={"x": "x"})
    # Of the first execution, since nothing resets a scratch array for the next.
    assert profiler.count(problem)[0] == 7 * sum(range(1, 11))


def test_a_launch_that_stands_for_many_weighs_as_much_in_a_rate():
    calls = [{REFERENCE: 100, "hit.pct": 0}, {REFERENCE: 100, "hit.pct": 80}]
    assert combine(calls, ["hit.pct", REFERENCE], [1, 3]) == [60, 400]


def test_launches_that_repeat_the_same_work_are_counted_once(profiler, tmp_path):
    launches = []
    for steps in (10, 1000):
        assert profiler.count(repeated(tmp_path, ["scale"], steps)) == [7 * steps] * 2
        launches.append(profiler.launches)
    assert launches[0] == launches[1] > 0


def test_a_source_with_state_of_its_own_has_every_launch_counted(profiler, tmp_path):
    assert profiler.count(repeated(tmp_path, ["scale"], 6, "__device__ int turn;")) == [42, 42]
    # KTT cannot put that state back, and so goes through whole executions.
    assert profiler.launches == 2 * 6 * (1 if profiler.platform.backend == "cuda" else 6 * PASSES)


@pytest.mark.parametrize("profiler", ["new"], indirect=True)
def test_under_ktt_a_counted_launch_follows_those_that_fill_its_caches(profiler, tmp_path):
    profiler.count(repeated(tmp_path, ["one", "two", "three", "four"], 1))
    assert profiler.lines[-4 * PASSES :] == ["copy", "two", "three", "four"] * PASSES


def test_a_sample_of_the_cost_counts_only_the_first_steps(profiler, tmp_path):
    with Session(profiler.platform, repeated(tmp_path, ["advance"] * 2, 900), 10) as session:
        assert session.counting_cost([(1,), (2,)], [REFERENCE, profiler.event])[1] > 0
        assert 0 < profiler.launches <= 2 * 6 * (3 * PASSES + 1)
        ratios = [whole / spent for spent, whole in session._bench.count_seconds]
        assert ratios == pytest.approx([300, 300])


def test_state_outside_the_arrays_is_noticed():
    for source in (
        "__device__ unsigned done = 0;",
        "__device__ __align__(16) float sums[(N + 1)];",
        "void f() { static int calls; }",
        "__device__ int n{0};",
        "__device__ Turn n(START);",
        "__device__ cuda::atomic<int> n(0);",
        "__device__ float (*rows)[4];",
        "#define DEVICE __device__\nint f(int);",
    ):
        assert has_own_state(source), source
    assert not has_own_state(
        "static __device__ int f(int x) { static __shared__ int a[4]; static const int b = 1; }"
        "__device__ V& operator+=(V b) {} static __global__ void __launch_bounds__(256) g() {}"
    )
    kernels = [Computation(name, path) for name, path in computation_paths().items()]
    assert not any(each.has_own_state for each in [*kernels, *all_kernels(Path()).values()])


@pytest.mark.slow
def test_a_sweep_compiles_each_configuration_once_for_all_rounds_and_counters(fake_gpu, tmp_path):
    keys = {"backend": "cuda", "flags": [], "events": [INSTRUCTIONS]}
    rows = gpu_study(tmp_path / "study", steps=(1, 2, 4), **keys).collect()
    assert rows[f"counter.{INSTRUCTIONS}"].dropna().tolist() == [7] * 3
    assert (tmp_path / "compiled").read_text().split().count("scale") == 3
