"""A user's own kernel: the documented example, and what can be wrong with one."""

import re
from dataclasses import replace

import numpy as np
import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu.session import Session
from hwsweep.project.manifest import read_manifest
from hwsweep.regions.expressions import evaluate
from hwsweep.regions.kernel_headers import kernel_headers
from hwsweep.regions.kernel_sources import PRELUDE, defined_macros
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import needs
from testbed.gpus import gpu_study
from testbed.studies import CHECKOUT

GUIDE = (CHECKOUT / "docs/reference/own-kernels.md").read_text()
# The first in each language.
EXAMPLE = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL)))
NO_EXPECTED = ("expected:\n  y: 2 * x + y\n", "")
PLAIN = """
#define KERNEL 2
__kernel void saxpy(__global const float *x, __global float *y) {
    const int LOCAL = get_global_id(0) * PER_ITEM, GLOBAL = min(LOCAL + PER_ITEM, N);
    for (int at = LOCAL; at < GLOBAL; at++) y[at] += KERNEL * x[at];
}"""


@pytest.fixture
def own(tmp_path):
    """Writes the example, after replacing one text by another in it."""

    def write(old="", new="", source=EXAMPLE["c"], script=None, encoding="utf-8", newline="\n"):
        texts = {"yaml": EXAMPLE["yaml"], "cu": source}
        assert any(old in text for text in texts.values())
        for end, text in texts.items():
            (tmp_path / f"saxpy.{end}").write_text(text.replace(old, new), encoding, None, newline)
        if script:
            (tmp_path / "saxpy.py").write_text(script)
        return Kernel("user/saxpy", tmp_path / "saxpy.yaml")

    return write


@needs("opencl")
@pytest.mark.parametrize("source", [EXAMPLE["c"], PLAIN], ids=["documented", "plain OpenCL"])
def test_an_own_kernel_runs(own, source):
    kernel = own(source=source)
    kernel.check()
    assert len(kernel.launch_shapes) == 8
    with Session(GpuPlatform(backend="opencl"), Problem(kernel, "5000"), 120) as session:
        assert len(session.time((128, 4), warmups=1, repetitions=2)) == 2


def test_the_documented_script_gives_what_the_expression_does(own):
    by_expression = Problem(own(), "5000").expected["y"]
    by_script = Problem(own(*NO_EXPECTED, script=EXAMPLE["python"]), "5000").expected["y"]
    assert np.array_equal(by_expression, by_script)


def test_the_guide_lists_the_prelude():
    names = {name for name in defined_macros(PRELUDE.read_text()) if not name.startswith("HW_")}
    assert names and not [name for name in names if not re.search(rf"`{name}[`(]", GUIDE)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("constraints:", "constraint:", "unknown key 'constraint'.*'constraints'"),
        ("BLOCK * PER_ITEM <=", "BLOK * PER_ITEM <=", "constraints: .*unknown name 'BLOK'.*BLOCK"),
        ("<= 512", "<= 512 && BLOCK > 1", "constraints: .*no expression"),
        ("<= 512", "<= 1", "leave 0 configurations"),
        ("[1, 2, 4]", "[1, 2.5]", "PER_ITEM.values: .*integer"),
        ("[1, 2, 4]", "[1, 2, 0]", "launch: .* comes to inf"),
        ("{N: 50000000}", "{M: 5}", "sizes: each gives the same dimensions"),
        ("x: {shape: N}", "x: {shape: N - 5000}", "arrays: 'N - 5000' comes to 0"),
        ("x: {shape: N}", "x: {shape: N, fill: [2, 1]}", "arrays.x: fill: .*least value first"),
        ("x: {shape: N}", "x: {shape: N, fill: [0, 0], whole: true}", "leaves 0 out"),
        (", use: inout", "", "mark the result"),
        ("function: saxpy", "function: axpy", "saxpy.cu: it has no function 'axpy'"),
        ("y: 2 * x + y", "y: 2 * z + y", "expected: .*unknown name 'z'"),
        (*NO_EXPECTED, "under `expected`, or in saxpy.py"),
        ("parameters:", "parameters:\n  IDLE: [0, 1]", "uses the parameter IDLE"),
        ("BLOCK", "LOCAL", "the prelude has the name LOCAL"),
        ("KERNEL void", "#define BLOCK 64\nKERNEL void", "saxpy.cu: it defines BLOCK"),
    ],
)
def test_a_mistake_is_named_with_no_device(own, old, new, message):
    with pytest.raises(HwsweepError, match=f"saxpy.yaml: .*{message}"):
        own(old, new).check()


