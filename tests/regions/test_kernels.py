"""The built-in GPU kernels, on PoCL and through nvcc."""

import math
import re
import shutil
import subprocess
from typing import get_args

import numpy as np
import pytest

from hwsweep.measure.gpu.session import KernelFailure, Session
from hwsweep.regions.catalog import KERNELS
from hwsweep.regions.declaration import Kind
from hwsweep.regions.kernel_sources import defined_macros
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.regions.sampling import covering_sample
from hwsweep.study.gpu import GpuPlatform
from testbed.capabilities import needs

PLACED = ["convolution", "coulomb", "nbody", "spmv"]
NAMES = sorted(["bicg", "gemm", "hotspot", "reduction", "transpose", *PLACED])
each_kernel = pytest.mark.parametrize("name", NAMES)


def built_in(name):
    return Kernel(f"gpu/{name}", KERNELS / f"{name}.yaml")


def small(kernel):
    return kernel.sizes(["small"])[0]


def on_opencl(kernel):
    problem = Problem(kernel, small(kernel))
    return Session(GpuPlatform(backend="opencl", flags=["-cl-std=CL1.2"]), problem, timeout_s=120)


def test_an_identity_is_what_stores_already_hold():
    """If this fails, an upgrade would measure users' kernels again."""
    assert built_in("gemm").source_digest == "08074a212bddddd2"


def test_all_eight_kinds_of_parameter_occur():
    assert sorted(path.stem for path in KERNELS.glob("*.yaml")) == NAMES
    kinds = {p.kind for name in NAMES for p in built_in(name).declaration.parameters.values()}
    assert kinds == set(get_args(Kind))


@pytest.mark.slow
@each_kernel
def test_spaces_and_sizes_suit_every_gpu(name):
    kernel = built_in(name)
    kernel.check()
    assert all(200 <= len(kernel.space(size)) <= 5000 for size in kernel.sizes())
    medium, large = kernel.sizes(["medium", "large"])
    assert 3 <= kernel.working_set_bytes(medium) / 2**20 <= 6
    assert 384 <= kernel.working_set_bytes(large) / 2**20 <= 640
    axes = len(kernel.declaration.launch[0].groups)
    for configuration in kernel.launch_shapes:
        (call,) = kernel.calls(large, configuration)
        assert max(call.groups[1:]) <= 65_535
        assert 32 <= math.prod(call.group_size) <= 1024
        assert min(kernel.calls(small(kernel), configuration)[0].groups[:axes]) >= 2


@each_kernel
def test_the_sample_is_small_seeded_and_has_every_value(name):
    kernel = built_in(name)
    size = small(kernel)
    sample = covering_sample(kernel, size, 0)
    assert sample == covering_sample(kernel, size, 0) != covering_sample(kernel, size, 1)
    assert len(sample) <= 5 and set(sample) <= set(kernel.space(size))
    declared = [set(each.values) for each in kernel.declaration.parameters.values()]
    declared += map(set, kernel.declaration.placed.values())
    assert [set(column) for column in zip(*sample, strict=True)] == declared


def every_value_and_placement(kernel):
    space = kernel.space(small(kernel))
    shuffled = [space[at] for at in np.random.default_rng(0).permutation(len(space))]
    sample = covering_sample(kernel, small(kernel))
    placed = {tuple(kernel.split(each)[1].values()): each for each in (*shuffled, *sample)}
    assert len(placed) == math.prod(map(len, kernel.declaration.placed.values()))
    return list(dict.fromkeys([*sample, *placed.values()]))


@pytest.mark.slow
@needs("opencl")
@each_kernel
def test_every_value_and_placement_gives_the_right_result(name):
    kernel = built_in(name)
    with on_opencl(kernel) as session:
        for configuration in every_value_and_placement(kernel):
            assert session.time(configuration, warmups=0, repetitions=1)[0] > 0


@pytest.mark.slow
@needs("opencl")
@pytest.mark.parametrize(
    ("name", "right", "broken"),
    [
        ("reduction", "WITHIN(at, N, STRETCH)", "at < N - 1"),
        ("gemm", "k < K; k++", "k < K - 1; k++"),
        ("nbody", "start + at, SOURCES,", "start + at, SOURCES - 1,"),
        ("transpose", "!WITHIN(top + y, ROWS, TILE_Y)", "top + y >= ROWS - 1"),
    ],
)
def test_a_kernel_that_stops_one_short_is_caught(name, right, broken, tmp_path):
    for path in KERNELS.glob(f"{name}.*"):
        shutil.copy(path, tmp_path)
    source = tmp_path / f"{name}.cu"
    assert right in source.read_text()
    source.write_text(source.read_text().replace(right, broken))
    kernel = Kernel(f"user/{name}", source.with_suffix(".yaml"))
    with on_opencl(kernel) as session, pytest.raises(KernelFailure, match="should be") as failure:
        session.time(kernel.space(small(kernel))[0], warmups=0, repetitions=1)
    assert failure.value.status == "wrong_result"


