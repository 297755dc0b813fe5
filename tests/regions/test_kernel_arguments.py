"""Kernels with scalar arguments, shapes that depend on parameters, and checks of their own."""

import re
import sys

import numpy as np
import pytest
import yaml

from hwsweep.errors import HwsweepError
from hwsweep.measure.gpu.events import REFERENCE
from hwsweep.measure.gpu.session import KernelFailure, Session
from hwsweep.placement.tracing import tracer
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from testbed import gpus
from testbed.capabilities import KTT_PATH, KTT_PYTHON, needs
from testbed.studies import CHECKOUT

fake_gpu = gpus.fake_gpu
PAGE = (CHECKOUT / "docs/reference/own-kernels.md").read_text()
GUIDE = PAGE.partition("## A kernel as it is written")[2]
EXAMPLE = dict(re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL))
DECLARED = yaml.safe_load(EXAMPLE["yaml"])
OPENCL = GpuPlatform(backend="opencl", flags="-cl-opt-disable")
SIZE, INSTRUCTIONS = "100000", "smsp__inst_executed.sum"
FIRST_STAGE = {
    "arrays": {"x": {"shape": "N"}, "partial": {"shape": "GROUPS", "use": "out"}},
    "launch": DECLARED["launch"][0],
    "check": {"function": "adds_up"},
}


@pytest.fixture
def own(tmp_path):
    """Writes the example with other keys, after replacing one text by another in it."""

    def write(old="", new="", source=EXAMPLE["c"], script=EXAMPLE["python"], **keys):
        declared = yaml.safe_dump(DECLARED | keys, sort_keys=False) if keys else EXAMPLE["yaml"]
        texts = {"yaml": declared, "cl": source, "py": script}
        assert any(old in text for text in texts.values())
        (tmp_path / "regions").mkdir(exist_ok=True)
        for end, text in texts.items():
            (tmp_path / f"regions/total.{end}").write_text(text.replace(old, new))
        return Kernel("user/total", tmp_path / "regions/total.yaml")

    return write


@pytest.fixture(params=["opencl", pytest.param("ktt", marks=needs("ktt"))])
def on_pocl(request):
    ktt = {"python": KTT_PYTHON, "path": KTT_PATH, "api": "opencl"}
    return OPENCL if request.param == "opencl" else GpuPlatform(backend="ktt", ktt=ktt)


def checked(kernel, size=SIZE):
    kernel.check()
    return Problem(kernel, size)


def failure_of(session, configuration):
    with pytest.raises(KernelFailure) as caught:
        session.time(configuration, 0, 1)
    return f"{caught.value.status}: {caught.value}"


@pytest.mark.slow
@needs("opencl")
def test_the_documented_reduction_is_swept(own, tmp_path):
    study = gpus.gpu_study(tmp_path, regions=["user/total"])
    # The tree of sums loses terms where the group's size is no power of two.
    own("[64, 256]\n  GROUPS: [8, 32, 128]", "[64, 48]\n  GROUPS: [8, 128]")
    rows = study.collect().set_index(["param.BLOCK", "param.GROUPS"]).sort_index()
    assert set(rows.loc[64, "status"]) == {"ok"} and set(rows.loc[48, "status"]) == {"wrong_result"}
    assert rows.loc[48, "error"].str.contains(r"check 'abs\(total.* compares \d+").all()
    assert set(rows.loc[64, "working_set_bytes"]) == {4 * (100_001 + n) for n in (8, 128)}


@pytest.mark.slow
@needs("opencl")
def test_each_launch_of_a_function_has_its_own_arguments(own, on_pocl):
    with Session(on_pocl, checked(own(repeat=2)), 60) as session:
        for groups in (128, 8):
            assert len(session.time((64, groups), 1, 1)) == 1


@pytest.mark.slow
@needs("opencl")
def test_an_output_grows_and_shrinks_with_the_configuration(own, on_pocl):
    with Session(on_pocl, checked(own(**FIRST_STAGE)), 60) as session:
        for groups in (32, 128, 8):
            assert len(session.time((64, groups), 0, 2)) == 2
        session.restart()
        assert len(session.time((64, 8), 0, 1)) == 1


