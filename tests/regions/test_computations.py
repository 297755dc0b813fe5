"""The suite polybench-gpu: every form against the one reference, and the suite's settings."""

import math
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import yaml

from hwsweep.analyses.offload import hosts
from hwsweep.analyses.platforms import Platforms
from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu.probe import probe_gpu
from hwsweep.measure.gpu.session import KernelFailure, Session
from hwsweep.measure.harness import Harness, RegionFailure, environment
from hwsweep.measure.instances import instance
from hwsweep.measure.probe import this_node
from hwsweep.regions.catalog import BUILT_IN
from hwsweep.regions.computations import FOLDER, Computation, computation_paths, on_cpu
from hwsweep.regions.kernel_sources import defined_macros
from hwsweep.regions.problems import Problem
from hwsweep.regions.sampling import covering_sample
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.grid import Configuration
from hwsweep.sweeps.plan import plan_platform
from testbed.capabilities import SEPARATE_DEVICE, needs
from testbed.studies import CHECKOUT

NAMES = [
    *("2dconv", "2mm", "3dconv", "3mm", "atax", "bicg", "correlation", "covariance", "fdtd-2d"),
    *("gemm", "gesummv", "gramschmidt", "mvt", "syr2k", "syrk"),
]
OPENCL = GpuPlatform(backend="opencl", flags=["-cl-std=CL1.2"])
HOST = GpuPlatform(backend="openmp")
GEMM = "polybench-gpu/gemm"
each_computation = pytest.mark.parametrize("name", NAMES)


def computation(name, form="kernel", folder=FOLDER):
    return Computation(f"polybench-gpu/{name}", folder / f"{name}.yaml", form)


def in_turn(found):
    """Each precision, with its share of a sample that has every value of every parameter."""
    sample = covering_sample(found, found.sizes()[0])
    single, double = found.sizes(["mini"])
    return [(single, sample[0::2]), (double, sample[1::2])]


def run(platform, found):
    for size, configurations in in_turn(found):
        with Session(platform, Problem(found, size), 120) as session:
            for configuration in configurations:
                assert session.time(configuration, 0, 1)[0] > 0
            assert len(session.transfer_s) == 2 and min(session.transfer_s) > 0


@pytest.fixture(scope="module")
def run_on_cpu(tmp_path_factory):
    node = this_node(CpuPlatform(), tmp_path_factory.mktemp("build"))

    def run_on_cpu(region, size):
        with instance(node, region, size) as prepared:
            env = environment(node.topology, 3, "unbound", "passive") | prepared.variables
            with Harness([str(prepared.program)], 0, 3, 60, env) as harness:
                harness.await_setup()
                for setting in (("static", 0), ("dynamic", 1)):
                    harness.select(Configuration(3, "unbound", *setting))
                    harness.check(seconds=math.inf)
                    harness.run(0, 2)
        assert harness.working_set_bytes == pytest.approx(prepared.size_bytes, abs=4)

    return run_on_cpu


def test_there_are_fifteen_and_nine_reuse_a_cpu_region():
    assert list(computation_paths()) == [f"polybench-gpu/{name}" for name in NAMES]
    listing = (CHECKOUT / "docs/reference/kernels.md").read_text()
    for name in NAMES:
        assert f"`{name}`" in listing
        computation(name).check()
        computation(name, "target").check()
    assert sum(on_cpu(computation(n)).path.is_relative_to(BUILT_IN) for n in NAMES) == 9


@pytest.mark.slow
@needs("opencl")
@each_computation
def test_the_kernel_is_right_in_both_precisions(name):
    run(OPENCL, computation(name))


@pytest.mark.slow
@needs("compiler")
@each_computation
def test_the_target_form_and_the_cpu_region_are_right_in_both_precisions(name, run_on_cpu):
    run(HOST, computation(name, "target"))
    for size in computation(name).sizes(["mini"]):
        run_on_cpu(on_cpu(computation(name)), size)


@pytest.mark.slow
@needs("offloading")
def test_the_target_form_runs_on_a_device_with_memory_of_its_own():
    platform = GpuPlatform(backend="openmp", compiler=SEPARATE_DEVICE)
    assert probe_gpu(platform).choice == "It is OpenMP device 0."
    run(platform, computation("gramschmidt", "target"))
    with pytest.raises(HwsweepError, match="should be the number of an offload device"):
        probe_gpu(HOST.model_copy(update={"device": "0"}))