def test_a_missing_source_and_a_broken_script_are_named(own):
    with pytest.raises(HwsweepError, match=r"saxpy\.py.*line 1"):
        own(*NO_EXPECTED, script="def expected(:").check()
    kernel = own()
    kernel.path.with_suffix(".cu").unlink()
    with pytest.raises(HwsweepError, match="needs one source beside it"):
        kernel.check()


@pytest.mark.parametrize(
    "place", ["BLOCK * PER_ITEM <= 512", "2 * x + y", "N / (BLOCK * PER_ITEM)"]
)
@pytest.mark.parametrize(
    "code",
    ["open('{}', 'w')", "__import__('os').mkdir('{}')", "abs(1).tofile('{}')", "-" * 499 + "1"],
    ids=["built-in", "import", "method", "deep"],
)
def test_expressions_cannot_run_python(own, place, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HwsweepError, match=r"is not allowed|recursion"):
        own(place, code.format("made")).check()
    assert not (tmp_path / "made").exists()


def test_comparisons_add_up_as_numbers():
    assert evaluate("(A > 0) + (A > 1) - (not A)", {"A": np.arange(3)}).tolist() == [-1, 1, 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_are_the_same_kernel(own, encoding):
    def read(kernel):
        return kernel.source_digest, kernel.launch_shapes, kernel.source("5000", (64, 1))

    assert read(own()) == read(own(encoding=encoding, newline="\r\n"))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("    UNROLL_ALL", "UNROLL_ALL // a remark", True),
        ("[1, 2, 4]", "[1, 2, 4, 8]", True),
        ("<= 512", "<= 256", True),
        ("N: 5000}", "N: 6000}", True),
        ("at < N", "N > at", False),
        ("x: {shape: N}", "x: {shape: N, fill: [1, 2]}", False),
        ("group_size: BLOCK", "group_size: [BLOCK, 2]", False),
    ],
)
def test_which_edits_make_another_kernel(own, old, new, same):
    assert (own().source_digest == own(old, new).source_digest) == same


def test_whole_numbers_leave_zero_out(own):
    kernel = own("x: {shape: N}", "x: {shape: N, fill: [-2, 2], whole: true}")
    assert set(Problem(kernel, "5000").arrays["x"]) == {-2, -1, 1, 2}


def test_an_element_left_out_of_the_check_must_still_be_written(own):
    script = (
        "def expected(y, **_):\n    z = y.copy()\n    z[1:] = float('nan')\n    return {'y': z}"
    )
    problem = Problem(own(*NO_EXPECTED, script=script), "5000")
    y = problem.arrays["y"].copy()
    assert problem.mismatch({"y": y}) is None
    y[7] = np.nan
    assert problem.mismatch({"y": y}) == "y[7] is nan, and should be a number"
    y[0] += 0.01
    assert problem.mismatch({"y": y}).startswith("y[0] is")


def test_headers_are_found_under_any_value_of_the_parameters(own, tmp_path):
    headers = {
        "a/plain.h": '#if BLOCK == 64\n#include "deep/nested.h"\n#endif\n#include <stdio.h>',
        "a/deep/nested.h": '#include "../plain.h"',
        "b/by_macro.h": "",
        "b/by_flag.h": "",
        "forced.h": "",
    }
    for name, text in (headers | {"a/unused.h": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    lines = '#include <plain.h>\n#define H "by_macro.h"\n#include H\n// #include "unused.h"\n'
    kernel = replace(own(source=lines + EXAMPLE["c"]), root=tmp_path)
    flags = [
        "-I",
        "a",
        "--include-path=b",
        "-I/usr/include",
        "-DF=<by_flag.h>",
        "-include",
        "forced.h",
    ]
    assert set(kernel_headers(kernel, flags).sources) == set(headers)


@pytest.mark.slow
@needs("opencl")
def test_an_edited_header_measures_a_kernel_again_but_not_in_mid_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = gpu_study(tmp_path, steps=(1,), flags="-cl-opt-disable -Iinclude")
    source, header = tmp_path / "regions/scale.cu", tmp_path / "include/factor.h"
    source.write_text('#include "factor.h"\n' + source.read_text().replace(": 2)", ": FACTOR)"))
    header.parent.mkdir()
    header.write_text("#define FACTOR 2\n")
    opened = study.open()
    probe_platform(opened, "local")
    header.write_text("#define FACTOR 7\n")
    collect(opened, opened.shards("local")[0])
    assert "factor.h" in read_manifest(opened.layout, opened.shards("local")[0]).error
    assert study.rows().empty
    assert set(study.collect()["status"]) == {"wrong_result"}
    header.write_text("#define FACTOR 2\n")
    statuses = study.collect().groupby("identity")["status"].unique()
    assert sorted(map(list, statuses)) == [["ok"], ["wrong_result"]]