def steps(kernel, size):
    """A few configurations, among which every value has a neighbour that differs in it alone."""
    space = kernel.space(size)
    table = np.array(space, object)
    wanted = {(at, value) for row in space for at, value in enumerate(row)}
    chosen = {}
    for base in [*covering_sample(kernel, size), *space]:
        differs = table != np.array(base, object)
        for row in np.flatnonzero(differs.sum(axis=1) == 1):
            at = differs[row].argmax()
            if (at, table[row, at]) in wanted:
                wanted -= {(at, table[row, at]), (at, base[at])}
                chosen |= dict.fromkeys([base, space[row]])
        if not wanted:
            break
    return list(chosen)


def ptx_of(kernel, size, configurations, folder):
    function, parts = kernel.declaration.launch[0].function, []
    # Only small arrays can be in constant memory.
    counts = {name: math.prod(shape) for name, shape in kernel.shapes(size).items()}
    arrays = {name: np.full(n, np.inf, np.float32) for name, n in counts.items() if n < 2**16}
    for at, configuration in enumerate(configurations):
        source = f"#define {function} variant{at}\n{kernel.source(size, configuration, arrays)}"
        undone = "".join(f"#undef {macro}\n" for macro in defined_macros(source))
        parts.append(f"namespace space{at} {{\n{source}{undone}}}\n")
    (folder / "all.cu").write_text("".join(parts))
    command = ["nvcc", "-ptx", "-Werror=all-warnings", "all.cu", "-o", "all.ptx"]
    compiled = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stderr
    return bodies((folder / "all.ptx").read_text())


def bodies(ptx):
    """Each variant's code, without the names that tell its place in the file."""
    found = dict(re.findall(r"\.entry variant(\d+)(\(.*?\n\})\n", ptx, re.DOTALL))
    names = r"//.*|\w*variant\d+\w*|space\d+|BB\d+_|depot\d+"
    return [re.sub(names, "", found[str(at)]) for at in range(len(found))]


@pytest.mark.slow
@needs("nvcc")
@each_kernel
def test_it_compiles_as_cuda_and_every_parameter_changes_the_ptx(name, tmp_path):
    kernel = built_in(name)
    (size,) = kernel.sizes(["large"])
    chosen = steps(kernel, size)
    *codes, first_again = ptx_of(kernel, size, [*chosen, chosen[0]], tmp_path)
    assert first_again == codes[0]
    assert len(set(codes)) == len(chosen)
    for configuration, code in zip(chosen, codes, strict=True):
        values = dict(zip(kernel.parameters, configuration, strict=True))
        if values.get("VECTOR", 1) > 1:
            access = "st" if values.get("PLACE_image") in ("shared", "padded") else "ld"
            assert re.search(rf"{access}\.global\S*\.v{values['VECTOR']}\.", code), configuration
        assert sum(map(int, re.findall(r"\.shared .*\[(\d+)\];", code))) <= 48 * 1024
        # An array that is indexed at run time would leave the registers for slow memory.
        assert ".local" not in code, configuration


@pytest.mark.slow
@needs("nvcc")
@pytest.mark.parametrize("name", PLACED)
def test_every_placement_compiles_as_cuda_to_loads_from_its_memories(name, tmp_path):
    kernel = built_in(name)
    chosen = every_value_and_placement(kernel)
    for each, code in zip(chosen, ptx_of(kernel, small(kernel), chosen, tmp_path), strict=True):
        shape, placement = kernel.split(each)
        places, footprints = set(placement.values()), kernel.footprints(small(kernel), shape)
        assert ("ld.global.nc" in code) == ("readonly" in places), each
        assert ("ld.const" in code) == ("constant" in places), each
        declared = map(int, re.findall(r"\.shared .*\[(\d+)\];", code))
        assert sum(-(-n // 16) * 16 for n in declared) == footprints.shared_bytes(placement), each