@pytest.mark.slow
@needs("opencl")
def test_each_type_of_scalar_arrives_whole(own, on_pocl):
    source = """__kernel void put(int a, uint b, __global double *y, long c, ulong d, float e,
                                  double f) {
        y[0] += a; y[1] += b; y[2] += c; y[3] += d - (1UL << 63); y[4] += e; y[5] += f; }"""
    given = {"int": "-N", "uint": "2**32 - BLOCK", "long": "-(2**40) - N / 3"}
    given |= {"ulong": "2.0**63 + 2048", "float": "BLOCK / 128", "double": "1 / N"}
    arguments = [{kind: text} for kind, text in given.items()]
    arguments.insert(2, "y")
    script = """def is_right(y, y_before, N, BLOCK):
        added = [-N, 2**32 - BLOCK, -(2**40) - 33333, 2048, BLOCK / 128, 1 / N]
        return y == y_before + added"""
    keys = {
        "parameters": {"BLOCK": [64]},
        "arrays": {"y": {"shape": 6, "use": "inout", "type": "double"}},
        "launch": {"function": "put", "groups": 1, "group_size": 1, "arguments": arguments},
        "check": {"function": "is_right"},
    }
    with Session(on_pocl, checked(own(source=source, script=script, **keys)), 60) as session:
        assert len(session.time((64,), 1, 1)) == 1
    with Session(OPENCL, checked(own("long c", "int c", source, script, **keys)), 60) as session:
        assert failure_of(session, (64,)).startswith("compile_failed: argument 4 of put is not")


@pytest.mark.slow
@needs("opencl")
def test_too_much_local_memory_costs_one_configuration(own, on_pocl):
    kernel = own("local: 4 * BLOCK", "local: 4 * BLOCK + (GROUPS == 8) * 2**30")
    with Session(on_pocl, checked(kernel), 60) as session:
        assert re.match("run_failed: .*(local|shared) memory", failure_of(session, (64, 8)), re.I)
        assert len(session.time((64, 32), 0, 1)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("template", [[], ["float", "2 * BLOCK"]], ids=["plain", "template"])
@pytest.mark.parametrize("backend", ["cuda", "ktt"])
def test_the_fakes_time_and_count_it(own, backend, template, fake_gpu):
    """They insist on the right scalars, shared memory and sizes of arrays."""
    ktt = {"python": sys.executable, "path": str(gpus.FAKE_KTT)}
    platform = GpuPlatform(backend=backend, **{"ktt": ktt} if backend == "ktt" else {})
    launch = [each | {"template": template} for each in DECLARED["launch"]]
    # Four launches are counted step by step.
    problem = checked(own(launch=launch, repeat=2 if template else 1), "1000")
    configurations = [(64, 32), (256, 8), (64, 128)]
    with Session(platform, problem, 60) as session:
        for configuration in configurations:
            assert len(session.time(configuration, 0, 2)) == 2
        counts = dict(session.count(configurations, [REFERENCE, INSTRUCTIONS], 1))
    each_group = (7 if backend == "ktt" else 1) * (2 if template else 1)
    assert [counts[c][0, 1] for c in configurations] == [each_group * n for n in (33, 9, 129)]


def test_a_templates_arguments_are_worked_out_or_left_as_they_are(own):
    launch = DECLARED["launch"][0] | {"template": ["unsigned int", "BLOCK / 2", "N > 5", "true"]}
    (call,) = own(**FIRST_STAGE | {"launch": launch}).calls(SIZE, (64, 8))
    assert call.template == ("unsigned int", "32", "1", "true")


@needs("compiler")
def test_a_placed_kernel_is_traced_with_its_scalars_and_shapes(own):
    source = """KERNEL void pick(ARRAYS, int stride) {
        STAGE_ARRAYS();
        WRITE(y, GLOBAL_ID(0), READ(x, GLOBAL_ID(0) * stride)); }"""
    launch = {"function": "pick", "groups": 1, "group_size": 32}
    keys = {
        "parameters": {"STRIDE": [1, 5]},
        "arrays": {
            "x": {"shape": "32 * STRIDE", "placed": ["global", "readonly"]},
            "y": {"shape": 32, "use": "out"},
        },
        "check": "y >= 0",
    }
    arguments = ["x", "y", {"int": "STRIDE"}]
    kernel = own(source=source, launch=launch | {"arguments": arguments}, **keys)
    with tracer(checked(kernel), 32) as tracing:
        for stride in (1, 5):
            pattern = tracing.pattern((stride,))
            assert pattern.footprints.arrays["x"].columns == 32 * stride
            assert pattern.samples[0].group.accesses["x"].elements.max() == 31 * stride
    with pytest.raises(HwsweepError, match="and then only scalars"):
        own(source=source, launch=launch | {"arguments": arguments[::-1]}, **keys).check()


def test_only_what_a_parameter_changes_is_made_again(own):
    problem = checked(own(expected={"total": "sum(x)"}))
    first, second = problem.at((64, 8)), problem.at((64, 32))
    arrays, expected = first.arrays, first.expected
    assert second.arrays["x"] is arrays["x"] and second.expected is expected
    assert (len(arrays["partial"]), len(second.arrays["partial"])) == (8, 32)


def test_a_script_gets_the_parameters_that_it_names(own):
    script = (
        "def inputs(x, BLOCK): return {'x': x + BLOCK}\n"
        "def expected(x, GROUPS): return {'partial': x[:GROUPS]}"
    )
    plain = checked(own()).arrays["x"]
    problem = checked(own(script=script, **FIRST_STAGE | {"check": None}))
    for block, groups in [(64, 8), (256, 8), (256, 32), (64, 8)]:
        assert np.array_equal(
            problem.at((block, groups)).expected["partial"], plain[:groups] + block
        )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return partial.sum() == 8", None),
        ("assert partial[0] == 1", None),
        ("return partial > 1", "adds_up() returned False"),
        ("return f'off by {GROUPS}'", "adds_up(): off by 8"),
        ("import numpy; numpy.testing.assert_allclose(partial, 2)", "adds_up(): Not equal to"),
    ],
)
def test_a_functions_verdict(own, body, cause):
    problem = checked(own(script=f"def adds_up(partial, GROUPS): {body}", **FIRST_STAGE))
    found = problem.at((64, 8)).mismatch({"partial": np.ones(8, np.float32)})
    assert found == cause or found.startswith(cause)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("partial.sum() == 8", "accepts outputs that were never written"),
        ("return not abs(partial.sum() - 8) > 1", "accepts outputs that were never written"),
        ("return abs(partial.sum() - 8)", "should return True or False"),
        ("return undefined", r"adds_up\(\) failed: NameError"),
        ("x.sort()", "read-only"),
    ],
)
def test_a_faulty_check_is_not_blamed_on_the_kernel(own, check, message):
    problem = checked(own(script=f"def adds_up(x, partial): {check}", **FIRST_STAGE))
    with pytest.raises(HwsweepError, match=message):
        problem.at((64, 8)).mismatch({"partial": np.ones(8, np.float32)})