@pytest.mark.slow
@needs("nvcc")
def test_all_compile_as_cuda_in_both_precisions(tmp_path):
    parts, functions = [], 0
    for found in map(computation, NAMES):
        for size, configurations in in_turn(found):
            source = found.source(size, configurations[0]).replace('extern "C"', "")
            undone = "".join(f"#undef {macro}\n" for macro in defined_macros(source))
            parts.append(f"namespace space{len(parts)} {{\n{source}{undone}}}\n")
            functions += len(found.declaration.launch)
    (tmp_path / "all.cu").write_text("".join(parts))
    command = ["nvcc", "-ptx", "-Werror=all-warnings", "-diag-suppress=177", "all.cu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ptx = (tmp_path / "all.ptx").read_text()
    assert ptx.count(".entry ") == functions
    # A stray double would cost a consumer GPU most of its speed in float.
    for entry in ptx.split(".entry ")[1:]:
        assert (".f64" in entry) != (".f32" in entry), entry[:80]


@pytest.mark.slow
@needs("opencl", "compiler")
def test_a_lost_term_is_caught_in_every_form_unless_the_threshold_allows_it(tmp_path, run_on_cpu):
    for path in FOLDER.glob("bicg.*"):
        (tmp_path / path.name).write_text(path.read_text().replace("p[j]", "p[j] * (j != 5)"))
    for form, platform in (("kernel", OPENCL), ("target", HOST)):
        with pytest.raises(KernelFailure, match=r"q\[\d+\] is .* should be") as failure:
            run(platform, computation("bicg", form, tmp_path))
        assert failure.value.status == "wrong_result"
    broken = computation("bicg", folder=tmp_path)
    with pytest.raises(RegionFailure, match="differs"):
        run_on_cpu(on_cpu(broken), "67-float")
    run_on_cpu(on_cpu(replace(broken, threshold_percent=50)), "67-float")


def test_double_is_held_to_more_than_float_can_give():
    for size, is_caught in (("37-float", False), ("37-double", True)):
        problem = Problem(computation("gemm"), size)
        rounded = {"c": problem.expected["c"].astype(np.float32)}
        assert bool(problem.mismatch(rounded)) == is_caught


def with_platforms(study, **suite):
    card = {"kind": "gpu", "backend": "opencl", "regions": [GEMM], "sizes": ["mini"]}
    platforms = {
        "local": {"regions": ["*", GEMM], "counters": "none"},
        "card": card,
        "directives": card | {"backend": "openmp", "sizes": [50]},
    }
    if "sizes" in suite:
        del card["sizes"], platforms["directives"]["sizes"]
    return study.set(platforms=platforms, polybench_gpu=suite)


def test_platforms_share_their_sizes_and_only_like_forms_are_compared(study):
    opened = with_platforms(study, precision="float").open()
    assert [name for name in opened.regions["local"] if "-gpu/" in name] == [GEMM]
    assert opened.sizes("local", GEMM) == ["37-float", "50-float"]
    assert plan_platform(opened, "local").computations == {GEMM: ["37-float", "50-float"]}
    platforms = Platforms(opened)
    assert hosts(platforms, "card") == hosts(platforms, "directives") == ["local"]
    assert platforms.platforms_with(GEMM, like="card") == ["card"]
    opened = with_platforms(study, sizes={"default": ["large"], "GEMM": ["Small", 9]}).open()
    for name in opened.config.platforms:
        assert opened.sizes(name, GEMM) == ["120-float", "120-double", "9-float", "9-double"]


def test_the_paper_preset_keeps_its_twelve(study):
    preset = yaml.safe_load((CHECKOUT / "workflow/hwsweep/study/presets/paper.yaml").read_text())
    regions = study.set(**preset).open().regions["e5-4620"]
    assert sum(name.startswith("polybench") for name in regions) == 12


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ({"sizes": ["huge"]}, "polybench_gpu.sizes: polybench-gpu/gemm has no size 'huge'"),
        ({"sizes": [50000]}, "over 2,147,483,647 elements"),
        ({"sizes": {"gem": [9]}}, "no computation 'gem'. Did you mean 'gemm'"),
        ({"precision": "half"}, "polybench_gpu.precision"),
        ({"threshold_percent": 0}, "polybench_gpu.threshold_percent"),
    ],
)
def test_a_bad_setting_is_refused_with_the_cause(study, suite, message):
    with pytest.raises(HwsweepError, match=message):
        with_platforms(study, **suite).open()


def test_keys_that_would_have_no_effect_are_refused(study):
    with pytest.raises(HwsweepError, match="`sizes` does not reach polybench-gpu"):
        study.set(regions=[GEMM]).open()
    card = {"kind": "gpu", "backend": "openmp", "regions": ["gpu/gemm"]}
    with pytest.raises(HwsweepError, match="have the `target` form"):
        study.set(platforms={"card": card}).open()


@pytest.mark.slow
@needs("compiler")
def test_without_a_device_the_target_form_is_recorded_as_run_on_the_host(study):
    card = {"kind": "gpu", "backend": "openmp", "regions": [GEMM], "search": "random", "budget": 2}
    study.set(platforms={"local": card}, polybench_gpu={"sizes": [9], "precision": "float"})
    rows = study.collect()
    assert set(zip(rows["form"], rows["precision"], strict=True)) == {("target on host", "float")}
    # Once for each configuration and round.
    assert (len(rows), rows["to_device_s"].count(), rows["from_device_s"].count()) == (8, 4, 4)
    assert study.build_dataset()["hardware"]["is_gpu"] is False