def test_expected_and_the_check_share_the_outputs(own):
    arrays = DECLARED["arrays"] | FIRST_STAGE["arrays"]
    checks = ["total > 0", "partial == GROUPS"]
    problem = checked(own(arrays=arrays, expected={"total": "1"}, check=checks)).at((64, 8))
    outputs = {"total": np.ones(1), "partial": np.full(8, 8.0)}
    assert problem.mismatch(outputs) is None
    assert problem.mismatch(outputs | {"total": np.full(1, 2.0)}).startswith("total[0] is 2")
    outputs["partial"][5] = np.nan
    assert problem.mismatch(outputs).endswith("fails for 1 of 8 elements, first at 5")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{uint: N}", "N", r"'N' is no array.*\{int: N\}"),
        ("{uint: N}", "{unit: N}", "unknown type 'unit'.*uint"),
        ("{uint: N}", "{uint: N, int: 1}", "each is an array's name, a scalar"),
        ("{uint: N}", "{uint: 64 - GROUPS}", "comes to -64, which no uint holds"),
        ("{uint: N}", "{int: 2**31}", "which no int holds"),
        ("{uint: N}", "{float: N / 0}", "comes to inf"),
        ("{uint: N}", "{uint: x}", "unknown name 'x'"),
        ("local: 4 * BLOCK", "local: 256 - BLOCK", "comes to 0"),
        ("shape: GROUPS", "shape: 128 - GROUPS", "arrays: '128 - GROUPS' comes to 0"),
        ("partial, total,", "partial, x,", "no launch gets the output total"),
        ("unsigned count", "unsigned N", "has an argument N, and the declaration's N is a macro"),
        ("abs(total", "abs(partial", "check: give partial `use: out`"),
        ("abs(total", "abs(totl", "check: .*unknown name 'totl'"),
        ("check: abs(", "check: {function: other} #", "total.py defines no function other"),
        ("check: abs(", "check: [] #", "give an expression, a list of them, or"),
    ],
)
def test_a_mistake_is_named_with_no_device(own, old, new, message):
    with pytest.raises(HwsweepError, match=f"total.yaml: .*{message}"):
        own(old, new).check()


@pytest.mark.parametrize(
    ("keys", "old", "new", "same"),
    [
        ({}, "[8, 32, 128]", "[8, 512]", True),
        ({}, "{uint: N}", "{uint: N - 1}", False),
        ({}, "{uint: N}", "{int: N}", False),
        ({}, "local: 4", "local: 8", False),
        ({}, "shape: GROUPS", "shape: 2 * GROUPS", False),
        ({}, "<= 1e-5 * sum(x)", "<= 1e-6 * sum(x)", False),
        ({}, "len(partial)", "partial.size", True),
        (FIRST_STAGE, "len(partial)", "partial.size", False),
        (FIRST_STAGE, "== GROUPS", "==  GROUPS  # A remark.", True),
    ],
)
def test_which_edits_make_another_kernel(own, keys, old, new, same):
    assert (own(**keys).source_digest == own(old, new, **keys).source_digest) == same
